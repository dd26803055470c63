// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A preload that prints each event which a program gets from librdmacm. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	typeof(rdma_get_cm_event) *next = dlsym(RTLD_NEXT, "rdma_get_cm_event");
	int ret = next(channel, event);

	if (!ret)
		dprintf(STDERR_FILENO, "logged %s status=%d\n", rdma_event_str((*event)->event),
			(*event)->status);
	return ret;
}
