// SPDX-License-Identifier: GPL-2.0
/* The registry of services: which there are, and who may open and join them. */
#include <linux/moduleparam.h>
#include <linux/random.h>
#include <net/sock.h>
#include <rdma/rdma_cm.h>

#include "compat.h"
#include "listen.h"

/* Assigned IDs come from the half of the job range that people do not pick. */
#define ASSIGNED_JOBS BIT(31)
/* Nothing tells us when another listener lets go of a service ID. */
#define RETRY_INTERVAL HZ

static bool trust_containers;
module_param(trust_containers, bool, 0644);
MODULE_PARM_DESC(trust_containers,
		 "Let any container open ports and jobs on the host's devices (default N)");

/* Held through teardown too, so a service ID is free as soon as its service is gone. */
static DEFINE_MUTEX(registry_lock);
/* Sorted by namespace, then ID, then serial. */
static struct rb_root services = RB_ROOT;
static u64 last_serial;

static void retry_listens(struct work_struct *work);
static DECLARE_DELAYED_WORK(retry_work, retry_listens);

struct service_key {
	const struct net *net;
	u64 id;
	u64 serial;
};

#define to_service(rb_node) rb_entry_safe(rb_node, struct cmf_service, node)

/* Counts all from @key on as equal to it. */
static int compare_from(const void *key, const struct rb_node *node)
{
	const struct cmf_service *service = rb_entry(node, struct cmf_service, node);
	const struct service_key *from = key;

	if (service->net != from->net)
		return service->net < from->net;
	return service->id == from->id ? service->serial < from->serial : service->id < from->id;
}

static struct service_key key_of(const struct cmf_service *service)
{
	return (struct service_key){ service->net, service->id, service->serial };
}

static bool service_less(struct rb_node *node, const struct rb_node *other)
{
	const struct service_key key = key_of(to_service(node));

	return !compare_from(&key, other);
}

/* The first service that is not before that one. It may be of another namespace. */
static struct cmf_service *service_seek(const struct net *net, u64 id, u64 serial)
{
	const struct service_key key = { net, id, serial };

	lockdep_assert_held(&registry_lock);
	return to_service(rb_find_first(&key, &services, compare_from));
}

static struct cmf_service *if_has_id(struct cmf_service *service, const struct net *net, u64 id)
{
	return service && service->net == net && service->id == id ? service : NULL;
}

/* Only a port can have several services, and each user has at most one of them. */
static struct cmf_service *first_owner(const struct net *net, u64 id)
{
	return if_has_id(service_seek(net, id, 0), net, id);
}

static struct cmf_service *next_owner(const struct cmf_service *service)
{
	return if_has_id(to_service(rb_next(&service->node)), service->net, service->id);
}

static struct cmf_service *service_of(const struct net *net, u64 id, kuid_t owner)
{
	struct cmf_service *service;

	for (service = first_owner(net, id); service; service = next_owner(service))
		if (uid_eq(service->owner, owner))
			break;
	return service;
}

/* No range is known to be free of kernel services, so only two are open to all. */
static bool may_use_id(u64 id)
{
	if (cmf_id_is_job(id) || (cmf_id_is_ip(id) && cmf_id_ip_port(id) >= PROT_SOCK))
		return true;
	return capable(CAP_NET_BIND_SERVICE);
}

/*
 * For a namespace that shares the host's devices. A listen takes its ID from the host's servers
 * too, and a rootless container can put its interface into any job's partition.
 */
static bool container_may_open(const struct net *net, u64 id)
{
	if (cmf_id_is_job(id) && net->user_ns == &init_user_ns)
		return true;
	if (READ_ONCE(trust_containers) && (cmf_id_is_job(id) || cmf_id_is_ip(id)))
		return true;
	return capable(CAP_NET_ADMIN);
}

static int check_namespace(const struct net *net, u64 id)
{
	struct cmf_device *device;
	bool shares = false;
	unsigned long index;

	/* The host waits for devices to come. A container may never be given one. */
	if (net_eq(net, &init_net))
		return 0;
	for (index = 0; (device = cmf_device_next(&index)); index++) {
		if (cmf_device_belongs_to(device, net))
			return 0;
		shares |= rdma_dev_access_netns(device->ib, net);
	}
	if (!shares || !cmf_net_may_have_rdma(net))
		return -ENODEV;
	return container_may_open(net, id) ? 0 : -EPERM;
}

/* No capability overrides this: it protects the caller, whose clients the owner could draw. */
static bool trusts_owner(const struct cmf_listen_args *args, kuid_t owner)
{
	struct user_namespace *ns = current_user_ns();

	if (uid_eq(owner, current_euid()))
		return true;
	if (args->flags & CMF_LISTEN_MINE)
		return false;
	return uid_eq(owner, GLOBAL_ROOT_UID) || uid_eq(owner, make_kuid(ns, 0)) ||
	       ((args->flags & CMF_LISTEN_OWNER) && uid_eq(owner, make_kuid(ns, args->owner)));
}

/* Only the owner decides who else gets in, so a group's member cannot pass that on. */
static bool admits_caller(const struct cmf_service *service, bool names_group)
{
	unsigned int i;

	if (uid_eq(service->owner, current_euid()))
		return true;
	for (i = 0; !names_group && i < ARRAY_SIZE(service->grants); i++)
		if (service->grants[i].holders && in_egroup_p(service->grants[i].group))
			return true;
	return false;
}

/* The group's slot, else a free one, else NULL. */
static struct cmf_grant *grant_for(struct cmf_service *service, kgid_t group)
{
	struct cmf_grant *grant, *unused = NULL;

	for (grant = service->grants; grant < service->grants + CMF_MAX_GROUPS; grant++) {
		if (!grant->holders)
			unused = grant;
		else if (gid_eq(grant->group, group))
			return grant;
	}
	return unused;
}

/* It is never bound to a device and never listens, so it has no events. */
static int reservation_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/*
 * With address reuse, others may still bind the IP port, as the preload's servers do,
 * but rdma_cm refuses them the listen.
 */
static int reserve_ip_port(struct cmf_service *service)
{
	struct sockaddr_in any = {
		.sin_family = AF_INET,
		.sin_port = htons(cmf_id_ip_port(service->id)),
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

/* What the last user does. */
static void service_shut_down(struct cmf_service *service)
{
	lockdep_assert_held(&registry_lock);
	rb_erase(&service->node, &services);
	cmf_service_free_devices(service);
	cmf_rules_replace(service, NULL);
	cmf_client_table_destroy(&service->limited);
	cmf_client_table_destroy(&service->bound);
	if (service->reservation)
		rdma_destroy_id(service->reservation);
	put_net(service->net);
	cmf_service_put(service);
}

/* Each request passes all of a port's owners, and one user may have many subordinate IDs. */
static int check_owners(const struct net *net, u64 id)
{
	const struct cmf_service *service;
	unsigned int owners = 0;

	for (service = first_owner(net, id); service; service = next_owner(service))
		owners++;
	return owners < CMF_MAX_OWNERS ? 0 : -EMLINK;
}

/* It listens nowhere until a member is bound. */
static struct cmf_service *service_create(struct net *net, u64 id, bool has_job_ports)
{
	struct cmf_service *service, *neighbour;
	struct cmf_device *device;
	unsigned long index;
	int ret;

	ret = check_namespace(net, id) ?: check_owners(net, id);
	if (ret)
		return ERR_PTR(ret);

	service = kzalloc(sizeof(*service), GFP_KERNEL_ACCOUNT);
	if (!service)
		return ERR_PTR(-ENOMEM);
	service->quota = cmf_quota_get();
	if (!service->quota) {
		kfree(service);
		return ERR_PTR(-ENOMEM);
	}

	refcount_set(&service->users, 1);
	refcount_set(&service->refs, 1);
	service->id = id;
	service->net = get_net(net);
	service->netns = cmf_netns_get(cmf_netns_of(net));
	service->owner = current_euid();
	service->serial = ++last_serial;
	spin_lock_init(&service->claims_lock);
	INIT_LIST_HEAD(&service->devices);
	INIT_LIST_HEAD(&service->bind_addrs);
	spin_lock_init(&service->removed_lock);
	INIT_LIST_HEAD(&service->removed);
	mutex_init(&service->member_lock);
	xa_init_flags(&service->members, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	mutex_init(&service->lock);
	cmf_match_init(&service->table, cmf_id_data_offset(id));
	cmf_parking_init(&service->parking);
	cmf_balance_init(service);
	cmf_client_table_init(&service->limited, service);
	for (neighbour = first_owner(net, id); neighbour; neighbour = next_owner(neighbour)) {
		WRITE_ONCE(neighbour->has_neighbours, true);
		service->has_neighbours = true;
	}
	rb_add(&service->node, &services, service_less);

	if (has_job_ports) {
		service->closed_ports = bitmap_zalloc(U16_MAX + 1, GFP_KERNEL_ACCOUNT);
		service->has_job_ports = service->closed_ports;
		ret = service->closed_ports ? 0 : -ENOMEM;
	} else if (cmf_id_is_ip(id)) {
		ret = reserve_ip_port(service);
	}
	for (index = 0; !ret && (device = cmf_device_next(&index)); index++)
		ret = cmf_service_add_device(service, device);
	if (ret) {
		service_shut_down(service);
		return ERR_PTR(ret);
	}
	return service;
}

/* The service that a claim meets, NULL, or -ENOTUNIQ for several. */
static struct cmf_service *find_rival(const struct net *net, u64 id,
				      const struct cmf_address *claim)
{
	struct cmf_service *service, *rival = NULL;

	for (service = first_owner(net, id); service; service = next_owner(service)) {
		if (!cmf_claim_meets(service, claim))
			continue;
		if (rival)
			return ERR_PTR(-ENOTUNIQ);
		rival = service;
	}
	return rival;
}

static bool may_join(const struct cmf_listen_args *args, const struct cmf_service *service)
{
	return trusts_owner(args, service->owner) &&
	       (admits_caller(service, args->flags & CMF_LISTEN_GROUP) || capable(CAP_NET_ADMIN));
}

/* The service for a new member, NULL if it needs one of its own, or an error pointer. */
static struct cmf_service *choose_for_member(const struct cmf_listen_args *args,
					     const struct net *net, u64 id,
					     const struct cmf_address *claim)
{
	struct cmf_service *service = find_rival(net, id, claim);

	if (service)
		return !IS_ERR(service) && may_join(args, service) ? service : ERR_PTR(-EACCES);

	service = service_of(net, id, current_euid());
	if (service)
		return service;
	for (service = first_owner(net, id); service; service = next_owner(service))
		if (may_join(args, service))
			return service;
	return NULL;
}

/* Uses @service or, if that is NULL, a new one. @claim may be NULL. */
static struct cmf_service *service_use(struct cmf_service *service, struct net *net, u64 id,
				       const struct cmf_address *claim, bool has_job_ports)
{
	if (service)
		refcount_inc(&service->users);
	else
		service = service_create(net, id, has_job_ports);
	if (IS_ERR(service) || !claim || !cmf_claim_get(service, claim))
		return service;

	if (refcount_dec_and_test(&service->users))
		service_shut_down(service);
	return ERR_PTR(-ENOMEM);
}

static int check_id(u64 id)
{
	/* ib_cm keeps this range for IDs that differ from one device to the next. */
	if ((cpu_to_be64(id) & IB_SERVICE_ID_AGN_MASK) == IB_CM_ASSIGN_SERVICE_ID)
		return -EINVAL;
	return may_use_id(id) ? 0 : -EPERM;
}

/**
 * cmf_service_open() - join or create a service, with the caller's credentials
 * @args: names the service
 * @net: the caller's network namespace
 * @claim: what the caller's filter claims
 * @nr_removed: gets the number of device removals that predate the caller
 *
 * Return: the service, for cmf_service_close(), or an error pointer.
 */
struct cmf_service *cmf_service_open(const struct cmf_listen_args *args, struct net *net,
				     const struct cmf_address *claim, u32 *nr_removed)
{
	struct cmf_service *service;
	u64 id = args->service_id;
	int ret;

	mutex_lock(&registry_lock);
	if (args->flags & CMF_LISTEN_ASSIGN) {
		do {
			id = CMF_SERVICE_JOB | ASSIGNED_JOBS | get_random_u32();
		} while (first_owner(net, id));
	}
	ret = check_id(id);
	service = ret ? ERR_PTR(ret) : choose_for_member(args, net, id, claim);
	if (!IS_ERR(service))
		service = service_use(service, net, id, claim, args->flags & CMF_LISTEN_JOB_PORTS);
	if (!IS_ERR(service))
		*nr_removed = service->nr_removed;
	mutex_unlock(&registry_lock);
	return service;
}

/* As choose_for_member(). A guard draws no client, so it need not trust the owner. */
static struct cmf_service *choose_for_guard(const struct cmf_guard_args *args,
					    const struct net *net)
{
	bool named = args->flags & CMF_GUARD_OWNER;
	kuid_t owner = named ? make_kuid(current_user_ns(), args->owner) : current_euid();
	struct cmf_service *service = service_of(net, args->service_id, owner);

	if (!service || args->address.family)
		service = find_rival(net, args->service_id, &args->address) ?: service;
	/* One that only a guard keeps open claims nothing. */
	if (!service && !args->address.family && capable(CAP_NET_ADMIN))
		service = first_owner(net, args->service_id);
	if (!service)
		return uid_eq(owner, current_euid()) && !(args->flags & CMF_GUARD_LIFT) ?
		       NULL : ERR_PTR(-ENOENT);

	if ((IS_ERR(service) || !uid_eq(service->owner, current_euid())) && !capable(CAP_NET_ADMIN))
		return ERR_PTR(-EACCES);
	if (named && (IS_ERR(service) || !uid_eq(service->owner, owner)))
		return ERR_PTR(-ENOENT);
	return service;
}

/* Sets the guard's service and claim. Unasked, it takes no address from other users. */
int cmf_service_open_guard(struct cmf_guard *guard, const struct cmf_guard_args *args,
			   struct net *net)
{
	struct cmf_service *service;
	int ret = check_id(args->service_id);

	if (ret)
		return ret;
	guard->claim = args->address;

	mutex_lock(&registry_lock);
	service = choose_for_guard(args, net);
	if (!IS_ERR(service)) {
		guard->has_claim = !service || guard->claim.family || !cmf_id_is_ip(service->id) ||
				   cmf_service_claims(service, &guard->claim);
		service = service_use(service, net, args->service_id,
				      guard->has_claim ? &guard->claim : NULL, false);
	}
	mutex_unlock(&registry_lock);
	guard->service = service;
	return PTR_ERR_OR_ZERO(service);
}

/* @claim is that which it was opened with, or NULL. */
void cmf_service_close(struct cmf_service *service, const struct cmf_address *claim)
{
	if (claim)
		cmf_claim_put(service, claim);
	if (!refcount_dec_and_mutex_lock(&service->users, &registry_lock))
		return;
	service_shut_down(service);
	mutex_unlock(&registry_lock);
}

static void service_update(struct cmf_service *service, bool only_failed)
{
	lockdep_assert_held(&registry_lock);
	if (cmf_service_update_devices(service, only_failed))
		queue_delayed_work(system_long_wq, &retry_work, RETRY_INTERVAL);
}

/* Listens wherever requests for a filter can arrive, and admits @group if that is valid. */
struct cmf_bind_addr *cmf_service_bind(struct cmf_service *service, const struct cmf_key *value,
				       const struct cmf_key *mask, kgid_t group)
{
	struct cmf_bind_addr *bind_addr = ERR_PTR(-ETOOMANYREFS);
	struct cmf_grant *grant = NULL;

	mutex_lock(&registry_lock);
	if (gid_valid(group)) {
		grant = grant_for(service, group);
		if (!grant)
			goto unlock;
	}

	bind_addr = cmf_bind_addr_get(service, value, mask);
	if (!IS_ERR(bind_addr) && grant) {
		grant->group = group;
		grant->holders++;
	}
unlock:
	mutex_unlock(&registry_lock);
	return bind_addr;
}

void cmf_service_unbind(struct cmf_service *service, struct cmf_bind_addr *bind_addr, kgid_t group)
{
	/* Most members leave without the lock that all services share. */
	if (!gid_valid(group) && refcount_dec_not_one(&bind_addr->users))
		return;

	mutex_lock(&registry_lock);
	if (gid_valid(group))
		grant_for(service, group)->holders--;
	if (refcount_dec_and_test(&bind_addr->users)) {
		list_del(&bind_addr->node);
		kfree(bind_addr);
		service_update(service, false);
	}
	mutex_unlock(&registry_lock);
}

/* Takes the lock anew for each service, so that none waits long to be opened. */
static void update_services(bool only_failed)
{
	struct service_key next = {};
	struct cmf_service *service;

	do {
		mutex_lock(&registry_lock);
		service = service_seek(next.net, next.id, next.serial);
		if (service) {
			service_update(service, only_failed);
			service = to_service(rb_next(&service->node));
		}
		if (service)
			next = key_of(service);
		mutex_unlock(&registry_lock);
		cond_resched();
	} while (service);
}

static void retry_listens(struct work_struct *work)
{
	update_services(true);
}

static void follow_netdev_change(struct work_struct *work)
{
	update_services(false);
}

/* To be queued after any change of addresses, GIDs or names. No notifier may take our lock. */
DECLARE_WORK(cmf_netdev_change_work, follow_netdev_change);

/* No device and no notifier is left. */
void cmf_services_exit(void)
{
	cancel_work_sync(&cmf_netdev_change_work);
	cancel_delayed_work_sync(&retry_work);
}

struct cmf_device *cmf_services_add_device(struct ib_device *ib)
{
	struct cmf_device *device;
	struct rb_node *node;

	mutex_lock(&registry_lock);
	device = cmf_device_create(ib, &cmf_netdev_change_work);
	for (node = rb_first(&services); device && node; node = rb_next(node)) {
		service_update(to_service(node), true);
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
		cmf_service_remove_device(to_service(node), device);
	mutex_unlock(&registry_lock);
}

/* The one that the caller means by an ID, or NULL; see struct cmf_select_args. */
static struct cmf_service *service_find(const struct net *net, u64 id, kuid_t owner)
{
	struct cmf_service *service;

	service = service_of(net, id, uid_valid(owner) ? owner : current_euid());
	if (service || uid_valid(owner))
		return service;
	for (service = first_owner(net, id); service; service = next_owner(service))
		if (admits_caller(service, false))
			return service;
	return first_owner(net, id);
}

/* For one who is admitted, or an administrator. Returns a reference, for cmf_service_put(). */
struct cmf_service *cmf_service_lookup(struct net *net, u64 id, kuid_t owner, bool to_change)
{
	struct cmf_service *service;

	mutex_lock(&registry_lock);
	service = service_find(net, id, owner);
	if (!service)
		service = ERR_PTR(-ENOENT);
	else if (admits_caller(service, false) ||
		 (to_change ? capable(CAP_NET_ADMIN) : cmf_caller_sees_all()))
		cmf_service_get(service);
	else
		service = ERR_PTR(-EACCES);
	mutex_unlock(&registry_lock);
	return service;
}

/* A reference to a service of the first ID from @from on, @owner's if there is one; or NULL. */
struct cmf_service *cmf_service_next(struct net *net, u64 from, kuid_t owner)
{
	struct cmf_service *service;

	mutex_lock(&registry_lock);
	service = service_seek(net, from, 0);
	if (service && service->net == net)
		service = cmf_service_get(service_of(net, service->id, owner) ?:
					  service_find(net, service->id, INVALID_UID));
	else
		service = NULL;
	mutex_unlock(&registry_lock);
	return service;
}

/* Likewise among the services of one ID, from serial @from on. */
struct cmf_service *cmf_service_next_owner(struct net *net, u64 id, u64 from)
{
	struct cmf_service *service;

	mutex_lock(&registry_lock);
	service = if_has_id(service_seek(net, id, from), net, id);
	if (service)
		cmf_service_get(service);
	mutex_unlock(&registry_lock);
	return service;
}

/* Returns 1 with the service's first device from index @from on, 0 or -ENOENT. */
int cmf_service_next_device(struct net *net, u64 id, kuid_t owner, u64 from,
			    struct cmf_device_info *info)
{
	struct cmf_service *service;
	int ret;

	mutex_lock(&registry_lock);
	service = service_find(net, id, owner);
	ret = service ? cmf_service_describe_device(service, from, info) : -ENOENT;
	mutex_unlock(&registry_lock);
	return ret;
}
