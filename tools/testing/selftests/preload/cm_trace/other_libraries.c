// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios that play an older or a newer librdmacm, with this program's own write(). */
#include <dlfcn.h>
#include <rdma/rdma_cma_abi.h>

#include "trace.h"

#define CMD_WRITE_CM_EVENT	24
#define EVENT_USER		18

static bool fail_probe;
static _Atomic uint32_t accepted_handle;

ssize_t write(int fd, const void *buffer, size_t length)
{
	const struct ucma_abi_accept *accept = buffer;
	const struct ucma_abi_bind *bind = buffer;
	typeof(write) *next = dlsym(RTLD_NEXT, "write");

	if (fail_probe && length == sizeof(*bind) && bind->cmd == UCMA_CMD_BIND) {
		puts("the probe for AF_IB fails");
		errno = ENOSYS;
		return -1;
	}
	/* A client confirms with the same command, but without parameters. */
	if (length == sizeof(*accept) && accept->cmd == UCMA_CMD_ACCEPT && accept->conn_param.valid)
		accepted_handle = accept->id;
	return next(fd, buffer, length);
}

/* librdmacm has older commands for kernels that fail its probe for AF_IB. */
SCENARIO(old_commands)
{
	struct pair pair;

	fail_probe = true;
	pair = request_pair(new_listener(new_channel()));
	show_route(pair.server);
	establish(pair);
}

/* What rdma_write_cm_event() does, for the id that was accepted last. */
static int write_event(struct rdma_cm_id *id, uint32_t type, uint32_t argument)
{
	struct {
		uint32_t cmd;
		uint16_t in, out;
		uint32_t id, reserved, event, status;
		uint32_t argument[96];
	} command = {
		CMD_WRITE_CM_EVENT, sizeof(command) - sizeof(struct ucma_abi_cmd_hdr), 0,
		accepted_handle, 0, type, 5, { argument },
	};

	return write(id->channel->fd, &command, sizeof(command)) < 0 ? -1 : 0;
}

SCENARIO(user_events)
{
	struct rdma_cm_id *server = connect_pair(new_listener(new_channel())).server;
	struct rdma_event_channel *channel = new_channel();

	SHOW(write_event(server, RDMA_CM_EVENT_ESTABLISHED, 0));
	if (write_event(server, EVENT_USER, 0x11)) {
		printf("the kernel has no such command: %s\n", strerror(errno));
		return;
	}
	REQUIRE(!write_event(server, EVENT_USER, 0x22));
	REQUIRE(expect(server->channel, EVENT_USER) == server);
	/* The second moves with the id, and the third ends with it. */
	REQUIRE(!rdma_migrate_id(server, channel));
	REQUIRE(expect(server->channel, EVENT_USER) == server);
	REQUIRE(!write_event(server, EVENT_USER, 0x33));
	SHOW(rdma_destroy_id(server));
	REQUIRE(!readable(channel->fd, 0));
}
