// SPDX-License-Identifier: GPL-2.0
/* The files under /sys/kernel/debug/ib_subnet, through which tests watch and disturb. */
#include <linux/debugfs.h>

#include "subnet.h"

struct vib_controls vib_controls = {
	.self_managed = true,
	.ports = 1,
	.packet_life = VIB_PACKET_LIFE,
};

static struct dentry *root;

static int set_link(void *port, u64 up)
{
	guard(spinlock_irqsave)(&vib_lock);
	vib_set_link(port, up);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(link_fops, NULL, set_link, "%llu\n");

static int set_address(struct vib_port *port, bool of_manager, u64 lid)
{
	struct ib_port_info info;

	if (lid >= be16_to_cpu(IB_MULTICAST_LID_BASE))
		return -ERANGE;

	guard(spinlock_irqsave)(&vib_lock);
	info = port->info;
	if (of_manager)
		info.sm_lid = cpu_to_be16(lid);
	else
		info.lid = cpu_to_be16(lid);
	vib_set_info(port, &info);
	return 0;
}

static int set_lid(void *port, u64 lid)
{
	return set_address(port, false, lid);
}
DEFINE_DEBUGFS_ATTRIBUTE(lid_fops, NULL, set_lid, "%llu\n");

static int set_manager_lid(void *port, u64 lid)
{
	return set_address(port, true, lid);
}
DEFINE_DEBUGFS_ATTRIBUTE(manager_lid_fops, NULL, set_manager_lid, "%llu\n");

/* Takes the whole table, separated by commas. */
static ssize_t write_pkeys(struct file *file, const char __user *text, size_t len, loff_t *position)
{
	u16 pkeys[VIB_PKEYS] = {};
	/* Their count, and room for one too many */
	int numbers[1 + VIB_PKEYS + 1];
	char *copy = memdup_user_nul(text, len);

	if (IS_ERR(copy))
		return PTR_ERR(copy);
	get_options(copy, ARRAY_SIZE(numbers), numbers);
	kfree(copy);
	if (!numbers[0])
		return -ENOENT;
	if (numbers[0] > VIB_PKEYS)
		return -ENOSPC;
	for (int i = 0; i < numbers[0]; i++)
		pkeys[i] = numbers[i + 1];

	guard(spinlock_irqsave)(&vib_lock);
	vib_set_pkeys(file->private_data, pkeys);
	return len;
}

static const struct file_operations pkeys_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = write_pkeys,
};

/* ib_core calls this again when the adapter moves to another namespace. */
int vib_controls_add(struct ib_device *ib)
{
	struct vib_adapter *adapter = to_vib(adapter, ib);

	if (adapter->controls)
		return 0;

	adapter->controls = debugfs_create_dir(dev_name(&ib->dev), root);
	for (int i = 0; i < ib->phys_port_cnt; i++) {
		struct vib_port *port = &adapter->ports[i];
		const char name[] = { '0' + port->number, '\0' };
		struct dentry *directory = debugfs_create_dir(name, adapter->controls);

		debugfs_create_file_unsafe("link", 0200, directory, port, &link_fops);
		debugfs_create_file_unsafe("lid", 0200, directory, port, &lid_fops);
		debugfs_create_file_unsafe("manager_lid", 0200, directory, port, &manager_lid_fops);
		debugfs_create_file("pkeys", 0200, directory, port, &pkeys_fops);
	}
	return 0;
}

void vib_controls_start(void)
{
	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_bool("self_managed", 0600, root, &vib_controls.self_managed);
	debugfs_create_u8("ports", 0600, root, &vib_controls.ports);
	debugfs_create_u8("packet_life", 0600, root, &vib_controls.packet_life);
	debugfs_create_u32("lose_one_in", 0600, root, &vib_controls.lose_one_in);
	debugfs_create_bool("watch_all", 0600, root, &vib_controls.watch_all);
	debugfs_create_u32("path_queries", 0600, root, &vib_controls.path_queries);
	debugfs_create_x64("last_service_id", 0600, root, &vib_controls.last_service_id);
	debugfs_create_u8("last_service_level", 0600, root, &vib_controls.last_service_level);
	debugfs_create_u32("ignore", 0600, root, &vib_controls.ignore);
	debugfs_create_u32("refuse", 0600, root, &vib_controls.refuse);
	debugfs_create_u32("delay_ms", 0600, root, &vib_controls.delay_ms);
	debugfs_create_u32("work_us", 0600, root, &vib_controls.work_us);
}

void vib_controls_stop(void)
{
	debugfs_remove_recursive(root);
}
