// SPDX-License-Identifier: GPL-2.0
/* Ties an incoming connection's life to the router that it came through. */
#include <linux/slab.h>

#include "compat.h"
#include "router.h"
#include "service_id.h"

/* A cache of their own lets a request be charged to its taker's cgroup. */
static struct kmem_cache *incoming_cache;

static void uncharge(struct cmf_incoming *in)
{
	if (atomic_xchg(&in->charged, 0))
		cmf_quota_uncharge(in->conn.quota, CMF_WAITING);
}

/* Sets the reject that copies of a taken request get, or a plain one for NULL. */
void cmf_incoming_remember(struct cmf_incoming *in, const struct cmf_end_args *reject)
{
	if (!cmf_id_is_datagram(in->router->service_id))
		cmf_replay_remember(&in->replay_key, reject);
}

static void incoming_ended(struct cmf_conn *conn)
{
	struct cmf_incoming *in = cmf_to_incoming(conn);

	cmf_router_forget(in);
	/* If our reject is lost, the client's next try must get the same reason. */
	if (conn->refusal && in->was_abandoned)
		cmf_incoming_remember(in, &(struct cmf_end_args){ .reason = conn->refusal });
	uncharge(in);
}

static void incoming_free(struct cmf_conn *conn)
{
	struct cmf_incoming *in = cmf_to_incoming(conn);

	cmf_router_put(in->router);
	kmem_cache_free(incoming_cache, in);
}

static const struct cmf_conn_ops incoming_ops = {
	.ended = incoming_ended,
	.free = incoming_free,
};

struct cmf_incoming *cmf_incoming_create(struct cmf_router *router)
{
	struct cmf_incoming *in;

	/* A peer decides how often this happens, so a failure must not fill the log. */
	in = kmem_cache_zalloc(incoming_cache, GFP_KERNEL | __GFP_NOWARN);
	if (!in)
		return NULL;

	cmf_conn_init(&in->conn, &incoming_ops, CMF_CONN_OFFERED, router->quota);
	in->conn.route.service_id = router->service_id;
	in->router = cmf_router_get(router);
	INIT_LIST_HEAD(&in->parking_node);
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(cmf_incoming_create);

int cmf_incoming_accept(struct cmf_incoming *in, const struct cmf_message *reply)
{
	int ret = cmf_conn_accept(&in->conn, reply);

	if (!ret || ret == -ECONNRESET)
		uncharge(in);
	return ret;
}

int cmf_incoming_reject(struct cmf_incoming *in, const struct cmf_end_args *args)
{
	int ret;

	/* A copy of the request may arrive the moment that ib_cm forgets it. */
	if (READ_ONCE(in->conn.state) == CMF_CONN_OFFERED)
		cmf_incoming_remember(in, args);

	ret = cmf_conn_reject(&in->conn, args);
	if (!ret)
		cmf_router_note_refusal(in->router, in, CMF_CAUSE_REJECTED);
	/* It fails only for a request that was answered or has ended. */
	uncharge(in);
	return ret;
}

static void incoming_release(struct cmf_incoming *in, bool abandoned)
{
	if (cmf_conn_disown(&in->conn))
		cmf_router_give_back(in, abandoned);
	cmf_conn_put(&in->conn);
}

/* Undoes a take that its caller never saw. */
void cmf_incoming_put_back(struct cmf_incoming *in)
{
	incoming_release(in, false);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_incoming_put_back);

void cmf_incoming_close(struct cmf_incoming *in)
{
	incoming_release(in, true);
}
EXPORT_SYMBOL_IF_KUNIT(cmf_incoming_close);

int cmf_incoming_init(void)
{
	incoming_cache = KMEM_CACHE(cmf_incoming, 0);
	return incoming_cache ? 0 : -ENOMEM;
}

void cmf_incoming_exit(void)
{
	kmem_cache_destroy(incoming_cache);
}
