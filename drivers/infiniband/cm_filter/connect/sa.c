// SPDX-License-Identifier: GPL-2.0
/*
 * Asks InfiniBand's subnet administrator for a path, so that its QoS rules see the real service
 * ID. rdma_cm asks only in the name of an IP port. ib_sa asks ibacm first, which drops the
 * service ID and keeps its answers for ever.
 */
#include <rdma/ib_cache.h>
#include <rdma/ib_sa.h>

#include "compat.h"
#include "connect.h"

/*
 * OFED 5.8 may complete one query from within the send of another, or from a worker that the
 * agent does not wait for. cmf_workqueue will not do, since a mass of rejects holds it up.
 */
static struct workqueue_struct *done_queue;

/* Comes before the send's completion. */
static void on_response(struct ib_mad_agent *agent, struct ib_mad_send_buf *send,
			struct ib_mad_recv_wc *received)
{
	struct cmf_sa_query *query = send ? send->context[0] : NULL;
	struct ib_sa_mad *mad = (void *)received->recv_buf.mad;
	struct sa_path_rec path = { .rec_type = SA_PATH_REC_TYPE_IB };

	if (query) {
		/* As ib_sa, which does not tell "busy" from "no such path". */
		query->error = mad->mad_hdr.status ? -EINVAL : 0;
		ib_sa_unpack_path(mad->data, &path);
		query->path = path;
		if (rdma_cap_opa_ah(agent->device, agent->port_num))
			sa_convert_path_ib_to_opa(&query->path, &path);
	}
	ib_free_recv_mad(received);
}

static void on_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *completion)
{
	struct cmf_sa_query *query = completion->send_buf->context[0];

	/* A send that failed would fail again at once. */
	if (query->error == -ETIMEDOUT && completion->status != IB_WC_RESP_TIMEOUT_ERR)
		query->error = -EIO;
	queue_work(done_queue, &query->done);
}

/* Without memory for an agent, that port's queries fail. */
void cmf_sa_add_device(struct cmf_device *device)
{
	struct ib_mad_agent *agent;
	unsigned int port_num;

	rdma_for_each_port(device->ib, port_num) {
		if (!rdma_cap_ib_sa(device->ib, port_num))
			continue;
		agent = ib_register_mad_agent(device->ib, port_num, IB_QPT_GSI, NULL, 0, on_sent,
					      on_response, NULL, 0);
		if (IS_ERR(agent))
			dev_err(&device->ib->dev, KBUILD_MODNAME " cannot ask for paths: %pe\n",
				agent);
		else
			/* Pairs with cmf_sa_send(): connections can find the device already. */
			smp_store_release(&device->ports[port_num].sa_agent, agent);
	}
}

/* No query is out, since each has a reference to the device. */
void cmf_sa_remove_device(struct cmf_device *device)
{
	unsigned int port_num;

	rdma_for_each_port(device->ib, port_num)
		if (device->ports[port_num].sa_agent)
			ib_unregister_mad_agent(device->ports[port_num].sa_agent);
}

/* Fills in @port. Fails with -EAGAIN while it has no manager, as ib_sa does. */
int cmf_sa_check_port(struct ib_device *ib, u32 port_num, struct ib_port_attr *port)
{
	int ret = ib_query_port(ib, port_num, port);

	if (ret)
		return ret;
	if (!port->sm_lid)
		return -EAGAIN;
	/* Omni-Path's extended LIDs need a record whose format ib_core keeps to itself. */
	return port->lid < be16_to_cpu(IB_MULTICAST_LID_BASE) ? 0 : -EOPNOTSUPP;
}

static struct ib_ah *create_manager_ah(struct ib_mad_agent *agent)
{
	struct rdma_ah_attr attr = { .type = rdma_ah_find_type(agent->device, agent->port_num) };
	bool needs_grh = rdma_is_grh_required(agent->device, agent->port_num);
	struct ib_port_attr port;
	int ret;

	ret = cmf_sa_check_port(agent->device, agent->port_num, &port);
	if (ret)
		return ERR_PTR(ret);

	rdma_ah_set_port_num(&attr, agent->port_num);
	rdma_ah_set_dlid(&attr, port.sm_lid);
	rdma_ah_set_sl(&attr, port.sm_sl);
	if (attr.type == RDMA_AH_ATTR_TYPE_OPA) {
		rdma_ah_set_make_grd(&attr, needs_grh);
	} else if (needs_grh) {
		rdma_ah_set_ah_flags(&attr, IB_AH_GRH);
		rdma_ah_set_subnet_prefix(&attr, cpu_to_be64(port.subnet_prefix));
		rdma_ah_set_interface_id(&attr, cpu_to_be64(IB_SA_WELL_KNOWN_GUID));
	}
	return rdma_create_ah(agent->qp->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
}

/* The query is the one that rdma_cm sends, which has no type of service for IPv6. */
static void format_query(struct ib_sa_mad *mad, const struct cmf_route *route, u8 tos)
{
	bool ipv4 = route->peer.family == AF_INET;
	struct sa_path_rec wanted = {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.service_id = cpu_to_be64(route->service_id),
		.pkey = cpu_to_be16(route->pkey),
		.qos_class = cpu_to_be16(ipv4 ? tos : 0),
		.numb_path = 1,
		.reversible = 1,
	};

	memcpy(&wanted.sgid, route->local_gid, sizeof(wanted.sgid));
	memcpy(&wanted.dgid, route->peer_gid, sizeof(wanted.dgid));
	ib_sa_pack_path(&wanted, mad->data);

	mad->mad_hdr.base_version = IB_MGMT_BASE_VERSION;
	mad->mad_hdr.mgmt_class = IB_MGMT_CLASS_SUBN_ADM;
	mad->mad_hdr.class_version = IB_SA_CLASS_VERSION;
	mad->mad_hdr.method = IB_MGMT_METHOD_GET;
	mad->mad_hdr.attr_id = cpu_to_be16(IB_SA_ATTR_PATH_REC);
	mad->sa_hdr.comp_mask = IB_SA_PATH_REC_SERVICE_ID | IB_SA_PATH_REC_SGID |
				IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
				IB_SA_PATH_REC_NUMB_PATH | IB_SA_PATH_REC_REVERSIBLE |
				(ipv4 ? IB_SA_PATH_REC_QOS_CLASS : IB_SA_PATH_REC_TRAFFIC_CLASS);
}

void cmf_sa_free_send(struct cmf_sa_query *query)
{
	rdma_destroy_ah(query->send->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(query->send);
	query->send = NULL;
}

/* Sends once. Unless this fails, the query is done with an answer, -ETIMEDOUT or -EIO. */
int cmf_sa_send(struct cmf_sa_query *query, struct cmf_device *device,
		const struct cmf_route *route, u8 tos, unsigned int timeout_ms)
{
	/* Pairs with cmf_sa_add_device(). */
	struct ib_mad_agent *agent = smp_load_acquire(&device->ports[route->port_num].sa_agent);
	struct ib_mad_send_buf *send;
	static atomic_t last_tid;
	struct ib_sa_mad *mad;
	u16 pkey_index = 0;
	struct ib_ah *ah;
	int ret;

	ah = agent ? create_manager_ah(agent) : ERR_PTR(-EAGAIN);
	if (IS_ERR(ah))
		return PTR_ERR(ah);

	/* This finds a limited membership too. Without any, ib_sa tries the first entry. */
	ib_find_cached_pkey(device->ib, route->port_num, IB_DEFAULT_PKEY_FULL, &pkey_index);
	send = ib_create_send_mad(agent, 1, pkey_index, 0, IB_MGMT_SA_HDR, IB_MGMT_SA_DATA,
				  GFP_KERNEL, IB_MGMT_BASE_VERSION);
	if (IS_ERR(send)) {
		rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
		return PTR_ERR(send);
	}

	query->tid = query->tid ?: atomic_inc_return(&last_tid);
	query->error = -ETIMEDOUT;
	query->send = send;
	mad = send->mad;
	format_query(mad, route, tos);
	mad->mad_hdr.tid = cpu_to_be64((u64)agent->hi_tid << 32 | query->tid);
	send->ah = ah;
	send->timeout_ms = timeout_ms;
	send->context[0] = query;

	ret = ib_post_send_mad(send, NULL);
	if (ret)
		cmf_sa_free_send(query);
	return ret;
}

/* For a query that is out. A timeout of 0 ends it as soon as may be. */
void cmf_sa_set_timeout(struct cmf_sa_query *query, unsigned int timeout_ms)
{
	ib_modify_mad(query->send, timeout_ms);
}

int cmf_sa_init(void)
{
	done_queue = alloc_ordered_workqueue(KBUILD_MODNAME "_sa", 0);
	return done_queue ? 0 : -ENOMEM;
}

void cmf_sa_exit(void)
{
	destroy_workqueue(done_queue);
}
