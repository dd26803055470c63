// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A server and a client that know nothing of ib_cm_filter, and that need all of a session's
 * connections in one process, as NVMe does. The server replies with its process ID.
 *
 *	session_peer PORT			serve
 *	session_peer PORT HOST SOURCE SESSIONS	connect; with 0 sessions, have one and keep it
 *
 * The client prints "session PID" for each. If a server dies, it prints "lost PID" and starts
 * again. It fails if it is refused, or if two servers that live have parts of one session.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#include "../support/cm_steps.h"

#define CONNECTIONS	4
#define BACKLOG		64

static pid_t replier;

void show_event(const struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_ESTABLISHED)
		memcpy(&replier, event->param.conn.private_data, sizeof(replier));
}

static void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};

	REQUIRE(!rdma_create_qp(id, NULL, &attr));
}

static _Noreturn void serve(int port)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *listener = new_id(channel, RDMA_PS_TCP);
	pid_t self = getpid();
	struct rdma_conn_param reply = { .private_data = &self, .private_data_len = sizeof(self) };

	REQUIRE(!rdma_bind_addr(listener, address_of("0.0.0.0", port)));
	REQUIRE(!rdma_listen(listener, BACKLOG));
	for (;;) {
		struct rdma_cm_event *next, event;

		REQUIRE(!rdma_get_cm_event(channel, &next));
		event = *next;
		REQUIRE(!rdma_ack_cm_event(next));
		if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			create_qp(event.id);
			REQUIRE(!rdma_accept(event.id, &reply));
		} else if (event.event != RDMA_CM_EVENT_ESTABLISHED) {
			rdma_destroy_ep(event.id);
		}
	}
}

/* A process loses this link before the kernel closes its listener. */
static bool lives(pid_t server)
{
	char path[64], target[8];

	snprintf(path, sizeof(path), "/proc/%d/fd/0", server);
	return readlink(path, target, sizeof(target)) > 0;
}

/* Returns false if its server has died. */
static bool run_session(int port, const char *host, const char *source, bool stay)
{
	struct rdma_cm_id *ids[CONNECTIONS];
	pid_t server = 0;
	int count = 0;

	do {
		struct rdma_cm_id *id = new_id(new_channel(), RDMA_PS_TCP);

		ids[count++] = resolve_route(resolve_address(id, source, host, port));
		create_qp(id);
		REQUIRE(!rdma_connect(id, &(struct rdma_conn_param){}));
		expect(id->channel, RDMA_CM_EVENT_ESTABLISHED);
		server = server ?: replier;
	} while (replier == server && count < CONNECTIONS);

	if (replier != server && lives(server))
		errx(1, "split between %d and %d", server, replier);
	printf("%s %d\n", replier == server ? "session" : "lost", server);
	if (stay && replier == server)
		expect(ids[0]->channel, RDMA_CM_EVENT_DISCONNECTED);

	while (count--) {
		struct rdma_event_channel *channel = ids[count]->channel;

		rdma_destroy_ep(ids[count]);
		rdma_destroy_event_channel(channel);
	}
	return replier == server && !stay;
}

int main(int argc, char **argv)
{
	long sessions;
	int port;

	if (argc != 2 && argc != 5)
		errx(2, "usage: session_peer PORT [HOST SOURCE SESSIONS]");
	port = (int)strtol(argv[1], NULL, 10);
	if (argc == 2)
		serve(port);

	setlinebuf(stdout);
	sessions = strtol(argv[4], NULL, 10);
	for (long done = 0; !sessions || done < sessions;)
		done += run_session(port, argv[2], argv[3], !sessions);
	return EXIT_SUCCESS;
}
