// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../support/selftest.h"
#include "callers.h"
#include "meters.h"

bool begin_child(void)
{
	pid_t child = fork_child();

	if (child)
		expect_success(child);
	return !child;
}

bool end_child(void)
{
	_exit(EXIT_SUCCESS);
}

void become_user_with(uid_t user, int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	ck_assert_int_eq(prctl(PR_SET_KEEPCAPS, 1), 0);
	become_user(user, OTHER_GROUP);
	sets[CAP_TO_INDEX(capability)].permitted = CAP_TO_MASK(capability);
	sets[CAP_TO_INDEX(capability)].effective = CAP_TO_MASK(capability);
	ck_assert_int_eq(syscall(SYS_capset, &header, sets), 0);
}

static void map_ids(pid_t process, const char *map)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", process, map);
	write_text(path, "0 %d %d\n", FIRST_SUBORDINATE, SUBORDINATES);
}

/* A child that is still root does what newuidmap would. */
void enter_user_namespace(uid_t user, int others)
{
	pid_t self = getpid(), mapper;
	int entered[2];
	char byte;

	ck_assert_int_eq(pipe(entered), 0);
	mapper = fork_child();
	if (!mapper) {
		close(entered[1]);
		ck_assert_int_eq(read(entered[0], &byte, 1), 0);
		map_ids(self, "uid_map");
		map_ids(self, "gid_map");
		_exit(EXIT_SUCCESS);
	}

	become_user(user, OTHER_GROUP);
	ck_assert_int_eq(unshare(CLONE_NEWUSER | others), 0);
	close(entered[0]);
	close(entered[1]);
	expect_success(mapper);
	become_user(0, 0);
}

void act_as(uid_t user)
{
	ck_assert_int_eq(seteuid(user), 0);
}

const char *add_cgroup(void)
{
	char *cgroup;

	ck_assert_int_gt(asprintf(&cgroup, CGROUPS "/cmf-selftests-%d", unique_port()), 0);
	ck_assert_int_eq(mkdir(cgroup, 0700), 0);
	return cgroup;
}

void enter_cgroup(const char *cgroup)
{
	write_text(path_in(cgroup, "cgroup.procs"), "0");
}

union descriptor_control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

void send_descriptor(int socket, int fd)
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

int receive_descriptor(int socket)
{
	union descriptor_control control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int fd;

	ck_assert_int_eq(recvmsg(socket, &message, 0), 0);
	ck_assert_uint_eq(message.msg_controllen, sizeof(control));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}
