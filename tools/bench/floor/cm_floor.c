// SPDX-License-Identifier: GPL-2.0
/*
 * The least that a server can cost: it accepts every request to one port inside
 * ib_cm's callback, checks nothing and tells nobody. For benchmarks only.
 */
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>

/* The request's name, which the reply repeats, follows rdma_cm's header. */
#define NAME_OFFSET	36
#define NAME_SIZE	4
/* Apart from the numbers that the benchmark's programs make up. */
#define QP_NUMBERS	XA_LIMIT(0xc00000, 0xfffffe)

static ushort port;
module_param(port, ushort, 0444);
MODULE_PARM_DESC(port, "The port to listen on");

struct floor_device {
	struct ib_cm_id *listen;
	/* Ids by queue pair number. Whoever erases one destroys it. */
	struct xarray connections;
	u32 next_qp_num;
};

static struct ib_client floor_client;

static int forget(struct ib_cm_id *id)
{
	struct floor_device *floor = ib_get_client_data(id->device, &floor_client);

	return xa_erase(&floor->connections, (unsigned long)id->context) ? -ECONNRESET : 0;
}

static int on_request(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct floor_device *floor = id->context;
	struct ib_cm_rep_param reply = {
		.private_data = event->private_data + NAME_OFFSET,
		.private_data_len = NAME_SIZE,
	};

	if (xa_alloc_cyclic(&floor->connections, &reply.qp_num, id, QP_NUMBERS,
			    &floor->next_qp_num, GFP_KERNEL) < 0)
		return -ENOMEM;

	id->context = (void *)(unsigned long)reply.qp_num;
	return ib_send_cm_rep(id, &reply) ? forget(id) : 0;
}

/* An error has ib_cm destroy the id. */
static int floor_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		return on_request(id, event);
	case IB_CM_SIDR_REQ_RECEIVED:
		return -EOPNOTSUPP;
	case IB_CM_DREQ_RECEIVED:
		/* Destroying the id now would cost a wait for this send. */
		ib_send_cm_drep(id, NULL, 0);
		return 0;
	case IB_CM_TIMEWAIT_EXIT:
	case IB_CM_REJ_RECEIVED:
		return forget(id);
	default:
		return 0;
	}
}

static int floor_add(struct ib_device *device)
{
	struct floor_device *floor;
	int ret;

	if (!rdma_cap_ib_cm(device, rdma_start_port(device)))
		return -EOPNOTSUPP;
	floor = kzalloc(sizeof(*floor), GFP_KERNEL);
	if (!floor)
		return -ENOMEM;
	xa_init_flags(&floor->connections, XA_FLAGS_ALLOC);
	ib_set_client_data(device, &floor_client, floor);

	floor->listen = ib_create_cm_id(device, floor_handler, floor);
	ret = PTR_ERR_OR_ZERO(floor->listen);
	if (ret)
		goto free;
	ret = ib_cm_listen(floor->listen, cpu_to_be64((RDMA_PS_TCP << 16) + port));
	if (!ret)
		return 0;

	ib_destroy_cm_id(floor->listen);
free:
	kfree(floor);
	return ret;
}

static void floor_remove(struct ib_device *device, void *data)
{
	struct floor_device *floor = data;
	unsigned long qp_num;
	struct ib_cm_id *id;

	ib_destroy_cm_id(floor->listen);
	xa_for_each(&floor->connections, qp_num, id)
		if (xa_erase(&floor->connections, qp_num))
			ib_destroy_cm_id(id);

	/* A callback that erased its own id may not have returned yet. */
	BUILD_BUG_ON(IS_ENABLED(CONFIG_PREEMPTION) && !IS_ENABLED(CONFIG_TASKS_RCU));
	synchronize_rcu_tasks();
	xa_destroy(&floor->connections);
	kfree(floor);
}

static struct ib_client floor_client = {
	.name = KBUILD_MODNAME,
	.add = floor_add,
	.remove = floor_remove,
};

static int __init floor_init(void)
{
	return port ? ib_register_client(&floor_client) : -EINVAL;
}

static void __exit floor_exit(void)
{
	ib_unregister_client(&floor_client);
}

module_init(floor_init);
module_exit(floor_exit);

MODULE_DESCRIPTION("The cheapest possible ib_cm server, for benchmarks");
MODULE_LICENSE("GPL");
