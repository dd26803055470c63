// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>

#include "address_kind.h"
#include "descriptor.h"
#include "error_text.h"
#include "job_port.h"
#include "job_space.h"
#include "libc.h"
#include "listener.h"
#include "message.h"
#include "names.h"
#include "settings.h"

/* Linux's default range */
#define FIRST_FREE_PORT	32768
#define FREE_PORTS	28232

static struct job_port *newest_source_port;
static void *source_leases;

/* A conflict is the program's to report. Anything else it could not explain. */
static int enrol(struct cmf_listen_args *args)
{
	static int last_error;
	int fd;

	args->service_id = settings_job()->service_id;
	do {
		fd = cmf_listen(args, O_NONBLOCK);
	} while (descriptor_retry(fd));
	if (fd < 0 && fd != -EEXIST && fd != -ENOTUNIQ && fd != last_error) {
		warning("cannot join %s: %s", describe_service(args->service_id),
			job_error_text(fd));
		last_error = fd;
	}
	return descriptor_move_aside(fd);
}

static bool is_wildcard_bind(uint64_t service_id, uint32_t member)
{
	struct cmf_cursor cursor = { .position = member };
	struct cmf_member_info other;
	struct cmf_address address;
	int fd = cmf_open(0), found;

	if (fd < 0)
		return false;
	found = cmf_list_members(fd, service_id, &cursor, &other, 1);
	libc(close)(fd);
	return found == 1 && job_filter_role(&other.filter, &address) && is_wildcard(&address);
}

/*
 * Those who reuse an address may all bind it, until one listens. A bind and a listen each join
 * first and then count the other kind, so of two that race at least one sees the other.
 * Returns @fd, or closes it if more than @allowed have @role.
 */
static int unless_crowded(int fd, enum job_role role, const struct cmf_address *address,
			  bool one_family, int allowed)
{
	struct cmf_filter filter = job_filter(role, address, one_family);
	struct cmf_member_info page[16];
	struct cmf_cursor cursor = {};
	int found;

	while ((found = cmf_list_members(fd, settings_job()->service_id, &cursor, page, 16)) > 0)
		for (int i = 0; i < found; i++)
			allowed -= !memcmp(&page[i].filter, &filter, sizeof(filter));
	if (!found && allowed >= 0)
		return fd;
	libc(close)(fd);
	return found ?: is_wildcard(address) ? -EADDRNOTAVAIL : -EADDRINUSE;
}

/* Of two binds that conflict, rdma_cm says -EADDRNOTAVAIL if either is a wildcard. */
static int claim(const struct cmf_address *address, bool one_family, bool reuse)
{
	struct cmf_listen_args args = {
		.flags = reuse ? CMF_LISTEN_SHARE : 0,
		.filter = job_filter(JOB_BOUND, address, one_family),
		.backlog = 1,
	};
	int fd = enrol(&args);

	if (fd >= 0)
		return reuse ? unless_crowded(fd, JOB_LISTENING, address, one_family, 0) : fd;
	if (fd != -EEXIST && fd != -ENOTUNIQ)
		return listen_error(fd);
	if (is_wildcard(address) || is_wildcard_bind(args.service_id, args.member))
		return -EADDRNOTAVAIL;
	return -EADDRINUSE;
}

static int claim_any(struct cmf_address *address, bool one_family)
{
	unsigned int start = 0;

	if (getrandom(&start, sizeof(start), 0) < 0)
		return -errno;
	for (unsigned int i = 0; i < FREE_PORTS; i++) {
		uint16_t port = FIRST_FREE_PORT + (start % FREE_PORTS + i) % FREE_PORTS;
		int fd;

		if (settings_host_port(port))
			continue;
		address->port = htons(port);
		fd = claim(address, one_family, false);
		if (fd != -EADDRINUSE && fd != -EADDRNOTAVAIL)
			return fd;
	}
	return -EADDRNOTAVAIL;
}

int lease_bind(struct lease *lease, struct cmf_address *address, bool one_family, bool reuse)
{
	struct job_port *port = calloc(1, sizeof(*port));
	struct cmf_address claimed = *address;
	int fd;

	if (!port)
		return -ENOMEM;
	if (binds_everywhere(address))
		claimed = (struct cmf_address){ .family = address->family, .port = address->port };

	fd = claimed.port ? claim(&claimed, one_family, reuse) : claim_any(&claimed, one_family);
	if (fd < 0) {
		free(port);
		return fd;
	}
	*port = (struct job_port){ .fd = fd, .number = claimed.port, .leases = 1 };
	port->shared = reuse && address->port;
	*lease = (struct lease){ .port = port };
	address->port = claimed.port;
	return 0;
}

static int compare_leases(const void *left, const void *right)
{
	const struct lease *a = left, *b = right;

	return (a->port->number - b->port->number) ?:
	       memcmp(&a->destination, &b->destination, sizeof(a->destination));
}

/* As in rdma_cm, connections share a port if their destinations differ. */
int lease_source_port(struct lease *lease, const struct cmf_address *destination)
{
	struct lease wanted = { newest_source_port, *destination };

	if (wanted.port && !tfind(&wanted, &source_leases, compare_leases)) {
		wanted.port->leases++;
	} else {
		struct cmf_address anywhere = { .family = AF_INET6 };
		int ret = lease_bind(&wanted, &anywhere, false, false);

		if (ret)
			return ret;
		wanted.destination = *destination;
		newest_source_port = wanted.port;
	}

	*lease = wanted;
	if (tsearch(lease, &source_leases, compare_leases))
		return 0;
	lease_end(lease);
	return -ENOMEM;
}

void lease_end(struct lease *lease)
{
	struct job_port *port = lease->port;

	if (!port)
		return;
	if (lease->destination.family)
		tdelete(lease, &source_leases, compare_leases);
	*lease = (struct lease){};
	if (--port->leases)
		return;

	if (port == newest_source_port)
		newest_source_port = NULL;
	libc(close)(port->fd);
	free(port);
}

int lease_listen(const struct lease *lease, const struct cmf_address *address, bool one_family,
		 uint32_t backlog)
{
	struct cmf_listen_args args = { .backlog = MIN(backlog, CMF_DEFAULT_BACKLOG) };
	struct cmf_address wanted = *address;
	int fd;

	if (binds_everywhere(address))
		wanted = (struct cmf_address){ .family = address->family, .port = address->port };
	args.filter = job_filter(JOB_LISTENING, &wanted, one_family);
	cmf_place_add_address(&args.place, &wanted);
	fd = enrol(&args);
	if (fd < 0)
		return listen_error(fd);
	return lease->port->shared ? unless_crowded(fd, JOB_BOUND, &wanted, one_family, 1) : fd;
}
