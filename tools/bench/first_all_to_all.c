// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An MPI program that meters its first all-to-all, which is where its ranks connect. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"
#include "meter.h"

/* Long enough for every other rank to do all it can, so that few polls are in vain */
#define NAP_US		50000
#define BARRIER_NAME	"/first_all_to_all"

/* MPI's own would spin, and would connect the ranks too soon. */
static pthread_barrier_t *share_barrier(int rank, int size)
{
	pthread_barrierattr_t shared;
	pthread_barrier_t *barrier;
	int fd = must(shm_open(BARRIER_NAME, O_RDWR | O_CREAT, 0600));

	must(ftruncate(fd, sizeof(*barrier)));
	barrier = mmap(NULL, sizeof(*barrier), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (barrier == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	if (!rank) {
		pthread_barrierattr_init(&shared);
		pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
		pthread_barrier_init(barrier, &shared, size);
	}
	return barrier;
}

static int number_from(const char *variable)
{
	return (int)strtol(must_get(getenv(variable)), NULL, 10);
}

int main(int argc, char **argv)
{
	int rank = number_from("OMPI_COMM_WORLD_RANK"), size = number_from("OMPI_COMM_WORLD_SIZE");
	int *sent = allocate(size, sizeof(int)), *received = allocate(size, sizeof(int)), done;
	pthread_barrier_t *barrier = share_barrier(rank, size);
	MPI_Request request;

	/* It returns only once all have called it, so the barrier is ready then. */
	MPI_Init(&argc, &argv);
	for (int peer = 0; peer < size; peer++)
		sent[peer] = rank * size + peer;

	pthread_barrier_wait(barrier);
	if (!rank)
		meter_start("all_to_all_cost");
	pthread_barrier_wait(barrier);
	MPI_Ialltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD, &request);
	while (!MPI_Test(&request, &done, MPI_STATUS_IGNORE) && !done)
		usleep(NAP_US);
	pthread_barrier_wait(barrier);
	if (!rank)
		meter_stop(1);
	pthread_barrier_wait(barrier);

	for (int peer = 0; peer < size; peer++)
		if (received[peer] != peer * size + rank)
			errx(EXIT_FAILURE, "rank %d has a wrong number from rank %d", rank, peer);
	shm_unlink(BARRIER_NAME);
	return MPI_Finalize();
}
