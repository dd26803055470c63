// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Connections share a path query, and none suffers for a path that has gone stale.
 *
 * vm: fabric=ib cpus=2
 */
#include <pthread.h>
#include <stdatomic.h>

#include "limits/callers.h"
#include "support/selftest.h"

#define OTHER_LID	0x77
#define CROWD		8

static uint64_t service;
static int listener;

static void open_service(void)
{
	reset_controls();
	service = unique_job_service();
	listener = listen_to_all(service);
}

TEST_FIXTURE(open_service, reset_controls)

static void finish_connecting(int conn)
{
	expect_event(conn, CMF_EVENT_RESOLVED);
	send_request(conn, NULL, 0);
	establish(take(listener), conn);
}

static uint64_t queries_for(struct cmf_resolve_args args)
{
	uint64_t before = get_control("path_queries");

	close(resolve_with(args));
	return get_control("path_queries") - before;
}

static bool path_is_kept(void)
{
	return !queries_for(resolve_args(service, guest_address()));
}

static void keep_path(void)
{
	ck_assert(!path_is_kept());
	ck_assert(path_is_kept());
}

static void gather_crowd(int conns[CROWD])
{
	struct cmf_cache_info before = cache_info();

	set_control("delay_ms", UNTIL_FURTHER_NOTICE);
	for (int i = 0; i < CROWD; i++)
		conns[i] = start_resolving(service, 0, 0);
	wait_until(cache_info().path_hits == before.path_hits + CROWD - 1);
	ck_assert_uint_eq(cache_info().path_misses, before.path_misses + 1);
}

TEST(a_crowd_waits_for_one_query_even_if_its_sender_leaves)
{
	int conns[CROWD];

	gather_crowd(conns);
	close(conns[0]);
	set_control("delay_ms", 0);
	for (int i = 1; i < CROWD; i++)
		finish_connecting(conns[i]);
	finish_connecting(start_resolving(service, 0, 0));
	ck_assert_uint_eq(get_control("path_queries"), 1);
}

TEST(a_crowd_that_leaves_takes_its_query_along)
{
	int conns[CROWD];

	for (int round = 0; round < CROWD; round++) {
		gather_crowd(conns);
		for (int i = 0; i < CROWD; i++) {
			if (i == round)
				set_control("delay_ms", 0);
			close(conns[i]);
		}
		finish_connecting(start_resolving(service, 0, 0));
		service = unique_job_service();
		listener = listen_to_all(service);
	}
}

TEST(a_crowd_outlasts_refusals)
{
	int conns[CROWD];

	set_control("refuse", 3);
	for (int i = 0; i < CROWD; i++)
		conns[i] = start_resolving(service, 0, 0);
	for (int i = 0; i < CROWD; i++)
		finish_connecting(conns[i]);
	ck_assert_uint_eq(get_control("path_queries"), 4);
}

/* The first query is lost, so that all have gathered when its repeat is refused. */
TEST(a_crowd_that_is_refused_backs_off_as_one)
{
	int conns[CROWD];

	set_control("ignore", 1);
	set_control("refuse", UNTIL_FURTHER_NOTICE);
	for (int i = 0; i < CROWD; i++)
		conns[i] = start_resolving(service, 0, 4000);
	for (int i = 0; i < CROWD; i++)
		expect_last_event(conns[i], CMF_EVENT_FAILED);
	ck_assert_uint_ge(get_control("path_queries"), 3);
	ck_assert_uint_le(get_control("path_queries"), 20);

	set_control("refuse", 0);
	finish_connecting(start_resolving(service, 0, 0));
}

TEST(a_reject_is_checked_although_the_last_check_was_refused)
{
	int conns[2];

	close(listener);
	keep_path();
	for (int i = 0; i < 2; i++)
		conns[i] = resolve_with(resolve_args(service, guest_address()));
	set_control("refuse", 1);
	for (int i = 0; i < 2; i++) {
		send_request(conns[i], NULL, 0);
		expect_last_event(conns[i], CMF_EVENT_REJECTED);
	}
	ck_assert_uint_eq(get_control("path_queries"), 3);
}

static void replace_adapter(void)
{
	close(listener);
	recreate_first_device();
	listener = listen_to_all(service);
}

static void withdraw(int outgoing, int incoming)
{
	close(outgoing);
	expect_last_event(incoming, CMF_EVENT_REJECTED);
}

/* As libfabric does when two ranks call each other. */
TEST(a_withdrawn_request_beside_an_answered_one_costs_no_query)
{
	int withdrawn = connect_rank(service, 0), answered = start_resolving(service, 0, 0);

	withdraw(withdrawn, take(listener));
	finish_connecting(answered);
	ck_assert(path_is_kept());
}

TEST(a_late_close_does_not_revive_a_path_that_has_since_gone_silent)
{
	int answered, taken, unanswered;

	set_module_parameter("cache_time", 3600);
	answered = connect_rank(service, 0);
	taken = take(listener);
	accept_request(taken);
	expect_event(answered, CMF_EVENT_REPLY);
	/* The kernel's clock must have moved on. */
	assert_quiet_for(answered, TIMER_SLACK_MS);

	unanswered = connect_rank(service, 0);
	withdraw(unanswered, take(listener));
	withdraw(answered, taken);
	wait_until(!path_is_kept());
}

static atomic_bool closer_ready, closer_may_go;
static int closed_conn;
/* In microseconds: how long the close waits, or if negative, the newcomer */
static int lag;

static void spin_us(int duration)
{
	for (int64_t end = now_us() + duration; now_us() < end;)
		;
}

static void *close_after_lag(void *unused)
{
	closer_ready = true;
	while (!closer_may_go)
		;
	spin_us(lag);
	close(closed_conn);
	return unused;
}

static int resolve_during_close(void)
{
	pthread_t closer;
	int conn;

	closer_ready = false;
	closer_may_go = false;
	ck_assert_int_eq(pthread_create(&closer, NULL, close_after_lag, NULL), 0);
	while (!closer_ready)
		;
	closer_may_go = true;
	spin_us(-lag);
	conn = start_resolving(service, 0, 0);
	pthread_join(closer, NULL);
	return conn;
}

/*
 * A newcomer either keeps the query alive or sends another. If it joined a cancelled one, it
 * would both count as sharing and have to ask again. The lag homes in on that moment.
 */
TEST_TIMEOUT(nobody_joins_a_query_that_its_last_waiter_has_cancelled, LONG_TIMEOUT)
{
	for (unsigned int round = 0; round < setting("CMF_CANCELS", 100); round++) {
		uint64_t hits = cache_info().path_hits;
		int step = 10 + 2000 / (1 + round), conn;
		bool shared;

		service = unique_job_service();
		set_control("path_queries", 0);
		set_control("delay_ms", UNTIL_FURTHER_NOTICE);
		closed_conn = start_resolving(service, 0, 0);
		wait_until(get_control("path_queries"));
		conn = resolve_during_close();
		set_control("delay_ms", 0);
		expect_event(conn, CMF_EVENT_RESOLVED);
		close(conn);

		shared = cache_info().path_hits > hits;
		ck_assert_uint_eq(get_control("path_queries"), shared ? 1 : 2);
		lag += shared ? -step : step;
	}
}

TEST(a_crowd_loses_its_adapter)
{
	int conns[CROWD];

	gather_crowd(conns);
	replace_adapter();
	for (int i = 0; i < CROWD; i++)
		expect_last_event(conns[i], CMF_EVENT_DEVICE_REMOVED);
	set_control("delay_ms", 0);
	finish_connecting(start_resolving(service, 0, 0));
}

TEST(what_may_change_the_answer_is_in_the_key)
{
	struct cmf_resolve_args args = resolve_args(service, guest_address());

	keep_path();
	ck_assert_uint_eq(queries_for(resolve_args(unique_job_service(), guest_address())), 1);
	ck_assert_uint_eq(queries_for(resolve_args(service, guest_address6())), 1);
	args.tos = 8;
	ck_assert_uint_eq(queries_for(args), 1);
	ck_assert(path_is_kept());

	act_as(STRANGER);
	close(resolve_with(args));
	act_as(0);
	ck_assert_uint_eq(get_control("path_queries"), 5);
}

static void bounce_port(void)
{
	set_control("vib0/1/link", 0);
	run_shell("until ip link show $VM_NETDEV | grep -q NO-CARRIER; do :; done");
	set_control("vib0/1/link", 1);
	run_shell("until ip link show $VM_NETDEV | grep -q LOWER_UP; do :; done");
}

static void change_lid(void)
{
	set_control("vib0/1/lid", OTHER_LID);
}

static void change_partitions(void)
{
	run_shell("echo 0x8001,0xffff >/sys/kernel/debug/ib_subnet/vib0/1/pkeys");
}

static void change_manager(void)
{
	set_control("vib0/1/manager_lid", 0);
	set_control("vib0/1/manager_lid", ADMINISTRATOR_LID);
}

static void grow_old(void)
{
	set_module_parameter("cache_time", 1);
}

static void (*const changes[])(void) = {
	bounce_port, change_lid, change_partitions, change_manager, replace_adapter, grow_old,
};

/* ib_core passes events on from a worker. The wait is shorter than an entry's life. */
TEST_LOOP(a_change_drops_the_path, ARRAY_SIZE(changes))
{
	keep_path();
	changes[_i]();
	wait_until(!path_is_kept());
	finish_connecting(start_resolving(service, 0, 0));
}

TEST(turned_off_it_asks_for_each_connection)
{
	set_module_parameter("cache_time", 0);
	for (int i = 0; i < CROWD; i++)
		finish_connecting(start_resolving(service, 0, 0));
	ck_assert_uint_eq(get_control("path_queries"), CROWD);
}
