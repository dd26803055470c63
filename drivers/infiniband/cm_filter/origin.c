// SPDX-License-Identifier: GPL-2.0
/*
 * Checks where a request came from. The IP header is the peer's claim, and filters on
 * addresses rely on it, so it is held against the interface and the routing table
 * as rdma_cm would. ib_cm checks none of this.
 */
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>
#include <rdma/ib_cache.h>

#include "address.h"
#include "ipoib.h"
#include "origin.h"

/* A REQ has one and a SIDR_REQ has not, whichever of them the service expects. */
static bool has_path(const struct cmf_conn *conn)
{
	return conn->peer.qp_type != IB_QPT_UD;
}

static bool read_header(struct cmf_conn *conn, struct cmf_key *key)
{
	const struct cmf_ip_header *header = (const struct cmf_ip_header *)key->data;
	struct cmf_route *route = &conn->route;
	unsigned int ip_version = header->ip_version >> 4;

	/* With IPv6 disabled there is no routing table to look in. */
	if (header->version || !(ip_version == 4 || (ip_version == 6 && ipv6_mod_enabled())))
		return false;

	cmf_address_from_wire(&route->peer, ip_version == 4, header->source);
	cmf_address_from_wire(&route->local, ip_version == 4, header->destination);
	route->peer.port = header->source_port;
	route->local.port = htons(cmf_service_id_port(route->service_id));
	return true;
}

static bool ipv4_is_plausible(struct net_device *netdev, __be32 local, __be32 peer)
{
	struct flowi4 flow = { .flowi4_oif = netdev->ifindex, .daddr = peer, .saddr = local };
	struct net *net = dev_net(netdev);
	struct fib_result result;

	if (ipv4_is_zeronet(peer) || ipv4_is_loopback(peer) || ipv4_is_multicast(peer) ||
	    ipv4_is_lbcast(peer) || ipv4_is_loopback(local))
		return false;

	return inet_addr_type_dev_table(net, netdev, local) == RTN_LOCAL &&
	       !fib_lookup(net, &flow, &result, 0) && FIB_RES_DEV(result) == netdev;
}

static bool ipv6_is_plausible(struct net_device *netdev, const struct in6_addr *local,
			      const struct in6_addr *peer)
{
	int type = ipv6_addr_type(peer);
	struct rt6_info *route;
	bool routes_back;

	if (!IS_ENABLED(CONFIG_IPV6) || !(type & IPV6_ADDR_UNICAST) || (type & IPV6_ADDR_LOOPBACK))
		return false;
	if (ipv6_addr_loopback(local) || !ipv6_chk_addr(dev_net(netdev), local, netdev, 0))
		return false;

	route = rt6_lookup(dev_net(netdev), peer, local, netdev->ifindex, NULL,
			   type & IPV6_ADDR_LINKLOCAL);
	if (!route)
		return false;
	routes_back = route->rt6i_idev && route->rt6i_idev->dev == netdev;
	ip6_rt_put(route);
	return routes_back;
}

static bool header_is_plausible(const struct cmf_route *route, struct net_device *netdev)
{
	union cmf_sockaddr local, peer;

	cmf_address_to_sockaddr(&route->local, &local);
	cmf_address_to_sockaddr(&route->peer, &peer);
	if (route->local.family == AF_INET)
		return ipv4_is_plausible(netdev, local.v4.sin_addr.s_addr, peer.v4.sin_addr.s_addr);
	return ipv6_is_plausible(netdev, &local.v6.sin6_addr, &peer.v6.sin6_addr);
}

static void set_scope(struct cmf_address *address, const struct net_device *netdev)
{
	union cmf_sockaddr sockaddr;

	if (address->family != AF_INET6)
		return;
	cmf_address_to_sockaddr(address, &sockaddr);
	if (ipv6_addr_type(&sockaddr.v6.sin6_addr) & IPV6_ADDR_LINKLOCAL)
		address->scope_id = netdev->ifindex;
}

static void note_interface(struct cmf_conn *conn, struct cmf_key *key,
			   const struct net_device *netdev)
{
	key->interface = netdev->ifindex;
	conn->interface.index = netdev->ifindex;
	memcpy(conn->interface.address, netdev->dev_addr,
	       min_t(size_t, netdev->addr_len, sizeof(conn->interface.address)));
	set_scope(&conn->route.local, netdev);
	set_scope(&conn->route.peer, netdev);
}

/* Under RCU, which keeps the interface in its namespace. */
static enum cmf_cause check_interface(struct cmf_conn *conn, struct cmf_key *key,
				      struct net_device *netdev)
{
	struct cmf_route *route = &conn->route;

	if (!(READ_ONCE(netdev->flags) & IFF_UP))
		return CMF_CAUSE_BAD_HEADER;
	if (cmf_service_id_is_port(route->service_id) && !header_is_plausible(route, netdev))
		return CMF_CAUSE_BAD_HEADER;

	note_interface(conn, key, netdev);
	return 0;
}

/* On RoCE the GID that a request was sent to is the address that it was sent to. */
static bool header_names_gid(struct cmf_route *route, const union ib_gid *gid)
{
	struct cmf_address actual = { .port = route->local.port };
	union cmf_sockaddr peer;

	cmf_address_from_gid(&actual, gid);
	if (memcmp(&actual, &route->local, sizeof(actual)))
		return false;

	/* A datagram request has no path to name the sender's GID. */
	if (cmf_service_id_is_datagram(route->service_id)) {
		union ib_gid peer_gid;

		cmf_address_to_sockaddr(&route->peer, &peer);
		rdma_ip2gid(&peer.any, &peer_gid);
		memcpy(route->peer_gid, &peer_gid, sizeof(peer_gid));
	}
	return true;
}

static bool read_roce_addresses(struct cmf_conn *conn, struct cmf_key *key, const union ib_gid *gid)
{
	struct cmf_route *route = &conn->route;

	if (cmf_service_id_is_port(route->service_id))
		return read_header(conn, key) && header_names_gid(route, gid);

	cmf_address_from_gid(&route->local, gid);
	cmf_address_from_gid(&route->peer, &conn->path.dgid);
	return true;
}

static enum cmf_cause check_roce(struct cmf_conn *conn, struct cmf_key *key,
				 const struct ib_gid_attr *sgid_attr)
{
	enum cmf_cause cause = CMF_CAUSE_NAMESPACE;
	struct net_device *netdev;

	if (!sgid_attr)
		return cause;

	rcu_read_lock();
	netdev = rdma_read_gid_attr_ndev_rcu(sgid_attr);
	if (!IS_ERR(netdev)) {
		conn->interface.net = dev_net(netdev);
		cause = read_roce_addresses(conn, key, &sgid_attr->gid) ?
			check_interface(conn, key, netdev) : CMF_CAUSE_BAD_HEADER;
	}
	rcu_read_unlock();
	return cause;
}

static bool is_on_device(const struct net_device *netdev, struct ib_device *ib)
{
	const struct ib_gid_attr *attr;
	union ib_gid gid;

	if (!cmf_is_ipoib(netdev))
		return false;
	memcpy(&gid, cmf_ipoib_gid(netdev), sizeof(gid));
	attr = rdma_find_gid(ib, &gid, IB_GID_TYPE_IB, NULL);
	if (IS_ERR(attr))
		return false;
	rdma_put_gid_attr(attr);
	return true;
}

/*
 * A host answers ARP for all its addresses on every interface, so a request may name another
 * adapter's. rdma_cm gives that to a wildcard server, but not to one bound to the address.
 * Under RCU.
 */
static void hide_foreign_destination(const struct cmf_conn *conn, struct cmf_key *key,
				     struct ib_device *ib, struct net_device *arrival)
{
	struct cmf_ip_header *header = (struct cmf_ip_header *)key->data;
	struct net_device *netdev;

	if (cmf_netdev_has_address(arrival, &conn->route.local))
		return;
	for_each_netdev_rcu(dev_net(arrival), netdev)
		if (is_on_device(netdev, ib) && cmf_netdev_has_address(netdev, &conn->route.local))
			return;
	memset(header->destination, 0, sizeof(header->destination));
}

/* On InfiniBand, a port's interface is the IPoIB one that has the header's address. */
static enum cmf_cause check_infiniband_port(struct cmf_conn *conn, struct cmf_key *key,
					    struct ib_device *ib)
{
	bool datagram = !has_path(conn);
	struct cmf_route *route = &conn->route;
	struct net_device *netdev;
	union cmf_sockaddr local;
	enum cmf_cause cause;

	if (!read_header(conn, key))
		return CMF_CAUSE_BAD_HEADER;

	cmf_address_to_sockaddr(&route->local, &local);
	netdev = ib_get_net_dev_by_params(ib, route->port_num, route->pkey,
					  datagram ? NULL : &conn->path.sgid, &local.any);
	if (!netdev)
		return CMF_CAUSE_BAD_HEADER;

	rcu_read_lock();
	conn->interface.net = dev_net(netdev);
	cause = check_interface(conn, key, netdev);
	if (!cause)
		hide_foreign_destination(conn, key, ib, netdev);
	rcu_read_unlock();

	if (!cause && datagram)
		memcpy(route->local_gid, conn->interface.address + CMF_IPOIB_GID_OFFSET,
		       sizeof(route->local_gid));
	dev_put(netdev);
	return cause;
}

/* ib_cm looks for the GID that a REQ claims on every device, and reports the port that has it. */
static bool names_own_gid(const struct cmf_conn *conn, struct ib_device *ib)
{
	const struct ib_gid_attr *attr;

	attr = rdma_find_gid_by_port(ib, &conn->path.sgid, IB_GID_TYPE_IB, conn->route.port_num,
				     NULL);
	if (IS_ERR(attr))
		return false;
	rdma_put_gid_attr(attr);
	return true;
}

/* Fills in the addresses and what is known of the interface. Returns 0, or why to refuse. */
enum cmf_cause cmf_check_origin(struct cmf_conn *conn, struct cmf_key *key, struct ib_device *ib,
				const struct ib_gid_attr *sgid_attr)
{
	if (!rdma_is_port_valid(ib, conn->route.port_num))
		return CMF_CAUSE_WRONG_GID;
	if (rdma_protocol_roce(ib, conn->route.port_num))
		return check_roce(conn, key, sgid_attr);
	if (has_path(conn) && !names_own_gid(conn, ib))
		return CMF_CAUSE_WRONG_GID;
	if (cmf_service_id_is_port(conn->route.service_id))
		return check_infiniband_port(conn, key, ib);
	conn->interface.is_partition = true;
	return 0;
}

/*
 * Whether the request is for @net. One that names only a partition is for the namespaces that
 * have an IPoIB interface in it, and gets that interface here. Never sleeps.
 */
bool cmf_origin_is_in(struct cmf_conn *conn, struct cmf_key *key, const struct net *net)
{
	struct net_device *netdev;

	if (conn->interface.is_partition) {
		rcu_read_lock();
		for_each_netdev_rcu(net, netdev) {
			if (cmf_ipoib_serves(netdev, conn->route.local_gid, conn->route.pkey)) {
				conn->interface.net = net;
				note_interface(conn, key, netdev);
				break;
			}
		}
		rcu_read_unlock();
	}
	return conn->interface.net && net_eq(conn->interface.net, net);
}

/* Whether it is known to be for another namespace than @net, which is only compared. */
bool cmf_origin_is_foreign(const struct cmf_conn *conn, struct ib_device *ib,
			   const struct net *net)
{
	struct net_device *netdev;
	bool foreign;

	if (!conn->interface.is_partition)
		return conn->interface.net && !net_eq(conn->interface.net, net);

	netdev = ib_get_net_dev_by_params(ib, conn->route.port_num, conn->route.pkey,
					  has_path(conn) ? &conn->path.sgid : NULL, NULL);
	if (!netdev)
		return false;
	foreign = !net_eq(dev_net(netdev), net);
	dev_put(netdev);
	return foreign;
}
