// SPDX-License-Identifier: GPL-2.0
/*
 * Addresses and paths that later connections share, apart for each user and namespace.
 *
 * Each use holds an address against the routing table, the neighbour table and the GID table as
 * they are now. That costs far less than rdma_cm's id and its two work items, and unlike a
 * notifier it cannot miss a change or act on another namespace's.
 */
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <rdma/ib_cache.h>

#include "connect.h"

#define MAX_SILENCE HZ

static_assert(offsetof(struct cmf_lookup, key) == sizeof(struct cmf_cache_entry));

struct cmf_cache cmf_lookup_cache = {
	.key_len = sizeof(struct cmf_lookup_key),
	.resource = CMF_CACHED,
	.lifetime = cmf_cache_time,
};

/* Returns @size bytes that are zero beyond the key, or NULL. The cache does not have it yet. */
struct cmf_lookup *cmf_lookup_alloc(const struct cmf_lookup_key *key, size_t size)
{
	struct cmf_lookup *lookup = kzalloc(size, GFP_KERNEL_ACCOUNT);

	if (lookup) {
		cmf_cache_entry_init(&lookup->entry, key->quota);
		lookup->key = *key;
	}
	return lookup;
}

static bool drop_if_silent(struct cmf_lookup *lookup)
{
	unsigned long silent_since = READ_ONCE(lookup->silent_since);

	if (!silent_since || time_before(jiffies, silent_since + MAX_SILENCE))
		return false;
	cmf_lookup_drop(lookup);
	return true;
}

/* Returns a reference, or NULL. */
struct cmf_lookup *cmf_lookup_find(const struct cmf_lookup_key *key)
{
	struct cmf_lookup *lookup = cmf_cache_find(&cmf_lookup_cache, key);

	if (!lookup || !drop_if_silent(lookup))
		return lookup;
	cmf_lookup_put(lookup);
	return NULL;
}

/*
 * For a request that went by @lookup and is over; @answered_at is 0 if it had no answer. That
 * proves nothing yet: where two MPI ranks call each other, one withdraws at once.
 */
void cmf_lookup_note_request(struct cmf_lookup *lookup, unsigned long sent_at,
			     unsigned long answered_at)
{
	unsigned long last_answer = READ_ONCE(lookup->answered_at);

	if (last_answer && time_before(answered_at ?: sent_at, last_answer))
		return;
	if (answered_at) {
		WRITE_ONCE(lookup->answered_at, answered_at);
		if (time_after_eq(answered_at, READ_ONCE(lookup->silent_since) ?: answered_at))
			WRITE_ONCE(lookup->silent_since, 0);
	} else {
		cmpxchg(&lookup->silent_since, 0, sent_at ?: 1);
		drop_if_silent(lookup);
	}
}

/* The caller keeps @net alive. */
void cmf_lookup_count(const struct net *net, enum cmf_lookup_kind kind, bool hit)
{
	struct cmf_netns *netns = cmf_netns_of(net);

	atomic64_inc(hit ? &netns->hits[kind] : &netns->misses[kind]);
}

struct cached_address {
	struct cmf_lookup lookup;
	struct cmf_resolved_addr addr;
	unsigned int port_changes;

	/* The source GID. A reference would keep its slot in the table taken. */
	u16 gid_index;
	enum ib_gid_type gid_type;
	union ib_gid gid;
	/* Only compared. */
	const struct net_device *gid_netdev;
};

static const struct cached_address *to_cached(const struct cmf_lookup *lookup)
{
	return container_of(lookup, struct cached_address, lookup);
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
struct cmf_lookup *cmf_addr_cache_add(const struct cmf_lookup_key *key,
				      const struct cmf_resolved_addr *addr,
				      const struct cmf_device *device,
				      const struct ib_gid_attr *sgid_attr)
{
	struct cmf_lookup *lookup, *other;
	struct cached_address *cached;

	lookup = cmf_lookup_alloc(key, sizeof(*cached));
	if (!lookup)
		return NULL;

	cached = container_of(lookup, struct cached_address, lookup);
	cached->addr = *addr;
	cached->port_changes = cmf_port_changes(device, addr->route.port_num);
	cached->gid_index = sgid_attr->index;
	cached->gid_type = sgid_attr->gid_type;
	cached->gid = sgid_attr->gid;
	cached->gid_netdev = netdev_of(sgid_attr);

	other = cmf_cache_add(&cmf_lookup_cache, &lookup->entry);
	if (other)
		cmf_lookup_put(lookup);
	return other ?: lookup;
}

const struct cmf_resolved_addr *cmf_addr_cache_addr(const struct cmf_lookup *lookup)
{
	return &to_cached(lookup)->addr;
}

/* These two ask as rdma_cm does. They return NULL if the source or the hop limit has changed. */
static struct dst_entry *route_ipv4(const struct cached_address *cached, struct net *net,
				    int interface)
{
	const struct cmf_lookup_key *key = &cached->lookup.key;
	struct flowi4 flow = { .flowi4_oif = interface };
	struct rtable *route;

	memcpy(&flow.saddr, key->source.bytes, sizeof(flow.saddr));
	memcpy(&flow.daddr, key->destination.bytes, sizeof(flow.daddr));
	route = ip_route_output_key(net, &flow);
	if (IS_ERR(route))
		return NULL;

	if (!memcmp(&flow.saddr, cached->addr.route.local.bytes, sizeof(flow.saddr)) &&
	    ip4_dst_hoplimit(&route->dst) == cached->addr.hop_limit)
		return &route->dst;
	ip_rt_put(route);
	return NULL;
}

static struct dst_entry *route_ipv6(const struct cached_address *cached, struct net *net,
				    int interface)
{
	const struct cmf_lookup_key *key = &cached->lookup.key;
	struct flowi6 flow = { .flowi6_oif = interface };
	struct dst_entry *route;

	if (!IS_ENABLED(CONFIG_IPV6))
		return NULL;
	memcpy(&flow.saddr, key->source.bytes, sizeof(flow.saddr));
	memcpy(&flow.daddr, key->destination.bytes, sizeof(flow.daddr));
	route = ip6_dst_lookup_flow(net, NULL, &flow, NULL);
	if (IS_ERR(route))
		return NULL;

	if (!memcmp(&flow.saddr, cached->addr.route.local.bytes, sizeof(flow.saddr)) &&
	    ip6_dst_hoplimit(route) == cached->addr.hop_limit)
		return route;
	dst_release(route);
	return NULL;
}

static bool neighbour_is_same(const struct cmf_resolved_addr *addr, const struct dst_entry *route,
			      const struct net_device *netdev)
{
	struct neighbour *neighbour = dst_neigh_lookup(route, addr->route.peer.bytes);
	u8 address[MAX_ADDR_LEN];
	bool valid;

	if (!neighbour)
		return false;
	valid = READ_ONCE(neighbour->nud_state) & NUD_VALID;
	neigh_ha_snapshot(address, neighbour, netdev);
	neigh_release(neighbour);
	return valid && !memcmp(address, addr->neighbour, netdev->addr_len);
}

static bool interface_is_same(const struct cmf_resolved_addr *addr, const struct net_device *netdev)
{
	if (!(READ_ONCE(netdev->flags) & IFF_UP) || netdev->addr_len > INFINIBAND_ALEN ||
	    memcmp(netdev->dev_addr, addr->interface.address, netdev->addr_len) ||
	    memcmp(netdev->broadcast, addr->broadcast, netdev->addr_len))
		return false;
	return !addr->roce || addr->path.mtu == iboe_get_mtu(READ_ONCE(netdev->mtu));
}

/* Under RCU. */
static bool network_is_same(const struct cached_address *cached, struct net *net)
{
	const struct cmf_lookup_key *key = &cached->lookup.key;
	const struct cmf_resolved_addr *addr = &cached->addr;
	int interface = key->destination.scope_id;
	struct net_device *netdev;
	struct dst_entry *route;
	bool same;

	netdev = dev_get_by_index_rcu(net, addr->interface.index);
	if (!netdev || !interface_is_same(addr, netdev))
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
		       !memcmp(addr->neighbour, netdev->dev_addr, netdev->addr_len);
	else
		same = READ_ONCE(route->dev) == netdev && neighbour_is_same(addr, route, netdev);
	dst_release(route);
	return same;
}

/* Returns a reference to the source GID if the entry is still right, or else NULL. */
const struct ib_gid_attr *cmf_addr_cache_check(const struct cmf_lookup *lookup,
					       const struct cmf_device *device,
					       struct net *net)
{
	const struct cached_address *cached = to_cached(lookup);
	u32 port_num = cached->addr.route.port_num;
	const struct ib_gid_attr *attr;
	bool same;

	if (cached->port_changes != cmf_port_changes(device, port_num) ||
	    !rdma_dev_access_netns(device->ib, net))
		return NULL;

	rcu_read_lock();
	same = network_is_same(cached, net);
	rcu_read_unlock();
	if (!same)
		return NULL;

	attr = rdma_get_gid_attr(device->ib, port_num, cached->gid_index);
	if (IS_ERR(attr))
		return NULL;
	if (attr->gid_type == cached->gid_type && netdev_of(attr) == cached->gid_netdev &&
	    !memcmp(&attr->gid, &cached->gid, sizeof(attr->gid)))
		return attr;
	rdma_put_gid_attr(attr);
	return NULL;
}
