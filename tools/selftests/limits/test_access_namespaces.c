// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/*
 * Network namespaces in both of the RDMA subsystem's modes.
 */
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "limits/callers.h"
#include "limits/raw_peer.h"
#include "support/selftest.h"

#define CONTAINER_ADDRESS "203.0.113.9"

TEST_FIXTURE(restore_guest, restore_guest)

/* The mode can change only while there is one namespace, and they end in the background. */
static void set_mode(const char *mode)
{
	char command[64];

	snprintf(command, sizeof(command), "rdma system set netns %s 2>/dev/null", mode);
	wait_until(system(command) == 0);
}

static void expect_isolation(uint64_t service, uint32_t device)
{
	struct cmf_resolve_args resolve = resolve_args(service, guest_address());
	struct cmf_listen_args on_device = catch_all_args(unique_job_service());
	const unsigned long listings[] = {
		CMF_IOC_LIST_DEVICES, CMF_IOC_LIST_MEMBERS, CMF_IOC_LIST_REFUSALS,
	};

	on_device.filter.flags = CMF_FILTER_DEVICE;
	on_device.filter.device = device;
	ck_assert_int_eq(try_listen(on_device), -ENODEV);
	ck_assert_int_eq(try_listen(rank_args(service, 1)), -ENODEV);
	ck_assert_int_eq(try_listen(catch_all_args(unique_job_service())), -ENODEV);

	ck_assert(!service_exists(service));
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++) {
		struct cmf_member_info record;
		struct cmf_list_args args = list_args(service, &record, sizeof(record), 1);

		ck_assert_int_eq(ask_module(listings[i], &args), -ENOENT);
	}
	expect_last_event(cmf_resolve(&resolve, O_NONBLOCK), CMF_EVENT_FAILED);
}

static void check_containers(void)
{
	uint64_t service = unique_port_service();
	uint32_t device = device_index(FIRST_DEVICE);
	int listener = listen_to_rank(service, 0);
	int blank = cmf_open(0);

	in_child() {
		struct cmf_listen_args args = rank_args(service, 1);

		ck_assert_int_eq(unshare(CLONE_NEWNET), 0);
		expect_isolation(service, device);
		ck_assert_int_eq(try_ioctl(blank, CMF_IOC_LISTEN, &args), -ENODEV);
	}
	in_child() {
		enter_user_namespace(STRANGER, CLONE_NEWNET);
		expect_isolation(service, device);
		/* It has every capability over its own network, but the device is not its own. */
		ck_assert_int_eq(try_listen(catch_all_args(cmf_port_service(1))), -EPERM);
	}
	ck_assert_uint_eq(service_info(service).arrived, 0);

	/* As with a socket, a listener that is handed in keeps its namespace. */
	connect_rank(service, 0);
	in_child() {
		ck_assert_int_eq(unshare(CLONE_NEWNET), 0);
		take_rank(listener, 0);
	}
}

TEST(a_container_reaches_nothing_in_shared_mode)
{
	check_containers();
}

TEST(a_container_reaches_nothing_in_exclusive_mode)
{
	pid_t child;
	int status;

	set_mode("exclusive");
	child = fork_child();
	if (!child) {
		check_containers();
		_exit(EXIT_SUCCESS);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	set_mode("shared");
	ck_assert_int_eq(status, 0);
}

/* A container's macvlan interface gives the host's device a GID in that container. */
static void add_container_address(const struct rxe_device *device)
{
	pid_t container = fork_child();

	if (!container) {
		ck_assert_int_eq(unshare(CLONE_NEWNET), 0);
		wait_to_be_killed();
	}
	wait_until_blocked(container, SYS_rt_sigsuspend);
	run_shell("ip link add inner netns %d link %s type macvlan", container, device->netdev);
	run_shell("printf '%s\\n%s\\n%s\\n' | nsenter --net --target %d ip -batch -",
		  "link set inner up", "address add " CONTAINER_ADDRESS "/24 dev inner",
		  "route add default dev inner", container);
	run_shell("nsenter --net --target %d ip neighbour add %s dev inner lladdr 2:0:0:0:0:1",
		  container, device->address);
	/* rxe receives only in the initial namespace, so turn the request round there. */
	run_shell("ip route add local " CONTAINER_ADDRESS " dev %s", device->netdev);
}

TEST(a_request_to_a_containers_address_is_refused_unseen)
{
	struct rxe_device device = plug_device();
	struct cmf_refusal refusals[CMF_MAX_REFUSALS], expected;
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);
	struct raw_request request;
	struct raw_peer peer;

	need_roce("IPoIB has no macvlan");
	add_container_address(&device);
	peer = raw_peer_open(device.name, device.address, CONTAINER_ADDRESS);
	request = raw_request(&peer, service, 0);
	raw_flood(&peer, &request, 1);

	ck_assert_int_eq(poll_now(listener), 0);
	ck_assert_uint_eq(list_refusals(service, refusals), 1);
	expected = (struct cmf_refusal) {
		.time_ns = refusals[0].time_ns,
		.cause = CMF_CAUSE_NAMESPACE,
		.device = device.index,
	};
	ck_assert_mem_eq(&refusals[0], &expected, sizeof(expected));
}
