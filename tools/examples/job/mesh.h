/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Connecting a rank's links to its peers, and keeping them connected. */
#ifndef MESH_H
#define MESH_H

#include "loop.h"
#include "transport.h"

struct mesh {
	const struct job *job;
	int listener;
	struct link *links;	/* sorted by peer */
	unsigned int link_count;
	unsigned int next_to_dial;
	struct transport transport;
};

void mesh_plan(struct mesh *mesh, const struct job *job);
void mesh_start(struct mesh *mesh);
struct link *mesh_link(const struct mesh *mesh, uint32_t peer);
const struct link *mesh_missing_link(const struct mesh *mesh);
void mesh_handle(struct mesh *mesh, struct source source);
bool mesh_finish(struct mesh *mesh);

#endif /* MESH_H */
