// SPDX-License-Identifier: GPL-2.0
/* "rdma link add NAME type subnet netdev lo" plugs in an adapter; "rdma link delete" pulls it. */
#include <rdma/rdma_netlink.h>

#include "subnet.h"

DEFINE_SPINLOCK(vib_lock);
struct workqueue_struct *vib_workqueue;

static struct rdma_link_ops link_ops = {
	.type = "subnet",
	.newlink = vib_add_adapter,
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
