// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "devices.h"
#include "message.h"

static struct ibv_device **devices;

/* Ends with NULL */
static struct ibv_device **local_devices(void)
{
	static struct ibv_device *none[1];

	if (!devices)
		devices = ibv_get_device_list(NULL);
	return devices ? devices : none;
}

bool has_devices(void)
{
	return local_devices()[0];
}

void warn_about_no_device(void)
{
	if (has_devices())
		warning("no RDMA device has an address for it here yet, so no request can arrive");
	else
		warning("there is no RDMA device yet, so no request can arrive; %s",
			"'rdma link add rxe0 type rxe netdev NAME' makes one in software");
}

struct ibv_device *find_device_by_name(const char *name)
{
	struct ibv_device **entry = local_devices();

	while (*entry && strcmp(ibv_get_device_name(*entry), name) != 0)
		entry++;
	return *entry;
}

/* From sysfs, since opening a device is costly, and a holder need not be allowed to. */
bool device_has_port(const struct ibv_device *device, unsigned int port)
{
	char path[sizeof(device->ibdev_path) + sizeof("/ports/4294967295")];

	snprintf(path, sizeof(path), "%s/ports/%u", device->ibdev_path, port);
	return !access(path, F_OK);
}

static const char *known_name(uint32_t index)
{
	for (struct ibv_device **entry = local_devices(); *entry; entry++)
		if ((uint32_t)ibv_get_device_index(*entry) == index)
			return ibv_get_device_name(*entry);
	return NULL;
}

const char *device_name(uint32_t index)
{
	static char name[sizeof("#4294967295")];
	static int64_t missing = -1;

	/* A monitor meets devices that are younger than itself. */
	if (!known_name(index) && index != missing && devices) {
		ibv_free_device_list(devices);
		devices = NULL;
	}
	if (known_name(index))
		return known_name(index);

	/* It has been removed. */
	missing = index;
	snprintf(name, sizeof(name), "#%u", index);
	return name;
}

/* Only the module knows, and it tells by taking the name for a service that nobody can find. */
void check_device_is_awaited(const struct cmf_place *place)
{
	struct cmf_listen_args args = {
		.flags = CMF_LISTEN_ASSIGN,
		.filter.flags = CMF_FILTER_DEVICE,
		.place.port_num = place->port_num,
	};
	const char *name = memcpy(args.place.device_name, place->device_name,
				  sizeof(place->device_name));
	int fd = cmf_hold(&args);

	if (fd >= 0) {
		close(fd);
		return;
	}
	if (fd == -EINVAL)
		fail("--dev '%s': the device has no port %u", name, place->port_num);
	if (!has_devices())
		fail("--dev '%s': there is no RDMA device yet; see 'rdma link'", name);
	fail("--dev '%s': no RDMA device has that name; 'rdma link' lists them, such as %s",
	     name, ibv_get_device_name(local_devices()[0]));
}
