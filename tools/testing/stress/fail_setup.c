// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Like test_fail_nth, for adding a device and loading the module. Each trial takes
 * seconds on the debug kernel, so only "make stress" runs these.
 */
#include "faults.h"

#define SWEEP_SECONDS 1200

TEST_FIXTURE(faults_set_up, faults_tear_down);

static struct rxe_device plugged;
static uint64_t service;

/* The count of fail-nth outlives exec. */
static void plug_trial(void)
{
	int listener = listen_to_all(service);
	pid_t child = fork_child();

	if (!child) {
		fail_nth(sweep_position);
		execlp("rdma", "rdma", "link", "add", plugged.name, "type", "rxe", "netdev",
		       plugged.netdev, NULL);
		_exit(EXIT_FAILURE);
	}
	expect_success(child);

	close(connect_and_queue(service, 0));
	unplug_device(&plugged);
	close(listener);
}

TEST_TIMEOUT(plug_a_device, SWEEP_SECONDS)
{
	service = unique_job_service();
	plugged = plug_device();
	unplug_device(&plugged);
	sweep(plug_trial);
}

static void load_trial(void)
{
	if (!failed_cleanly(with_fault(load_module())))
		unload_module();
	ck_assert_int_eq(cmf_open(0), -ENXIO);
}

TEST_TIMEOUT(load_the_module, SWEEP_SECONDS)
{
	/* When this fails, SLUB leaks the name of the cache. */
	spare_kernel_function("sysfs_slab_add");
	unload_module();
	sweep(load_trial);
	ck_assert_int_eq(load_module(), 0);
	link_at(STAGE_ESTABLISHED);
}
