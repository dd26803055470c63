/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Seeded choices. */
#ifndef STRESS_CHANCE_H
#define STRESS_CHANCE_H

#include <stdbool.h>
#include <stddef.h>

#include "../selftests/support/selftest.h"
#include "../selftests/support/setting.h"

/* CMF_SEED, or 1 */
unsigned int run_seed(void);

/* Each thread has its own sequence, given by the run's seed and @stream. */
void start_random(unsigned int stream);
unsigned int random_below(unsigned int limit);
bool one_in(unsigned int count);
void random_bytes(void *bytes, size_t len);

#define random_element(array)					\
	(*({							\
		typeof(array) *whole = &(array);		\
								\
		&(*whole)[random_below(ARRAY_SIZE(*whole))];	\
	}))

#endif
