// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Echoes messages for the clients whose private data has the FIELDs, one client at a time. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmfilter.h>

#define SIZE 4096

/* One takes the next message while the other's is echoed. */
static char buffers[2][SIZE];

static int post_receive(struct ibv_qp *qp, uint64_t index, uint32_t lkey)
{
	struct ibv_sge space = { (uintptr_t)buffers[index], SIZE, lkey };
	struct ibv_recv_wr recv = { .wr_id = index, .sg_list = &space, .num_sge = 1 }, *bad;

	return ibv_post_recv(qp, &recv, &bad);
}

static int post_echo(struct ibv_qp *qp, const struct ibv_wc *received, uint32_t lkey)
{
	struct ibv_sge message = { (uintptr_t)buffers[received->wr_id], received->byte_len, lkey };
	struct ibv_send_wr *bad, send = {
		.wr_id = received->wr_id,
		.sg_list = &message,
		.num_sge = message.length > 0,
		.opcode = IBV_WR_SEND,
	};

	return ibv_post_send(qp, &send, &bad);
}

/* Returns when the connection has ended. */
static void echo(int conn, struct ibv_qp *qp, uint32_t lkey)
{
	struct pollfd ended = { .fd = conn };
	struct ibv_wc done;

	if (cmf_init_qp(conn, qp) || post_receive(qp, 0, lkey) || post_receive(qp, 1, lkey) ||
	    cmf_accept_qp(conn, qp, "hello", strlen("hello")))
		return;

	/* POLLHUP needs no asking for. A busier server would add a completion channel. */
	while (!poll(&ended, 1, 1)) {
		if (ibv_poll_cq(qp->recv_cq, 1, &done) < 1)
			continue;
		if (done.status != IBV_WC_SUCCESS)
			return;
		if (done.opcode == IBV_WC_RECV ? post_echo(qp, &done, lkey) :
						 post_receive(qp, done.wr_id, lkey))
			return;
	}
}

static void serve(int conn, struct ibv_context *device)
{
	struct ibv_pd *pd = ibv_alloc_pd(device);
	struct ibv_cq *cq = ibv_create_cq(device, 2, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
		.cap = { .max_send_wr = 2, .max_recv_wr = 2, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct ibv_qp *qp = pd && cq ? ibv_create_qp(pd, &attr) : NULL;
	struct ibv_mr *mr = qp ? ibv_reg_mr(pd, buffers, sizeof(buffers), IBV_ACCESS_LOCAL_WRITE) :
				 NULL;

	if (!mr)
		err(1, "cannot set up a queue pair");
	echo(conn, qp, mr->lkey);
	ibv_destroy_qp(qp);
	ibv_dereg_mr(mr);
	ibv_destroy_cq(cq);
	ibv_dealloc_pd(pd);
}

int main(int argc, char **argv)
{
	struct cmf_listen_args args = {};
	char error[CMF_ERROR_SIZE];
	struct cmf_request request;
	struct ibv_context *device;
	int listener, conn;
	uint64_t port;

	if (argc < 2 || cmf_parse_number(&port, argv[1], UINT16_MAX) || !port)
		errx(2, "usage: echo_server PORT [FIELD]...");
	args.service_id = cmf_port_service(port);
	for (int i = 2; i < argc; i++)
		if (cmf_parse_field(&args.filter, args.service_id, argv[i], error))
			errx(2, "%s", error);

	listener = cmf_listen(&args, 0);
	if (listener < 0)
		errx(1, "cannot listen: %s", strerror(-listener));
	puts("listening");
	fflush(stdout);

	/* ENODEV only tells that a device has gone. */
	while ((conn = cmf_take(listener, &request, 0)) >= 0 || conn == -ENODEV) {
		if (conn < 0)
			continue;
		if (!cmf_open_device(request.route.device, &device)) {
			serve(conn, device);
			ibv_close_device(device);
		}
		close(conn);
	}
	errx(1, "cannot take a request: %s", strerror(-conn));
}
