// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Sharers that are balanced by client, and drained; holders that bound an outage or are a gate. */
#include "storage/clients.h"

#define HOLD_MS 300

static uint64_t service;
static int sharers[3];

static void share(unsigned int count)
{
	service = unique_port_service();
	for (unsigned int i = 0; i < count; i++)
		sharers[i] = listen_with(by_client(service));
}

TEST(a_client_keeps_its_sharer_and_a_new_one_gets_the_least_busy)
{
	struct cmf_client_info clients[4];
	struct cmf_cursor cursor = {};

	share(2);
	link_from(service, FIRST, sharers[0]);
	link_from(service, FIRST, sharers[0]);
	link_from(service, SECOND, sharers[1]);
	link_from(service, FIRST, sharers[0]);

	sharers[2] = listen_with(by_client(service));
	link_from(service, SECOND, sharers[1]);
	link_from(service, IPV6, sharers[2]);
	link_from(service, FIRST, sharers[0]);

	ck_assert_int_eq(cmf_list_clients(sharers[0], service, &cursor, clients, 4), 3);
	for (unsigned int i = 0; i < 3; i++) {
		assert_address(&clients[i].address, address_of_client(clients[i].member));
		ck_assert_uint_eq(clients[i].connections, 4U >> clients[i].member);
		ck_assert_uint_eq(member_info(service, i).connections, 4U >> i);
		ck_assert_uint_eq(member_info(service, i).clients, 1);
	}
}

TEST(a_job_has_clients_too)
{
	uint64_t job = unique_job_service();
	int one = listen_with(by_client(job)), other = listen_with(by_client(job));
	struct cmf_client_info client;
	struct cmf_cursor cursor = {};

	link_from(job, FIRST, one);
	link_from(job, FIRST, one);
	ck_assert_int_eq(cmf_list_clients(one, job, &cursor, &client, 1), 1);
	ck_assert_uint_eq(client.address.family, on_infiniband() ? CMF_FAMILY_GID : AF_INET);
	/* Both addresses are behind one GID there. */
	link_from(job, SECOND, on_infiniband() ? one : other);
}

TEST(a_client_stays_bound_for_ten_seconds_after_its_last_connection)
{
	int64_t ended_ms;

	share(2);
	end_link(link_from(service, FIRST, sharers[0]));
	link_from(service, SECOND, sharers[1]);
	ended_ms = now_ms();
	end_link(link_from(service, FIRST, sharers[0]));

	wait_until(!member_info(service, 0).clients);
	ck_assert_int_ge(now_ms() - ended_ms, CMF_CLIENT_LINGER_MS - TIMER_SLACK_MS);
	link_from(service, IPV6, sharers[0]);
	link_from(service, SECOND, sharers[1]);
}

TEST(clients_wait_for_a_paused_sharer_until_it_closes)
{
	struct cmf_waiting_info waiting[3];
	struct cmf_cursor cursor = {};
	struct cmf_request request;
	int conns[2], wakes;

	share(3);
	link_from(service, FIRST, sharers[0]);
	link_from(service, SECOND, sharers[1]);
	pause_member(service, 0, 0);
	conns[0] = connect_from(service, FIRST);
	conns[1] = connect_from(service, FIRST);
	for (int i = 0; i < 3; i++)
		ck_assert_int_eq(cmf_take(sharers[i], &request, 0), -EAGAIN);
	ck_assert_int_eq(cmf_list_waiting(sharers[0], service, &cursor, waiting, 3), 2);
	ck_assert_uint_eq(waiting[1].member, 0);
	ck_assert_uint_lt(waiting[0].request.time_ns, waiting[1].request.time_ns);

	wakes = epoll_of(sharers[2], 0);
	close(sharers[0]);
	ck_assert_int_eq(poll_now(wakes), POLLIN);
	establish(take(sharers[2]), conns[0]);
	establish(take(sharers[2]), conns[1]);
	link_from(service, SECOND, sharers[1]);
}

TEST(a_stopped_sharer_fills_only_its_own_backlog)
{
	share(0);
	sharers[0] = listen_with(with_backlog(by_client(service), 1));
	sharers[1] = listen_with(with_backlog(by_client(service), 1));
	connect_from(service, FIRST);
	connect_from(service, FIRST);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_QUEUE_FULL], 1);
	link_from(service, SECOND, sharers[1]);
	link_from(service, IPV6, sharers[1]);
}

TEST(parked_clients_are_spread_whole_when_the_holder_resumes)
{
	static const enum client order[] = { FIRST, SECOND, SECOND, FIRST };

	share(0);
	hold_with(catch_all_args(service));
	pause_member(service, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		connect_from(service, order[i]);
	sharers[0] = listen_with(by_client(service));
	sharers[1] = listen_with(by_client(service));

	pause_member(service, 0, CMF_PAUSE_RESUME);
	for (int i = 0; i < 2; i++) {
		struct cmf_request request;

		take_with(sharers[i], &request, 0);
		take_rank(sharers[i], rank_of(&request.message));
		ck_assert_int_eq(poll_now(sharers[i]), 0);
	}
}

TEST(a_group_has_one_way_of_balancing)
{
	share(1);
	ck_assert_int_eq(try_listen(shared_args(service)), -EEXIST);
	ck_assert_int_eq(try_listen(with_flags(catch_all_args(service), CMF_LISTEN_CLIENTS)),
			 -EINVAL);
	hold_with(catch_all_args(service));
	connect_from(service, FIRST);
	close(sharers[0]);

	sharers[0] = listen_with(shared_args(service));
	ck_assert_int_eq(try_listen(by_client(service)), -EEXIST);
	take_rank(sharers[0], FIRST);
}

/* On RoCE the header's source does not even make a client. */
TEST(invented_addresses_push_out_nobody)
{
	struct cmf_guard_args limit = { .rate = 100, .rate_ms = 1 };
	struct raw_peer peer = raw_peer_local();
	struct raw_request request;

	share(2);
	set_module_parameter("max_clients", 8);
	link_from(service, SECOND, sharers[0]);
	request = raw_request(&peer, service, 0);
	for (int host = 100; host < 120; host++) {
		request.header.source[15] = host;
		raw_flood(&peer, &request, 1);
	}
	ck_assert_uint_eq(member_info(service, 0).clients + member_info(service, 1).clients,
			  on_infiniband() ? 4 : 2);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_MODULE_FULL],
			  on_infiniband() ? 17 : 0);

	while (poll_now(sharers[0]))
		reject_request(take(sharers[0]));
	set_module_parameter("max_clients", 0);
	link_from(service, SECOND, sharers[0]);
	/* A limit that comes now has not counted that client yet. */
	limit.service_id = service;
	ck_assert_int_eq(try_guard(limit), 0);
	link_from(service, SECOND, sharers[0]);
	connect_from(service, IPV6);
	ck_assert_int_eq(poll_now(sharers[0]), 0);
	ck_assert_uint_gt(service_info(service).refused[CMF_CAUSE_MODULE_FULL], 0);
}

TEST(a_draining_sharer_gets_only_its_own_clients_whatever_is_resumed)
{
	int conn;

	share(1);
	hold_with(catch_all_args(service));
	link_from(service, FIRST, sharers[0]);
	pause_member(service, 0, CMF_PAUSE_DRAIN);
	pause_member(service, 0, 0);
	pause_member(service, 0, CMF_PAUSE_RESUME);
	ck_assert_int_eq(cmf_pause(sharers[0], service, 1, 1, CMF_PAUSE_DRAIN), -EINVAL);

	conn = connect_from(service, SECOND);
	ck_assert_int_eq(poll_now(sharers[0]), 0);
	link_from(service, FIRST, sharers[0]);
	sharers[1] = listen_with(by_client(service));
	establish(take_rank(sharers[1], SECOND), conn);
	link_from(service, FIRST, sharers[0]);

	pause_member(service, 2, CMF_PAUSE_DRAIN);
	conn = connect_from(service, IPV6);
	pause_member(service, 0, CMF_PAUSE_DRAIN | CMF_PAUSE_RESUME);
	establish(take_rank(sharers[0], IPV6), conn);
}

TEST(without_clients_a_drain_keeps_all_requests_away)
{
	struct link link;

	share(0);
	sharers[0] = listen_with(shared_args(service));
	link = link_from(service, FIRST, sharers[0]);
	sharers[1] = listen_with(shared_args(service));
	pause_member(service, 0, CMF_PAUSE_DRAIN);
	connect_from(service, FIRST);
	ck_assert_int_eq(poll_now(sharers[0]), 0);
	take(sharers[1]);

	ck_assert_uint_eq(member_info(service, 0).connections, 1);
	end_link(link);
	ck_assert_uint_eq(member_info(service, 0).connections, 0);
}

/* The server's filter is the holder's, or with @is_bound has the address too. */
static int start_server(bool is_bound)
{
	struct cmf_listen_args args = catch_all_args(service);

	return listen_with(is_bound ? at_address(args, guest_address()) : args);
}

static int hold_briefly(unsigned int flags)
{
	return hold_with(with_flags(with_hold(catch_all_args(service), HOLD_MS), flags));
}

static void assert_is_parked_until_it_expires(void)
{
	uint64_t expired = service_info(service).refused[CMF_CAUSE_HOLD_EXPIRED];
	int64_t sent_ms = now_ms();

	expect_rejected(connect_from(service, FIRST), CMF_REASON_NO_LISTENER);
	ck_assert_int_ge(now_ms() - sent_ms, HOLD_MS - TIMER_SLACK_MS);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_HOLD_EXPIRED], expired + 1);
}

TEST_LOOP(an_outage_beyond_the_hold_time_refuses_at_once, 2)
{
	int patient, server;

	share(0);
	hold_briefly(CMF_LISTEN_OUTAGE);
	assert_is_parked_until_it_expires();
	assert_is_parked_until_it_expires();

	patient = hold_briefly(0);
	close(start_server(_i));
	assert_is_parked_until_it_expires();
	assert_is_parked_until_it_expires();
	close(patient);
	assert_refused_as(service, FIRST, CMF_CAUSE_OUTAGE);

	/* The next outage has the whole time again. */
	server = start_server(_i);
	link_from(service, FIRST, server);
	hold_with(with_flags(with_hold(catch_all_args(service), WAIT_LIMIT_MS), CMF_LISTEN_OUTAGE));
	close(server);
	connect_from(service, FIRST);
	take(start_server(_i));
}

TEST(a_wider_holder_keeps_the_outages_of_two_servers_apart)
{
	struct cmf_listen_args ipv6;
	int conn;

	share(0);
	ipv6 = at_address(shared_args(service), guest_address6());
	hold_briefly(CMF_LISTEN_OUTAGE);
	listen_with(ipv6);
	close(start_server(true));
	expect_rejected(connect_from(service, FIRST), CMF_REASON_NO_LISTENER);

	listen_with(ipv6);
	assert_refused_as(service, FIRST, CMF_CAUSE_OUTAGE);
	pause_member(service, 0, 0);
	conn = connect_from(service, IPV6);
	expect_rejected(conn, CMF_REASON_NO_LISTENER);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_OUTAGE], 1);
}

TEST(a_late_request_waits_only_for_the_rest_of_the_outage)
{
	int patient, conn;
	int64_t sent_ms;

	share(0);
	patient = hold_with(with_hold(catch_all_args(service), 10 * WAIT_LIMIT_MS));
	hold_with(with_flags(with_hold(catch_all_args(service), 10 * HOLD_MS), CMF_LISTEN_OUTAGE));
	close(start_server(false));
	assert_quiet_for(patient, 10 * HOLD_MS);

	sent_ms = now_ms();
	conn = connect_from(service, FIRST);
	close(patient);
	wait_for_refused(service, CMF_CAUSE_HOLD_EXPIRED, 1);
	ck_assert_int_lt(now_ms() - sent_ms, 10 * HOLD_MS - TIMER_SLACK_MS);
	expect_rejected(conn, CMF_REASON_NO_LISTENER);
}

TEST_LOOP(a_server_that_comes_back_waits_at_the_gate, 2)
{
	int server, conns[2];

	share(0);
	hold_with(with_flags(catch_all_args(service), CMF_LISTEN_GATE));
	pause_member(service, 0, 0);
	server = start_server(_i);
	pause_member(service, 0, CMF_PAUSE_RESUME);
	link_from(service, FIRST, server);

	close(server);
	conns[0] = connect_from(service, FIRST);
	server = start_server(_i);
	conns[1] = connect_from(service, SECOND);
	ck_assert_int_eq(poll_now(server), 0);
	ck_assert_uint_eq(member_info(service, 0).waiting, 2);
	ck_assert(member_info(service, 0).flags & CMF_MEMBER_PARKED);

	pause_member(service, 1, CMF_PAUSE_RESUME);
	establish(take_rank(server, FIRST), conns[0]);
	establish(take_rank(server, SECOND), conns[1]);
}

TEST(a_new_sharer_at_the_gate_holds_up_no_other)
{
	share(1);
	hold_with(with_flags(catch_all_args(service), CMF_LISTEN_GATE));
	link_from(service, FIRST, sharers[0]);
	sharers[1] = listen_with(by_client(service));
	link_from(service, SECOND, sharers[0]);
	pause_member(service, 2, CMF_PAUSE_RESUME);
	link_from(service, IPV6, sharers[1]);
}

TEST(answers_are_counted_by_how_long_they_took)
{
	struct cmf_member_info member;
	uint64_t slow = 0, all = 0;
	int outgoing, incoming;

	share(1);
	outgoing = connect_from(service, FIRST);
	incoming = take(sharers[0]);
	assert_quiet_for(outgoing, 2 * 100);
	reject_request(incoming);

	member = member_info(service, 0);
	for (int i = 0; i < CMF_ANSWER_BUCKETS; i++) {
		all += member.answers[i];
		/* The fourth ends at 100 ms. */
		slow += i > 3 ? member.answers[i] : 0;
	}
	ck_assert(all == 1 && slow == 1 && member.answer_ns > 100000000);
}
