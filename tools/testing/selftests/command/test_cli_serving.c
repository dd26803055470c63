// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the cmfilter command does for peers and managers that a script cannot play. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/selftest.h"

#define JOB		"77"
#define SERVICE		(CMF_SERVICE_JOB + 77)
#define PORT		7471
#define LISTEN		"exec cmfilter listen --port 7471 --quiet"

struct command {
	pid_t pid;
	FILE *output;
};

static struct command start(const char *script)
{
	struct command command;
	int ends[2];

	ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
	command.pid = fork_child();
	if (!command.pid) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		execlp("sh", "sh", "-c", script, NULL);
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	command.output = fdopen(ends[0], "r");
	return command;
}

static void expect_line(struct command command, const char *part)
{
	char line[512] = "";

	ck_assert_msg(fgets(line, sizeof(line), command.output) && strstr(line, part),
		      "expected '%s', got '%s'", part, line);
}

static void stop(struct command command)
{
	ck_assert_int_eq(kill(command.pid, SIGTERM), 0);
	expect_success(command.pid);
	fclose(command.output);
}

static void assert_echoes(struct queue_pair *pair, const char *text)
{
	queue_pair_post_receive(pair);
	queue_pair_send(pair, text, &(struct ibv_send_wr){});
	queue_pair_expect(pair, text);
}

static struct stock *start_client(void)
{
	return stock_start(&(struct stock_options){ .service = cmf_port_service(PORT),
						    .real_qp = true });
}

/* More than the soft limit on descriptors, and than the first slabs of buffers */
TEST(listen_serves_many_connections_at_once)
{
	struct command server = start("ulimit -S -n 16; " LISTEN);
	struct stock *clients[40];
	const int count = sizeof(clients) / sizeof(clients[0]);
	char text[32];

	expect_line(server, "listening");
	for (int i = 0; i < count; i++)
		clients[i] = start_client();
	for (int i = 0; i < count; i++)
		stock_establish(clients[i]);
	for (int i = 0; i < 3 * count; i++) {
		snprintf(text, sizeof(text), "message %d", i);
		assert_echoes(clients[i % count]->pair, text);
	}
	stop(server);
	for (int i = 0; i < count; i++)
		stock_expect(clients[i], RDMA_CM_EVENT_DISCONNECTED);
}

TEST(requests_wait_while_listen_has_no_descriptor)
{
	struct command server = start("ulimit -n 20; " LISTEN);
	struct stock *clients[20];
	const int count = sizeof(clients) / sizeof(clients[0]);

	expect_line(server, "listening");
	for (int i = 0; i < count; i++)
		clients[i] = start_client();
	expect_line(server, "raise 'ulimit -n'");
	for (int i = 0; i < count; i++) {
		stock_establish(clients[i]);
		assert_echoes(clients[i]->pair, "at last");
		stock_close(clients[i]);
	}
	stop(server);
}

TEST(listen_echoes_on_an_unreliable_connection)
{
	struct command server = start("exec cmfilter listen --job " JOB " --quiet");
	struct queue_pair *pair;
	int conn;

	expect_line(server, "listening");
	conn = resolve_with(resolve_args(SERVICE, guest_address()));
	pair = queue_pair_for(conn, IBV_QPT_UC);
	ck_assert_int_eq(cmf_connect_qp(conn, pair->qp, NULL, 0), 0);
	expect_event(conn, CMF_EVENT_REPLY);
	ck_assert_int_eq(cmf_confirm_qp(conn, pair->qp), 0);
	assert_echoes(pair, "over UC");
	stop(server);
}

TEST(listen_refuses_a_transport_that_it_lacks)
{
	struct command server = start("exec cmfilter listen --job " JOB " --quiet");
	struct cmf_message request = fake_message(NULL, 0);
	int conn;

	expect_line(server, "listening");
	conn = resolve_with(resolve_args(SERVICE, guest_address()));
	request.qp_type = IBV_QPT_XRC_SEND;
	ck_assert_int_eq(cmf_connect(conn, &request), 0);
	expect_rejected(conn, CMF_REASON_CONSUMER);
	expect_line(server, "type of queue pair");
	stop(server);
}

TEST(listen_grants_no_more_reads_than_the_device_can)
{
	struct command server = start("exec cmfilter listen --job " JOB " --quiet");
	struct cmf_message request = fake_message(NULL, 0), reply;
	struct ibv_device_attr device;
	int conn;

	expect_line(server, "listening");
	conn = resolve_with(resolve_args(SERVICE, guest_address()));
	ck_assert(!ibv_query_device(queue_pair_for(conn, IBV_QPT_RC)->qp->context, &device));
	request.initiator_depth = UINT8_MAX;
	request.responder_resources = 3;
	ck_assert_int_eq(cmf_connect(conn, &request), 0);
	reply = expect_event(conn, CMF_EVENT_REPLY).message;
	ck_assert_int_eq(reply.initiator_depth, device.max_qp_rd_atom);
	ck_assert_int_eq(reply.responder_resources, 3);
	stop(server);
}

TEST(connect_tells_when_the_server_leaves_without_an_echo)
{
	int listener = listen_to_all(SERVICE), conn;
	struct queue_pair *pair;
	struct command client;

	if (!on_infiniband() && on_linux_5_10())
		test_skip("this rxe locks up while a local receiver is not ready");
	client = start("cmfilter connect $VM_ADDR --job " JOB " --message hi; echo =$?");
	conn = take(listener);
	pair = queue_pair_for(conn, IBV_QPT_UC);
	ck_assert_int_eq(cmf_accept_qp(conn, pair->qp, NULL, 0), -EPROTOTYPE);
	pair = queue_pair_for(conn, IBV_QPT_RC);
	ck_assert_int_eq(cmf_accept_qp(conn, pair->qp, NULL, 0), 0);
	expect_line(client, "established");
	close(conn);
	expect_line(client, "disconnected before it had answered");
	expect_line(client, "=1");
}

TEST(connect_sets_the_type_of_service)
{
	int listener = listen_to_all(SERVICE), conn, mask;
	struct ibv_qp_attr attr;
	struct command client;

	if (on_infiniband())
		test_skip("the subnet manager chooses the traffic class");
	client = start("exec cmfilter connect $VM_ADDR --job " JOB " --tos 0x68");
	conn = take(listener);
	ck_assert_int_eq(cmf_qp_attr(conn, IBV_QPS_RTR, &attr, &mask), 0);
	ck_assert_uint_eq(attr.ah_attr.grh.traffic_class, 0x68);
	reject_request(conn);
	expect_line(client, "rejected");
}

/* On RoCE, the IPv6 header stands before a received datagram. */
TEST(connect_sets_the_type_of_service_of_datagrams)
{
	int listener = listen_to_all(cmf_udp_service(PORT)), conn;
	const struct ibv_grh *header;
	struct queue_pair *pair;
	struct ibv_wc received;

	if (on_infiniband())
		test_skip("the subnet manager chooses the traffic class");
	start("exec cmfilter connect $VM_ADDR6 --port 7471 --udp --tos 104 --message hi");
	conn = take(listener);
	pair = queue_pair_for(conn, IBV_QPT_UD);
	ck_assert_int_eq(cmf_init_qp(conn, pair->qp), 0);
	queue_pair_post_receive(pair);
	ck_assert_int_eq(cmf_accept_qp(conn, pair->qp, NULL, 0), 0);
	wait_until(ibv_poll_cq(pair->recv_cq, 1, &received) == 1);
	header = (const void *)pair->buffers.recv;
	ck_assert_uint_eq(be32toh(header->version_tclass_flow) >> 20 & 0xff, 104);
}

static bool is_writing_to_a_pipe(pid_t pid)
{
	char path[64], place[1024] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stack", pid);
	file = fopen(path, "r");
	ck_assert(file && fread(place, 1, sizeof(place) - 1, file) < sizeof(place));
	fclose(file);
	return strstr(place, "pipe_write");
}

/* The script fills the pipe, of which nothing is read. */
#define STALLED(command) "head -c 65536 /dev/zero; exec cmfilter " command " --job " JOB

TEST_LOOP(a_stalled_reader_does_not_hold_up_a_signal, 4)
{
	struct command command = start(_i / 2 ? STALLED("hold") : STALLED("listen"));

	wait_until(service_exists(SERVICE) && is_writing_to_a_pipe(command.pid));
	ck_assert_int_eq(kill(command.pid, _i % 2 ? SIGINT : SIGTERM), 0);
	wait_until(!service_exists(SERVICE));
	expect_success(command.pid);
}

static void assert_reports_readiness(const char *socket_name, const char *script)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	size_t len = strnlen(socket_name, sizeof(address.sun_path));
	struct command command;
	char message[64] = "";

	memcpy(address.sun_path, socket_name, len);
	if (socket_name[0] == '@')
		address.sun_path[0] = '\0';
	ck_assert_int_eq(bind(manager, (struct sockaddr *)&address,
			      offsetof(struct sockaddr_un, sun_path) + len), 0);
	setenv("NOTIFY_SOCKET", socket_name, 1);
	command = start(script);
	ck_assert_int_gt(recv(manager, message, sizeof(message) - 1, 0), 0);
	ck_assert_str_eq(message, "READY=1\n");
	ck_assert(service_exists(SERVICE));
	stop(command);
}

TEST(listen_and_hold_report_readiness)
{
	unlink("/tmp/notify");
	assert_reports_readiness("/tmp/notify", "exec cmfilter listen --job " JOB);
	assert_reports_readiness("@notify", "exec cmfilter hold --job " JOB);
}

/* Several pages. LIST_FILTERS in the environment asks for more. */
TEST(list_shows_each_of_many_filters_once)
{
	const char *wanted = getenv("LIST_FILTERS");
	unsigned long count = wanted ? strtoul(wanted, NULL, 0) : 1000, shown = 0;
	bool *seen = calloc(count, sizeof(*seen));
	struct command list;
	char line[512];

	allow_descriptors(count + 100);
	for (uint32_t rank = 0; rank < count; rank++)
		listen_with(bytes_args(SERVICE, 0, &(__be32){ htobe32(rank) }, NULL, 4));

	list = start("exec cmfilter list");
	while (fgets(line, sizeof(line), list.output)) {
		const char *field = strstr(line, "--match ");
		struct cmf_filter filter = {};
		uint32_t rank;

		if (!field)
			continue;
		ck_assert(!cmf_parse_field(&filter, SERVICE, field + strlen("--match "), NULL));
		memcpy(&rank, filter.value, sizeof(rank));
		rank = be32toh(rank);
		ck_assert(rank < count && !seen[rank]);
		seen[rank] = true;
		shown++;
	}
	expect_success(list.pid);
	ck_assert_uint_eq(shown, count);
	free(seen);
}

TEST(hold_asks_little_and_warns_once_beside_many_sharers)
{
	struct cmf_listen_args bound = catch_all_args(cmf_port_service(PORT));
	int sharers = 512, calls = 0, warnings = 0;
	struct cmf_address address;
	struct command hold;
	char line[512];

	allow_descriptors(sharers + 100);
	listen_with(bound);
	bound.flags = CMF_LISTEN_SHARE;
	ck_assert_int_eq(cmf_parse_address(&address, NULL, guest_address()), 0);
	ck_assert_int_eq(cmf_filter_add_address(&bound.filter, CMF_SIDE_LOCAL, &address, 32), 0);
	for (int i = 0; i < sharers; i++)
		listen_with(bound);

	/* A sanitizer cannot look for leaks in a traced process. */
	setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
	hold = start("exec strace -e trace=ioctl cmfilter hold --port 7471 -- true");
	while (fgets(line, sizeof(line), hold.output)) {
		calls += !!strstr(line, "ioctl(");
		warnings += !!strstr(line, "needs a holder with --addr");
	}
	expect_success(hold.pid);
	ck_assert_int_eq(warnings, 1);
	ck_assert_int_gt(calls, 0);
	ck_assert_int_lt(calls, sharers / 8);
}
