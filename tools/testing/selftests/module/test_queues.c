// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Shared queues, and requests that are dispatched again. */
#include "module/members.h"

#define WORKERS 3

TEST(sharing_takes_the_consent_of_both)
{
	uint64_t service = unique_job_service();
	int listener;

	hold_with(catch_all_args(service));
	listener = listen_to_all(service);
	ck_assert_int_eq(try_listen(shared_args(service)), -EEXIST);
	close(listener);

	listen_with(shared_args(service));
	ck_assert_int_eq(try_listen(catch_all_args(service)), -EEXIST);
	ck_assert_int_eq(try_listen(shared_args(service)), 0);
	hold_with(catch_all_args(service));
	ck_assert_uint_eq(service_info(service).filters, 1);
}

TEST(whichever_listener_asks_gets_the_oldest_request)
{
	uint64_t service = unique_job_service();
	int one = listen_with(shared_args(service)), other = listen_with(shared_args(service));

	for (int rank = 0; rank < 4; rank++)
		connect_and_queue(service, rank);
	take_rank(other, 0);
	take_rank(other, 1);
	take_rank(one, 2);

	close(other);
	take_rank(one, 3);
	ck_assert_int_eq(poll_now(one), 0);
}

TEST(each_request_wakes_a_worker)
{
	uint64_t service = unique_job_service();
	pid_t doomed = start_taker(listen_with(shared_args(service)));
	pid_t workers[WORKERS];
	int conns[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_taker(listen_with(shared_args(service)));
	kill_child(doomed);

	for (int i = 0; i < WORKERS; i++)
		conns[i] = connect_rank(service, i);
	for (int i = 0; i < WORKERS; i++) {
		expect_event(conns[i], CMF_EVENT_REPLY);
		expect_success(workers[i]);
	}
}

TEST(the_requests_of_a_queue_that_ends_go_to_the_next_best)
{
	uint64_t service = unique_job_service();
	int catch_all = listen_with(with_backlog(catch_all_args(service), 1));
	int narrow = listen_to_rank(service, 1), conns[3];

	for (size_t i = 0; i < ARRAY_SIZE(conns); i++)
		conns[i] = connect_and_queue(service, 1);

	close(narrow);
	for (size_t i = 0; i < ARRAY_SIZE(conns); i++)
		establish(take(catch_all), conns[i]);
}

TEST(without_a_next_best_they_are_rejected)
{
	uint64_t service = unique_job_service();
	int listener = listen_to_rank(service, 1);
	int conn = connect_and_queue(service, 1);

	listen_to_rank(service, 2);
	close(listener);
	expect_rejected(conn, CMF_REASON_NO_LISTENER);
	wait_for_refused(service, CMF_CAUSE_NO_MATCH, 1);
}

TEST(a_request_moves_between_queues_any_number_of_times)
{
	uint64_t service = unique_job_service();
	int conn;

	hold_with(catch_all_args(service));
	conn = connect_and_queue(service, 1);
	for (int i = 0; i < 3; i++) {
		int listener = listen_to_rank(service, 1);

		wait_readable(listener);
		close(listener);
	}
	establish(take(listen_to_rank(service, 1)), conn);
}

TEST(an_abandoned_request_goes_to_whoever_matches_now)
{
	struct link link = link_at(STAGE_TAKEN);
	int newcomer = listen_to_rank(link.service, 0);

	kill_child(give_to_child(link.incoming));
	establish(take_rank(newcomer, 0), link.outgoing);
	ck_assert_int_eq(poll_now(link.listener), 0);
}

TEST(a_request_abandoned_twice_is_rejected)
{
	struct link link = link_at(STAGE_TAKEN);

	close(link.incoming);
	close(take_rank(link.listener, 0));
	expect_rejected(link.outgoing, CMF_REASON_CONSUMER);
	wait_for_refused(link.service, CMF_CAUSE_ABANDONED, 1);
	ck_assert_int_eq(poll_now(link.listener), 0);
}

TEST(an_abandoned_request_ignores_the_backlog)
{
	struct cmf_listen_args args = catch_all_args(unique_job_service());
	int listener = listen_with(with_backlog(args, 1)), abandoned;

	connect_rank(args.service_id, 0);
	abandoned = take(listener);
	connect_and_queue(args.service_id, 1);

	close(abandoned);
	wait_for_waiting(args.service_id, 2);
}

TEST(a_request_dispatched_again_can_still_be_withdrawn)
{
	struct link link = link_at(STAGE_TAKEN);

	close(link.incoming);
	wait_for_waiting(link.service, 1);
	close(link.outgoing);
	wait_for_refused(link.service, CMF_CAUSE_WITHDRAWN, 1);
	ck_assert_int_eq(poll_now(link.listener), 0);
}

TEST(an_accepted_request_is_not_dispatched_again)
{
	struct link link = link_at(STAGE_REPLIED);

	close(link.incoming);
	ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	expect_event(link.outgoing, CMF_EVENT_ESTABLISHED);
	expect_last_event(link.outgoing, CMF_EVENT_DISCONNECTED);
	ck_assert_int_eq(poll_now(link.listener), 0);
}
