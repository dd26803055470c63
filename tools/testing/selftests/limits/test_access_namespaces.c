// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/* Network namespaces in both of the RDMA subsystem's modes. */
#include <sched.h>

#include "limits/callers.h"
#include "limits/raw_peer.h"
#include "module/members.h"

#define CONTAINER_ADDRESS "203.0.113.9"

/* The mode can change only while there is one namespace, and they end in the background. */
static void set_mode(const char *mode)
{
	char command[64];

	snprintf(command, sizeof(command), "rdma system set netns %s 2>/dev/null", mode);
	wait_until(system(command) == 0);
}

static void restore_mode(void)
{
	set_mode("shared");
}

TEST_FIXTURE(NULL, restore_mode)

static void expect_isolation(uint64_t service, uint32_t device)
{
	struct cmf_resolve_args resolve = resolve_args(service, guest_address());
	const unsigned long listings[] = {
		CMF_IOC_LIST_DEVICES, CMF_IOC_LIST_MEMBERS, CMF_IOC_LIST_REFUSALS,
	};

	ck_assert_int_eq(try_listen(device_args(unique_job_service(), device)), -ENODEV);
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

TEST_LOOP(a_container_reaches_nothing_in_shared_or_exclusive_mode, 2)
{
	uint64_t service = unique_port_service();
	uint32_t device = device_index(FIRST_DEVICE);
	int listener = listen_to_rank(service, 0);
	int blank = cmf_open(0);

	if (_i)
		set_mode("exclusive");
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
	assert_serves_rank(listen_to_rank(service, 1), service, 1);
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
	struct raw_peer peer;

	need_roce("IPoIB has no macvlan");
	add_container_address(&device);
	peer = raw_peer_open(device.name, device.address, CONTAINER_ADDRESS);
	raw_fill(&peer, service, 1);

	ck_assert_int_eq(poll_now(listener), 0);
	ck_assert_uint_eq(list_refusals(service, refusals), 1);
	expected = (struct cmf_refusal) {
		.time_ns = refusals[0].time_ns,
		.cause = CMF_CAUSE_NAMESPACE,
		.device = device.index,
	};
	ck_assert_mem_eq(&refusals[0], &expected, sizeof(expected));
}
