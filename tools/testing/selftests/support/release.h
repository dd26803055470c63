/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* For the faults of Linux 5.10's own rdma_cm and rxe, which a test must go around. */
#ifndef SELFTESTS_RELEASE_H
#define SELFTESTS_RELEASE_H

#include <stdbool.h>
#include <string.h>
#include <sys/utsname.h>

static inline bool on_linux_5_10(void)
{
	struct utsname kernel;

	return !uname(&kernel) && !strncmp(kernel.release, "5.10.", strlen("5.10."));
}

#endif
