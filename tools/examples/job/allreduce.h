/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ALLREDUCE_H
#define ALLREDUCE_H

#include "mesh.h"

struct allreduce {
	uint64_t sum;
	unsigned int heard;	/* how many numbers have come in */
};

void allreduce_start(struct allreduce *reduce, struct mesh *mesh, uint64_t value);
bool allreduce_advance(struct allreduce *reduce, struct mesh *mesh);

#endif /* ALLREDUCE_H */
