// SPDX-License-Identifier: GPL-2.0
/*
 * One ib_cm listen for each device and service ID. ib_cm allows no more and knows no network
 * namespaces, so the services of all namespaces share it, and each gets only its own requests.
 */
#include <linux/user_namespace.h>

#include "cm_listen.h"
#include "compat.h"
#include "incoming.h"
#include "origin.h"
#include "reach.h"

struct cmf_cm_listen {
	struct rb_node node;
	/* Valid until the device's removal, which takes registry_lock to end us. */
	struct cmf_device *device;
	u64 service_id;
	struct ib_cm_id *id;
	/* With registry_lock for changes, either is enough to read @shares. */
	spinlock_t lock;
	struct list_head shares;
};

/* Sorted by service ID, then device. Under registry_lock. */
static struct rb_root listens = RB_ROOT;

#define to_listen(rb_node) rb_entry_safe(rb_node, struct cmf_cm_listen, node)

static bool is_before(const struct cmf_cm_listen *listen, const struct cmf_device *device, u64 id)
{
	return listen->service_id == id ? listen->device < device : listen->service_id < id;
}

static bool listen_less(struct rb_node *a, const struct rb_node *b)
{
	const struct cmf_cm_listen *other = rb_entry(b, struct cmf_cm_listen, node);

	return is_before(to_listen(a), other->device, other->service_id);
}

static struct cmf_cm_listen *listen_find(const struct cmf_device *device, u64 id)
{
	struct cmf_cm_listen *listen = to_listen(listens.rb_node);

	while (listen && (listen->device != device || listen->service_id != id))
		listen = to_listen(is_before(listen, device, id) ? listen->node.rb_right :
								   listen->node.rb_left);
	return listen;
}

/* How many namespaces the request is for, among the rootless ones or among the others. */
static unsigned int count_claims(struct cmf_cm_listen *listen, struct cmf_incoming *in,
				 bool rootless, struct cmf_dispatcher **claimant)
{
	struct cmf_listen_share *share;
	unsigned int claims = 0;

	list_for_each_entry(share, &listen->shares, node) {
		const struct net *net = share->dispatcher->net;
		bool is_rootless = net->user_ns != &init_user_ns;

		if (is_rootless == rootless && cmf_origin_is_in(&in->conn, &in->key, net)) {
			*claimant = share->dispatcher;
			claims++;
		}
	}
	return claims;
}

static struct cmf_dispatcher *home_dispatcher(struct cmf_cm_listen *listen)
{
	struct cmf_listen_share *share;

	list_for_each_entry(share, &listen->shares, node)
		if (cmf_device_belongs_to(listen->device, share->dispatcher->net))
			return share->dispatcher;
	return NULL;
}

/*
 * A reference to the dispatcher of the request's namespace. Failing that, to that of the
 * device's own, which alone hears of strays; or NULL. @in is NULL for want of memory.
 */
static struct cmf_dispatcher *choose_dispatcher(struct cmf_cm_listen *listen,
						struct cmf_incoming *in, enum cmf_cause *cause)
{
	struct cmf_dispatcher *chosen = NULL;
	unsigned int claims = 0;

	spin_lock(&listen->lock);
	/* A rootless container can forge its partition, so its claim yields to any other. */
	if (in)
		claims = count_claims(listen, in, false, &chosen) ?:
			 count_claims(listen, in, true, &chosen);
	if (claims != 1)
		chosen = home_dispatcher(listen);
	if (chosen)
		cmf_dispatcher_get(chosen);
	spin_unlock(&listen->lock);

	/* Two have come to share its partition since they joined. */
	if (claims > 1)
		*cause = CMF_CAUSE_NAMESPACE;
	if (!in || claims)
		return chosen;
	/* A request that is at fault, and is nobody's in particular, keeps that cause. */
	if (chosen ? cmf_origin_is_foreign(&in->conn, listen->device->ib, chosen->net) :
		     !*cause || in->conn.interface.net)
		*cause = CMF_CAUSE_NAMESPACE;
	return chosen;
}

/* Destroying the listen waits for this, so all that it points to is safe to use. */
static int listen_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct cmf_cm_listen *listen = id->context;
	struct cmf_dispatcher *dispatcher;
	struct cmf_incoming *in;
	enum cmf_cause cause;
	int ret;

	in = cmf_incoming_read(listen->device, listen->service_id, id, event, &cause);
	dispatcher = choose_dispatcher(listen, in, &cause);
	ret = cmf_incoming_arrive(dispatcher, in, cause, id, event);
	if (dispatcher)
		cmf_dispatcher_put(dispatcher);
	return ret;
}

static void listen_add(struct cmf_cm_listen *listen, struct cmf_listen_share *share)
{
	share->listen = listen;
	spin_lock(&listen->lock);
	list_add_tail(&share->node, &listen->shares);
	spin_unlock(&listen->lock);
}

static int listen_start(struct cmf_listen_share *share, struct cmf_device *device)
{
	struct cmf_cm_listen *listen = kzalloc(sizeof(*listen), GFP_KERNEL_ACCOUNT);
	int ret;

	if (!listen)
		return -ENOMEM;
	listen->device = device;
	listen->service_id = share->dispatcher->service_id;
	spin_lock_init(&listen->lock);
	INIT_LIST_HEAD(&listen->shares);
	listen->id = ib_create_cm_id(device->ib, listen_handler, listen);
	if (IS_ERR(listen->id)) {
		ret = PTR_ERR(listen->id);
		kfree(listen);
		return ret;
	}

	rb_add(&listen->node, &listens, listen_less);
	listen_add(listen, share);
	ret = ib_cm_listen(listen->id, cpu_to_be64(listen->service_id));
	if (ret)
		cmf_cm_listen_leave(share);
	return ret == -EBUSY ? -EADDRINUSE : ret;
}

/* Without an IP header, only its partition tells whose a request is on InfiniBand. */
static bool is_ambiguous(const struct cmf_cm_listen *listen, const struct net *net)
{
	const struct cmf_listen_share *share;

	if (cmf_service_id_is_port(listen->service_id))
		return false;
	list_for_each_entry(share, &listen->shares, node)
		if (cmf_share_partition(listen->device, net, share->dispatcher->net))
			return true;
	return false;
}

int cmf_cm_listen_join(struct cmf_listen_share *share, struct cmf_device *device)
{
	struct cmf_cm_listen *listen = listen_find(device, share->dispatcher->service_id);

	if (!listen)
		return listen_start(share, device);
	if (is_ambiguous(listen, share->dispatcher->net))
		return -EADDRINUSE;
	listen_add(listen, share);
	return 0;
}

/* May be repeated. A request that is just arriving may still get to the dispatcher. */
void cmf_cm_listen_leave(struct cmf_listen_share *share)
{
	struct cmf_cm_listen *listen = share->listen;

	if (!listen)
		return;
	share->listen = NULL;
	spin_lock(&listen->lock);
	list_del(&share->node);
	spin_unlock(&listen->lock);
	if (!list_empty(&listen->shares))
		return;

	rb_erase(&listen->node, &listens);
	ib_destroy_cm_id(listen->id);
	kfree(listen);
}
