// SPDX-License-Identifier: GPL-2.0
/* Datagrams, with their address handles and multicast groups. */
#include "subnet.h"

#define GRH_VERSION	6
#define GRH_NEXT_BTH	0x1b
/* A request with this bit in its Q_Key uses the queue pair's own. */
#define OWN_QKEY	BIT(31)

struct attachment {
	struct list_head link;
	struct vib_port *port;
	u32 qp_num;
	union ib_gid gid;
	u16 lid;
};

static LIST_HEAD(attachments);

/* Returns the index of the P_Key that lets the datagram in, or -1. */
static int admit(const struct vib_qp *qp, const struct vib_datagram *datagram)
{
	const struct vib_port *port = vib_qp_port(qp);

	if (qp->ib.qp_type == IB_QPT_SMI)
		return 0;
	if (datagram->qkey != qp->attr.qkey)
		return -1;
	/* QP1 belongs to every partition of its port. */
	if (qp->ib.qp_type == IB_QPT_GSI)
		return vib_find_pkey(port, datagram->pkey);
	if (qp->ib.qp_type == IB_QPT_UD &&
	    vib_pkeys_match(port->pkeys[qp->attr.pkey_index], datagram->pkey))
		return qp->attr.pkey_index;
	return -1;
}

/* @qp may be NULL. Whatever cannot be received is lost. */
void vib_deliver(struct vib_qp *qp, const struct vib_datagram *datagram)
{
	struct vib_buffer room, grh = vib_buffer_of((void *)datagram->grh, sizeof(struct ib_grh));
	struct vib_request *receive = qp ? vib_first(&qp->receives) : NULL;
	int pkey_index = receive ? admit(qp, datagram) : -1;

	if (pkey_index < 0)
		return;
	if (!vib_map_local(qp, receive, IB_ACCESS_LOCAL_WRITE, &room)) {
		vib_complete(qp->ib.recv_cq, receive, IB_WC_LOC_PROT_ERR);
		return;
	}
	if (!vib_copy(&room, grh.len, &datagram->payload))
		return;

	if (datagram->grh) {
		vib_copy(&room, 0, &grh);
		receive->wc.wc_flags |= IB_WC_GRH;
	}
	if (datagram->immediate) {
		receive->wc.ex.imm_data = *datagram->immediate;
		receive->wc.wc_flags |= IB_WC_WITH_IMM;
	}
	receive->wc.byte_len = grh.len + datagram->payload.len;
	receive->wc.src_qp = datagram->source_qp;
	receive->wc.slid = datagram->slid;
	receive->wc.sl = datagram->sl;
	receive->wc.pkey_index = pkey_index;
	vib_complete(qp->ib.recv_cq, receive, IB_WC_SUCCESS);
}

static void multicast(u16 lid, const struct vib_datagram *datagram)
{
	const struct attachment *each;

	list_for_each_entry(each, &attachments, link)
		if (each->lid == lid && vib_is_active(each->port) && datagram->grh &&
		    !memcmp(&each->gid, &datagram->grh->dgid, sizeof(each->gid)))
			vib_deliver(vib_find_qp(each->port, each->qp_num), datagram);
}

static struct ib_grh make_grh(const struct vib_port *port, const struct ib_global_route *route)
{
	return (struct ib_grh) {
		.version_tclass_flow = cpu_to_be32(GRH_VERSION << 28 | route->traffic_class << 20 |
						   route->flow_label),
		.next_hdr = GRH_NEXT_BTH,
		.hop_limit = route->hop_limit,
		.sgid = vib_gid(port),
		.dgid = route->dgid,
	};
}

enum ib_wc_status vib_send_datagram(struct vib_qp *qp, const struct ib_ud_wr *wr,
				    struct vib_request *request)
{
	u16 pkey_index = qp->ib.qp_type == IB_QPT_GSI ? wr->pkey_index : qp->attr.pkey_index;
	const struct rdma_ah_attr *address = &to_vib(ah, wr->ah)->attr;
	struct vib_port *port = vib_qp_port(qp);
	struct ib_grh grh = make_grh(port, &address->grh);
	u16 dlid = rdma_ah_get_dlid(address);
	struct vib_datagram datagram = {
		.slid = vib_lid(port),
		.pkey = pkey_index < VIB_PKEYS ? port->pkeys[pkey_index] : 0,
		.sl = rdma_ah_get_sl(address),
		.source_qp = qp->ib.qp_num,
		.qkey = wr->remote_qkey & OWN_QKEY ? qp->attr.qkey : wr->remote_qkey,
		.immediate = request->opcode == IB_WR_SEND_WITH_IMM ? &wr->wr.ex.imm_data : NULL,
		.grh = rdma_ah_get_ah_flags(address) & IB_AH_GRH ? &grh : NULL,
	};

	if (!vib_map_local(qp, request, 0, &datagram.payload))
		return IB_WC_LOC_PROT_ERR;
	if (datagram.payload.len > ib_mtu_enum_to_int(IB_MTU_4096))
		return IB_WC_LOC_LEN_ERR;

	if (qp->ib.qp_type == IB_QPT_SMI)
		vib_agent_route(port, &datagram.payload);
	else if (!vib_is_active(port) || !wr->remote_qpn)
		return IB_WC_SUCCESS;
	else if (dlid >= be16_to_cpu(IB_MULTICAST_LID_BASE))
		multicast(dlid, &datagram);
	else if (wr->remote_qpn != 1 || !vib_administrator_intercepts(dlid, &datagram))
		vib_deliver(vib_find_qp(vib_find_lid(dlid), wr->remote_qpn), &datagram);
	return IB_WC_SUCCESS;
}

static struct attachment *find_attachment(const struct ib_qp *qp, const union ib_gid *gid)
{
	struct attachment *each;

	list_for_each_entry(each, &attachments, link)
		if (each->qp_num == qp->qp_num && !memcmp(&each->gid, gid, sizeof(*gid)))
			return each;
	return NULL;
}

static int attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct attachment *attachment;

	guard(spinlock_irqsave)(&vib_lock);
	if (find_attachment(qp, gid))
		return 0;

	attachment = kmalloc(sizeof(*attachment), GFP_ATOMIC);
	if (!attachment)
		return -ENOMEM;
	attachment->port = vib_qp_port(to_vib(qp, qp));
	attachment->qp_num = qp->qp_num;
	attachment->gid = *gid;
	attachment->lid = lid;
	list_add(&attachment->link, &attachments);
	return 0;
}

static int detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct attachment *attachment;

	guard(spinlock_irqsave)(&vib_lock);
	attachment = find_attachment(qp, gid);
	if (!attachment)
		return -EINVAL;
	list_del(&attachment->link);
	kfree(attachment);
	return 0;
}

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct vib_ah *ah = to_vib(ah, ib);

	/* This LID is reserved. So ib_sa has no way to a manager until the port knows one. */
	if (!rdma_ah_get_dlid(init->ah_attr))
		return -EINVAL;

	ah->attr = *init->ah_attr;
	ah->attr.grh.sgid_attr = NULL;
	return 0;
}

static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	*attr = to_vib(ah, ib)->attr;
	return 0;
}

static int destroy_ah(struct ib_ah *ib, u32 flags)
{
	return 0;
}

const struct ib_device_ops vib_datagram_ops = {
	.create_ah = create_ah,
	CREATE_USER_AH(create_ah)
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,

	INIT_RDMA_OBJ_SIZE(ib_ah, vib_ah, ib),
};
