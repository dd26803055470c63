// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "cm_steps.h"

void require(bool holds, const char *text, const char *file, int line)
{
	if (!holds)
		err(1, "%s:%d: not true: %s", file, line, text);
}

struct sockaddr *address_of(const char *host, int port)
{
	static __thread struct sockaddr_storage address;
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV }, *found;
	char service[sizeof("65535")];

	snprintf(service, sizeof(service), "%d", port);
	if (getaddrinfo(host, service, &hints, &found))
		errx(1, "'%s' is not an IP address", host);
	memcpy(&address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return (struct sockaddr *)&address;
}

struct rdma_event_channel *new_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	REQUIRE(channel);
	return channel;
}

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	REQUIRE(!rdma_create_id(channel, &id, NULL, space));
	return id;
}

struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	REQUIRE(!rdma_get_cm_event(channel, &event));
	show_event(event);
	if (event->event != type)
		errx(1, "expected %s, got %s with status %d", rdma_event_str(type),
		     rdma_event_str(event->event), event->status);
	id = event->id;
	REQUIRE(!rdma_ack_cm_event(event));
	return id;
}

struct rdma_cm_id *resolve_address(struct rdma_cm_id *id, const char *source, const char *host,
				   int port)
{
	struct sockaddr_storage from;

	if (source)
		memcpy(&from, address_of(source, 0), sizeof(from));
	REQUIRE(!rdma_resolve_addr(id, source ? (struct sockaddr *)&from : NULL,
				   address_of(host, port), PATIENCE_MS));
	expect(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	return id;
}

struct rdma_cm_id *resolve_route(struct rdma_cm_id *id)
{
	REQUIRE(!rdma_resolve_route(id, PATIENCE_MS));
	expect(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}
