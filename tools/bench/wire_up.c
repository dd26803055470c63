// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Connects --listeners processes with real queue pairs, and reports the cost and time from
 * the first listen until every connection stands. Each has opened its device before
 * that. With --port-each it uses rdma_cm, and knows its peers' ports for free.
 *
 *   wire_up all   every rank to every other
 *   wire_up ring  each to the next
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "meter.h"
#include "stock.h"
#include "wire_up.h"

/* The socket of the far host's ibacm, if that runs */
#define FAR_IBACM "/run/ibacm-far.sock"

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

/* As "ip netns exec" does it: libibverbs reads the device's part of sysfs. */
static void move_to_far_host(void)
{
	must(setns(must(open("/run/netns/far", O_RDONLY)), CLONE_NEWNET));
	must(unshare(CLONE_NEWNS));
	must(mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL));
	must(mount("far", "/sys", "sysfs", 0, NULL));
	if (!access(FAR_IBACM, F_OK))
		must(mount(FAR_IBACM, "/run/ibacm-unix.sock", NULL, MS_BIND, NULL));
}

static _Noreturn void run_rank(unsigned int number)
{
	const struct wiring *wiring = options.port_each ? &rdma_cm_wiring : &filter_wiring;
	struct rank rank = plan_rank(number);
	struct sockaddr_in own = address_of(number);

	must(prctl(PR_SET_PDEATHSIG, SIGKILL));
	if (own.sin_addr.s_addr != options.address.sin_addr.s_addr)
		move_to_far_host();
	stock_open(&own);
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
	uint64_t began;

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
	began = now_ns();
	meet();
	meet();
	meet();
	report("wire_up_ns", (double)(now_ns() - began));
	meter_stop(1);

	signal(SIGCHLD, SIG_DFL);
	meet();
	while (wait(NULL) > 0)
		;
	return EXIT_SUCCESS;
}
