// SPDX-License-Identifier: GPL-2.0
/* Where a service is present: its port in rdma_cm, and the devices that its filters can use. */
#undef pr_fmt	/* OFED includes the kernel's headers before this line. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <net/net_namespace.h>
#include <rdma/rdma_cm.h>

#include "access.h"
#include "cm_listen.h"
#include "presence.h"

/* A service and one device. */
struct post {
	struct list_head node;
	/* Valid until the device's removal, which takes registry_lock to end us. */
	struct cmf_device *device;
	struct cmf_listen_share share;
	/* Why the service does not listen there although it should, or 0. */
	int error;
	/* Set when the device goes. */
	struct cmf_removal removal;
};

static bool post_is_wanted(const struct post *post)
{
	return post->share.listen || post->error;
}

static bool post_serves(const struct post *post, const struct cmf_wish *wish)
{
	const struct cmf_dispatcher *dispatcher = post->share.dispatcher;

	return refcount_read(&wish->users) &&
	       cmf_can_reach(post->device, dispatcher->net, dispatcher->service_id,
			     &wish->destination);
}

/* A listen that fails stays, to be shown, and is tried again later. */
static void post_update(const struct cmf_presence *presence, struct post *post)
{
	bool wanted = false;
	unsigned int i;
	int ret = 0;

	for (i = 0; !wanted && i < ARRAY_SIZE(presence->wishes); i++)
		wanted = post_serves(post, &presence->wishes[i]);

	if (!wanted)
		cmf_cm_listen_leave(&post->share);
	else if (!post->share.listen)
		ret = cmf_cm_listen_join(&post->share, post->device);
	if (ret && !post->error)
		pr_warn_ratelimited("cannot listen on %s for service ID 0x%016llx: %pe\n",
				    post->device->ib->name, presence->dispatcher->service_id,
				    ERR_PTR(ret));
	post->error = ret;
}

/* Follows a change of addresses, names or wishes. Returns whether a listen has failed. */
bool cmf_presence_update(struct cmf_presence *presence, bool only_failed)
{
	bool failed = false;
	struct post *post;

	list_for_each_entry(post, &presence->devices, node) {
		if (post->error || !only_failed)
			post_update(presence, post);
		failed |= !!post->error;
	}
	return failed;
}

static void presence_leave_unwanted(struct cmf_presence *presence)
{
	struct post *post;

	list_for_each_entry(post, &presence->devices, node)
		if (post->share.listen)
			post_update(presence, post);
}

/* The destination's own, else a free one, else that for anywhere. */
static struct cmf_wish *wish_for(struct cmf_presence *presence,
				 const struct cmf_destination *destination)
{
	struct cmf_wish *wish, *unused = NULL;

	if (!memchr_inv(destination, 0, sizeof(*destination)))
		return presence->wishes;
	for (wish = &presence->wishes[CMF_MAX_WISHES]; wish != presence->wishes; wish--) {
		if (!refcount_read(&wish->users))
			unused = wish;
		else if (!memcmp(&wish->destination, destination, sizeof(*destination)))
			return wish;
	}
	if (!unused)
		return presence->wishes;
	memcpy(&unused->destination, destination, sizeof(*destination));
	return unused;
}

/* Listens wherever @filter adds a device, or on none of those. Returns a use of the wish. */
struct cmf_wish *cmf_presence_add_wish(struct cmf_presence *presence,
				       const struct cmf_match_entry *filter)
{
	struct cmf_destination destination;
	struct cmf_wish *wish;
	struct post *post;
	int ret;

	cmf_destination_of(&destination, presence->dispatcher->service_id, filter);
	wish = wish_for(presence, &destination);
	if (refcount_inc_not_zero(&wish->users))
		return wish;

	refcount_set(&wish->users, 1);
	list_for_each_entry(post, &presence->devices, node) {
		if (post_is_wanted(post) || !post_serves(post, wish))
			continue;
		ret = cmf_cm_listen_join(&post->share, post->device);
		if (ret) {
			refcount_set(&wish->users, 0);
			presence_leave_unwanted(presence);
			return ERR_PTR(ret);
		}
	}
	return wish;
}

/* Passes over a device that the namespace does not see. */
int cmf_presence_add_device(struct cmf_presence *presence, struct cmf_device *device)
{
	struct post *post;

	if (!rdma_dev_access_netns(device->ib, presence->dispatcher->net))
		return 0;
	post = kzalloc(sizeof(*post), GFP_KERNEL_ACCOUNT);
	if (!post)
		return -ENOMEM;

	post->device = device;
	post->share.dispatcher = presence->dispatcher;
	list_add_tail(&post->node, &presence->devices);
	post_update(presence, post);
	return 0;
}

/* The post becomes the news of the removal, so that cannot lack memory. */
static void post_lose_device(struct cmf_presence *presence, struct post *post)
{
	cmf_cm_listen_leave(&post->share);
	post->removal = (struct cmf_removal){
		.number = presence->nr_removed + 1,
		.device_index = post->device->ib->index,
		.device_key = post->device->key,
		.time_ns = ktime_get_ns(),
	};
	post->device = NULL;

	spin_lock(&presence->removed_lock);
	list_move(&post->node, &presence->removed);
	WRITE_ONCE(presence->nr_removed, post->removal.number);
	spin_unlock(&presence->removed_lock);

	cmf_dispatch_wake_all(presence->dispatcher);
}

void cmf_presence_remove_device(struct cmf_presence *presence, struct cmf_device *device)
{
	struct post *post, *next;

	list_for_each_entry_safe(post, next, &presence->devices, node)
		if (post->device == device)
			post_lose_device(presence, post);
}

/* It is never bound to a device and never listens, so it has no events. */
static int reservation_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/*
 * With address reuse, others may still bind the port, as the preload's servers do,
 * but rdma_cm refuses them the listen.
 */
static int reserve_port(struct cmf_presence *presence, struct net *net, u64 service_id)
{
	struct sockaddr_in any = {
		.sin_family = AF_INET,
		.sin_port = htons(cmf_service_id_port(service_id)),
	};
	bool datagram = cmf_service_id_is_datagram(service_id);
	struct rdma_cm_id *id;
	int ret;

	id = rdma_create_id(net, reservation_handler, NULL,
			    datagram ? RDMA_PS_UDP : RDMA_PS_TCP,
			    datagram ? IB_QPT_UD : IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	presence->reservation = id;

	ret = rdma_set_reuseaddr(id, 1) ?: rdma_set_afonly(id, 0) ?:
	      rdma_bind_addr(id, (struct sockaddr *)&any);
	return ret == -EADDRNOTAVAIL ? -EADDRINUSE : ret;
}

/* It listens nowhere until it has a wish. Follow this with cmf_presence_stop() in any case. */
int cmf_presence_start(struct cmf_presence *presence, struct cmf_dispatcher *dispatcher,
		       struct net *net)
{
	bool has_device = false;
	struct cmf_device *device;
	unsigned long index;
	int ret = 0;

	presence->dispatcher = dispatcher;
	INIT_LIST_HEAD(&presence->devices);
	INIT_LIST_HEAD(&presence->removed);
	spin_lock_init(&presence->removed_lock);

	if (cmf_service_id_is_port(dispatcher->service_id))
		ret = reserve_port(presence, net, dispatcher->service_id);
	for (index = 0; !ret && (device = cmf_device_next(&index)); index++) {
		ret = cmf_presence_add_device(presence, device);
		has_device |= cmf_device_belongs_to(device, net);
	}

	/* The host waits for devices to come. A container may never be given one. */
	if (ret || has_device || net_eq(net, &init_net))
		return ret;
	if (list_empty(&presence->devices) || !cmf_has_network(net))
		return -ENODEV;
	return cmf_may_share_service_id(dispatcher->service_id) ? 0 : -EPERM;
}

void cmf_presence_stop(struct cmf_presence *presence)
{
	struct post *post, *next;

	list_splice(&presence->removed, &presence->devices);
	list_for_each_entry_safe(post, next, &presence->devices, node) {
		cmf_cm_listen_leave(&post->share);
		kfree(post);
	}
	if (presence->reservation)
		rdma_destroy_id(presence->reservation);
}

/* Describes the first device from index @from on that the service can use, if there is one. */
bool cmf_presence_describe(const struct cmf_presence *presence, u64 from,
			   struct cmf_device_info *info)
{
	const struct post *post, *first = NULL;

	list_for_each_entry(post, &presence->devices, node)
		if (post_is_wanted(post) && post->device->ib->index >= from &&
		    (!first || post->device->ib->index < first->device->ib->index))
			first = post;
	if (!first)
		return false;

	info->device = first->device->ib->index;
	info->error = -first->error;
	strscpy_pad(info->name, first->device->ib->name, sizeof(info->name));
	return true;
}

/* Finds the first removal beyond number @after, and since @since_ns, that @filter covers. */
bool cmf_presence_next_removal(struct cmf_presence *presence, u32 after, u64 since_ns,
			       const struct cmf_match_entry *filter, struct cmf_removal *removal)
{
	u32 mask = cmf_match_mask(filter)->device;
	const struct post *post;
	bool found = false;

	if (READ_ONCE(presence->nr_removed) == after)
		return false;

	spin_lock(&presence->removed_lock);
	list_for_each_entry(post, &presence->removed, node) {
		if (post->removal.number <= after || post->removal.time_ns < since_ns)
			break;
		if ((post->removal.device_key & mask) == filter->value.device) {
			*removal = post->removal;
			found = true;
		}
	}
	spin_unlock(&presence->removed_lock);
	return found;
}
