// SPDX-License-Identifier: GPL-2.0
/*
 * Whether a request for a filter could arrive on a device. A listen takes its service ID from
 * every namespace that shares the device, so a service has one only where that is so.
 */
#include <linux/user_namespace.h>
#include <rdma/ib_cache.h>

#include "address.h"
#include "ipoib.h"
#include "reach.h"
#include "service_id.h"

#define IP_VERSION_BITS 0xf0

static struct work_struct *change_work;

void cmf_destination_of(struct cmf_destination *destination, u64 service_id,
			const struct cmf_match_entry *filter)
{
	const struct cmf_ip_header *value = (const void *)filter->value.data;
	const struct cmf_ip_header *mask = (const void *)cmf_match_mask(filter)->data;

	/* Padding too, since destinations are compared as bytes. */
	memset(destination, 0, sizeof(*destination));
	destination->device_key = filter->value.device;
	destination->interface = filter->value.interface;
	if (!cmf_service_id_is_port(service_id))
		return;

	destination->value.ip_version = value->ip_version & IP_VERSION_BITS;
	destination->mask.ip_version = mask->ip_version & IP_VERSION_BITS;
	memcpy(destination->value.address, value->destination, sizeof(value->destination));
	memcpy(destination->mask.address, mask->destination, sizeof(mask->destination));
}

static bool address_matches(const struct cmf_destination *destination, bool v4, const void *address)
{
	size_t skip = v4 ? CMF_WIRE_IPV4_OFFSET : 0, i;
	const u8 *bytes = address, *mask = destination->mask.address;

	if (((v4 ? 4 : 6) << 4 & destination->mask.ip_version) != destination->value.ip_version)
		return false;
	for (i = skip; i < sizeof(destination->mask.address); i++)
		if ((bytes[i - skip] & mask[i]) != destination->value.address[i])
			return false;
	return true;
}

/* Under RCU. An address counts while it is still tentative, and before it has its GID. */
static bool has_address(struct net_device *netdev, const struct cmf_destination *destination)
{
	struct inet6_dev *in6_dev = IS_ENABLED(CONFIG_IPV6) ? __in6_dev_get(netdev) : NULL;
	const struct in_device *in_dev = __in_dev_get_rcu(netdev);
	const struct inet6_ifaddr *ifa6;
	const struct in_ifaddr *ifa;
	bool found = false;

	if (in_dev)
		in_dev_for_each_ifa_rcu(ifa, in_dev)
			if (address_matches(destination, true, &ifa->ifa_local))
				return true;
	if (!in6_dev)
		return false;

	read_lock_bh(&in6_dev->lock);
	list_for_each_entry(ifa6, &in6_dev->addr_list, if_list)
		found = found || address_matches(destination, false, &ifa6->addr);
	read_unlock_bh(&in6_dev->lock);
	return found;
}

static bool interface_matches(const struct cmf_destination *destination,
			      const struct net_device *netdev)
{
	return !destination->interface || destination->interface == netdev->ifindex;
}

/* A RoCE port's interfaces are those that have given it a GID. */
static bool reaches_roce(struct ib_device *ib, u32 port, const struct net *net,
			 const struct cmf_destination *destination)
{
	struct net_device *netdev, *previous = NULL;
	bool found = false;
	int index;

	for (index = 0; !found && index < ib->port_data[port].immutable.gid_tbl_len; index++) {
		const struct ib_gid_attr *attr = rdma_get_gid_attr(ib, port, index);

		if (IS_ERR(attr))
			continue;
		rcu_read_lock();
		netdev = rdma_read_gid_attr_ndev_rcu(attr);
		found = !IS_ERR(netdev) && netdev != previous && net_eq(dev_net(netdev), net) &&
			interface_matches(destination, netdev) && has_address(netdev, destination);
		rcu_read_unlock();
		rdma_put_gid_attr(attr);
		previous = netdev;
	}
	return found;
}

/* By the GUID alone: IPoIB takes over a new subnet prefix later, and tells nobody. */
static bool is_on_port(const struct net_device *netdev, struct ib_device *ib, u32 port)
{
	union ib_gid own, gid;
	int index;

	if (!cmf_is_ipoib(netdev))
		return false;
	memcpy(&own, cmf_ipoib_gid(netdev), sizeof(own));
	/* A table's unused entries have none either. */
	if (!own.global.interface_id)
		return false;
	for (index = 0; index < ib->port_data[port].immutable.gid_tbl_len; index++)
		if (!rdma_query_gid(ib, port, index, &gid) &&
		    gid.global.interface_id == own.global.interface_id)
			return true;
	return false;
}

/* Under RCU. Only a port's requests name an address, and that may be another interface's. */
static bool ipoib_reaches(struct net_device *netdev, u64 service_id,
			  const struct cmf_destination *destination)
{
	static const struct cmf_destination anywhere;

	if (!cmf_service_id_is_port(service_id))
		return true;
	if (!memchr_inv(destination->value.address, 0, sizeof(destination->value.address)))
		return has_address(netdev, &anywhere);
	return has_address(netdev, destination);
}

static bool reaches_infiniband(struct ib_device *ib, u32 port, const struct net *net,
			       u64 service_id, const struct cmf_destination *destination)
{
	bool named = !destination->interface, addressed = false;
	struct net_device *netdev, *upper;

	rcu_read_lock();
	for_each_netdev_rcu(net, netdev) {
		if (!is_on_port(netdev, ib, port))
			continue;
		/* A bond or a team may turn to this adapter at any moment. */
		upper = netdev_master_upper_dev_get_rcu(netdev);
		if (!upper || netif_is_l3_master(upper))
			upper = netdev;
		named |= interface_matches(destination, upper);
		addressed |= ipoib_reaches(upper, service_id, destination);
	}
	rcu_read_unlock();
	return named && addressed;
}

bool cmf_can_reach(const struct cmf_device *device, const struct net *net, u64 service_id,
		   const struct cmf_destination *destination)
{
	struct ib_device *ib = device->ib;
	unsigned int port;

	if (destination->device_key && destination->device_key != READ_ONCE(device->key))
		return false;

	rdma_for_each_port(ib, port) {
		if (rdma_protocol_roce(ib, port)) {
			if (reaches_roce(ib, port, net, destination))
				return true;
		} else if (!cmf_service_id_is_port(service_id) && !destination->interface &&
			   cmf_device_belongs_to(device, net)) {
			/* The partitions that have no interface are this namespace's. */
			return true;
		} else if (reaches_infiniband(ib, port, net, service_id, destination)) {
			return true;
		}
	}
	return false;
}

/* Whether it has an interface of a kind that could lead to an RDMA device. */
bool cmf_has_network(const struct net *net)
{
	const struct net_device *netdev;
	bool found = false;

	rcu_read_lock();
	for_each_netdev_rcu(net, netdev)
		found |= netdev->type == ARPHRD_ETHER || cmf_is_ipoib(netdev);
	rcu_read_unlock();
	return found;
}

/* Under RCU. */
static bool has_twin(const struct net *net, const struct net_device *ipoib)
{
	const struct net_device *netdev;

	for_each_netdev_rcu(net, netdev)
		if (cmf_ipoib_serves(netdev, cmf_ipoib_gid(ipoib), cmf_ipoib_pkey(ipoib)))
			return true;
	return false;
}

/* Whether a request that names only a GID and a partition could be for either namespace. */
bool cmf_share_partition(const struct cmf_device *device, const struct net *one,
			 const struct net *other)
{
	const struct net_device *netdev;
	bool shared = false;
	unsigned int port;

	rcu_read_lock();
	for_each_netdev_rcu(one, netdev)
		rdma_for_each_port(device->ib, port)
			shared |= is_on_port(netdev, device->ib, port) && has_twin(other, netdev);
	rcu_read_unlock();
	return shared;
}

/*
 * Any user can make a namespace with virtual interfaces, and must not keep us busy from there.
 * On RoCE their addresses also change the device's GIDs. An adapter's own may equal a default
 * GID, and then changes none.
 */
static int note_address(const struct net_device *netdev)
{
	if (cmf_is_ipoib(netdev) || netdev->dev.parent || dev_net(netdev)->user_ns == &init_user_ns)
		queue_work(system_long_wq, change_work);
	return NOTIFY_DONE;
}

static int on_ipv4_event(struct notifier_block *block, unsigned long event, void *data)
{
	return note_address(((struct in_ifaddr *)data)->ifa_dev->dev);
}

static int on_ipv6_event(struct notifier_block *block, unsigned long event, void *data)
{
	return note_address(((struct inet6_ifaddr *)data)->idev->dev);
}

/* On RoCE, an interface that comes or goes changes the device's GIDs. */
static int on_netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	if (cmf_is_ipoib(netdev_notifier_info_to_dev(data)))
		queue_work(system_long_wq, change_work);
	return NOTIFY_DONE;
}

static struct notifier_block ipv4_notifier = { .notifier_call = on_ipv4_event };
static struct notifier_block ipv6_notifier = { .notifier_call = on_ipv6_event };
static struct notifier_block netdev_notifier = { .notifier_call = on_netdev_event };

/* Queues @on_change whenever an interface or an address may have changed an answer. */
int cmf_reach_init(struct work_struct *on_change)
{
	int ret;

	change_work = on_change;
	ret = register_netdevice_notifier(&netdev_notifier);
	if (ret)
		return ret;
	/* These fail only for a block that is registered already. */
	register_inetaddr_notifier(&ipv4_notifier);
	register_inet6addr_notifier(&ipv6_notifier);
	return 0;
}

void cmf_reach_exit(void)
{
	unregister_inet6addr_notifier(&ipv6_notifier);
	unregister_inetaddr_notifier(&ipv4_notifier);
	unregister_netdevice_notifier(&netdev_notifier);
}
