/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Waiting for events as rdma_cm does, without the lock. */
#ifndef PRELOAD_WAIT_H
#define PRELOAD_WAIT_H

#include <stdbool.h>
#include <sys/epoll.h>

int wait_for_sources(int epoll_fd, bool blocking, struct epoll_event *ready, int count);
int wait_on_closed_channel(bool blocking);
void wait_handler_changed(int signal_number);

#endif
