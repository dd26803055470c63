// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Floods of requests from a peer that never answers. CMF_FLOOD sets their length.
 *
 * vm: timeout=600
 */
#include <signal.h>
#include <sys/wait.h>

#include "limits/meters.h"
#include "limits/raw_peer.h"
#include "module/members.h"

#define QUICK_FLOOD	128
/* Long enough to show a leak of a sixth of each request */
#define LONG_FLOOD	4096
#define BACKLOG		16
#define FLOODED_RANK	0
#define OTHER_RANK	1
#define UNANSWERED	32
/* For whatever else the guest does. It is the cost of about 15 requests. */
#define NOISE_BYTES	(48 * 1024L)
/* The same for all caches together, where only a long flood would show a leak */
#define SLAB_NOISE_BYTES (2048 * 1024L)

static void add_stopped_listener(struct cmf_listen_args args)
{
	pid_t child = start_taker(listen_with(args));

	ck_assert_int_eq(kill(child, SIGSTOP), 0);
	ck_assert_int_eq(waitpid(child, NULL, WUNTRACED), child);
}

static void add_holder(struct cmf_listen_args args)
{
	hold_with(with_hold(args, UINT32_MAX));
}

static const struct flood {
	const char *name;
	void (*prepare)(struct cmf_listen_args args);
	bool datagram;
	uint8_t header_version;
	enum cmf_cause cause;
} floods[] = {
	{ "a stopped listener", add_stopped_listener, .cause = CMF_CAUSE_QUEUE_FULL },
	{ "no listener", .cause = CMF_CAUSE_NO_MATCH },
	{ "a holder", add_holder, .cause = CMF_CAUSE_QUEUE_FULL },
	{ "a port, with bad headers", .header_version = 1, .cause = CMF_CAUSE_BAD_HEADER },
	{ "no datagram listener", .datagram = true, .cause = CMF_CAUSE_NO_MATCH },
};

/* Returns the flood's request. The service also has @bystander, a listener of another rank. */
static struct raw_request prepare_flood(const struct flood *flood, const struct raw_peer *peer,
					int *bystander)
{
	uint64_t service = flood->datagram ? unique_udp_service() : unique_port_service();
	struct raw_request request = raw_request(peer, service, FLOODED_RANK);

	*bystander = listen_to_rank(service, OTHER_RANK);
	if (flood->prepare)
		flood->prepare(with_backlog(rank_args(service, FLOODED_RANK), BACKLOG));
	request.header.version = flood->header_version;
	return request;
}

/* Frees come a moment late, through work items and RCU. */
static void wait_for_memory(long (*used)(void), long most)
{
	int64_t since = now_ms();
	long excess;

	while ((excess = used() - most) > 0)
		ck_assert_msg(keep_waiting(since), "the kernel keeps %ld bytes too many", excess);
}

/* A third each stay queued, are taken, and are accepted and closed. */
TEST(a_peer_that_vanishes_costs_nothing_after_the_deadline)
{
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);
	struct raw_peer peer = raw_peer_local();
	long baseline = request_bytes();
	int taken[UNANSWERED];

	set_module_parameter("deadline", 5);
	for (int i = 0; i < UNANSWERED; i++) {
		int accepted;

		raw_fill(&peer, service, 2);
		taken[i] = take(listener);
		accepted = take(listener);
		accept_request(accepted);
		close(accepted);
	}
	raw_fill(&peer, service, UNANSWERED);

	for (int i = 0; i < UNANSWERED; i++) {
		ck_assert_uint_eq(expect_last_event(taken[i], CMF_EVENT_FAILED).error, ETIMEDOUT);
		close(taken[i]);
	}
	wait_for_refused(service, CMF_CAUSE_DEADLINE, UNANSWERED);
	ck_assert_uint_eq(service_info(service).waiting, 0);
	wait_for_memory(request_bytes, baseline + NOISE_BYTES);
}

TEST_FULL(a_flood_takes_no_memory_beyond_the_backlog_and_logs_nothing, ARRAY_SIZE(floods),
	  LONG_TIMEOUT)
{
	const struct flood *flood = &floods[_i];
	unsigned int count = setting("CMF_FLOOD", QUICK_FLOOD);
	unsigned int kept = flood->prepare ? BACKLOG : 0;
	struct raw_peer peer = raw_peer_local();
	struct cmf_service_info info;
	struct raw_request request;
	int bystander, log;
	long baseline;

	request = prepare_flood(flood, &peer, &bystander);
	log = watch_kernel_log();
	raw_flood(&peer, &request, BACKLOG);
	baseline = request_bytes();
	raw_flood(&peer, &request, count);
	wait_for_memory(request_bytes, baseline + NOISE_BYTES);

	info = service_info(request.service);
	ck_assert_uint_eq(info.waiting, kept);
	ck_assert_uint_eq(info.refused[flood->cause], BACKLOG + count - kept);
	ck_assert_int_eq(poll_now(bystander), 0);
	assert_kernel_log_quiet(log);
}

TEST_FULL(a_long_flood_leaves_nothing_in_any_cache, ARRAY_SIZE(floods), LONG_TIMEOUT)
{
	struct raw_peer peer = raw_peer_local();
	struct raw_request request;
	int bystander;
	long baseline;

	if (!strcmp(getenv("VM_KERNEL") ?: "", "debug"))
		test_skip("KASAN holds freed memory back");

	request = prepare_flood(&floods[_i], &peer, &bystander);
	raw_flood(&peer, &request, BACKLOG);
	baseline = slab_bytes();
	raw_flood(&peer, &request, setting("CMF_FLOOD", LONG_FLOOD));
	wait_for_memory(slab_bytes, baseline + SLAB_NOISE_BYTES);
}

static void assert_stock_server_serves(struct stock *server, uint64_t service)
{
	struct stock *client = stock_connect(service, NULL, 0);
	struct stock *conn = stock_take(server);

	stock_accept(conn, false, "served");
	stock_establish(client);
	stock_expect(conn, RDMA_CM_EVENT_ESTABLISHED);
}

/* The first two floods, without an end */
TEST_LOOP(others_are_served_during_a_flood, 2)
{
	uint64_t stock_service = unique_port_service();
	struct stock *server = stock_listen(stock_service, guest_address());
	struct raw_peer peer = raw_peer_local();
	struct raw_request request;
	struct stock *client;
	int bystander;
	pid_t flooder;

	ck_assert_ptr_nonnull(server);
	request = prepare_flood(&floods[_i], &peer, &bystander);
	flooder = fork_child();
	if (!flooder) {
		raw_flood(&peer, &request, UINT32_MAX);
		_exit(EXIT_FAILURE);
	}
	wait_for_refused(request.service, floods[_i].cause, 1);

	assert_stock_server_serves(server, stock_service);
	client = stock_connect_rank(request.service, OTHER_RANK);
	establish_stock(take_rank(bystander, OTHER_RANK), client);
	kill_child(flooder);
}
