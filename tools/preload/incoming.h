/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ids for the requests that come from a filter. rdma_cm does not know them. */
#ifndef PRELOAD_INCOMING_H
#define PRELOAD_INCOMING_H

#include "id.h"
#include "listener.h"

/* Returns -EAGAIN if there was nothing for the program; in a job, -ENODEV if its device went. */
int incoming_take(const struct id *from, const struct listener *listener, struct event *event);

#endif
