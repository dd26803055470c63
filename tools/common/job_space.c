// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <assert.h>

#include "address_kind.h"
#include "job_space.h"

#define MAPPED_PREFIX_SIZE	12
#define CLAIM_TAG		"PORT"

static_assert(sizeof(struct job_header) == CMF_IP_HEADER_SIZE, "programs count on their 56 bytes");

/*
 * The module admits no two filters that one request could match, unless one mask contains the
 * other. So a bind is a filter that overlaps just those binds that rdma_cm would refuse beside
 * it, and a byte of @kind keeps the masks from nesting. No real request is for port 0 at "::".
 */
struct claim {
	struct job_header header;
	char tag[sizeof(CLAIM_TAG) - 1];
	__be32 scope;
	uint8_t ip_version;
	/* By whether it is a wildcard, and whether it keeps to one family */
	uint8_t kind[2][2];
};

#define COVER(field) memset(&(field), UINT8_MAX, sizeof(field))

static struct in6_addr to_wire(const struct cmf_address *address)
{
	struct in6_addr wire = { .s6_addr = { [10] = UINT8_MAX, [11] = UINT8_MAX } };
	size_t start = address->family == AF_INET ? MAPPED_PREFIX_SIZE : 0;

	memcpy(wire.s6_addr + start, address->bytes, sizeof(wire) - start);
	return wire;
}

static struct cmf_address from_wire(const struct in6_addr *wire, __be16 port)
{
	struct sockaddr_in6 ip = { .sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = *wire };
	struct cmf_address address;

	cmf_address_from_sockaddr(&address, (struct sockaddr *)&ip);
	return address;
}

struct job_header job_header_for(const struct cmf_route *route)
{
	return (struct job_header){
		.destination_port = route->peer.port,
		.source_port = route->local.port,
		.source = to_wire(&route->local),
		.destination = to_wire(&route->peer),
	};
}

void job_header_read(const struct job_header *header, struct cmf_route *route)
{
	route->local = from_wire(&header->destination, header->destination_port);
	route->peer = from_wire(&header->source, header->source_port);
}

/* No mask can leave out only IPv4, so a listener for only IPv6 must do that itself. */
static void describe_listener(struct job_header *value, struct job_header *mask,
			      const struct cmf_address *address, bool one_family)
{
	value->destination_port = address->port;
	if (is_wildcard(address) && !(one_family && address->family == AF_INET))
		return;
	value->destination = to_wire(address);
	memset(&mask->destination, UINT8_MAX,
	       is_wildcard(address) ? MAPPED_PREFIX_SIZE : sizeof(mask->destination));
}

static void describe_bind(struct claim *value, struct claim *mask,
			  const struct cmf_address *address, bool one_family)
{
	value->header.source_port = address->port;
	COVER(mask->kind[is_wildcard(address)][one_family]);
	if (one_family) {
		value->ip_version = address->family == AF_INET ? 4 : 6;
		COVER(mask->ip_version);
	}
	if (!is_wildcard(address)) {
		value->header.source = to_wire(address);
		value->scope = htonl(address->scope_id);
		COVER(mask->header.source);
		COVER(mask->scope);
	}
}

struct cmf_filter job_filter(enum job_role role, const struct cmf_address *address,
			     bool one_family)
{
	struct claim value = {}, mask = {};
	struct cmf_filter filter = {};

	COVER(mask.header.destination_port);
	if (role == JOB_LISTENING) {
		describe_listener(&value.header, &mask.header, address, one_family);
	} else {
		memcpy(value.tag, CLAIM_TAG, sizeof(value.tag));
		COVER(mask.tag);
		COVER(mask.header.source_port);
		COVER(mask.header.destination);
	}
	if (role == JOB_BOUND)
		describe_bind(&value, &mask, address, one_family);

	memcpy(filter.value, &value, sizeof(value));
	memcpy(filter.mask, &mask, sizeof(mask));
	return filter;
}

enum job_role job_filter_role(const struct cmf_filter *filter, struct cmf_address *address)
{
	enum job_role role = JOB_LISTENING;
	struct cmf_filter expected;
	struct claim value;
	bool one_family;

	memcpy(&value, filter->value, sizeof(value));
	if (value.header.destination_port) {
		*address = from_wire(&value.header.destination, value.header.destination_port);
		one_family = address->family == AF_INET;
	} else {
		role = value.header.source_port ? JOB_BOUND : JOB_ANCHOR;
		*address = from_wire(&value.header.source, value.header.source_port);
		address->scope_id = ntohl(value.scope);
		one_family = value.ip_version;
		if (value.ip_version == 4)
			address->family = AF_INET;
	}
	expected = job_filter(role, address, one_family);
	return memcmp(&expected, filter, sizeof(expected)) ? JOB_NO_ROLE : role;
}
