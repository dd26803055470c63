// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Either end of many connections at once. Each request carries a plan for its end, and
 * both sides print the same line for it if they agree on what happened.
 *
 *	planned_peer serve PORT
 *	planned_peer connect PORT HOST COUNT SEED
 *
 * With "stay" for a seed, the connections stay open.
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <cmfilter.h>

#define MAX_COUNT 0x10000
/* With many more, a debug kernel falls behind the retries until they all run out. */
#define MAX_OPEN 100

enum plan {
	SERVER_REJECTS,
	SERVER_DISCONNECTS,
	SERVER_CLOSES_EARLY,
	SERVER_CLOSES,
	CLIENT_DISCONNECTS,
	CLIENT_CLOSES,
	BOTH_DISCONNECT,
	STAY,
};

/* A request's private data, which a reject repeats */
struct payload {
	uint32_t number;
	uint32_t plan;
};

struct connection {
	int fd;
	struct payload payload;
};

static bool is_server;
static uint64_t port;
static int poller;
static unsigned int open_connections;

static int checked(int result, const char *step)
{
	if (result < 0)
		errx(EXIT_FAILURE, "cannot %s: %s", step, strerror(-result));
	return result;
}

static uint64_t number_argument(const char *text, uint64_t max)
{
	uint64_t number;

	checked(cmf_parse_number(&number, text, max), "read a number");
	return number;
}

static void watch(int fd, struct connection *conn)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = conn };

	if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event))
		err(EXIT_FAILURE, "epoll_ctl");
}

static struct connection *add_connection(int fd, struct payload payload)
{
	struct connection *conn = malloc(sizeof(*conn));

	if (!conn)
		err(EXIT_FAILURE, "malloc");
	*conn = (struct connection) { .fd = fd, .payload = payload };
	watch(fd, conn);
	open_connections++;
	return conn;
}

static void end_connection(struct connection *conn, const char *outcome)
{
	printf("ended %u plan %u %s\n", conn->payload.number, conn->payload.plan, outcome);
	close(conn->fd);
	free(conn);
	open_connections--;
}

/* Queue pair numbers are fake, and differ between the two sides of nearby ports. */
static struct cmf_message message_for(const struct connection *conn)
{
	unsigned int block = 1 + port % 64 * 2 + is_server;
	struct cmf_message message = {
		.qp_num = block * MAX_COUNT + conn->payload.number,
		.qp_type = IBV_QPT_RC,
		.data_len = sizeof(conn->payload),
	};

	memcpy(message.data, &conn->payload, sizeof(conn->payload));
	return message;
}

static void on_request(int listener)
{
	struct cmf_request request;
	struct cmf_message reply;
	struct connection *conn;
	struct payload payload;
	int fd;

	fd = checked(cmf_take(listener, &request, CMF_CONN_NONBLOCK), "take");
	memcpy(&payload, request.message.data, sizeof(payload));
	printf("taken %u\n", payload.number);
	conn = add_connection(fd, payload);

	if (payload.plan == SERVER_REJECTS) {
		checked(cmf_reject(fd, 0, &payload, sizeof(payload)), "reject");
		end_connection(conn, "rejected");
		return;
	}
	reply = message_for(conn);
	checked(cmf_accept(fd, &reply), "accept");
	if (payload.plan == SERVER_CLOSES_EARLY)
		end_connection(conn, "disconnected");
}

static void on_established(struct connection *conn)
{
	enum plan plan = conn->payload.plan;

	printf("established %u\n", conn->payload.number);
	/* If the peer was quicker, a disconnect fails and its event follows all the same. */
	if (plan == (is_server ? SERVER_CLOSES : CLIENT_CLOSES))
		end_connection(conn, "disconnected");
	else if (plan == BOTH_DISCONNECT ||
		 plan == (is_server ? SERVER_DISCONNECTS : CLIENT_DISCONNECTS))
		cmf_disconnect(conn->fd, NULL, 0);
}

static void on_last_event(struct connection *conn, const struct cmf_event *event)
{
	char outcome[80];

	if (event->type == CMF_EVENT_DISCONNECTED && !event->error)
		snprintf(outcome, sizeof(outcome), "disconnected");
	else if (event->type == CMF_EVENT_REJECTED && event->reason == CMF_REASON_CONSUMER &&
		 !memcmp(event->message.data, &conn->payload, sizeof(conn->payload)) &&
		 conn->payload.plan == SERVER_REJECTS)
		snprintf(outcome, sizeof(outcome), "rejected");
	else
		snprintf(outcome, sizeof(outcome), "unplanned: %s, reason %u, error %u",
			 cmf_event_name(event->type), event->reason, event->error);
	end_connection(conn, outcome);
}

static void on_event(struct connection *conn)
{
	struct cmf_message request = message_for(conn);
	struct cmf_event event;

	checked(cmf_event(conn->fd, &event), "read an event");
	if (event.last)
		on_last_event(conn, &event);
	else if (event.type == CMF_EVENT_RESOLVED)
		checked(cmf_connect(conn->fd, &request), "connect");
	else if (event.type == CMF_EVENT_REPLY)
		checked(cmf_confirm(conn->fd), "confirm");
	else
		on_established(conn);
}

static void handle_one(int listener)
{
	struct epoll_event ready;

	if (TEMP_FAILURE_RETRY(epoll_wait(poller, &ready, 1, -1)) != 1)
		err(EXIT_FAILURE, "epoll_wait");
	if (ready.data.ptr)
		on_event(ready.data.ptr);
	else
		on_request(listener);
}

static _Noreturn void serve(void)
{
	struct cmf_listen_args args = {
		.service_id = cmf_port_service(port),
		.backlog = MAX_COUNT,
	};
	int listener = checked(cmf_listen(&args, O_NONBLOCK), "listen");

	watch(listener, NULL);
	puts("listening");
	for (;;)
		handle_one(listener);
}

static void connect_all(const char *host, unsigned int count, const char *seed)
{
	struct cmf_resolve_args args = { .service_id = cmf_port_service(port) };
	bool stay = !strcmp(seed, "stay");

	if (!stay)
		srandom(number_argument(seed, UINT32_MAX));
	checked(cmf_lookup_host(&args.destination, host), "find the host");
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): epoll keeps each connection. */
	for (unsigned int number = 0; number < count; number++) {
		struct payload payload = { number, stay ? STAY : random() % STAY };

		while (!stay && open_connections == MAX_OPEN)
			handle_one(-1);
		add_connection(checked(cmf_resolve(&args, O_NONBLOCK), "resolve"), payload);
	}
	while (open_connections)
		handle_one(-1);
}

int main(int argc, char **argv)
{
	is_server = argc == 3 && !strcmp(argv[1], "serve");
	if (!is_server && (argc != 6 || strcmp(argv[1], "connect")))
		errx(2, "usage: planned_peer serve PORT | connect PORT HOST COUNT SEED");

	setvbuf(stdout, NULL, _IOLBF, 0);
	port = number_argument(argv[2], UINT16_MAX);
	poller = epoll_create1(EPOLL_CLOEXEC);
	if (is_server)
		serve();
	connect_all(argv[3], number_argument(argv[4], MAX_COUNT), argv[5]);
	return EXIT_SUCCESS;
}
