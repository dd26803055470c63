/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* libcmfilter, for the programs that serve with it. */
#ifndef FILTER_H
#define FILTER_H

#include <sys/epoll.h>

#include <cmfilter.h>

#include "bench.h"

uint64_t port_service(void);
struct cmf_listen_args filter_for(uint64_t service_id, unsigned int listener);
int filter_listen(uint64_t service_id, unsigned int listener, int open_flags);
void filter_accept(int conn, unsigned int listener);
bool filter_has_ended(int conn);
_Noreturn void unexpected_cmf(const struct cmf_event *event);

/* filter_table.c */
const int *set_up_filters(void);

/* An epoll set whose entries carry a descriptor and a number. */
struct source {
	int fd;
	unsigned int number;
};

#define MAX_READY 64

void watch(struct source source, uint32_t events);
int wait_for_sources(struct source ready[MAX_READY]);

#endif /* FILTER_H */
