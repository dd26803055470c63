// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fails each allocation and each copy of a call in turn. "make stress" looks for leaks. */
// vm: cpus=1 kernels=debug timeout=900
#include "../stress/faults.h"
#include "storage/clients.h"

#define RANK 7

/* A case whose body is one trial */
#define SWEEP(name)			\
	static void name##_trial(void);	\
	TEST(name)			\
	{				\
		sweep(name##_trial);	\
	}				\
	static void name##_trial(void)

TEST_FIXTURE(faults_set_up, faults_tear_down);

static void close_link(const struct link *link)
{
	close(link->outgoing);
	close(link->incoming);
	close(link->listener);
	ck_assert(!service_exists(link->service));
}

SWEEP(open)
{
	int blank = with_fault(cmf_open(0));

	if (!failed_cleanly(blank))
		close(blank);
}

/* After a failure the endpoint is still blank, and the port free. */
static void open_service_with(unsigned long command)
{
	struct cmf_listen_args args = rank_args(unique_port_service(), RANK);
	int endpoint = cmf_open(O_NONBLOCK);

	if (failed_cleanly(with_fault(try_ioctl(endpoint, command, &args)))) {
		ck_assert(!service_exists(args.service_id));
		ck_assert_int_eq(try_ioctl(endpoint, command, &args), 0);
	}
	ck_assert_uint_eq(service_info(args.service_id).filters, 1);
	close(endpoint);
}

SWEEP(listen)
{
	open_service_with(CMF_IOC_LISTEN);
}

SWEEP(hold)
{
	open_service_with(CMF_IOC_HOLD);
}

static uint64_t held_service;

static void collect_trial(void)
{
	struct cmf_listen_args args = rank_args(held_service, RANK);
	int listener = with_fault(cmf_listen(&args, O_NONBLOCK));

	if (!failed_cleanly(listener)) {
		ck_assert_int_eq(poll_now(listener), POLLIN);
		close(listener);
	}
	ck_assert_uint_eq(service_info(held_service).waiting, 1);
}

TEST(listen_to_a_parked_request)
{
	int outgoing;

	held_service = unique_job_service();
	hold_with(catch_all_args(held_service));
	outgoing = connect_and_queue(held_service, RANK);

	sweep(collect_trial);
	establish(take_rank(listen_to_rank(held_service, RANK), RANK), outgoing);
}

SWEEP(take)
{
	struct link link = link_at(STAGE_QUEUED);
	struct cmf_request request;

	link.incoming = with_fault(cmf_take(link.listener, &request, CMF_CONN_NONBLOCK));
	if (failed_cleanly(link.incoming)) {
		/* The failed take must not count as the one that may be abandoned. */
		close(take(link.listener));
		link.incoming = take(link.listener);
	}
	establish(link.incoming, link.outgoing);
	close_link(&link);
}

SWEEP(accept)
{
	struct cmf_message reply = fake_message(NULL, 0);
	struct link link = link_at(STAGE_TAKEN);

	if (failed_cleanly(with_fault(cmf_accept(link.incoming, &reply))))
		accept_request(link.incoming);
	expect_event(link.outgoing, CMF_EVENT_REPLY);
	close_link(&link);
}

SWEEP(confirm)
{
	struct link link = link_at(STAGE_REPLIED);

	if (failed_cleanly(with_fault(cmf_confirm(link.outgoing))))
		ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	expect_event(link.incoming, CMF_EVENT_ESTABLISHED);
	close_link(&link);
}

SWEEP(event)
{
	struct link link = link_at(STAGE_TAKEN);
	struct cmf_event event;

	reject_request(link.incoming);
	wait_readable(link.outgoing);
	if (failed_cleanly(with_fault(cmf_event(link.outgoing, &event))))
		event = expect_last_event(link.outgoing, CMF_EVENT_REJECTED);
	ck_assert_uint_eq(event.reason, CMF_REASON_CONSUMER);
	close_link(&link);
}

SWEEP(channel)
{
	struct cmf_channel_args args = {
		.size = sizeof(args),
		.rdma_cm = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK),
	};
	int channel = cmf_open(0);

	if (failed_cleanly(with_fault(cmf_ioctl(channel, CMF_IOC_CHANNEL, &args))))
		ck_assert_int_eq(cmf_ioctl(channel, CMF_IOC_CHANNEL, &args), 0);
	close(args.rdma_cm);
	close(channel);
}

SWEEP(attach)
{
	struct cmf_attach_args args = { .size = sizeof(args), .channel = open_channel() };
	struct link link = link_at(STAGE_QUEUED);

	if (failed_cleanly(with_fault(cmf_ioctl(link.listener, CMF_IOC_ATTACH, &args))))
		attach(link.listener, args.channel, 0, 0);
	ck_assert_int_eq(poll_now(args.channel), POLLIN);
	close(args.channel);
	close_link(&link);
}

static struct link rejected[MAX_TRIALS];

static void reject_trial(void)
{
	struct link link = link_at(STAGE_TAKEN);

	if (failed_cleanly(with_fault(cmf_reject(link.incoming, 0, NULL, 0))))
		reject_request(link.incoming);
	rejected[sweep_position] = link;
}

/* A reject that could not be sent answers the client's next try, seconds later. */
TEST(reject)
{
	sweep(reject_trial);
	for (unsigned int i = 1; i <= sweep_position; i++) {
		expect_rejected(rejected[i].outgoing, CMF_REASON_CONSUMER);
		ck_assert_uint_eq(service_info(rejected[i].service).taken, 1);
		ck_assert_int_eq(poll_now(rejected[i].listener), 0);
	}
}

static void resolve_trial(void)
{
	struct cmf_resolve_args args = resolve_args(held_service ?: unique_port_service(),
						    guest_address());
	int conn = with_fault(cmf_resolve(&args, 0));
	struct cmf_event event;

	if (failed_cleanly(conn))
		return;
	ck_assert_int_eq(cmf_event(conn, &event), 0);
	/* Routing has a word of its own for a lack of memory. */
	ck_assert_msg(event.type == CMF_EVENT_RESOLVED || event.error == ENOBUFS,
		      "fault %u gave event %u with: %s", sweep_position, event.type,
		      strerror(event.error));
	close(conn);
}

/* With nothing known, with the address known, and with the path known too */
TEST_LOOP(resolve, 3)
{
	struct cmf_resolve_args args = resolve_args(unique_port_service(), guest_address());
	struct cmf_cache_info before;

	if (_i)
		close(resolve_with(args));
	else
		set_module_parameter("cache_time", 0);
	held_service = _i == 2 ? args.service_id : 0;

	before = cache_info();
	sweep(resolve_trial);
	if (on_infiniband()) {
		ck_assert_int_eq(cache_info().path_hits > before.path_hits, _i == 2);
		ck_assert_int_eq(cache_info().path_misses > before.path_misses, _i != 2);
	}
}

SWEEP(connect)
{
	struct cmf_message request = fake_message(NULL, 0);
	struct link link = link_at(STAGE_RESOLVED);
	int result = with_fault(cmf_connect(link.outgoing, &request));

	if (result == -ECONNRESET) {
		ck_assert_uint_ne(expect_last_event(link.outgoing, CMF_EVENT_FAILED).error, 0);
		ck_assert_uint_eq(service_info(link.service).arrived, 0);
	} else {
		if (failed_cleanly(result))
			send_request(link.outgoing, NULL, 0);
		link.incoming = take(link.listener);
		establish(link.incoming, link.outgoing);
	}
	close_link(&link);
}

static struct link disconnected[MAX_TRIALS];

static void disconnect_trial(void)
{
	struct link link = link_at(STAGE_ESTABLISHED);

	if (failed_cleanly(with_fault(cmf_disconnect(link.outgoing, NULL, 0))))
		ck_assert_int_eq(cmf_disconnect(link.outgoing, NULL, 0), 0);
	disconnected[sweep_position] = link;
}

/* Either the peer is told, or the caller learns that it was not. */
TEST(disconnect)
{
	sweep(disconnect_trial);
	for (unsigned int i = 1; i <= sweep_position; i++) {
		const struct link *link = &disconnected[i];
		struct cmf_event last = expect_last_event(link->outgoing, CMF_EVENT_DISCONNECTED);

		if (last.error == ECONNABORTED)
			ck_assert_int_eq(cmf_disconnect(link->incoming, NULL, 0), 0);
		else
			ck_assert_uint_eq(last.error, 0);
		expect_last_event(link->incoming, CMF_EVENT_DISCONNECTED);
	}
}

static enum stage closing_stage;

static int close_all(const struct link *link)
{
	return close(link->incoming) | close(link->outgoing) | close(link->listener);
}

static void close_trial(void)
{
	struct link link = link_at(closing_stage);

	ck_assert_int_eq(with_fault(close_all(&link)), 0);
	ck_assert_int_eq(try_listen(catch_all_args(link.service)), 0);
}

TEST(close)
{
	for (closing_stage = STAGE_TAKEN; closing_stage <= STAGE_ESTABLISHED; closing_stage++)
		sweep(close_trial);
}

SWEEP(answer_a_datagram_request)
{
	uint64_t service = cmf_udp_service(unique_port());
	struct cmf_message reply = fake_message(NULL, 0);
	int listener = listen_to_all(service);
	struct stock *client = stock_connect_rank(service, RANK);
	int conn = take(listener);

	if (failed_cleanly(with_fault(cmf_accept(conn, &reply))))
		accept_request(conn);
	stock_expect(client, RDMA_CM_EVENT_ESTABLISHED);
	stock_close(client);
	close(conn);
	close(listener);
}

/* For calls that any endpoint takes. */
static bool asking_works(unsigned long command, void *args)
{
	int blank = cmf_open(0);
	bool failed = failed_cleanly(with_fault(try_ioctl(blank, command, args)));

	close(blank);
	return !failed;
}

SWEEP(list)
{
	struct link link = link_at(STAGE_RESOLVED);
	struct cmf_member_info member = {};
	struct cmf_list_args args = list_args(link.service, &member, sizeof(member), 1);

	if (asking_works(CMF_IOC_LIST_MEMBERS, &args))
		ck_assert_int_eq(member.pid, getpid());
}

SWEEP(list_connections)
{
	struct link link = link_at(STAGE_ESTABLISHED);
	struct cmf_connection_info conn = {};
	struct cmf_list_args args = list_args(link.service, &conn, sizeof(conn), 1);

	if (asking_works(CMF_IOC_LIST_CONNECTIONS, &args))
		ck_assert_int_eq(conn.pid, getpid());
}

SWEEP(totals)
{
	struct cmf_totals totals = { .size = sizeof(totals) };

	link_at(STAGE_QUEUED);
	if (asking_works(CMF_IOC_TOTALS, &totals))
		ck_assert_uint_gt(totals.arrived, 0);
}

SWEEP(pause)
{
	struct link link = link_at(STAGE_QUEUED);
	int holder = hold_with(catch_all_args(link.service));
	bool failed = failed_cleanly(with_fault(cmf_pause(holder, link.service, 0, 1, 0)));

	ck_assert_int_eq(poll_now(link.listener), failed ? POLLIN : 0);
	ck_assert_uint_eq(service_info(link.service).waiting, 1);
	close(holder);
	close_link(&link);
}

SWEEP(monitor)
{
	struct cmf_monitor_args args = { .size = sizeof(args) };
	int endpoint = cmf_open(O_NONBLOCK);

	if (failed_cleanly(with_fault(try_ioctl(endpoint, CMF_IOC_MONITOR, &args))))
		ck_assert_int_eq(try_ioctl(endpoint, CMF_IOC_MONITOR, &args), 0);
	close(listen_to_all(unique_job_service()));
	ck_assert_int_eq(poll_now(endpoint), POLLIN);
	close(endpoint);
}

SWEEP(notice)
{
	int monitor = cmf_monitor(0, O_NONBLOCK);
	struct cmf_notice notice;

	close(listen_to_all(unique_job_service()));
	if (failed_cleanly(with_fault(cmf_notice(monitor, &notice, sizeof(notice)))))
		ck_assert_int_eq(cmf_notice(monitor, &notice, sizeof(notice)), 0);
	ck_assert_uint_eq(notice.type, CMF_NOTICE_JOINED);
	close(monitor);
}

/* After a failure the old rules stand, or the port and its address are free. */
static void guard_with(bool is_open)
{
	struct cmf_prefix prefixes[] = { prefix_of("10.0.0.0/8", true), prefix_of("::/0", true) };
	struct cmf_guard_args args = {
		.service_id = unique_port_service(),
		.address = parse_address(guest_address()),
		.prefixes = (uintptr_t)prefixes,
		.count = 1,
	};
	int first = is_open ? cmf_guard(&args) : -1, second;

	args.count++;
	second = with_fault(cmf_guard(&args));
	if (failed_cleanly(second) && !is_open)
		ck_assert(!service_exists(args.service_id));
	else
		ck_assert_uint_eq(service_info(args.service_id).denied, second < 0 ? 1 : 2);
	close(first);
	close(second);
	ck_assert(!service_exists(args.service_id));
}

SWEEP(guard)
{
	guard_with(false);
}

SWEEP(replace_rules)
{
	guard_with(true);
}

SWEEP(listen_as_a_tenant)
{
	struct cmf_listen_args args = catch_all_args(unique_port_service());
	struct cmf_listen_args own = at_address(args, guest_second_address());
	int neighbour = as_user(OWNER, listen_with(at_address(args, guest_address()))), listener;

	own.flags = CMF_LISTEN_MINE;
	listener = with_fault(cmf_listen(&own, 0));
	ck_assert_int_eq(as_user(OWNER, try_listen(args)), failed_cleanly(listener) ? 0 : -EACCES);
	close(listener);
	close(neighbour);
}

/* The request is served even if there was no memory to bind its client. */
SWEEP(bind_a_parked_client)
{
	struct link link = { .service = unique_port_service() };
	struct cmf_listen_args args = by_client(link.service);
	int holder = hold_with(catch_all_args(link.service));

	link.outgoing = connect_and_queue(link.service, RANK);
	link.listener = with_fault(cmf_listen(&args, O_NONBLOCK));
	if (failed_cleanly(link.listener))
		link.listener = listen_with(args);
	link.incoming = take(link.listener);
	establish(link.incoming, link.outgoing);
	close(holder);
	close_link(&link);
}

SWEEP(move_a_client_to_another_sharer)
{
	struct link link = { .service = unique_port_service() };
	int first = listen_with(by_client(link.service));

	link.outgoing = connect_and_queue(link.service, RANK);
	link.listener = listen_with(by_client(link.service));
	ck_assert_int_eq(with_fault(close(first)), 0);
	link.incoming = take(link.listener);
	establish(link.incoming, link.outgoing);
	close_link(&link);
}
