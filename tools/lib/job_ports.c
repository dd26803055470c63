// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The filters for a job's ports. */
#include "tools.h"

#define MAPPED_PREFIX_SIZE	12
#define ANCHOR_TAG		"PORT"

static struct cmf_address from_wire(const uint8_t *wire, __be16 port)
{
	struct sockaddr_in6 ip = { .sin6_family = AF_INET6, .sin6_port = port };
	struct cmf_address address;

	memcpy(&ip.sin6_addr, wire, sizeof(ip.sin6_addr));
	cmf_address_from_sockaddr(&address, (struct sockaddr *)&ip);
	return address;
}

void job_header_read(const struct cmf_job_header *header, struct cmf_route *route)
{
	route->local = from_wire(header->destination, header->destination_port);
	route->peer = from_wire(header->source, header->source_port);
}

/* No mask can leave out only IPv4, so a listener for only IPv6 must do that itself. */
struct cmf_filter job_listener_filter(const struct cmf_address *address, bool one_family)
{
	struct cmf_job_header value = { .destination_port = address->port };
	struct cmf_job_header mask = { .destination_port = UINT16_MAX };
	size_t start = address->family == AF_INET ? MAPPED_PREFIX_SIZE : 0;
	struct cmf_filter filter = {};

	if (!is_wildcard(address) || (one_family && start)) {
		memset(value.destination + MAPPED_PREFIX_SIZE - 2, UINT8_MAX, 2);
		memcpy(value.destination + start, address->bytes, sizeof(address->bytes) - start);
		memset(mask.destination, UINT8_MAX,
		       is_wildcard(address) ? MAPPED_PREFIX_SIZE : sizeof(mask.destination));
	}
	memcpy(filter.value, &value, sizeof(value));
	memcpy(filter.mask, &mask, sizeof(mask));
	return filter;
}

bool is_job_listener(const struct cmf_filter *filter, struct cmf_address *address)
{
	struct cmf_job_header value;
	struct cmf_filter expected;

	memcpy(&value, filter->value, sizeof(value));
	*address = from_wire(value.destination, value.destination_port);
	expected = job_listener_filter(address, address->family == AF_INET);
	return address->port && !memcmp(&expected, filter, sizeof(expected));
}

/* No real request is for port 0 at "::". */
static struct cmf_filter anchor_filter(void)
{
	struct cmf_filter filter = {};

	memcpy(&filter.value[CMF_IP_HEADER_SIZE], ANCHOR_TAG, strlen(ANCHOR_TAG));
	memset(filter.mask, UINT8_MAX, CMF_IP_HEADER_SIZE + strlen(ANCHOR_TAG));
	return filter;
}

struct cmf_listen_args job_anchor_args(const struct job_rule *job)
{
	return (struct cmf_listen_args){
		.service_id = job->service_id,
		.flags = job->listen_flags | CMF_LISTEN_JOB_PORTS,
		.filter = anchor_filter(),
		.backlog = 1,
		.owner = job->owner,
	};
}

bool is_job_anchor(const struct cmf_filter *filter)
{
	struct cmf_filter expected = anchor_filter();

	return !memcmp(&expected, filter, sizeof(expected));
}
