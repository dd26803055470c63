// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Adds up one number from each rank, and leaves the sum with all. It never waits. */
#include "allreduce.h"

static struct link *next_in_ring(const struct mesh *mesh)
{
	return mesh_link(mesh, (mesh->job->rank + 1) % mesh->job->size);
}

static struct link *previous_in_ring(const struct mesh *mesh)
{
	return mesh_link(mesh, (mesh->job->rank + mesh->job->size - 1) % mesh->job->size);
}

/* The sum grows on its way from rank 0 to the last rank, then goes round again. */
static bool advance_ring(struct allreduce *reduce, struct mesh *mesh)
{
	uint32_t rank = mesh->job->rank, last = mesh->job->size - 1;
	uint64_t so_far;

	if (rank > 0 && !reduce->heard) {
		if (!transport_receive(previous_in_ring(mesh), &so_far))
			return false;
		reduce->heard++;
		reduce->sum += so_far;
		transport_send(&mesh->transport, next_in_ring(mesh), reduce->sum);
	}
	if (rank == last)
		return true;

	if (!transport_receive(previous_in_ring(mesh), &reduce->sum))
		return false;
	if (rank + 1 < last)
		transport_send(&mesh->transport, next_in_ring(mesh), reduce->sum);
	return true;
}

/* Everybody has sent its own number to everybody. */
static bool advance_all_to_all(struct allreduce *reduce, struct mesh *mesh)
{
	uint64_t value;

	for (; reduce->heard < mesh->link_count; reduce->heard++) {
		if (!transport_receive(&mesh->links[reduce->heard], &value))
			return false;
		reduce->sum += value;
	}
	return true;
}

void allreduce_start(struct allreduce *reduce, struct mesh *mesh, uint64_t value)
{
	*reduce = (struct allreduce) { .sum = value };

	if (!mesh->job->ring) {
		for (unsigned int i = 0; i < mesh->link_count; i++)
			transport_send(&mesh->transport, &mesh->links[i], value);
	} else if (mesh->job->rank == 0 && mesh->link_count) {
		transport_send(&mesh->transport, next_in_ring(mesh), value);
	}
}

/* Call this after each poll, until it returns true. Then the sum is complete. */
bool allreduce_advance(struct allreduce *reduce, struct mesh *mesh)
{
	return mesh->job->ring ? advance_ring(reduce, mesh) : advance_all_to_all(reduce, mesh);
}
