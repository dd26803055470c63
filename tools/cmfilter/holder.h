/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The holder of "cmfilter hold". */
#ifndef CMFILTER_HOLDER_H
#define CMFILTER_HOLDER_H

#include <stdbool.h>

#include <cmfilter.h>

struct holder {
	int fd;
	struct cmf_listen_args args;
	/* It pauses whenever its command has ended. */
	bool pauses;
	/* It is yet to warn of a server that its parked requests pass by. */
	bool may_warn;
};

struct cmf_member_info holder_describe(const struct holder *holder);
void holder_pause(const struct holder *holder);
/* Returns when @fd is readable, and so never for -1. */
void holder_watch_until(struct holder *holder, int fd);

#endif
