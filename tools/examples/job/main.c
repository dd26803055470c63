// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * One rank of a parallel job: it wires the mesh, runs an all-reduce, forks a
 * helper, receives a broadcast and runs another all-reduce, all from one epoll
 * loop. See Documentation/native-jobs.rst, and read mesh.c first.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allreduce.h"
#include "broadcast.h"
#include "options.h"

/* Older C libraries do not know the number. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* Standard streams, the listener, verbs, rdma_cm, timers and the helper */
#define SPARE_DESCRIPTORS 32

enum phase {
	PHASE_WIRING,
	PHASE_FIRST_SUM,
	PHASE_HELPER,
	PHASE_BROADCAST,
	PHASE_SECOND_SUM,
	PHASE_GOODBYE,
	PHASE_DONE,
};

static const char *const awaited[] = {
	[PHASE_WIRING] = "the mesh",
	[PHASE_FIRST_SUM] = "the first all-reduce",
	[PHASE_HELPER] = "the helper",
	[PHASE_BROADCAST] = "the broadcast",
	[PHASE_SECOND_SUM] = "the second all-reduce",
	[PHASE_GOODBYE] = "the links to close",
};

struct rank {
	struct options options;
	struct job job;
	struct mesh mesh;
	struct broadcast cast;
	struct allreduce reduce;
	enum phase phase;
	uint64_t factor;	/* of the all-reduce in progress */
	int deadline;		/* a timerfd */
	int helper;		/* a pidfd while the helper runs, otherwise -1 */
	pid_t helper_pid;
};

/*
 * This needs no preparation. Every descriptor is close-on-exec, and the kernel
 * gives the child its own copy of registered memory.
 */
static void start_helper(struct rank *self)
{
	char *const *argv = self->options.helper;
	pid_t pid = fork();

	if (pid < 0)
		check(&self->job, errno, "fork");
	if (pid == 0) {
		execvp(argv[0], argv);
		say(&self->job, "cannot run %s: %s", argv[0], strerror(errno));
		_exit(127);
	}

	self->helper_pid = pid;
	self->helper = (int)syscall(SYS_pidfd_open, pid, 0);
	if (self->helper < 0)
		check(&self->job, errno, "watch the helper");
	watch(&self->job, self->helper, SOURCE_HELPER, 0);
}

static void reap_helper(struct rank *self)
{
	siginfo_t info = {};

	if (waitid(P_PID, self->helper_pid, &info, WEXITED))
		check(&self->job, errno, "wait for the helper");
	if (info.si_code != CLD_EXITED || info.si_status)
		fail(&self->job, "the helper failed");
	unwatch_and_close(&self->job, self->helper);
	self->helper = -1;
}

/* Rank r adds (r + 1) * factor, so that everybody can check the sum. */
static void start_sum(struct rank *self, uint64_t factor)
{
	self->factor = factor;
	allreduce_start(&self->reduce, &self->mesh, (self->job.rank + 1) * factor);
}

static bool sum_is_complete(struct rank *self)
{
	uint64_t size = self->job.size, expected = size * (size + 1) / 2 * self->factor;

	if (!allreduce_advance(&self->reduce, &self->mesh))
		return false;
	if (self->reduce.sum != expected)
		fail(&self->job, "the all-reduce gave %" PRIu64 ", not %" PRIu64,
		     self->reduce.sum, expected);
	say(&self->job, "all-reduce: %" PRIu64, self->reduce.sum);
	return true;
}

/* If the current phase is over, starts the next and returns true. */
static bool finish_phase(struct rank *self)
{
	switch (self->phase) {
	case PHASE_WIRING:
		if (mesh_missing_link(&self->mesh))
			return false;
		say(&self->job, "wired to %u of %u ranks", self->mesh.link_count, self->job.size);
		start_sum(self, 1);
		return true;
	case PHASE_FIRST_SUM:
		if (!sum_is_complete(self))
			return false;
		start_helper(self);
		return true;
	case PHASE_HELPER:
		return self->helper < 0;
	case PHASE_BROADCAST:
		if (self->options.broadcast && !self->cast.known)
			return false;
		start_sum(self, self->options.broadcast ? self->cast.value : self->options.value);
		return true;
	case PHASE_SECOND_SUM:
		return sum_is_complete(self);
	case PHASE_GOODBYE:
		return mesh_finish(&self->mesh);
	default:
		return false;
	}
}

static void start_deadline(struct rank *self)
{
	struct itimerspec when = { .it_value.tv_sec = self->job.timeout_ms / 1000 };

	self->deadline = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (self->deadline < 0 || timerfd_settime(self->deadline, 0, &when, NULL))
		check(&self->job, errno, "start a timer");
	watch(&self->job, self->deadline, SOURCE_DEADLINE, 0);
}

static void give_up(const struct rank *self)
{
	const struct link *missing = mesh_missing_link(&self->mesh);

	if (missing)
		fail(&self->job, "timed out waiting for rank %u", missing->peer);
	fail(&self->job, "timed out waiting for %s", awaited[self->phase]);
}

static void handle(struct rank *self, struct source source)
{
	switch (source.kind) {
	case SOURCE_DEADLINE:
		give_up(self);
		break;
	case SOURCE_HELPER:
		reap_helper(self);
		break;
	case SOURCE_BROADCAST_JOIN:
	case SOURCE_BROADCAST_DATA:
		broadcast_handle(&self->cast, source);
		break;
	default:
		mesh_handle(&self->mesh, source);
		break;
	}
}

static void run(struct rank *self)
{
	while (self->phase != PHASE_DONE) {
		struct source ready[MAX_READY];
		int count;

		if (finish_phase(self)) {
			self->phase++;
			continue;
		}
		count = wait_for_sources(&self->job, ready);
		for (int i = 0; i < count; i++)
			handle(self, ready[i]);
	}
}

int main(int argc, char **argv)
{
	static struct rank self = { .helper = -1 };
	struct job *job = &self.job;

	parse_options(argc, argv, &self.options, job);
	job_identify(job, self.options.job_name);
	job_place_ranks(job, self.options.hosts);
	mesh_plan(&self.mesh, job);
	job_reserve_descriptors(job, self.mesh.link_count + SPARE_DESCRIPTORS);

	loop_start(job);
	start_deadline(&self);
	mesh_start(&self.mesh);
	say(job, "listening: job %u, step %u, process %d", job->number, job->step, getpid());
	if (self.options.broadcast)
		broadcast_start(&self.cast, job, self.options.value);

	run(&self);
	say(job, "done");
	return EXIT_SUCCESS;
}
