// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A device's verbs context, and what all of a process's queue pairs there share. */
#include "command.h"
#include "echo.h"

int verbs_errno(void)
{
	int error = errno;

	return error > 0 ? -error : -EIO;
}

int adapter_open(struct adapter *adapter, uint32_t index, struct ibv_context *context)
{
	int ret;

	*adapter = (struct adapter){ .index = index, .context = context };
	ret = context ? 0 : cmf_open_device(index, &adapter->context);
	if (ret)
		return ret;
	adapter->pd = ibv_alloc_pd(adapter->context);
	adapter->channel = adapter->pd ? ibv_create_comp_channel(adapter->context) : NULL;
	if (adapter->channel)
		return 0;

	ret = verbs_errno();
	if (adapter->pd)
		ibv_dealloc_pd(adapter->pd);
	if (!context)
		ibv_close_device(adapter->context);
	return ret;
}

void adapter_close(struct adapter *adapter)
{
	while (!SLIST_EMPTY(&adapter->pools)) {
		struct pool *pool = SLIST_FIRST(&adapter->pools);
		struct pool resources = *pool;

		SLIST_REMOVE_HEAD(&adapter->pools, link);
		if (pool->release)
			pool->release(pool);
		ibv_destroy_cq(resources.cq);
		ibv_dereg_mr(resources.mr);
		free(resources.memory);
	}
	ibv_destroy_comp_channel(adapter->channel);
	ibv_dealloc_pd(adapter->pd);
	ibv_close_device(adapter->context);
}

void adapter_complete(struct adapter *adapter)
{
	struct ibv_cq *cq;
	void *pool;

	if (ibv_get_cq_event(adapter->channel, &cq, &pool))
		return;
	ibv_ack_cq_events(cq, 1);
	/* Asking first leaves no gap in which a completion would go unannounced. */
	ibv_req_notify_cq(cq, 0);
	pool_drain(pool);
}

int pool_open(struct pool *pool, struct adapter *adapter, size_t size, int completions)
{
	int ret;

	pool->adapter = adapter;
	pool->memory = calloc(1, size);
	if (!pool->memory)
		return -ENOMEM;
	pool->mr = ibv_reg_mr(adapter->pd, pool->memory, size, IBV_ACCESS_LOCAL_WRITE);
	if (!pool->mr) {
		ret = verbs_errno();
		goto free_memory;
	}
	pool->cq = ibv_create_cq(adapter->context, completions, pool, adapter->channel, 0);
	if (!pool->cq) {
		ret = verbs_errno();
		goto deregister;
	}
	ret = -abs(ibv_req_notify_cq(pool->cq, 0));
	if (ret)
		goto destroy_cq;
	SLIST_INSERT_HEAD(&adapter->pools, pool, link);
	return 0;

destroy_cq:
	ibv_destroy_cq(pool->cq);
deregister:
	ibv_dereg_mr(pool->mr);
free_memory:
	free(pool->memory);
	return ret;
}

void pool_drain(struct pool *pool)
{
	struct ibv_wc completions[16];
	int count;

	do {
		count = ibv_poll_cq(pool->cq, ARRAY_SIZE(completions), completions);
		for (int i = 0; i < count; i++)
			pool->complete(pool, &completions[i]);
	} while (count == ARRAY_SIZE(completions));
}

struct ibv_qp_init_attr pool_qp_attr(const struct pool *pool, enum ibv_qp_type type, int depth)
{
	return (struct ibv_qp_init_attr){
		.send_cq = pool->cq,
		.recv_cq = pool->cq,
		.cap = { .max_send_wr = depth, .max_recv_wr = depth,
			 .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = type,
		.sq_sig_all = 1,
	};
}

int pool_receive(const struct pool *pool, struct ibv_qp *qp, uint64_t id, void *buffer, size_t len)
{
	struct ibv_sge entry = { (uintptr_t)buffer, len, pool->mr->lkey };
	struct ibv_recv_wr work = { .wr_id = id, .sg_list = &entry, .num_sge = 1 }, *bad;

	return -abs(ibv_post_recv(qp, &work, &bad));
}

int pool_send(const struct pool *pool, struct ibv_qp *qp, struct ibv_send_wr work, void *buffer,
	      size_t len)
{
	struct ibv_sge entry = { (uintptr_t)buffer, len, pool->mr->lkey };
	struct ibv_send_wr *bad;

	work.opcode = IBV_WR_SEND;
	work.sg_list = &entry;
	/* To some devices an entry of length 0 means 2 GiB. */
	work.num_sge = len > 0;
	return -abs(ibv_post_send(qp, &work, &bad));
}

const char *verbs_error_text(int error)
{
	if (error == -ENOMEM)
		return "out of memory, or of lockable memory; raise 'ulimit -l'";
	if (error == -ENODEV)
		return "libibverbs does not see the device; is ibverbs-providers installed?";
	if (error == -EPERM)
		return "not permitted; a unit may need DeviceAllow=char-infiniband_verbs";
	if (error == -EPROTOTYPE)
		return "the client wants a type of queue pair that cmfilter does not offer";
	if (error == -EMFILE || error == -ENFILE)
		return error_text(error);
	return strerror(-error);
}
