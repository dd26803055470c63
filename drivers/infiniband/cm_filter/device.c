// SPDX-License-Identifier: GPL-2.0
/* The devices that we know, and the references that keep them. */
#include <linux/slab.h>
#include <linux/xarray.h>
#include <net/net_namespace.h>

#include "device.h"

/* By device index. Changed under the registry lock; callbacks use the xarray's own. */
static DEFINE_XARRAY(devices);

struct cmf_device *cmf_device_create(struct ib_device *ib)
{
	struct cmf_device *device;

	device = kzalloc(sizeof(*device), GFP_KERNEL);
	if (!device)
		return NULL;

	device->ib = ib;
	refcount_set(&device->refs, 1);
	init_completion(&device->unused);
	spin_lock_init(&device->lock);
	INIT_LIST_HEAD(&device->conns);

	if (xa_insert(&devices, ib->index, device, GFP_KERNEL)) {
		kfree(device);
		return NULL;
	}
	return device;
}

/* Refuses new references and new connections. */
void cmf_device_retire(struct cmf_device *device)
{
	xa_erase(&devices, device->ib->index);

	spin_lock(&device->lock);
	WRITE_ONCE(device->gone, true);
	spin_unlock(&device->lock);
}

/* ib_cm stops working once we return, so ids that others are destroying must be gone. */
void cmf_device_destroy(struct cmf_device *device)
{
	cmf_device_put(device);
	wait_for_completion(&device->unused);
	kfree(device);
}

struct cmf_device *cmf_device_get(const struct ib_device *ib)
{
	struct cmf_device *device;

	xa_lock(&devices);
	device = xa_load(&devices, ib->index);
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
 * A device that all namespaces share counts as the host's: a listen takes its service ID from
 * every one of them. A move to another namespace is a removal and an addition.
 */
bool cmf_device_is_in(const struct cmf_device *device, const struct net *net)
{
	return rdma_dev_access_netns(device->ib, net) &&
	       (net_eq(net, &init_net) || !rdma_dev_access_netns(device->ib, &init_net));
}
