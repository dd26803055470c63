/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* libcmfilter, for the programs that serve with it. */
#ifndef FILTER_H
#define FILTER_H

#include <cmfilter.h>

#include "bench.h"

struct cmf_listen_args filter_for(uint64_t service_id, unsigned int listener);
_Noreturn void unexpected_cmf(const struct cmf_event *event);

/* An epoll set whose entries carry a descriptor and a number. */
struct source {
	int fd;
	unsigned int number;
};

#define MAX_READY 64

void watch(struct source source);
int wait_for_sources(struct source ready[MAX_READY]);

#endif /* FILTER_H */
