// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps each client with one of a queue's sharers. A request stays in its queue, which counts,
 * parks and expires it as any other, and is also listed with the one sharer that may take it.
 * All of this is under the service's lock.
 */
#include "compat.h"
#include "listen.h"

#define to_sharer(node) rb_entry_safe(node, struct cmf_sharer, load_node)

/* Equals keep their order, so they take turns. */
static bool has_fewer_clients(struct rb_node *node, const struct rb_node *other)
{
	return to_sharer(node)->nr_clients <
	       rb_entry(other, struct cmf_sharer, load_node)->nr_clients;
}

/* Says whether new clients may be bound to it. */
void cmf_balance_set_open(struct cmf_sharer *sharer, bool open)
{
	struct rb_root *by_load = &sharer->member->queue->by_load;

	if (!RB_EMPTY_NODE(&sharer->load_node))
		rb_erase(&sharer->load_node, by_load);
	RB_CLEAR_NODE(&sharer->load_node);
	if (open)
		rb_add(&sharer->load_node, by_load, has_fewer_clients);
}

static void count_client(struct cmf_sharer *sharer, int change)
{
	WRITE_ONCE(sharer->nr_clients, sharer->nr_clients + change);
	cmf_balance_set_open(sharer, !RB_EMPTY_NODE(&sharer->load_node));
}

static void unbind(struct cmf_client *client)
{
	list_del(&client->sharer_node);
	count_client(client->sharer, -1);
}

void cmf_balance_init(struct cmf_service *service)
{
	cmf_client_table_init(&service->bound, service);
	service->bound.linger = msecs_to_jiffies(CMF_CLIENT_LINGER_MS);
	service->bound.removing = unbind;
}

/* For a new client. One that is full gets none, so it would otherwise stay the least busy. */
static struct cmf_sharer *least_busy(const struct cmf_queue *queue)
{
	struct rb_node *node = rb_first(&queue->by_load);

	while (node && to_sharer(node)->waiting >= READ_ONCE(queue->backlog))
		node = rb_next(node);
	return to_sharer(node ?: rb_first(&queue->by_load));
}

bool cmf_balance_is_bound(struct cmf_service *service, const struct cmf_queue *queue,
			  const struct cmf_address *source)
{
	const struct cmf_client_key key = { queue->number, *source };

	return cmf_client_find(&service->bound, &key);
}

/* The sharer that would get a request from @source now, or NULL. */
struct cmf_sharer *cmf_balance_choice(struct cmf_service *service, const struct cmf_queue *queue,
				      const struct cmf_address *source)
{
	const struct cmf_client_key key = { queue->number, *source };
	const struct cmf_client *client = cmf_client_find(&service->bound, &key);

	if (client)
		return client->sharer;
	return cmf_queue_is_served(queue) ? least_busy(queue) : NULL;
}

/*
 * Gives @in its client in @queue, if that is bound or can be now. The quota is only for a request
 * that is just @arriving, since one that was kept is never lost to a limit. Returns 0 or a cause.
 */
enum cmf_cause cmf_balance_bind(struct cmf_queue *queue, struct cmf_incoming *in, bool arriving)
{
	const struct cmf_client_key key = { queue->number, in->source };
	struct cmf_client_table *table = &in->service->bound;
	struct cmf_client *client = in->bound;

	if (client && client->key.queue == key.queue && !RB_EMPTY_NODE(&client->node))
		return 0;
	cmf_client_put(table, &in->bound);
	if (!queue->by_client)
		return 0;

	client = cmf_client_find(table, &key);
	if (client) {
		in->bound = cmf_client_get(client);
		return 0;
	}

	/* Behind a paused holder, the first sharer to start would get every client. */
	if (!cmf_queue_is_served(queue))
		return 0;
	if (arriving && !cmf_quota_has_room(in->conn.quota, CMF_CLIENTS))
		return CMF_CAUSE_MODULE_FULL;
	client = cmf_client_add(table, &key);
	if (!client)
		return CMF_CAUSE_NO_MEMORY;

	in->bound = client;
	client->sharer = least_busy(queue);
	list_add_tail(&client->sharer_node, &client->sharer->clients);
	count_client(client->sharer, 1);
	return 0;
}

/* Lists a queued request with its client's sharer, if there is one yet. */
void cmf_balance_assign(struct cmf_incoming *in, enum cmf_queue_end end)
{
	/* Without memory to bind its client, it is still better served than lost. */
	if (cmf_balance_bind(in->queue, in, false))
		in->sharer = least_busy(in->queue);
	else if (in->bound)
		in->sharer = in->bound->sharer;
	else
		return;

	in->sharer->waiting++;
	if (end == CMF_AT_HEAD)
		list_add(&in->sharer_node, &in->sharer->requests);
	else
		list_add_tail(&in->sharer_node, &in->sharer->requests);
	if (cmf_member_may_take(in->sharer->member))
		cmf_wake_readers(in->sharer->member->wait);
}

void cmf_balance_unassign(struct cmf_incoming *in)
{
	if (!in->sharer)
		return;
	list_del(&in->sharer_node);
	in->sharer->waiting--;
	in->sharer = NULL;
}

/* Returns false once @sharer has neither clients nor requests. It is closed to new ones. */
bool cmf_balance_release_one(struct cmf_sharer *sharer)
{
	struct cmf_client *client;
	struct cmf_incoming *in;

	client = list_first_entry_or_null(&sharer->clients, struct cmf_client, sharer_node);
	if (client) {
		cmf_client_remove(&sharer->member->service->bound, client);
		return true;
	}
	if (list_empty(&sharer->requests))
		return false;

	in = list_last_entry(&sharer->requests, struct cmf_incoming, sharer_node);
	cmf_balance_unassign(in);
	cmf_balance_assign(in, CMF_AT_HEAD);
	return true;
}
