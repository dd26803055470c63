// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <limits.h>
#include <stdio.h>

#include "libc.h"
#include "link_layer.h"

/* Returns the first letter of "Ethernet" or "InfiniBand", or 0 if the device has gone. */
static char read_link_layer(int fd, const struct cmf_route *route)
{
	struct cmf_cursor cursor = { .position = route->device };
	struct cmf_device_info device;
	char path[PATH_MAX], letter;
	int file;

	if (cmf_list_devices(fd, route->service_id, &cursor, &device, 1) != 1 ||
	    device.device != route->device)
		return 0;
	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/%u/link_layer", device.name,
		 route->port_num);
	file = libc(open)(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return 0;
	if (read(file, &letter, 1) != 1)
		letter = 0;
	libc(close)(file);
	return letter;
}

/* Addresses cannot tell: IPoIB's link-local one may be the GID, as all of RoCE's are. */
bool is_roce(int fd, const struct cmf_route *route)
{
	static uint32_t device, port_num;
	static char known;

	if (!known || device != route->device || port_num != route->port_num) {
		known = read_link_layer(fd, route);
		device = route->device;
		port_num = route->port_num;
	}
	return known == 'E';
}
