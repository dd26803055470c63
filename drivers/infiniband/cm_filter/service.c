// SPDX-License-Identifier: GPL-2.0
/* The registry of services: each one's users, and its listen on every device. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cred.h>
#include <linux/random.h>
#include <net/net_namespace.h>
#include <rdma/rdma_cm.h>

#include "compat.h"
#include "service.h"
#include "service_id.h"

/* Assigned IDs come from the half of the job range that people do not pick. */
#define ASSIGNED_JOBS BIT(31)

struct cmf_listen {
	struct list_head node;
	u32 device_index;
	/* Valid until the device's removal, which takes registry_lock to end us. */
	struct ib_device *ib;
	/* NULL after @error, on a device that came later than the service. */
	struct ib_cm_id *id;
	int error;
	/* Its place among the service's removals, from 1. */
	u32 removal;
};

/* Held through teardown too, so a service ID is free as soon as its service is gone. */
static DEFINE_MUTEX(registry_lock);
/* Sorted by namespace, then ID. */
static struct rb_root services = RB_ROOT;

#define to_service(rb_node) rb_entry_safe(rb_node, struct cmf_service, node)

static bool service_is_before(const struct cmf_service *service, const struct net *net, u64 id)
{
	return service->net == net ? service->id < id : service->net < net;
}

static bool service_less(struct rb_node *a, const struct rb_node *b)
{
	const struct cmf_service *other = rb_entry(b, struct cmf_service, node);

	return service_is_before(to_service(a), other->net, other->id);
}

/* The namespace's first service whose ID is at least @from. */
static struct cmf_service *service_find_from(const struct net *net, u64 from)
{
	struct rb_node *node = services.rb_node;
	struct cmf_service *found = NULL;

	lockdep_assert_held(&registry_lock);
	while (node) {
		if (service_is_before(to_service(node), net, from)) {
			node = node->rb_right;
		} else {
			found = to_service(node);
			node = node->rb_left;
		}
	}
	return found && found->net == net ? found : NULL;
}

static struct cmf_service *service_find(const struct net *net, u64 id)
{
	struct cmf_service *service = service_find_from(net, id);

	return service && service->id == id ? service : NULL;
}

static int listen_start(struct cmf_listen *listen, struct cmf_service *service)
{
	struct ib_cm_id *id;
	int ret;

	id = ib_create_cm_id(listen->ib, cmf_arrival_handler, service->router);
	if (IS_ERR(id))
		return PTR_ERR(id);

	ret = ib_cm_listen(id, cpu_to_be64(service->id));
	if (ret) {
		ib_destroy_cm_id(id);
		return ret == -EBUSY ? -EADDRINUSE : ret;
	}
	listen->id = id;
	return 0;
}

/* A listen that failed stays on the list, to be shown. */
static int service_listen_on(struct cmf_service *service, struct cmf_device *device)
{
	struct cmf_listen *listen;

	listen = kzalloc(sizeof(*listen), GFP_KERNEL_ACCOUNT);
	if (!listen)
		return -ENOMEM;

	listen->ib = device->ib;
	listen->device_index = device->ib->index;
	listen->error = listen_start(listen, service);
	list_add_tail(&listen->node, &service->listens);
	return listen->error;
}

static struct cmf_listen *service_find_listen(struct cmf_service *service, u32 device_index)
{
	struct cmf_listen *listen;

	list_for_each_entry(listen, &service->listens, node)
		if (listen->device_index == device_index)
			return listen;
	return NULL;
}

static int service_listen_everywhere(struct cmf_service *service)
{
	struct cmf_device *device;
	unsigned long index;
	int ret;

	for (index = 0; (device = cmf_device_next(&index)); index++) {
		if (!net_eq(device->net, service->net))
			continue;
		ret = service_listen_on(service, device);
		if (ret)
			return ret;
	}

	/* The host waits for devices to come. A container may never be given one. */
	return list_empty(&service->listens) && !net_eq(service->net, &init_net) ? -ENODEV : 0;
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
static int service_reserve_port(struct cmf_service *service)
{
	struct sockaddr_in any = {
		.sin_family = AF_INET,
		.sin_port = htons(cmf_id_port(service->id)),
	};
	bool datagram = cmf_id_is_datagram(service->id);
	struct rdma_cm_id *id;
	int ret;

	id = rdma_create_id(service->net, reservation_handler, NULL,
			    datagram ? RDMA_PS_UDP : RDMA_PS_TCP,
			    datagram ? IB_QPT_UD : IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	service->reservation = id;

	ret = rdma_set_reuseaddr(id, 1) ?: rdma_set_afonly(id, 0) ?:
	      rdma_bind_addr(id, (struct sockaddr *)&any);
	return ret == -EADDRNOTAVAIL ? -EADDRINUSE : ret;
}

static void service_free(struct cmf_service *service)
{
	struct cmf_listen *listen, *next;

	lockdep_assert_held(&registry_lock);
	list_splice(&service->removed, &service->listens);
	list_for_each_entry_safe(listen, next, &service->listens, node) {
		if (listen->id)
			ib_destroy_cm_id(listen->id);
		kfree(listen);
	}

	if (service->reservation)
		rdma_destroy_id(service->reservation);
	cmf_router_put(service->router);
	put_net(service->net);
	kfree(service);
}

static struct cmf_service *service_create(struct net *net, u64 id)
{
	struct cmf_service *service;
	int ret;

	service = kzalloc(sizeof(*service), GFP_KERNEL_ACCOUNT);
	if (!service)
		return ERR_PTR(-ENOMEM);

	service->access.owner = current_euid();
	service->router = cmf_router_create(id, net);
	if (!service->router) {
		kfree(service);
		return ERR_PTR(-ENOMEM);
	}

	service->id = id;
	service->net = get_net(net);
	refcount_set(&service->users, 1);
	INIT_LIST_HEAD(&service->listens);
	INIT_LIST_HEAD(&service->removed);
	spin_lock_init(&service->removed_lock);

	ret = cmf_id_is_port(id) ? service_reserve_port(service) : 0;
	if (!ret)
		ret = service_listen_everywhere(service);
	if (ret) {
		service_free(service);
		return ERR_PTR(ret);
	}

	rb_add(&service->node, &services, service_less);
	return service;
}

static u64 free_job_id(const struct net *net)
{
	u64 id;

	do {
		id = CMF_SERVICE_JOB | ASSIGNED_JOBS | get_random_u32();
	} while (service_find(net, id));
	return id;
}

static struct cmf_service *service_open_locked(const struct cmf_listen_args *args,
					       struct net *net)
{
	u64 id = args->flags & CMF_LISTEN_ASSIGN ? free_job_id(net) : args->service_id;
	struct cmf_service *service;

	if (!cmf_may_use_id(id))
		return ERR_PTR(-EPERM);

	if (args->filter.flags & CMF_FILTER_DEVICE) {
		unsigned long index = args->filter.device;
		struct cmf_device *device = cmf_device_next(&index);

		if (!device || index != args->filter.device || !net_eq(device->net, net))
			return ERR_PTR(-ENODEV);
	}

	service = service_find(net, id);
	if (!service)
		return service_create(net, id);
	if (!cmf_may_join(&service->access, args->flags & CMF_LISTEN_GROUP))
		return ERR_PTR(-EACCES);
	refcount_inc(&service->users);
	return service;
}

/**
 * cmf_service_open() - join or create a service, with the caller's credentials
 * @args: names the service, and any device that must be present
 * @net: the caller's network namespace
 * @nr_removed: gets the number of device removals that predate the caller
 *
 * Return: the service, for cmf_service_close(), or an error pointer.
 */
struct cmf_service *cmf_service_open(const struct cmf_listen_args *args, struct net *net,
				     u32 *nr_removed)
{
	__be64 wire_id = cpu_to_be64(args->service_id);
	struct cmf_service *service;

	/* ib_cm keeps this range for IDs that differ from one device to the next. */
	if ((wire_id & IB_SERVICE_ID_AGN_MASK) == IB_CM_ASSIGN_SERVICE_ID)
		return ERR_PTR(-EINVAL);

	mutex_lock(&registry_lock);
	service = service_open_locked(args, net);
	if (!IS_ERR(service))
		*nr_removed = service->nr_removed;
	mutex_unlock(&registry_lock);
	return service;
}

void cmf_service_close(struct cmf_service *service)
{
	if (!refcount_dec_and_mutex_lock(&service->users, &registry_lock))
		return;

	rb_erase(&service->node, &services);
	service_free(service);
	mutex_unlock(&registry_lock);
}

int cmf_service_grant(struct cmf_service *service, kgid_t group)
{
	int ret;

	mutex_lock(&registry_lock);
	ret = cmf_access_grant(&service->access, group);
	mutex_unlock(&registry_lock);
	return ret;
}

void cmf_service_revoke(struct cmf_service *service, kgid_t group)
{
	mutex_lock(&registry_lock);
	cmf_access_revoke(&service->access, group);
	mutex_unlock(&registry_lock);
}

struct cmf_device *cmf_services_add_device(struct ib_device *ib)
{
	struct cmf_service *service = NULL;
	struct cmf_device *device;

	mutex_lock(&registry_lock);
	device = cmf_device_create(ib);
	if (device)
		service = service_find_from(device->net, 0);

	for (; service && service->net == device->net;
	     service = to_service(rb_next(&service->node))) {
		int ret = service_listen_on(service, device);

		if (ret)
			pr_warn_ratelimited("cannot listen on %s for service ID 0x%016llx: %pe\n",
					    ib->name, service->id, ERR_PTR(ret));
		cond_resched();
	}
	mutex_unlock(&registry_lock);
	return device;
}

/* The listen's record becomes the news of the removal, so that cannot lack memory. */
static void service_lose_device(struct cmf_service *service, struct cmf_listen *listen)
{
	if (listen->id)
		ib_destroy_cm_id(listen->id);
	listen->id = NULL;
	listen->ib = NULL;

	spin_lock(&service->removed_lock);
	listen->removal = service->nr_removed + 1;
	list_move(&listen->node, &service->removed);
	WRITE_ONCE(service->nr_removed, listen->removal);
	spin_unlock(&service->removed_lock);

	cmf_members_wake(service->router);
}

void cmf_services_remove_device(struct cmf_device *device)
{
	struct rb_node *node;

	mutex_lock(&registry_lock);
	cmf_device_retire(device);
	for (node = rb_first(&services); node; node = rb_next(node)) {
		struct cmf_service *service = to_service(node);
		struct cmf_listen *listen = service_find_listen(service, device->ib->index);

		if (listen)
			service_lose_device(service, listen);
	}
	mutex_unlock(&registry_lock);
}

/* Returns the first removal beyond @after of a device that @filter covers, or 0. */
u32 cmf_service_next_removal(struct cmf_service *service, u32 after,
			     const struct cmf_match_entry *filter, u32 *device)
{
	const struct cmf_listen *listen;
	u32 removal = 0;

	if (READ_ONCE(service->nr_removed) == after)
		return 0;

	spin_lock(&service->removed_lock);
	list_for_each_entry(listen, &service->removed, node) {
		if (listen->removal <= after)
			break;
		if ((listen->device_index & cmf_match_mask(filter)->device) ==
		    filter->value.device) {
			removal = listen->removal;
			*device = listen->device_index;
		}
	}
	spin_unlock(&service->removed_lock);
	return removal;
}

/* Returns a reference to the router, which does not keep the service ID taken. */
struct cmf_router *cmf_service_inspect(struct net *net, u64 id)
{
	struct cmf_service *service;
	struct cmf_router *router;

	mutex_lock(&registry_lock);
	service = service_find(net, id);
	if (!service)
		router = ERR_PTR(-ENOENT);
	else if (!cmf_may_join(&service->access, false))
		router = ERR_PTR(-EACCES);
	else
		router = cmf_router_get(service->router);
	mutex_unlock(&registry_lock);
	return router;
}

/* Likewise for the first service from @from on, whoever owns it, or NULL. */
struct cmf_router *cmf_service_next(struct net *net, u64 from, kuid_t *owner)
{
	struct cmf_router *router = NULL;
	struct cmf_service *service;

	mutex_lock(&registry_lock);
	service = service_find_from(net, from);
	if (service) {
		router = cmf_router_get(service->router);
		*owner = service->access.owner;
	}
	mutex_unlock(&registry_lock);
	return router;
}

/* Returns 1 with the service's first device from index @from on, 0 or -ENOENT. */
int cmf_service_next_device(struct net *net, u64 id, u64 from, struct cmf_device_info *info)
{
	const struct cmf_listen *listen, *first = NULL;
	struct cmf_service *service;

	mutex_lock(&registry_lock);
	service = service_find(net, id);
	if (service)
		list_for_each_entry(listen, &service->listens, node)
			if (listen->device_index >= from &&
			    (!first || listen->device_index < first->device_index))
				first = listen;
	if (first) {
		info->device = first->device_index;
		info->error = -first->error;
		strscpy_pad(info->name, first->ib->name, sizeof(info->name));
	}
	mutex_unlock(&registry_lock);
	return service ? !!first : -ENOENT;
}
