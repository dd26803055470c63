/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef BROADCAST_H
#define BROADCAST_H

#include <rdma/rdma_cma.h>

#include "loop.h"

/* Jobs may share a multicast group, so a datagram says whose it is. */
struct datagram {
	__be32 job;
	__be32 step;
	__be32 value;
};

struct broadcast {
	const struct job *job;
	bool known;		/* @value is rank 0's */
	uint32_t value;

	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct ibv_ah *group;	/* rank 0 only, like @timer */
	int timer;
	struct {
		struct ibv_grh header;
		struct datagram datagram;
	} buffer;
};

void broadcast_start(struct broadcast *cast, const struct job *job, uint32_t value);
void broadcast_handle(struct broadcast *cast, struct source source);

#endif /* BROADCAST_H */
