// SPDX-License-Identifier: GPL-2.0
/*
 * How network interfaces tie requests to namespaces and addresses: first for a request that has
 * arrived, then for those that could.
 *
 * The IP header is the peer's claim, and filters on addresses rely on it, so it is held against
 * the interface and the routing table as rdma_cm would. ib_cm checks none of this.
 */
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>
#include <rdma/ib_cache.h>

#include "listen.h"

#define IPOIB_GID_OFFSET	4
#define IPOIB_PKEY_OFFSET	8
#define PKEY_PARTITION		0x7fff

static const u8 *ipoib_gid(const struct net_device *netdev)
{
	return netdev->dev_addr + IPOIB_GID_OFFSET;
}

static u16 ipoib_pkey(const struct net_device *netdev)
{
	return netdev->broadcast[IPOIB_PKEY_OFFSET] << 8 | netdev->broadcast[IPOIB_PKEY_OFFSET + 1];
}

/*
 * By the GUID alone: IPoIB takes over a new subnet prefix later, and tells nobody. A GID table's
 * unused entries have no GUID.
 */
static bool ipoib_has_gid(const struct net_device *netdev, const u8 *gid)
{
	const size_t guid = offsetof(union ib_gid, global.interface_id);

	return cmf_is_ipoib(netdev) && memchr_inv(gid + guid, 0, sizeof(__be64)) &&
	       !memcmp(ipoib_gid(netdev) + guid, gid + guid, sizeof(__be64));
}

/* The port of @ib that @netdev is an IPoIB interface of, or 0. */
static u32 ipoib_port_num(const struct net_device *netdev, struct ib_device *ib)
{
	unsigned int port_num;
	union ib_gid gid;
	int index;

	if (!cmf_is_ipoib(netdev))
		return 0;
	rdma_for_each_port(ib, port_num)
		for (index = 0; index < ib->port_data[port_num].immutable.gid_tbl_len; index++)
			if (rdma_protocol_ib(ib, port_num) &&
			    !rdma_query_gid(ib, port_num, index, &gid) &&
			    ipoib_has_gid(netdev, gid.raw))
				return port_num;
	return 0;
}

/* Under RCU. The interface of @net in that partition, or NULL. A bond stands in for its members. */
static struct net_device *find_ipoib(const struct net *net, const u8 *gid, u16 pkey)
{
	struct net_device *netdev;

	for_each_netdev_rcu(net, netdev)
		if (ipoib_has_gid(netdev, gid) && !netif_is_bond_slave(netdev) &&
		    !((ipoib_pkey(netdev) ^ pkey) & PKEY_PARTITION))
			return netdev;
	return NULL;
}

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
	route->local.port = htons(cmf_id_ip_port(route->service_id));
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
	if (cmf_id_is_ip(route->service_id) && !header_is_plausible(route, netdev))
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
	if (cmf_id_is_datagram(route->service_id)) {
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

	if (cmf_id_is_ip(route->service_id))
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
		if (ipoib_port_num(netdev, ib) &&
		    cmf_netdev_has_address(netdev, &conn->route.local))
			return;
	memset(header->destination, 0, sizeof(header->destination));
}

/* On InfiniBand, the interface is the IPoIB one that has the IP header's address. */
static enum cmf_cause check_ipoib(struct cmf_conn *conn, struct cmf_key *key,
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
		memcpy(route->local_gid, conn->interface.address + IPOIB_GID_OFFSET,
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
enum cmf_cause cmf_request_validate(struct cmf_conn *conn, struct cmf_key *key,
				    struct ib_device *ib, const struct ib_gid_attr *sgid_attr)
{
	if (!rdma_is_port_valid(ib, conn->route.port_num))
		return CMF_CAUSE_WRONG_GID;
	conn->roce = rdma_protocol_roce(ib, conn->route.port_num);
	if (conn->roce)
		return check_roce(conn, key, sgid_attr);
	if (has_path(conn) && !names_own_gid(conn, ib))
		return CMF_CAUSE_WRONG_GID;
	if (cmf_id_is_ip(conn->route.service_id))
		return check_ipoib(conn, key, ib);
	conn->interface.is_partition = true;
	return 0;
}

/* Under RCU. As with an IP header, the address may be another interface's. */
static bool has_job_destination(const struct net *net, const struct cmf_key *key)
{
	const struct cmf_job_header *header = (const void *)key->data;
	struct cmf_address destination = {};
	struct net_device *netdev;
	union ib_gid wire;

	memcpy(&wire, header->destination, sizeof(wire));
	cmf_address_from_gid(&destination, &wire);
	if (destination.family == AF_INET6 && !ipv6_mod_enabled())
		return false;
	for_each_netdev_rcu(net, netdev)
		if (cmf_netdev_has_address(netdev, &destination))
			return true;
	return false;
}

/*
 * Whether the request is for the service's namespace. One that names only a partition is for the
 * namespaces that have an IPoIB interface in it, and the address of its job header if it has
 * one. It gets that interface here. Never sleeps.
 */
bool cmf_request_is_for(struct cmf_conn *conn, struct cmf_key *key,
			const struct cmf_service *service)
{
	const struct net *net = service->net;
	struct net_device *netdev;

	if (conn->interface.is_partition) {
		rcu_read_lock();
		netdev = find_ipoib(net, conn->route.local_gid, conn->route.pkey);
		if (netdev &&
		    (!cmf_job_goes_by_address(service) || has_job_destination(net, key))) {
			conn->interface.net = net;
			note_interface(conn, key, netdev);
		}
		rcu_read_unlock();
	}
	return conn->interface.net && net_eq(conn->interface.net, net);
}

/*
 * For a request that no service has claimed: whether it is known to be for another namespace
 * than this service's, which is only compared.
 */
bool cmf_request_is_foreign(const struct cmf_conn *conn, struct ib_device *ib,
			    const struct cmf_service *service)
{
	const struct net *net = service->net;
	struct net_device *netdev;
	bool foreign;

	if (!conn->interface.is_partition)
		return conn->interface.net && !net_eq(conn->interface.net, net);
	if (cmf_job_goes_by_address(service))
		return true;

	netdev = ib_get_net_dev_by_params(ib, conn->route.port_num, conn->route.pkey,
					  has_path(conn) ? &conn->path.sgid : NULL, NULL);
	if (!netdev)
		return false;
	foreign = !net_eq(dev_net(netdev), net);
	dev_put(netdev);
	return foreign;
}

static bool address_matches(const struct cmf_bind_addr *bind_addr, bool v4, const void *address)
{
	const struct cmf_ip_header *value = (const void *)bind_addr->value.data;
	const struct cmf_ip_header *mask = (const void *)bind_addr->mask.data;
	size_t skip = v4 ? CMF_WIRE_IPV4_OFFSET : 0, i;
	const u8 *bytes = address;

	if (((v4 ? 4 : 6) << 4 & mask->ip_version) != value->ip_version)
		return false;
	for (i = skip; i < sizeof(mask->destination); i++)
		if ((bytes[i - skip] & mask->destination[i]) != value->destination[i])
			return false;
	return true;
}

/* Under RCU. An address counts while it is still tentative, and before it has its GID. */
static bool has_address(struct net_device *netdev, const struct cmf_bind_addr *bind_addr)
{
	struct inet6_dev *in6_dev = IS_ENABLED(CONFIG_IPV6) ? __in6_dev_get(netdev) : NULL;
	const struct in_device *in_dev = __in_dev_get_rcu(netdev);
	const struct inet6_ifaddr *ifa6;
	const struct in_ifaddr *ifa;
	bool found = false;

	if (in_dev)
		in_dev_for_each_ifa_rcu(ifa, in_dev)
			if (address_matches(bind_addr, true, &ifa->ifa_local))
				return true;
	if (!in6_dev)
		return false;

	read_lock_bh(&in6_dev->lock);
	list_for_each_entry(ifa6, &in6_dev->addr_list, if_list)
		found = found || address_matches(bind_addr, false, &ifa6->addr);
	read_unlock_bh(&in6_dev->lock);
	return found;
}

static bool interface_matches(const struct cmf_bind_addr *bind_addr,
			      const struct net_device *netdev)
{
	return !bind_addr->value.interface || bind_addr->value.interface == netdev->ifindex;
}

/* A RoCE port's interfaces are those that have given it a GID. */
static bool roce_port_has(struct ib_device *ib, u32 port_num, const struct net *net,
			  const struct cmf_bind_addr *bind_addr)
{
	struct net_device *netdev, *previous = NULL;
	bool found = false;
	int index;

	for (index = 0; !found && index < ib->port_data[port_num].immutable.gid_tbl_len; index++) {
		const struct ib_gid_attr *attr = rdma_get_gid_attr(ib, port_num, index);

		if (IS_ERR(attr))
			continue;
		rcu_read_lock();
		netdev = rdma_read_gid_attr_ndev_rcu(attr);
		found = !IS_ERR(netdev) && netdev != previous && net_eq(dev_net(netdev), net) &&
			interface_matches(bind_addr, netdev) && has_address(netdev, bind_addr);
		rcu_read_unlock();
		rdma_put_gid_attr(attr);
		previous = netdev;
	}
	return found;
}

static bool ib_port_has(struct ib_device *ib, u32 port_num, const struct cmf_service *service,
			const struct cmf_bind_addr *bind_addr)
{
	static const struct cmf_bind_addr anywhere;
	const struct cmf_ip_header *value = (const void *)bind_addr->value.data;
	bool names_address = memchr_inv(value->destination, 0, sizeof(value->destination));
	bool has_interface = false, is_addressed = false;
	struct net_device *netdev, *upper;

	rcu_read_lock();
	for_each_netdev_rcu(service->net, netdev) {
		if (ipoib_port_num(netdev, ib) != port_num)
			continue;
		/* A bond or a team may fail over to this adapter at any moment. */
		upper = netdev_master_upper_dev_get_rcu(netdev);
		if (!upper || netif_is_l3_master(upper))
			upper = netdev;
		has_interface |= interface_matches(bind_addr, upper);
		/* Only an IP header names an address, and that may be another interface's. */
		is_addressed |= !cmf_id_is_ip(service->id) ||
				has_address(upper, names_address ? bind_addr : &anywhere);
	}
	rcu_read_unlock();
	return has_interface && is_addressed;
}

/* Whether a request for @bind_addr in the service's namespace could arrive on @device. */
bool cmf_device_has_bind_addr(const struct cmf_device *device, const struct cmf_service *service,
			      const struct cmf_bind_addr *bind_addr)
{
	struct ib_device *ib = device->ib;
	unsigned int port_num;

	if (bind_addr->value.device && bind_addr->value.device != READ_ONCE(device->key))
		return false;

	rdma_for_each_port(ib, port_num) {
		if (rdma_protocol_roce(ib, port_num)) {
			if (roce_port_has(ib, port_num, service->net, bind_addr))
				return true;
		} else if (!cmf_id_is_ip(service->id) && !bind_addr->value.interface &&
			   cmf_device_belongs_to(device, service->net)) {
			/* The partitions that have no interface are this namespace's. */
			return true;
		} else if (ib_port_has(ib, port_num, service, bind_addr)) {
			return true;
		}
	}
	return false;
}

/* Whether it has an interface of a kind that could lead to an RDMA device. */
bool cmf_net_may_have_rdma(const struct net *net)
{
	const struct net_device *netdev;
	bool found = false;

	rcu_read_lock();
	for_each_netdev_rcu(net, netdev)
		found |= netdev->type == ARPHRD_ETHER || cmf_is_ipoib(netdev);
	rcu_read_unlock();
	return found;
}

/* Whether a request that names only a GID and a partition could be for either namespace. */
bool cmf_nets_share_partition(const struct cmf_device *device, const struct net *one,
			      const struct net *other)
{
	const struct net_device *netdev;
	bool shared = false;

	rcu_read_lock();
	for_each_netdev_rcu(one, netdev)
		shared |= ipoib_port_num(netdev, device->ib) &&
			  find_ipoib(other, ipoib_gid(netdev), ipoib_pkey(netdev));
	rcu_read_unlock();
	return shared;
}
