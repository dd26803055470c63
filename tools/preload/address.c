// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Socket addresses, read as rdma_cm reads them. */
#include <infiniband/ib.h>
#include <netinet/in.h>

#include "address_kind.h"
#include "preload.h"

/* The rule for the port in this socket address, or NULL. */
const struct rule *address_rule(const void *address)
{
	const struct sockaddr_ib *native = address;
	struct cmf_address ip;

	if (native->sib_family == AF_IB)
		return settings_find((uint16_t)be64toh(native->sib_sid & native->sib_sid_mask));
	if (cmf_address_from_sockaddr(&ip, address))
		return NULL;
	return settings_find(ntohs(ip.port));
}

/* If this IP address leaves the port to the kernel, fill in the one that --pin gave. */
void address_pin(void *address)
{
	const struct rule *rule = settings_pinned();
	/* IPv6 has its port in the same place. */
	struct sockaddr_in *ip = address;

	if (rule && (ip->sin_family == AF_INET || ip->sin_family == AF_INET6) && !ip->sin_port)
		ip->sin_port = htons(rule->port);
}

/* rdma_cm treats a loopback address as a wildcard too. */
bool address_is_wildcard(const struct cmf_address *address)
{
	return is_wildcard(address) || is_loopback(address);
}
