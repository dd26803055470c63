// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Hardware addresses that change under a connection, with stock rdma_cm beside it. */
// vm: fabric=roce
#include "limits/callers.h"
#include "support/selftest.h"

struct absent_peer {
	struct rxe_device device;
	char address[INET_ADDRSTRLEN + 1];
};

static void set_mac(const struct absent_peer *peer, int last_byte)
{
	run_shell("ip neighbour replace %s dev %s lladdr 02:00:00:00:00:%02x", peer->address,
		  peer->device.netdev, last_byte);
}

static struct absent_peer absent_peer(void)
{
	struct absent_peer peer = { .device = plug_device() };

	snprintf(peer.address, sizeof(peer.address), "%s0", peer.device.address);
	run_shell("ip link set %s arp on", peer.device.netdev);
	set_mac(&peer, 1);
	return peer;
}

TEST(an_unanswered_request_fails_when_its_peer_moves)
{
	struct absent_peer peer = absent_peer();
	struct stock_options options = { .service = unique_port_service(), .host = peer.address };
	int sent = connect_with(resolve_args(options.service, peer.address), 0);
	int unsent = resolve_with(resolve_args(options.service, peer.address));
	struct link elsewhere = link_at(STAGE_TAKEN);

	set_mac(&peer, 1);
	assert_quiet_for(sent, 100);
	/* librdmacm would keep the device open for good. */
	in_child() {
		struct stock *stock = stock_start(&options);

		set_mac(&peer, 2);
		/* Only a later rdma_cm notices. */
		if (!on_linux_5_10())
			stock_expect(stock, RDMA_CM_EVENT_UNREACHABLE);
	}
	ck_assert_uint_eq(expect_last_event(sent, CMF_EVENT_FAILED).error, EHOSTUNREACH);
	ck_assert_uint_eq(expect_last_event(unsent, CMF_EVENT_FAILED).error, EHOSTUNREACH);
	establish(elsewhere.incoming, elsewhere.outgoing);
}

static bool has_sent_reject(const struct rxe_device *device)
{
	char *path;
	bool sent;

	ck_assert_int_gt(asprintf(&path, "/sys/class/infiniband/%s/ports/1/cm_tx_msgs/rej",
				  device->name), 0);
	sent = read_number(path);
	free(path);
	return sent;
}

TEST(a_request_that_retries_is_withdrawn_and_sent_again)
{
	struct absent_peer peer = absent_peer();
	struct cmf_resolve_args args = resolve_args(unique_job_service(), peer.address);
	int conn;

	args.flags = CMF_CONN_RETRY;
	conn = connect_with(args, 0);
	ck_assert(!has_sent_reject(&peer.device));

	set_mac(&peer, 2);
	wait_until(has_sent_reject(&peer.device));
	wait_until(!system("grep -q 'cmf_state:.requesting' /proc/$PPID/fdinfo/* 2>/dev/null"));
	ck_assert_int_eq(poll_now(conn), 0);
}

/* The bond replaces a plugged device's interface, so restore_guest() removes it. */
static struct rxe_device plug_bond(void)
{
	struct rxe_device device = plug_device();

	run_shell("modprobe bonding max_bonds=0; ip link delete %s", device.netdev);
	run_shell("while rdma link show %s/1 >/dev/null 2>&1; do :; done", device.name);
	run_shell("ip link add %s up type bond mode active-backup fail_over_mac active",
		  device.netdev);
	for (int i = 0; i < 2; i++)
		run_shell("ip link add extra_leg%d type dummy && ip link set extra_leg%d master %s",
			  i, i, device.netdev);
	run_shell("ip address add %s/24 dev %s", device.address, device.netdev);
	replug_device(&device);
	wait_for_gid(&device, device.address, true);
	return device;
}

TEST(a_failover_is_reported_to_those_who_ask)
{
	struct rxe_device bond = plug_bond();
	struct cmf_resolve_args args = resolve_args(unique_port_service(), bond.address);
	int listener = listen_to_all(args.service_id);
	int asking[2], silent[3];
	struct cmf_request request;

	silent[0] = connect_with(args, 0);
	asking[0] = take_with(listener, &request, CMF_CONN_ADDRESS_EVENTS);
	establish(asking[0], silent[0]);

	args.flags = CMF_CONN_ADDRESS_EVENTS;
	asking[1] = connect_with(args, 0);
	silent[1] = take(listener);
	establish(silent[1], asking[1]);

	args.destination = parse_address(guest_address());
	silent[2] = connect_with(args, 0);
	establish(take(listener), silent[2]);

	run_shell("ip link set %s type bond active_slave extra_leg1", bond.netdev);
	for (size_t i = 0; i < ARRAY_SIZE(asking); i++)
		ck_assert_uint_eq(expect_event(asking[i], CMF_EVENT_ADDRESS_CHANGED).last, 0);
	for (size_t i = 0; i < ARRAY_SIZE(silent); i++)
		assert_quiet_for(silent[i], 100);
	ck_assert_int_eq(poll_now(asking[0]), 0);
}
