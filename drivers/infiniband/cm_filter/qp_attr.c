// SPDX-License-Identifier: GPL-2.0
/* What a program needs to set up a connection's queue pair. */
#include <rdma/ib_cache.h>
#include <rdma/ib_marshall.h>

#include "handshake.h"
#include "qp_attr.h"

/* INIT, for when ib_cm has no path to derive it from. */
static int init_attr_from_route(const struct cmf_conn *conn, struct ib_qp_attr *attr, int *mask)
{
	attr->port_num = conn->route.port_num;
	*mask = IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT;

	if (ib_find_cached_pkey(conn->device->ib, attr->port_num, conn->route.pkey,
				&attr->pkey_index))
		return -EADDRNOTAVAIL;
	return 0;
}

static int datagram_attr(const struct cmf_conn *conn, struct ib_qp_attr *attr, int *mask)
{
	int ret = 0;

	*mask = IB_QP_STATE;
	if (attr->qp_state == IB_QPS_INIT) {
		ret = init_attr_from_route(conn, attr, mask);
		attr->qkey = CMF_UDP_QKEY;
		*mask |= IB_QP_QKEY;
	} else if (attr->qp_state == IB_QPS_RTS) {
		attr->sq_psn = conn->psn;
		*mask |= IB_QP_SQ_PSN;
	}
	return ret;
}

static int conn_attr(const struct cmf_conn *conn, struct ib_qp_attr *attr, int *mask)
{
	int ret;

	switch (conn->state) {
	case CMF_STATE_RESOLVING:
	case CMF_STATE_RESOLVED:
	case CMF_STATE_REQUESTING:
	case CMF_STATE_BACKING_OFF:
		if (!conn->route.port_num || attr->qp_state != IB_QPS_INIT)
			return -EPROTO;
		ret = init_attr_from_route(conn, attr, mask);
		*mask |= IB_QP_ACCESS_FLAGS;
		return ret;
	case CMF_STATE_DISCONNECTING:
	case CMF_STATE_ENDED:
		return -ECONNRESET;
	default:
		break;
	}

	if (cmf_conn_is_datagram(conn))
		return datagram_attr(conn, attr, mask);
	if (ib_cm_init_qp_attr(conn->cm.id, attr, mask))
		return -ECONNRESET;

	/* ib_cm learns the passive side's PSN only from the reply, which is sent later. */
	if (attr->qp_state == IB_QPS_RTR)
		attr->rq_psn = conn->psn;
	return 0;
}

int cmf_conn_qp_attr(struct cmf_conn *conn, struct cmf_qp_attr_args *args)
{
	struct ib_qp_attr attr = { .qp_state = args->qp_state };
	int mask, ret;

	if (args->qp_state != IB_QPS_INIT && args->qp_state != IB_QPS_RTR &&
	    args->qp_state != IB_QPS_RTS)
		return -EINVAL;

	mutex_lock(&conn->lock);
	ret = conn_attr(conn, &attr, &mask);
	if (!ret) {
		memset(&args->attr, 0, sizeof(args->attr));
		ib_copy_qp_attr_to_user(conn->device->ib, &args->attr, &attr);
		args->attr.qp_attr_mask = mask;
	}
	mutex_unlock(&conn->lock);
	return ret;
}

static void pack_path(struct sa_path_rec *path, struct ib_path_rec_data *packed)
{
	struct sa_path_rec plain = *path;

	if (path->rec_type == SA_PATH_REC_TYPE_OPA)
		sa_convert_path_opa_to_ib(&plain, path);
	packed->flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;
	ib_sa_pack_path(&plain, packed->path_rec);
}

int cmf_conn_query(struct cmf_conn *conn, struct cmf_query_args *args)
{
	int ret = 0;

	if (args->reserved || args->reserved2)
		return -EINVAL;

	mutex_lock(&conn->lock);
	/* Ports count from 1, so this one has never had a route. */
	if (!conn->route.port_num) {
		ret = cmf_conn_expect(conn, 0);
		goto unlock;
	}

	args->route = conn->route;
	args->ece_vendor = conn->peer.ece_vendor;
	args->ece_options = conn->peer.ece_options;
	args->abi_version = CMF_ABI_VERSION;
	memset(&args->path, 0, sizeof(args->path));
	if (!cmf_conn_is_datagram(conn) && !conn->awaits_path)
		pack_path(&conn->path, &args->path);
unlock:
	mutex_unlock(&conn->lock);
	return ret;
}
