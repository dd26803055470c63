// SPDX-License-Identifier: GPL-2.0
/* The adapters' ports: their cables to the switch, their addresses and their partitions. */
#include "subnet.h"

#define FIRST_LID	0x10
#define DEFAULT_PREFIX	0xfe80000000000000ULL
/* 4.096 us * 2^16 */
#define SUBNET_TIMEOUT	16

/* What is plugged into each port of the switch. Port 0 is the switch itself. */
struct vib_port *vib_sockets[VIB_SWITCH_PORTS + 1];

void vib_raise(struct vib_port *port, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &port->adapter->ib,
		.element.port_num = port->number,
		.event = type,
	};

	if (!ib_device_try_get(event.device))
		return;
	ib_dispatch_event(&event);
	ib_device_put(event.device);
}

void vib_set_state(struct ib_port_info *info, enum ib_port_state state)
{
	u8 physical = state == IB_PORT_DOWN ? IB_PORT_PHYS_STATE_POLLING :
					      IB_PORT_PHYS_STATE_LINK_UP;

	info->linkspeed_portstate = IB_SPEED_SDR << 4 | state;
	info->portphysstate_linkdown = physical << 4 | IB_PORT_PHYS_STATE_POLLING;
}

/* Four lanes at the lowest speed, with one virtual lane. */
struct ib_port_info vib_unconfigured_port(bool link_up)
{
	struct ib_port_info info = {
		.gid_prefix = cpu_to_be64(DEFAULT_PREFIX),
		.link_width_enabled = IB_WIDTH_1X | IB_WIDTH_4X,
		.link_width_supported = IB_WIDTH_1X | IB_WIDTH_4X,
		.link_width_active = IB_WIDTH_4X,
		.linkspeedactive_enabled = IB_SPEED_SDR << 4 | IB_SPEED_SDR,
		.neighbormtu_mastersmsl = IB_MTU_4096 << 4,
		.vlcap_inittype = 1 << 4,
		.inittypereply_mtucap = IB_MTU_4096,
		.operationalvl_pei_peo_fpi_fpo = 1 << 4,
		.guid_cap = 1,
		.clientrereg_resv_subnetto = SUBNET_TIMEOUT,
		.resv_resptimevalue = SUBNET_TIMEOUT,
	};

	vib_set_state(&info, link_up ? IB_PORT_INIT : IB_PORT_DOWN);
	return info;
}

bool vib_is_active(const struct vib_port *port)
{
	return vib_state(&port->info) == IB_PORT_ACTIVE;
}

void vib_set_info(struct vib_port *port, const struct ib_port_info *info)
{
	struct ib_port_info old = port->info;
	bool was_active = vib_is_active(port);

	port->info = *info;
	if (info->gid_prefix != old.gid_prefix)
		vib_raise(port, IB_EVENT_GID_CHANGE);
	if (info->lid != old.lid)
		vib_raise(port, IB_EVENT_LID_CHANGE);
	if (info->sm_lid != old.sm_lid)
		vib_raise(port, IB_EVENT_SM_CHANGE);
	if (vib_is_active(port) != was_active)
		vib_raise(port, was_active ? IB_EVENT_PORT_ERR : IB_EVENT_PORT_ACTIVE);
}

void vib_set_pkeys(struct vib_port *port, const u16 pkeys[VIB_PKEYS])
{
	if (!memcmp(port->pkeys, pkeys, sizeof(port->pkeys)))
		return;
	memcpy(port->pkeys, pkeys, sizeof(port->pkeys));
	vib_raise(port, IB_EVENT_PKEY_CHANGE);
}

void vib_set_link(struct vib_port *port, bool up)
{
	struct ib_port_info info = port->info;

	if (up == (vib_state(&info) != IB_PORT_DOWN))
		return;

	vib_set_state(&info, up ? IB_PORT_INIT : IB_PORT_DOWN);
	if (up && vib_controls.self_managed) {
		info.lid = info.lid ?: cpu_to_be16(FIRST_LID + port->socket);
		info.sm_lid = cpu_to_be16(VIB_ADMINISTRATOR_LID);
		vib_set_state(&info, IB_PORT_ACTIVE);
	}
	vib_set_info(port, &info);
	vib_agent_note_link(port->socket, up);
}

/* The first free socket decides the GUID, so an adapter that comes back keeps its own. */
int vib_plug(struct vib_port *port)
{
	for (u8 socket = 1; socket <= VIB_SWITCH_PORTS; socket++) {
		if (vib_sockets[socket])
			continue;

		vib_sockets[socket] = port;
		port->socket = socket;
		port->guid = cpu_to_be64(VIB_GUID_BASE | socket);
		port->pkeys[0] = IB_DEFAULT_PKEY_FULL;
		port->info = vib_unconfigured_port(false);
		vib_set_link(port, true);
		return 0;
	}
	return -ENOSPC;
}

void vib_unplug(struct vib_port *port)
{
	if (!port->socket)
		return;
	vib_set_link(port, false);
	vib_sockets[port->socket] = NULL;
}

struct vib_port *vib_find_lid(u16 lid)
{
	for (int socket = 1; socket <= VIB_SWITCH_PORTS; socket++) {
		struct vib_port *port = vib_sockets[socket];

		if (port && vib_is_active(port) && vib_lid(port) == lid)
			return port;
	}
	return NULL;
}

struct vib_port *vib_find_gid(const union ib_gid *gid)
{
	u64 socket = be64_to_cpu(gid->global.interface_id) - VIB_GUID_BASE;
	struct vib_port *port = socket <= VIB_SWITCH_PORTS ? vib_sockets[socket] : NULL;

	if (!port || !vib_is_active(port) || gid->global.subnet_prefix != port->info.gid_prefix)
		return NULL;
	return port;
}

/* Two limited members of a partition cannot talk to each other. */
bool vib_pkeys_match(u16 one, u16 other)
{
	u16 partition = one & ~VIB_FULL_MEMBER;

	return partition && partition == (other & ~VIB_FULL_MEMBER) &&
	       ((one | other) & VIB_FULL_MEMBER);
}

/* Returns the index of the entry that admits a packet with this key, or -1. */
int vib_find_pkey(const struct vib_port *port, u16 sent)
{
	for (int index = 0; index < VIB_PKEYS; index++)
		if (vib_pkeys_match(port->pkeys[index], sent))
			return index;
	return -1;
}
