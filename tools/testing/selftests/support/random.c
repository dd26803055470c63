// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "selftest.h"

static _Thread_local unsigned short state[3];

unsigned int run_seed(void)
{
	return setting("CMF_SEED", 1);
}

void start_random(unsigned int stream)
{
	/* The multiplier spreads neighbouring seeds and streams far apart. */
	uint64_t mixed = ((uint64_t)run_seed() << 32 | stream) * 0x9e3779b97f4a7c15ULL;

	state[0] = mixed >> 16;
	state[1] = mixed >> 32;
	state[2] = mixed >> 48;
}

unsigned int random_below(unsigned int limit)
{
	return (uint64_t)nrand48(state) * limit >> 31;
}

bool one_in(unsigned int count)
{
	return !random_below(count);
}

void random_bytes(void *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		((uint8_t *)bytes)[i] = random_below(UINT8_MAX + 1);
}
