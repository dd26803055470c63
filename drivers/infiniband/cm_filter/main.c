// SPDX-License-Identifier: GPL-2.0
/*
 * ib_cm_filter: one ib_cm listen for a service ID, shared by many processes. Each
 * connection request goes to the one whose filter matches its private data.
 */
#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "cache.h"
#include "compat.h"
#include "file.h"
#include "incoming.h"
#include "netns.h"
#include "netwatch.h"
#include "path.h"
#include "service.h"

static struct ib_client cmf_client;

static bool has_ib_cm(struct ib_device *ib)
{
	unsigned int port;

	rdma_for_each_port(ib, port)
		if (rdma_cap_ib_cm(ib, port))
			return true;
	return false;
}

static int cmf_add_device(struct ib_device *ib)
{
	struct cmf_device *device;

	if (!has_ib_cm(ib))
		return -EOPNOTSUPP;

	device = cmf_services_add_device(ib);
	if (!device)
		return -ENOMEM;
	ib_set_client_data(ib, &cmf_client, device);
	return 0;
}

CMF_DEFINE_CLIENT_ADD(cmf_client_add, cmf_add_device)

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
	cmf_device_destroy(device);
}

/*
 * Clients are removed in reverse order, and we use symbols of ib_cm, rdma_cm and
 * ib_uverbs, so we go first. ib_cm still works then, and programs hear from us
 * before ib_uverbs starts to wait for them to close the device.
 */
static struct ib_client cmf_client = {
	.name = "cm_filter",
	.add = cmf_client_add,
	.remove = cmf_remove_device,
	.rename = cmf_rename_device,
};

static int __init cmf_init(void)
{
	int ret;

	ret = cmf_netns_init();
	if (ret)
		return ret;
	ret = cmf_replay_init();
	if (ret)
		goto exit_netns;
	ret = cmf_incoming_init();
	if (ret)
		goto exit_replay;
	ret = cmf_cache_init();
	if (ret)
		goto exit_incoming;
	ret = cmf_conns_init();
	if (ret)
		goto exit_cache;
	ret = cmf_netwatch_init();
	if (ret)
		goto exit_conns;
	cmf_paths_init();
	ret = cmf_services_init();
	if (ret)
		goto exit_paths;
	ret = ib_register_client(&cmf_client);
	if (ret)
		goto exit_services;
	ret = cmf_file_init();
	if (ret)
		goto unregister;
	return 0;

unregister:
	ib_unregister_client(&cmf_client);
exit_services:
	cmf_services_exit();
exit_paths:
	cmf_paths_exit();
	cmf_netwatch_exit();
exit_conns:
	cmf_conns_exit();
exit_cache:
	cmf_cache_exit();
exit_incoming:
	cmf_incoming_exit();
exit_replay:
	cmf_replay_exit();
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
	cmf_file_exit();
	cmf_conns_end_all();
	ib_unregister_client(&cmf_client);
	cmf_services_exit();
	cmf_paths_exit();
	cmf_netwatch_exit();
	cmf_conns_exit();
	cmf_cache_exit();
	cmf_incoming_exit();
	cmf_replay_exit();
	cmf_netns_exit();
}

module_init(cmf_init);
module_exit(cmf_exit);

MODULE_ALIAS_RDMA_CLIENT("cm_filter");
MODULE_DESCRIPTION("Route RDMA connection requests to processes by their private data");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.2.0");
