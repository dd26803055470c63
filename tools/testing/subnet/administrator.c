// SPDX-License-Identifier: GPL-2.0
/*
 * A subnet administrator for path records and multicast joins.
 *
 * Only path queries that name a service are counted, delayed, refused or ignored. That
 * leaves IPoIB's own alone, so a test knows whose queries it sees.
 */
#include <linux/jhash.h>
#include <rdma/ib_sa.h>

#include "subnet.h"

#define STATUS_INVALID		0x0200
#define STATUS_NO_RECORDS	0x0300
#define EXACTLY			(IB_SA_EQ << 6)
#define MTU			IB_MTU_2048
#define RATE			IB_RATE_10_GBPS
#define IPOIB_QKEY		0x0b1b
#define MULTICAST_LIDS		0x3fff
#define LINK_LOCAL_SCOPE	2

/* MCMemberRecord, from chapter 15 of the InfiniBand specification */
struct member_record {
	union ib_gid group;
	union ib_gid port;
	__be32 qkey;
	__be16 lid;
	u8 mtu;
	u8 traffic_class;
	__be16 pkey;
	u8 rate;
	u8 packet_life;
	__be32 level_flow_and_hops;
	u8 scope_and_join_state;
} __packed;

struct query {
	struct list_head link;
	ktime_t arrived;
	u16 lid;
	u16 pkey;
	u32 qp_num;
	struct ib_sa_mad mad;
};

static void serve_backlog(struct work_struct *work);

static LIST_HEAD(backlog);
static DECLARE_DELAYED_WORK(backlog_work, serve_backlog);
static ktime_t busy_until;

static bool share_partition(const struct vib_port *one, const struct vib_port *other, u16 pkey)
{
	for (int i = 0; i < VIB_PKEYS; i++)
		if (vib_pkeys_match(one->pkeys[i], pkey | VIB_FULL_MEMBER) &&
		    vib_find_pkey(other, one->pkeys[i]) >= 0)
			return true;
	return false;
}

static u16 find_path(struct ib_sa_mad *mad)
{
	ib_sa_comp_mask given = mad->sa_hdr.comp_mask;
	struct sa_path_rec path = { .rec_type = SA_PATH_REC_TYPE_IB };
	const struct vib_port *from, *to;

	ib_sa_unpack_path(mad->data, &path);
	from = given & IB_SA_PATH_REC_SGID ? vib_find_gid(&path.sgid) :
					     vib_find_lid(be16_to_cpu(path.ib.slid));
	to = given & IB_SA_PATH_REC_DGID ? vib_find_gid(&path.dgid) :
					   vib_find_lid(be16_to_cpu(path.ib.dlid));
	if (!(given & IB_SA_PATH_REC_PKEY))
		path.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	if (!from || !to || !share_partition(from, to, be16_to_cpu(path.pkey)))
		return STATUS_NO_RECORDS;

	path.sgid = vib_gid(from);
	path.dgid = vib_gid(to);
	path.ib.slid = from->info.lid;
	path.ib.dlid = to->info.lid;
	path.hop_limit = 0;
	path.reversible = 1;
	path.numb_path = 0;
	path.mtu_selector = IB_SA_EQ;
	path.mtu = MTU;
	path.rate_selector = IB_SA_EQ;
	path.rate = RATE;
	path.packet_life_time_selector = IB_SA_EQ;
	path.packet_life_time = vib_controls.packet_life;
	ib_sa_pack_path(&path, mad->data);
	return 0;
}

/* Groups need no table: the switch finds their members by the attached queue pairs. */
static u16 describe_group(struct ib_sa_mad *mad)
{
	struct member_record *record = (struct member_record *)mad->data;
	union ib_gid group = record->group, gid = record->port;
	const struct vib_port *port = vib_find_gid(&gid);

	if (group.raw[0] != 0xff || !port)
		return STATUS_INVALID;
	if ((mad->sa_hdr.comp_mask & IB_SA_MCMEMBER_REC_PKEY) &&
	    vib_find_pkey(port, be16_to_cpu(record->pkey) | VIB_FULL_MEMBER) < 0)
		return STATUS_INVALID;

	if (!(mad->sa_hdr.comp_mask & IB_SA_MCMEMBER_REC_QKEY))
		record->qkey = cpu_to_be32(IPOIB_QKEY);
	record->lid = IB_MULTICAST_LID_BASE |
		      cpu_to_be16(jhash(&group, sizeof(group), 0) % MULTICAST_LIDS);
	record->mtu = EXACTLY | MTU;
	record->rate = EXACTLY | RATE;
	record->packet_life = EXACTLY | VIB_PACKET_LIFE;
	record->scope_and_join_state = LINK_LOCAL_SCOPE << 4 | (record->scope_and_join_state & 0xf);
	return 0;
}

static u16 look_up(struct ib_sa_mad *mad)
{
	u16 attribute = be16_to_cpu(mad->mad_hdr.attr_id);
	u8 method = mad->mad_hdr.method;

	if (attribute == IB_SA_ATTR_PATH_REC && method == IB_MGMT_METHOD_GET)
		return find_path(mad);
	if (attribute == IB_SA_ATTR_MC_MEMBER_REC &&
	    (method == IB_MGMT_METHOD_SET || method == IB_SA_METHOD_DELETE))
		return describe_group(mad);
	/* The query's zeroes say that nothing optional is on offer. */
	if (attribute == IB_SA_ATTR_CLASS_PORTINFO && method == IB_MGMT_METHOD_GET)
		return 0;
	return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
}

static void answer(struct query *query, u16 status)
{
	struct ib_mad_hdr *header = &query->mad.mad_hdr;
	struct vib_datagram datagram = {
		.slid = VIB_ADMINISTRATOR_LID,
		.pkey = query->pkey | VIB_FULL_MEMBER,
		.source_qp = 1,
		.qkey = IB_QP1_QKEY,
		.payload = vib_buffer_of(&query->mad, sizeof(query->mad)),
	};

	header->status = cpu_to_be16(status);
	if (header->method == IB_MGMT_METHOD_SET)
		header->method = IB_MGMT_METHOD_GET;
	header->method |= IB_MGMT_METHOD_RESP;
	vib_deliver(vib_find_qp(vib_find_lid(query->lid), query->qp_num), &datagram);
}

/* Times follow the controls as they are now, so that lowering one releases the backlog. */
static void answer_what_is_due(void)
{
	struct query *query, *next;

	list_for_each_entry_safe(query, next, &backlog, link) {
		ktime_t ready = ktime_add_ms(query->arrived, vib_controls.delay_ms);
		ktime_t end = ktime_add_us(max(ready, busy_until), vib_controls.work_us);

		if (ktime_after(end, ktime_get())) {
			queue_delayed_work(vib_workqueue, &backlog_work, 1);
			return;
		}
		busy_until = end;
		answer(query, look_up(&query->mad));
		list_del(&query->link);
		kfree(query);
	}
}

static void serve_backlog(struct work_struct *work)
{
	guard(spinlock_irqsave)(&vib_lock);
	answer_what_is_due();
}

static void enqueue(const struct query *query)
{
	struct query *copy = kmemdup(query, sizeof(*query), GFP_ATOMIC);

	if (!copy)
		return;
	copy->arrived = ktime_get();
	list_add_tail(&copy->link, &backlog);
	answer_what_is_due();
}

static bool is_watched(const struct ib_sa_mad *mad)
{
	return mad->mad_hdr.attr_id == cpu_to_be16(IB_SA_ATTR_PATH_REC) &&
	       (vib_controls.watch_all || (mad->sa_hdr.comp_mask & IB_SA_PATH_REC_SERVICE_ID));
}

/* The same messages in every run, and spread evenly over their kinds. */
static bool loses(const struct ib_mad_hdr *header)
{
	static u32 count;

	return header->mgmt_class == IB_MGMT_CLASS_CM && vib_controls.lose_one_in &&
	       !(jhash_1word(count++, 0) % vib_controls.lose_one_in);
}

static bool use_one(u32 *count)
{
	return *count && (*count)--;
}

/* Sees every datagram to a QP1. Queries to a real administrator are counted, and go on. */
bool vib_administrator_intercepts(u16 dlid, const struct vib_datagram *sent)
{
	struct query query = { .lid = sent->slid, .pkey = sent->pkey, .qp_num = sent->source_qp };
	struct vib_buffer room = vib_buffer_of(&query.mad, sizeof(query.mad));
	__be64 service_id;
	bool watched;

	if (!vib_copy(&room, 0, &sent->payload))
		return false;
	if (loses(&query.mad.mad_hdr))
		return true;
	if (query.mad.mad_hdr.mgmt_class != IB_MGMT_CLASS_SUBN_ADM ||
	    (query.mad.mad_hdr.method & IB_MGMT_METHOD_RESP))
		return false;

	watched = is_watched(&query.mad);
	if (watched) {
		memcpy(&service_id, query.mad.data, sizeof(service_id));
		vib_controls.last_service_id = be64_to_cpu(service_id);
		vib_controls.path_queries++;
		if (use_one(&vib_controls.ignore))
			return true;
	}
	if (dlid != VIB_ADMINISTRATOR_LID)
		return false;

	if (!watched)
		answer(&query, look_up(&query.mad));
	else if (use_one(&vib_controls.refuse))
		answer(&query, IB_MGMT_MAD_STATUS_BUSY);
	else
		enqueue(&query);
	return true;
}

/* The adapters have gone. */
void vib_administrator_stop(void)
{
	struct query *query, *next;

	cancel_delayed_work_sync(&backlog_work);
	list_for_each_entry_safe(query, next, &backlog, link)
		kfree(query);
}
