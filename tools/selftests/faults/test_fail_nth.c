// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fails each allocation and each copy of a call in turn. "make stress" looks for leaks. */
// vm: cpus=1 kernels=debug timeout=900
#include "../stress/sweep.h"
#include "support/selftest.h"

#define RANK 7

TEST_FIXTURE(faults_set_up, faults_tear_down);

static void close_link(const struct link *link)
{
	close(link->outgoing);
	close(link->incoming);
	close(link->listener);
	ck_assert(!service_exists(link->service));
}

static void open_trial(void)
{
	int blank = with_fault(cmf_open(0));

	if (!failed_cleanly(blank))
		close(blank);
}

TEST(open)
{
	sweep(open_trial);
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

static void listen_trial(void)
{
	open_service_with(CMF_IOC_LISTEN);
}

TEST(listen)
{
	sweep(listen_trial);
}

static void hold_trial(void)
{
	open_service_with(CMF_IOC_HOLD);
}

TEST(hold)
{
	sweep(hold_trial);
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

static void take_trial(void)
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

TEST(take)
{
	sweep(take_trial);
}

static void accept_trial(void)
{
	struct cmf_message reply = fake_message(NULL, 0);
	struct link link = link_at(STAGE_TAKEN);

	if (failed_cleanly(with_fault(cmf_accept(link.incoming, &reply))))
		accept_request(link.incoming);
	expect_event(link.outgoing, CMF_EVENT_REPLY);
	close_link(&link);
}

TEST(accept)
{
	sweep(accept_trial);
}

static void confirm_trial(void)
{
	struct link link = link_at(STAGE_REPLIED);

	if (failed_cleanly(with_fault(cmf_confirm(link.outgoing))))
		ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	expect_event(link.incoming, CMF_EVENT_ESTABLISHED);
	close_link(&link);
}

TEST(confirm)
{
	sweep(confirm_trial);
}

static void event_trial(void)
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

TEST(event)
{
	sweep(event_trial);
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
	struct cmf_resolve_args args = resolve_args(unique_port_service(), guest_address());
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

TEST(resolve)
{
	sweep(resolve_trial);
}

static void connect_trial(void)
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

TEST(connect)
{
	sweep(connect_trial);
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

static void datagram_trial(void)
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

TEST(answer_a_datagram_request)
{
	sweep(datagram_trial);
}

static void list_trial(void)
{
	struct cmf_member_info member = {};
	struct cmf_list_args args = list_args(held_service, &member, sizeof(member), 1);
	int blank = cmf_open(0);

	if (!failed_cleanly(with_fault(try_ioctl(blank, CMF_IOC_LIST_MEMBERS, &args))))
		ck_assert_int_eq(member.pid, getpid());
	close(blank);
}

TEST(list)
{
	held_service = unique_job_service();
	listen_to_all(held_service);
	sweep(list_trial);
}

static void list_connections_trial(void)
{
	struct cmf_connection_info conn = {};
	struct cmf_list_args args = list_args(held_service, &conn, sizeof(conn), 1);
	int blank = cmf_open(0);

	if (!failed_cleanly(with_fault(try_ioctl(blank, CMF_IOC_LIST_CONNECTIONS, &args))))
		ck_assert_int_eq(conn.pid, getpid());
	close(blank);
}

TEST(list_connections)
{
	held_service = link_at(STAGE_ESTABLISHED).service;
	sweep(list_connections_trial);
}

static void totals_trial(void)
{
	struct cmf_totals totals;
	int blank = cmf_open(0);

	if (!failed_cleanly(with_fault(cmf_query_totals(blank, &totals, sizeof(totals)))))
		ck_assert_uint_gt(totals.arrived, 0);
	close(blank);
}

TEST(totals)
{
	link_at(STAGE_QUEUED);
	sweep(totals_trial);
}

static void pause_trial(void)
{
	struct link link = link_at(STAGE_QUEUED);
	int holder = hold_with(catch_all_args(link.service));
	bool failed = failed_cleanly(with_fault(cmf_pause(holder, link.service, 0, 1, 0)));

	ck_assert_int_eq(poll_now(link.listener), failed ? POLLIN : 0);
	ck_assert_uint_eq(service_info(link.service).waiting, 1);
	close(holder);
	close_link(&link);
}

TEST(pause)
{
	sweep(pause_trial);
}

static void monitor_trial(void)
{
	struct cmf_monitor_args args = { .size = sizeof(args) };
	int endpoint = cmf_open(O_NONBLOCK);

	if (failed_cleanly(with_fault(try_ioctl(endpoint, CMF_IOC_MONITOR, &args))))
		ck_assert_int_eq(try_ioctl(endpoint, CMF_IOC_MONITOR, &args), 0);
	close(listen_to_all(unique_job_service()));
	ck_assert_int_eq(poll_now(endpoint), POLLIN);
	close(endpoint);
}

TEST(monitor)
{
	sweep(monitor_trial);
}

static void notice_trial(void)
{
	int monitor = cmf_monitor(0, O_NONBLOCK);
	struct cmf_notice notice;

	close(listen_to_all(unique_job_service()));
	if (failed_cleanly(with_fault(cmf_notice(monitor, &notice, sizeof(notice)))))
		ck_assert_int_eq(cmf_notice(monitor, &notice, sizeof(notice)), 0);
	ck_assert_uint_eq(notice.type, CMF_NOTICE_JOINED);
	close(monitor);
}

TEST(notice)
{
	sweep(notice_trial);
}
