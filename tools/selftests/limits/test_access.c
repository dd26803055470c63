// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/*
 * Every rule about who may do what, against every kind of caller.
 */
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/socket.h>

#include "limits/callers.h"
#include "limits/meters.h"
#include "support/selftest.h"

#define LOW_PORT	1023
#define HIGH_PORT	1024

enum right {
	OPEN_ANY_ID = 1 << 0,
	CONNECT_TO_ANY_ID = 1 << 1,
	JOIN_AS_MEMBER = 1 << 2,
	ACT_AS_OWNER = 1 << 3,
};

static void as_root(void)
{
}

static void as_owner(void)
{
	become_user(OWNER, OTHER_GROUP);
}

static void as_stranger(void)
{
	become_user(STRANGER, OTHER_GROUP);
}

static void in_the_group(void)
{
	become_user(STRANGER, NAMED_GROUP);
}

static void in_the_group_among_others(void)
{
	gid_t groups[] = { NAMED_GROUP };

	ck_assert_int_eq(setgroups(ARRAY_SIZE(groups), groups), 0);
	ck_assert_int_eq(setgid(OTHER_GROUP), 0);
	ck_assert_int_eq(setuid(STRANGER), 0);
}

static void with_net_bind_service(void)
{
	become_user_with(STRANGER, CAP_NET_BIND_SERVICE);
}

static void with_net_raw(void)
{
	become_user_with(STRANGER, CAP_NET_RAW);
}

static void with_net_admin(void)
{
	become_user_with(STRANGER, CAP_NET_ADMIN);
}

static void as_root_of_a_user_namespace(void)
{
	enter_user_namespace(STRANGER, 0);
}

static const struct caller {
	void (*become)(void);
	unsigned int rights;
} callers[] = {
	{ as_root, OPEN_ANY_ID | CONNECT_TO_ANY_ID | ACT_AS_OWNER },
	{ as_owner, ACT_AS_OWNER },
	{ as_stranger, 0 },
	{ in_the_group, JOIN_AS_MEMBER },
	{ in_the_group_among_others, JOIN_AS_MEMBER },
	{ with_net_bind_service, OPEN_ANY_ID },
	{ with_net_raw, CONNECT_TO_ANY_ID },
	{ with_net_admin, ACT_AS_OWNER },
	{ as_root_of_a_user_namespace, 0 },
};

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

/* A refused listing writes nothing. */
static void expect_insight(uint64_t service, int expected)
{
	const unsigned long commands[] = { CMF_IOC_LIST_MEMBERS, CMF_IOC_LIST_REFUSALS };
	struct cmf_explain_args explain = { .size = sizeof(explain), .service_id = service };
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
}

/* OWNER's services: rank 0 has a listener, and a request for rank 1 was refused. */
struct services {
	uint64_t private;
	uint64_t with_group;
	int holder;
};

static void open_as_owner(uint64_t service)
{
	act_as(OWNER);
	listen_to_rank(service, 0);
	act_as(0);
	expect_rejected(connect_rank(service, 1), CMF_REASON_NO_LISTENER);
}

static struct services open_services(void)
{
	struct services services = { unique_port_service(), unique_job_service(), -1 };

	open_as_owner(services.private);
	open_as_owner(services.with_group);
	act_as(OWNER);
	services.holder = hold_with(group_args(services.with_group, NAMED_GROUP));
	act_as(0);
	return services;
}

static void check_joining(const struct caller *caller, const struct services *services)
{
	int as_an_owner = outcome(caller, ACT_AS_OWNER, EACCES);
	int as_a_member = outcome(caller, ACT_AS_OWNER | JOIN_AS_MEMBER, EACCES);
	struct cmf_listen_args invitation = group_args(services->with_group, getegid());

	expect_membership(rank_args(services->private, 1), as_an_owner);
	expect_insight(services->private, as_an_owner);
	expect_membership(rank_args(services->with_group, 1), as_a_member);
	expect_insight(services->with_group, as_a_member);
	ck_assert_int_eq(attempt(CMF_IOC_HOLD, &invitation), as_an_owner);

	/* EEXIST would tell a stranger that it has guessed a filter. */
	ck_assert_int_eq(try_listen(rank_args(services->private, 0)), as_an_owner ?: -EEXIST);
	ck_assert_uint_eq(service_info(services->private).arrived, 1);
}

TEST_LOOP(each_caller_has_its_rights_and_no_more, ARRAY_SIZE(callers))
{
	struct services services = open_services();

	callers[_i].become();
	check_ids(&callers[_i]);
	check_joining(&callers[_i], &services);
}

/* Descriptors travel through this socket pair, from a root process that opens them. */
static int courier[2];

union descriptor_control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

static void send_descriptor(int socket, int fd)
{
	union descriptor_control control = { .header = {
		.cmsg_len = CMSG_LEN(sizeof(fd)),
		.cmsg_level = SOL_SOCKET,
		.cmsg_type = SCM_RIGHTS,
	} };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	ck_assert_int_eq(sendmsg(socket, &message, 0), 0);
	close(fd);
}

static int receive_descriptor(int socket)
{
	union descriptor_control control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int fd;

	ck_assert_int_eq(recvmsg(socket, &message, 0), 0);
	ck_assert_uint_eq(message.msg_controllen, sizeof(control));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

/* The empty message says that the sender's copy is closed. */
static void send_blank_endpoint(int socket, int open_flags)
{
	send_descriptor(socket, cmf_open(open_flags));
	ck_assert_int_eq(send(socket, NULL, 0, 0), 0);
}

static int endpoint_from_root(int open_flags)
{
	int endpoint;

	ck_assert_int_eq(write(courier[0], &open_flags, sizeof(open_flags)), sizeof(open_flags));
	endpoint = receive_descriptor(courier[0]);
	ck_assert_int_eq(recv(courier[0], NULL, 0, 0), 0);
	return endpoint;
}

TEST(a_blank_descriptor_from_root_carries_no_rights)
{
	const struct caller stranger = { as_stranger, 0 };
	struct services services = open_services();
	int open_flags;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_DGRAM, 0, courier), 0);
	if (!fork_child()) {
		while (read(courier[1], &open_flags, sizeof(open_flags)) > 0)
			send_blank_endpoint(courier[1], open_flags);
		_exit(EXIT_FAILURE);
	}

	new_endpoint = endpoint_from_root;
	stranger.become();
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

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_DGRAM, 0, courier), 0);
	send_descriptor(courier[1], listen_to_rank(service, 0));
	as_stranger();
	listener = receive_descriptor(courier[0]);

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
		in_the_group();
		expect_membership(rank_args(service, 0), -EPERM);
	}
	in_child() {
		with_net_admin();
		expect_membership(rank_args(service, 0), -EPERM);
	}
	with_net_bind_service();
	expect_membership(rank_args(service, 0), -EACCES);
}

TEST(a_member_outlives_the_invitation_but_gets_no_further)
{
	struct services services = open_services();
	int listener;

	in_the_group();
	listener = listen_to_rank(services.with_group, 1);
	close(services.holder);

	expect_membership(rank_args(services.with_group, 2), -EACCES);
	expect_insight(services.with_group, -EACCES);
	connect_rank(services.with_group, 1);
	take_rank(listener, 1);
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
