// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios: children and signals. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "trace.h"

SCENARIO(fork)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair pair = request_pair(listener);
	struct rdma_cm_event *event;
	pid_t child;
	int status;

	child = fork();
	if (!child) {
		SHOW(rdma_get_cm_event(listener->channel, &event));
		rdma_destroy_event_channel(listener->channel);
		_exit(0);
	}
	reap(child);

	/* Python starts its subprocesses like this. */
	child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (!child)
		_exit(close_range(3, ~0U, 0)); /* NOLINT(clang-analyzer-unix.Vfork) */
	reap(child);
	establish(pair);

	/* A child that lingers keeps nothing alive that the parent destroys. */
	child = fork();
	if (!child)
		_exit(raise(SIGSTOP));
	REQUIRE(waitpid(child, &status, WUNTRACED) == child);
	SHOW(rdma_destroy_id(pair.server));
	expect(pair.client->channel, RDMA_CM_EVENT_DISCONNECTED);
	SHOW(rdma_destroy_id(listener));
	connect_pair(new_listener(new_channel()));
	kill(child, SIGCONT);
	reap(child);
}

/* The parent has used librdmacm already. The test reads until the daemon has ended. */
SCENARIO(daemon)
{
	new_channel();
	REQUIRE(!daemon(0, 1));
	REQUIRE(!clearenv());
	connect_pair(new_listener(new_channel()));
}

static _Atomic int handled;
static pthread_t main_thread;

static void count_signal(int number __attribute__((unused)))
{
	handled++;
}

static void handle(int number, int flags)
{
	struct sigaction action = { .sa_handler = count_signal, .sa_flags = flags };

	REQUIRE(!sigaction(number, &action, NULL));
}

static void stop_and_continue(void)
{
	pid_t parent = getpid(), child = fork();

	if (child) {
		reap(child);
		return;
	}
	kill(parent, SIGSTOP);
	wait_for_state(parent, STOPPED);
	_exit(kill(parent, SIGCONT));
}

/* Send the waiting thread a signal, and after that a request. */
static void *disturb(void *argument)
{
	int number = *(int *)argument, before = handled;

	wait_for_state(getpid(), ASLEEP);
	if (number == SIGSTOP) {
		stop_and_continue();
	} else {
		pthread_kill(main_thread, number);
		while (handled == before)
			usleep(1000);
	}
	wait_for_state(getpid(), ASLEEP);
	return send_request(new_channel(), NULL);
}

static void wait_through(struct rdma_event_channel *channel, int number, int expected_error)
{
	struct rdma_cm_event *event;
	pthread_t thread;
	int error;

	REQUIRE(!pthread_create(&thread, NULL, disturb, &number));
	error = rdma_get_cm_event(channel, &event) ? errno : 0;
	REQUIRE(!pthread_join(thread, NULL));
	printf("%s: %s\n", strsignal(number), strerror(error));
	REQUIRE(error == expected_error);
	if (error)
		REQUIRE(!rdma_get_cm_event(channel, &event));
	rdma_ack_cm_event(event);
}

SCENARIO(signals)
{
	struct rdma_event_channel *channel = new_listener(new_channel())->channel;

	main_thread = pthread_self();
	wait_through(channel, SIGSTOP, 0);
	handle(SIGUSR1, SA_RESTART);
	wait_through(channel, SIGUSR1, 0);
	handle(SIGUSR1, 0);
	wait_through(channel, SIGUSR1, EINTR);
	wait_through(channel, SIGSTOP, 0);

	signal(SIGUSR2, count_signal);
	wait_through(channel, SIGUSR2, 0);
	wait_through(channel, SIGUSR1, EINTR);
	handle(SIGUSR1, SA_RESETHAND);
	wait_through(channel, SIGUSR1, EINTR);
}
