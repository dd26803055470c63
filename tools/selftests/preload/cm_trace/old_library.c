// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Scenario: librdmacm has older commands for kernels without AF_IB. It uses them
 * here because this program's own write() fails the library's probe.
 */
#include <dlfcn.h>
#include <rdma/rdma_cma_abi.h>

#include "trace.h"

static bool fail_probe;

ssize_t write(int fd, const void *buffer, size_t length)
{
	const struct ucma_abi_bind *bind = buffer;
	typeof(write) *next = dlsym(RTLD_NEXT, "write");

	if (fail_probe && length == sizeof(*bind) && bind->cmd == UCMA_CMD_BIND) {
		puts("the probe for AF_IB fails");
		errno = ENOSYS;
		return -1;
	}
	return next(fd, buffer, length);
}

SCENARIO(old_commands)
{
	struct pair pair;

	fail_probe = true;
	pair = request_pair(new_listener(new_channel()));
	show_route(pair.server);
	establish(pair);
}
