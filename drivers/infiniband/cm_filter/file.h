/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_FILE_H
#define CMF_FILE_H

#include <linux/fs.h>

#include "listener.h"

enum cmf_kind {
	CMF_BLANK,
	/* One thread is turning it into something; to all others it is nothing yet. */
	CMF_FORMING,
	CMF_LISTENER,
	CMF_HOLDER,
	CMF_INCOMING,
	CMF_OUTGOING,
};

/* What a descriptor stands for. Once it has an object, that never changes. */
struct cmf_endpoint {
	/* Here, not in the object, so that epoll can register a blank endpoint. */
	wait_queue_head_t wait;
	enum cmf_kind kind;
	union {
		struct cmf_listener *listener;
		struct cmf_conn *conn;
	};
};

static inline enum cmf_kind cmf_endpoint_kind(const struct cmf_endpoint *endpoint)
{
	/* Pairs with cmf_endpoint_publish(): whoever sees the kind sees the object. */
	return smp_load_acquire(&endpoint->kind);
}

int cmf_file_init(void);
void cmf_file_exit(void);
struct file *cmf_file_create(bool nonblock);
void cmf_endpoint_publish(struct cmf_endpoint *endpoint, enum cmf_kind kind);
__poll_t cmf_endpoint_poll(struct cmf_endpoint *endpoint);

/* ioctl.c */
long cmf_ioctl(struct file *file, unsigned int number, unsigned long arg);

#endif /* CMF_FILE_H */
