// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios: how programs use event channels. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "trace.h"

#define THREADS			4
#define MANY_CONNECTIONS	48

SCENARIO(shared_channel)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *other_port = listen_on(new_id(channel, RDMA_PS_TCP), host, port + 1);
	struct pair filtered, other;

	new_listener(channel);
	filtered.client = send_request(channel, "filtered");
	filtered.server = expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	other.client = resolve(new_id(channel, RDMA_PS_TCP), host, port + 1);
	REQUIRE(!rdma_connect(other.client, parameters("other")));
	other.server = expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	establish(filtered);
	establish(other);
	show_route(other.server);
	SHOW(rdma_destroy_id(other_port));
}

SCENARIO(polling)
{
	struct epoll_event ready = { .events = EPOLLIN | EPOLLET };
	struct rdma_event_channel *channel = new_channel();
	int loop = epoll_create1(EPOLL_CLOEXEC);
	struct rdma_cm_event *event;
	struct pair pair;

	REQUIRE(!fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	REQUIRE(!epoll_ctl(loop, EPOLL_CTL_ADD, channel->fd, &ready));
	new_listener(channel);
	SHOW(rdma_get_cm_event(channel, &event));
	REQUIRE(!readable(channel->fd, 0));

	pair.client = send_request(new_channel(), NULL);
	REQUIRE(epoll_wait(loop, &ready, 1, PATIENCE_MS) == 1);
	REQUIRE(readable(channel->fd, 0));
	pair.server = expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	REQUIRE(!readable(channel->fd, 0));

	REQUIRE(!rdma_accept(pair.server, parameters(NULL)));
	confirm(pair.client);
	REQUIRE(epoll_wait(loop, &ready, 1, PATIENCE_MS) == 1);
	expect(channel, RDMA_CM_EVENT_ESTABLISHED);
	SHOW(rdma_get_cm_event(channel, &event));
}

/* A server that sees each client through before the next, but is slow to look. */
SCENARIO(order)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair first = request_pair(listener);

	REQUIRE(!rdma_accept(first.server, parameters(NULL)));
	confirm(first.client);
	round_trip();
	REQUIRE(!rdma_disconnect(first.client));
	round_trip();
	send_request(new_channel(), "second");
	round_trip();
	expect(listener->channel, RDMA_CM_EVENT_ESTABLISHED);
	expect(listener->channel, RDMA_CM_EVENT_DISCONNECTED);
	expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
}

SCENARIO(migrate)
{
	struct rdma_event_channel *first = new_channel(), *second = new_channel();
	struct rdma_cm_id *listener = new_listener(first);
	struct pair pair = request_pair(listener);
	struct rdma_cm_id *client;

	/* With an event waiting, which must move too. */
	REQUIRE(!rdma_accept(pair.server, parameters(NULL)));
	confirm(pair.client);
	REQUIRE(readable(first->fd, PATIENCE_MS));
	SHOW(rdma_migrate_id(pair.server, second));
	REQUIRE(!readable(first->fd, 0));
	expect(second, RDMA_CM_EVENT_ESTABLISHED);

	/* And with one that is waiting in rdma_cm itself. */
	client = new_id(first, RDMA_PS_TCP);
	REQUIRE(!rdma_resolve_addr(client, NULL, address_of(host, port), PATIENCE_MS));
	REQUIRE(readable(first->fd, PATIENCE_MS));
	SHOW(rdma_migrate_id(client, second));
	REQUIRE(readable(second->fd, 0));
	expect(second, RDMA_CM_EVENT_ADDR_RESOLVED);

	SHOW(rdma_migrate_id(pair.client, second));
	SHOW(rdma_migrate_id(listener, second));
	SHOW(rdma_migrate_id(listener, second));
	rdma_destroy_event_channel(first);
	connect_pair(listener);
	SHOW(rdma_destroy_id(listener));
	SHOW(rdma_destroy_id(pair.server));
	expect(second, RDMA_CM_EVENT_DISCONNECTED);
}

static _Atomic pid_t waiter;
static _Atomic bool destroyed;

static void *destroy_id(void *id)
{
	waiter = gettid();
	REQUIRE(!rdma_destroy_id(id));
	destroyed = true;
	return NULL;
}

static pthread_t start_waiter(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	waiter = 0;
	REQUIRE(!pthread_create(&thread, NULL, function, argument));
	while (!waiter)
		usleep(1000);
	return thread;
}

/* librdmacm frees an id only after all its reported events are acknowledged. */
SCENARIO(acknowledgements)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct rdma_cm_event *event;
	pthread_t thread;

	connect_pair(listener);
	send_request(new_channel(), NULL);
	REQUIRE(!rdma_get_cm_event(listener->channel, &event));
	thread = start_waiter(destroy_id, listener);
	wait_for_state(waiter, ASLEEP);
	round_trip();
	REQUIRE(!destroyed);
	rdma_ack_cm_event(event);
	REQUIRE(!pthread_join(thread, NULL));
}

static void *confirm_later(void *client)
{
	struct rdma_cm_id *id = client;
	struct rdma_cm_event *event;

	REQUIRE(!rdma_get_cm_event(id->channel, &event));
	rdma_ack_cm_event(event);
	REQUIRE(!rdma_establish(id));
	return NULL;
}

SCENARIO(synchronous)
{
	struct rdma_cm_id *listener = new_listener(NULL);
	struct rdma_cm_id *client = send_request(new_channel(), "hello"), *server;
	pthread_t thread;

	SHOW(rdma_get_request(listener, &server));
	show_event(server->event);
	show_route(server);
	SHOW(rdma_destroy_id(new_id(NULL, RDMA_PS_TCP)));
	REQUIRE(!pthread_create(&thread, NULL, confirm_later, client));
	SHOW(rdma_accept(server, parameters(NULL)));
	show_event(server->event);
	REQUIRE(!pthread_join(thread, NULL));

	REQUIRE(!rdma_disconnect(client));
	SHOW(rdma_disconnect(server));
	show_event(server->event);
	SHOW(rdma_destroy_id(server));
	SHOW(rdma_destroy_id(listener));
}

static _Atomic int established;

static void *serve(void *channel)
{
	struct rdma_cm_event *event;

	waiter = gettid();
	while (!rdma_get_cm_event(channel, &event)) {
		struct rdma_cm_event seen = *event;

		rdma_ack_cm_event(event);
		if (seen.event == RDMA_CM_EVENT_CONNECT_REQUEST)
			REQUIRE(!rdma_accept(seen.id, parameters(NULL)));
		if (seen.event == RDMA_CM_EVENT_ESTABLISHED)
			established++;
		if (seen.event == RDMA_CM_EVENT_DISCONNECTED)
			REQUIRE(!rdma_destroy_id(seen.id));
	}
	err(1, "rdma_get_cm_event");
}

static void connect_many(void)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *clients[MANY_CONNECTIONS];

	for (int i = 0; i < MANY_CONNECTIONS; i++)
		clients[i] = resolve(new_id(channel, RDMA_PS_TCP), host, port);
	for (int i = 0; i < MANY_CONNECTIONS; i++)
		REQUIRE(!rdma_connect(clients[i], parameters(NULL)));
	for (int i = 0; i < MANY_CONNECTIONS; i++) {
		struct rdma_cm_event *event;

		REQUIRE(!rdma_get_cm_event(channel, &event));
		REQUIRE(event->event == RDMA_CM_EVENT_CONNECT_RESPONSE);
		REQUIRE(!rdma_establish(event->id));
		rdma_ack_cm_event(event);
	}
	while (established < MANY_CONNECTIONS)
		usleep(1000);
}

/* The threads wait from before the listen, and are cancelled in the end. */
SCENARIO(threads)
{
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *listener;
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++) {
		threads[i] = start_waiter(serve, channel);
		wait_for_state(waiter, ASLEEP);
	}
	listener = new_listener(channel);
	connect_many();
	for (int i = 0; i < THREADS; i++)
		REQUIRE(!pthread_cancel(threads[i]) && !pthread_join(threads[i], NULL));
	REQUIRE(established == MANY_CONNECTIONS);
	connect_pair(listener);
}

SCENARIO(descriptor_limit)
{
	struct rlimit limit = { MANY_CONNECTIONS / 2, 1024 };
	pthread_t thread;

	REQUIRE(!setrlimit(RLIMIT_NOFILE, &limit));
	thread = start_waiter(serve, new_listener(new_channel())->channel);
	connect_many();
	REQUIRE(!pthread_cancel(thread) && !pthread_join(thread, NULL));
}

/* Returns a connected id, or prints what prevented that. */
static struct rdma_cm_id *try_to_connect(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);
	struct rdma_cm_event *event;

	if (rdma_resolve_route(resolve_address(id, NULL, host, port), PATIENCE_MS)) {
		printf("refused: %s\n", strerror(errno));
		rdma_destroy_id(id);
		return NULL;
	}
	expect(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	REQUIRE(!rdma_connect(id, parameters(NULL)));
	REQUIRE(!rdma_get_cm_event(channel, &event));
	if (event->event == RDMA_CM_EVENT_CONNECT_RESPONSE) {
		REQUIRE(!rdma_establish(id));
	} else {
		printf("refused: %s %d\n", rdma_event_str(event->event), event->status);
		id = NULL;
	}
	rdma_ack_cm_event(event);
	return id;
}

/* The side that $LIMITED names runs out of descriptors, which rdma_cm's never would. */
SCENARIO(hard_limit)
{
	struct rlimit limit = { MANY_CONNECTIONS / 2, MANY_CONNECTIONS / 2 };
	struct rdma_event_channel *channel;
	struct rdma_cm_id *first;
	pid_t server = fork();

	if (!strcmp(getenv("LIMITED") ?: "", server ? "client" : "server"))
		REQUIRE(!setrlimit(RLIMIT_NOFILE, &limit));
	channel = new_channel();
	if (!server) {
		next_qp_num += 0x1000;
		new_listener(channel);
		REQUIRE(!prctl(PR_SET_PDEATHSIG, SIGKILL) && !raise(SIGSTOP));
		serve(channel);
	}
	REQUIRE(waitpid(server, NULL, WUNTRACED) == server && !kill(server, SIGCONT));
	first = try_to_connect(channel);
	for (int count = 0; try_to_connect(channel); count++)
		REQUIRE(count < MANY_CONNECTIONS);
	REQUIRE(first && !try_to_connect(channel));
	REQUIRE(!rdma_destroy_id(first) && try_to_connect(channel));
}
