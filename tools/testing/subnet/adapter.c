// SPDX-License-Identifier: GPL-2.0
/*
 * An adapter as ib_core sees it. "rdma link add NAME type subnet netdev lo" plugs one in,
 * and "rdma link delete" pulls it.
 */
#include <linux/debugfs.h>
#include <rdma/rdma_netlink.h>

#include "subnet.h"

#define MANY		(1 << 16)
#define READ_DEPTH	16
#define ADAPTER_GUID	0x100

struct vib_context {
	struct ib_ucontext ib;
};

struct vib_pd {
	struct ib_pd ib;
};

DEFINE_SPINLOCK(vib_lock);
struct workqueue_struct *vib_workqueue;

static int query_device(struct ib_device *ib, struct ib_device_attr *attr, struct ib_udata *udata)
{
	*attr = (struct ib_device_attr) {
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY | IBK_ALLOW_USER_UNREG,
		.sys_image_guid = ib->node_guid,
		.max_mr_size = SZ_1G,
		.page_size_cap = PAGE_SIZE,
		.max_qp = MANY,
		.max_qp_wr = MANY,
		.max_send_sge = VIB_SGES,
		.max_recv_sge = VIB_SGES,
		.max_sge_rd = VIB_SGES,
		.max_cq = MANY,
		.max_cqe = MANY,
		.max_mr = MANY,
		.max_pd = MANY,
		.max_ah = MANY,
		.max_qp_rd_atom = READ_DEPTH,
		.max_qp_init_rd_atom = READ_DEPTH,
		.max_mcast_grp = MANY,
		.max_mcast_qp_attach = MANY,
		.max_pkeys = VIB_PKEYS,
	};
	return 0;
}

static int query_port(struct ib_device *ib, vib_port_t number, struct ib_port_attr *attr)
{
	const struct ib_port_info *info = &vib_port_of(ib, number)->info;

	guard(spinlock_irqsave)(&vib_lock);
	*attr = (struct ib_port_attr) {
		.subnet_prefix = be64_to_cpu(info->gid_prefix),
		.state = vib_state(info),
		.phys_state = info->portphysstate_linkdown >> 4,
		.lid = be16_to_cpu(info->lid),
		.sm_lid = be16_to_cpu(info->sm_lid),
		.port_cap_flags = be32_to_cpu(info->cap_mask),
		.subnet_timeout = info->clientrereg_resv_subnetto,
		.max_mtu = IB_MTU_4096,
		.active_mtu = IB_MTU_4096,
		.max_msg_sz = SZ_1G,
		.gid_tbl_len = 1,
		.pkey_tbl_len = VIB_PKEYS,
		.max_vl_num = 1,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_SDR,
	};
	return 0;
}

static int get_port_immutable(struct ib_device *ib, vib_port_t number,
			      struct ib_port_immutable *fixed)
{
	fixed->gid_tbl_len = 1;
	fixed->pkey_tbl_len = VIB_PKEYS;
	fixed->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int modify_port(struct ib_device *ib, vib_port_t number, int mask,
		       struct ib_port_modify *change)
{
	struct ib_port_info *info = &vib_port_of(ib, number)->info;

	guard(spinlock_irqsave)(&vib_lock);
	info->cap_mask |= cpu_to_be32(change->set_port_cap_mask);
	info->cap_mask &= ~cpu_to_be32(change->clr_port_cap_mask);
	return 0;
}

static int query_gid(struct ib_device *ib, vib_port_t number, int index, union ib_gid *gid)
{
	guard(spinlock_irqsave)(&vib_lock);
	*gid = vib_gid(vib_port_of(ib, number));
	return 0;
}

static int query_pkey(struct ib_device *ib, vib_port_t number, u16 index, u16 *pkey)
{
	if (index >= VIB_PKEYS)
		return -EINVAL;

	guard(spinlock_irqsave)(&vib_lock);
	*pkey = vib_port_of(ib, number)->pkeys[index];
	return 0;
}

/* Contexts and protection domains have no state beyond ib_core's. */
static int open_context(struct ib_ucontext *context, struct ib_udata *udata)
{
	return 0;
}

static void close_context(struct ib_ucontext *context)
{
}

static int keep_no_pd_state(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static void dismantle(struct ib_device *ib)
{
	struct vib_adapter *adapter = to_vib(adapter, ib);

	debugfs_remove_recursive(adapter->controls);
	if (adapter->parent)
		root_device_unregister(adapter->parent);

	guard(spinlock_irqsave)(&vib_lock);
	for (int i = 0; i < VIB_ADAPTER_PORTS; i++)
		vib_unplug(&adapter->ports[i]);
}

static const struct ib_device_ops adapter_ops = {
	.owner = THIS_MODULE,
	.driver_id = VIB_DRIVER,
	.uverbs_abi_ver = 1,

	.enable_driver = vib_controls_add,
	.dealloc_driver = dismantle,
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.modify_port = modify_port,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.alloc_ucontext = open_context,
	.dealloc_ucontext = close_context,
	/* As on most adapters, a removal does not wait for userspace. */
	.disassociate_ucontext = close_context,
	.alloc_pd = keep_no_pd_state,
	.dealloc_pd = keep_no_pd_state,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, vib_context, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, vib_pd, ib),
};

static void describe(struct ib_device *ib)
{
	ib->node_type = RDMA_NODE_IB_CA;
	ib->phys_port_cnt = clamp_t(u8, vib_controls.ports, 1, VIB_ADAPTER_PORTS);
	ib->num_comp_vectors = 1;
	ib->uverbs_cmd_mask |= VIB_IMPLIED_COMMANDS | BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) |
			       BIT_ULL(IB_USER_VERBS_CMD_POST_RECV) |
			       BIT_ULL(IB_USER_VERBS_CMD_POLL_CQ) |
			       BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);
	ib_set_device_ops(ib, &adapter_ops);
	ib_set_device_ops(ib, &vib_agent_ops);
	ib_set_device_ops(ib, &vib_cq_ops);
	ib_set_device_ops(ib, &vib_datagram_ops);
	ib_set_device_ops(ib, &vib_memory_ops);
	ib_set_device_ops(ib, &vib_qp_ops);
}

static int plug_ports(struct vib_adapter *adapter)
{
	int ret = 0;

	guard(spinlock_irqsave)(&vib_lock);
	for (int i = 0; i < adapter->ib.phys_port_cnt && !ret; i++) {
		adapter->ports[i].adapter = adapter;
		adapter->ports[i].number = i + 1;
		ret = vib_plug(&adapter->ports[i]);
	}
	adapter->ib.node_guid = adapter->ports[0].guid | cpu_to_be64(ADAPTER_GUID);
	return ret;
}

/* In place of a PCI function: sysfs relates an adapter to its IPoIB interfaces through it. */
static int add_parent(struct vib_adapter *adapter)
{
	struct device *parent;
	char name[16];

	snprintf(name, sizeof(name), "subnet%u", adapter->ports[0].socket);
	parent = root_device_register(name);
	if (IS_ERR(parent))
		return PTR_ERR(parent);

	adapter->parent = parent;
	adapter->ib.dev.parent = parent;
	return 0;
}

static int add_adapter(const char *name, struct net_device *unused)
{
	struct vib_adapter *adapter = ib_alloc_device(vib_adapter, ib);
	int ret;

	if (!adapter)
		return -ENOMEM;

	describe(&adapter->ib);
	strscpy(adapter->ib.node_desc, name, sizeof(adapter->ib.node_desc));
	ret = plug_ports(adapter) ?: add_parent(adapter);
	if (!ret)
		ret = ib_register_device(&adapter->ib, name, NULL);
	if (ret)
		ib_dealloc_device(&adapter->ib);
	return ret;
}

static struct rdma_link_ops link_ops = {
	.type = "subnet",
	.newlink = add_adapter,
};

static int __init vib_init(void)
{
	vib_workqueue = alloc_workqueue(KBUILD_MODNAME,
					WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!vib_workqueue)
		return -ENOMEM;

	vib_controls_start();
	rdma_link_register(&link_ops);
	return 0;
}
module_init(vib_init);

static void __exit vib_exit(void)
{
	rdma_link_unregister(&link_ops);
	ib_unregister_driver(VIB_DRIVER);
	vib_controls_stop();
	vib_administrator_stop();
	destroy_workqueue(vib_workqueue);
}
module_exit(vib_exit);

MODULE_DESCRIPTION("Virtual InfiniBand subnet, for test guests only");
MODULE_LICENSE("GPL");
