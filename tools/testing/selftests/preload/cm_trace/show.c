// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Printing all that a program can see, except what changes from run to run. */
#include <arpa/inet.h>

#include "trace.h"

static void show_data(const uint8_t *data, size_t length)
{
	printf(" data[%zu]=", length);
	while (length && !data[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		printf("%02x", data[i]);
}

static void show_gid(const char *name, const union ibv_gid *gid)
{
	char text[INET6_ADDRSTRLEN];

	printf(" %s=%s", name, inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

void show_event(const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *conn = &event->param.conn;
	const struct rdma_ud_param *ud = &event->param.ud;

	printf("%s status=%d", rdma_event_str(event->event), event->status);
	if (event->id->qp_type == IBV_QPT_UD) {
		printf(" qp=%#x qkey=%#x", ud->qp_num, ud->qkey);
		show_gid("dgid", &ud->ah_attr.grh.dgid);
		show_data(ud->private_data, ud->private_data_len);
	} else {
		printf(" qp=%#x responder=%u initiator=%u flow=%u retry=%u rnr=%u srq=%u",
		       conn->qp_num, conn->responder_resources, conn->initiator_depth,
		       conn->flow_control, conn->retry_count, conn->rnr_retry_count, conn->srq);
		show_data(conn->private_data, conn->private_data_len);
	}
	putchar('\n');
}

static void show_address(const char *name, const struct sockaddr *address)
{
	const struct sockaddr_in6 *in6 = (const void *)address;
	const struct sockaddr_in *in = (const void *)address;
	char text[INET6_ADDRSTRLEN];

	if (address->sa_family == AF_INET)
		printf(" %s=%s", name, inet_ntop(AF_INET, &in->sin_addr, text, sizeof(text)));
	else
		printf(" %s=%s%%%u", name, inet_ntop(AF_INET6, &in6->sin6_addr, text, sizeof(text)),
		       in6->sin6_scope_id);
}

/* The flow label comes from the client's port, so it is left out. */
void show_path(const struct ibv_sa_path_rec *path)
{
	printf("path");
	show_gid("sgid", &path->sgid);
	show_gid("dgid", &path->dgid);
	printf(" lids=%x,%x hops=%u class=%u reversible=%d pkey=%#x sl=%u",
	       path->slid, path->dlid, path->hop_limit, path->traffic_class, path->reversible,
	       path->pkey, path->sl);
	printf(" mtu=%u/%u rate=%u/%u life=%u/%u\n", path->mtu_selector, path->mtu,
	       path->rate_selector, path->rate, path->packet_life_time_selector,
	       path->packet_life_time);
}

void show_route(struct rdma_cm_id *id)
{
	const struct rdma_ib_addr *ends = &id->route.addr.addr.ibaddr;

	printf("route device=%s/%u port=%u pkey=%#x", ibv_get_device_name(id->verbs->device),
	       id->port_num, ntohs(rdma_get_src_port(id)), ends->pkey);
	show_address("local", rdma_get_local_addr(id));
	show_address("peer", rdma_get_peer_addr(id));
	show_gid("sgid", &ends->sgid);
	show_gid("dgid", &ends->dgid);
	printf(" paths=%d\n", id->route.num_paths);
	if (id->route.num_paths)
		show_path(id->route.path_rec);
}

void show_qp_attr(struct rdma_cm_id *id, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	const struct ibv_ah_attr *ah = &attr.ah_attr;
	int mask;

	REQUIRE(!rdma_init_qp_attr(id, &attr, &mask));
	printf("qp state=%d mask=%#x port=%u pkey=%u qkey=%#x access=%#x mtu=%d peer=%#x",
	       attr.qp_state, mask, attr.port_num, attr.pkey_index, attr.qkey,
	       attr.qp_access_flags, attr.path_mtu, attr.dest_qp_num);
	printf(" reads=%u,%u timeout=%u retry=%u rnr=%u,%u", attr.max_rd_atomic,
	       attr.max_dest_rd_atomic, attr.timeout, attr.retry_cnt, attr.rnr_retry,
	       attr.min_rnr_timer);
	printf(" ah=%u,%u,%u,%u,%u", ah->port_num, ah->is_global, ah->grh.sgid_index,
	       ah->grh.hop_limit, ah->grh.traffic_class);
	show_gid("dgid", &ah->grh.dgid);
	putchar('\n');
}
