/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ids that rdma_cm knows. Those that listen on a rule's port get their requests from a filter. */
#ifndef PRELOAD_STOCK_H
#define PRELOAD_STOCK_H

#include "ucma.h"

int stock_create(struct command *command);

#endif
