/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_LISTENER_H
#define CMF_LISTENER_H

#include "service.h"

/* A listener or a holder: a user of a service, and a member of one of its queues. */
struct cmf_listener {
	struct cmf_member member;
	struct cmf_service *service;
	/* The last device removal that it was told of. */
	u32 removals_told;
};

struct cmf_listener *cmf_listener_create(struct cmf_listen_args *args, bool holder,
					 struct net *net, wait_queue_head_t *wait);
void cmf_listener_destroy(struct cmf_listener *listener);
bool cmf_listener_has_request(const struct cmf_listener *listener);
struct cmf_incoming *cmf_listener_take(struct cmf_listener *listener, wait_queue_head_t *wait,
				       unsigned int flags);
u32 cmf_listener_next_removal(struct cmf_listener *listener, u32 *device);
bool cmf_listener_mark_told(struct cmf_listener *listener, u32 removal);

#endif /* CMF_LISTENER_H */
