/* SPDX-License-Identifier: GPL-2.0 */
/* Service IDs, IP addresses and IPoIB's hardware addresses. */
#ifndef CMF_ADDRESS_H
#define CMF_ADDRESS_H

#include <linux/if_arp.h>
#include <linux/if_infiniband.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <rdma/ib_cm_filter.h>
#include <rdma/ib_verbs.h>

static inline u16 cmf_id_ip_port(u64 service_id)
{
	return service_id & U16_MAX;
}

static inline bool cmf_id_is_datagram(u64 service_id)
{
	return service_id > CMF_SERVICE_UDP && service_id <= CMF_SERVICE_UDP + U16_MAX;
}

/* Whether it stands for one of rdma_cm's IP ports, whose requests have an IP header. */
static inline bool cmf_id_is_ip(u64 service_id)
{
	return (service_id > CMF_SERVICE_TCP && service_id <= CMF_SERVICE_TCP + U16_MAX) ||
	       cmf_id_is_datagram(service_id);
}

static inline bool cmf_id_is_job(u64 service_id)
{
	return upper_32_bits(service_id) == upper_32_bits(CMF_SERVICE_JOB);
}

/* Where the application's bytes start in a request. */
static inline unsigned int cmf_id_data_offset(u64 service_id)
{
	return cmf_id_is_ip(service_id) ? CMF_IP_HEADER_SIZE : 0;
}

/* A request's header and a RoCE GID both keep an IPv4 address in the last four of 16 bytes. */
#define CMF_WIRE_IPV4_OFFSET (sizeof(struct in6_addr) - sizeof(struct in_addr))

union cmf_sockaddr {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_storage storage;
};

static inline void cmf_address_from_wire(struct cmf_address *address, bool v4, const u8 *wire)
{
	size_t skip = v4 ? CMF_WIRE_IPV4_OFFSET : 0;

	address->family = v4 ? AF_INET : AF_INET6;
	memcpy(address->bytes, wire + skip, sizeof(address->bytes) - skip);
}

static inline void cmf_address_to_wire(const struct cmf_address *address, u8 *wire)
{
	size_t skip = address->family == AF_INET ? CMF_WIRE_IPV4_OFFSET : 0;

	memcpy(wire + skip, address->bytes, sizeof(address->bytes) - skip);
}

/* @wire is zeroed. */
static inline void cmf_address_to_mapped(const struct cmf_address *address, u8 *wire)
{
	if (address->family == AF_INET)
		memset(wire + CMF_WIRE_IPV4_OFFSET - 2, 0xff, 2);
	cmf_address_to_wire(address, wire);
}

static inline void cmf_address_from_gid(struct cmf_address *address, const union ib_gid *gid)
{
	cmf_address_from_wire(address, ipv6_addr_v4mapped((const struct in6_addr *)gid), gid->raw);
}

static inline void cmf_address_to_sockaddr(const struct cmf_address *address,
					   union cmf_sockaddr *sockaddr)
{
	memset(sockaddr, 0, sizeof(*sockaddr));
	sockaddr->any.sa_family = address->family;
	if (address->family == AF_INET) {
		sockaddr->v4.sin_port = address->port;
		memcpy(&sockaddr->v4.sin_addr, address->bytes, sizeof(struct in_addr));
	} else {
		sockaddr->v6.sin6_port = address->port;
		sockaddr->v6.sin6_scope_id = address->scope_id;
		memcpy(&sockaddr->v6.sin6_addr, address->bytes, sizeof(struct in6_addr));
	}
}

static inline void cmf_address_from_sockaddr(struct cmf_address *address,
					     const struct sockaddr_storage *storage)
{
	const union cmf_sockaddr *sockaddr = (const union cmf_sockaddr *)storage;

	address->family = sockaddr->any.sa_family;
	if (address->family == AF_INET) {
		address->port = sockaddr->v4.sin_port;
		memcpy(address->bytes, &sockaddr->v4.sin_addr, sizeof(struct in_addr));
	} else {
		address->port = sockaddr->v6.sin6_port;
		address->scope_id = sockaddr->v6.sin6_scope_id;
		memcpy(address->bytes, &sockaddr->v6.sin6_addr, sizeof(struct in6_addr));
	}
}

/* Under RCU. */
static inline bool cmf_netdev_has_address(struct net_device *netdev,
					  const struct cmf_address *address)
{
	const struct in_device *in_dev = __in_dev_get_rcu(netdev);
	const struct in_ifaddr *ifa;
	union cmf_sockaddr wanted;

	cmf_address_to_sockaddr(address, &wanted);
	if (address->family == AF_INET6)
		return IS_ENABLED(CONFIG_IPV6) &&
		       ipv6_chk_addr(dev_net(netdev), &wanted.v6.sin6_addr, netdev, 1);
	if (in_dev)
		in_dev_for_each_ifa_rcu(ifa, in_dev)
			if (ifa->ifa_local == wanted.v4.sin_addr.s_addr)
				return true;
	return false;
}

/* Anybody can give a tun device the type, but not the address. */
static inline bool cmf_is_ipoib(const struct net_device *netdev)
{
	return netdev->type == ARPHRD_INFINIBAND && netdev->addr_len == INFINIBAND_ALEN;
}

#endif /* CMF_ADDRESS_H */
