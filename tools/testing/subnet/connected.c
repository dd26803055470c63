// SPDX-License-Identifier: GPL-2.0
/*
 * Connected queue pairs. A message moves whole, and only if the two ends agree on all
 * that their connection managers were to settle. Otherwise the sender hears nothing.
 */
#include "subnet.h"

#define RNR_FOR_EVER	7
/* The longest pause that a receiver can ask for, and the one that rdma_cm sets. */
#define RNR_PAUSE_MS	655

static bool expects(const struct vib_qp *qp, const struct vib_qp *peer)
{
	return qp->attr.dest_qp_num == peer->ib.qp_num &&
	       rdma_ah_get_dlid(&qp->attr.ah_attr) == vib_lid(vib_qp_port(peer));
}

static u16 pkey_of(const struct vib_qp *qp)
{
	return vib_qp_port(qp)->pkeys[qp->attr.pkey_index];
}

static struct vib_qp *find_peer(const struct vib_qp *qp)
{
	struct vib_port *port = vib_find_lid(rdma_ah_get_dlid(&qp->attr.ah_attr));
	struct vib_qp *peer = vib_find_qp(port, qp->attr.dest_qp_num);

	if (peer && vib_is_active(vib_qp_port(qp)) && expects(peer, qp) &&
	    peer->ib.qp_type == qp->ib.qp_type && peer->attr.rq_psn == qp->attr.sq_psn &&
	    peer->attr.path_mtu == qp->attr.path_mtu && vib_pkeys_match(pkey_of(qp), pkey_of(peer)))
		return peer;
	return NULL;
}

static enum ib_wc_status access_memory(const struct vib_qp *peer, const struct vib_request *request,
				       const struct vib_buffer *local)
{
	bool reads = request->opcode == IB_WR_RDMA_READ;
	struct vib_buffer remote;

	if (!vib_map_remote(peer, &request->remote,
			    reads ? IB_ACCESS_REMOTE_READ : IB_ACCESS_REMOTE_WRITE, &remote))
		return IB_WC_REM_ACCESS_ERR;

	vib_copy(reads ? local : &remote, 0, reads ? &remote : local);
	return IB_WC_SUCCESS;
}

static enum ib_wc_status fill_receive(struct vib_qp *peer, struct vib_request *receive,
				      const struct vib_buffer *message)
{
	struct vib_buffer room;
	bool mapped = vib_map_local(peer, receive, IB_ACCESS_LOCAL_WRITE, &room);

	if (mapped && vib_copy(&room, 0, message))
		return IB_WC_SUCCESS;

	vib_complete(peer->ib.recv_cq, receive, mapped ? IB_WC_LOC_LEN_ERR : IB_WC_LOC_PROT_ERR);
	peer->attr.qp_state = IB_QPS_ERR;
	return mapped ? IB_WC_REM_INV_REQ_ERR : IB_WC_REM_OP_ERR;
}

/* One try. The two statuses that speak of retries mean that another could succeed. */
static enum ib_wc_status transfer(struct vib_qp *qp, struct vib_qp *peer,
				  const struct vib_request *request)
{
	bool has_immediate = request->opcode == IB_WR_SEND_WITH_IMM ||
			     request->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	int access = request->opcode == IB_WR_RDMA_READ ? IB_ACCESS_LOCAL_WRITE : 0;
	bool is_send = request->wc.opcode == IB_WC_SEND;
	struct vib_request *receive = NULL;
	enum ib_wc_status status;
	struct vib_buffer local;

	if (!vib_map_local(qp, request, access, &local))
		return IB_WC_LOC_PROT_ERR;
	if (!peer)
		return IB_WC_RETRY_EXC_ERR;
	if (is_send || has_immediate) {
		receive = vib_first(&peer->receives);
		if (!receive)
			return IB_WC_RNR_RETRY_EXC_ERR;
	}

	vib_controls.last_service_level = rdma_ah_get_sl(&qp->attr.ah_attr);
	status = is_send ? fill_receive(peer, receive, &local) :
			   access_memory(peer, request, &local);
	if (status || !receive)
		return status;

	receive->wc.opcode = is_send ? IB_WC_RECV : IB_WC_RECV_RDMA_WITH_IMM;
	receive->wc.byte_len = local.len;
	receive->wc.wc_flags = has_immediate ? IB_WC_WITH_IMM : 0;
	receive->wc.ex = request->wc.ex;
	vib_complete(peer->ib.recv_cq, receive, IB_WC_SUCCESS);
	return IB_WC_SUCCESS;
}

/* For how long an adapter would go on trying, in jiffies. */
static unsigned long patience(const struct ib_qp_attr *attr, enum ib_wc_status status)
{
	if (status == IB_WC_RNR_RETRY_EXC_ERR)
		return attr->rnr_retry == RNR_FOR_EVER ?
		       ULONG_MAX : msecs_to_jiffies(attr->rnr_retry * RNR_PAUSE_MS);
	if (status == IB_WC_RETRY_EXC_ERR)
		return attr->timeout ?
		       nsecs_to_jiffies((attr->retry_cnt + 1) * (4096ULL << (attr->timeout & 31))) :
		       ULONG_MAX;
	return 0;
}

static bool retries_later(struct vib_qp *qp, enum ib_wc_status status)
{
	unsigned long waited;

	qp->stalled_since = qp->stalled_since ?: jiffies;
	waited = jiffies - qp->stalled_since;
	if (waited >= patience(&qp->attr, status))
		return false;

	queue_delayed_work(vib_workqueue, &qp->retry, min_t(unsigned long, waited / 4 + 1, HZ));
	return true;
}

void vib_send_connected(struct vib_qp *qp)
{
	struct vib_request *request;

	while ((request = vib_first(&qp->sends))) {
		struct vib_qp *peer = find_peer(qp);
		enum ib_wc_status status = transfer(qp, peer, request);

		/* An unreliable sender learns nothing of its receiver. */
		if (qp->ib.qp_type == IB_QPT_UC && status != IB_WC_LOC_PROT_ERR)
			status = IB_WC_SUCCESS;
		if (status && retries_later(qp, status))
			return;

		qp->stalled_since = 0;
		vib_complete(qp->ib.send_cq, request, status);
		if (status)
			vib_fail_qp(qp);
		/* Only now, since a queue pair can be its own peer. */
		if (peer && peer->attr.qp_state == IB_QPS_ERR)
			vib_fail_qp(peer);
	}
}
