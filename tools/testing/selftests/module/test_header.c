// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/*
 * Requests whose IP header lies. test_header_no_ipv6.sh runs some of these again.
 * CMF_HEADERS and CMF_SEED choose the random ones.
 */
#include "limits/meters.h"
#include "limits/raw_peer.h"
#include "module/members.h"

#define RANDOM_HEADERS 100

/* A service that takes everything, and a correct request for it */
struct target {
	struct raw_peer peer;
	struct raw_request correct;
	int listener;
};

static struct target target_at(const char *host, uint64_t service)
{
	struct target target = { .peer = raw_peer_open(FIRST_DEVICE, host, host) };

	target.listener = listen_to_all(service);
	target.correct = raw_request(&target.peer, service, 0);
	return target;
}

static uint64_t service_of_round(int round)
{
	return round ? unique_udp_service() : unique_port_service();
}

static struct cmf_route expect_delivered(const struct target *target,
					 const struct raw_request *request)
{
	struct cmf_request taken;
	int conn;

	raw_flood(&target->peer, request, 1);
	ck_assert_msg(poll_now(target->listener), "a correct request was refused");
	conn = take_with(target->listener, &taken, 0);
	reject_request(conn);
	close(conn);
	return taken.route;
}

static void expect_refused(const struct target *target, const struct raw_request *request,
			   enum cmf_cause cause, const char *fault)
{
	uint64_t before = service_info(request->service).refused[cause];

	raw_flood(&target->peer, request, 1);
	ck_assert_msg(!poll_now(target->listener), "a request with %s was delivered", fault);
	ck_assert_msg(service_info(request->service).refused[cause] == before + 1,
		      "a request with %s was refused for another cause", fault);
}

static void check_versions(const struct target *target)
{
	struct raw_request request = target->correct;

	for (int bit = 0; bit < 8; bit++) {
		request.header.version = 1 << bit;
		expect_refused(target, &request, CMF_CAUSE_BAD_HEADER, "a wrong version");
	}

	request = target->correct;
	for (int version = 0; version < 16; version++) {
		request.header.ip_version = version << 4;
		if (request.header.ip_version != target->correct.header.ip_version)
			expect_refused(target, &request, CMF_CAUSE_BAD_HEADER, "a wrong family");
	}
}

/* Tries each of @hosts as the source, then as the destination. */
static void check_addresses(const struct target *target, const char * const *hosts)
{
	for (; *hosts; hosts++) {
		struct raw_request request = target->correct;

		set_header_address(request.header.source, *hosts);
		expect_refused(target, &request, CMF_CAUSE_BAD_HEADER, *hosts);
		request = target->correct;
		set_header_address(request.header.destination, *hosts);
		expect_refused(target, &request, CMF_CAUSE_BAD_HEADER, *hosts);
	}
}

/* @neighbour is on the link, so it may be a source, but never the destination. */
static void check_neighbour(const struct target *target, const char *neighbour)
{
	struct raw_request request = target->correct;
	struct cmf_route route;

	set_header_address(request.header.source, neighbour);
	route = expect_delivered(target, &request);
	assert_address(&route.peer, neighbour);

	set_header_address(request.header.destination, neighbour);
	expect_refused(target, &request, CMF_CAUSE_BAD_HEADER, "a neighbour as destination");
}

static void check_transports(const struct target *target)
{
	struct raw_request request = target->correct;

	request.transport = request.transport == RAW_DATAGRAM ? RAW_RC : RAW_DATAGRAM;
	expect_refused(target, &request, CMF_CAUSE_WRONG_TYPE, "the other kind of transport");
	request.transport = RAW_RESERVED_TRANSPORT;
	expect_refused(target, &request, CMF_CAUSE_WRONG_TYPE, "a reserved transport");
}

TEST_LOOP(each_wrong_field_is_refused_over_ipv4, 2)
{
	static const char * const hosts[] = {
		"0.0.0.0", "0.1.2.3", "127.0.0.1", "224.0.0.1", "255.255.255.255", "203.0.113.1",
		NULL,
	};
	struct target target = target_at(guest_address(), service_of_round(_i));
	struct raw_request request = target.correct;
	int log = watch_kernel_log();

	check_versions(&target);
	check_addresses(&target, hosts);
	check_neighbour(&target, "192.0.2.77");
	check_transports(&target);

	set_header_address(request.header.destination, guest_second_address());
	if (on_infiniband())
		expect_delivered(&target, &request);
	else
		expect_refused(&target, &request, CMF_CAUSE_BAD_HEADER, "another address's GID");
	expect_delivered(&target, &target.correct);
	assert_kernel_log_quiet(log);
}

TEST_LOOP(each_wrong_field_is_refused_over_ipv6, 2)
{
	static const char * const hosts[] = {
		"::", "::1", "ff02::1", "2001:db8:1::1", "::ffff:192.0.2.1", NULL,
	};
	struct target target = target_at(guest_address6(), service_of_round(_i));

	check_versions(&target);
	check_addresses(&target, hosts);
	check_neighbour(&target, "2001:db8::77");
	expect_delivered(&target, &target.correct);
}

TEST_LOOP(an_ipv6_header_is_refused_over_ipv4, 2)
{
	const char * const hosts[] = { guest_address6(), "::ffff:192.0.2.1", "fe80::1" };
	struct target target = target_at(guest_address(), service_of_round(_i));
	struct raw_request request = target.correct;

	need_roce("only there does a GID name an address");
	request.header.ip_version = 6 << 4;
	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		set_header_address(request.header.source, hosts[i]);
		set_header_address(request.header.destination, hosts[i]);
		expect_refused(&target, &request, CMF_CAUSE_BAD_HEADER, hosts[i]);
	}
}

TEST(another_interfaces_addresses_are_refused_over_ipv4)
{
	struct rxe_device other = plug_device();
	struct target target = target_at(guest_address(), unique_port_service());
	const char * const hosts[] = { other.address, NULL };

	need_roce("on InfiniBand a wildcard gets them, as with rdma_cm");
	check_addresses(&target, hosts);
}

/* ib_cm then reports the other adapter's port, which this one may lack. */
TEST(another_adapters_gid_is_refused)
{
	struct target target = target_at(guest_address(), unique_port_service());
	struct rxe_device other;

	if (!on_infiniband())
		test_skip("on RoCE a request is routed by its GID");
	other = plug_device();
	target.peer.destination_gid = raw_peer_open(other.name, other.address,
						    other.address).source_gid;
	expect_refused(&target, &target.correct, CMF_CAUSE_WRONG_GID, "another adapter's GID");
}

/* rdma_cm ignores these bits too. They must not reach the addresses that a taker sees. */
TEST(unused_bits_change_nothing_over_ipv4)
{
	struct target target = target_at(guest_address(), unique_port_service());
	struct cmf_route plain = expect_delivered(&target, &target.correct), padded;
	struct raw_request request = target.correct;
	size_t padding = sizeof(request.header.source) - sizeof(struct in_addr);

	request.header.ip_version |= 0x0f;
	fill_pattern(request.header.source, padding);
	fill_pattern(request.header.destination, padding);
	padded = expect_delivered(&target, &request);
	ck_assert_mem_eq(&padded, &plain, sizeof(plain));
}

/* Whatever gets through must name the address that it really came to. */
TEST_TIMEOUT(random_headers_never_change_the_destination_over_ipv4, LONG_TIMEOUT)
{
	struct target target = target_at(guest_address(), unique_port_service());
	unsigned int count = setting("CMF_HEADERS", RANDOM_HEADERS), delivered = 0;

	srandom(setting("CMF_SEED", 1));
	for (unsigned int i = 0; i < count; i++) {
		struct raw_request request = target.correct;
		uint8_t *header = (uint8_t *)&request.header;
		struct cmf_request taken;
		int conn;

		for (long changes = 1 + random() % 4; changes; changes--)
			header[random() % CMF_IP_HEADER_SIZE] = random();
		raw_flood(&target.peer, &request, 1);
		if (!poll_now(target.listener))
			continue;

		conn = take_with(target.listener, &taken, 0);
		assert_address(&taken.route.local, guest_address());
		ck_assert_uint_eq(taken.route.peer.family, AF_INET);
		ck_assert_uint_eq(request.header.version, 0);
		reject_request(conn);
		close(conn);
		delivered++;
	}
	ck_assert_uint_gt(delivered, 0);
	ck_assert_uint_lt(delivered, count);
	ck_assert_uint_eq(service_info(target.correct.service).refused[CMF_CAUSE_BAD_HEADER],
			  count - delivered);
}

TEST(connecting_to_ipv6_needs_ipv6_but_ipv4_does_not)
{
	struct cmf_resolve_args args = resolve_args(unique_port_service(), guest_address6());
	bool has_ipv6 = !access("/proc/sys/net/ipv6", F_OK);

	ck_assert_int_eq(ask_module(CMF_IOC_RESOLVE, &args), has_ipv6 ? 0 : -EADDRNOTAVAIL);
	assert_serves_rank(listen_to_all(args.service_id), args.service_id, 0);
}
