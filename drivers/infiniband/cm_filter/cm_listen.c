// SPDX-License-Identifier: GPL-2.0
/*
 * One ib_cm listen for each device and service ID. ib_cm allows no more, so all the users
 * of a service share it: it starts with the first of them and stops with the last.
 */
#include <net/net_namespace.h>
#include <rdma/rdma_cm.h>

#include "cm_listen.h"
#include "compat.h"
#include "incoming.h"

struct cm_listen {
	struct list_head node;
	struct cmf_dispatcher *dispatcher;
	/* Valid until the device's removal, which takes registry_lock to end us. */
	struct cmf_device *device;
	/* NULL after @error, on a device that came later than the service. */
	struct ib_cm_id *id;
	int error;
	/* Set when the device goes. */
	struct cmf_removal removal;
};

/* Destroying the listen waits for this, so all that it points to is safe to use. */
static int listen_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct cm_listen *listen = id->context;

	return cmf_incoming_arrive(listen->dispatcher, listen->device, id, event);
}

static int listen_start(struct cm_listen *listen)
{
	struct ib_cm_id *id;
	int ret;

	id = ib_create_cm_id(listen->device->ib, listen_handler, listen);
	if (IS_ERR(id))
		return PTR_ERR(id);

	ret = ib_cm_listen(id, cpu_to_be64(listen->dispatcher->service_id));
	if (ret) {
		ib_destroy_cm_id(id);
		return ret == -EBUSY ? -EADDRINUSE : ret;
	}
	listen->id = id;
	return 0;
}

/* Passes over another namespace's device. A listen that failed stays, to be shown. */
int cmf_cm_listens_add_device(struct cmf_cm_listens *listens, struct cmf_dispatcher *dispatcher,
			      struct cmf_device *device)
{
	struct cm_listen *listen;

	if (!cmf_device_is_in(device, dispatcher->net))
		return 0;
	listen = kzalloc(sizeof(*listen), GFP_KERNEL_ACCOUNT);
	if (!listen)
		return -ENOMEM;

	listen->dispatcher = dispatcher;
	listen->device = device;
	listen->error = listen_start(listen);
	list_add_tail(&listen->node, &listens->active);
	return listen->error;
}

/* The listen's record becomes the news of the removal, so that cannot lack memory. */
static void listen_lose_device(struct cmf_cm_listens *listens, struct cm_listen *listen)
{
	if (listen->id)
		ib_destroy_cm_id(listen->id);
	listen->id = NULL;
	listen->removal = (struct cmf_removal){
		.number = listens->nr_removed + 1,
		.device_index = listen->device->ib->index,
		.device_key = listen->device->key,
		.time_ns = ktime_get_ns(),
	};
	listen->device = NULL;

	spin_lock(&listens->removed_lock);
	list_move(&listen->node, &listens->removed);
	WRITE_ONCE(listens->nr_removed, listen->removal.number);
	spin_unlock(&listens->removed_lock);

	cmf_dispatch_wake_all(listen->dispatcher);
}

void cmf_cm_listens_remove_device(struct cmf_cm_listens *listens, struct cmf_device *device)
{
	struct cm_listen *listen, *next;

	list_for_each_entry_safe(listen, next, &listens->active, node)
		if (listen->device == device)
			listen_lose_device(listens, listen);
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
static int reserve_port(struct cmf_cm_listens *listens, struct net *net, u64 service_id)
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
	listens->reservation = id;

	ret = rdma_set_reuseaddr(id, 1) ?: rdma_set_afonly(id, 0) ?:
	      rdma_bind_addr(id, (struct sockaddr *)&any);
	return ret == -EADDRNOTAVAIL ? -EADDRINUSE : ret;
}

/* Follow this with cmf_cm_listens_stop(), even if it fails. */
int cmf_cm_listens_start(struct cmf_cm_listens *listens, struct cmf_dispatcher *dispatcher,
			 struct net *net)
{
	struct cmf_device *device;
	unsigned long index;
	int ret = 0;

	INIT_LIST_HEAD(&listens->active);
	INIT_LIST_HEAD(&listens->removed);
	spin_lock_init(&listens->removed_lock);

	if (cmf_service_id_is_port(dispatcher->service_id))
		ret = reserve_port(listens, net, dispatcher->service_id);
	for (index = 0; !ret && (device = cmf_device_next(&index)); index++)
		ret = cmf_cm_listens_add_device(listens, dispatcher, device);
	if (ret)
		return ret;

	/* The host waits for devices to come. A container may never be given one. */
	return list_empty(&listens->active) && !net_eq(net, &init_net) ? -ENODEV : 0;
}

void cmf_cm_listens_stop(struct cmf_cm_listens *listens)
{
	struct cm_listen *listen, *next;

	list_splice(&listens->removed, &listens->active);
	list_for_each_entry_safe(listen, next, &listens->active, node) {
		if (listen->id)
			ib_destroy_cm_id(listen->id);
		kfree(listen);
	}
	if (listens->reservation)
		rdma_destroy_id(listens->reservation);
}

/* Describes the first device from index @from on, if there is one. */
bool cmf_cm_listens_describe(const struct cmf_cm_listens *listens, u64 from,
			     struct cmf_device_info *info)
{
	const struct cm_listen *listen, *first = NULL;

	list_for_each_entry(listen, &listens->active, node)
		if (listen->device->ib->index >= from &&
		    (!first || listen->device->ib->index < first->device->ib->index))
			first = listen;
	if (!first)
		return false;

	info->device = first->device->ib->index;
	info->error = -first->error;
	strscpy_pad(info->name, first->device->ib->name, sizeof(info->name));
	return true;
}

/* Finds the first removal beyond number @after, and since @since_ns, that @filter covers. */
bool cmf_cm_listens_next_removal(struct cmf_cm_listens *listens, u32 after, u64 since_ns,
				 const struct cmf_match_entry *filter, struct cmf_removal *removal)
{
	u32 mask = cmf_match_mask(filter)->device;
	const struct cm_listen *listen;
	bool found = false;

	if (READ_ONCE(listens->nr_removed) == after)
		return false;

	spin_lock(&listens->removed_lock);
	list_for_each_entry(listen, &listens->removed, node) {
		if (listen->removal.number <= after || listen->removal.time_ns < since_ns)
			break;
		if ((listen->removal.device_key & mask) == filter->value.device) {
			*removal = listen->removal;
			found = true;
		}
	}
	spin_unlock(&listens->removed_lock);
	return found;
}
