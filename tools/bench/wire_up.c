// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Connects --listeners processes with real queue pairs, and reports the cost from
 * the first listen until every connection stands. Each has opened its device before
 * that. With --port-each it uses rdma_cm, and knows its peers' ports for free.
 *
 *   wire_up all   every rank to every other
 *   wire_up ring  each to the next
 */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "meter.h"
#include "stock.h"
#include "wire_up.h"

/* For all ranks and their parent */
static pthread_barrier_t *barrier;

unsigned int peer_of(const struct rank *rank, unsigned int connection)
{
	return (rank->number + 1 + connection) % options.listeners;
}

static struct rank plan_rank(unsigned int number)
{
	if (mode_is("ring"))
		return (struct rank){ number, 1, 1 };
	return (struct rank){ number, options.listeners - 1 - number, number };
}

static void create_barrier(void)
{
	pthread_barrierattr_t shared;

	barrier = mmap(NULL, sizeof(*barrier), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (barrier == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &shared, options.listeners + 1);
}

static void meet(void)
{
	pthread_barrier_wait(barrier);
}

static _Noreturn void run_rank(unsigned int number)
{
	const struct wiring *wiring = options.port_each ? &rdma_cm_wiring : &filter_wiring;
	struct rank rank = plan_rank(number);

	must(prctl(PR_SET_PDEATHSIG, SIGKILL));
	stock_open(&options.address);
	meet();

	meet();
	wiring->listen(&rank);
	meet();
	wiring->connect(&rank);
	meet();

	meet();
	_exit(EXIT_SUCCESS);
}

/* The rank has said why. The others die with their parent. */
static void on_early_exit(int signal __attribute__((unused)))
{
	_exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	options.queue_pairs = true;
	create_barrier();
	/* Loads the providers once, which only shortens the run. */
	ibv_free_device_list(must_get(ibv_get_device_list(NULL)));

	signal(SIGCHLD, on_early_exit);
	for (unsigned int number = 0; number < options.listeners; number++)
		if (!must(fork()))
			run_rank(number);
	meet();

	meter_start("wire_up_cost");
	meet();
	meet();
	meet();
	meter_stop(1);

	signal(SIGCHLD, SIG_DFL);
	meet();
	while (wait(NULL) > 0)
		;
	return EXIT_SUCCESS;
}
