/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Addresses that mean something special. */
#ifndef COMMON_ADDRESS_KIND_H
#define COMMON_ADDRESS_KIND_H

#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

#include <cmfilter.h>

static inline bool is_wildcard(const struct cmf_address *address)
{
	return !memcmp(address->bytes, &in6addr_any, sizeof(address->bytes));
}

static inline bool is_loopback(const struct cmf_address *address)
{
	if (address->family == AF_INET)
		return address->bytes[0] == IN_LOOPBACKNET;
	return !memcmp(address->bytes, &in6addr_loopback, sizeof(address->bytes));
}

/* Linux lets a host have an address in 240/4, but for the broadcast one. */
static inline bool is_multicast(const struct cmf_address *address)
{
	in_addr_t ipv4;

	if (address->family != AF_INET)
		return address->bytes[0] == 0xff;
	memcpy(&ipv4, address->bytes, sizeof(ipv4));
	return IN_MULTICAST(ntohl(ipv4)) || ipv4 == htonl(INADDR_BROADCAST);
}

static inline bool is_link_local(const struct cmf_address *address)
{
	return address->family == AF_INET6 && address->bytes[0] == 0xfe &&
	       (address->bytes[1] & 0xc0) == 0x80;
}

#endif
