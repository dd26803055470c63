// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Two users, each with an address of one port. */
#include "storage/clients.h"

static uint64_t port;

static struct cmf_listen_args at(const char *network)
{
	return at_address(catch_all_args(port), network);
}

static int connect_to(const char *host)
{
	return connect_with(resolve_args(port, host), 0);
}

static struct cmf_service_info own_service(uid_t user)
{
	struct cmf_service_info service = as_user(user, service_info(port));

	ck_assert_uint_eq(service.owner, user);
	return service;
}

static int listeners[2];

/* OWNER has the first address, and STRANGER the second. */
static void move_in(void)
{
	port = unique_port_service();
	listeners[0] = as_user(OWNER, listen_with(at(guest_address())));
	listeners[1] = as_user(STRANGER, listen_with(at(guest_second_address())));
}

TEST_FIXTURE(move_in, NULL);

TEST(each_gets_and_sees_only_its_own_requests)
{
	int monitor = as_user(OWNER, cmf_monitor(0, O_NONBLOCK)), conn;
	struct cmf_service_info owners[3];
	struct cmf_cursor cursor = {};

	conn = connect_to(guest_second_address());
	establish(take(listeners[1]), conn);
	expect_rejected(connect_to(guest_address6()), CMF_REASON_NO_LISTENER);
	ck_assert_int_eq(cmf_list_owners(monitor, port, &cursor, owners, 3), 2);
	ck_assert(owners[0].owner == OWNER && owners[1].owner == STRANGER);
	ck_assert(owners[0].flags == CMF_SERVICE_TENANT && owners[1].arrived == 1);

	/* Nor while the other is away */
	close(listeners[1]);
	expect_rejected(connect_to(guest_second_address()), CMF_REASON_NO_LISTENER);
	ck_assert_int_eq(poll_now(monitor), 0);
	ck_assert_uint_eq(own_service(OWNER).arrived, 0);

	conn = connect_to(guest_address());
	establish(take(listeners[0]), conn);
}

TEST(no_filter_draws_the_requests_of_another)
{
	static const char * const wide[] = { "0.0.0.0/0", "::/0", "0.0.0.0/32", "192.0.2.0/31" };
	struct cmf_listen_args precise = rank_args(port, 0);

	become_user(STRANGER, STRANGER);
	ck_assert_int_eq(try_listen(precise), -EACCES);
	ck_assert_int_eq(try_listen(at_address(precise, guest_address())), -EACCES);
	for (size_t i = 0; i < ARRAY_SIZE(wide); i++)
		ck_assert_int_eq(try_listen(at_address(precise, wide[i])), -EACCES);
	ck_assert_int_eq(try_listen(at_address(precise, guest_second_address())), 0);
	ck_assert_int_eq(try_listen(at(guest_address6())), 0);
}

TEST(a_wildcard_claims_the_port_and_an_address_is_free_with_its_last_filter)
{
	int wildcard;

	as_user(OWNER, listen_with(at(guest_address6())));
	close(listeners[0]);
	ck_assert_int_eq(as_user(STRANGER, try_listen(at(guest_address()))), 0);

	close(listeners[1]);
	wildcard = as_user(OWNER, listen_with(at("0.0.0.0/0")));
	ck_assert_int_eq(as_user(STRANGER, try_listen(at(guest_second_address()))), -EACCES);
	close(wildcard);
	ck_assert_int_eq(as_user(STRANGER, try_listen(at(guest_second_address()))), 0);
}

TEST(only_an_administrator_sees_and_pauses_both)
{
	const unsigned long listings[] = {
		CMF_IOC_LIST_MEMBERS, CMF_IOC_LIST_REFUSALS, CMF_IOC_LIST_CLIENTS,
		CMF_IOC_LIST_WAITING, CMF_IOC_LIST_PREFIXES,
	};
	struct cmf_member_info member;
	int module = cmf_open(0);

	in_child() {
		become_user(STRANGER, STRANGER);
		ck_assert_uint_eq(member_info(port, 0).uid, STRANGER);
		ck_assert_int_eq(cmf_select(module, OWNER), 0);
		ck_assert_int_eq(cmf_pause(module, port, 0, 1, 0), -EACCES);
		for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
			ck_assert_int_eq(cmf_list(module, listings[i], port, &(struct cmf_cursor){},
						  &member, sizeof(member), 1), -EACCES);
	}

	ck_assert_int_eq(cmf_select(module, STRANGER), 0);
	ck_assert_int_eq(cmf_pause(module, port, 0, 1, 0), 0);
	for (int i = 0; i < 2; i++) {
		ck_assert_int_eq(cmf_list_members(listeners[i], port, &(struct cmf_cursor){},
						  &member, 1), 1);
		ck_assert_uint_eq(member.flags, i ? CMF_MEMBER_PAUSED : 0);
	}
}

TEST(a_guard_covers_one_owner)
{
	struct cmf_prefix everybody = prefix_of("0.0.0.0/0", true);
	struct cmf_guard_args ban = {
		.service_id = port, .prefixes = (uintptr_t)&everybody, .count = 1,
	};
	int conn;

	ck_assert_int_ge(as_user(STRANGER, cmf_guard(&ban)), 0);
	expect_rejected(connect_to(guest_second_address()), CMF_REASON_CONSUMER);
	conn = connect_to(guest_address());
	establish(take(listeners[0]), conn);
	ck_assert_int_eq(as_user(OWNER, try_listen(at(guest_address6()))), 0);

	ck_assert_int_eq(try_guard(ban), -ENOTUNIQ);
	ban.address = parse_address(guest_address());
	ck_assert_int_eq(as_user(STRANGER, try_guard(ban)), -EACCES);
	ck_assert(!(own_service(OWNER).flags & CMF_SERVICE_GUARDED));
	ck_assert_int_eq(try_guard(ban), 0);
	expect_rejected(connect_to(guest_address()), CMF_REASON_CONSUMER);

	/* The guard has kept the service, and so its rules, for a server that comes back. */
	close(listeners[1]);
	as_user(STRANGER, listen_with(at(guest_second_address())));
	expect_rejected(connect_to(guest_second_address()), CMF_REASON_CONSUMER);
}

TEST(a_port_has_a_limit_on_owners)
{
	char address[32];

	for (int owners = 2; owners <= CMF_MAX_OWNERS; owners++) {
		struct cmf_listen_args args;
		int listener;

		snprintf(address, sizeof(address), "2001:db8:1::%x", owners);
		args = at(address);
		listener = as_user(FIRST_SUBORDINATE + owners, cmf_listen(&args, 0));
		ck_assert(owners < CMF_MAX_OWNERS ? listener >= 0 : listener == -EMLINK);
	}
	ck_assert_int_eq(as_user(OWNER, try_listen(at(address))), 0);
}
