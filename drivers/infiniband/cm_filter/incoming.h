/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_INCOMING_H
#define CMF_INCOMING_H

#include <linux/rbtree.h>

#include "connection.h"
#include "match.h"
#include "replay.h"

struct cmf_queue;
struct cmf_router;

/* An incoming connection, from its request's arrival on. */
struct cmf_incoming {
	struct cmf_conn conn;
	/* A counted reference: a taken request may come back after its service ended. */
	struct cmf_router *router;
	struct cmf_key key;
	struct cmf_replay_key replay_key;
	/* It counts as waiting until it is answered, since a taken one may come back. */
	atomic_t charged;

	/* The rest is under the router's lock. A queue holds a reference. */
	struct cmf_queue *queue;
	struct list_head queue_node;
	bool was_abandoned;

	unsigned long parked_at;
	struct list_head parking_node;
	struct rb_node index_node;
	u64 parking_serial;
	u64 index_epoch;
};

static inline struct cmf_incoming *cmf_to_incoming(struct cmf_conn *conn)
{
	return container_of(conn, struct cmf_incoming, conn);
}

int cmf_incoming_init(void);
void cmf_incoming_exit(void);
struct cmf_incoming *cmf_incoming_create(struct cmf_router *router);
void cmf_incoming_remember(struct cmf_incoming *in, const struct cmf_end_args *reject);
int cmf_incoming_accept(struct cmf_incoming *in, const struct cmf_message *reply);
int cmf_incoming_reject(struct cmf_incoming *in, const struct cmf_end_args *args);
void cmf_incoming_put_back(struct cmf_incoming *in);
void cmf_incoming_close(struct cmf_incoming *in);

/* arrival.c: the handler of a listen, whose context is the router. */
int cmf_arrival_handler(struct ib_cm_id *id, const struct ib_cm_event *event);

/* origin.c */
enum cmf_cause cmf_check_origin(struct cmf_incoming *in, struct ib_device *ib,
				const struct ib_gid_attr *sgid_attr, const struct net *net);

#endif /* CMF_INCOMING_H */
