// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The steps that scenarios are made of. No queue pair is real: only their numbers travel. */
#include <poll.h>
#include <sys/wait.h>

#include "trace.h"

#define UNUSED_PORT 9

const char *host;
int port;
_Atomic uint32_t next_qp_num = 0x100;

/* Where other processes have connections too, or have left some in time-wait */
void use_own_qp_nums(void)
{
	next_qp_num = (1 + (uint32_t)getpid() % 0xfff) << 12;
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

struct rdma_cm_id *resolve(struct rdma_cm_id *id, const char *text, int port_number)
{
	return resolve_route(resolve_address(id, NULL, text, port_number));
}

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

void reap(pid_t child)
{
	int status;

	REQUIRE(waitpid(child, &status, 0) > 0 && !status);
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
