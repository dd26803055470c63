// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How long a service remembers removals. It takes too many for test_devices' debug kernel. */
// vm: timeout=600
#include "../support/selftest.h"

#define KEPT		16
#define KEPT_MS		60000

static void expect_removal(int listener, uint32_t device)
{
	struct cmf_request request;

	ck_assert_int_eq(cmf_take(listener, &request, 0), -ENODEV);
	ck_assert_uint_eq(request.route.device, device);
}

TEST_TIMEOUT(only_old_removals_beyond_the_latest_are_forgotten, 0)
{
	uint64_t service = unique_port_service();
	int early = listen_to_rank(service, 1), late = listen_to_rank(service, 2);
	struct rxe_device device = plug_device();
	int64_t began_ms = now_ms(), ended_ms;
	struct cmf_request request;
	uint32_t removed[KEPT + 2];

	for (unsigned int i = 0; i <= KEPT; i++) {
		removed[i] = device.index;
		unplug_device(&device);
		replug_device(&device);
	}
	ended_ms = now_ms();
	if (ended_ms - began_ms < KEPT_MS)
		expect_removal(early, removed[0]);

	set_module_parameter("deadline", 1);
	wait_until(now_ms() > ended_ms + 1000);
	removed[KEPT + 1] = device.index;
	unplug_device(&device);
	for (unsigned int i = 2; i < ARRAY_SIZE(removed); i++)
		expect_removal(late, removed[i]);
	ck_assert_int_eq(cmf_take(late, &request, 0), -EAGAIN);
}
