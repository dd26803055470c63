/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ids that rdma_cm knows. Those that listen on a rule's port get their requests from a filter. */
#ifndef PRELOAD_STOCK_H
#define PRELOAD_STOCK_H

#include "id.h"

int stock_create(struct command *command);
/* Makes an id in the TCP port space one of these, and serves its bind or resolve. */
int stock_take_over(struct id *id, int reuse_address, int one_family, struct command *command);

#endif
