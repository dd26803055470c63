/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A virtual InfiniBand subnet for test guests: adapters around one switch.
 *
 * One lock covers the whole subnet, and a message reaches its receiver within the call
 * that posts it. Only completion handlers, retries and slow answers run later.
 */
#ifndef VIB_SUBNET_H
#define VIB_SUBNET_H

#include <linux/module.h>
#include <linux/uio.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "compat.h"

#define VIB_SWITCH_PORTS	16
#define VIB_ADAPTER_PORTS	2
/* 4.096 us * 2^16 */
#define VIB_PACKET_LIFE		16
#define VIB_PKEYS		8
#define VIB_SGES		4
#define VIB_INLINE_SIZE		1024
#define VIB_GUID_BASE		0x0256494200000000ULL
/* The last unicast LID, which no subnet manager hands out here. */
#define VIB_ADMINISTRATOR_LID	0xbfff
#define VIB_FULL_MEMBER		0x8000
/* rdma-core's provider for this driver does everything by system call at ABI 1. */
#define VIB_DRIVER		RDMA_DRIVER_QIB

/* What debugfs shows and sets. Documentation/testing.rst describes each. */
struct vib_controls {
	bool self_managed;
	u8 ports;
	u8 packet_life;
	u32 lose_one_in;
	bool watch_all;
	u32 path_queries;
	u64 last_service_id;
	u8 last_service_level;
	u32 ignore;
	u32 refuse;
	u32 delay_ms;
	u32 work_us;
};

struct vib_port {
	struct vib_adapter *adapter;
	u8 number;
	/* The switch's port at the other end of the cable, or 0. */
	u8 socket;
	__be64 guid;
	struct ib_port_info info;
	u16 pkeys[VIB_PKEYS];
	/* QP0 and QP1 */
	struct vib_qp *special[2];
};

struct vib_adapter {
	struct ib_device ib;
	struct device *parent;
	struct dentry *controls;
	struct vib_port ports[VIB_ADAPTER_PORTS];
};

struct vib_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
};

struct vib_cq {
	struct ib_cq ib;
	struct list_head completed;
	bool armed;
	struct work_struct interrupt;
};

struct vib_qp {
	struct ib_qp ib;
	struct ib_qp_attr attr;
	bool from_user;
	bool signals_all;
	struct list_head sends;
	struct list_head receives;
	/* When the first send was first held up, or 0. */
	unsigned long stalled_since;
	struct delayed_work retry;
};

/* A work request. It moves from its queue pair to the completion queue. */
struct vib_request {
	struct list_head link;
	struct ib_wc wc;
	bool signaled;
	/* The addresses are the kernel's own, and have no keys. */
	bool direct;
	enum ib_wr_opcode opcode;
	struct ib_sge remote;
	unsigned int sge_count;
	struct ib_sge sges[VIB_SGES];
	u8 inline_data[];
};

struct vib_buffer {
	struct kvec parts[VIB_SGES];
	unsigned int count;
	size_t len;
};

struct vib_datagram {
	u16 slid;
	u16 pkey;
	u8 sl;
	u32 source_qp;
	u32 qkey;
	const __be32 *immediate;
	const struct ib_grh *grh;
	struct vib_buffer payload;
};

#define to_vib(type, object) container_of(object, struct vib_##type, ib)

extern spinlock_t vib_lock;
extern struct workqueue_struct *vib_workqueue;
extern struct vib_controls vib_controls;

static inline struct vib_port *vib_port_of(struct ib_device *ib, u32 number)
{
	return &to_vib(adapter, ib)->ports[number - 1];
}

static inline struct vib_port *vib_qp_port(const struct vib_qp *qp)
{
	return vib_port_of(qp->ib.device, qp->attr.port_num);
}

static inline u16 vib_lid(const struct vib_port *port)
{
	return be16_to_cpu(port->info.lid);
}

static inline union ib_gid vib_gid(const struct vib_port *port)
{
	return (union ib_gid) { .global = { port->info.gid_prefix, port->guid } };
}

static inline enum ib_port_state vib_state(const struct ib_port_info *info)
{
	return info->linkspeed_portstate & 0xf;
}

static inline struct vib_buffer vib_buffer_of(void *data, size_t len)
{
	return (struct vib_buffer) { .parts = { { data, len } }, .count = 1, .len = len };
}

static inline struct vib_request *vib_first(struct list_head *queue)
{
	return list_first_entry_or_null(queue, struct vib_request, link);
}

/* Apart from the set-up and ib_device_ops, callers of all that follows hold vib_lock. */

/* administrator.c */
bool vib_administrator_intercepts(u16 dlid, const struct vib_datagram *sent);
void vib_administrator_stop(void);

/* agent.c */
extern const struct ib_device_ops vib_agent_ops;
void vib_agent_note_link(u8 socket, bool up);
void vib_agent_route(struct vib_port *from, const struct vib_buffer *payload);

/* connected.c */
void vib_send_connected(struct vib_qp *qp);

/* controls.c */
void vib_controls_start(void);
void vib_controls_stop(void);
int vib_controls_add(struct ib_device *ib);

/* cq.c */
extern const struct ib_device_ops vib_cq_ops;
void vib_complete(struct ib_cq *ib, struct vib_request *request, enum ib_wc_status status);

/* datagram.c */
extern const struct ib_device_ops vib_datagram_ops;
enum ib_wc_status vib_send_datagram(struct vib_qp *qp, const struct ib_ud_wr *wr,
				    struct vib_request *request);
void vib_deliver(struct vib_qp *qp, const struct vib_datagram *datagram);

/* memory.c */
extern const struct ib_device_ops vib_memory_ops;
bool vib_map_local(const struct vib_qp *qp, const struct vib_request *request, int access,
		   struct vib_buffer *buffer);
bool vib_map_remote(const struct vib_qp *qp, const struct ib_sge *range, int access,
		    struct vib_buffer *buffer);
bool vib_copy(const struct vib_buffer *to, size_t offset, const struct vib_buffer *from);

/* port.c */
extern struct vib_port *vib_sockets[VIB_SWITCH_PORTS + 1];
int vib_plug(struct vib_port *port);
void vib_unplug(struct vib_port *port);
struct ib_port_info vib_unconfigured_port(bool link_up);
void vib_set_state(struct ib_port_info *info, enum ib_port_state state);
void vib_set_link(struct vib_port *port, bool up);
void vib_set_info(struct vib_port *port, const struct ib_port_info *info);
void vib_set_pkeys(struct vib_port *port, const u16 pkeys[VIB_PKEYS]);
void vib_raise(struct vib_port *port, enum ib_event_type type);
bool vib_is_active(const struct vib_port *port);
struct vib_port *vib_find_lid(u16 lid);
struct vib_port *vib_find_gid(const union ib_gid *gid);
bool vib_pkeys_match(u16 one, u16 other);
int vib_find_pkey(const struct vib_port *port, u16 sent);

/* qp.c */
extern const struct ib_device_ops vib_qp_ops;
struct vib_qp *vib_find_qp(struct vib_port *port, u32 number);
void vib_fail_qp(struct vib_qp *qp);

#endif /* VIB_SUBNET_H */
