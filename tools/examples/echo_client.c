// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Connects with the FIELDs as private data, sends a message, and prints its echo. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmfilter.h>

#define MESSAGE_MAX	4096
#define ADDRESSES_MAX	8
#define TIMEOUT_MS	30000

static struct {
	char sent[MESSAGE_MAX];
	char echo[MESSAGE_MAX];
} buffers;

static void check(int ret, const char *step)
{
	if (ret < 0)
		errx(1, "cannot %s: %s", step, strerror(-ret));
}

/* A connection's events come in a fixed order, unless it ends. */
static void await(int conn, enum cmf_event_type type)
{
	struct cmf_event event;

	check(cmf_event(conn, &event), "read an event");
	if (event.type == CMF_EVENT_REJECTED)
		errx(1, "rejected: %s", cmf_reason_name(event.reason));
	if (event.type != type)
		errx(1, "%s: %s", cmf_event_name(event.type), strerror((int)event.error));
}

static struct ibv_qp *create_qp(int conn)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct ibv_context *device;
	struct cmf_route route;
	struct ibv_pd *pd;
	struct ibv_qp *qp;

	check(cmf_query(conn, &route, NULL), "find the device");
	check(cmf_open_device(route.device, &device), "open the device");
	pd = ibv_alloc_pd(device);
	attr.send_cq = ibv_create_cq(device, 2, NULL, NULL, 0);
	attr.recv_cq = attr.send_cq;
	qp = pd && attr.send_cq ? ibv_create_qp(pd, &attr) : NULL;
	if (!qp)
		err(1, "cannot create a queue pair");
	return qp;
}

/* Returns the length of the echo. */
static size_t exchange(int conn, struct ibv_qp *qp, size_t len)
{
	struct ibv_mr *mr = ibv_reg_mr(qp->pd, &buffers, sizeof(buffers), IBV_ACCESS_LOCAL_WRITE);
	struct ibv_sge message = { (uintptr_t)buffers.sent, len, mr ? mr->lkey : 0 };
	struct ibv_sge space = { (uintptr_t)buffers.echo, MESSAGE_MAX, message.lkey };
	struct ibv_send_wr send = { .sg_list = &message, .opcode = IBV_WR_SEND }, *bad_send;
	struct ibv_recv_wr recv = { .sg_list = &space, .num_sge = 1 }, *bad_recv;
	struct pollfd ended = { .fd = conn };
	struct ibv_wc done;

	send.num_sge = len > 0;
	if (!mr || ibv_post_recv(qp, &recv, &bad_recv) || ibv_post_send(qp, &send, &bad_send))
		errx(1, "cannot send the message");
	while (ibv_poll_cq(qp->recv_cq, 1, &done) < 1)
		if (poll(&ended, 1, 1))
			errx(1, "disconnected before the echo");
	if (done.status != IBV_WC_SUCCESS)
		errx(1, "no echo: %s", ibv_wc_status_str(done.status));
	return done.byte_len;
}

/* Of the host's addresses, takes the first that an RDMA device leads to. */
static int resolve(struct cmf_resolve_args *args, const char *host)
{
	struct cmf_address addresses[ADDRESSES_MAX];
	int count = cmf_lookup_addresses(addresses, ADDRESSES_MAX, host), conn = 0;
	struct cmf_event event;

	if (count < 0)
		errx(1, "cannot find the host");
	for (int i = 0; i < count; i++) {
		args->destination = addresses[i];
		conn = cmf_resolve(args, 0);
		if (conn < 0)
			continue;
		check(cmf_event(conn, &event), "read an event");
		if (event.type == CMF_EVENT_RESOLVED)
			return conn;
		close(conn);
		conn = -(int)event.error;
	}
	errx(1, "cannot reach the host: %s", strerror(-conn));
}

int main(int argc, char **argv)
{
	struct cmf_resolve_args args = { .timeout_ms = TIMEOUT_MS };
	struct cmf_filter fields = {};
	char error[CMF_ERROR_SIZE];
	struct ibv_qp *qp;
	size_t len, start;
	uint64_t port;
	int conn;

	if (argc < 4 || cmf_parse_number(&port, argv[2], UINT16_MAX) || !port)
		errx(2, "usage: echo_client HOST PORT MESSAGE [FIELD]...");
	len = strlen(argv[3]);
	if (len > MESSAGE_MAX)
		errx(2, "the message is longer than %d bytes", MESSAGE_MAX);
	memcpy(buffers.sent, argv[3], len);
	args.service_id = cmf_port_service(port);
	for (int i = 4; i < argc; i++)
		if (cmf_parse_field(&fields, args.service_id, argv[i], error))
			errx(2, "%s", error);

	conn = resolve(&args, argv[1]);
	qp = create_qp(conn);
	start = cmf_data_offset(args.service_id);
	check(cmf_connect_qp(conn, qp, fields.value + start, CMF_MATCH_SIZE - start), "connect");
	await(conn, CMF_EVENT_REPLY);
	check(cmf_confirm_qp(conn, qp), "confirm");
	await(conn, CMF_EVENT_ESTABLISHED);

	if (exchange(conn, qp, len) != len || memcmp(buffers.echo, buffers.sent, len) != 0)
		errx(1, "the echo differs from the message");
	printf("echo: %s\n", argv[3]);
	/* Exiting disconnects. */
	return 0;
}
