// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Holders that tell of parked requests, and members that are paused. */
#include "limits/callers.h"
#include "module/members.h"

#define SHORT_HOLD_MS 100

static int wakes_of(int fd)
{
	int epoll = epoll_of(fd, 0);

	ck_assert_int_eq(poll_now(epoll), 0);
	return epoll;
}

static void assert_gets_nothing(int listener)
{
	struct cmf_request request;

	ck_assert_int_eq(poll_now(listener), 0);
	ck_assert_int_eq(cmf_take(listener, &request, 0), -EAGAIN);
}

TEST(a_holder_is_readable_while_a_request_is_parked)
{
	uint64_t service = unique_job_service();
	struct cmf_listen_args watching = with_flags(catch_all_args(service), CMF_LISTEN_WATCH);
	int holder = hold_with(watching);
	int wakes = wakes_of(holder), listener;

	connect_rank(service, 0);
	wait_readable(wakes);
	listener = listen_to_all(service);
	ck_assert_int_eq(poll_now(wakes), 0);
	close(listener);
	ck_assert_int_eq(poll_now(wakes), POLLIN);

	listener = listen_to_all(service);
	reject_request(take(listener));
	close(listener);
	ck_assert_int_eq(poll_now(holder), 0);
	ck_assert_int_eq(try_listen(watching), -EINVAL);
}

TEST_LOOP(a_paused_holder_parks_requests_until_it_resumes_or_goes, 2)
{
	uint64_t service = unique_job_service();
	int holder = hold_with(catch_all_args(service));
	int listener, wakes;

	set_paused(service, true);
	set_paused(service, true);
	connect_and_queue(service, 1);
	listener = listen_to_all(service);
	wakes = wakes_of(listener);
	connect_and_queue(service, 2);
	assert_gets_nothing(listener);
	ck_assert_int_eq(try_listen(catch_all_args(service)), -EEXIST);

	if (_i)
		close(holder);
	else
		set_paused(service, false);
	ck_assert_int_eq(poll_now(wakes), POLLIN);
	take_rank(listener, 1);
	take_rank(listener, 2);
}

TEST(a_paused_listener_keeps_its_connections_and_its_queue)
{
	struct link link = link_at(STAGE_TAKEN);
	int wakes = wakes_of(link.listener), waiting;

	set_paused(link.service, true);
	waiting = connect_and_queue(link.service, 0);
	assert_gets_nothing(link.listener);
	establish(link.incoming, link.outgoing);

	set_paused(link.service, false);
	ck_assert_int_eq(poll_now(wakes), POLLIN);
	establish(take(link.listener), waiting);
}

TEST_LOOP(the_hold_time_runs_during_a_pause, 2)
{
	struct cmf_listen_args args = catch_all_args(unique_job_service());
	int conn;

	args.hold_ms = SHORT_HOLD_MS;
	listen_to_all(args.service_id);
	conn = connect_and_queue(args.service_id, 0);
	if (_i)
		hold_with(args);
	set_paused(args.service_id, true);
	if (!_i)
		hold_with(args);
	expect_rejected(conn, CMF_REASON_NO_LISTENER);
	wait_for_refused(args.service_id, CMF_CAUSE_HOLD_EXPIRED, 1);
}

TEST(other_sharers_take_over_and_each_has_its_own_count)
{
	struct cmf_listen_args args = shared_args(unique_job_service());
	int paused = listen_with(args), other = listen_with(args);
	int wakes = wakes_of(paused), other_wakes = wakes_of(other);
	struct cmf_member_info members[2];

	set_paused(args.service_id, true);
	for (uint32_t rank = 0; rank < 3; rank++) {
		connect_rank(args.service_id, rank);
		wait_readable(other_wakes);
		ck_assert_int_eq(poll_now(wakes), 0);
		take_rank(other, rank);
	}
	list_members(args.service_id, members, ARRAY_SIZE(members));
	ck_assert_uint_eq(members[0].flags, CMF_MEMBER_SHARE | CMF_MEMBER_PAUSED);
	ck_assert_uint_eq(members[0].taken, 3);
	ck_assert_uint_eq(members[0].own_taken, 0);
	ck_assert_uint_eq(members[1].own_taken, 3);

	/* Resumed, it is woken for requests again. */
	set_paused(args.service_id, false);
	ck_assert_int_eq(poll_now(wakes), 0);
	ck_assert_int_eq(poll_now(other_wakes), 0);
	connect_rank(args.service_id, 3);
	wait_readable(wakes);
}

TEST(a_datagram_request_is_refused_during_a_pause)
{
	uint64_t service = unique_udp_service();

	listen_to_all(service);
	set_paused(service, true);
	stock_expect(stock_connect_rank(service, 0), RDMA_CM_EVENT_UNREACHABLE);
}

TEST(only_those_who_may_join_may_pause_and_only_whom_they_mean)
{
	uint64_t service = unique_job_service();
	int holder = hold_with(catch_all_args(service));
	int listener = listen_to_rank(service, 0);
	struct cmf_member_info members[2];
	const struct cmf_member_info *old = &members[1];

	list_members(service, members, ARRAY_SIZE(members));
	in_child() {
		become_user(STRANGER, STRANGER);
		ck_assert_int_eq(cmf_pause(listener, service, old->member, old->queue, 0), -EACCES);
	}
	close(listener);
	listener = listen_to_rank(service, 1);
	ck_assert_int_eq(cmf_pause(holder, service, old->member, old->queue, 0), -ENOENT);
	connect_rank(service, 1);
	take_rank(listener, 1);
}
