// SPDX-License-Identifier: GPL-2.0
/*
 * Turns an outgoing connection's address into a device and two GIDs, from the cache or through
 * rdma_cm. On RoCE that gives the path too. On InfiniBand a search for it follows.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <net/ip.h>
#include <net/neighbour.h>
#include <net/netevent.h>
#include <rdma/ib_cache.h>

#include "connect.h"

/* rdma_cm starts one round of ARP or neighbour discovery, which lasts 3 s, and no more. */
#define ADDRESS_TIMEOUT_MS	4000
#define ADDRESS_ROUNDS		4

/* Resolvers on RoCE, by the peer's IP address. The notifier may not take a connection's lock. */
static DEFINE_HASHTABLE(watches, 8);
static DEFINE_SPINLOCK(watches_lock);

static u32 hash_address(const struct cmf_address *address)
{
	return jhash(address->bytes, sizeof(address->bytes), 0);
}

static int on_net_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct neighbour *neighbour = data;
	struct cmf_address address = {};
	struct cmf_resolver *resolver;
	unsigned long flags;
	u8 mac[ETH_ALEN];

	if (event != NETEVENT_NEIGH_UPDATE || !(READ_ONCE(neighbour->nud_state) & NUD_VALID) ||
	    neighbour->dev->addr_len != ETH_ALEN || neighbour->tbl->key_len > sizeof(address.bytes))
		return NOTIFY_DONE;

	memcpy(address.bytes, neighbour->primary_key, neighbour->tbl->key_len);
	neigh_ha_snapshot(mac, neighbour, neighbour->dev);

	spin_lock_irqsave(&watches_lock, flags);
	hash_for_each_possible(watches, resolver, watch_node, hash_address(&address)) {
		const struct cmf_address *peer = &resolver->conn->route.peer;

		if (!cmf_conn_is_on(resolver->conn, neighbour->dev) ||
		    peer->family != neighbour->tbl->family ||
		    memcmp(peer->bytes, address.bytes, sizeof(address.bytes)) ||
		    !memcmp(resolver->peer_mac, mac, ETH_ALEN))
			continue;
		memcpy(resolver->peer_mac, mac, ETH_ALEN);
		cmf_conn_defer(resolver->conn, CMF_DEFER_PEER_MOVED);
	}
	spin_unlock_irqrestore(&watches_lock, flags);
	return NOTIFY_DONE;
}

static struct notifier_block net_notifier = { .notifier_call = on_net_event };

/* @id has its address, and on RoCE its route too. */
static void read_resolved_addr(struct cmf_resolved_addr *addr, struct rdma_cm_id *id)
{
	struct rdma_dev_addr *link = &id->route.addr.dev_addr;
	struct cmf_route *route = &addr->route;
	union ib_gid local, peer;

	memset(addr, 0, sizeof(*addr));
	addr->interface.net = link->net;
	addr->interface.index = link->bound_dev_if;
	memcpy(addr->interface.address, link->src_dev_addr, INFINIBAND_ALEN);
	memcpy(addr->broadcast, link->broadcast, INFINIBAND_ALEN);
	memcpy(addr->neighbour, link->dst_dev_addr, INFINIBAND_ALEN);
	addr->hop_limit = link->hoplimit;
	addr->roce = rdma_protocol_roce(id->device, id->port_num);
	if (addr->roce)
		addr->path = id->route.path_rec[0];

	route->node_guid = id->device->node_guid;
	route->device = id->device->index;
	route->port_num = id->port_num;
	route->pkey = addr->roce ? be16_to_cpu(addr->path.pkey) : ib_addr_get_pkey(link);
	cmf_address_from_sockaddr(&route->local, &id->route.addr.src_addr);
	cmf_address_from_sockaddr(&route->peer, &id->route.addr.dst_addr);
	route->local.port = 0;

	rdma_read_gids(id, &local, &peer);
	memcpy(route->local_gid, &local, sizeof(local));
	memcpy(route->peer_gid, &peer, sizeof(peer));
}

static struct cmf_lookup_key address_key(const struct cmf_resolver *resolver, const struct net *net)
{
	return (struct cmf_lookup_key){
		.kind = CMF_LOOKUP_ADDRESS,
		.net = net,
		.quota = resolver->conn->quota,
		.source = resolver->args.source,
		.destination = resolver->args.destination,
		.tos = resolver->args.tos ?: (resolver->args.flags & CMF_CONN_TOS ? 0 : U32_MAX),
	};
}

static void take_roce_path(struct cmf_resolver *resolver, const struct cmf_resolved_addr *addr)
{
	struct cmf_conn *conn = resolver->conn;

	conn->path = addr->path;
	/* The label picks the UDP source port, by which switches spread connections. */
	if (conn->path.rec_type == SA_PATH_REC_TYPE_ROCE_V2)
		conn->path.flow_label = cpu_to_be32(1 + get_random_u32() % IB_GRH_FLOWLABEL_MASK);
	if (resolver->args.ack_timeout)
		conn->path.packet_life_time = resolver->args.ack_timeout - 1;

	spin_lock_irq(&watches_lock);
	memcpy(resolver->peer_mac, sa_path_get_dmac(&conn->path), ETH_ALEN);
	hash_add(watches, &resolver->watch_node, hash_address(&conn->route.peer));
	spin_unlock_irq(&watches_lock);
	cmf_conn_announce_path(conn, addr->route.port_num);
}

/* The caller keeps @net alive, and gives up its reference to @sgid_attr if this succeeds. */
static int take_addr(struct cmf_resolver *resolver, const struct cmf_resolved_addr *addr,
		     const struct ib_gid_attr *sgid_attr, struct net *net)
{
	const struct cmf_resolve_args *args = &resolver->args;
	struct cmf_conn *conn = resolver->conn;
	struct cmf_route route = addr->route;
	int low, high, ret;

	conn->interface = addr->interface;
	conn->roce = addr->roce;
	ret = cmf_conn_attach(conn, addr->route.device);
	if (ret)
		return ret;
	resolver->sgid_attr = sgid_attr;

	route.service_id = args->service_id;
	/* Nothing is ever sent to the source IP port, so it only has to look like one. */
	inet_get_local_port_range(net, &low, &high);
	route.local.port = htons(low + get_random_u32() % (high - low + 1));
	if (ntohs(args->source_port) >= PROT_SOCK)
		route.local.port = args->source_port;
	route.peer.port = cmf_id_is_ip(args->service_id) ? htons(cmf_id_ip_port(args->service_id)) :
							   args->job_port;
	/* Only now, since the service ID is read without the lock. */
	conn->route = route;

	if (args->flags & CMF_CONN_STEPWISE)
		cmf_conn_set_event(conn, CMF_EVENT_ADDRESS_RESOLVED);
	else
		conn->route.port_num = 0;

	if (addr->roce)
		take_roce_path(resolver, addr);
	else
		cmf_path_search_start(&resolver->search, conn, args, addr, net);
	return 0;
}

static int take_answer(struct cmf_resolver *resolver, struct rdma_cm_id *id)
{
	const struct ib_gid_attr *sgid_attr = id->route.addr.dev_addr.sgid_attr;
	struct net *net = id->route.addr.dev_addr.net;
	struct cmf_lookup_key key = address_key(resolver, net);
	struct cmf_resolved_addr addr;
	int ret;

	read_resolved_addr(&addr, id);
	ret = take_addr(resolver, &addr, sgid_attr, net);
	if (ret)
		return ret;

	if (sgid_attr) {
		rdma_hold_gid_attr(sgid_attr);
		resolver->cached = cmf_addr_cache_add(&key, &addr, resolver->conn->device,
						      sgid_attr);
	}
	/* The id cannot be destroyed from its own handler. */
	cmf_conn_defer(resolver->conn, CMF_DEFER_RESOLVED);
	return 0;
}

static bool take_cached(struct cmf_resolver *resolver, struct net *net)
{
	struct cmf_lookup_key key = address_key(resolver, net);
	struct cmf_lookup *lookup = cmf_lookup_find(&key);
	const struct ib_gid_attr *sgid_attr = NULL;
	const struct cmf_resolved_addr *addr;
	struct cmf_device *device;

	if (!lookup)
		return false;

	addr = cmf_addr_cache_addr(lookup);
	device = cmf_device_get(addr->route.device);
	if (device) {
		sgid_attr = cmf_addr_cache_check(lookup, device, net);
		if (sgid_attr && take_addr(resolver, addr, sgid_attr, net)) {
			rdma_put_gid_attr(sgid_attr);
			sgid_attr = NULL;
		}
		cmf_device_put(device);
	}

	if (!sgid_attr) {
		cmf_lookup_drop(lookup);
		cmf_lookup_put(lookup);
		return false;
	}
	resolver->cached = lookup;
	return true;
}

/*
 * If rdma_cm loses a device during this search, it cancels the search without a lock,
 * and crashes if the id is being destroyed. We lose the device first, so our
 * reference holds the removal back until the id is gone.
 */
static int on_roce_address(struct cmf_resolver *resolver, struct rdma_cm_id *id)
{
	resolver->id_device = cmf_device_get(id->device->index);
	return resolver->id_device ? rdma_resolve_route(id, ADDRESS_TIMEOUT_MS) : -ENODEV;
}

static bool may_try_again(const struct cmf_resolver *resolver)
{
	u32 flags = resolver->args.flags;

	return !(flags & CMF_CONN_STEPWISE) &&
	       (resolver->rounds < ADDRESS_ROUNDS || (flags & CMF_CONN_RETRY));
}

static int on_event(struct cmf_resolver *resolver, struct rdma_cm_id *id,
		    const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		/* iWARP has no ib_cm. */
		if (!rdma_cap_ib_cm(id->device, id->port_num))
			return -EPROTONOSUPPORT;
		if (rdma_cap_ib_sa(id->device, id->port_num))
			return take_answer(resolver, id);
		return on_roce_address(resolver, id);
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (event->status != -ETIMEDOUT || !may_try_again(resolver))
			return event->status;
		cmf_conn_back_off(resolver->conn, CMF_MAX_BACKOFF_MS);
		return 0;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return take_answer(resolver, id);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	default:
		return event->status < 0 ? event->status : -EHOSTUNREACH;
	}
}

static int resolver_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct cmf_resolver *resolver = id->context;
	struct cmf_conn *conn = resolver->conn;
	int ret = 0;

	mutex_lock(&conn->lock);
	/* Once the connection is on its device, we hear of changes by ourselves. */
	if (conn->state == CMF_STATE_RESOLVING && !conn->device)
		ret = on_event(resolver, id, event);
	if (ret)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
	mutex_unlock(&conn->lock);
	return 0;
}

static int ask_rdma_cm(struct cmf_resolver *resolver, struct net *net)
{
	const struct cmf_resolve_args *args = &resolver->args;
	unsigned int timeout_ms = args->flags & CMF_CONN_STEPWISE ? args->timeout_ms : 0;
	union cmf_sockaddr source, destination;
	struct ib_port_attr port;
	struct rdma_cm_id *id;
	int ret;

	/* The id needs some IP port for a moment, and servers are in the other spaces. */
	id = rdma_create_id(net, resolver_handler, resolver, RDMA_PS_IB, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	resolver->id = id;
	if (args->tos || (args->flags & CMF_CONN_TOS))
		rdma_set_service_type(id, args->tos);

	cmf_address_to_sockaddr(&args->source, &source);
	cmf_address_to_sockaddr(&args->destination, &destination);

	resolver->rounds++;
	cmf_conn_set_state(resolver->conn, CMF_STATE_RESOLVING);
	/* If rdma_resolve_addr() does the binding, it warns when the device goes meanwhile. */
	ret = args->source.family ? rdma_bind_addr(id, &source.any) : 0;
	if (!ret && id->device && (args->flags & CMF_CONN_STEPWISE) &&
	    rdma_cap_ib_sa(id->device, id->port_num))
		ret = cmf_sa_check_port(id->device, id->port_num, &port);
	return ret ?: rdma_resolve_addr(id, NULL, &destination.any,
					timeout_ms ?: ADDRESS_TIMEOUT_MS);
}

/* @resolver is zeroed. Follow this with cmf_resolver_stop(), even if it fails. */
int cmf_resolver_start(struct cmf_resolver *resolver, struct cmf_conn *conn,
		       const struct cmf_resolve_args *args, struct net *net)
{
	bool hit;

	resolver->conn = conn;
	resolver->args = *args;
	hit = take_cached(resolver, net);
	cmf_lookup_count(net, CMF_LOOKUP_ADDRESS, hit);
	return hit ? 0 : ask_rdma_cm(resolver, net);
}

/* After backing off without a path. May drop the lock. */
int cmf_resolver_retry(struct cmf_resolver *resolver)
{
	struct cmf_conn *conn = resolver->conn;
	struct net *net;
	int ret = 0;

	if (conn->device) {
		cmf_path_search_retry(&resolver->search);
		return 0;
	}

	/* On a new id: using the old one again would wait for its handler, under our lock. */
	net = get_net(resolver->id->route.addr.dev_addr.net);
	mutex_unlock(&conn->lock);
	cmf_resolver_free_id(resolver);
	mutex_lock(&conn->lock);

	if (conn->state == CMF_STATE_BACKING_OFF)
		ret = ask_rdma_cm(resolver, net);
	put_net(net);
	return ret;
}

/* The peer has another MAC address, and what was sent to the old one may never arrive. */
void cmf_resolver_follow_peer(struct cmf_resolver *resolver)
{
	struct cmf_conn *conn = resolver->conn;

	if (conn->state != CMF_STATE_RESOLVED && conn->state != CMF_STATE_REQUESTING &&
	    conn->state != CMF_STATE_BACKING_OFF)
		return;
	/* A peer that still has our request would take a second with its queue pair as stale. */
	if (!(conn->flags & CMF_CONN_RETRY) ||
	    (conn->state == CMF_STATE_REQUESTING && conn->acknowledged_at)) {
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, -EHOSTUNREACH);
		return;
	}

	spin_lock_irq(&watches_lock);
	memcpy(sa_path_get_dmac(&conn->path), resolver->peer_mac, ETH_ALEN);
	spin_unlock_irq(&watches_lock);
	if (conn->state == CMF_STATE_REQUESTING)
		cmf_conn_back_off(conn, CMF_MAX_BACKOFF_MS);
}

void cmf_resolver_free_id(struct cmf_resolver *resolver)
{
	struct cmf_device *device = NULL;
	struct rdma_cm_id *id = NULL;

	mutex_lock(&resolver->conn->lock);
	swap(id, resolver->id);
	swap(device, resolver->id_device);
	mutex_unlock(&resolver->conn->lock);

	if (id)
		rdma_destroy_id(id);
	if (device)
		cmf_device_put(device);
}

static void note_request(struct cmf_resolver *resolver, struct cmf_lookup *lookup)
{
	if (lookup && resolver->sent_at)
		cmf_lookup_note_request(lookup, resolver->sent_at, resolver->conn->acknowledged_at);
}

/* Once the connection is established or has ended. */
void cmf_resolver_stop(struct cmf_resolver *resolver)
{
	struct cmf_conn *conn = resolver->conn;

	cmf_resolver_free_id(resolver);

	mutex_lock(&conn->lock);
	note_request(resolver, resolver->cached);
	/* While it is waiting, the entry is a new query and not what the request went by. */
	if (!resolver->search.waiting)
		note_request(resolver, resolver->search.waiter.lookup);
	spin_lock_irq(&watches_lock);
	hash_del(&resolver->watch_node);
	spin_unlock_irq(&watches_lock);
	cmf_path_search_stop(&resolver->search);
	if (resolver->cached)
		cmf_lookup_put(resolver->cached);
	resolver->cached = NULL;
	if (resolver->sgid_attr)
		rdma_put_gid_attr(resolver->sgid_attr);
	resolver->sgid_attr = NULL;
	mutex_unlock(&conn->lock);
}

int cmf_resolver_init(void)
{
	return register_netevent_notifier(&net_notifier);
}

void cmf_resolver_exit(void)
{
	unregister_netevent_notifier(&net_notifier);
}
