/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A rank's links to its peers: mesh.c connects them, and transport.c carries numbers. */
#ifndef MESH_H
#define MESH_H

#include <poll.h>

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

struct mesh {
	const struct job *job;
	int listener;
	struct link *links;	/* sorted by peer */
	unsigned int link_count;

	/* Made for the first connection, which tells us the device. */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
};

/* mesh.c */
void mesh_plan(struct mesh *mesh, const struct job *job);
void mesh_start(struct mesh *mesh);
struct link *mesh_link(const struct mesh *mesh, uint32_t peer);
const struct link *mesh_missing_link(const struct mesh *mesh);
unsigned int mesh_poll_count(const struct mesh *mesh);
void mesh_prepare_poll(const struct mesh *mesh, struct pollfd *fds);
void mesh_handle_poll(struct mesh *mesh, const struct pollfd *fds);
bool mesh_finish(struct mesh *mesh);

/* transport.c */
void transport_create_qp(struct mesh *mesh, struct link *link);
void transport_destroy_qp(struct mesh *mesh, struct link *link);
void transport_flush(struct mesh *mesh, struct link *link);
void transport_handle_completions(struct mesh *mesh);
void transport_send(struct mesh *mesh, struct link *link, uint64_t value);
bool transport_receive(struct link *link, uint64_t *value);

#endif /* MESH_H */
