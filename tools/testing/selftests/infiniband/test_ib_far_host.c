// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Another host, which dies, moves or lies.
 *
 * vm: fabric=ib
 */
#include <sched.h>

#include "limits/raw_peer.h"
#include "support/selftest.h"

#define CONNECTIONS	200
#define FAR_LID		(FIRST_LID + 1)
#define NEW_FAR_LID	0x40
#define FAR_ADDRESS	"192.0.2.2"

static void add_far_host(void)
{
	run_shell("subnet host far " FAR_ADDRESS "/24");
}

static void clear_subnet(void)
{
	struct rxe_device device = first_device();

	run_shell("subnet clear");
	replug_device(&device);
}

TEST_FIXTURE(add_far_host, clear_subnet)

static int listen_on_host(const char *namespace, uint64_t service)
{
	int here = open("/proc/self/ns/net", O_RDONLY), far = open(namespace, O_RDONLY);
	int listener;

	ck_assert_int_eq(setns(far, CLONE_NEWNET), 0);
	listener = listen_to_all(service);
	ck_assert_int_eq(setns(here, CLONE_NEWNET), 0);
	return listener;
}

/* Newer kernels let a port have 128 unanswered messages. Older ones pace only if told to. */
TEST_FULL(closed_connections_leave_room_for_new_ones, 2, 240)
{
	uint64_t far_service = unique_job_service(), service = unique_port_service();
	int listener = listen_on_host("/run/netns/far", far_service);
	int conns[CONNECTIONS];

	if (_i)
		set_module_parameter("max_disconnecting", 64);
	for (int i = 0; i < CONNECTIONS; i++) {
		conns[i] = connect_with(resolve_args(far_service, FAR_ADDRESS), 0);
		establish(take(listener), conns[i]);
	}
	set_control("far/1/link", 0);
	for (int i = 0; i < CONNECTIONS; i++)
		close(conns[i]);

	/* A stock client, and then our own. Each wait is shorter than a disconnect's retries. */
	assert_serves_rank(listen_to_all(service), service, 0);
	link_at(STAGE_DISCONNECTED);
}

TEST_LOOP(a_retry_survives_a_lid_that_has_become_another_hosts, 2)
{
	bool gid_stays_known = _i;
	struct cmf_resolve_args args = resolve_args(unique_job_service(), FAR_ADDRESS);
	int wrong = listen_to_all(args.service_id);
	int conn;

	run_shell("subnet plug vib1 ib1");
	args.flags = CMF_CONN_RETRY;
	conn = resolve_with(args);

	/* ib_cm knows the GIDs of all namespaces. It rejects an unknown one, and we the rest. */
	if (gid_stays_known)
		set_control("far/1/lid", NEW_FAR_LID);
	else
		run_shell("ip netns exec far rdma link delete far");
	set_control("vib1/1/lid", FAR_LID);
	set_control("path_queries", 0);
	send_request(conn, NULL, 0);
	wait_until(read_number("/sys/class/infiniband/vib0/ports/1/cm_rx_msgs/rej"));
	wait_until(get_control("path_queries"));
	ck_assert_int_eq(poll_now(wrong), 0);

	if (gid_stays_known) {
		wait_for_refused(args.service_id, CMF_CAUSE_WRONG_GID, 1);
	} else {
		/* A new adapter starts in our namespace, where this would get the request. */
		close(wrong);
		run_shell("rdma link delete vib1 && ip netns delete far");
		add_far_host();
		set_control("far/1/lid", NEW_FAR_LID);
	}
	establish(take(listen_on_host("/run/netns/far", args.service_id)), conn);
}

TEST(a_misdelivered_crowd_spares_a_busy_administrator)
{
	enum { CROWD = 16, REPEATS = 9 };
	struct cmf_resolve_args args = resolve_args(unique_job_service(), FAR_ADDRESS);
	int listener = listen_on_host("/run/netns/far", args.service_id);
	int conns[CROWD];

	listen_to_all(args.service_id);
	run_shell("subnet plug vib1 ib1");
	args.flags = CMF_CONN_RETRY;
	for (int i = 0; i < CROWD; i++)
		conns[i] = resolve_with(args);
	set_control("far/1/lid", NEW_FAR_LID);
	set_control("vib1/1/lid", FAR_LID);
	set_control("refuse", UNTIL_FURTHER_NOTICE);
	set_control("path_queries", 0);
	for (int i = 0; i < CROWD; i++)
		send_request(conns[i], NULL, 0);

	wait_for_refused(args.service_id, CMF_CAUSE_WRONG_GID, CROWD * REPEATS);
	ck_assert_uint_le(get_control("path_queries"), CROWD * REPEATS / 6);
	set_control("refuse", 0);
	take(listener);
}

enum staleness { SILENT, ANOTHER_HOSTS, GIVEN_UP, STALENESSES };

/* Without CMF_CONN_RETRY, and nobody tells us of the change. rdma_cm would ask, and connect. */
TEST_LOOP(a_kept_path_that_has_gone_stale_is_replaced, STALENESSES)
{
	enum staleness staleness = _i;
	struct cmf_resolve_args args = resolve_args(unique_job_service(), FAR_ADDRESS);
	int listener = listen_on_host("/run/netns/far", args.service_id);
	int conn;

	run_shell("subnet plug vib1 ib1");
	close(resolve_with(args));
	set_control("far/1/lid", NEW_FAR_LID);
	if (staleness == ANOTHER_HOSTS)
		set_control("vib1/1/lid", FAR_LID);
	set_control("path_queries", 0);
	conn = resolve_with(args);
	ck_assert_uint_eq(get_control("path_queries"), 0);
	send_request(conn, NULL, 0);

	if (staleness == GIVEN_UP) {
		close(conn);
		wait_until(!close(resolve_with(args)) && get_control("path_queries"));
		conn = connect_with(args, 0);
	}
	establish(take(listener), conn);
	ck_assert_uint_eq(get_control("path_queries"), 1);
}

/* ib_cm then reports the other adapter's port, whose number this one need not have. */
TEST(a_request_that_claims_another_adapters_gid_is_refused)
{
	struct raw_peer peer = raw_peer_local();
	uint64_t service = unique_job_service();
	struct raw_request request = raw_request(&peer, service, 0);
	struct ibv_context *other;
	int listener;

	set_control("ports", 2);
	run_shell("subnet plug vib1 ib1");
	listener = listen_to_all(service);
	raw_flood(&peer, &request, 1);
	reject_request(take(listener));

	ck_assert_int_eq(cmf_open_device(device_index("vib1"), &other), 0);
	for (int port = 1; port <= 2; port++) {
		union ibv_gid gid;

		ck_assert_int_eq(ibv_query_gid(other, port, 0, &gid), 0);
		memcpy(&peer.destination_gid, &gid, sizeof(gid));
		raw_flood(&peer, &request, 1);
		wait_for_refused(service, CMF_CAUSE_WRONG_GID, port);
	}
	ck_assert_int_eq(poll_now(listener), 0);
	ibv_close_device(other);
}
