// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* This host's RDMA devices, as they were when first asked for, or when a later one was. */
#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>

#include "command.h"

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

/* Returns its index if the host has exactly one device, or else -1. */
int only_device(void)
{
	return has_devices() && !devices[1] ? ibv_get_device_index(devices[0]) : -1;
}

/* Whether it is IPoIB, or a RoCE port has a GID for it. @label is its name, and any ":alias". */
static bool is_rdma_interface(const char *label)
{
	int len = (int)strcspn(label, ":");
	char path[PATH_MAX], name[IF_NAMESIZE + 1];
	bool found = false;
	glob_t tables;

	snprintf(path, sizeof(path), "/sys/class/net/%.*s/pkey", len, label);
	if (!access(path, F_OK) ||
	    glob("/sys/class/infiniband/*/ports/*/gid_attrs/ndevs", 0, NULL, &tables))
		return true;
	/* An unused entry can be opened, but not read. */
	for (size_t i = 0; i < tables.gl_pathc; i++) {
		for (int index = 0, fd = 0; !found && fd >= 0; index++) {
			snprintf(path, sizeof(path), "%s/%d", tables.gl_pathv[i], index);
			fd = open(path, O_RDONLY | O_CLOEXEC);
			found = fd >= 0 && read(fd, name, sizeof(name)) == len + 1 &&
				!strncmp(name, label, len);
			if (fd >= 0)
				close(fd);
		}
	}
	globfree(&tables);
	return found;
}

/* Whether an RDMA interface has an address in this network. If in doubt, it has. */
bool host_has_address(const struct cmf_address *network, unsigned int bits)
{
	struct cmf_filter wanted = {};
	struct ifaddrs *all;
	bool found = false;

	if (!bits || cmf_filter_add_address(&wanted, CMF_SIDE_LOCAL, network, bits) ||
	    getifaddrs(&all))
		return true;
	for (const struct ifaddrs *each = all; each && !found; each = each->ifa_next) {
		struct cmf_filter own = {};
		struct cmf_address address;

		found = each->ifa_addr && !cmf_address_from_sockaddr(&address, each->ifa_addr) &&
			(!network->scope_id || network->scope_id == address.scope_id) &&
			!cmf_filter_add_address(&own, CMF_SIDE_LOCAL, &address, bits) &&
			!memcmp(&own, &wanted, sizeof(own)) && is_rdma_interface(each->ifa_name);
	}
	freeifaddrs(all);
	return found;
}

/* From sysfs, since opening a device is costly, and a holder need not be allowed to. */
static bool has_device_port(const struct ibv_device *device, unsigned int port_num)
{
	char path[sizeof(device->ibdev_path) + sizeof("/ports/4294967295")];

	snprintf(path, sizeof(path), "%s/ports/%u", device->ibdev_path, port_num);
	return !access(path, F_OK);
}

static const char *known_name(uint32_t index)
{
	for (struct ibv_device **entry = local_devices(); *entry; entry++)
		if ((uint32_t)ibv_get_device_index(*entry) == index)
			return ibv_get_device_name(*entry);
	return NULL;
}

/* Lasts until the next call */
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
static void check_device_is_awaited(const struct cmf_place *place)
{
	struct cmf_listen_args args = {
		.flags = CMF_LISTEN_ASSIGN,
		.filter.flags = CMF_FILTER_DEVICE,
		.place = *place,
	};
	const char *name = place->device_name;
	int fd = cmf_hold(&args);

	if (fd >= 0) {
		close(fd);
		return;
	}
	if (fd == -ENOPROTOOPT)
		fail("%s", error_text(fd));
	if (fd == -EINVAL)
		fail("--dev '%s': the device has no port %u", name, place->port_num);
	if (!has_devices())
		fail("--dev '%s': there is no RDMA device yet; see 'rdma link'", name);
	fail("--dev '%s': no RDMA device has that name; 'rdma link' lists them, such as %s",
	     name, ibv_get_device_name(local_devices()[0]));
}

/* Narrows the filter and place of @args to a device, which may be absent, and any port of it. */
void set_device(struct cmf_listen_args *args, const char *name, uint8_t port_num)
{
	struct ibv_device **device = local_devices();

	while (*device && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	args->filter.flags |= CMF_FILTER_DEVICE;

	/* An index stays with a device that is renamed, so a name is only for an absent one. */
	if (!*device) {
		snprintf(args->place.device_name, sizeof(args->place.device_name), "%s", name);
		args->place.port_num = port_num;
		check_device_is_awaited(&args->place);
		return;
	}
	if (port_num && !has_device_port(*device, port_num))
		fail("--dev '%s': the device has no port %u; see 'rdma link'", name, port_num);
	args->filter.device = ibv_get_device_index(*device);
	/* A device's only port is the device. */
	if (has_device_port(*device, 2))
		args->place.port_num = port_num;
}
