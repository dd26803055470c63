// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/*
 * Every byte that the module writes out is accounted for. Each case starts by having
 * another user leave secrets in freed memory, and hands in structures full of junk.
 */
#include "tools.h"
#include "limits/callers.h"
#include "support/selftest.h"

#define SECRET		0xa5
#define JUNK		0x5a
#define DIRTY_ROUNDS	4
#define RANK		7

#define assert_same(actual, expected) \
	ck_assert_msg(!memcmp(&(actual), &(expected), sizeof(expected)), #actual " has stray bytes")
#define spoil(field) memset(&(field), JUNK, sizeof(field))

static void leave_secrets(void)
{
	uint8_t secret[CMF_DATA_MAX], mask[CMF_MATCH_SIZE];

	memset(secret, SECRET, sizeof(secret));
	memset(mask, 0xff, sizeof(mask));
	for (int i = 0; i < DIRTY_ROUNDS; i++) {
		uint64_t service = unique_job_service();
		int listener = listen_with(bytes_args(service, 0, secret, mask, sizeof(mask)));
		int outgoing = resolve_with(resolve_args(service, guest_address6()));
		struct cmf_message reply = fake_message(secret, CMF_REPLY_SIZE);
		int incoming;

		send_request(outgoing, secret, CMF_REQUEST_SIZE);
		incoming = take(listener);
		ck_assert_int_eq(cmf_accept(incoming, &reply), 0);
		expect_event(outgoing, CMF_EVENT_REPLY);
		ck_assert_int_eq(cmf_reject(outgoing, 0, secret, CMF_REJECT_SIZE), 0);
		expect_last_event(incoming, CMF_EVENT_REJECTED);
		close(incoming);
		close(outgoing);
		close(listener);
	}
}

static void start_as_stranger(void)
{
	leave_secrets();
	become_user(STRANGER, OTHER_GROUP);
}

TEST_FIXTURE(start_as_stranger, NULL)

static struct cmf_message message_with(uint8_t data_len, const void *data, size_t len)
{
	struct cmf_message message = { .data_len = data_len };

	memcpy(message.data, data, len);
	return message;
}

static void set_gid(uint8_t gid[16])
{
	static const uint8_t first_adapter[16] = { 0xfe, 0x80, [8] = 2, 'V', 'I', 'B', [15] = 1 };
	struct in6_addr own = gid_of(guest_address());

	memcpy(gid, on_infiniband() ? first_adapter : own.s6_addr, sizeof(own));
}

/* On InfiniBand, only a port's request names addresses. */
static struct cmf_address address_in_request(uint64_t service)
{
	if (on_infiniband() && is_job_service(service))
		return (struct cmf_address) {};
	return parse_address(guest_address());
}

/* Both ends are at @address. Only the ports are taken from @actual. */
static void check_route(const struct cmf_route *actual, uint64_t service,
			struct cmf_address address)
{
	struct cmf_route expected = {
		.service_id = service,
		.device = device_index(FIRST_DEVICE),
		.port_num = 1,
		.pkey = UINT16_MAX,
		.local = address,
		.peer = address,
	};
	struct ibv_context *context;

	ck_assert_int_eq(cmf_open_device(expected.device, &context), 0);
	expected.node_guid = ibv_get_device_guid(context->device);
	ibv_close_device(context);
	expected.local.port = actual->local.port;
	expected.peer.port = actual->peer.port;
	set_gid(expected.local_gid);
	if (!on_infiniband() || !is_datagram_service(service))
		set_gid(expected.peer_gid);
	assert_same(*actual, expected);
}

static int take_over_junk(int listener, struct cmf_request *request)
{
	int conn;

	spoil(*request);
	request->size = sizeof(*request);
	request->flags = CMF_CONN_NONBLOCK;
	wait_readable(listener);
	conn = try_ioctl(listener, CMF_IOC_TAKE, request);
	ck_assert_int_ge(conn, 0);
	return conn;
}

static void check_event(int conn, struct cmf_event expected)
{
	struct cmf_event event;

	spoil(event);
	event.size = sizeof(event);
	event.reserved = 0;
	expected.size = sizeof(expected);
	wait_readable(conn);
	ck_assert_int_eq(try_ioctl(conn, CMF_IOC_EVENT, &event), 0);
	assert_same(event, expected);
}

/* The sender's own junk, beyond the length that it gives, must not travel either. */
static struct cmf_message short_message(const struct rank_data *data)
{
	struct cmf_message message = fake_message(data, sizeof(*data));

	memset(message.data + sizeof(*data), JUNK, sizeof(message.data) - sizeof(*data));
	return message;
}

TEST(requests_and_events_hold_only_what_the_peer_sent)
{
	struct rank_data data = rank_data(RANK);
	struct cmf_message sent = short_message(&data), expected;
	uint64_t service = unique_job_service();
	struct cmf_resolve_args args = resolve_args(service, guest_address());
	int listener = listen_to_all(service), outgoing = cmf_resolve(&args, O_NONBLOCK);
	struct cmf_request request;
	int incoming;

	check_event(outgoing, (struct cmf_event) { .type = CMF_EVENT_RESOLVED });
	ck_assert_int_eq(cmf_connect(outgoing, &sent), 0);
	incoming = take_over_junk(listener, &request);
	check_route(&request.route, service, address_in_request(service));
	expected = message_with(CMF_REQUEST_SIZE, &data, sizeof(data));
	expected.qp_num = sent.qp_num;
	expected.qp_type = sent.qp_type;
	assert_same(request.message, expected);

	sent = short_message(&data);
	ck_assert_int_eq(cmf_accept(incoming, &sent), 0);
	expected.qp_num = sent.qp_num;
	expected.data_len = CMF_REPLY_SIZE;
	check_event(outgoing, (struct cmf_event) { .type = CMF_EVENT_REPLY, .message = expected });

	ck_assert_int_eq(cmf_confirm(outgoing), 0);
	check_event(outgoing, (struct cmf_event) { .type = CMF_EVENT_ESTABLISHED });
	check_event(incoming, (struct cmf_event) { .type = CMF_EVENT_ESTABLISHED });

	ck_assert_int_eq(cmf_disconnect(outgoing, &data, sizeof(data)), 0);
	check_event(outgoing, (struct cmf_event) { .type = CMF_EVENT_DISCONNECTED, .last = 1 });
	check_event(incoming, (struct cmf_event) {
		.type = CMF_EVENT_DISCONNECTED,
		.last = 1,
		.message = message_with(CMF_DISCONNECT_SIZE, &data, sizeof(data)),
	});
}

TEST(a_reject_holds_only_what_the_peer_sent)
{
	struct link link = link_at(STAGE_TAKEN);
	struct rank_data data = rank_data(RANK);
	struct cmf_event expected = { .last = 1, .reason = CMF_REASON_CONSUMER };

	ck_assert_int_eq(cmf_reject(link.incoming, 0, &data, sizeof(data)), 0);
	expected.type = CMF_EVENT_ANSWERED;
	check_event(link.incoming, expected);
	expected.type = CMF_EVENT_REJECTED;
	expected.message = message_with(CMF_REJECT_SIZE, &data, sizeof(data));
	check_event(link.outgoing, expected);
}

TEST(a_datagram_request_holds_only_what_the_peer_sent)
{
	uint64_t service = cmf_udp_service(unique_port());
	struct rank_data data = rank_data(RANK);
	struct cmf_message expected = message_with(CMF_DATAGRAM_REQUEST_SIZE - CMF_IP_HEADER_SIZE,
						   &data, sizeof(data));
	int listener = listen_to_all(service);
	struct cmf_request request;

	stock_connect_rank(service, RANK);
	take_over_junk(listener, &request);
	check_route(&request.route, service, address_in_request(service));
	expected.qp_type = IBV_QPT_UD;
	assert_same(request.message, expected);
}

static void check_query(int conn, uint64_t service, struct cmf_address address)
{
	struct cmf_query_args args = { .size = sizeof(args) };
	struct ibv_path_record path, expected = {};

	spoil(args.route);
	spoil(args.path);
	ck_assert_int_eq(try_ioctl(conn, CMF_IOC_QUERY, &args), 0);
	check_route(&args.route, service, address);
	ck_assert_uint_eq(args.path.reserved, 0);

	memcpy(&path, args.path.path_rec, sizeof(path));
	ck_assert_mem_eq(&path.sgid, args.route.local_gid, sizeof(path.sgid));
	ck_assert_mem_eq(&path.dgid, args.route.peer_gid, sizeof(path.dgid));
	assert_same(path.reserved, expected.reserved);
	assert_same(path.preference, expected.preference);
}

/* Clears the fields that the mask names, so that nothing should be left. */
static void clear_named_attributes(struct ib_uverbs_qp_attr *attr)
{
#define FIELD(mask, ...) { mask, &attr->__VA_ARGS__, sizeof(attr->__VA_ARGS__) }
	const struct {
		unsigned int mask;
		void *bytes;
		size_t size;
	} fields[] = {
		FIELD(IBV_QP_STATE, qp_state),
		FIELD(IBV_QP_ACCESS_FLAGS, qp_access_flags),
		FIELD(IBV_QP_PORT, port_num),
		FIELD(IBV_QP_AV, ah_attr.grh.dgid),
		FIELD(IBV_QP_AV, ah_attr.grh.flow_label),
		FIELD(IBV_QP_AV, ah_attr.grh.sgid_index),
		FIELD(IBV_QP_AV, ah_attr.grh.hop_limit),
		FIELD(IBV_QP_AV, ah_attr.dlid),
		FIELD(IBV_QP_AV, ah_attr.src_path_bits),
		FIELD(IBV_QP_AV, ah_attr.static_rate),
		FIELD(IBV_QP_AV, ah_attr.is_global),
		FIELD(IBV_QP_AV, ah_attr.port_num),
		FIELD(IBV_QP_PATH_MTU, path_mtu),
		FIELD(IBV_QP_DEST_QPN, dest_qp_num),
		FIELD(IBV_QP_RQ_PSN, rq_psn),
		FIELD(IBV_QP_SQ_PSN, sq_psn),
		FIELD(IBV_QP_TIMEOUT, timeout),
	};
#undef FIELD

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (attr->qp_attr_mask & fields[i].mask)
			memset(fields[i].bytes, 0, fields[i].size);
	attr->qp_attr_mask = 0;
}

static void check_qp_attributes(int conn)
{
	const struct ib_uverbs_qp_attr nothing = {};

	for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		struct cmf_qp_attr_args args = { .size = sizeof(args), .qp_state = state };

		spoil(args.attr);
		ck_assert_int_eq(try_ioctl(conn, CMF_IOC_QP_ATTR, &args), 0);
		clear_named_attributes(&args.attr);
		assert_same(args.attr, nothing);
	}
}

TEST(routes_and_queue_pair_attributes_hold_nothing_else)
{
	struct link link = link_at(STAGE_REPLIED);

	check_query(link.incoming, link.service, address_in_request(link.service));
	check_query(link.outgoing, link.service, parse_address(guest_address()));
	check_qp_attributes(link.incoming);
	check_qp_attributes(link.outgoing);
}

/* Asks for longer records than the module knows. The excess must be zero. */
static void list_first(unsigned long command, uint64_t service, void *record, size_t size)
{
	uint8_t room[2 * sizeof(struct cmf_member_info)], zeroes[sizeof(room)] = {};
	bool of_services = command == CMF_IOC_LIST_SERVICES;
	struct cmf_list_args args = list_args(of_services ? 0 : service, room, sizeof(room), 1);

	spoil(room);
	args.cursor = of_services ? service : 0;
	ck_assert_int_eq(ask_module(command, &args), 0);
	ck_assert_uint_eq(args.count, 1);
	ck_assert_mem_eq(room + size, zeroes, sizeof(room) - size);
	memcpy(record, room, size);
}

TEST(members_hold_nothing_else)
{
	struct cmf_listen_args args = rank_args(unique_job_service(), RANK), answer = args;
	struct cmf_explain_args explain = {
		.size = sizeof(explain),
		.service_id = args.service_id,
	};
	struct cmf_member_info member, expected = {
		.pid = getpid(),
		.uid = STRANGER,
		.backlog = CMF_DEFAULT_BACKLOG,
		.queue = 1,
		.filter = args.filter,
		.listeners = 1,
	};

	spoil(answer.member);
	spoil(answer.pid);
	spoil(answer.max_hold_ms);
	spoil(answer.abi_version);
	ck_assert_int_eq(try_ioctl(cmf_open(0), CMF_IOC_LISTEN, &answer), 0);
	args.pid = getpid();
	args.max_hold_ms = 1000 * read_number("/sys/module/ib_cm_filter/parameters/deadline");
	args.abi_version = CMF_ABI_VERSION;
	assert_same(answer, args);

	list_first(CMF_IOC_LIST_MEMBERS, args.service_id, &member, sizeof(member));
	assert_same(member, expected);

	memcpy(explain.data, args.filter.value, sizeof(explain.data));
	spoil(explain.member);
	ck_assert_int_eq(ask_module(CMF_IOC_EXPLAIN, &explain), 0);
	assert_same(explain.member, expected);
}

TEST(services_devices_and_refusals_hold_nothing_else)
{
	uint64_t id = unique_job_service();
	struct rank_data data = rank_data(RANK);
	struct cmf_service_info service, expected_service = {
		.service_id = id,
		.owner = STRANGER,
		.filters = 1,
		.masks = 1,
		.arrived = 1,
		.refused[CMF_CAUSE_NO_MATCH] = 1,
		.flags = CMF_SERVICE_WHOLE,
	};
	struct cmf_device_info device, expected_device = { .device = device_index(FIRST_DEVICE) };
	struct cmf_refusal refusal, expected_refusal = {
		.cause = CMF_CAUSE_NO_MATCH,
		.device = expected_device.device,
		.peer = address_in_request(id),
		.local = address_in_request(id),
	};

	snprintf(expected_device.name, sizeof(expected_device.name), "%s", FIRST_DEVICE);
	listen_to_rank(id, RANK + 1);
	expect_rejected(connect_rank(id, RANK), CMF_REASON_NO_LISTENER);

	list_first(CMF_IOC_LIST_SERVICES, id, &service, sizeof(service));
	assert_same(service, expected_service);
	list_first(CMF_IOC_LIST_DEVICES, id, &device, sizeof(device));
	assert_same(device, expected_device);

	list_first(CMF_IOC_LIST_REFUSALS, id, &refusal, sizeof(refusal));
	expected_refusal.time_ns = refusal.time_ns;
	set_gid(expected_refusal.peer_gid);
	memcpy(expected_refusal.data, &data, sizeof(data));
	assert_same(refusal, expected_refusal);
}

static void assert_next_notice(int monitor, struct cmf_notice *expected)
{
	struct cmf_notice notice;

	spoil(notice);
	notice.size = sizeof(notice);
	notice.reserved = 0;
	ck_assert_int_eq(try_ioctl(monitor, CMF_IOC_NOTICE, &notice), 0);
	expected->size = sizeof(notice);
	expected->time_ns = notice.time_ns;
	assert_same(notice, *expected);
}

TEST(notices_and_connections_hold_nothing_else)
{
	uint64_t id = unique_job_service();
	struct rank_data data = rank_data(RANK);
	struct cmf_notice joined = { .type = CMF_NOTICE_JOINED, .service_id = id }, arrived = {
		.type = CMF_NOTICE_ARRIVED,
		.service_id = id,
		.device = device_index(FIRST_DEVICE),
		.local = address_in_request(id),
		.peer = address_in_request(id),
	};
	struct cmf_connection_info conn, expected = {
		.state = CMF_STATE_RESOLVED,
		.flags = CMF_CONNECTION_OUTGOING,
		.pid = getpid(),
		.uid = STRANGER,
	};
	int monitor = cmf_monitor(id, 0), outgoing;

	listen_to_rank(id, RANK);
	list_members(id, &joined.member, 1);
	assert_next_notice(monitor, &joined);

	outgoing = resolve_with(resolve_args(id, guest_address()));
	list_first(CMF_IOC_LIST_CONNECTIONS, id, &conn, sizeof(conn));
	expected.number = conn.number;
	expected.route = route_of(outgoing);
	assert_same(conn, expected);

	send_request(outgoing, &data, sizeof(data));
	set_gid(arrived.peer_gid);
	memcpy(arrived.data, &data, sizeof(data));
	assert_next_notice(monitor, &arrived);
}
