// SPDX-License-Identifier: GPL-2.0
/* The registry of services: which there are, and who uses each. */
#undef pr_fmt	/* OFED includes the kernel's headers before this line. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cred.h>
#include <linux/random.h>
#include <net/net_namespace.h>

#include "compat.h"
#include "service.h"
#include "service_id.h"

/* Assigned IDs come from the half of the job range that people do not pick. */
#define ASSIGNED_JOBS BIT(31)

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

static void service_free(struct cmf_service *service)
{
	lockdep_assert_held(&registry_lock);
	cmf_cm_listens_stop(&service->listens);
	cmf_dispatcher_put(service->dispatcher);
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
	service->dispatcher = cmf_dispatcher_create(id, net);
	if (!service->dispatcher) {
		kfree(service);
		return ERR_PTR(-ENOMEM);
	}

	service->id = id;
	service->net = get_net(net);
	refcount_set(&service->users, 1);

	ret = cmf_cm_listens_start(&service->listens, service->dispatcher, net);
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

	if (!cmf_may_use_service_id(id))
		return ERR_PTR(-EPERM);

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
 * @args: names the service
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
		*nr_removed = service->listens.nr_removed;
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
	struct cmf_device *device;
	struct rb_node *node;

	mutex_lock(&registry_lock);
	device = cmf_device_create(ib);
	for (node = rb_first(&services); device && node; node = rb_next(node)) {
		struct cmf_service *service = to_service(node);
		int ret = cmf_cm_listens_add_device(&service->listens, service->dispatcher, device);

		if (ret)
			pr_warn_ratelimited("cannot listen on %s for service ID 0x%016llx: %pe\n",
					    ib->name, service->id, ERR_PTR(ret));
		cond_resched();
	}
	mutex_unlock(&registry_lock);
	return device;
}

void cmf_services_remove_device(struct cmf_device *device)
{
	struct rb_node *node;

	mutex_lock(&registry_lock);
	cmf_device_retire(device);
	for (node = rb_first(&services); node; node = rb_next(node))
		cmf_cm_listens_remove_device(&to_service(node)->listens, device);
	mutex_unlock(&registry_lock);
}

/* Returns a reference to the dispatcher, which does not keep the service ID taken. */
struct cmf_dispatcher *cmf_service_inspect(struct net *net, u64 id)
{
	struct cmf_service *service;
	struct cmf_dispatcher *dispatcher;

	mutex_lock(&registry_lock);
	service = service_find(net, id);
	if (!service)
		dispatcher = ERR_PTR(-ENOENT);
	else if (!cmf_may_join(&service->access, false))
		dispatcher = ERR_PTR(-EACCES);
	else
		dispatcher = cmf_dispatcher_get(service->dispatcher);
	mutex_unlock(&registry_lock);
	return dispatcher;
}

/* Likewise for the first service from @from on, whoever owns it, or NULL. */
struct cmf_dispatcher *cmf_service_next(struct net *net, u64 from, kuid_t *owner)
{
	struct cmf_dispatcher *dispatcher = NULL;
	struct cmf_service *service;

	mutex_lock(&registry_lock);
	service = service_find_from(net, from);
	if (service) {
		dispatcher = cmf_dispatcher_get(service->dispatcher);
		*owner = service->access.owner;
	}
	mutex_unlock(&registry_lock);
	return dispatcher;
}

/* Returns 1 with the service's first device from index @from on, 0 or -ENOENT. */
int cmf_service_next_device(struct net *net, u64 id, u64 from, struct cmf_device_info *info)
{
	struct cmf_service *service;
	int ret;

	mutex_lock(&registry_lock);
	service = service_find(net, id);
	ret = service ? cmf_cm_listens_describe(&service->listens, from, info) : -ENOENT;
	mutex_unlock(&registry_lock);
	return ret;
}
