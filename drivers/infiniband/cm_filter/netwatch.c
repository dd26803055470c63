// SPDX-License-Identifier: GPL-2.0
/*
 * Tells connections of the changes in the network that rdma_cm tells its own of. No
 * notifier may take a connection's lock: both find their connections under a spinlock.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <net/neighbour.h>
#include <net/netevent.h>

#include "netwatch.h"

/* By the peer's IP address. */
static DEFINE_HASHTABLE(watches, 8);
static DEFINE_SPINLOCK(watches_lock);

static bool is_on(const struct cmf_conn *conn, const struct net_device *netdev)
{
	return conn->interface.index == netdev->ifindex &&
	       net_eq(conn->interface.net, dev_net(netdev));
}

static u32 hash_address(const struct cmf_address *address)
{
	return jhash(address->bytes, sizeof(address->bytes), 0);
}

/* @conn's interface and its peer's address must not change, nor @conn go, until the stop. */
void cmf_peer_watch_start(struct cmf_peer_watch *watch, struct cmf_conn *conn, const u8 *mac)
{
	watch->conn = conn;
	memcpy(watch->mac, mac, ETH_ALEN);

	spin_lock_irq(&watches_lock);
	hash_add(watches, &watch->node, hash_address(&conn->route.peer));
	spin_unlock_irq(&watches_lock);
}

void cmf_peer_watch_read(const struct cmf_peer_watch *watch, u8 *mac)
{
	spin_lock_irq(&watches_lock);
	memcpy(mac, watch->mac, ETH_ALEN);
	spin_unlock_irq(&watches_lock);
}

/* May be repeated, and needs no start. */
void cmf_peer_watch_stop(struct cmf_peer_watch *watch)
{
	spin_lock_irq(&watches_lock);
	hash_del(&watch->node);
	spin_unlock_irq(&watches_lock);
}

static int on_net_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct neighbour *neighbour = data;
	struct cmf_address address = {};
	struct cmf_peer_watch *watch;
	unsigned long flags;
	u8 mac[ETH_ALEN];

	if (event != NETEVENT_NEIGH_UPDATE || !(READ_ONCE(neighbour->nud_state) & NUD_VALID) ||
	    neighbour->dev->addr_len != ETH_ALEN || neighbour->tbl->key_len > sizeof(address.bytes))
		return NOTIFY_DONE;

	memcpy(address.bytes, neighbour->primary_key, neighbour->tbl->key_len);
	neigh_ha_snapshot(mac, neighbour, neighbour->dev);

	spin_lock_irqsave(&watches_lock, flags);
	hash_for_each_possible(watches, watch, node, hash_address(&address)) {
		const struct cmf_address *peer = &watch->conn->route.peer;

		if (!is_on(watch->conn, neighbour->dev) || peer->family != neighbour->tbl->family ||
		    memcmp(peer->bytes, address.bytes, sizeof(address.bytes)) ||
		    !memcmp(watch->mac, mac, ETH_ALEN))
			continue;
		memcpy(watch->mac, mac, ETH_ALEN);
		cmf_conn_tell(watch->conn, CMF_NEWS_PEER_MOVED);
	}
	spin_unlock_irqrestore(&watches_lock, flags);
	return NOTIFY_DONE;
}

static void announce_failover(struct cmf_device *device, const struct net_device *bond)
{
	struct cmf_conn *conn;

	spin_lock(&device->lock);
	list_for_each_entry(conn, &device->conns, device_node)
		if (is_on(conn, bond) && memcmp(conn->interface.address, bond->dev_addr,
						min_t(size_t, bond->addr_len, INFINIBAND_ALEN)))
			cmf_conn_tell(conn, CMF_NEWS_FAILOVER);
	spin_unlock(&device->lock);
}

static int on_netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct net_device *netdev = netdev_notifier_info_to_dev(data);
	struct cmf_device *device;
	unsigned long index;

	if (event != NETDEV_BONDING_FAILOVER || !netif_is_bond_master(netdev))
		return NOTIFY_DONE;

	for (index = 0; (device = cmf_device_get_next(&index)); index++) {
		announce_failover(device, netdev);
		cmf_device_put(device);
	}
	return NOTIFY_DONE;
}

static struct notifier_block net_notifier = { .notifier_call = on_net_event };
static struct notifier_block netdev_notifier = { .notifier_call = on_netdev_event };

int cmf_netwatch_init(void)
{
	int ret = register_netdevice_notifier(&netdev_notifier);

	if (ret)
		return ret;
	ret = register_netevent_notifier(&net_notifier);
	if (ret)
		unregister_netdevice_notifier(&netdev_notifier);
	return ret;
}

void cmf_netwatch_exit(void)
{
	unregister_netevent_notifier(&net_notifier);
	unregister_netdevice_notifier(&netdev_notifier);
}
