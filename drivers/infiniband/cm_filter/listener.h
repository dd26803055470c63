/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_LISTENER_H
#define CMF_LISTENER_H

#include "service.h"

/* A listener or a holder: a user of a service, and a member of one of its queues. */
struct cmf_listener {
	struct cmf_member member;
	struct cmf_service *service;
	/* What its filter knows its device by, or NULL. */
	struct cmf_device_name *device;
	struct cmf_wish *wish;

	/* The last device removal that any thread was told of; changed under @threads' lock. */
	u32 last_told;
	/* The last that predates the listener. */
	u32 last_before;
	/* Two numbers for each thread, in one array so that a listener fits 128 bytes. */
	struct xarray threads;
};

/* Why a thread asks whether a descriptor is ready. */
enum cmf_asking {
	CMF_TRYING,	/* a call that does not wait, and so need not wait its turn */
	CMF_BLOCKING,
	CMF_POLLING,
};

struct cmf_listener *cmf_listener_create(struct cmf_listen_args *args, bool holder,
					 struct net *net, wait_queue_head_t *wait);
void cmf_listener_destroy(struct cmf_listener *listener);
int cmf_pause(struct net *net, const struct cmf_pause_args *args);
bool cmf_holder_is_ready(const struct cmf_listener *holder);
bool cmf_listener_has_request(const struct cmf_listener *listener);
struct cmf_incoming *cmf_listener_take(struct cmf_listener *listener, wait_queue_head_t *wait,
				       unsigned int flags);
bool cmf_listener_is_ready(struct cmf_listener *listener, enum cmf_asking asking);
bool cmf_listener_next_removal(struct cmf_listener *listener, struct cmf_removal *removal);
int cmf_listener_mark_told(struct cmf_listener *listener, const struct cmf_removal *removal);

#endif /* CMF_LISTENER_H */
