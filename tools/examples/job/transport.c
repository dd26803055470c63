// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The verbs side of the mesh: a queue pair for each link, which carries numbers.
 *
 * A link keeps what it has sent, and sends it all again to a peer's replacement.
 * The replacement computes what the dead rank did, so its numbers land on the old
 * ones, and those that were read before are not read twice.
 */
#include <endian.h>
#include <errno.h>

#include "loop.h"
#include "transport.h"

static void open_device(struct transport *verbs, uint32_t device)
{
	const struct job *job = verbs->job;
	int entries = 2 * LINK_CAPACITY * (int)verbs->link_count;

	check(job, cmf_open_device(device, &verbs->context), "open the RDMA device");
	verbs->pd = need(job, ibv_alloc_pd(verbs->context), "make a protection domain");
	verbs->mr = need(job, ibv_reg_mr(verbs->pd, verbs->links,
					 verbs->link_count * sizeof(*verbs->links),
					 IBV_ACCESS_LOCAL_WRITE),
			 "register memory (see 'ulimit -l')");
	verbs->channel = need(job, ibv_create_comp_channel(verbs->context),
			      "make a completion channel");
	watch(job, verbs->channel->fd, SOURCE_COMPLETIONS, 0);
	verbs->cq = need(job, ibv_create_cq(verbs->context, entries, NULL, verbs->channel, 0),
			 "make a completion queue");
	check(job, ibv_req_notify_cq(verbs->cq, 0), "ask for completions");
}

static struct ibv_sge describe(const struct transport *verbs, const uint64_t *slot)
{
	return (struct ibv_sge) {
		.addr = (uintptr_t)slot,
		.length = sizeof(*slot),
		.lkey = verbs->mr->lkey,
	};
}

static void post_receives(struct transport *verbs, struct link *link)
{
	for (unsigned int i = 0; i < LINK_CAPACITY; i++) {
		struct ibv_sge sge = describe(verbs, &link->inbox[i]);
		struct ibv_recv_wr wr = {
			.wr_id = link - verbs->links,
			.sg_list = &sge,
			.num_sge = 1,
		};
		struct ibv_recv_wr *bad;

		check(verbs->job, ibv_post_recv(link->qp, &wr, &bad), "post a receive");
	}
}

/* Gives the link's connection a queue pair that is ready for the peer's first send. */
void transport_create_qp(struct transport *verbs, struct link *link)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.cap = {
			.max_send_wr = LINK_CAPACITY,
			.max_recv_wr = LINK_CAPACITY,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
	};
	const struct job *job = verbs->job;
	struct cmf_route route;
	int error;

	check(job, cmf_query(link->conn, &route, NULL), "query a connection");
	if (!verbs->context)
		open_device(verbs, route.device);
	if (ibv_get_device_index(verbs->context->device) != (int)route.device)
		fail(job, "rank %u is on a second device: give all ranks the same --hosts",
		     link->peer);

	attr.send_cq = verbs->cq;
	attr.recv_cq = verbs->cq;
	link->qp = need(job, ibv_create_qp(verbs->pd, &attr), "make a queue pair");
	link->posted = 0;
	link->delivered = 0;
	link->received = 0;

	error = cmf_init_qp(link->conn, link->qp);
	if (error == -ECONNRESET)
		return;
	check(job, error, "initialize a queue pair");
	post_receives(verbs, link);
}

static void count_completion(struct transport *verbs, const struct ibv_wc *wc)
{
	struct link *link = &verbs->links[wc->wr_id];

	if (!link->qp || link->qp->qp_num != wc->qp_num)
		return;

	/* This is how we learn that the peer's whole host has gone. The event does the rest. */
	if (wc->status != IBV_WC_SUCCESS)
		cmf_disconnect(link->conn, NULL, 0);
	else if (wc->opcode == IBV_WC_RECV)
		link->received++;
	else
		link->delivered++;
}

static void drain_completions(struct transport *verbs)
{
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(verbs->cq, 1, &wc)) > 0)
		count_completion(verbs, &wc);
	if (count < 0)
		fail(verbs->job, "cannot read the completion queue");
}

void transport_handle_completions(struct transport *verbs)
{
	struct ibv_cq *cq;
	void *unused;

	if (ibv_get_cq_event(verbs->channel, &cq, &unused))
		check(verbs->job, errno, "read the completion channel");
	ibv_ack_cq_events(verbs->cq, 1);
	check(verbs->job, ibv_req_notify_cq(verbs->cq, 0), "ask for completions");
	drain_completions(verbs);
}

void transport_destroy_qp(struct transport *verbs, struct link *link)
{
	if (!link->qp)
		return;

	/* The peer's last numbers may have come in just ahead of its goodbye. */
	drain_completions(verbs);
	check(verbs->job, ibv_destroy_qp(link->qp), "destroy a queue pair");
	link->qp = NULL;
}

/* Posts whatever this queue pair has not sent yet. */
void transport_flush(struct transport *verbs, struct link *link)
{
	for (; link->state == LINK_UP && link->posted < link->written; link->posted++) {
		struct ibv_sge sge = describe(verbs, &link->outbox[link->posted]);
		struct ibv_send_wr wr = {
			.wr_id = link - verbs->links,
			.opcode = IBV_WR_SEND,
			.sg_list = &sge,
			.num_sge = 1,
		};
		struct ibv_send_wr *bad;

		check(verbs->job, ibv_post_send(link->qp, &wr, &bad), "post a send");
	}
}

void transport_send(struct transport *verbs, struct link *link, uint64_t value)
{
	if (link->written == LINK_CAPACITY)
		fail(verbs->job, "too many sends to rank %u: raise LINK_CAPACITY", link->peer);
	link->outbox[link->written++] = htobe64(value);
	transport_flush(verbs, link);
}

/* Takes the peer's next number, if it has come. */
bool transport_receive(struct link *link, uint64_t *value)
{
	if (link->read >= link->received)
		return false;
	*value = be64toh(link->inbox[link->read++]);
	return true;
}
