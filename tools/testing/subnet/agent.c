// SPDX-License-Identifier: GPL-2.0
/*
 * The management agents of the adapters and the switch, for a real subnet manager.
 * Forwarding, service-level and arbitration tables are acknowledged and not kept: the
 * switch finds a port by its LID, and has one virtual lane.
 */
#include "subnet.h"

#define SWITCH_GUID		cpu_to_be64(VIB_GUID_BASE | 0x200)
#define TABLE_SIZE		1024
#define CLIENT_REREGISTER	0x80
#define SUBNET_TIMEOUT_MASK	0x1f
#define PORT_STATE_CHANGED	0x04

/* The start of SwitchInfo, from chapter 14 of the InfiniBand specification */
struct switch_info {
	__be16 linear_capacity;
	__be16 random_capacity;
	__be16 multicast_capacity;
	__be16 linear_top;
	u8 default_ports[3];
	u8 life_time_and_change;
};

static struct switch_info switch_info = {
	.linear_capacity = cpu_to_be16(TABLE_SIZE),
	.multicast_capacity = cpu_to_be16(TABLE_SIZE),
};

static struct ib_port_info switch_ports[VIB_SWITCH_PORTS + 1];

/* The manager's next sweep finds the change. There are no traps. */
void vib_agent_note_link(u8 socket, bool up)
{
	switch_ports[socket] = vib_unconfigured_port(up);
	switch_info.life_time_and_change |= PORT_STATE_CHANGED;
}

static void take_settings(struct ib_port_info *info, const struct ib_port_info *wanted)
{
	info->gid_prefix = wanted->gid_prefix;
	info->lid = wanted->lid;
	info->sm_lid = wanted->sm_lid;
	info->neighbormtu_mastersmsl = wanted->neighbormtu_mastersmsl;
	info->clientrereg_resv_subnetto = wanted->clientrereg_resv_subnetto & SUBNET_TIMEOUT_MASK;
	/* A link that is told to go down trains again at once. */
	if (vib_state(wanted) != IB_PORT_NOP && vib_state(info) != IB_PORT_DOWN)
		vib_set_state(info, max_t(int, vib_state(wanted), IB_PORT_INIT));
}

static void adapter_port_info(struct vib_port *entry, struct ib_smp *smp, bool set)
{
	struct ib_port_info *data = (struct ib_port_info *)smp->data;
	struct ib_device *ib = &entry->adapter->ib;
	u32 number = be32_to_cpu(smp->attr_mod);
	struct vib_port *port = rdma_is_port_valid(ib, number) ? vib_port_of(ib, number) : entry;
	struct ib_port_info info = port->info;

	if (set) {
		take_settings(&info, data);
		vib_set_info(port, &info);
		if (data->clientrereg_resv_subnetto & CLIENT_REREGISTER)
			vib_raise(port, IB_EVENT_CLIENT_REREGISTER);
	}
	*data = info;
	data->local_port_num = entry->number;
}

static void adapter_pkeys(struct vib_port *port, __be16 *data, bool set)
{
	u16 pkeys[VIB_PKEYS];

	for (int i = 0; i < VIB_PKEYS; i++) {
		pkeys[i] = set ? be16_to_cpu(data[i]) : port->pkeys[i];
		data[i] = cpu_to_be16(pkeys[i]);
	}
	vib_set_pkeys(port, pkeys);
}

static void node_info(struct ib_smp *smp, __be64 guid, __be64 port_guid, u8 type, u8 ports,
		      u8 entry)
{
	*(struct ib_node_info *)smp->data = (struct ib_node_info) {
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.node_type = type,
		.num_ports = ports,
		.sys_guid = guid,
		.node_guid = guid,
		.port_guid = port_guid,
		.partition_cap = cpu_to_be16(VIB_PKEYS),
		.local_port_num = entry,
	};
}

static void answer_for_adapter(struct vib_port *port, struct ib_smp *smp, bool set)
{
	const struct ib_device *ib = &port->adapter->ib;

	if (smp->attr_id == IB_SMP_ATTR_NODE_INFO)
		node_info(smp, ib->node_guid, port->guid, RDMA_NODE_IB_CA, ib->phys_port_cnt,
			  port->number);
	else if (smp->attr_id == IB_SMP_ATTR_NODE_DESC)
		memcpy(smp->data, ib->node_desc, sizeof(smp->data));
	else if (smp->attr_id == IB_SMP_ATTR_PORT_INFO)
		adapter_port_info(port, smp, set);
	else if (smp->attr_id == IB_SMP_ATTR_PKEY_TABLE)
		adapter_pkeys(port, (__be16 *)smp->data, set);
}

static void switch_port_info(u8 entry, struct ib_smp *smp, bool set)
{
	struct ib_port_info *data = (struct ib_port_info *)smp->data;
	u8 socket = min_t(u8, be32_to_cpu(smp->attr_mod), VIB_SWITCH_PORTS);
	struct ib_port_info *info = &switch_ports[socket];

	if (vib_state(info) == IB_PORT_NOP) {
		*info = vib_unconfigured_port(false);
		vib_set_state(info, socket ? IB_PORT_DOWN : IB_PORT_ACTIVE);
	}
	if (set)
		take_settings(info, data);
	*data = *info;
	data->local_port_num = entry;
}

static void answer_for_switch(u8 entry, struct ib_smp *smp, bool set)
{
	struct switch_info *data = (struct switch_info *)smp->data;

	if (smp->attr_id == IB_SMP_ATTR_NODE_INFO) {
		node_info(smp, SWITCH_GUID, SWITCH_GUID, RDMA_NODE_IB_SWITCH, VIB_SWITCH_PORTS,
			  entry);
	} else if (smp->attr_id == IB_SMP_ATTR_NODE_DESC) {
		strscpy(smp->data, "switch", sizeof(smp->data));
	} else if (smp->attr_id == IB_SMP_ATTR_PORT_INFO) {
		switch_port_info(entry, smp, set);
	} else if (smp->attr_id == IB_SMP_ATTR_PKEY_TABLE && !set) {
		*(__be16 *)smp->data = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	} else if (smp->attr_id == IB_SMP_ATTR_SWITCH_INFO) {
		if (set) {
			u8 change = switch_info.life_time_and_change & PORT_STATE_CHANGED;

			/* Writing a one clears that bit. */
			switch_info = *data;
			switch_info.life_time_and_change &= ~PORT_STATE_CHANGED;
			switch_info.life_time_and_change |= change & ~data->life_time_and_change;
		}
		*data = switch_info;
	}
}

/* SMInfo, traps and responses are for a manager. */
static bool is_for_agent(const struct ib_smp *smp)
{
	return (smp->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
		smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE) &&
	       (smp->method == IB_MGMT_METHOD_GET || smp->method == IB_MGMT_METHOD_SET) &&
	       smp->attr_id != IB_SMP_ATTR_SM_INFO;
}

/* Turns a request into its response. Without a port, the switch answers. */
static void answer(struct vib_port *port, u8 switch_entry, struct ib_smp *smp)
{
	bool set = smp->method == IB_MGMT_METHOD_SET;

	if (!set)
		memset(smp->data, 0, sizeof(smp->data));
	if (port)
		answer_for_adapter(port, smp, set);
	else
		answer_for_switch(switch_entry, smp, set);

	smp->method = IB_MGMT_METHOD_GET_RESP;
	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		smp->status = IB_SMP_DIRECTION;
}

static bool has_link(const struct vib_port *port)
{
	return port && vib_state(&port->info) != IB_PORT_DOWN;
}

/* Only directed routes are carried. One hop ends at the switch, and two at an adapter. */
void vib_agent_route(struct vib_port *from, const struct vib_buffer *payload)
{
	struct ib_smp smp = {};
	struct vib_datagram response = {
		.slid = be16_to_cpu(IB_LID_PERMISSIVE),
		.payload = vib_buffer_of(&smp, sizeof(smp)),
	};
	struct vib_port *to = NULL;

	if (!has_link(from) || !vib_copy(&response.payload, 0, payload) || !is_for_agent(&smp) ||
	    smp.mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		return;
	if (smp.hop_cnt == 2 && smp.initial_path[2] <= VIB_SWITCH_PORTS)
		to = vib_sockets[smp.initial_path[2]];
	if (smp.hop_cnt != 1 && !has_link(to))
		return;

	answer(to, from->socket, &smp);
	vib_deliver(vib_find_qp(from, 0), &response);
}

/* ib_mad offers this every packet that it receives, and those to the sender's own port. */
static int process_mad(struct ib_device *ib, int flags, vib_port_t number, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	if (!is_for_agent((const struct ib_smp *)in))
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	guard(spinlock_irqsave)(&vib_lock);
	answer(vib_port_of(ib, number), 0, (struct ib_smp *)out);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops vib_agent_ops = {
	.process_mad = process_mad,
};
