// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * --listeners processes that share one filter, each with an epoll loop of its own, for
 * --count connections without queue pairs. One alone does not share.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "filter.h"

enum { LISTENER, CONNECTION };

static struct {
	/* Posted by each worker when it listens, and once more after the last connection */
	sem_t news;
	atomic_uint ended;
	unsigned int taken[];
} *shared;

static void on_ready(struct source source, unsigned int worker)
{
	struct cmf_request request;
	int conn;

	if (source.number == CONNECTION) {
		if (!filter_has_ended(source.fd))
			return;
		close(source.fd);
		if (++shared->ended == options.count)
			must(sem_post(&shared->news));
		return;
	}

	conn = cmf_take(source.fd, &request, CMF_CONN_NONBLOCK);
	if (conn == -EAGAIN)
		return;
	watch((struct source){ must_cmf(conn), CONNECTION }, EPOLLIN);
	filter_accept(conn, 0);
	shared->taken[worker]++;
}

static _Noreturn void work(unsigned int worker)
{
	struct cmf_listen_args args = filter_for(port_service(), 0);

	must(prctl(PR_SET_PDEATHSIG, SIGKILL));
	/* Each worker's own, where only 64 processes would get numbers that differ */
	start_made_up_qp_nums(SIDE_SERVER << 22 | worker << 12);
	args.flags = options.listeners > 1 ? CMF_LISTEN_SHARE : 0;
	watch((struct source){ must_cmf(cmf_listen(&args, O_NONBLOCK)), LISTENER }, EPOLLIN);
	must(sem_post(&shared->news));
	for (;;) {
		struct source ready[MAX_READY];
		int count = wait_for_sources(ready);

		for (int i = 0; i < count; i++)
			on_ready(ready[i], worker);
	}
}

/* The worker has said why. */
static void on_early_exit(int signal __attribute__((unused)))
{
	_exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	unsigned int fewest = UINT_MAX, most = 0;

	parse_options(argc, argv);
	shared = mmap(NULL, sizeof(*shared) + options.listeners * sizeof(*shared->taken),
		      PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	must(sem_init(&shared->news, true, 0));

	signal(SIGCHLD, on_early_exit);
	for (unsigned int worker = 0; worker < options.listeners; worker++) {
		if (!must(fork()))
			work(worker);
		must(sem_wait(&shared->news));
	}
	report_ready();
	must(sem_wait(&shared->news));

	for (unsigned int worker = 0; worker < options.listeners; worker++) {
		fewest = MIN(fewest, shared->taken[worker]);
		most = MAX(most, shared->taken[worker]);
	}
	report("fewest_taken", fewest);
	report("most_taken", most);
	return EXIT_SUCCESS;
}
