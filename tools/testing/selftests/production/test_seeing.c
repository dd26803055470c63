// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The list of connections, and monitors. */
#include "limits/callers.h"
#include "module/members.h"

#define EXCESS	5
#define ROUNDS	32

/* One at a time, which also tries the cursor. */
static size_t list_connections(uint64_t service, struct cmf_connection_info conns[2])
{
	struct cmf_connection_info conn;
	struct cmf_cursor cursor = {};
	int module = cmf_open(0), ret;
	size_t count = 0;

	while ((ret = cmf_list_connections(module, service, &cursor, &conn, sizeof(conn), 1)) > 0) {
		ck_assert_uint_lt(count, 2);
		conns[count++] = conn;
	}
	ck_assert_int_eq(ret, 0);
	close(module);
	return count;
}

TEST_LOOP(connections_show_their_state, STAGES)
{
	static const enum cmf_state states[STAGES][2] = {
		[STAGE_RESOLVED] = { CMF_STATE_RESOLVED },
		[STAGE_QUEUED] = { CMF_STATE_REQUESTING },
		[STAGE_TAKEN] = { CMF_STATE_REQUESTING, CMF_STATE_OFFERED },
		[STAGE_REPLIED] = { CMF_STATE_REPLIED, CMF_STATE_ACCEPTED },
		[STAGE_ESTABLISHED] = { CMF_STATE_ESTABLISHED, CMF_STATE_ESTABLISHED },
		[STAGE_DISCONNECTED] = { CMF_STATE_ENDED, CMF_STATE_ENDED },
	};
	struct link link = link_at(_i);
	struct cmf_connection_info conns[2];
	size_t count = list_connections(link.service, conns);

	ck_assert_uint_eq(count, _i < STAGE_TAKEN ? 1 : 2);
	for (size_t i = 0; i < count; i++) {
		struct cmf_route route = route_of(i ? link.incoming : link.outgoing);

		ck_assert_uint_eq(conns[i].state, states[_i][i]);
		ck_assert_uint_eq(conns[i].flags, i ? 0 : CMF_CONNECTION_OUTGOING);
		ck_assert_int_eq(conns[i].pid, getpid());
		ck_assert_mem_eq(&conns[i].route, &route, sizeof(route));
		if (_i >= STAGE_REPLIED)
			ck_assert(conns[i].qp_num && conns[i].qp_num == conns[!i].peer_qp_num);
	}

	close(link.incoming);
	close(link.outgoing);
	wait_until(!list_connections(link.service, conns));
}

TEST(a_closed_connection_is_listed_until_its_peer_knows)
{
	struct link link = link_at(STAGE_REPLIED);
	struct cmf_connection_info conns[2];

	close(link.incoming);
	ck_assert_uint_eq(list_connections(link.service, conns), 2);
	ck_assert_uint_eq(conns[1].flags, CMF_CONNECTION_CLOSED);
	ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	wait_until(list_connections(link.service, conns) == 1);
}

TEST(a_connection_is_that_of_whoever_accepts_it)
{
	struct link link = link_at(STAGE_TAKEN);
	struct cmf_connection_info conns[2];

	in_child() {
		become_user(OWNER, OWNER);
		ck_assert_uint_eq(list_connections(0, conns), 0);
		accept_request(link.incoming);
		ck_assert_uint_eq(list_connections(0, conns), 1);
		ck_assert_int_eq(conns[0].pid, getpid());
		ck_assert_uint_eq(conns[0].uid, OWNER);
	}
}

static struct cmf_notice expect_notice(int monitor, enum cmf_notice_type type)
{
	struct cmf_notice notice;

	wait_readable(monitor);
	ck_assert_int_eq(cmf_notice(monitor, &notice, sizeof(notice)), 0);
	ck_assert_uint_eq(notice.type, type);
	return notice;
}

TEST(a_full_monitor_counts_what_it_misses)
{
	uint64_t service = unique_job_service();
	int monitor = cmf_monitor(service, O_NONBLOCK);

	listen_to_all(service);
	listen_to_all(unique_job_service());
	for (unsigned int i = 1; i < (CMF_MAX_NOTICES + EXCESS + 1) / 2; i++)
		close(listen_to_rank(service, i));

	expect_notice(monitor, CMF_NOTICE_JOINED);
	for (unsigned int i = 1; i < CMF_MAX_NOTICES - 1; i++)
		expect_notice(monitor, i % 2 ? CMF_NOTICE_JOINED : CMF_NOTICE_LEFT);
	ck_assert_uint_eq(expect_notice(monitor, CMF_NOTICE_LOST).lost, EXCESS + 1);
	ck_assert_int_eq(poll_now(monitor), 0);

	connect_rank(service, 0);
	ck_assert_uint_eq(expect_notice(monitor, CMF_NOTICE_ARRIVED).service_id, service);
}

TEST(a_full_monitor_that_is_read_goes_on_telling)
{
	unsigned int events = 0, accounted = 0, told_late = 0;
	uint64_t service = unique_job_service();
	struct cmf_notice notice;
	int monitor;

	listen_to_all(service);
	monitor = cmf_monitor(service, O_NONBLOCK);
	while (events < CMF_MAX_NOTICES + EXCESS)
		set_paused(service, ++events % 2);

	while (!cmf_notice(monitor, &notice, sizeof(notice))) {
		bool lost = notice.type == CMF_NOTICE_LOST;

		accounted += lost ? notice.lost : 1;
		/* The counts place each notice exactly among the events. */
		if (!lost)
			ck_assert_uint_eq(notice.type,
					  accounted % 2 ? CMF_NOTICE_PAUSED : CMF_NOTICE_RESUMED);
		told_late += !lost && accounted > CMF_MAX_NOTICES;
		if (events < CMF_MAX_NOTICES + EXCESS + ROUNDS)
			set_paused(service, ++events % 2);
	}
	ck_assert_uint_eq(accounted, events);
	ck_assert_uint_ge(told_late, ROUNDS / 4);
}

TEST(a_read_waits_for_a_notice)
{
	int monitor = cmf_monitor(0, 0);
	struct cmf_notice notice;
	pid_t reader = fork_child();

	if (!reader) {
		ck_assert_int_eq(cmf_notice(monitor, &notice, sizeof(notice)), 0);
		ck_assert_int_eq(notice.member.pid, getppid());
		_exit(EXIT_SUCCESS);
	}
	wait_until_blocked(reader, SYS_ioctl);
	listen_to_all(unique_job_service());
	expect_success(reader);
}

TEST(a_guest_in_a_service_hears_only_of_its_own_members)
{
	uint64_t service = unique_job_service();

	hold_with(group_args(service, NAMED_GROUP));
	in_child() {
		int monitor;

		become_user(STRANGER, NAMED_GROUP);
		monitor = cmf_monitor(0, O_NONBLOCK);
		connect_and_queue(service, 1);
		listen_to_rank(service, 2);
		ck_assert_uint_eq(expect_notice(monitor, CMF_NOTICE_JOINED).member.uid, STRANGER);
		ck_assert_int_eq(poll_now(monitor), 0);
	}
}

TEST(a_user_has_few_monitors)
{
	int last = -1;

	act_as(STRANGER);
	for (int i = 0; i < CMF_MAX_MONITORS; i++)
		last = cmf_monitor(0, 0);
	ck_assert_int_eq(cmf_monitor(0, 0), -EUSERS);
	ck_assert_int_eq(close(last), 0);
	ck_assert_int_ge(cmf_monitor(0, 0), 0);
	act_as(0);
	ck_assert_int_ge(cmf_monitor(0, 0), 0);
}
