// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Resolved addresses are kept, but never past a change. test_ib_cache.c has the paths. */
// vm: fabric=roce
#include <sched.h>

#include "limits/callers.h"
#include "support/selftest.h"

#define BEYOND_THE_ROUTER "198.19.0.1"

static void drop_every_entry(void)
{
	set_module_parameter("cache_time", 0);
	wait_until(!cache_info().entries);
	restore_guest();
}

TEST_FIXTURE(drop_every_entry, NULL)

static int resolve_host(const char *host)
{
	return resolve_with(resolve_args(unique_job_service(), host));
}

static bool was_kept(const char *host)
{
	struct cmf_cache_info before = cache_info(), after;

	close(resolve_host(host));
	after = cache_info();
	ck_assert_uint_eq(after.address_hits + after.address_misses,
			  before.address_hits + before.address_misses + 1);
	return after.address_hits > before.address_hits;
}

static void keep(const char *host)
{
	ck_assert(!was_kept(host));
	ck_assert(was_kept(host));
}

/* Returns the outgoing end. */
static int assert_connects(const char *host)
{
	uint64_t service = unique_job_service();
	int listener = listen_to_all(service);
	int conn = connect_with(resolve_args(service, host), 0);

	establish(take(listener), conn);
	return conn;
}

static int error_for(struct cmf_resolve_args args)
{
	return expect_last_event(cmf_resolve(&args, O_NONBLOCK), CMF_EVENT_FAILED).error;
}

static struct ibv_path_record path_to(const char *host)
{
	struct ib_path_rec_data data;
	struct ibv_path_record path;
	struct cmf_route route;
	int conn = resolve_host(host);

	ck_assert_int_eq(cmf_query(conn, &route, &data), 0);
	memcpy(&path, data.path_rec, sizeof(path));
	close(conn);
	return path;
}

TEST_LOOP(a_kept_address_gives_what_a_fresh_one_does, 2)
{
	const char *host = _i ? guest_address6() : guest_address();
	struct ibv_path_record fresh = path_to(host), kept = path_to(host);

	ck_assert(was_kept(host));
	kept.flowlabel_hoplimit &= htobe32(UINT8_MAX);
	fresh.flowlabel_hoplimit &= htobe32(UINT8_MAX);
	kept.service_id = fresh.service_id;
	ck_assert_mem_eq(&kept, &fresh, sizeof(kept));
	assert_connects(host);
	ck_assert_uint_eq(cache_info().entries, 1);
}

TEST(the_source_and_type_of_service_are_in_the_key)
{
	struct cmf_resolve_args args = resolve_args(unique_job_service(), guest_address());
	struct cmf_route route;

	keep(guest_address());
	args.source = parse_address(guest_second_address());
	route = route_of(resolve_with(args));
	assert_address(&route.local, guest_second_address());
	args.tos = 8;
	resolve_with(args);
	ck_assert_uint_eq(cache_info().entries, 3);
}

TEST(connections_keep_flow_labels_of_their_own)
{
	__be32 first;
	int same = 0;

	keep(guest_address());
	first = path_to(guest_address()).flowlabel_hoplimit;
	for (int i = 0; i < 8; i++)
		same += path_to(guest_address()).flowlabel_hoplimit == first;
	/* One may be by chance, as there are only 2^20. */
	ck_assert_int_le(same, 1);
}

TEST(an_address_moves_to_another_device)
{
	struct rxe_device old = plug_device(), new = plug_device();

	keep(old.address);
	run_shell("ip address flush dev %s; ip address add %s/24 dev %s", old.netdev, old.address,
		  new.netdev);
	wait_for_gid(&old, old.address, false);
	wait_for_gid(&new, old.address, true);
	ck_assert_uint_eq(route_of(assert_connects(old.address)).device, new.index);
}

TEST(a_gid_moves_within_its_table)
{
	struct rxe_device device = plug_device();

	keep(device.address);
	run_shell("ip address delete %s/24 dev %s", device.address, device.netdev);
	wait_for_gid(&device, device.address, false);
	run_shell("ip address add " BEYOND_THE_ROUTER " dev %s", device.netdev);
	wait_for_gid(&device, BEYOND_THE_ROUTER, true);
	run_shell("ip address add %s/24 dev %s", device.address, device.netdev);
	wait_for_gid(&device, device.address, true);
	assert_connects(device.address);
}

TEST(a_device_is_replaced)
{
	struct rxe_device device = plug_device();

	keep(device.address);
	unplug_device(&device);
	replug_device(&device);
	ck_assert_uint_eq(route_of(assert_connects(device.address)).device, device.index);
}

TEST(a_port_goes_down_and_comes_back)
{
	struct rxe_device device = plug_device();
	struct cmf_resolve_args args = resolve_args(unique_job_service(), device.address);
	uint64_t hits;

	keep(device.address);
	run_shell("ip link set %s down", device.netdev);
	hits = cache_info().address_hits;
	wait_readable(cmf_resolve(&args, O_NONBLOCK));
	ck_assert_uint_eq(cache_info().address_hits, hits);
	run_shell("ip link set %s up", device.netdev);
	ck_assert(!was_kept(device.address));

	/* rxe never repairs the queue pair that ib_cm lost with the link, for rdma_cm either. */
	unplug_device(&device);
	replug_device(&device);
	assert_connects(device.address);
}

TEST(the_mtu_shrinks)
{
	struct rxe_device device = plug_device();

	keep(device.address);
	run_shell("ip link set %s mtu 700", device.netdev);
	ck_assert_uint_eq(path_to(device.address).mtu & 0x3f, IBV_MTU_512);
	assert_connects(device.address);
}

/* The router is at the device's address with @digit after it. */
static void route_through(const struct rxe_device *device, int digit, int mac, const char *options)
{
	run_shell("ip link set %s arp on", device->netdev);
	run_shell("ip neighbour replace %s%d dev %s lladdr 02:00:00:00:00:%02x", device->address,
		  digit, device->netdev, mac);
	run_shell("ip route replace " BEYOND_THE_ROUTER " via %s%d %s", device->address, digit,
		  options);
}

TEST(routes_and_neighbours_change)
{
	struct rxe_device one = plug_device(), other = plug_device();

	route_through(&one, 0, 1, "");
	keep(BEYOND_THE_ROUTER);
	route_through(&one, 0, 2, "");
	keep(BEYOND_THE_ROUTER);
	route_through(&one, 1, 3, "");
	keep(BEYOND_THE_ROUTER);

	route_through(&one, 1, 3, "hoplimit 7");
	ck_assert_uint_eq(be32toh(path_to(BEYOND_THE_ROUTER).flowlabel_hoplimit) & UINT8_MAX, 7);
	route_through(&other, 1, 3, "hoplimit 7");
	ck_assert_uint_eq(route_of(resolve_host(BEYOND_THE_ROUTER)).device, other.index);

	run_shell("ip route delete " BEYOND_THE_ROUTER);
	ck_assert_int_eq(error_for(resolve_args(unique_job_service(), BEYOND_THE_ROUTER)),
			 ENETUNREACH);
}

TEST(a_request_without_an_answer_drops_its_address)
{
	struct rxe_device device = plug_device();

	route_through(&device, 0, 1, "");
	keep(BEYOND_THE_ROUTER);
	close(connect_with(resolve_args(unique_job_service(), BEYOND_THE_ROUTER), 0));
	wait_until(!was_kept(BEYOND_THE_ROUTER));
	ck_assert(was_kept(BEYOND_THE_ROUTER));
}

TEST(a_rejected_request_keeps_its_address)
{
	int conn = connect_rank(unique_job_service(), 0);

	expect_rejected(conn, CMF_REASON_NO_LISTENER);
	close(conn);
	ck_assert(was_kept(guest_address()));
}

TEST(entries_go_with_age)
{
	keep(guest_address());
	set_module_parameter("cache_time", 1);
	wait_until(!cache_info().entries);
	ck_assert(!was_kept(guest_address()));
	assert_connects(guest_address());
}

TEST(it_can_be_turned_off)
{
	keep(guest_address());
	set_module_parameter("cache_time", 0);
	ck_assert(!was_kept(guest_address()));
	ck_assert(!was_kept(guest_address()));
	assert_connects(guest_address());
	ck_assert_uint_eq(cache_info().entries, 0);
}

TEST(a_user_neither_plants_nor_evicts)
{
	struct cmf_resolve_args args = resolve_args(unique_job_service(), guest_address());

	set_module_parameter("max_cached", 9);
	keep(guest_second_address());

	act_as(STRANGER);
	ck_assert(!was_kept(guest_second_address()));
	for (args.tos = 0; args.tos < 16; args.tos++)
		close(resolve_with(args));
	ck_assert_uint_eq(cache_info().entries, 4);
	assert_connects(guest_address6());

	act_as(0);
	ck_assert(was_kept(guest_second_address()));
	keep(guest_address());
}

TEST(a_namespace_neither_uses_nor_evicts_nor_counts_anothers)
{
	keep(guest_address());
	in_child() {
		ck_assert_int_eq(unshare(CLONE_NEWNET), 0);
		ck_assert_int_ne(error_for(resolve_args(unique_job_service(), guest_address())), 0);
		ck_assert_uint_eq(cache_info().address_hits, 0);
		ck_assert_uint_eq(cache_info().address_misses, 1);
	}
	ck_assert(was_kept(guest_address()));
}
