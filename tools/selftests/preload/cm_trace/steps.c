// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The steps that scenarios are made of. No queue pair is real: only their numbers travel. */
#include <netdb.h>
#include <poll.h>

#include "trace.h"

#define UNUSED_PORT 9

const char *host;
int port;

void require(bool holds, const char *text, const char *file, int line)
{
	if (!holds)
		err(1, "%s:%d: not true: %s", file, line, text);
}

/* Valid until the next call. */
struct sockaddr *address_of(const char *text, int port_number)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV }, *found;
	static struct sockaddr_storage address;
	char service[sizeof("65535")];

	snprintf(service, sizeof(service), "%d", port_number);
	REQUIRE(!getaddrinfo(text, service, &hints, &found));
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

struct rdma_cm_id *listen_on(struct rdma_cm_id *id, const char *text, int port_number)
{
	REQUIRE(!rdma_bind_addr(id, address_of(text, port_number)));
	REQUIRE(!rdma_listen(id, 0));
	return id;
}

struct rdma_cm_id *new_listener(struct rdma_event_channel *channel)
{
	return listen_on(new_id(channel, RDMA_PS_TCP), host, port);
}

struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	REQUIRE(!rdma_get_cm_event(channel, &event));
	show_event(event);
	if (event->event != type)
		errx(1, "expected %s", rdma_event_str(type));
	id = event->id;
	REQUIRE(!rdma_ack_cm_event(event));
	return id;
}

struct rdma_cm_id *resolve(struct rdma_cm_id *id, const char *text, int port_number)
{
	REQUIRE(!rdma_resolve_addr(id, NULL, address_of(text, port_number), PATIENCE_MS));
	expect(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	REQUIRE(!rdma_resolve_route(id, PATIENCE_MS));
	expect(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

static _Atomic uint32_t next_qp_num = 0x100;

/* Valid until this thread's next call. */
struct rdma_conn_param *parameters(const char *data)
{
	static __thread struct rdma_conn_param param;

	param = (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = data ? strlen(data) : 0,
		.responder_resources = 3,
		.initiator_depth = 2,
		.flow_control = 1,
		.retry_count = 5,
		.rnr_retry_count = 6,
		.qp_num = next_qp_num++,
	};
	return &param;
}

struct rdma_cm_id *send_request(struct rdma_event_channel *channel, const char *data)
{
	struct rdma_cm_id *client = resolve(new_id(channel, RDMA_PS_TCP), host, port);

	REQUIRE(!rdma_connect(client, parameters(data)));
	return client;
}

void confirm(struct rdma_cm_id *client)
{
	REQUIRE(expect(client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE) == client);
	REQUIRE(!rdma_establish(client));
}

void establish(struct pair pair)
{
	REQUIRE(!rdma_accept(pair.server, parameters("reply")));
	confirm(pair.client);
	REQUIRE(expect(pair.server->channel, RDMA_CM_EVENT_ESTABLISHED) == pair.server);
}

struct pair request_pair(struct rdma_cm_id *listener)
{
	struct pair pair = { .client = send_request(new_channel(), "request") };

	pair.server = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	return pair;
}

struct pair connect_pair(struct rdma_cm_id *listener)
{
	struct pair pair = request_pair(listener);

	establish(pair);
	return pair;
}

/* Be refused by an unused port, so that earlier messages have arrived. */
void round_trip(void)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *id = resolve(new_id(channel, RDMA_PS_TCP), host, UNUSED_PORT);

	REQUIRE(!rdma_connect(id, parameters(NULL)));
	expect(channel, RDMA_CM_EVENT_REJECTED);
	REQUIRE(!rdma_destroy_id(id));
	rdma_destroy_event_channel(channel);
}

bool readable(int fd, int timeout_ms)
{
	struct pollfd entry = { .fd = fd, .events = POLLIN };

	return poll(&entry, 1, timeout_ms) == 1;
}

void wait_for_state(pid_t task, enum task_state state)
{
	char path[64], line[256];

	snprintf(path, sizeof(path), "/proc/%d/stat", task);
	do {
		FILE *file = fopen(path, "re");

		REQUIRE(file && fgets(line, sizeof(line), file));
		fclose(file);
		usleep(1000);
	} while (strrchr(line, ')')[strlen(") ")] != (char)state);
}
