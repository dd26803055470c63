// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Connections that start in the module, and their retries. */
#include <signal.h>
#include <sys/wait.h>

#include "limits/callers.h"
#include "limits/meters.h"
#include "support/selftest.h"

#define RDMA_CM_CONFIG	"/sys/kernel/config/rdma_cm"
#define DEFAULT_TOS	0x20

static uint64_t (* const new_service[])(void) = {
	unique_port_service, unique_job_service, unique_raw_service,
};

/* Each kind of service, over IPv4 and IPv6 */
TEST_LOOP(every_byte_of_a_request_arrives_and_matches, 2 * ARRAY_SIZE(new_service))
{
	const char *host = _i % 2 ? guest_address6() : guest_address();
	uint64_t service = new_service[_i / 2]();
	size_t len = CMF_REQUEST_SIZE - cmf_data_offset(service);
	uint8_t data[CMF_REQUEST_SIZE], mask[CMF_REQUEST_SIZE];
	struct cmf_request request;
	int listener, conn;

	fill_pattern(data, len);
	memset(mask, 0xff, len);
	listener = listen_with(bytes_args(service, 0, data, mask, len));

	conn = resolve_with(resolve_args(service, host));
	send_request(conn, data, len);
	establish(take_with(listener, &request, 0), conn);
	ck_assert_uint_eq(request.message.data_len, len);
	ck_assert_mem_eq(request.message.data, data, len);
	ck_assert_uint_eq(request.route.service_id, service);
	if (on_infiniband() && !cmf_data_offset(service)) {
		ck_assert_uint_eq(request.route.local.family, 0);
		ck_assert_uint_eq(request.route.peer.family, 0);
	} else {
		assert_address(&request.route.local, host);
		assert_address(&request.route.peer, host);
	}

	data[len - 1] ^= 1;
	conn = resolve_with(resolve_args(service, host));
	send_request(conn, data, len);
	expect_rejected(conn, CMF_REASON_NO_LISTENER);
}

TEST(the_route_names_both_ends)
{
	struct cmf_resolve_args args = resolve_args(unique_port_service(), guest_address());
	int listener = listen_to_all(args.service_id);
	struct cmf_route sent, received;

	args.source = parse_address(guest_second_address());
	sent = route_of(connect_with(args, 0));
	received = route_of(take(listener));

	ck_assert_uint_eq(sent.service_id, args.service_id);
	ck_assert_uint_eq(sent.device, device_index(FIRST_DEVICE));
	assert_address(&sent.local, guest_second_address());
	assert_address(&sent.peer, guest_address());
	ck_assert_mem_eq(&sent.local, &received.peer, sizeof(sent.local));
	ck_assert_mem_eq(&sent.peer, &received.local, sizeof(sent.peer));
	ck_assert_mem_eq(sent.local_gid, received.peer_gid, sizeof(sent.local_gid));
	ck_assert_mem_eq(sent.peer_gid, received.local_gid, sizeof(sent.peer_gid));
}

static struct cmf_message elaborate_message(uint8_t seed, size_t len)
{
	struct cmf_message message = fake_message(NULL, 0);

	message.ece_vendor = 0xabcd00 + seed;
	message.ece_options = 0x12345600 + seed;
	message.responder_resources = seed;
	message.initiator_depth = seed + 1;
	message.rnr_retry_count = seed + 2;
	message.flow_control = 1;
	message.srq = 1;
	message.data_len = len;
	fill_pattern(message.data, len);
	return message;
}

static void assert_mirrors(const struct cmf_message *received, const struct cmf_message *sent)
{
	ck_assert_uint_eq(received->qp_num, sent->qp_num);
	ck_assert_uint_eq(received->ece_vendor, sent->ece_vendor);
	ck_assert_uint_eq(received->ece_options, sent->ece_options);
	ck_assert_uint_eq(received->responder_resources, sent->initiator_depth);
	ck_assert_uint_eq(received->initiator_depth, sent->responder_resources);
	ck_assert_uint_eq(received->retry_count, sent->retry_count);
	ck_assert_uint_eq(received->rnr_retry_count, sent->rnr_retry_count);
	ck_assert_uint_eq(received->flow_control, sent->flow_control);
	ck_assert_uint_eq(received->srq, sent->srq);
	ck_assert_uint_eq(received->data_len, sent->data_len);
	ck_assert_mem_eq(received->data, sent->data, sizeof(sent->data));
}

TEST(every_parameter_reaches_the_other_side)
{
	struct cmf_message asked = elaborate_message(1, CMF_REQUEST_SIZE);
	struct cmf_message answered = elaborate_message(4, CMF_REPLY_SIZE);
	uint64_t service = unique_job_service();
	int listener = listen_to_all(service);
	int conn = resolve_with(resolve_args(service, guest_address()));
	struct cmf_request request;
	struct cmf_event reply;

	asked.retry_count = 6;
	ck_assert_int_eq(cmf_connect(conn, &asked), 0);
	ck_assert_int_eq(cmf_accept(take_with(listener, &request, 0), &answered), 0);
	reply = expect_event(conn, CMF_EVENT_REPLY);

	assert_mirrors(&request.message, &asked);
	assert_mirrors(&reply.message, &answered);
}

static struct ibv_qp_attr servers_attributes(struct cmf_resolve_args args, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr;
	int listener, mask;

	args.service_id = unique_job_service();
	listener = listen_to_all(args.service_id);
	connect_with(args, 0);
	ck_assert_int_eq(cmf_qp_attr(take(listener), state, &attr, &mask), 0);
	return attr;
}

static int traffic_class(const char *host, uint8_t tos, unsigned int flags)
{
	struct cmf_resolve_args args = resolve_args(0, host);

	args.tos = tos;
	args.flags = flags;
	return servers_attributes(args, IBV_QPS_RTR).ah_attr.grh.traffic_class;
}

TEST(the_type_of_service_reaches_the_path)
{
	need_roce("on InfiniBand it is a class for the subnet manager");
	ck_assert_int_eq(traffic_class(guest_address(), 0x68, 0), 0x68);
	ck_assert_int_eq(traffic_class(guest_address(), 0x68, CMF_CONN_TOS), 0x68);
}

TEST(a_type_of_service_of_0_overrides_the_default_if_it_is_meant)
{
	struct rxe_device device;

	need_roce("only RoCE has a default");
	if (access("/sys/kernel/config", F_OK))
		test_skip("this kernel has no configfs");
	device = plug_device();
	run_shell("test -d " RDMA_CM_CONFIG " || mount -t configfs none /sys/kernel/config");
	run_shell("cd %s && mkdir %s && echo %d >%s/ports/1/default_roce_tos && rmdir %s",
		  RDMA_CM_CONFIG, device.name, DEFAULT_TOS, device.name, device.name);

	/* The second time, anything that the module keeps of the first must tell them apart. */
	for (int i = 0; i < 2; i++) {
		ck_assert_int_eq(traffic_class(device.address, 0, 0), DEFAULT_TOS);
		ck_assert_int_eq(traffic_class(device.address, 0, CMF_CONN_TOS), 0);
	}
}

TEST(a_stock_server_can_reject_with_data)
{
	uint64_t service = unique_port_service();
	struct stock *server = stock_listen(service, "0.0.0.0");
	int conn = connect_rank(service, 0);
	struct cmf_event event;

	ck_assert_int_eq(rdma_reject(stock_take(server)->id, "busy", 4), 0);
	event = expect_last_event(conn, CMF_EVENT_REJECTED);
	ck_assert_uint_eq(event.reason, CMF_REASON_CONSUMER);
	ck_assert_uint_eq(event.error, 0);
	ck_assert_uint_eq(event.message.data_len, CMF_REJECT_SIZE);
	ck_assert_str_eq((char *)event.message.data, "busy");
}

TEST(loopback_addresses_are_not_for_rdma)
{
	static const char * const hosts[] = { "127.0.0.1", "::1", "0.0.0.0", "::" };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		struct cmf_resolve_args args = resolve_args(unique_port_service(), hosts[i]);

		ck_assert_int_eq(cmf_resolve(&args, 0), -EADDRNOTAVAIL);
	}
}

TEST(a_host_without_a_route_fails)
{
	struct cmf_resolve_args args = resolve_args(unique_port_service(), "203.0.113.1");
	int conn = cmf_resolve(&args, O_NONBLOCK);

	ck_assert_int_ge(conn, 0);
	ck_assert_uint_ne(expect_last_event(conn, CMF_EVENT_FAILED).error, 0);
}

TEST(the_timeout_withdraws_an_unanswered_request)
{
	struct cmf_resolve_args args = resolve_args(unique_job_service(), guest_address());
	int listener = listen_to_all(args.service_id);
	int64_t start = now_ms();
	int conn;

	args.timeout_ms = 1000;
	conn = connect_with(args, 0);
	ck_assert_uint_eq(expect_last_event(conn, CMF_EVENT_FAILED).error, ETIMEDOUT);
	ck_assert_int_ge(now_ms() - start, args.timeout_ms - TIMER_SLACK_MS);

	wait_for_refused(args.service_id, CMF_CAUSE_WITHDRAWN, 1);
	ck_assert_int_eq(poll_now(listener), 0);
}

static int connect_with_retry(uint64_t service, uint32_t rank, uint32_t timeout_ms)
{
	struct cmf_resolve_args args = resolve_args(service, guest_address());

	args.flags = CMF_CONN_RETRY;
	args.timeout_ms = timeout_ms;
	return connect_with(args, rank);
}

TEST(a_retry_reaches_a_listener_that_comes_late)
{
	uint64_t service = unique_job_service();
	int conn = connect_with_retry(service, 1, 0);

	/* At first the service is missing, and then only the rank. */
	listen_to_rank(service, 0);
	wait_for_refused(service, CMF_CAUSE_NO_MATCH, 2);
	ck_assert_int_eq(poll_now(conn), 0);
	establish(take_rank(listen_to_rank(service, 1), 1), conn);
}

TEST(retries_slow_down_and_end_at_the_timeout)
{
	const uint32_t timeout_ms = 2000;
	uint64_t service = unique_job_service();
	struct cmf_refusal tries[CMF_MAX_REFUSALS];
	int64_t start = now_ms();
	struct cmf_event event;
	size_t count;

	listen_to_rank(service, 0);
	event = expect_last_event(connect_with_retry(service, 1, timeout_ms), CMF_EVENT_REJECTED);
	ck_assert_uint_eq(event.reason, CMF_REASON_NO_LISTENER);
	ck_assert_uint_eq(event.error, ETIMEDOUT);
	ck_assert_int_ge(now_ms() - start, timeout_ms - TIMER_SLACK_MS);

	/* At the first interval throughout, they would overflow the list. */
	count = list_refusals(service, tries);
	ck_assert_uint_ge(count, 2);
	ck_assert_uint_lt(count, CMF_MAX_REFUSALS);
}

TEST(any_other_reason_ends_the_retries)
{
	uint64_t service = unique_job_service();
	int listener = listen_to_all(service);
	int conn = connect_with_retry(service, 0, 0);

	ck_assert_int_eq(cmf_reject(take(listener), CMF_REASON_NO_LISTENER, NULL, 0), 0);
	reject_request(take_rank(listener, 0));
	expect_rejected(conn, CMF_REASON_CONSUMER);
}

TEST(a_reject_is_final_once_the_time_for_retries_is_over)
{
	struct cmf_resolve_args args = resolve_args(unique_job_service(), guest_address());
	int64_t start = now_ms();
	struct cmf_event event;

	args.flags = CMF_CONN_RETRY;
	args.retry_ms = 300;
	event = expect_last_event(connect_with(args, 0), CMF_EVENT_REJECTED);
	ck_assert_uint_eq(event.reason, CMF_REASON_NO_LISTENER);
	ck_assert_uint_eq(event.error, 0);
	ck_assert_int_ge(now_ms() - start, args.retry_ms - TIMER_SLACK_MS);
}

/* A child makes @conn retry, and at once enters the frozen @cgroup, or stops if that is NULL. */
static pid_t retry_and_suspend(int conn, struct cmf_resolve_args args, const char *cgroup)
{
	pid_t child = fork_child();

	if (!child) {
		args.flags = CMF_CONN_RETRY;
		ck_assert_int_eq(try_ioctl(conn, CMF_IOC_RESOLVE, &args), 0);
		expect_event(conn, CMF_EVENT_RESOLVED);
		send_request(conn, NULL, 0);
		if (cgroup)
			enter_cgroup(cgroup);
		else
			raise(SIGSTOP);
		wait_to_be_killed();
	}
	if (cgroup)
		wait_until(read_named_number(path_in(cgroup, "cgroup.events"), "populated "));
	else
		ck_assert_int_eq(waitpid(child, NULL, WUNTRACED), child);
	return child;
}

/* For each of the two limits, one connection finds its listener in the end and one never does. */
TEST_LOOP(time_does_not_run_out_while_the_process_is_stopped_or_frozen, 2)
{
	const int limit_ms = 2000;
	struct {
		struct cmf_resolve_args args;
		const char *cgroup;
		pid_t process;
		int conn;
	} clients[4], *client;

	for (int i = 0; i < 4; i++) {
		client = &clients[i];
		client->args = resolve_args(unique_job_service(), guest_address());
		*(i % 2 ? &client->args.timeout_ms : &client->args.retry_ms) = limit_ms;
		client->cgroup = _i ? add_cgroup() : NULL;
		if (client->cgroup)
			write_text(path_in(client->cgroup, "cgroup.freeze"), "1");
		client->conn = cmf_open(O_NONBLOCK);
		client->process = retry_and_suspend(client->conn, client->args, client->cgroup);
	}
	assert_quiet_for(clients[3].conn, limit_ms * 3 / 2);

	for (int i = 0; i < 4; i++) {
		client = &clients[i];
		ck_assert_int_eq(poll_now(client->conn), 0);
		if (client->cgroup)
			write_text(path_in(client->cgroup, "cgroup.freeze"), "0");
		else
			kill(client->process, SIGCONT);
		if (i < 2)
			establish(take(listen_to_all(client->args.service_id)), client->conn);
		else
			expect_rejected(client->conn, CMF_REASON_NO_LISTENER);
		kill_child(client->process);
		ck_assert(!client->cgroup || !rmdir(client->cgroup));
	}
}

/* The second round finds the address in the cache. */
TEST_LOOP(stepwise_tells_of_the_address_first, 2)
{
	struct cmf_resolve_args args = resolve_args(unique_job_service(), guest_address());
	int listener = listen_to_all(args.service_id);
	int conn;

	args.flags = CMF_CONN_STEPWISE;
	conn = cmf_resolve(&args, O_NONBLOCK);
	expect_event(conn, CMF_EVENT_ADDRESS_RESOLVED);
	ck_assert_uint_eq(route_of(conn).device, device_index(FIRST_DEVICE));
	expect_event(conn, CMF_EVENT_RESOLVED);
	send_request(conn, NULL, 0);
	establish(take(listener), conn);

	args.destination = parse_address("203.0.113.1");
	ck_assert_int_eq(cmf_resolve(&args, O_NONBLOCK), -ENETUNREACH);
}

TEST(the_peer_gets_the_ack_timeout)
{
	struct cmf_resolve_args args = resolve_args(0, guest_address());

	need_roce("on InfiniBand the path decides");
	args.ack_timeout = 25;
	ck_assert_uint_eq(servers_attributes(args, IBV_QPS_RTS).timeout, args.ack_timeout);
}
