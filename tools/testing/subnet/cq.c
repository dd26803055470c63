// SPDX-License-Identifier: GPL-2.0
/* Completion queues. They never overflow. */
#include "subnet.h"

static void interrupt(struct work_struct *work)
{
	struct vib_cq *cq = container_of(work, struct vib_cq, interrupt);

	/* Handlers raise soft interrupts, which run when this ends. */
	local_bh_disable();
	cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
	local_bh_enable();
}

void vib_complete(struct ib_cq *ib, struct vib_request *request, enum ib_wc_status status)
{
	struct vib_cq *cq = to_vib(cq, ib);

	list_del(&request->link);
	if (status == IB_WC_SUCCESS && !request->signaled) {
		kfree(request);
		return;
	}

	request->wc.status = status;
	list_add_tail(&request->link, &cq->completed);
	if (cq->armed && ib->comp_handler)
		queue_work(vib_workqueue, &cq->interrupt);
	cq->armed = false;
}

static int poll_cq(struct ib_cq *ib, int room, struct ib_wc *completions)
{
	struct vib_request *request, *next;
	int count = 0;

	guard(spinlock_irqsave)(&vib_lock);
	list_for_each_entry_safe(request, next, &to_vib(cq, ib)->completed, link) {
		if (count == room)
			break;
		completions[count++] = request->wc;
		list_del(&request->link);
		kfree(request);
	}
	return count;
}

/* Every completion counts as solicited. */
static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	struct vib_cq *cq = to_vib(cq, ib);

	guard(spinlock_irqsave)(&vib_lock);
	cq->armed = true;
	return (flags & IB_CQ_REPORT_MISSED_EVENTS) && !list_empty(&cq->completed);
}

static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
		     struct create_cq_context *context)
{
	struct vib_cq *cq = to_vib(cq, ib);

	if (attr->flags)
		return -EOPNOTSUPP;

	ib->cqe = attr->cqe;
	INIT_LIST_HEAD(&cq->completed);
	INIT_WORK(&cq->interrupt, interrupt);
	return 0;
}

/* Its queue pairs have gone, and taken their completions along. */
static int destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	cancel_work_sync(&to_vib(cq, ib)->interrupt);
	return 0;
}

const struct ib_device_ops vib_cq_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,

	INIT_RDMA_OBJ_SIZE(ib_cq, vib_cq, ib),
};
