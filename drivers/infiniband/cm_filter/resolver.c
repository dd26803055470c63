// SPDX-License-Identifier: GPL-2.0
/*
 * Turns an outgoing connection's address into a device and a path, and keeps that path right
 * until the peer replies. rdma_cm resolves the address, and on RoCE the path too.
 */
#include <rdma/ib_cache.h>
#include <rdma/rdma_cm.h>

#include "address.h"
#include "resolver.h"

/* rdma_cm starts one round of ARP or neighbour discovery, which lasts 3 s, and no more. */
#define ADDRESS_TIMEOUT_MS	4000
#define ADDRESS_ROUNDS		4

/* ib_sa asks ten times within a query's timeout, so a short one buries a slow administrator. */
#define MIN_QUERY_MS		10000U
#define MAX_QUERY_MS		60000U
#define MAX_QUERY_BACKOFF_MS	4096
/* For a caller who named no time. */
#define QUERY_PATIENCE		(60 * HZ)

/*
 * Nobody tells us that a LID has changed. The old one is silent, or is another host's and
 * rejects. A peer that has a request says so when that is repeated, after 4 to 6 s.
 */
#define SUSPECT_SILENCE		(8 * HZ)
#define SUSPECT_AGE		(32 * HZ)

static bool uses_administrator(const struct cmf_resolver *resolver)
{
	return resolver->query.done;
}

/* Copies what the request needs, so that rdma_cm's id can go. */
static int take_addresses(struct cmf_resolver *resolver, struct rdma_cm_id *id)
{
	struct rdma_addr *addr = &id->route.addr;
	struct cmf_conn *conn = resolver->conn;
	int ret;

	conn->interface.net = addr->dev_addr.net;
	conn->interface.index = addr->dev_addr.bound_dev_if;
	memcpy(conn->interface.address, addr->dev_addr.src_dev_addr, INFINIBAND_ALEN);
	ret = cmf_conn_attach(conn, id->device);
	if (ret)
		return ret;

	resolver->port_num = id->port_num;
	resolver->sgid_attr = addr->dev_addr.sgid_attr;
	if (resolver->sgid_attr)
		rdma_hold_gid_attr(resolver->sgid_attr);

	conn->route.node_guid = id->device->node_guid;
	conn->route.device = id->device->index;
	cmf_address_from_sockaddr(&conn->route.local, &addr->src_addr);
	cmf_address_from_sockaddr(&conn->route.peer, &addr->dst_addr);
	return 0;
}

static void set_ends(struct cmf_route *route, const union ib_gid *local, const union ib_gid *peer,
		     u16 pkey)
{
	memcpy(route->local_gid, local, sizeof(route->local_gid));
	memcpy(route->peer_gid, peer, sizeof(route->peer_gid));
	route->pkey = pkey;
}

static void announce_path(struct cmf_resolver *resolver)
{
	struct cmf_conn *conn = resolver->conn;

	set_ends(&conn->route, &conn->path.sgid, &conn->path.dgid, be16_to_cpu(conn->path.pkey));
	conn->route.port_num = resolver->port_num;
	conn->backoff_ms = 0;
	cmf_conn_set_state(conn, CMF_CONN_RESOLVED);
	cmf_conn_post(conn, CMF_EVENT_RESOLVED);
}

static int ask_for_path(struct cmf_resolver *resolver)
{
	struct cmf_conn *conn = resolver->conn;
	unsigned int left_ms = jiffies_delta_to_msecs(conn->deadline - jiffies);
	int ret;

	if (resolver->querying)
		return 0;

	resolver->last_asked = jiffies;
	ret = cmf_path_query_start(&resolver->query, conn->device->ib, resolver->port_num,
				   &conn->route, resolver->args.tos,
				   clamp(left_ms, MIN_QUERY_MS, MAX_QUERY_MS));
	if (ret)
		return ret;

	/* The answer waits for our lock. */
	resolver->querying = true;
	cmf_conn_get(conn);
	return 0;
}

/*
 * All failures are routine while a large job starts or the manager changes. Even "no such
 * path" is tried again: ib_sa reports it as -EINVAL, and "busy" too.
 */
static void on_no_path(struct cmf_resolver *resolver, int error)
{
	struct cmf_conn *conn = resolver->conn;

	if (resolver->args.timeout_ms || (conn->flags & CMF_CONN_RETRY) ||
	    time_before(jiffies, resolver->first_asked + QUERY_PATIENCE))
		cmf_conn_back_off(conn, MAX_QUERY_BACKOFF_MS);
	else
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0,
			       error == -EINVAL ? -EHOSTUNREACH : -ETIMEDOUT);
}

static void search_for_path(struct cmf_resolver *resolver)
{
	int ret;

	cmf_conn_set_state(resolver->conn, CMF_CONN_RESOLVING);
	ret = ask_for_path(resolver);
	if (ret)
		on_no_path(resolver, ret);
}

static void take_paths(struct cmf_resolver *resolver, const struct cmf_paths *paths)
{
	resolver->conn->path = paths->primary;
	resolver->inbound = paths->inbound;
	resolver->outbound = paths->outbound;
}

static void on_new_paths(struct cmf_resolver *resolver, const struct cmf_paths *paths)
{
	struct cmf_conn *conn = resolver->conn;
	struct sa_path_rec old = conn->path;

	if (conn->state != CMF_CONN_BACKING_OFF &&
	    (conn->state != CMF_CONN_REQUESTING || conn->acknowledged))
		return;

	take_paths(resolver, paths);
	if (sa_path_get_dlid(&old) != sa_path_get_dlid(&conn->path) ||
	    sa_path_get_slid(&old) != sa_path_get_slid(&conn->path))
		cmf_conn_back_off(conn, CMF_MAX_BACKOFF_MS);
}

static void on_answer(struct cmf_path_query *query, int error, const struct cmf_paths *paths)
{
	struct cmf_resolver *resolver = container_of(query, struct cmf_resolver, query);
	struct cmf_conn *conn = resolver->conn;

	mutex_lock(&conn->lock);
	resolver->querying = false;
	if (conn->state != CMF_CONN_RESOLVING) {
		if (paths)
			on_new_paths(resolver, paths);
	} else if (paths) {
		take_paths(resolver, paths);
		announce_path(resolver);
	} else {
		on_no_path(resolver, error);
	}
	mutex_unlock(&conn->lock);
	cmf_conn_put(conn);
}

static int on_infiniband_address(struct cmf_resolver *resolver, struct rdma_cm_id *id)
{
	union ib_gid local, peer;
	int ret;

	ret = take_addresses(resolver, id);
	if (ret)
		return ret;

	rdma_read_gids(id, &local, &peer);
	set_ends(&resolver->conn->route, &local, &peer, ib_addr_get_pkey(&id->route.addr.dev_addr));
	resolver->query.done = on_answer;
	resolver->first_asked = jiffies;
	search_for_path(resolver);
	return 0;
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

static int on_roce_route(struct cmf_resolver *resolver, struct rdma_cm_id *id)
{
	struct cmf_conn *conn = resolver->conn;
	int ret;

	ret = take_addresses(resolver, id);
	if (ret)
		return ret;

	conn->path = id->route.path_rec[0];
	cmf_peer_watch_start(&resolver->watch, conn, sa_path_get_dmac(&conn->path));
	announce_path(resolver);
	return 0;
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
			return on_infiniband_address(resolver, id);
		return on_roce_address(resolver, id);
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (event->status != -ETIMEDOUT ||
		    (resolver->rounds >= ADDRESS_ROUNDS &&
		     !(resolver->args.flags & CMF_CONN_RETRY)))
			return event->status;
		cmf_conn_back_off(resolver->conn, CMF_MAX_BACKOFF_MS);
		return 0;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return on_roce_route(resolver, id);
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
	if (conn->state == CMF_CONN_RESOLVING && !conn->device)
		ret = on_event(resolver, id, event);
	if (ret)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
	mutex_unlock(&conn->lock);
	return 0;
}

static int resolve_address(struct cmf_resolver *resolver, struct net *net)
{
	const struct cmf_resolve_args *args = &resolver->args;
	union cmf_sockaddr source, destination;
	struct rdma_cm_id *id;
	int ret;

	id = rdma_create_id(net, resolver_handler, resolver, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	resolver->id = id;
	if (args->tos)
		rdma_set_service_type(id, args->tos);

	cmf_address_to_sockaddr(&args->source, &source);
	cmf_address_to_sockaddr(&args->destination, &destination);
	/* Both families keep the port in the same place. */
	if (cmf_service_id_is_port(args->service_id))
		destination.v4.sin_port = htons(cmf_service_id_port(args->service_id));

	resolver->rounds++;
	cmf_conn_set_state(resolver->conn, CMF_CONN_RESOLVING);
	/* If rdma_resolve_addr() does the binding, it warns when the device goes meanwhile. */
	ret = args->source.family ? rdma_bind_addr(id, &source.any) : 0;
	return ret ?: rdma_resolve_addr(id, NULL, &destination.any, ADDRESS_TIMEOUT_MS);
}

/* @resolver is zeroed. Follow this with cmf_resolver_stop(), even if it fails. */
int cmf_resolver_start(struct cmf_resolver *resolver, struct cmf_conn *conn,
		       const struct cmf_resolve_args *args, struct net *net)
{
	resolver->conn = conn;
	resolver->args = *args;
	return resolve_address(resolver, net);
}

/* After backing off without a path. May drop the lock. */
int cmf_resolver_retry(struct cmf_resolver *resolver)
{
	struct cmf_conn *conn = resolver->conn;
	struct net *net;
	int ret = 0;

	if (uses_administrator(resolver)) {
		search_for_path(resolver);
		return 0;
	}

	/* On a new id: using the old one again would wait for its handler, under our lock. */
	net = get_net(resolver->id->route.addr.dev_addr.net);
	mutex_unlock(&conn->lock);
	cmf_resolver_free_port(resolver);
	mutex_lock(&conn->lock);

	if (conn->state == CMF_CONN_BACKING_OFF)
		ret = resolve_address(resolver, net);
	put_net(net);
	return ret;
}

/* A check that fails changes nothing: the path that we have may well be right. */
void cmf_resolver_note_send(struct cmf_resolver *resolver)
{
	if (!uses_administrator(resolver) || !(resolver->args.flags & CMF_CONN_RETRY))
		return;
	if (resolver->conn->misdelivered || time_after(jiffies, resolver->last_asked + SUSPECT_AGE))
		ask_for_path(resolver);
	resolver->conn->misdelivered = false;
	cmf_conn_wake_in(resolver->conn, SUSPECT_SILENCE);
}

/* For the wake that cmf_resolver_note_send() asked for, if nothing was heard since. */
void cmf_resolver_note_silence(struct cmf_resolver *resolver)
{
	ask_for_path(resolver);
	cmf_conn_wake_in(resolver->conn, 2 * SUSPECT_SILENCE);
}

/* The peer has another MAC address, and what was sent to the old one may never arrive. */
void cmf_resolver_follow_peer(struct cmf_resolver *resolver)
{
	struct cmf_conn *conn = resolver->conn;

	if (conn->state != CMF_CONN_RESOLVED && conn->state != CMF_CONN_REQUESTING &&
	    conn->state != CMF_CONN_BACKING_OFF)
		return;
	/* A peer that still has our request would take a second with its queue pair as stale. */
	if (!(conn->flags & CMF_CONN_RETRY) ||
	    (conn->state == CMF_CONN_REQUESTING && conn->acknowledged)) {
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, -EHOSTUNREACH);
		return;
	}

	cmf_peer_watch_read(&resolver->watch, sa_path_get_dmac(&conn->path));
	if (conn->state == CMF_CONN_REQUESTING)
		cmf_conn_back_off(conn, CMF_MAX_BACKOFF_MS);
}

/* rdma_cm's id holds an ephemeral port, and a job may want more connections than there are. */
void cmf_resolver_free_port(struct cmf_resolver *resolver)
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

/* Once the connection is established or has ended. */
void cmf_resolver_stop(struct cmf_resolver *resolver)
{
	cmf_resolver_free_port(resolver);

	mutex_lock(&resolver->conn->lock);
	cmf_peer_watch_stop(&resolver->watch);
	if (resolver->querying)
		cmf_path_query_cancel(&resolver->query);
	if (resolver->sgid_attr)
		rdma_put_gid_attr(resolver->sgid_attr);
	resolver->sgid_attr = NULL;
	mutex_unlock(&resolver->conn->lock);
}
