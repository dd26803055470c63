// SPDX-License-Identifier: GPL-2.0
/*
 * ib_cm_filter: one ib_cm listen for a service ID, shared by many processes. Each
 * connection request goes to the one whose filter matches its private data.
 *
 * This file registers the module with the RDMA core and the network.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "compat.h"
#include "connect/connect.h"
#include "listen/listen.h"

static struct ib_client cmf_client;

static int cmf_add_device(struct ib_device *ib)
{
	struct cmf_device *device;
	bool has_ib_cm = false;
	unsigned int port_num;

	rdma_for_each_port(ib, port_num)
		has_ib_cm |= rdma_cap_ib_cm(ib, port_num);
	if (!has_ib_cm)
		return -EOPNOTSUPP;

	device = cmf_services_add_device(ib);
	if (!device) {
		dev_err(&ib->dev, KBUILD_MODNAME " has no memory to serve this device\n");
		return -ENOMEM;
	}
	cmf_sa_add_device(device);
	ib_set_client_data(ib, &cmf_client, device);
	return 0;
}

CMF_DEFINE_CLIENT_ADD(cmf_ib_client_add, cmf_add_device)

static void cmf_rename_device(struct ib_device *ib, void *device)
{
	if (device)
		cmf_device_rename(device);
}

/* Never waits for userspace. */
static void cmf_remove_device(struct ib_device *ib, void *device)
{
	if (!device)
		return;
	cmf_services_remove_device(device);
	cmf_conns_end_device(device);
	cmf_device_drain(device);
	cmf_sa_remove_device(device);
	kfree(device);
}

/*
 * Clients are removed in reverse order, and we use symbols of ib_cm, rdma_cm and
 * ib_uverbs, so we go first. ib_cm still works then, and programs hear from us
 * before ib_uverbs starts to wait for them to close the device.
 */
static struct ib_client cmf_client = {
	.name = "cm_filter",
	.add = cmf_ib_client_add,
	.remove = cmf_remove_device,
	.rename = cmf_rename_device,
};

/*
 * Any user can make a namespace with virtual interfaces, and must not keep us busy from there.
 * On RoCE their addresses also change the device's GIDs. An adapter's own may equal a default
 * GID, and then changes none.
 */
static int on_address_event(const struct net_device *netdev)
{
	if (cmf_is_ipoib(netdev) || netdev->dev.parent || dev_net(netdev)->user_ns == &init_user_ns)
		queue_work(system_long_wq, &cmf_netdev_change_work);
	return NOTIFY_DONE;
}

static int on_ipv4_event(struct notifier_block *block, unsigned long event, void *data)
{
	return on_address_event(((struct in_ifaddr *)data)->ifa_dev->dev);
}

static int on_ipv6_event(struct notifier_block *block, unsigned long event, void *data)
{
	return on_address_event(((struct inet6_ifaddr *)data)->idev->dev);
}

static int on_netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct net_device *netdev = netdev_notifier_info_to_dev(data);

	/* On RoCE, an interface that comes or goes changes the device's GIDs. */
	if (cmf_is_ipoib(netdev))
		queue_work(system_long_wq, &cmf_netdev_change_work);
	if (event == NETDEV_BONDING_FAILOVER && netif_is_bond_master(netdev))
		cmf_conns_note_failover(netdev);
	return NOTIFY_DONE;
}

static struct notifier_block ipv4_notifier = { .notifier_call = on_ipv4_event };
static struct notifier_block ipv6_notifier = { .notifier_call = on_ipv6_event };
static struct notifier_block netdev_notifier = { .notifier_call = on_netdev_event };

static int __init cmf_init(void)
{
	int ret;

	ret = cmf_netns_init();
	if (ret)
		return ret;
	ret = cmf_members_init();
	if (ret)
		goto exit_netns;
	ret = cmf_incoming_init();
	if (ret)
		goto exit_members;
	ret = cmf_cache_init(&cmf_lookup_cache);
	if (ret)
		goto exit_incoming;
	ret = cmf_conns_init();
	if (ret)
		goto destroy_cache;
	ret = cmf_sa_init();
	if (ret)
		goto exit_conns;
	ret = cmf_resolver_init();
	if (ret)
		goto exit_sa;
	ret = register_netdevice_notifier(&netdev_notifier);
	if (ret)
		goto exit_services;
	/* These fail only for a block that is registered already. */
	register_inetaddr_notifier(&ipv4_notifier);
	register_inet6addr_notifier(&ipv6_notifier);
	ret = ib_register_client(&cmf_client);
	if (ret)
		goto unregister_notifiers;
	ret = misc_register(&cmf_miscdevice);
	if (ret)
		goto unregister_client;
	return 0;

unregister_client:
	ib_unregister_client(&cmf_client);
unregister_notifiers:
	unregister_inet6addr_notifier(&ipv6_notifier);
	unregister_inetaddr_notifier(&ipv4_notifier);
	unregister_netdevice_notifier(&netdev_notifier);
exit_services:
	cmf_services_exit();
	cmf_resolver_exit();
exit_sa:
	cmf_sa_exit();
exit_conns:
	cmf_conns_exit();
destroy_cache:
	cmf_cache_destroy(&cmf_lookup_cache);
exit_incoming:
	cmf_incoming_exit();
exit_members:
	cmf_members_exit();
exit_netns:
	cmf_netns_exit();
	return ret;
}

/*
 * Connections that linger must end while we are still a client. A device's removal does
 * not wait for a client that is unregistering, and destroying an id loops for ever once
 * ib_cm has lost its device.
 */
static void __exit cmf_exit(void)
{
	misc_deregister(&cmf_miscdevice);
	cmf_conns_end_all();
	ib_unregister_client(&cmf_client);
	unregister_inet6addr_notifier(&ipv6_notifier);
	unregister_inetaddr_notifier(&ipv4_notifier);
	unregister_netdevice_notifier(&netdev_notifier);
	cmf_services_exit();
	cmf_resolver_exit();
	cmf_sa_exit();
	cmf_conns_exit();
	cmf_cache_destroy(&cmf_lookup_cache);
	cmf_incoming_exit();
	cmf_members_exit();
	cmf_netns_exit();
}

module_init(cmf_init);
module_exit(cmf_exit);

MODULE_ALIAS_RDMA_CLIENT("cm_filter");
MODULE_DESCRIPTION("Route RDMA connection requests to processes by their private data");
#ifdef CONFIG_SUSE_KERNEL
/* SLES refuses a module that names no support. This says that it is not SUSE's. */
MODULE_INFO(supported, "external");
#endif
MODULE_LICENSE("GPL");
MODULE_VERSION("0.3.0");
