// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The calls that list services, members and refusals, and that explain a match. */
#include <time.h>

#include "support/selftest.h"

TEST(a_service_counts_what_happens_to_requests)
{
	uint64_t service = unique_job_service();
	int listener = listen_to_rank(service, 0);
	struct cmf_service_info info;
	uint64_t refused = 0;

	listen_to_rank(service, 1);
	listen_with(bytes_args(service, 0, "x", "\xff", 1));
	for (int i = 0; i < 4; i++)
		connect_and_queue(service, 0);
	accept_request(take(listener));
	expect_rejected(connect_rank(service, 2), CMF_REASON_NO_LISTENER);
	wait_for_refused(service, CMF_CAUSE_NO_MATCH, 1);

	info = service_info(service);
	ck_assert_uint_eq(info.owner, 0);
	ck_assert_uint_eq(info.filters, 3);
	ck_assert_uint_eq(info.masks, 2);
	ck_assert_uint_eq(info.arrived, 5);
	ck_assert_uint_eq(info.taken, 1);
	ck_assert_uint_eq(info.waiting, 3);
	for (int cause = 0; cause < CMF_CAUSE_MAX; cause++)
		refused += info.refused[cause];
	ck_assert_uint_eq(refused, 1);
}

TEST(members_describe_themselves_and_their_queue)
{
	struct cmf_listen_args held = rank_args(unique_job_service(), 1), shared = held;
	uint64_t service = held.service_id;
	struct cmf_member_info members[2];
	const struct cmf_member_info *holder = &members[0], *listener = &members[1];
	int fd;

	held.flags = CMF_LISTEN_GROUP;
	held.group = 77;
	held.backlog = 2;
	ck_assert_int_ge(cmf_hold(&held), 0);
	ck_assert_uint_eq(list_members(service, members, 2), 1);
	ck_assert_uint_eq(holder->member, held.member);
	ck_assert_uint_eq(holder->flags, CMF_MEMBER_HOLDER | CMF_MEMBER_GROUP | CMF_MEMBER_PARKED);
	ck_assert_uint_eq(holder->group, 77);
	ck_assert_uint_eq(holder->hold_ms, CMF_DEFAULT_HOLD_MS);

	shared.flags = CMF_LISTEN_SHARE;
	shared.backlog = 1;
	fd = cmf_listen(&shared, 0);
	connect_and_queue(service, 1);
	connect_and_queue(service, 1);
	close(connect_rank(service, 1));
	wait_for_refused(service, CMF_CAUSE_QUEUE_FULL, 1);
	take(fd);

	ck_assert_uint_eq(list_members(service, members, 2), 2);
	ck_assert_uint_eq(holder->flags, CMF_MEMBER_HOLDER | CMF_MEMBER_GROUP);
	ck_assert_uint_eq(listener->member, shared.member);
	ck_assert_uint_eq(listener->flags, CMF_MEMBER_SHARE);
	ck_assert_int_eq(listener->pid, getpid());
	ck_assert_uint_eq(listener->queue, holder->queue);
	ck_assert_uint_eq(listener->backlog, 2);
	ck_assert_uint_eq(listener->matched, 2);
	ck_assert_uint_eq(listener->taken, 1);
	ck_assert_uint_eq(listener->waiting, 1);
	ck_assert_uint_eq(listener->dropped, 1);
	ck_assert_mem_eq(&listener->filter, &shared.filter, sizeof(shared.filter));
}

TEST(a_listener_shows_the_process_that_last_took_from_it)
{
	struct link link = link_at(STAGE_QUEUED);
	struct cmf_member_info member;
	pid_t child = fork_child();

	if (!child) {
		take(link.listener);
		wait_to_be_killed();
	}
	wait_until(list_members(link.service, &member, 1) && member.pid == child);
}

TEST(members_that_stay_are_listed_once_while_others_change)
{
	uint64_t service = unique_job_service();
	struct cmf_member_info page[3];
	struct cmf_list_args args = list_args(service, page, sizeof(*page), 0);
	int passing[10], seen[20] = {}, changes = 0;

	for (int i = 0; i < 10; i++) {
		listen_to_rank(service, i);
		passing[i] = listen_to_rank(service, 10 + i);
	}

	while (!args.done) {
		args.count = ARRAY_SIZE(page);
		ck_assert_int_eq(ask_module(CMF_IOC_LIST_MEMBERS, &args), 0);
		for (uint32_t i = 0; i < args.count; i++)
			seen[page[i].filter.value[sizeof(struct rank_data) - 1]]++;
		ck_assert_int_lt(changes, 10);
		close(passing[changes++]);
	}
	for (int i = 0; i < 10; i++)
		ck_assert_int_eq(seen[i], 1);
}

TEST(services_are_listed_in_order_one_page_at_a_time)
{
	const uint64_t services[] = {
		unique_port_service(), unique_job_service(), unique_raw_service(), UINT64_MAX,
	};
	struct cmf_service_info info;
	struct cmf_list_args args = list_args(0, &info, sizeof(info), 1);
	size_t found = 0;

	for (int i = ARRAY_SIZE(services) - 1; i >= 0; i--)
		listen_to_all(services[i]);

	while (!args.done) {
		ck_assert_int_eq(ask_module(CMF_IOC_LIST_SERVICES, &args), 0);
		ck_assert_uint_lt(found, ARRAY_SIZE(services));
		found += args.count && info.service_id == services[found];
	}
	ck_assert_uint_eq(found, ARRAY_SIZE(services));
}

TEST(longer_records_are_padded_with_zeroes)
{
	uint64_t service = unique_job_service();
	struct {
		struct cmf_member_info known;
		uint64_t future;
	} longer[2];
	struct cmf_list_args args;

	listen_to_rank(service, 0);
	listen_to_rank(service, 1);
	memset(longer, 0xff, sizeof(longer));
	args = list_args(service, longer, sizeof(*longer), 2);
	ck_assert_int_eq(ask_module(CMF_IOC_LIST_MEMBERS, &args), 0);
	ck_assert_uint_eq(longer[0].future | longer[1].future, 0);
	ck_assert_int_eq(longer[1].known.pid, getpid());
}

TEST(the_latest_refusals_are_kept_oldest_first)
{
	const int forgotten = 3;
	uint64_t service = unique_port_service();
	struct cmf_refusal refusals[CMF_MAX_REFUSALS];
	uint64_t earliest = time(NULL) * UINT64_C(1000000000);

	listen_to_rank(service, UINT32_MAX);
	ck_assert_uint_eq(list_refusals(service, refusals), 0);
	for (int rank = 0; rank < forgotten + CMF_MAX_REFUSALS; rank++) {
		connect_rank(service, rank);
		wait_for_refused(service, CMF_CAUSE_NO_MATCH, rank + 1);
	}

	ck_assert_uint_eq(list_refusals(service, refusals), CMF_MAX_REFUSALS);
	for (int i = 0; i < CMF_MAX_REFUSALS; i++) {
		struct rank_data data = rank_data(forgotten + i);

		ck_assert_mem_eq(refusals[i].data + CMF_IP_HEADER_SIZE, &data, sizeof(data));
		ck_assert_uint_eq(refusals[i].cause, CMF_CAUSE_NO_MATCH);
		ck_assert_uint_eq(refusals[i].device, device_index(FIRST_DEVICE));
		assert_address(&refusals[i].peer, guest_address());
		ck_assert_uint_ge(refusals[i].time_ns, earliest);
		earliest = refusals[i].time_ns;
	}
	ck_assert_int_le(earliest / 1000000000, time(NULL) + 1);
}

static int explain_rank(uint64_t service, uint32_t rank, struct cmf_member_info *member)
{
	struct rank_data data = rank_data(rank);
	struct cmf_explain_args args = {
		.size = sizeof(args),
		.device = device_index(FIRST_DEVICE),
		.service_id = service,
	};
	int result;

	memcpy(args.data + cmf_data_offset(service), &data, sizeof(data));
	result = ask_module(CMF_IOC_EXPLAIN, &args);
	*member = args.member;
	return result;
}

TEST(explain_names_who_would_get_a_request)
{
	uint64_t service = unique_job_service();
	struct cmf_listen_args rank = rank_args(service, 1), rest = catch_all_args(service);
	struct cmf_member_info member;

	ck_assert_int_eq(explain_rank(service, 1, &member), -ENOENT);
	hold_with(rank);
	ck_assert_int_ge(cmf_listen(&rank, 0), 0);
	hold_with(rank_args(service, 1));
	ck_assert_int_eq(explain_rank(service, 2, &member), -ENOENT);
	ck_assert_int_ge(cmf_hold(&rest), 0);

	ck_assert_int_eq(explain_rank(service, 1, &member), 0);
	ck_assert_uint_eq(member.member, rank.member);
	ck_assert_int_eq(explain_rank(service, 2, &member), 0);
	ck_assert_uint_eq(member.member, rest.member);
	ck_assert_uint_eq(member.flags, CMF_MEMBER_HOLDER | CMF_MEMBER_PARKED);
	ck_assert_uint_eq(service_info(service).arrived, 0);
}
