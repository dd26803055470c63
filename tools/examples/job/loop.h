/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The one epoll set that a rank waits on. */
#ifndef LOOP_H
#define LOOP_H

#include "job.h"

#define MAX_READY 64

enum source_kind {
	SOURCE_DEADLINE,
	SOURCE_HELPER,
	SOURCE_BROADCAST_JOIN,
	SOURCE_BROADCAST_DATA,
	SOURCE_LISTENER,
	SOURCE_COMPLETIONS,
	SOURCE_LINK,
};

struct source {
	enum source_kind kind;
	uint32_t link;		/* its index, for SOURCE_LINK */
};

void loop_start(struct job *job);
void watch(const struct job *job, int fd, enum source_kind kind, uint32_t link);
void unwatch_and_close(const struct job *job, int fd);
int wait_for_sources(const struct job *job, struct source ready[MAX_READY]);

#endif /* LOOP_H */
