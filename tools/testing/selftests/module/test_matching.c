// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/* Which listener gets a request, and which filters may live together. */
#include "limits/callers.h"
#include "support/selftest.h"

#define PORT_DATA_SIZE (CMF_REQUEST_SIZE - CMF_IP_HEADER_SIZE)

/* The request must reach this listener, and so no other. */
static void assert_reaches(int listener, struct stock_options options)
{
	struct stock *client = stock_start(&options);
	int conn = take(listener);

	reject_request(conn);
	stock_expect_reject(client, CMF_REASON_CONSUMER);
	stock_close(client);
	close(conn);
}

static void assert_bytes_reach(int listener, uint64_t service, const void *data, size_t len)
{
	struct stock_options options = { .service = service, .data = data, .len = len };

	assert_reaches(listener, options);
}

static struct cmf_listen_args field_args(uint64_t service, const char *field)
{
	struct cmf_listen_args args = catch_all_args(service);
	char error[CMF_ERROR_SIZE];

	ck_assert_msg(!cmf_parse_field(&args.filter, service, field, error), "%s", error);
	return args;
}

static struct cmf_listen_args with_address(struct cmf_listen_args args, enum cmf_side side,
					   const char *host, unsigned int prefix_bits)
{
	struct cmf_address address = parse_address(host);

	ck_assert_int_eq(cmf_filter_add_address(&args.filter, side, &address, prefix_bits), 0);
	return args;
}

TEST(a_request_that_matches_nothing_finds_no_listener)
{
	uint64_t service = unique_port_service();
	int listener = listen_to_rank(service, 1);

	stock_expect_reject(stock_connect_rank(service, 2), CMF_REASON_NO_LISTENER);
	wait_for_refused(service, CMF_CAUSE_NO_MATCH, 1);
	ck_assert_int_eq(poll_now(listener), 0);
}

/* Two filters, each with a request that is for it */
static const struct {
	const char *field;
	const char *data;
} pairs[][2] = {
	/* A tree sorted by masked value would look for the second on the wrong side. */
	{ { "0:be16=0x0505", "\x05\x05" }, { "0:be16=0x0003/0x00ff", "\x09\x03" } },
	/* A request without data matches zeroes. */
	{ { "0:be32=0", "" }, { "0:u8=1", "\x01" } },
	/* Single bits count. */
	{ { "0:u8=0/1", "\xfe" }, { "0:u8=1/1", "\xff" } },
};

TEST_LOOP(two_filters_each_get_their_request_in_either_order, 2 * ARRAY_SIZE(pairs))
{
	uint64_t service = unique_port_service();
	typeof(**pairs) *pair = pairs[_i / 2];
	int first = _i % 2, listeners[2];

	listeners[first] = listen_with(field_args(service, pair[first].field));
	listeners[!first] = listen_with(field_args(service, pair[!first].field));
	for (int i = 0; i < 2; i++)
		assert_bytes_reach(listeners[i], service, pair[i].data, strlen(pair[i].data));
}

TEST(the_last_byte_counts_and_the_next_is_refused)
{
	uint64_t service = unique_port_service();
	int last = listen_with(field_args(service, "55:u8=7"));
	int rest = listen_to_all(service);
	uint8_t data[PORT_DATA_SIZE] = {};
	struct cmf_filter filter = {};
	char error[CMF_ERROR_SIZE];

	assert_bytes_reach(rest, service, data, sizeof(data));
	data[PORT_DATA_SIZE - 1] = 7;
	assert_bytes_reach(last, service, data, sizeof(data));

	ck_assert_int_lt(cmf_parse_field(&filter, service, "56:u8=7", error), 0);
	ck_assert_msg(strstr(error, "56 bytes"), "the limit is not named: %s", error);
}

TEST_LOOP(the_narrowest_filter_wins_in_any_order, 3)
{
	uint64_t service = unique_port_service();
	const struct cmf_listen_args nested[] = {
		catch_all_args(service),
		field_args(service, "0:hex=aa"),
		field_args(service, "0:hex=aabb"),
	};
	int listeners[ARRAY_SIZE(nested)];

	for (size_t i = 0; i < ARRAY_SIZE(nested); i++) {
		size_t next = (_i + 2 * i) % ARRAY_SIZE(nested);

		listeners[next] = listen_with(nested[next]);
	}
	assert_bytes_reach(listeners[0], service, "\x01\xbb", 2);
	assert_bytes_reach(listeners[1], service, "\xaa\x01", 2);

	for (int i = ARRAY_SIZE(nested) - 1; i >= 0; i--) {
		assert_bytes_reach(listeners[i], service, "\xaa\xbb", 2);
		close(listeners[i]);
	}
}

static void assert_conflict(struct cmf_listen_args newcomer, int error,
			    const struct cmf_listen_args *in_the_way)
{
	ck_assert_int_eq(cmf_listen(&newcomer, 0), -error);
	ck_assert_uint_eq(newcomer.member, in_the_way->member);
	ck_assert_int_eq(newcomer.pid, getppid());
}

TEST(a_refused_filter_learns_who_is_in_its_way)
{
	uint64_t service = unique_port_service();
	struct cmf_listen_args first = field_args(service, "0:hex=aa01");
	struct cmf_listen_args second = field_args(service, "0:hex=aa02");
	int listener;

	ck_assert_int_ge(cmf_listen(&first, 0), 0);
	listener = cmf_listen(&second, 0);
	ck_assert_uint_ne(first.member, second.member);

	in_child() {
		assert_conflict(field_args(service, "0:hex=aa01"), EEXIST, &first);
		assert_conflict(field_args(service, "0:hex=aa02"), EEXIST, &second);
		assert_conflict(field_args(service, "1:hex=01cc"), ENOTUNIQ, &first);
		assert_conflict(field_args(service, "1:hex=02cc"), ENOTUNIQ, &second);
	}

	assert_bytes_reach(listener, service, "\xaa\x02\xcc", 3);
	close(listener);
	ck_assert_int_eq(try_listen(field_args(service, "1:hex=02cc")), 0);
}

TEST(filters_choose_by_local_address)
{
	uint64_t service = unique_port_service();
	struct cmf_listen_args all = catch_all_args(service);
	const char * const hosts[] = { guest_address(), guest_second_address(), guest_address6() };
	const unsigned int bits[] = { 32, 32, 128 };
	int listeners[ARRAY_SIZE(hosts)];

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		listeners[i] = listen_with(with_address(all, CMF_SIDE_LOCAL, hosts[i], bits[i]));
	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		assert_reaches(listeners[i], (struct stock_options) { service, .host = hosts[i] });
}

TEST(the_longest_prefix_of_the_peer_wins)
{
	uint64_t service = unique_port_service();
	struct cmf_listen_args all = catch_all_args(service);
	struct stock_options inside = { service, .source = guest_second_address() };
	struct stock_options outside = { service, .source = guest_address() };
	int subnet = listen_with(with_address(all, CMF_SIDE_PEER, inside.source, 24));
	int host = listen_with(with_address(all, CMF_SIDE_PEER, inside.source, 32));

	assert_reaches(host, inside);
	close(host);
	assert_reaches(subnet, inside);
	stock_expect_reject(stock_start(&outside), CMF_REASON_NO_LISTENER);
}

TEST(an_address_includes_its_family)
{
	uint64_t service = unique_port_service();
	struct cmf_listen_args all = catch_all_args(service);
	int ipv4 = listen_with(with_address(all, CMF_SIDE_LOCAL, "0.0.0.0", 0));
	int ipv6 = listen_with(with_address(all, CMF_SIDE_LOCAL, "::", 0));

	assert_reaches(ipv4, (struct stock_options) { service, .host = guest_address() });
	assert_reaches(ipv6, (struct stock_options) { service, .host = guest_address6() });
}

TEST(data_takes_precedence_over_addresses)
{
	uint64_t service = unique_port_service();
	struct cmf_listen_args all = catch_all_args(service), data = field_args(service, "0:u8=1");
	int by_address = listen_with(with_address(all, CMF_SIDE_LOCAL, guest_address(), 32));
	int by_data = listen_with(data);
	int by_both;

	assert_bytes_reach(by_address, service, "\x02", 1);
	assert_bytes_reach(by_data, service, "\x01", 1);

	by_both = listen_with(with_address(data, CMF_SIDE_LOCAL, guest_address(), 32));
	assert_bytes_reach(by_both, service, "\x01", 1);
	ck_assert_int_eq(try_listen(with_address(data, CMF_SIDE_PEER, guest_address(), 32)),
			 -ENOTUNIQ);
}
