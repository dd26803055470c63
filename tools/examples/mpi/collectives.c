// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * collectives [COMMAND]
 *
 * A plain MPI program that knows nothing of the module. It checks an all-to-all and an
 * all-reduce. Then, with every rank connected, rank 0 runs COMMAND in a shell.
 */
#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NAP_US 20000

static int rank, size;

/* MPI's own wait spins, which starves the other ranks where they share a processor. */
static void nap_until_done(MPI_Request *request)
{
	int done;

	for (;;) {
		MPI_Test(request, &done, MPI_STATUS_IGNORE);
		if (done)
			return;
		usleep(NAP_US);
	}
}

static int greeting(int from, int to)
{
	return from * size + to + 1;
}

static void check_all_to_all(void)
{
	int *sent = calloc(size, sizeof(*sent)), *received = calloc(size, sizeof(*received));
	MPI_Request request;

	if (!sent || !received)
		errx(EXIT_FAILURE, "out of memory");
	for (int peer = 0; peer < size; peer++)
		sent[peer] = greeting(rank, peer);
	MPI_Ialltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD, &request);
	nap_until_done(&request);

	for (int peer = 0; peer < size; peer++) {
		if (received[peer] != greeting(peer, rank))
			errx(EXIT_FAILURE, "rank %d got %d from rank %d", rank, received[peer],
			     peer);
	}
	free(sent);
	free(received);
}

/* No rank returns before all have called it. */
static int check_all_reduce(void)
{
	int own = rank + 1, sum = 0;
	MPI_Request request;

	MPI_Iallreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
	nap_until_done(&request);
	if (sum != size * (size + 1) / 2)
		errx(EXIT_FAILURE, "rank %d got the sum %d", rank, sum);
	return sum;
}

int main(int argc, char **argv)
{
	int sum;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);

	check_all_to_all();
	/* Rank 0 can be done with the all-to-all while others are still connecting. */
	check_all_reduce();
	if (!rank && argc > 1 && system(argv[1]))
		errx(EXIT_FAILURE, "the command failed");
	sum = check_all_reduce();
	if (!rank)
		printf("%d ranks: the all-to-all is right, and the all-reduce gives %d\n", size,
		       sum);
	MPI_Finalize();
	return EXIT_SUCCESS;
}
