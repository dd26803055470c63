// SPDX-License-Identifier: GPL-2.0
/* The devices that we know, their names, and the references that keep both. */
#include <linux/xarray.h>

#include "device.h"

/*
 * What filters know a device by. It outlives its device while a filter wants it, and
 * passes to the next device of that name.
 */
struct cmf_device_name {
	u32 key;
	unsigned int users;
	bool present;
	/* Whose device it was when a filter last asked; only compared. Namespaces reuse names. */
	const struct net *net;
	/* Filters of other namespaces have asked for it too, so all see it. */
	bool shared;
	/* These two are of the latest device that had it. */
	u32 index;
	u32 nr_ports;
	char text[IB_DEVICE_NAME_MAX];
};

/* By device index. Changed under the registry lock; callbacks use the xarray's own. */
static DEFINE_XARRAY(devices);
/* By key. Its lock protects them, and keeps what is found in @devices from being freed. */
static DEFINE_XARRAY_ALLOC1(names);
/* Parked requests keep their device's key, so a freed one must not come round soon. */
static u32 next_key;

static struct cmf_device_name *name_waiting_for(const struct cmf_device *device)
{
	struct cmf_device_name *name;
	unsigned long key;

	xa_for_each(&names, key, name)
		if (!name->present && !strcmp(name->text, device->ib->name) &&
		    cmf_device_belongs_to(device, name->net))
			return name;
	return NULL;
}

static struct cmf_device_name *name_by_index(const struct net *net, u32 index)
{
	struct cmf_device *device = xa_load(&devices, index);

	return device && rdma_dev_access_netns(device->ib, net) ? device->name : NULL;
}

static bool name_was_seen(const struct cmf_device_name *name, const struct net *net)
{
	return name->shared || name->net == net;
}

/* That of a device in @net, or else one that filters there wait for. */
static struct cmf_device_name *name_by_text(const struct net *net, const char *text)
{
	struct cmf_device_name *name, *absent = NULL;
	unsigned long key;

	xa_for_each(&names, key, name) {
		if (strcmp(name->text, text))
			continue;
		if (name_by_index(net, name->index) == name)
			return name;
		if (name_was_seen(name, net) && name->users > name->present)
			absent = absent ?: name;
	}
	return absent;
}

static void name_put_locked(struct cmf_device_name *name)
{
	if (--name->users)
		return;
	__xa_erase(&names, name->key);
	kfree(name);
}

/* Does nothing for a @key of 0. */
void cmf_device_name_put(u32 key)
{
	if (!key)
		return;
	xa_lock(&names);
	name_put_locked(xa_load(&names, key));
	xa_unlock(&names);
}

/*
 * A device takes its filters along to its new name. If it has none, it gets those that wait
 * for that name: udev renames a device only after it has come back.
 */
void cmf_device_rename(struct cmf_device *device)
{
	struct cmf_device_name *name;

	xa_lock(&names);
	name = device->name->users == 1 ? name_waiting_for(device) : NULL;
	if (name) {
		name->users++;
		name_put_locked(device->name);
		device->name = name;
	}

	name = device->name;
	name->present = true;
	name->index = device->ib->index;
	name->nr_ports = device->ib->phys_port_cnt;
	strscpy_pad(name->text, device->ib->name, sizeof(name->text));
	WRITE_ONCE(device->key, name->key);
	xa_unlock(&names);
	queue_work(system_long_wq, device->on_change);
}

static int device_give_name(struct cmf_device *device)
{
	struct cmf_device_name *name = kzalloc(sizeof(*name), GFP_KERNEL);

	if (!name)
		return -ENOMEM;
	name->users = 1;
	if (xa_alloc_cyclic(&names, &name->key, name, xa_limit_31b, &next_key, GFP_KERNEL) < 0) {
		kfree(name);
		return -ENOMEM;
	}
	device->name = name;
	cmf_device_rename(device);
	return 0;
}

static void device_drop_name(struct cmf_device *device)
{
	xa_lock(&names);
	device->name->present = false;
	name_put_locked(device->name);
	xa_unlock(&names);
}

static void on_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct cmf_device *device = container_of(handler, struct cmf_device, events);
	u32 port_num = event->element.port_num;

	switch (event->event) {
	case IB_EVENT_GID_CHANGE:
		queue_work(system_long_wq, device->on_change);
		/* On RoCE any namespace can cause this, and the address cache checks its GID. */
		if (rdma_is_port_valid(device->ib, port_num) &&
		    rdma_protocol_roce(device->ib, port_num))
			break;
		fallthrough;
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_PKEY_CHANGE:
	case IB_EVENT_SM_CHANGE:
	case IB_EVENT_CLIENT_REREGISTER:
		if (rdma_is_port_valid(device->ib, port_num))
			atomic_inc(&device->ports[port_num].changes);
		break;
	default:
		break;
	}
}

struct cmf_device *cmf_device_create(struct ib_device *ib, struct work_struct *on_change)
{
	struct cmf_device *device;
	unsigned int port_num;

	device = kzalloc(struct_size(device, ports, ib->phys_port_cnt + 1), GFP_KERNEL);
	if (!device)
		return NULL;

	device->ib = ib;
	device->on_change = on_change;
	refcount_set(&device->refs, 1);
	init_completion(&device->unused);
	spin_lock_init(&device->lock);
	INIT_LIST_HEAD(&device->conns);
	rdma_for_each_port(ib, port_num)
		cmf_linger_init(&device->ports[port_num].linger);

	if (device_give_name(device))
		goto free;
	if (xa_insert(&devices, ib->index, device, GFP_KERNEL))
		goto drop_name;

	INIT_IB_EVENT_HANDLER(&device->events, ib, on_event);
	ib_register_event_handler(&device->events);
	return device;

drop_name:
	device_drop_name(device);
free:
	kfree(device);
	return NULL;
}

/* Refuses new references and new connections. */
void cmf_device_retire(struct cmf_device *device)
{
	xa_erase(&devices, device->ib->index);
	device_drop_name(device);

	spin_lock(&device->lock);
	WRITE_ONCE(device->gone, true);
	spin_unlock(&device->lock);
}

/* ib_cm stops working once we return, so ids that others are destroying must be gone. */
void cmf_device_drain(struct cmf_device *device)
{
	ib_unregister_event_handler(&device->events);
	cmf_device_put(device);
	wait_for_completion(&device->unused);
}

struct cmf_device *cmf_device_get(u32 index)
{
	struct cmf_device *device;

	xa_lock(&devices);
	device = xa_load(&devices, index);
	if (device)
		cmf_device_hold(device);
	xa_unlock(&devices);
	return device;
}

/* A reference to the first device from @index on, or NULL. */
struct cmf_device *cmf_device_get_next(unsigned long *index)
{
	struct cmf_device *device;

	xa_lock(&devices);
	device = cmf_device_next(index);
	if (device)
		cmf_device_hold(device);
	xa_unlock(&devices);
	return device;
}

/* The same without a reference: hold the registry lock, or the xarray's. */
struct cmf_device *cmf_device_next(unsigned long *index)
{
	return xa_find(&devices, index, ULONG_MAX, XA_PRESENT);
}

void cmf_device_put(struct cmf_device *device)
{
	if (refcount_dec_and_test(&device->refs))
		complete(&device->unused);
}

/*
 * A device that all namespaces share belongs to the initial one. A move to another namespace
 * is a removal and an addition.
 */
bool cmf_device_belongs_to(const struct cmf_device *device, const struct net *net)
{
	return rdma_dev_access_netns(device->ib, net) &&
	       (net_eq(net, &init_net) || !rdma_dev_access_netns(device->ib, &init_net));
}

/**
 * cmf_device_name_get() - find the device that a filter asks for
 * @net: the filter's namespace
 * @index: a device that is present, if @text is empty
 * @text: a device's name; it may be absent
 * @port_num: a port of it or 0; its only port becomes 0, which means the same
 *
 * Return: the key of its name, for cmf_device_name_put(); -ENODEV; or -EINVAL for no such port.
 */
int cmf_device_name_get(const struct net *net, u32 index, const char *text, u32 *port_num)
{
	const struct cmf_device *device;
	struct cmf_device_name *name;
	int ret;

	xa_lock(&names);
	name = *text ? name_by_text(net, text) : name_by_index(net, index);
	if (!name || *port_num > name->nr_ports) {
		ret = name ? -EINVAL : -ENODEV;
		goto unlock;
	}

	ret = name->key;
	name->users++;
	if (name->nr_ports <= 1)
		*port_num = 0;
	device = name->present ? xa_load(&devices, name->index) : NULL;
	if (device) {
		name->net = cmf_device_belongs_to(device, net) ? net : &init_net;
		name->shared |= name->net != net;
	}
unlock:
	xa_unlock(&names);
	return ret;
}

/* The key of the device in @net that has or last had @index, or 0. */
u32 cmf_device_key(const struct net *net, u32 index)
{
	struct cmf_device_name *name;
	unsigned long key;

	xa_lock(&names);
	name = name_by_index(net, index);
	if (!name)
		xa_for_each(&names, key, name)
			if (!name->present && name_was_seen(name, net) && name->index == index)
				break;
	key = name ? name->key : 0;
	xa_unlock(&names);
	return key;
}

/* A listener or holder must have a reference to the name that has @key. */
void cmf_device_describe(u32 key, struct cmf_member_info *info)
{
	struct cmf_device_name *name;

	xa_lock(&names);
	name = xa_load(&names, key);
	info->filter.flags = CMF_FILTER_DEVICE;
	info->filter.device = name->index;
	strscpy_pad(info->place.device_name, name->text, sizeof(info->place.device_name));
	xa_unlock(&names);
}
