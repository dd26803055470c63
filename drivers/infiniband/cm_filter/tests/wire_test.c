// SPDX-License-Identifier: GPL-2.0
/* Real REQs, through ib_cm and the device's loopback. */
#include "fixture.h"
#include "outgoing.h"

#define RAW_ID	0x1234567800000001ULL
#define PORT_ID	(CMF_SERVICE_TCP + 7472)

KUNIT_DEFINE_ACTION_WRAPPER(close_outgoing, cmf_outgoing_close, struct cmf_conn *);

/* ib_cm takes a second use of a number for a sign that the first has died. */
static u32 next_qp_num = 0x800000;

static void await_event(struct kunit *test, struct cmf_conn *conn, enum cmf_event_type type)
{
	ASSERT_EVENTUALLY(test, READ_ONCE(conn->events) & BIT(type));
}

static struct cmf_conn *send_request(struct kunit *test, u64 service_id, unsigned int offset,
				     const char *text)
{
	struct cmf_resolve_args args = {
		.service_id = service_id,
		.destination = fixture_device(test).address,
	};
	struct cmf_message request = {
		.qp_num = next_qp_num++,
		.qp_type = IB_QPT_RC,
		.data_len = offset + strlen(text),
	};
	struct cmf_conn *conn = cmf_outgoing_create(&args, &init_net, &fixture_wait);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, conn);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, close_outgoing, conn), 0);
	await_event(test, conn, CMF_EVENT_RESOLVED);

	memcpy(request.data + offset, text, strlen(text));
	KUNIT_ASSERT_EQ(test, cmf_outgoing_connect(conn, &request), 0);
	return conn;
}

/* The reply's way back proves which client's request the listener got. */
static void expect_delivery(struct kunit *test, struct cmf_conn *client,
			    struct cmf_listener *listener)
{
	struct cmf_message reply = { .qp_num = next_qp_num++ };
	struct cmf_incoming *in;

	ASSERT_EVENTUALLY(test, cmf_listener_has_request(listener));
	in = close_at_exit(test, cmf_listener_take(listener, &fixture_wait, 0));
	KUNIT_ASSERT_EQ(test, cmf_conn_accept(&in->conn, &reply), 0);
	await_event(test, client, CMF_EVENT_REPLY);
	KUNIT_EXPECT_EQ(test, client->peer.qp_num, reply.qp_num);
	KUNIT_EXPECT_FALSE(test, cmf_listener_has_request(listener));
}

static void expect_no_listener(struct kunit *test, struct cmf_conn *client)
{
	await_event(test, client, CMF_EVENT_REJECTED);
	KUNIT_EXPECT_EQ(test, client->end.reason, CMF_REASON_NO_LISTENER);
}

static void a_raw_id_routes_on_its_first_and_last_bytes(struct kunit *test)
{
	struct cmf_filter both = FILTER(0, "a");
	struct cmf_listener *first, *last;

	first = must_listen(test, RAW_ID, both);
	both.value[CMF_MATCH_SIZE - 1] = 'z';
	both.mask[CMF_MATCH_SIZE - 1] = U8_MAX;
	both.value[0] = 0;
	last = must_listen(test, RAW_ID, both);

	expect_delivery(test, send_request(test, RAW_ID, CMF_MATCH_SIZE - 1, "z"), last);
	expect_delivery(test, send_request(test, RAW_ID, 0, "a"), first);
	expect_no_listener(test, send_request(test, RAW_ID, CMF_MATCH_SIZE - 1, "y"));
}

static void a_port_routes_on_the_bytes_after_its_header(struct kunit *test)
{
	struct cmf_listener *named = must_listen(test, PORT_ID, FILTER(CMF_IP_HEADER_SIZE, "db"));
	struct cmf_listener *catch_all = must_listen(test, PORT_ID, CATCH_ALL);

	expect_delivery(test, send_request(test, PORT_ID, 0, "db"), named);
	expect_delivery(test, send_request(test, PORT_ID, 1, "db"), catch_all);
}

static void a_port_routes_on_its_header_and_device(struct kunit *test)
{
	const unsigned int offset = offsetofend(struct cmf_ip_header, destination) - 4;
	struct fixture_device device = fixture_device(test);
	struct cmf_filter filter = filter_bytes(offset, device.address.bytes, 4);
	struct cmf_listener *here;

	filter.value[offset + 3] ^= 0x80;
	must_listen(test, PORT_ID, filter);
	expect_no_listener(test, send_request(test, PORT_ID, 0, ""));

	filter.value[offset + 3] ^= 0x80;
	here = must_listen(test, PORT_ID, filter);
	expect_delivery(test, send_request(test, PORT_ID, 0, ""), here);

	filter.flags = CMF_FILTER_DEVICE;
	filter.device = device.ib->index;
	here = must_listen(test, PORT_ID, filter);
	expect_delivery(test, send_request(test, PORT_ID, 0, ""), here);
}

static void a_withdrawn_request_leaves_its_queue(struct kunit *test)
{
	struct cmf_listener *listener = must_listen(test, RAW_ID, CATCH_ALL);
	struct cmf_conn *client = send_request(test, RAW_ID, 0, "");

	ASSERT_EVENTUALLY(test, cmf_listener_has_request(listener));
	kunit_release_action(test, close_outgoing, client);
	ASSERT_EVENTUALLY(test, refused(listener, CMF_CAUSE_WITHDRAWN));
	KUNIT_EXPECT_FALSE(test, cmf_listener_has_request(listener));
}

static void requests_outlive_their_taker_but_not_their_service(struct kunit *test)
{
	struct cmf_listener *listener = must_listen(test, RAW_ID, CATCH_ALL);
	struct cmf_conn *client = send_request(test, RAW_ID, 0, "");

	ASSERT_EVENTUALLY(test, cmf_listener_has_request(listener));
	close_incoming(test, close_at_exit(test, cmf_listener_take(listener, &fixture_wait, 0)));
	KUNIT_EXPECT_TRUE(test, cmf_listener_has_request(listener));

	close_listener(test, listener);
	expect_no_listener(test, client);
}

static struct kunit_case wire_cases[] = {
	KUNIT_CASE(a_raw_id_routes_on_its_first_and_last_bytes),
	KUNIT_CASE(a_port_routes_on_the_bytes_after_its_header),
	KUNIT_CASE(a_port_routes_on_its_header_and_device),
	KUNIT_CASE(a_withdrawn_request_leaves_its_queue),
	KUNIT_CASE(requests_outlive_their_taker_but_not_their_service),
	{}
};

static struct kunit_suite wire_suite = {
	.name = "cmf_wire",
	.test_cases = wire_cases,
};

kunit_test_suite(wire_suite);
