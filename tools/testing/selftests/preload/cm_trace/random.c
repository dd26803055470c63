// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Seeded random calls and faults on a few ids and two channels. It has no model of what should
 * happen: it prints each result, event, wake-up and whether a channel is readable, and a run on
 * stock rdma_cm is the judge. CMF_SEED and CMF_ROUNDS choose the sequences.
 *
 * It steers around the manual's differences, each in one place that says "differs".
 */
#include <fcntl.h>
#include <sys/epoll.h>

#include "trace.h"

#define CHANNELS	2
#define LISTENERS	2
#define CLIENTS		5
#define SLOTS		(LISTENERS + 3 * CLIENTS)
#define STEPS		450
/* No message is repeated and no time-wait ends during a run, so the clock decides nothing. */
#define LONG_ACK_TIMEOUT 27

enum stage { NEW, RESOLVING, ROUTING, CONNECTING, REPLIED, OFFERED, ANSWERED, CONNECTED, ENDING };

struct slot {
	struct rdma_cm_id *id;
	enum stage stage;
	/* A client's listener */
	unsigned int server;
	uint32_t qp_num;
	uint32_t peer_qp_num;
};

static struct rdma_event_channel *channels[CHANNELS];
static int edge_sets[CHANNELS];
static struct slot slots[SLOTS];
static const char *hosts[LISTENERS];
/* Earlier runs' numbers are still in time-wait. */
static uint32_t first_qp_num;

static unsigned int below(unsigned int limit)
{
	return random() % limit;
}

static unsigned int setting(const char *name)
{
	return strtoul(getenv(name) ?: "1", NULL, 10);
}

static void wait_until_alone(void)
{
	char line[64];
	int fd;

	do {
		fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
		memset(line, 0, sizeof(line));
		REQUIRE(read(fd, line, sizeof(line) - 1) > 0);
		close(fd);
	} while (!strstr(line, " 1/") && !usleep(200));
}

/* Until the kernel has nothing left to do. ib_mad cancels a send at the next tick. */
static void settle(int cancels)
{
	wait_until_alone();
	for (; cancels; cancels--) {
		usleep(9000);
		wait_until_alone();
	}
}

static void show_channels(bool with_edges)
{
	for (int i = 0; i < CHANNELS; i++) {
		struct epoll_event edge;
		int edges = epoll_wait(edge_sets[i], &edge, 1, 0);

		printf("  channel %d:%s%s", i, readable(channels[i]->fd, 0) ? " readable" : "",
		       edges && with_edges ? " edge" : "");
	}
	putchar('\n');
}

static void report(const struct slot *slot, const char *call, int failed, int cancels)
{
	printf("%td %s: %s", slot - slots, call, failed ? strerror(errno) : "ok");
	settle(cancels);
	/* Differs: a listener or an id that joins a channel may wake it once more. */
	show_channels(strcmp(call, "listen") != 0 && strcmp(call, "migrate") != 0);
}

static struct slot *free_slot(int first, int end)
{
	for (int i = first; i < end; i++)
		if (!slots[i].id)
			return &slots[i];
	return NULL;
}

static struct slot *owner_of(uint32_t qp_num)
{
	for (int i = 0; i < SLOTS; i++)
		if (slots[i].id && slots[i].qp_num == qp_num)
			return &slots[i];
	return NULL;
}

static void note_request(struct rdma_cm_id *id, uint32_t qp_num)
{
	struct slot *slot = free_slot(LISTENERS + CLIENTS, SLOTS), *client = owner_of(qp_num);

	if (client)
		printf("  from its port: %d\n",
		       rdma_get_dst_port(id) == rdma_get_src_port(client->id));
	if (slot) {
		*slot = (struct slot){ .id = id, .stage = OFFERED, .peer_qp_num = qp_num };
		id->context = slot;
		show_route(id);
	} else {
		REQUIRE(!rdma_destroy_id(id));
		settle(1);
	}
}

static bool read_event(int channel)
{
	struct rdma_cm_event *event, copy;
	struct slot *slot;
	uint32_t qp_num;

	if (rdma_get_cm_event(channels[channel], &event)) {
		printf("channel %d: %s\n", channel, strerror(errno));
		return false;
	}
	copy = *event;
	slot = event->id->context;
	qp_num = copy.param.conn.qp_num;
	copy.param.conn.qp_num = qp_num ? qp_num - first_qp_num : 0;
	printf("channel %d, %td: ", channel, slot - slots);
	show_event(&copy);
	REQUIRE(!rdma_ack_cm_event(event));

	if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		note_request(copy.id, qp_num);
	} else if (copy.event == RDMA_CM_EVENT_CONNECT_RESPONSE) {
		slot->stage = REPLIED;
		slot->peer_qp_num = qp_num;
	} else if (copy.event == RDMA_CM_EVENT_ESTABLISHED) {
		slot->stage = MAX(slot->stage, CONNECTED);
	} else if (copy.event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		show_path(copy.id->route.path_rec);
	} else if (copy.event != RDMA_CM_EVENT_ADDR_RESOLVED) {
		slot->stage = ENDING;
	}
	return true;
}

static void drain(void)
{
	for (int i = 0; i < CHANNELS; i++)
		while (read_event(i))
			;
}

static bool is_client(const struct slot *slot)
{
	return slot >= slots + LISTENERS && slot < slots + LISTENERS + CLIENTS;
}

static void create(struct slot *slot)
{
	uint8_t timeout = LONG_ACK_TIMEOUT;

	*slot = (struct slot){ .id = new_id(channels[below(CHANNELS)], RDMA_PS_TCP) };
	slot->id->context = slot;
	REQUIRE(!rdma_set_option(slot->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
				 sizeof(timeout)));
}

/*
 * Differs: a request whose client has gone is not delivered. And when rdma_cm drops or moves
 * the unread events of its own ids, later ones may pass ours.
 */
static void drain_before_leaving(const struct slot *slot)
{
	if (is_client(slot))
		drain();
}

static void destroy(struct slot *slot)
{
	drain_before_leaving(slot);
	report(slot, "destroy", rdma_destroy_id(slot->id), 1);
	slot->id = NULL;
}

static void migrate(struct slot *slot)
{
	/* Differs: rdma_cm loses the unread requests of a listener that migrates. */
	if (slot < slots + LISTENERS)
		drain();
	drain_before_leaving(slot);
	report(slot, "migrate",
	       rdma_migrate_id(slot->id, channels[slot->id->channel == channels[0]]), 0);
}

static void start_listening(struct slot *slot)
{
	create(slot);
	REQUIRE(!rdma_bind_addr(slot->id, address_of(hosts[slot - slots], port)));
	report(slot, "listen", rdma_listen(slot->id, 0), 0);
}

static void resolve_somewhere(struct slot *slot)
{
	static const char *const odd_sources[] = { "127.0.0.1", "0.0.0.0" };
	unsigned int choice = below(20), server = below(LISTENERS);
	struct sockaddr_storage from;
	int failed;

	/* Differs: that rdma_cm forgets the destination as it refuses a second one. */
	if (slot->stage != NEW && on_linux_5_10())
		return;
	memcpy(&from, address_of(choice < LISTENERS ? hosts[choice] : odd_sources[choice % 2], 0),
	       sizeof(from));
	failed = rdma_resolve_addr(slot->id, choice < 4 ? (struct sockaddr *)&from : NULL,
				   address_of(hosts[server], choice == 4 ? 0 : port), PATIENCE_MS);
	report(slot, "resolve_addr", failed, 0);
	if (!failed)
		slot->server = server;
	slot->stage = MAX(slot->stage, RESOLVING);
}

static void find_route(struct slot *slot)
{
	int failed = rdma_resolve_route(slot->id, PATIENCE_MS);

	report(slot, "resolve_route", failed, 0);
	if (!failed)
		slot->stage = ROUTING;
}

/* Now and then that of a live connection, which ib_cm then ends as stale */
static uint32_t choose_qp_num(void)
{
	const struct slot *other = &slots[LISTENERS + below(CLIENTS)];
	const struct slot *peer = owner_of(other->peer_qp_num);

	if (!below(3) && other->id && other->stage == CONNECTED && peer && peer->stage == CONNECTED)
		return other->qp_num;
	return next_qp_num++;
}

static struct rdma_conn_param *random_parameters(unsigned int room)
{
	static char data[256];
	struct rdma_conn_param *param = parameters(NULL);

	memset(data, 'a' + (int)below(26), sizeof(data));
	param->private_data = data;
	param->private_data_len = below(20) ? below(room + 1) : room + 1;
	param->retry_count = below(10);
	param->rnr_retry_count = below(10);
	param->initiator_depth = below(4);
	param->responder_resources = below(4);
	return param;
}

static void call_server(struct slot *slot)
{
	struct rdma_conn_param *param = random_parameters(56);
	int failed;

	/* Differs: we give reason 8 and not 28 if the port has no listener for these addresses. */
	if ((!slots[slot->server].id && slots[!slot->server].id) ||
	    slot->id->route.addr.src_sin.sin_addr.s_addr == htonl(INADDR_LOOPBACK))
		return;
	param->qp_num = choose_qp_num();
	failed = rdma_connect(slot->id, param);
	report(slot, "connect", failed, 3);
	if (!failed) {
		slot->qp_num = owner_of(param->qp_num) ? 0 : param->qp_num;
		slot->stage = CONNECTING;
	}
}

static void answer_request(struct slot *slot)
{
	struct rdma_conn_param *param = random_parameters(196);

	slot->qp_num = param->qp_num;
	slot->stage = ANSWERED;
	if (below(5))
		report(slot, "accept", rdma_accept(slot->id, param), 1);
	else
		report(slot, "reject", rdma_reject(slot->id, "no", below(3)), 3);
}

static void answer_reply(struct slot *slot)
{
	slot->stage = CONNECTED;
	if (below(6))
		report(slot, "establish", rdma_establish(slot->id), 0);
	else
		report(slot, "reject", rdma_reject(slot->id, "no", below(3)), 0);
}

static void disconnect(struct slot *slot)
{
	const struct slot *peer = owner_of(slot->peer_qp_num);

	report(slot, "disconnect", rdma_disconnect(slot->id), 0);
	if (slot->stage == CONNECTED || (peer && peer->stage == CONNECTED))
		slot->qp_num = 0;
}

static void ask_for_attributes(struct slot *slot)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT + below(3) };
	int mask;

	printf("state %d of ", attr.qp_state);
	report(slot, "init_qp_attr", rdma_init_qp_attr(slot->id, &attr, &mask), 0);
}

static void go_on(struct slot *slot)
{
	static void (*const next[])(struct slot *) = {
		[NEW] = resolve_somewhere, [RESOLVING] = find_route, [ROUTING] = call_server,
		[REPLIED] = answer_reply, [OFFERED] = answer_request, [ENDING] = disconnect,
	};

	if (slot->stage == ENDING && below(2))
		destroy(slot);
	else if (next[slot->stage])
		next[slot->stage](slot);
}

static void step(void)
{
	static void (*const at_any_time[])(struct slot *) = {
		disconnect, disconnect, disconnect, ask_for_attributes, ask_for_attributes,
		migrate, destroy, resolve_somewhere, find_route,
	};
	struct slot *slot = &slots[below(below(2) ? LISTENERS + CLIENTS : SLOTS)];
	bool listens = slot < slots + LISTENERS;

	if (!below(3))
		read_event((int)below(CHANNELS));
	else if (!slot->id && listens)
		start_listening(slot);
	else if (!slot->id && is_client(slot))
		create(slot);
	else if (slot->id && listens && !below(10))
		(below(2) ? destroy : migrate)(slot);
	else if (slot->id && !listens && !slot->id->verbs && slot->stage != NEW)
		/* librdmacm itself crashes on most calls until it has read the address. */
		(below(4) ? ask_for_attributes : destroy)(slot);
	else if (slot->id && !listens && slot->id->verbs && !below(5))
		at_any_time[below(sizeof(at_any_time) / sizeof(*at_any_time))](slot);
	else if (slot->id && !listens)
		go_on(slot);
}

static void play_round(unsigned int seed)
{
	printf("seed %u\n", seed);
	srandom(seed);
	/* Differs: in a job, a client waits for a port that has never had a listener. */
	for (int i = 0; i < LISTENERS; i++)
		start_listening(&slots[i]);
	for (int i = 0; i < STEPS; i++)
		step();
	for (int i = SLOTS - 1; i >= 0; i--)
		if (slots[i].id)
			destroy(&slots[i]);
}

SCENARIO(random)
{
	hosts[0] = host;
	hosts[1] = getenv("VM_ADDR2");
	first_qp_num = (uint32_t)getpid() % 0xf0 << 16;
	next_qp_num = first_qp_num + 1;
	for (int i = 0; i < CHANNELS; i++) {
		struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

		channels[i] = new_channel();
		edge_sets[i] = epoll_create1(EPOLL_CLOEXEC);
		REQUIRE(!fcntl(channels[i]->fd, F_SETFL, O_NONBLOCK));
		REQUIRE(!epoll_ctl(edge_sets[i], EPOLL_CTL_ADD, channels[i]->fd, &wanted));
	}
	for (unsigned int round = 0; round < setting("CMF_ROUNDS"); round++)
		play_round(setting("CMF_SEED") + round);
}
