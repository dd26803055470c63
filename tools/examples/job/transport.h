/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Links to peers, and the queue pairs that carry numbers over them. */
#ifndef TRANSPORT_H
#define TRANSPORT_H

#include "job.h"

/* How many numbers a link carries each way in a whole run. */
#define LINK_CAPACITY 4

enum link_state {
	LINK_DOWN,
	LINK_UP,
	LINK_CLOSING,	/* we have said goodbye */
	LINK_DONE,	/* closed, after a goodbye from either side */
};

struct link {
	uint32_t peer;
	uint32_t peer_pid;
	enum link_state state;
	bool lost;		/* the peer has died at least once */
	int conn;		/* the connection's descriptor, or -1 */
	struct ibv_qp *qp;

	/* These outlast a connection, so that a replacement can catch up. */
	uint64_t outbox[LINK_CAPACITY];
	uint64_t inbox[LINK_CAPACITY];
	unsigned int written;
	unsigned int read;

	/* These start from zero with each queue pair. */
	unsigned int posted;
	unsigned int delivered;
	unsigned int received;
};

struct transport {
	const struct job *job;
	struct link *links;
	unsigned int link_count;

	/* Made for the first connection, which tells us the device. */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
};

void transport_create_qp(struct transport *verbs, struct link *link);
void transport_destroy_qp(struct transport *verbs, struct link *link);
void transport_flush(struct transport *verbs, struct link *link);
void transport_handle_completions(struct transport *verbs);
void transport_send(struct transport *verbs, struct link *link, uint64_t value);
bool transport_receive(struct link *link, uint64_t *value);

#endif /* TRANSPORT_H */
