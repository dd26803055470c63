// SPDX-License-Identifier: GPL-2.0
/* Queue pairs and their work requests. There are no shared receive queues and no atomics. */
#include <linux/uaccess.h>

#include "subnet.h"

/* Tests invent queue pairs with higher numbers. */
#define QP_NUMBERS	XA_LIMIT(16, 0x1ffff)
#define PSN_MASK	0xffffff

static DEFINE_XARRAY_ALLOC(queue_pairs);

static bool is_special(const struct ib_qp *ib)
{
	return ib->qp_type == IB_QPT_SMI || ib->qp_type == IB_QPT_GSI;
}

static bool is_connected(const struct ib_qp *ib)
{
	return ib->qp_type == IB_QPT_RC || ib->qp_type == IB_QPT_UC;
}

/* Only one that is ready to receive. */
struct vib_qp *vib_find_qp(struct vib_port *port, u32 number)
{
	struct vib_qp *qp;

	if (!port)
		return NULL;

	qp = number < ARRAY_SIZE(port->special) ? port->special[number] :
						  xa_load(&queue_pairs, number);
	if (!qp || qp->attr.qp_state < IB_QPS_RTR || qp->attr.qp_state == IB_QPS_ERR)
		return NULL;
	return vib_qp_port(qp) == port ? qp : NULL;
}

void vib_fail_qp(struct vib_qp *qp)
{
	qp->attr.qp_state = IB_QPS_ERR;
	while (!list_empty(&qp->sends))
		vib_complete(qp->ib.send_cq, vib_first(&qp->sends), IB_WC_WR_FLUSH_ERR);
	while (!list_empty(&qp->receives))
		vib_complete(qp->ib.recv_cq, vib_first(&qp->receives), IB_WC_WR_FLUSH_ERR);
}

static void discard_from(struct list_head *queue, const struct vib_qp *qp)
{
	struct vib_request *request, *next;

	list_for_each_entry_safe(request, next, queue, link) {
		if (request->wc.qp != &qp->ib)
			continue;
		list_del(&request->link);
		kfree(request);
	}
}

/* Completions too, because they point to their queue pair. */
static void discard_requests(struct vib_qp *qp)
{
	discard_from(&qp->sends, qp);
	discard_from(&qp->receives, qp);
	discard_from(&to_vib(cq, qp->ib.send_cq)->completed, qp);
	discard_from(&to_vib(cq, qp->ib.recv_cq)->completed, qp);
	qp->stalled_since = 0;
}

static bool copy_inline(struct vib_request *request)
{
	u8 *place = request->inline_data;

	for (unsigned int i = 0; i < request->sge_count; i++) {
		struct ib_sge *range = &request->sges[i];

		if (copy_from_user(place, u64_to_user_ptr(range->addr), range->length))
			return false;
		range->addr = (uintptr_t)place;
		place += range->length;
	}
	request->direct = true;
	return true;
}

static struct vib_request *new_request(struct vib_qp *qp, u64 id, const struct ib_sge *sges,
				       unsigned int sge_count, bool is_inline)
{
	struct vib_request *request;
	u64 len = 0;

	if (sge_count > VIB_SGES)
		return ERR_PTR(-EINVAL);
	for (unsigned int i = 0; i < sge_count; i++)
		len += sges[i].length;
	if (len > (is_inline ? VIB_INLINE_SIZE : U32_MAX))
		return ERR_PTR(-EINVAL);

	request = kzalloc(struct_size(request, inline_data, is_inline ? len : 0), GFP_ATOMIC);
	if (!request)
		return ERR_PTR(-ENOMEM);

	request->wc = (struct ib_wc) { .wr_id = id, .qp = &qp->ib, .byte_len = len };
	request->wc.port_num = qp->attr.port_num;
	request->direct = !qp->from_user;
	request->sge_count = sge_count;
	for (unsigned int i = 0; i < sge_count; i++)
		request->sges[i] = sges[i];
	if (is_inline && !copy_inline(request)) {
		kfree(request);
		return ERR_PTR(-EFAULT);
	}
	return request;
}

static int describe_send(struct vib_request *request, const struct vib_qp *qp,
			 const struct ib_send_wr *wr)
{
	request->opcode = wr->opcode;
	request->signaled = qp->signals_all || (wr->send_flags & IB_SEND_SIGNALED);
	request->wc.ex.imm_data = wr->ex.imm_data;

	switch (wr->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
		request->wc.opcode = IB_WC_SEND;
		return 0;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		request->wc.opcode = IB_WC_RDMA_WRITE;
		break;
	case IB_WR_RDMA_READ:
		request->wc.opcode = IB_WC_RDMA_READ;
		break;
	default:
		return -EINVAL;
	}

	if (wr->opcode == IB_WR_RDMA_READ ? qp->ib.qp_type != IB_QPT_RC : !is_connected(&qp->ib))
		return -EINVAL;
	request->remote.addr = rdma_wr(wr)->remote_addr;
	request->remote.length = request->wc.byte_len;
	request->remote.lkey = rdma_wr(wr)->rkey;
	return 0;
}

static int post_one_send(struct vib_qp *qp, const struct ib_send_wr *wr)
{
	bool is_inline = qp->from_user && (wr->send_flags & IB_SEND_INLINE);
	struct vib_request *request;

	request = new_request(qp, wr->wr_id, wr->sg_list, wr->num_sge, is_inline);
	if (IS_ERR(request))
		return PTR_ERR(request);

	guard(spinlock_irqsave)(&vib_lock);
	if (qp->attr.qp_state < IB_QPS_RTS || describe_send(request, qp, wr)) {
		kfree(request);
		return -EINVAL;
	}

	list_add_tail(&request->link, &qp->sends);
	if (qp->attr.qp_state == IB_QPS_ERR)
		vib_fail_qp(qp);
	else if (is_connected(&qp->ib))
		vib_send_connected(qp);
	else
		vib_complete(qp->ib.send_cq, request, vib_send_datagram(qp, ud_wr(wr), request));
	return 0;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	int ret = 0;

	for (; wr && !ret; wr = wr->next) {
		ret = post_one_send(to_vib(qp, ib), wr);
		if (ret)
			*bad = wr;
	}
	return ret;
}

static int post_one_receive(struct vib_qp *qp, const struct ib_recv_wr *wr)
{
	struct vib_request *request = new_request(qp, wr->wr_id, wr->sg_list, wr->num_sge, false);

	if (IS_ERR(request))
		return PTR_ERR(request);
	request->signaled = true;
	request->wc.opcode = IB_WC_RECV;

	guard(spinlock_irqsave)(&vib_lock);
	if (qp->attr.qp_state == IB_QPS_RESET) {
		kfree(request);
		return -EINVAL;
	}

	list_add_tail(&request->link, &qp->receives);
	if (qp->attr.qp_state == IB_QPS_ERR)
		vib_fail_qp(qp);
	return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	int ret = 0;

	for (; wr && !ret; wr = wr->next) {
		ret = post_one_receive(to_vib(qp, ib), wr);
		if (ret)
			*bad = wr;
	}
	return ret;
}

static void retry(struct work_struct *work)
{
	guard(spinlock_irqsave)(&vib_lock);
	vib_send_connected(container_of(work, struct vib_qp, retry.work));
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct vib_qp *qp = to_vib(qp, ib);
	static u32 next;

	if (init->qp_type > IB_QPT_UD || init->create_flags || init->srq)
		return -EOPNOTSUPP;
	if (init->cap.max_send_sge > VIB_SGES || init->cap.max_recv_sge > VIB_SGES ||
	    init->cap.max_inline_data > VIB_INLINE_SIZE)
		return -EINVAL;

	qp->attr.cap = init->cap;
	qp->attr.port_num = is_special(ib) ? init->port_num : 1;
	qp->from_user = udata;
	qp->signals_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	INIT_LIST_HEAD(&qp->sends);
	INIT_LIST_HEAD(&qp->receives);
	INIT_DELAYED_WORK(&qp->retry, retry);

	guard(spinlock_irqsave)(&vib_lock);
	if (is_special(ib)) {
		ib->qp_num = ib->qp_type == IB_QPT_GSI;
		vib_qp_port(qp)->special[ib->qp_num] = qp;
	} else if (xa_alloc_cyclic(&queue_pairs, &ib->qp_num, qp, QP_NUMBERS, &next,
				   GFP_ATOMIC) < 0) {
		return -ENOMEM;
	}
	return 0;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct vib_qp *qp = to_vib(qp, ib);

	scoped_guard(spinlock_irqsave, &vib_lock) {
		if (is_special(ib))
			vib_qp_port(qp)->special[ib->qp_num] = NULL;
		else
			xa_erase(&queue_pairs, ib->qp_num);
		discard_requests(qp);
	}
	cancel_delayed_work_sync(&qp->retry);
	/* ib_free_cq() stops its polling before it destroys the queue, so no handler may follow. */
	flush_work(&to_vib(cq, ib->send_cq)->interrupt);
	flush_work(&to_vib(cq, ib->recv_cq)->interrupt);
	return 0;
}

static void take_attributes(struct ib_qp_attr *to, const struct ib_qp_attr *from, int mask)
{
	if (mask & IB_QP_STATE)
		to->qp_state = from->qp_state;
	if (mask & IB_QP_ACCESS_FLAGS)
		to->qp_access_flags = from->qp_access_flags;
	if (mask & IB_QP_PKEY_INDEX)
		to->pkey_index = from->pkey_index;
	if (mask & IB_QP_PORT)
		to->port_num = from->port_num;
	if (mask & IB_QP_QKEY)
		to->qkey = from->qkey;
	if (mask & IB_QP_AV)
		to->ah_attr = from->ah_attr;
	if (mask & IB_QP_PATH_MTU)
		to->path_mtu = from->path_mtu;
	if (mask & IB_QP_TIMEOUT)
		to->timeout = from->timeout;
	if (mask & IB_QP_RETRY_CNT)
		to->retry_cnt = from->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		to->rnr_retry = from->rnr_retry;
	if (mask & IB_QP_RQ_PSN)
		to->rq_psn = from->rq_psn & PSN_MASK;
	if (mask & IB_QP_SQ_PSN)
		to->sq_psn = from->sq_psn & PSN_MASK;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		to->max_rd_atomic = from->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		to->max_dest_rd_atomic = from->max_dest_rd_atomic;
	if (mask & IB_QP_MIN_RNR_TIMER)
		to->min_rnr_timer = from->min_rnr_timer;
	if (mask & IB_QP_DEST_QPN)
		to->dest_qp_num = from->dest_qp_num;
	to->ah_attr.grh.sgid_attr = NULL;
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct vib_qp *qp = to_vib(qp, ib);
	enum ib_qp_state state;

	guard(spinlock_irqsave)(&vib_lock);
	state = mask & IB_QP_STATE ? attr->qp_state : qp->attr.qp_state;
	if (!ib_modify_qp_is_ok(qp->attr.qp_state, state, ib->qp_type, mask) ||
	    ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index >= VIB_PKEYS) ||
	    ((mask & IB_QP_PORT) && !rdma_is_port_valid(ib->device, attr->port_num)))
		return -EINVAL;

	take_attributes(&qp->attr, attr, mask);
	if (state == IB_QPS_ERR)
		vib_fail_qp(qp);
	else if (state == IB_QPS_RESET)
		discard_requests(qp);
	return 0;
}

static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init)
{
	const struct vib_qp *qp = to_vib(qp, ib);

	guard(spinlock_irqsave)(&vib_lock);
	*attr = qp->attr;
	attr->cur_qp_state = attr->qp_state;
	init->cap = attr->cap;
	init->qp_type = ib->qp_type;
	init->sq_sig_type = qp->signals_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;
	return 0;
}

#ifndef HAVE_CORE_ALLOCATES_QP
static struct ib_qp *allocate_qp(struct ib_pd *pd, struct ib_qp_init_attr *init,
				 struct ib_udata *udata)
{
	struct vib_qp *qp = kzalloc(sizeof(*qp), GFP_KERNEL);
	int ret;

	if (!qp)
		return ERR_PTR(-ENOMEM);

	qp->ib.device = pd->device;
	qp->ib.qp_type = init->qp_type;
	ret = create_qp(&qp->ib, init, udata);
	if (!ret)
		return &qp->ib;
	kfree(qp);
	return ERR_PTR(ret);
}

static int free_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	destroy_qp(ib, udata);
	kfree(to_vib(qp, ib));
	return 0;
}
#endif

const struct ib_device_ops vib_qp_ops = {
#ifdef HAVE_CORE_ALLOCATES_QP
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, vib_qp, ib),
#else
	.create_qp = allocate_qp,
	.destroy_qp = free_qp,
#endif
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.post_send = post_send,
	.post_recv = post_recv,
};
