// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A guard's prefixes and limits, how long its rules last, and who may set them. */
#include <arpa/inet.h>
#include <linux/capability.h>

#include "storage/clients.h"

#define ALLOW(network)	prefix_of(network, false)
#define DENY(network)	prefix_of(network, true)

#define rules(...) ({								\
	static struct cmf_prefix kept[8];					\
	const struct cmf_prefix given[] = { __VA_ARGS__ };			\
										\
	(struct cmf_guard_args){						\
		.service_id = service, .count = ARRAY_SIZE(given),		\
		.prefixes = (uintptr_t)memcpy(kept, given, sizeof(given)),	\
	};									\
})

static uint64_t service;

static int listen_anew(void)
{
	service = unique_port_service();
	return listen_to_all(service);
}

static void set_rules(struct cmf_guard_args args)
{
	args.service_id = service;
	ck_assert_int_eq(try_guard(args), 0);
}

static void lift(void)
{
	set_rules((struct cmf_guard_args){ .flags = CMF_GUARD_LIFT });
}

TEST(a_ban_comes_before_every_filter)
{
	int catch_all = listen_anew(), narrow = listen_to_rank(service, SECOND);

	set_rules(rules(DENY(guest_second_address())));
	assert_refused_as(service, SECOND, CMF_CAUSE_DENIED);
	link_from(service, FIRST, catch_all);

	set_rules(rules(ALLOW("0.0.0.0/0"), DENY(guest_address())));
	link_from(service, SECOND, narrow);
	assert_refused_as(service, FIRST, CMF_CAUSE_DENIED);
	assert_refused_as(service, IPV6, CMF_CAUSE_DENIED);

	set_rules(rules(DENY("::/0"), ALLOW(guest_address6())));
	link_from(service, IPV6, catch_all);
	set_rules(rules(DENY("::/0")));
	link_from(service, FIRST, catch_all);
}

static bool is_denied(int module, uint32_t address)
{
	struct cmf_explain_args args = { .service_id = service };
	struct cmf_ip_header header = { .ip_version = 4 << 4 };

	address = htonl(address);
	memcpy(header.source + 12, &address, sizeof(address));
	memcpy(args.data, &header, sizeof(header));
	if (cmf_explain(module, &args))
		ck_abort_msg("cannot explain");
	return args.cause == CMF_CAUSE_DENIED;
}

/* Addresses differ in few bits, so that prefixes nest and repeat. */
static uint32_t random_address(void)
{
	return 10U << 24 | (random_below(1U << 24) & 0x830183);
}

TEST(the_longest_prefix_decides_and_of_equals_the_ban)
{
	static struct cmf_prefix prefixes[200];
	struct cmf_guard_args args = { .prefixes = (uintptr_t)prefixes };
	int listener = listen_anew();

	start_random(0);
	for (int round = 0; round < 10; round++) {
		unsigned int count = 1 + random_below(ARRAY_SIZE(prefixes));
		bool allows = round % 4;

		for (unsigned int i = 0; i < count; i++) {
			unsigned int bits = 9 + random_below(24);
			uint32_t start = htonl(random_address() & ~0U << (32 - bits));

			prefixes[i] = (struct cmf_prefix){ .family = AF_INET, .bits = bits };
			prefixes[i].deny = !allows || (i && one_in(2));
			memcpy(prefixes[i].bytes, &start, sizeof(start));
		}
		args.count = count;
		set_rules(args);

		for (int probe = 0; probe < 200; probe++) {
			uint32_t address = random_address(), start;
			unsigned int best = 0;

			for (unsigned int i = 0; i < count; i++) {
				const struct cmf_prefix *each = &prefixes[i];

				memcpy(&start, each->bytes, sizeof(start));
				if (!((address ^ ntohl(start)) >> (32 - each->bits)) &&
				    2U * each->bits + each->deny > best)
					best = 2 * each->bits + each->deny;
			}
			if (is_denied(listener, address) != (best ? best % 2 : allows))
				ck_abort_msg("seed %u: wrong for %#x", run_seed(), address);
		}
	}
}

/* It would otherwise admit everybody. */
TEST(an_allowed_prefix_that_is_also_denied_still_shuts_out_the_rest)
{
	listen_anew();
	set_rules(rules(ALLOW(guest_address()), DENY(guest_address())));
	assert_refused_as(service, FIRST, CMF_CAUSE_DENIED);
	assert_refused_as(service, SECOND, CMF_CAUSE_DENIED);
}

TEST(a_false_source_helps_only_on_infiniband_and_not_against_a_gid)
{
	struct cmf_prefix own = { .family = CMF_FAMILY_GID, .bits = 128 }, other = own;
	struct raw_peer peer = raw_peer_local();
	int listener = listen_anew();
	struct raw_request request = raw_request(&peer, service, 0);

	set_header_address(request.header.source, guest_second_address());
	set_rules(rules(ALLOW(guest_second_address())));
	raw_flood(&peer, &request, 1);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_DENIED], !on_infiniband());
	if (!on_infiniband())
		return;

	reject_request(take(listener));
	memcpy(own.bytes, &peer.source_gid, sizeof(own.bytes));
	set_rules(rules(ALLOW(guest_second_address()), other));
	assert_refused_as(service, SECOND, CMF_CAUSE_DENIED);
	set_rules(rules(own));
	link_from(service, SECOND, listener);
	own.deny = true;
	set_rules(rules(ALLOW(guest_second_address()), own));
	assert_refused_as(service, SECOND, CMF_CAUSE_DENIED);
}

TEST(a_client_has_so_many_connections_whichever_guard_counted_them)
{
	struct cmf_guard_args limit = { .per_client = 2 };
	int listener = listen_anew();
	struct link link;

	set_rules(limit);
	link = link_from(service, FIRST, listener);
	link_from(service, FIRST, listener);
	assert_refused_as(service, FIRST, CMF_CAUSE_CLIENT_LIMIT);
	link_from(service, SECOND, listener);

	set_rules(limit);
	assert_refused_as(service, FIRST, CMF_CAUSE_CLIENT_LIMIT);
	end_link(link);
	link_from(service, FIRST, listener);
}

TEST(a_client_sends_so_many_requests_in_a_period)
{
	int listener = listen_anew();
	struct in_addr first;

	set_rules((struct cmf_guard_args){ .rate = 3, .rate_ms = CMF_MAX_RATE_MS });
	for (int i = 0; i < 3; i++)
		end_link(link_from(service, FIRST, listener));
	assert_refused_as(service, FIRST, CMF_CAUSE_RATE_LIMIT);
	link_from(service, SECOND, listener);

	/* What it owes under the longer period is forgiven. */
	set_rules((struct cmf_guard_args){ .rate = 1, .rate_ms = 100 });
	inet_aton(guest_second_address(), &first);
	is_denied(listener, ntohl(first.s_addr));
	assert_quiet_for(listener, 2 * 100);
	link_from(service, FIRST, listener);
	link_from(service, SECOND, listener);
}

TEST(rules_last_until_they_are_lifted_or_the_service_closes)
{
	struct cmf_guard_args ban;
	int listener, guard;
	pid_t process;

	service = unique_port_service();
	ban = rules(DENY(guest_address()));
	guard = cmf_guard(&ban);
	assert_refused_as(service, FIRST, CMF_CAUSE_DENIED);
	assert_refused_as(service, SECOND, CMF_CAUSE_NO_MATCH);

	process = give_to_child(guard);
	listener = listen_to_all(service);
	kill_child(process);
	assert_refused_as(service, FIRST, CMF_CAUSE_DENIED);
	lift();
	link_from(service, FIRST, listener);

	set_rules(ban);
	close(listener);
	ban = (struct cmf_guard_args){ .flags = CMF_GUARD_LIFT, .service_id = service };
	ck_assert_int_eq(try_guard(ban), -ENOENT);
	link_from(service, FIRST, listen_to_all(service));
}

TEST(replacing_rules_leaves_no_gap)
{
	struct raw_peer peer = raw_peer_local();
	struct cmf_guard_args ban;

	listen_anew();
	ban = rules(DENY(guest_address()));
	set_rules(ban);
	if (!fork_child())
		for (;;)
			try_guard(ban);
	raw_fill(&peer, service, 200);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_DENIED], 200);
}

TEST(a_request_that_waits_meets_later_rules)
{
	int listener = listen_anew();
	int banned = connect_from(service, FIRST), other = connect_from(service, SECOND);

	set_rules(rules(DENY(guest_address())));
	establish(take_rank(listener, SECOND), other);
	expect_rejected(banned, CMF_REASON_CONSUMER);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_DENIED], 1);
}

TEST(a_server_can_ask_for_nothing_without_rules)
{
	int careless = listen_anew(), conn;
	int careful = listen_with(with_flags(rank_args(service, FIRST), CMF_LISTEN_GUARDED));
	struct cmf_request request;

	assert_refused_as(service, FIRST, CMF_CAUSE_UNGUARDED);
	link_from(service, SECOND, careless);
	set_rules(rules(ALLOW(guest_address())));
	link_from(service, FIRST, careful);

	conn = connect_from(service, FIRST);
	lift();
	ck_assert_int_eq(cmf_take(careful, &request, 0), -EAGAIN);
	expect_rejected(conn, CMF_REASON_NO_LISTENER);
}

TEST(only_the_owner_or_an_administrator_guards)
{
	struct cmf_guard_args ban, lifting = { .flags = CMF_GUARD_LIFT };
	struct cmf_cursor cursor = {};
	struct cmf_prefix prefix;
	int module = cmf_open(0);

	service = unique_port_service();
	lifting.service_id = service;
	as_user(OWNER, hold_with(group_args(service, NAMED_GROUP)));
	ban = rules(DENY(guest_address()));
	ck_assert_int_eq(as_user(OWNER, try_guard(ban)), 0);

	for (gid_t group = NAMED_GROUP; group <= OTHER_GROUP; group++) {
		in_child() {
			become_user(STRANGER, group);
			ck_assert_int_eq(try_guard(ban), -EACCES);
			ck_assert_int_eq(try_guard(lifting), -EACCES);
			ck_assert_int_eq(cmf_list_prefixes(module, service, &cursor, &prefix, 1),
					 group == NAMED_GROUP ? 1 : -EACCES);
		}
	}
	assert_refused_as(service, FIRST, CMF_CAUSE_DENIED);
	become_user_with(STRANGER, CAP_NET_ADMIN);
	lift();
	ck_assert_uint_eq(service_info(service).flags, CMF_SERVICE_WHOLE);
}

TEST(bad_rules_leave_the_old_ones_in_force)
{
	const struct cmf_prefix bad[] = {
		{ AF_UNIX, 0, 0, {} }, { AF_INET, 33, 0, {} }, { AF_INET6, 129, 0, {} },
		{ AF_INET, 0, 2, {} }, { AF_INET, 7, 0, { 1 } }, { AF_INET, 32, 0, { [4] = 1 } },
		{ AF_INET6, 104, 1, { [10] = 0xff, 0xff, 10 } },
	};
	struct cmf_guard_args args;

	listen_anew();
	set_rules(rules(DENY(guest_address())));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ck_assert_int_eq(try_guard(rules(ALLOW(guest_address()), bad[i])), -EINVAL);

	args = (struct cmf_guard_args){ .service_id = service, .count = 1 };
	ck_assert_int_eq(try_guard(args), -EFAULT);
	set_module_parameter("max_prefixes", 2);
	ck_assert_int_eq(try_guard(rules(ALLOW(guest_address()), ALLOW("::/0"))), -EDQUOT);
	set_rules(rules(DENY(guest_address())));
	args.count = CMF_MAX_PREFIXES + 1;
	ck_assert_int_eq(try_guard(args), -ENOSPC);
	args = (struct cmf_guard_args){ .service_id = service, .rate = 1 };
	ck_assert_int_eq(try_guard(args), -EINVAL);
	args.rate_ms = CMF_MAX_RATE_MS + 1;
	ck_assert_int_eq(try_guard(args), -EINVAL);
	assert_refused_as(service, FIRST, CMF_CAUSE_DENIED);
}
