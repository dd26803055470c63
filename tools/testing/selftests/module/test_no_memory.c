// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: kernels=debug fabric=roce
/* A device that is added while memory runs out. */
#include "../stress/faults.h"
#include "module/members.h"

/* A service's record of the device, and its listen there */
#define ALLOCATIONS 2

TEST_FIXTURE(faults_set_up, faults_tear_down)

/* The negative errno that the service lists for the second device; -ENOENT if it lacks it */
static int second_devices_error(int listener, uint64_t service)
{
	struct cmf_device_info listed[2] = {};
	struct cmf_list_args args = list_args(service, listed, sizeof(*listed), 2);

	/* On a descriptor that is open already, since there may be no memory for another */
	ck_assert_int_eq(try_ioctl(listener, CMF_IOC_LIST_DEVICES, &args), 0);
	return args.count == 2 ? -(int)listed[1].error : -ENOENT;
}

/* Random failures spare a task that counts down to a fault, so all fail from the nth on. */
TEST_TIMEOUT(a_service_shows_the_device_that_it_lacked_memory_for_and_gets_it_later, 280)
{
	struct rxe_device device = plug_device();
	uint64_t service = unique_job_service();
	unsigned int nth = 0, shown = 0;
	int error;

	do {
		int listener, conn;

		unplug_device(&device);
		listener = listen_to_all(service);
		fail_outside_ioctls(100);
		run_shell("echo %u >/proc/self/fail-nth; exec rdma link add %s type rxe netdev %s",
			  ++nth, device.name, device.netdev);
		error = second_devices_error(listener, service);
		fail_outside_ioctls(0);
		device.index = device_index(device.name);

		/* Without memory for the device itself, the module has it for nobody. */
		if (try_listen(device_args(unique_job_service(), device.index)) != -ENODEV) {
			ck_assert_msg(!error || error == -ENOMEM, "fault %u gave %d", nth, error);
			shown += !!error;
			wait_until(!second_devices_error(listener, service));
			conn = connect_with(resolve_args(service, device.address), 0);
			establish(take(listener), conn);
		}
		close(listener);
	} while (error && shown < ALLOCATIONS);
	ck_assert_uint_eq(shown, ALLOCATIONS);
}
