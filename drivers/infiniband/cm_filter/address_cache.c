// SPDX-License-Identifier: GPL-2.0
/*
 * Resolved addresses. Each use holds an entry against the routing table, the neighbour table
 * and the GID table as they are now. That costs far less than rdma_cm's id and its two work
 * items, and unlike a notifier it cannot miss a change or act on another namespace's.
 */
#include <linux/netdevice.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <rdma/ib_cache.h>
#include <rdma/rdma_cm.h>

#include "address.h"
#include "address_cache.h"

struct cached_address {
	struct cmf_cache_entry entry;
	struct cmf_way way;
	unsigned int port_changes;

	/* The source GID. A reference would keep its slot in the table taken. */
	u16 gid_index;
	enum ib_gid_type gid_type;
	union ib_gid gid;
	/* Only compared. */
	const struct net_device *gid_netdev;
};

static const struct cached_address *to_cached(const struct cmf_cache_entry *entry)
{
	return container_of(entry, struct cached_address, entry);
}

/* @id has its address, and on RoCE its route too. */
void cmf_way_read(struct cmf_way *way, struct rdma_cm_id *id)
{
	struct rdma_dev_addr *link = &id->route.addr.dev_addr;
	struct cmf_route *route = &way->route;
	union ib_gid local, peer;

	memset(way, 0, sizeof(*way));
	way->interface.net = link->net;
	way->interface.index = link->bound_dev_if;
	memcpy(way->interface.address, link->src_dev_addr, INFINIBAND_ALEN);
	memcpy(way->broadcast, link->broadcast, INFINIBAND_ALEN);
	memcpy(way->neighbour, link->dst_dev_addr, INFINIBAND_ALEN);
	way->hop_limit = link->hoplimit;
	way->roce = rdma_protocol_roce(id->device, id->port_num);
	if (way->roce)
		way->path = id->route.path_rec[0];

	route->node_guid = id->device->node_guid;
	route->device = id->device->index;
	route->port_num = id->port_num;
	route->pkey = way->roce ? be16_to_cpu(way->path.pkey) : ib_addr_get_pkey(link);
	cmf_address_from_sockaddr(&route->local, &id->route.addr.src_addr);
	cmf_address_from_sockaddr(&route->peer, &id->route.addr.dst_addr);
	route->local.port = 0;

	rdma_read_gids(id, &local, &peer);
	memcpy(route->local_gid, &local, sizeof(local));
	memcpy(route->peer_gid, &peer, sizeof(peer));
}

static const struct net_device *netdev_of(const struct ib_gid_attr *attr)
{
	const struct net_device *netdev;

	rcu_read_lock();
	netdev = rdma_read_gid_attr_ndev_rcu(attr);
	rcu_read_unlock();
	return netdev;
}

/* Returns a reference to whichever entry has @key now, or NULL. */
struct cmf_cache_entry *cmf_address_cache_add(const struct cmf_cache_key *key,
					      const struct cmf_way *way,
					      const struct cmf_device *device,
					      const struct ib_gid_attr *sgid_attr)
{
	struct cmf_cache_entry *entry, *other;
	struct cached_address *cached;

	entry = cmf_cache_alloc(key, sizeof(*cached));
	if (!entry)
		return NULL;

	cached = container_of(entry, struct cached_address, entry);
	cached->way = *way;
	cached->port_changes = cmf_port_changes(device, way->route.port_num);
	cached->gid_index = sgid_attr->index;
	cached->gid_type = sgid_attr->gid_type;
	cached->gid = sgid_attr->gid;
	cached->gid_netdev = netdev_of(sgid_attr);

	other = cmf_cache_add(entry);
	if (other)
		cmf_cache_put(entry);
	return other ?: entry;
}

const struct cmf_way *cmf_address_cache_way(const struct cmf_cache_entry *entry)
{
	return &to_cached(entry)->way;
}

/* These two ask as rdma_cm does. They return NULL if the source or the hop limit has changed. */
static struct dst_entry *route_ipv4(const struct cached_address *cached, struct net *net,
				    int interface)
{
	const struct cmf_cache_key *key = &cached->entry.key;
	struct flowi4 flow = { .flowi4_oif = interface };
	struct rtable *route;

	memcpy(&flow.saddr, key->source.bytes, sizeof(flow.saddr));
	memcpy(&flow.daddr, key->destination.bytes, sizeof(flow.daddr));
	route = ip_route_output_key(net, &flow);
	if (IS_ERR(route))
		return NULL;

	if (!memcmp(&flow.saddr, cached->way.route.local.bytes, sizeof(flow.saddr)) &&
	    ip4_dst_hoplimit(&route->dst) == cached->way.hop_limit)
		return &route->dst;
	ip_rt_put(route);
	return NULL;
}

static struct dst_entry *route_ipv6(const struct cached_address *cached, struct net *net,
				    int interface)
{
	const struct cmf_cache_key *key = &cached->entry.key;
	struct flowi6 flow = { .flowi6_oif = interface };
	struct dst_entry *route;

	if (!IS_ENABLED(CONFIG_IPV6))
		return NULL;
	memcpy(&flow.saddr, key->source.bytes, sizeof(flow.saddr));
	memcpy(&flow.daddr, key->destination.bytes, sizeof(flow.daddr));
	route = ip6_dst_lookup_flow(net, NULL, &flow, NULL);
	if (IS_ERR(route))
		return NULL;

	if (!memcmp(&flow.saddr, cached->way.route.local.bytes, sizeof(flow.saddr)) &&
	    ip6_dst_hoplimit(route) == cached->way.hop_limit)
		return route;
	dst_release(route);
	return NULL;
}

static bool neighbour_is_same(const struct cmf_way *way, const struct dst_entry *route,
			      const struct net_device *netdev)
{
	struct neighbour *neighbour = dst_neigh_lookup(route, way->route.peer.bytes);
	u8 address[MAX_ADDR_LEN];
	bool valid;

	if (!neighbour)
		return false;
	valid = READ_ONCE(neighbour->nud_state) & NUD_VALID;
	neigh_ha_snapshot(address, neighbour, netdev);
	neigh_release(neighbour);
	return valid && !memcmp(address, way->neighbour, netdev->addr_len);
}

static bool interface_is_same(const struct cmf_way *way, const struct net_device *netdev)
{
	if (!(READ_ONCE(netdev->flags) & IFF_UP) || netdev->addr_len > INFINIBAND_ALEN ||
	    memcmp(netdev->dev_addr, way->interface.address, netdev->addr_len) ||
	    memcmp(netdev->broadcast, way->broadcast, netdev->addr_len))
		return false;
	return !way->roce || way->path.mtu == iboe_get_mtu(READ_ONCE(netdev->mtu));
}

/* Under RCU. */
static bool network_is_same(const struct cached_address *cached, struct net *net)
{
	const struct cmf_cache_key *key = &cached->entry.key;
	const struct cmf_way *way = &cached->way;
	int interface = key->destination.scope_id;
	struct net_device *netdev;
	struct dst_entry *route;
	bool same;

	netdev = dev_get_by_index_rcu(net, way->interface.index);
	if (!netdev || !interface_is_same(way, netdev))
		return false;
	if (key->source.family) {
		if (!cmf_netdev_has_address(netdev, &key->source))
			return false;
		interface = netdev->ifindex;
	}

	route = key->destination.family == AF_INET ? route_ipv4(cached, net, interface) :
						     route_ipv6(cached, net, interface);
	if (!route)
		return false;
	if (READ_ONCE(route->dev)->flags & IFF_LOOPBACK)
		same = cmf_netdev_has_address(netdev, &key->destination) &&
		       !memcmp(way->neighbour, netdev->dev_addr, netdev->addr_len);
	else
		same = READ_ONCE(route->dev) == netdev && neighbour_is_same(way, route, netdev);
	dst_release(route);
	return same;
}

/* Returns a reference to the source GID if the entry is still right, or else NULL. */
const struct ib_gid_attr *cmf_address_cache_check(const struct cmf_cache_entry *entry,
						  const struct cmf_device *device,
						  struct net *net)
{
	const struct cached_address *cached = to_cached(entry);
	u32 port = cached->way.route.port_num;
	const struct ib_gid_attr *attr;
	bool same;

	if (cached->port_changes != cmf_port_changes(device, port) ||
	    !rdma_dev_access_netns(device->ib, net))
		return NULL;

	rcu_read_lock();
	same = network_is_same(cached, net);
	rcu_read_unlock();
	if (!same)
		return NULL;

	attr = rdma_get_gid_attr(device->ib, port, cached->gid_index);
	if (IS_ERR(attr))
		return NULL;
	if (attr->gid_type == cached->gid_type && netdev_of(attr) == cached->gid_netdev &&
	    !memcmp(&attr->gid, &cached->gid, sizeof(attr->gid)))
		return attr;
	rdma_put_gid_attr(attr);
	return NULL;
}
