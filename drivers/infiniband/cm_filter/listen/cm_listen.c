// SPDX-License-Identifier: GPL-2.0
/*
 * One ib_cm listen for each device and service ID. ib_cm allows no more and knows no network
 * namespaces, so the services of all namespaces share it, and each gets only its own requests.
 */
#include "compat.h"
#include "listen.h"

struct cmf_cm_listen {
	/* In its device's tree, under registry_lock. */
	struct rb_node node;
	/* Valid until the device's removal, which takes registry_lock to end us. */
	struct cmf_device *device;
	u64 service_id;
	struct ib_cm_id *id;
	/* With registry_lock for changes, either is enough to read @services. */
	spinlock_t lock;
	struct list_head services;
};

#define to_listen(rb_node) rb_entry_safe(rb_node, struct cmf_cm_listen, node)

static int compare_id(const void *key, const struct rb_node *node)
{
	u64 wanted = *(const u64 *)key, id = rb_entry(node, struct cmf_cm_listen, node)->service_id;

	return (wanted > id) - (wanted < id);
}

static bool listen_less(struct rb_node *node, const struct rb_node *other)
{
	return compare_id(&to_listen(node)->service_id, other) < 0;
}

/* Among several owners of a port, the destination decides before any filter. */
static bool may_see(struct cmf_service *service, const struct cmf_incoming *in)
{
	struct cmf_address destination;

	if (!in || !READ_ONCE(service->has_neighbours))
		return true;
	destination = cmf_header_destination(in->key.data);
	return cmf_service_claims(service, &destination);
}

/* How many namespaces the request is for, among the rootless ones or among the others. */
static unsigned int count_claims(struct cmf_cm_listen *listen, struct cmf_incoming *in,
				 bool rootless, struct cmf_service **claimant)
{
	struct cmf_service_device *sdev;
	unsigned int claims = 0;

	list_for_each_entry(sdev, &listen->services, listen_node) {
		bool is_rootless = sdev->service->net->user_ns != &init_user_ns;

		if (is_rootless == rootless && may_see(sdev->service, in) &&
		    cmf_request_is_for(&in->conn, &in->key, sdev->service)) {
			*claimant = sdev->service;
			claims++;
		}
	}
	return claims;
}

static struct cmf_service *service_of_device_net(struct cmf_cm_listen *listen,
						 const struct cmf_incoming *in)
{
	struct cmf_service_device *sdev;

	list_for_each_entry(sdev, &listen->services, listen_node)
		if (cmf_device_belongs_to(listen->device, sdev->service->net) &&
		    may_see(sdev->service, in))
			return sdev->service;
	return NULL;
}

/*
 * A reference to the service of the request's namespace. Failing that, to that of the
 * device's own, which alone hears of strays; or NULL. @in is NULL for want of memory.
 */
static struct cmf_service *choose_service(struct cmf_cm_listen *listen, struct cmf_incoming *in,
					  enum cmf_cause *cause)
{
	struct cmf_service *chosen = NULL;
	unsigned int claims = 0;

	spin_lock(&listen->lock);
	/* A rootless container can forge its partition, so its claim yields to any other. */
	if (in)
		claims = count_claims(listen, in, false, &chosen) ?:
			 count_claims(listen, in, true, &chosen);
	if (claims != 1)
		chosen = service_of_device_net(listen, in);
	if (chosen)
		cmf_service_get(chosen);
	spin_unlock(&listen->lock);

	/* Two have come to share its partition since they joined. */
	if (claims > 1)
		*cause = CMF_CAUSE_NAMESPACE;
	if (!in || claims)
		return chosen;
	/* A request that is at fault, and is nobody's in particular, keeps that cause. */
	if (chosen ? cmf_request_is_foreign(&in->conn, listen->device->ib, chosen) :
		     !*cause || in->conn.interface.net)
		*cause = CMF_CAUSE_NAMESPACE;
	return chosen;
}

/* Destroying the listen waits for this, so all that it points to is safe to use. */
static int listen_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct cmf_cm_listen *listen = id->context;
	struct cmf_service *service;
	struct cmf_incoming *in;
	enum cmf_cause cause;
	int ret;

	in = cmf_incoming_read(listen->device, listen->service_id, id, event, &cause);
	service = choose_service(listen, in, &cause);
	ret = cmf_incoming_arrive(service, in, cause, id, event);
	if (service)
		cmf_service_put(service);
	return ret;
}

static void listen_add(struct cmf_cm_listen *listen, struct cmf_service_device *sdev)
{
	sdev->listen = listen;
	spin_lock(&listen->lock);
	list_add_tail(&sdev->listen_node, &listen->services);
	spin_unlock(&listen->lock);
}

static int listen_start(struct cmf_service_device *sdev)
{
	struct cmf_cm_listen *listen = kzalloc(sizeof(*listen), GFP_KERNEL_ACCOUNT);
	int ret;

	if (!listen)
		return -ENOMEM;
	listen->device = sdev->device;
	listen->service_id = sdev->service->id;
	spin_lock_init(&listen->lock);
	INIT_LIST_HEAD(&listen->services);
	listen->id = ib_create_cm_id(sdev->device->ib, listen_handler, listen);
	if (IS_ERR(listen->id)) {
		ret = PTR_ERR(listen->id);
		kfree(listen);
		return ret;
	}

	rb_add(&listen->node, &sdev->device->listens, listen_less);
	listen_add(listen, sdev);
	ret = ib_cm_listen(listen->id, cpu_to_be64(listen->service_id));
	if (ret)
		cmf_cm_listen_leave(sdev);
	return ret == -EBUSY ? -EADDRINUSE : ret;
}

int cmf_cm_listen_join(struct cmf_service_device *sdev)
{
	struct cmf_service *service = sdev->service;
	const struct cmf_service_device *other;
	struct cmf_cm_listen *listen;

	listen = to_listen(rb_find_first(&service->id, &sdev->device->listens, compare_id));
	if (!listen)
		return listen_start(sdev);

	/* Without a header, only its partition tells whose a request is on InfiniBand. */
	list_for_each_entry(other, &listen->services, listen_node) {
		if (cmf_id_is_ip(service->id) ||
		    !cmf_nets_share_partition(sdev->device, service->net, other->service->net))
			continue;
		if (!cmf_job_goes_by_address(service) || !cmf_job_goes_by_address(other->service))
			return -EADDRINUSE;
		WRITE_ONCE(service->shares_partition, true);
		WRITE_ONCE(other->service->shares_partition, true);
	}
	listen_add(listen, sdev);
	return 0;
}

/* May be repeated. A request that is just arriving may still get to the service. */
void cmf_cm_listen_leave(struct cmf_service_device *sdev)
{
	struct cmf_cm_listen *listen = sdev->listen;

	if (!listen)
		return;
	sdev->listen = NULL;
	spin_lock(&listen->lock);
	list_del(&sdev->listen_node);
	spin_unlock(&listen->lock);
	if (!list_empty(&listen->services))
		return;

	rb_erase(&listen->node, &listen->device->listens);
	ib_destroy_cm_id(listen->id);
	kfree(listen);
}
