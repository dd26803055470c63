// SPDX-License-Identifier: GPL-2.0
/*
 * Asks InfiniBand's subnet administrator for a path. rdma_cm could, but only in the name of
 * a port, and the subnet's QoS rules should see a job's own service ID.
 */
#include <linux/socket.h>
#include <linux/xarray.h>

#include "compat.h"
#include "path.h"

static struct ib_sa_client sa_client;

/*
 * Unanswered queries, by cookie. ib_sa frees its query after calling back, even while that is
 * being cancelled, and may call back twice if both happen at once. So the first callback
 * takes the query out of here, and a cancel holds it off with the lock.
 */
static DEFINE_XARRAY_ALLOC1(queries);
static u32 next_cookie;

static void on_answer(int status, struct sa_path_rec *records,
		      CMF_PATH_COUNT_PARAMETER(count) void *cookie)
{
	struct cmf_path_query *query = xa_erase(&queries, (unsigned long)cookie);
	struct cmf_paths paths = {};
	int error = status ?: -EINVAL;

	if (!query)
		return;

	for (int left = cmf_path_count(count); !status && left; left--, records++) {
		if (!cmf_path_flags(records) || (cmf_path_flags(records) & IB_PATH_GMP)) {
			paths.primary = *records;
			error = 0;
		} else if (cmf_path_flags(records) & IB_PATH_INBOUND) {
			paths.inbound = *records;
		} else if (cmf_path_flags(records) & IB_PATH_OUTBOUND) {
			paths.outbound = *records;
		}
	}
	query->done(query, error, error ? NULL : &paths);
}

/* The question is the one that rdma_cm asks, which has no type of service for IPv6. */
int cmf_path_query_start(struct cmf_path_query *query, struct ib_device *ib,
			 const struct cmf_route *route, u8 tos, unsigned long timeout_ms)
{
	bool ipv4 = route->peer.family == AF_INET;
	u32 port = route->port_num;
	ib_sa_comp_mask given = IB_SA_PATH_REC_SERVICE_ID | IB_SA_PATH_REC_SGID |
				IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
				IB_SA_PATH_REC_NUMB_PATH | IB_SA_PATH_REC_REVERSIBLE |
				(ipv4 ? IB_SA_PATH_REC_QOS_CLASS : IB_SA_PATH_REC_TRAFFIC_CLASS);
	struct sa_path_rec wanted = {
		.rec_type = rdma_cap_opa_ah(ib, port) ? SA_PATH_REC_TYPE_OPA : SA_PATH_REC_TYPE_IB,
		.service_id = cpu_to_be64(route->service_id),
		.pkey = cpu_to_be16(route->pkey),
		.qos_class = cpu_to_be16(ipv4 ? tos : 0),
		.numb_path = 1,
		.reversible = 1,
	};
	int ret;

	memcpy(&wanted.sgid, route->local_gid, sizeof(wanted.sgid));
	memcpy(&wanted.dgid, route->peer_gid, sizeof(wanted.dgid));
	ret = xa_alloc_cyclic(&queries, &query->cookie, query, xa_limit_32b, &next_cookie,
			      GFP_KERNEL);
	if (ret < 0)
		return ret;

	ret = ib_sa_path_rec_get(&sa_client, ib, port, &wanted, given, timeout_ms, GFP_KERNEL,
				 on_answer, (void *)(unsigned long)query->cookie, &query->sa_query);
	if (ret < 0) {
		xa_erase(&queries, query->cookie);
		return ret;
	}
	query->sa_id = ret;
	return 0;
}

/* Makes the answer come soon, if one is still due. */
void cmf_path_query_cancel(struct cmf_path_query *query)
{
	xa_lock(&queries);
	if (xa_load(&queries, query->cookie) == query)
		ib_sa_cancel_query(query->sa_id, query->sa_query);
	xa_unlock(&queries);
}

void cmf_paths_init(void)
{
	ib_sa_register_client(&sa_client);
}

/* Waits for the last callback. */
void cmf_paths_exit(void)
{
	ib_sa_unregister_client(&sa_client);
}
