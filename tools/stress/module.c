// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <limits.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "../selftests/support/selftest.h"
#include "module.h"

const char *module_file(void)
{
	static char path[PATH_MAX];
	struct utsname kernel;

	ck_assert_int_eq(uname(&kernel), 0);
	snprintf(path, sizeof(path), "%s/module/%s/drivers/infiniband/cm_filter/ib_cm_filter.ko",
		 getenv("CMF_BUILD"), kernel.release);
	return path;
}

int load_module(void)
{
	int file = open(module_file(), O_RDONLY | O_CLOEXEC);
	int result;

	ck_assert_msg(file >= 0, "cannot open %s: %m", module_file());
	result = syscall(SYS_finit_module, file, "", 0) ? -errno : 0;
	close(file);
	return result;
}

void unload_module(void)
{
	wait_until(!syscall(SYS_delete_module, "ib_cm_filter", O_NONBLOCK));
}
