// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Holders, and the requests that stay parked with them. */
#include "module/members.h"

#define SHORT_HOLD_MS	200
#define LONG_HOLD_MS	1000
#define HOUR_MS		3600000

static void assert_expires_after(int conn, int64_t since_ms, int hold_ms)
{
	expect_rejected(conn, CMF_REASON_NO_LISTENER);
	ck_assert_int_ge(now_ms() - since_ms, hold_ms - TIMER_SLACK_MS);
}

TEST(a_client_two_seconds_early_needs_a_holder)
{
	uint64_t service = unique_port_service();
	struct stock *client;

	stock_expect_reject(stock_connect_rank(service, 5), CMF_REASON_NO_LISTENER);

	hold_with(catch_all_args(service));
	client = stock_connect_rank(service, 5);
	assert_quiet_for(client->id->channel->fd, 2000);
	establish_stock(take_rank(listen_to_rank(service, 5), 5), client);
}

TEST(a_holder_parks_only_what_its_filter_matches)
{
	uint64_t service = unique_job_service();
	int conn;

	hold_with(rank_args(service, 1));
	conn = connect_and_queue(service, 1);
	expect_rejected(connect_rank(service, 2), CMF_REASON_NO_LISTENER);
	establish(take(listen_to_rank(service, 1)), conn);
}

TEST(a_listener_gets_its_own_parked_requests_oldest_first)
{
	uint64_t service = unique_job_service();
	int conns[9];

	hold_with(catch_all_args(service));
	for (int i = 0; i < 9; i++)
		conns[i] = connect_and_queue(service, i % 3);

	for (int rank = 2; rank >= 0; rank--) {
		int listener = listen_to_rank(service, rank);

		for (int i = rank; i < 9; i += 3)
			establish(take_rank(listener, rank), conns[i]);
		ck_assert_int_eq(poll_now(listener), 0);
		ck_assert_uint_eq(service_info(service).waiting, 3UL * rank);
	}
}

TEST(parked_requests_stay_with_their_best_match)
{
	uint64_t service = unique_job_service();
	int holder = hold_with(rank_args(service, 1));
	int conn = connect_and_queue(service, 1);
	int catch_all = listen_to_all(service);

	connect_and_queue(service, 1);
	ck_assert_int_eq(poll_now(catch_all), 0);

	close(holder);
	establish(take_rank(catch_all, 1), conn);
	take_rank(catch_all, 1);
}

TEST(a_narrower_listener_takes_nothing_from_a_queue_that_has_one)
{
	uint64_t service = unique_job_service();
	int catch_all = listen_to_all(service);
	int conn = connect_and_queue(service, 1);

	ck_assert_int_eq(poll_now(listen_to_rank(service, 1)), 0);
	establish(take(catch_all), conn);
}

TEST(moved_requests_ignore_the_backlog)
{
	struct cmf_listen_args args = rank_args(unique_job_service(), 1);
	int listener, conns[3];

	hold_with(catch_all_args(args.service_id));
	for (size_t i = 0; i < ARRAY_SIZE(conns); i++)
		conns[i] = connect_and_queue(args.service_id, 1);

	listener = listen_with(with_backlog(args, 1));
	for (size_t i = 0; i < ARRAY_SIZE(conns); i++)
		establish(take(listener), conns[i]);
}

TEST(a_withdrawn_request_leaves_at_once)
{
	uint64_t service = unique_job_service();
	int first, second, third, listener;

	hold_with(catch_all_args(service));
	first = connect_and_queue(service, 1);
	second = connect_and_queue(service, 1);
	third = connect_and_queue(service, 1);
	close(second);
	wait_for_waiting(service, 2);

	listener = listen_to_rank(service, 1);
	establish(take(listener), first);
	establish(take(listener), third);
	ck_assert_int_eq(poll_now(listener), 0);
}

TEST(a_parked_request_expires)
{
	uint64_t service = unique_job_service();
	int64_t start = now_ms();

	hold_with(with_hold(catch_all_args(service), SHORT_HOLD_MS));
	assert_expires_after(connect_rank(service, 0), start, SHORT_HOLD_MS);
	wait_for_refused(service, CMF_CAUSE_HOLD_EXPIRED, 1);
	ck_assert_uint_eq(service_info(service).waiting, 0);
}

static void assert_longest_hold(unsigned int deadline, uint32_t expected_ms)
{
	struct cmf_listen_args args = catch_all_args(unique_job_service());
	struct cmf_member_info member;

	set_module_parameter("deadline", deadline);
	args.hold_ms = HOUR_MS;
	ck_assert_int_eq(try_ioctl(cmf_open(0), CMF_IOC_HOLD, &args), 0);
	ck_assert_uint_eq(args.max_hold_ms, expected_ms);
	list_members(args.service_id, &member, 1);
	ck_assert_uint_eq(member.hold_ms, expected_ms);
}

TEST(a_holder_learns_how_long_requests_can_wait)
{
	assert_longest_hold(900, 900000);
	assert_longest_hold(7200, CMF_MAX_HOLD_MS);
}

TEST(the_deadline_ends_a_longer_hold_as_its_expiry_would)
{
	uint64_t service = unique_port_service();
	int64_t start = now_ms();

	set_module_parameter("deadline", 1);
	hold_with(with_hold(catch_all_args(service), HOUR_MS));
	stock_expect_reject(stock_connect_rank(service, 0), CMF_REASON_NO_LISTENER);
	ck_assert_int_ge(now_ms() - start, 1000 - TIMER_SLACK_MS);
	wait_for_refused(service, CMF_CAUSE_HOLD_EXPIRED, 1);
}

TEST(the_hold_time_runs_only_while_there_is_no_listener)
{
	uint64_t service = unique_job_service();
	int listener = listen_to_all(service);
	int64_t parked;
	int conn;

	hold_with(with_hold(catch_all_args(service), SHORT_HOLD_MS));
	conn = connect_and_queue(service, 0);
	assert_quiet_for(conn, 2 * SHORT_HOLD_MS);

	parked = now_ms();
	close(listener);
	assert_expires_after(conn, parked, SHORT_HOLD_MS);
}

TEST(the_longest_hold_time_counts)
{
	struct cmf_listen_args args = catch_all_args(unique_job_service());
	int64_t start = now_ms();

	hold_with(with_hold(args, SHORT_HOLD_MS));
	hold_with(with_hold(args, LONG_HOLD_MS));
	hold_with(with_hold(args, SHORT_HOLD_MS));
	assert_expires_after(connect_rank(args.service_id, 0), start, LONG_HOLD_MS);
}

TEST(a_holder_takes_its_hold_time_with_it)
{
	struct cmf_listen_args args = catch_all_args(unique_job_service());
	int patient = hold_with(with_hold(args, 10 * WAIT_LIMIT_MS));
	int conn;

	hold_with(with_hold(args, SHORT_HOLD_MS));
	conn = connect_and_queue(args.service_id, 0);
	close(patient);
	expect_rejected(conn, CMF_REASON_NO_LISTENER);
}

TEST(the_largest_backlog_counts)
{
	uint64_t service = unique_job_service();
	struct cmf_member_info members[2];
	int generous;

	hold_with(with_backlog(catch_all_args(service), 1));
	generous = hold_with(with_backlog(catch_all_args(service), 3));
	hold_with(with_backlog(catch_all_args(service), 2));
	for (int i = 0; i < 4; i++)
		connect_rank(service, i);
	wait_for_refused(service, CMF_CAUSE_QUEUE_FULL, 1);
	wait_for_waiting(service, 3);

	/* What was kept stays, although it would no longer be admitted. */
	close(generous);
	list_members(service, members, ARRAY_SIZE(members));
	ck_assert_uint_eq(members[0].backlog, 2);
	ck_assert_uint_eq(members[0].waiting, 3);
}

TEST(requests_stay_parked_until_the_last_holder_dies)
{
	uint64_t service = unique_job_service();
	int first = hold_with(catch_all_args(service));
	pid_t second = give_to_child(hold_with(catch_all_args(service)));
	int conn = connect_and_queue(service, 0);

	close(first);
	ck_assert_uint_eq(service_info(service).waiting, 1);
	kill_child(second);
	expect_rejected(conn, CMF_REASON_NO_LISTENER);
	ck_assert(!service_exists(service));
}

TEST(a_held_server_restarts_beside_a_catch_all)
{
	uint64_t service = unique_port_service();
	int catch_all = listen_to_all(service);
	int listener = listen_to_rank(service, 1);
	struct stock *taken, *queued, *meanwhile;
	pid_t worker;

	hold_with(rank_args(service, 1));
	taken = stock_connect_rank(service, 1);
	worker = give_to_child(take(listener));
	queued = stock_connect_rank(service, 1);
	wait_for_waiting(service, 1);

	kill_child(give_to_child(listener));
	kill_child(worker);
	meanwhile = stock_connect_rank(service, 1);
	wait_for_waiting(service, 3);
	ck_assert_int_eq(poll_now(catch_all), 0);

	listener = listen_to_rank(service, 1);
	for (int i = 0; i < 3; i++)
		accept_request(take_rank(listener, 1));
	stock_establish(taken);
	stock_establish(queued);
	stock_establish(meanwhile);
}
