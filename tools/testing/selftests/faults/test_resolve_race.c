// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Removes a device while rdma_cm is finding routes through it. rdma_cm itself does not
 * survive every order of those steps. CMF_REMOVALS sets how often.
 *
 * vm: cpus=2
 */
#include <stdatomic.h>
#include <sys/mman.h>

#include "support/selftest.h"

#define RESOLVERS	2
#define IN_FLIGHT	32

struct tally {
	atomic_uint resolved;
	atomic_uint failed;
	atomic_bool done;
};

static void count_outcome(struct tally *tally, int conn)
{
	struct cmf_event event;

	ck_assert_int_eq(cmf_event(conn, &event), 0);
	if (event.type == CMF_EVENT_RESOLVED)
		tally->resolved++;
	else if (event.type == CMF_EVENT_FAILED && event.last)
		tally->failed++;
	else
		ck_abort_msg("the first event was %s", cmf_event_name(event.type));
}

static _Noreturn void keep_resolving(struct tally *tally, const char *host)
{
	while (!tally->done) {
		int conns[IN_FLIGHT];

		for (int i = 0; i < IN_FLIGHT; i++) {
			struct cmf_resolve_args args = resolve_args(CMF_SERVICE_JOB, host);

			if (i % 2)
				args.source = args.destination;
			conns[i] = cmf_resolve(&args, 0);
			ck_assert_int_ge(conns[i], 0);
		}
		for (int i = 0; i < IN_FLIGHT; i++) {
			count_outcome(tally, conns[i]);
			close(conns[i]);
		}
	}
	_exit(EXIT_SUCCESS);
}

TEST_TIMEOUT(every_search_ends_although_its_device_goes, LONG_TIMEOUT)
{
	struct tally *tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct rxe_device device = plug_device();
	pid_t children[RESOLVERS];

	ck_assert_ptr_ne(tally, MAP_FAILED);
	for (int i = 0; i < RESOLVERS; i++) {
		children[i] = fork_child();
		if (!children[i])
			keep_resolving(tally, device.address);
	}

	for (unsigned int left = setting("CMF_REMOVALS", 1); left; left--) {
		tally->resolved = 0;
		wait_until(tally->resolved);
		unplug_device(&device);
		tally->failed = 0;
		wait_until(tally->failed);
		if (left > 1)
			replug_device(&device);
	}

	tally->done = true;
	for (int i = 0; i < RESOLVERS; i++)
		expect_success(children[i]);
}
