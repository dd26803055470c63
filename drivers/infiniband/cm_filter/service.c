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
/* Nothing tells us when another listener lets go of a service ID. */
#define RETRY_INTERVAL HZ

/* Held through teardown too, so a service ID is free as soon as its service is gone. */
static DEFINE_MUTEX(registry_lock);
/* Sorted by namespace, then ID. */
static struct rb_root services = RB_ROOT;

static void retry_listens(struct work_struct *work);
static DECLARE_DELAYED_WORK(retrier, retry_listens);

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

/* The first service of any namespace that is not before that one. */
static struct cmf_service *service_seek(const struct net *net, u64 from)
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
	return found;
}

/* The namespace's first service whose ID is at least @from. */
static struct cmf_service *service_find_from(const struct net *net, u64 from)
{
	struct cmf_service *service = service_seek(net, from);

	return service && service->net == net ? service : NULL;
}

static struct cmf_service *service_find(const struct net *net, u64 id)
{
	struct cmf_service *service = service_find_from(net, id);

	return service && service->id == id ? service : NULL;
}

static void service_free(struct cmf_service *service)
{
	lockdep_assert_held(&registry_lock);
	cmf_presence_stop(&service->presence);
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

	ret = cmf_presence_start(&service->presence, service->dispatcher, net);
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
	if ((args->flags & CMF_LISTEN_MINE) && !uid_eq(service->access.owner, current_euid()))
		return ERR_PTR(-EACCES);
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
		*nr_removed = service->presence.nr_removed;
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

static void service_update(struct cmf_service *service, bool only_failed)
{
	lockdep_assert_held(&registry_lock);
	if (cmf_presence_update(&service->presence, only_failed))
		queue_delayed_work(system_long_wq, &retrier, RETRY_INTERVAL);
}

/* Has the service listen wherever requests for @filter can arrive. */
struct cmf_wish *cmf_service_add_wish(struct cmf_service *service,
				      const struct cmf_match_entry *filter)
{
	struct cmf_wish *wish;

	mutex_lock(&registry_lock);
	wish = cmf_presence_add_wish(&service->presence, filter);
	mutex_unlock(&registry_lock);
	return wish;
}

void cmf_service_drop_wish(struct cmf_service *service, struct cmf_wish *wish)
{
	if (!refcount_dec_and_mutex_lock(&wish->users, &registry_lock))
		return;
	service_update(service, false);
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

/* Takes the lock anew for each service, so that none waits long to be opened. */
static void update_services(bool only_failed)
{
	const struct net *net = NULL;
	struct cmf_service *service;
	u64 id = 0;

	do {
		mutex_lock(&registry_lock);
		service = service_seek(net, id);
		if (service) {
			service_update(service, only_failed);
			service = to_service(rb_next(&service->node));
		}
		if (service) {
			net = service->net;
			id = service->id;
		}
		mutex_unlock(&registry_lock);
		cond_resched();
	} while (service);
}

static void retry_listens(struct work_struct *work)
{
	update_services(true);
}

static void follow_addresses(struct work_struct *work)
{
	update_services(false);
}

static DECLARE_WORK(follower, follow_addresses);

int cmf_services_init(void)
{
	int ret = cmf_reach_init(&follower);

	if (ret)
		cancel_work_sync(&follower);
	return ret;
}

/* No device is left. */
void cmf_services_exit(void)
{
	cmf_reach_exit();
	cancel_work_sync(&follower);
	cancel_delayed_work_sync(&retrier);
}

struct cmf_device *cmf_services_add_device(struct ib_device *ib)
{
	struct cmf_device *device;
	struct rb_node *node;

	mutex_lock(&registry_lock);
	device = cmf_device_create(ib, &follower);
	for (node = rb_first(&services); device && node; node = rb_next(node)) {
		struct cmf_service *service = to_service(node);
		int ret = cmf_presence_add_device(&service->presence, device);

		if (ret)
			pr_warn_ratelimited("cannot listen on %s for service ID 0x%016llx: %pe\n",
					    ib->name, service->id, ERR_PTR(ret));
		cond_resched();
	}
	mutex_unlock(&registry_lock);
	/* In case a listen has failed, and no change of address follows. */
	queue_delayed_work(system_long_wq, &retrier, RETRY_INTERVAL);
	return device;
}

void cmf_services_remove_device(struct cmf_device *device)
{
	struct rb_node *node;

	mutex_lock(&registry_lock);
	cmf_device_retire(device);
	for (node = rb_first(&services); node; node = rb_next(node))
		cmf_presence_remove_device(&to_service(node)->presence, device);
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
	ret = service ? cmf_presence_describe(&service->presence, from, info) : -ENOENT;
	mutex_unlock(&registry_lock);
	return ret;
}
