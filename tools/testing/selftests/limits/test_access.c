// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/* Every rule about who may do what, against every kind of caller. */
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/socket.h>

#include "limits/callers.h"
#include "module/members.h"

#define LOW_PORT	1023
#define HIGH_PORT	1024

enum right {
	OPEN_ANY_ID = 1 << 0,
	CONNECT_TO_ANY_ID = 1 << 1,
	JOIN_AS_MEMBER = 1 << 2,
	ACT_AS_OWNER = 1 << 3,
	IS_OWNER = 1 << 4,
	CANNOT_NAME_OWNER = 1 << 5,
};

static const struct caller {
	uid_t user;
	gid_t group;
	unsigned int rights;
	/* 0 for none */
	int capability;
	gid_t further_group;
	bool root_of_a_user_namespace;
} callers[] = {
	{ 0, 0, .rights = OPEN_ANY_ID | CONNECT_TO_ANY_ID | ACT_AS_OWNER },
	{ OWNER, OTHER_GROUP, .rights = ACT_AS_OWNER | IS_OWNER },
	{ STRANGER, OTHER_GROUP, .rights = 0 },
	{ STRANGER, NAMED_GROUP, .rights = JOIN_AS_MEMBER },
	{ STRANGER, OTHER_GROUP, .further_group = NAMED_GROUP, .rights = JOIN_AS_MEMBER },
	{ STRANGER, .capability = CAP_NET_BIND_SERVICE, .rights = OPEN_ANY_ID },
	{ STRANGER, .capability = CAP_NET_RAW, .rights = CONNECT_TO_ANY_ID },
	{ STRANGER, .capability = CAP_NET_ADMIN, .rights = ACT_AS_OWNER },
	{ STRANGER, .root_of_a_user_namespace = true, .rights = CANNOT_NAME_OWNER },
};

static void become(const struct caller *caller)
{
	if (caller->root_of_a_user_namespace) {
		enter_user_namespace(caller->user, 0);
	} else if (caller->capability) {
		become_user_with(caller->user, caller->capability);
	} else {
		ck_assert_int_eq(setgroups(!!caller->further_group, &caller->further_group), 0);
		ck_assert_int_eq(setgid(caller->group), 0);
		ck_assert_int_eq(setuid(caller->user), 0);
	}
}

static const uint64_t open_ids[] = {
	CMF_SERVICE_TCP + HIGH_PORT,
	CMF_SERVICE_TCP + UINT16_MAX,
	CMF_SERVICE_UDP + HIGH_PORT,
	CMF_SERVICE_UDP + UINT16_MAX,
	CMF_SERVICE_JOB,
	CMF_SERVICE_JOB + UINT32_MAX,
};

static const uint64_t low_ports[] = {
	CMF_SERVICE_TCP + 1,
	CMF_SERVICE_TCP + LOW_PORT,
	CMF_SERVICE_UDP + LOW_PORT,
};

/* The neighbours of each open range, and IDs that the kernel's own services use */
static const uint64_t raw_ids[] = {
	CMF_SERVICE_TCP,
	CMF_SERVICE_TCP + UINT16_MAX + 1,
	CMF_SERVICE_UDP,
	CMF_SERVICE_UDP + UINT16_MAX + 1,
	CMF_SERVICE_JOB - 1,
	CMF_SERVICE_JOB + UINT32_MAX + 1,
	CMF_SERVICE_TCP + HIGH_PORT + (1ULL << 32),
	((uint64_t)RDMA_PS_IB << 16) + HIGH_PORT,
	0x1000000000000048ULL,
	0,
	UINT64_MAX,
};

/* What a call gives if it takes one of the @needed rights, and else fails with @error */
static int outcome(const struct caller *caller, unsigned int needed, int error)
{
	return caller->rights & needed ? 0 : -error;
}

/* Each attempt gets its descriptor from this, so that a test can choose who opened it. */
static int (*new_endpoint)(int open_flags) = cmf_open;

static int attempt(unsigned long command, void *args)
{
	int endpoint = new_endpoint(0);
	int result;

	ck_assert_int_ge(endpoint, 0);
	result = try_ioctl(endpoint, command, args);
	close(endpoint);
	return result;
}

static void expect_membership(struct cmf_listen_args args, int expected)
{
	const unsigned long commands[] = { CMF_IOC_LISTEN, CMF_IOC_HOLD };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		struct cmf_listen_args answer = args;
		int result = attempt(commands[i], &answer);

		ck_assert_msg(result == expected, "service %#llx gave %d, not %d", args.service_id,
			      result, expected);
		if (result)
			ck_assert_mem_eq(&answer, &args, sizeof(args));
	}
}

static void expect_opening(const uint64_t *ids, size_t count, int expected)
{
	for (size_t i = 0; i < count; i++)
		expect_membership(catch_all_args(ids[i]), expected);
}

static int try_resolve(uint64_t service)
{
	struct cmf_resolve_args args = resolve_args(service, guest_address());

	return attempt(CMF_IOC_RESOLVE, &args);
}

static void check_ids(const struct caller *caller)
{
	struct cmf_listen_args assigned = catch_all_args(0);

	assigned.flags = CMF_LISTEN_ASSIGN;
	expect_membership(assigned, 0);
	expect_opening(open_ids, ARRAY_SIZE(open_ids), 0);
	expect_opening(low_ports, ARRAY_SIZE(low_ports), outcome(caller, OPEN_ANY_ID, EPERM));
	expect_opening(raw_ids, ARRAY_SIZE(raw_ids), outcome(caller, OPEN_ANY_ID, EPERM));

	ck_assert_int_eq(try_resolve(cmf_port_service(LOW_PORT)), 0);
	ck_assert_int_eq(try_resolve(CMF_SERVICE_JOB), 0);
	for (size_t i = 0; i < ARRAY_SIZE(raw_ids); i++)
		ck_assert_int_eq(try_resolve(raw_ids[i]),
				 outcome(caller, CONNECT_TO_ANY_ID, EPERM));
}

/* Listing, explaining, pausing and resuming. A refused listing writes nothing. */
static void expect_inspection(uint64_t service, int expected)
{
	const unsigned long commands[] = { CMF_IOC_LIST_MEMBERS, CMF_IOC_LIST_REFUSALS };
	struct cmf_explain_args explain = { .size = sizeof(explain), .service_id = service };
	struct cmf_pause_args pause = { .size = sizeof(pause), .service_id = service, .queue = 1 };
	const struct cmf_member_info nothing = {};
	struct rank_data data = rank_data(0);

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		struct cmf_member_info record = {};
		struct cmf_list_args args = list_args(service, &record, sizeof(record), 1);

		ck_assert_int_eq(attempt(commands[i], &args), expected);
		ck_assert_int_eq(!memcmp(&record, &nothing, sizeof(record)), expected != 0);
	}

	memcpy(explain.data + cmf_data_offset(service), &data, sizeof(data));
	ck_assert_int_eq(attempt(CMF_IOC_EXPLAIN, &explain), expected);
	ck_assert_int_eq(!memcmp(&explain.member, &nothing, sizeof(nothing)), expected != 0);

	ck_assert_int_eq(attempt(CMF_IOC_PAUSE, &pause), expected);
	pause.flags = CMF_PAUSE_RESUME;
	ck_assert_int_eq(attempt(CMF_IOC_PAUSE, &pause), expected);
}

/* OWNER's services: rank 0 has a listener, and a request for rank 1 was refused. */
struct services {
	uint64_t private;
	uint64_t with_group;
	int holder;
};

static void open_as_owner(uint64_t service)
{
	as_user(OWNER, listen_to_rank(service, 0));
	expect_rejected(connect_rank(service, 1), CMF_REASON_NO_LISTENER);
}

static struct services open_services(void)
{
	struct services services = { unique_port_service(), unique_job_service(), -1 };

	open_as_owner(services.private);
	open_as_owner(services.with_group);
	services.holder = as_user(OWNER, hold_with(group_args(services.with_group, NAMED_GROUP)));
	return services;
}

static struct cmf_listen_args trusting(struct cmf_listen_args args, uid_t owner)
{
	args.owner = owner;
	return with_flags(args, CMF_LISTEN_OWNER);
}

static void check_joining(const struct caller *caller, const struct services *services)
{
	struct cmf_listen_args invitation = group_args(services->with_group, getegid());
	int as_an_owner = outcome(caller, ACT_AS_OWNER, EACCES);
	int as_a_member = outcome(caller, ACT_AS_OWNER | JOIN_AS_MEMBER, EACCES);
	int unasked = outcome(caller, IS_OWNER, EACCES);
	int naming = caller->rights & CANNOT_NAME_OWNER ? -EINVAL : 0;
	uint64_t private = services->private, with_group = services->with_group;
	struct cmf_device_info device;

	expect_inspection(private, as_an_owner);
	expect_inspection(with_group, as_a_member);

	expect_membership(rank_args(private, 1), unasked);
	expect_membership(rank_args(with_group, 1), unasked);
	expect_membership(trusting(rank_args(private, 1), OWNER), naming ?: as_an_owner);
	expect_membership(trusting(rank_args(with_group, 1), OWNER), naming ?: as_a_member);
	ck_assert_int_eq(attempt(CMF_IOC_HOLD, &invitation), unasked);
	invitation = trusting(invitation, OWNER);
	ck_assert_int_eq(attempt(CMF_IOC_HOLD, &invitation), naming ?: as_an_owner);

	/* EEXIST would tell a stranger that it has guessed a filter. */
	ck_assert_int_eq(try_listen(rank_args(private, 0)), unasked ?: -EEXIST);
	ck_assert_int_eq(try_listen(trusting(rank_args(private, 0), OWNER)),
			 naming ?: as_an_owner ?: -EEXIST);

	/* Counters and devices are for all to see. */
	ck_assert_uint_eq(service_info(private).arrived, 1);
	ck_assert_uint_eq(service_info(private).filters, 1);
	ck_assert_uint_eq(list_devices(private, &device, 1), 1);
}

TEST_LOOP(each_caller_has_its_rights_and_no_more, ARRAY_SIZE(callers))
{
	struct services services = open_services();

	ck_assert_uint_eq(service_info(services.with_group).owner, OWNER);
	become(&callers[_i]);
	check_ids(&callers[_i]);
	check_joining(&callers[_i], &services);
}

/* The caller is STRANGER, whom both its group and CAP_NET_ADMIN would let into each service. */
TEST_LOOP(a_caller_joins_only_those_whom_it_trusts, 2)
{
	const uid_t owners[] = { STRANGER, 0, OWNER };
	uint64_t services[ARRAY_SIZE(owners)];

	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		services[i] = _i ? unique_job_service() : unique_port_service();
		as_user(owners[i], hold_with(group_args(services[i], OTHER_GROUP)));
	}
	become_user_with(STRANGER, CAP_NET_ADMIN);
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		struct cmf_listen_args args = rank_args(services[i], 1);
		int by_default = owners[i] == OWNER ? -EACCES : 0;

		expect_membership(args, by_default);
		expect_membership(trusting(args, OWNER + 100), by_default);
		expect_membership(trusting(args, OWNER), 0);
		args.flags = CMF_LISTEN_MINE;
		expect_membership(args, owners[i] == STRANGER ? 0 : -EACCES);
	}
}

TEST(the_users_of_a_user_namespace_trust_its_root)
{
	uint64_t service = unique_job_service();

	enter_user_namespace(STRANGER, 0);
	hold_with(group_args(service, 1));
	become_user(1, 1);
	expect_membership(rank_args(service, 1), 0);
}

/* Descriptors travel through this socket pair, from a root process that opens them. */
static int sockets[2];

/* The empty message says that the sender's copy is closed. */
static void send_blank_endpoint(int socket, int open_flags)
{
	send_descriptor(socket, cmf_open(open_flags));
	ck_assert_int_eq(send(socket, NULL, 0, 0), 0);
}

static int endpoint_from_root(int open_flags)
{
	int endpoint;

	ck_assert_int_eq(write(sockets[0], &open_flags, sizeof(open_flags)), sizeof(open_flags));
	endpoint = receive_descriptor(sockets[0]);
	ck_assert_int_eq(recv(sockets[0], NULL, 0, 0), 0);
	return endpoint;
}

TEST(a_blank_descriptor_from_root_carries_no_rights)
{
	const struct caller stranger = { STRANGER, OTHER_GROUP, .rights = 0 };
	struct services services = open_services();
	int open_flags;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets), 0);
	if (!fork_child()) {
		while (read(sockets[1], &open_flags, sizeof(open_flags)) > 0)
			send_blank_endpoint(sockets[1], open_flags);
		_exit(EXIT_FAILURE);
	}

	new_endpoint = endpoint_from_root;
	become(&stranger);
	check_ids(&stranger);
	check_joining(&stranger, &services);
}

TEST(a_passed_listener_gives_its_requests_and_nothing_else)
{
	uint64_t service = cmf_port_service(LOW_PORT);
	struct cmf_member_info member;
	struct cmf_list_args list = list_args(service, &member, sizeof(member), 1);
	struct cmf_listen_args wider = catch_all_args(service);
	int listener;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets), 0);
	send_descriptor(sockets[1], listen_to_rank(service, 0));
	become_user(STRANGER, OTHER_GROUP);
	listener = receive_descriptor(sockets[0]);

	assert_serves_rank(listener, service, 0);
	ck_assert_int_eq(try_ioctl(listener, CMF_IOC_LISTEN, &wider), -EBADFD);
	ck_assert_int_eq(try_ioctl(listener, CMF_IOC_LIST_MEMBERS, &list), -EACCES);
	ck_assert_uint_eq(service_info(service).owner, 0);
}

TEST(joining_a_low_port_takes_the_capability_too)
{
	uint64_t service = cmf_port_service(LOW_PORT);

	hold_with(group_args(service, NAMED_GROUP));
	in_child() {
		become_user(STRANGER, NAMED_GROUP);
		expect_membership(rank_args(service, 0), -EPERM);
	}
	in_child() {
		become_user_with(STRANGER, CAP_NET_ADMIN);
		expect_membership(rank_args(service, 0), -EPERM);
	}
	become_user_with(STRANGER, CAP_NET_BIND_SERVICE);
	expect_membership(rank_args(service, 0), -EACCES);
}

TEST(a_member_outlives_the_invitation_but_gets_no_further)
{
	struct services services = open_services();
	int listener, conn;

	become_user(STRANGER, NAMED_GROUP);
	listener = listen_with(trusting(rank_args(services.with_group, 1), OWNER));
	close(services.holder);

	expect_membership(trusting(rank_args(services.with_group, 2), OWNER), -EACCES);
	expect_inspection(services.with_group, -EACCES);
	conn = connect_rank(services.with_group, 1);
	establish(take_rank(listener, 1), conn);
}

TEST(ids_are_those_of_the_callers_namespaces)
{
	struct cmf_listen_args unmapped = group_args(unique_job_service(), NAMED_GROUP);
	uint64_t outside = unique_job_service(), inside = unique_job_service();
	struct cmf_member_info member;

	listen_to_all(outside);
	enter_user_namespace(STRANGER, CLONE_NEWPID);
	hold_with(group_args(inside, 1));

	ck_assert_int_eq(cmf_hold(&unmapped), -EINVAL);
	ck_assert_uint_eq(service_info(inside).owner, 0);
	ck_assert_uint_eq(service_info(outside).owner, read_number("/proc/sys/kernel/overflowuid"));
	in_child() {
		ck_assert_uint_eq(list_members(inside, &member, 1), 1);
		ck_assert_uint_eq(member.group, 1);
		ck_assert_int_eq(member.pid, 0);
	}
}
