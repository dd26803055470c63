// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Each stated limit, filled and then passed. The quick sizes are smaller than the real
 * ones, which are CMF_FILTERS=1048576, CMF_BACKLOG=0 (the default),
 * CMF_MAX_WAITING=262144 and CMF_CONNECTIONS=10000.
 */
#include "limits/callers.h"
#include "limits/meters.h"
#include "limits/raw_peer.h"
#include "module/members.h"

#define SPARE_DESCRIPTORS	64
#define MAX_WAITING		"/sys/module/ib_cm_filter/parameters/max_waiting"
#define DEFAULT_MAX_WAITING	262144

/* Masks that never overlap: byte 0 tells them apart, and each has one more bit of its own. */
static struct cmf_listen_args mask_args(uint64_t service, uint8_t mask, uint8_t value)
{
	struct cmf_listen_args args = catch_all_args(service);

	args.filter.mask[0] = UINT8_MAX;
	args.filter.value[0] = value;
	args.filter.mask[1 + mask / 8] = 1 << mask % 8;
	return args;
}

TEST(a_service_has_64_masks)
{
	uint64_t service = cmf_job_service(64);
	int last = -1;

	for (int i = 0; i < CMF_MAX_MASKS; i++)
		last = listen_with(mask_args(service, i, i));
	ck_assert_uint_eq(service_info(service).masks, CMF_MAX_MASKS);

	ck_assert_int_eq(try_listen(mask_args(service, CMF_MAX_MASKS, CMF_MAX_MASKS)), -EXFULL);
	run_shell("cmfilter listen --job 64 --match 0:u8=99 2>&1 | grep -q '64 distinct masks'");
	ck_assert_int_eq(try_listen(mask_args(service, 0, CMF_MAX_MASKS)), 0);
	ck_assert_int_eq(try_listen(mask_args(unique_job_service(), CMF_MAX_MASKS, 0)), 0);

	close(last);
	ck_assert_int_eq(try_listen(mask_args(service, CMF_MAX_MASKS, CMF_MAX_MASKS)), 0);
}

TEST(a_service_lets_in_64_groups)
{
	uint64_t service = cmf_job_service(65);
	struct cmf_listen_args one_more = group_args(service, CMF_MAX_GROUPS);
	struct cmf_member_info members[CMF_MAX_GROUPS + 1];
	int first = hold_with(group_args(service, 0)), second;

	for (gid_t group = 1; group < CMF_MAX_GROUPS; group++)
		hold_with(group_args(service, group));
	second = hold_with(group_args(service, 0));

	ck_assert_int_eq(cmf_hold(&one_more), -ETOOMANYREFS);
	run_shell("cmfilter hold --job 65 --group nogroup -- true 2>&1 | grep -q '64 groups'");
	close(first);
	ck_assert_int_eq(cmf_hold(&one_more), -ETOOMANYREFS);
	ck_assert_int_eq(list_members(service, members, ARRAY_SIZE(members)), CMF_MAX_GROUPS);
	close(second);
	hold_with(one_more);
}

static void allow_very_many_descriptors(unsigned int count)
{
	const char * const limits[] = { "/proc/sys/fs/nr_open", "/proc/sys/fs/file-max" };

	count += SPARE_DESCRIPTORS;
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (read_number(limits[i]) < count)
			write_text(limits[i], "%u", count);
	allow_descriptors(count);
}

TEST_TIMEOUT(a_service_takes_filters_up_to_its_limit, LONG_TIMEOUT)
{
	unsigned int count = setting("CMF_FILTERS", 256);
	uint64_t service = unique_port_service();
	struct cmf_listen_args args = rank_args(service, 0);
	long baseline = slab_bytes();
	int last = -1;

	ck_assert_uint_gt(count, 1);
	allow_very_many_descriptors(count);
	/* An assertion that holds still costs a system call. */
	for (unsigned int rank = 0; rank < count; rank++) {
		struct rank_data data = rank_data(rank);

		memcpy(args.filter.value + CMF_IP_HEADER_SIZE, &data, sizeof(data));
		last = cmf_listen(&args, O_NONBLOCK);
		if (last < 0)
			ck_abort_msg("filter %u: %s", rank, strerror(-last));
	}
	ck_assert_uint_eq(service_info(service).filters, count);
	printf("# %u filters: %ld bytes each\n", count, (slab_bytes() - baseline) / count);

	ck_assert_int_eq(try_listen(rank_args(service, count)),
			 count == CMF_MAX_FILTERS ? -ENOSPC : 0);
	assert_serves_rank(last, service, count - 1);
	close(hold_with(rank_args(service, 0)));
	close(last);
	ck_assert_int_eq(try_listen(rank_args(service, count)), 0);
}

TEST_TIMEOUT(a_queue_takes_requests_up_to_its_backlog, LONG_TIMEOUT)
{
	struct cmf_listen_args args = catch_all_args(unique_port_service());
	struct raw_peer peer = raw_peer_local();
	struct cmf_member_info member;
	unsigned int backlog;
	int listener;

	args.backlog = setting("CMF_BACKLOG", 64);
	backlog = args.backlog ?: CMF_DEFAULT_BACKLOG;
	listener = listen_with(args);
	raw_fill(&peer, args.service_id, backlog + 1);
	list_members(args.service_id, &member, 1);
	ck_assert_uint_eq(member.waiting, backlog);
	ck_assert_uint_eq(member.dropped, 1);

	reject_request(take(listener));
	raw_fill(&peer, args.service_id, 1);
	ck_assert_uint_eq(service_info(args.service_id).waiting, backlog);
}

static uint64_t open_endless_queue(uid_t user)
{
	uint64_t service = unique_port_service();

	as_user(user, listen_with(with_backlog(catch_all_args(service), UINT32_MAX)));
	return service;
}

static void expect_share(const struct raw_peer *peer, uint64_t service, unsigned int share)
{
	struct cmf_service_info info;

	raw_fill(peer, service, share + 1);
	info = service_info(service);
	ck_assert_uint_eq(info.waiting, share);
	ck_assert_uint_eq(info.refused[CMF_CAUSE_MODULE_FULL], 1);
}

/* Rejecting a mass of requests goes on in the background, and may take minutes. */
static void wait_until_nothing_waits(const struct raw_peer *peer)
{
	uint64_t service = open_endless_queue(0);

	set_module_parameter("max_waiting", 1);
	do {
		raw_fill(peer, service, 1);
	} while (!service_info(service).waiting && keep_waiting(now_ms()));
}

TEST_TIMEOUT(one_user_leaves_room_for_the_others, LONG_TIMEOUT)
{
	unsigned int max_waiting = setting("CMF_MAX_WAITING", 128);
	uint64_t roots_service = unique_port_service();
	struct raw_peer peer = raw_peer_local();
	long baseline = slab_bytes();

	ck_assert_int_eq(read_number(MAX_WAITING), DEFAULT_MAX_WAITING);
	set_module_parameter("max_waiting", max_waiting);
	set_module_parameter("deadline", LONG_TIMEOUT);

	in_child() {
		expect_share(&peer, open_endless_queue(OWNER), max_waiting / 2);
		printf("# %u waiting requests: %ld bytes each\n", max_waiting / 2,
		       (slab_bytes() - baseline) / (max_waiting / 2));
		expect_share(&peer, open_endless_queue(OWNER), 0);
		expect_share(&peer, open_endless_queue(STRANGER), max_waiting / 4);
		assert_serves_rank(listen_to_all(roots_service), roots_service, 0);
	}
	wait_until_nothing_waits(&peer);
}

TEST(taken_requests_count_until_they_are_answered)
{
	uint64_t service = unique_port_service();
	struct raw_peer peer = raw_peer_local();
	int listener = listen_to_all(service);
	int conn;

	set_module_parameter("max_waiting", 2);
	raw_fill(&peer, service, 1);
	conn = take(listener);
	raw_fill(&peer, service, 1);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_MODULE_FULL], 1);

	ck_assert_int_eq(cmf_reject(conn, 0, NULL, 0), 0);
	raw_fill(&peer, service, 1);
	ck_assert_uint_eq(service_info(service).waiting, 1);
}

TEST(subordinate_users_count_as_the_one_who_made_them)
{
	const unsigned int max_waiting = 16;
	struct raw_peer peer = raw_peer_local();

	set_module_parameter("max_waiting", max_waiting);
	in_child() {
		enter_user_namespace(STRANGER, 0);
		expect_share(&peer, open_endless_queue(1), max_waiting / 2);
		expect_share(&peer, open_endless_queue(2), 0);
	}
}

/* Returns the client of a connection that @user's server has accepted and closed. */
static int close_after_accept(uid_t user)
{
	struct link link = as_user(user, link_at(STAGE_REPLIED));

	close(link.incoming);
	return link.outgoing;
}

/* Only a connection that lingers is there to finish the handshake. */
static void expect_to_linger(int client)
{
	ck_assert_int_eq(cmf_confirm(client), 0);
	expect_event(client, CMF_EVENT_ESTABLISHED);
	expect_last_event(client, CMF_EVENT_DISCONNECTED);
}

static bool owner_may_linger(void)
{
	int client = close_after_accept(OWNER);
	struct cmf_event event = {};

	cmf_confirm(client);
	wait_until(poll_now(client) & POLLHUP);
	while (!event.last)
		ck_assert_int_eq(cmf_event(client, &event), 0);
	close(client);
	return event.type == CMF_EVENT_DISCONNECTED;
}

TEST(one_users_closed_connections_leave_room_for_anothers)
{
	int first, second;

	set_module_parameter("max_lingering", 4);
	first = close_after_accept(OWNER);
	second = close_after_accept(OWNER);
	expect_last_event(close_after_accept(OWNER), CMF_EVENT_REJECTED);
	expect_to_linger(close_after_accept(STRANGER));

	expect_to_linger(first);
	expect_to_linger(second);
	wait_until(owner_may_linger());
}

TEST_TIMEOUT(every_peer_hears_of_an_exit_with_many_connections, LONG_TIMEOUT)
{
	unsigned int count = setting("CMF_CONNECTIONS", 100);
	uint64_t service = unique_job_service();
	int *peers = calloc(count, sizeof(*peers));
	int listener = listen_to_all(service);
	pid_t child;

	allow_very_many_descriptors(count);
	child = fork_child();
	if (!child) {
		for (unsigned int i = 0; i < count; i++) {
			int conn = connect_rank(service, i);

			expect_event(conn, CMF_EVENT_REPLY);
			ck_assert_int_eq(cmf_confirm(conn), 0);
		}
		wait_to_be_killed();
	}

	ck_assert_ptr_nonnull(peers);
	for (unsigned int i = 0; i < count; i++) {
		peers[i] = take(listener);
		accept_request(peers[i]);
		expect_event(peers[i], CMF_EVENT_ESTABLISHED);
	}
	wait_until_blocked(child, SYS_rt_sigsuspend);
	kill_child(child);

	for (unsigned int i = 0; i < count; i++) {
		expect_last_event(peers[i], CMF_EVENT_DISCONNECTED);
		close(peers[i]);
	}
	free(peers);
}
