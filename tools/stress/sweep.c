// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "../selftests/support/selftest.h"
#include "sweep.h"

unsigned int sweep_position;

void sweep(void (*trial)(void))
{
	unsigned int before = faults_injected();

	sweep_position = 0;
	do {
		ck_assert_uint_lt(++sweep_position, MAX_TRIALS);
		trial();
	} while (faults_injected() - before == sweep_position);

	ck_assert_msg(sweep_position > 1, "no fault was injected");
	printf("# %u faults\n", sweep_position - 1);
}

bool failed_cleanly(int result)
{
	ck_assert_msg(result >= 0 || result == -ENOMEM || result == -EFAULT,
		      "fault %u gave: %s", sweep_position, strerror(-result));
	return result < 0;
}
