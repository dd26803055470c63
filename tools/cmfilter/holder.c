// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <poll.h>

#include "error_text.h"
#include "holder.h"
#include "holders.h"
#include "message.h"
#include "names.h"

/* A server may start while requests are parked, and nothing announces that here. */
#define LOOK_AGAIN_MS 1000

struct cmf_member_info holder_describe(const struct holder *holder)
{
	struct cmf_cursor cursor = { .position = holder->args.member };
	uint64_t service_id = holder->args.service_id;
	struct cmf_member_info own;
	int ret = cmf_list_members(holder->fd, service_id, &cursor, &own, 1);

	/* It has joined through a group, whose right has ended since. */
	if (ret != 1)
		own = (struct cmf_member_info){ .member = holder->args.member };
	return own;
}

void holder_pause(const struct holder *holder)
{
	struct cmf_member_info own = holder_describe(holder);
	uint64_t service_id = holder->args.service_id;
	int ret = cmf_pause(holder->fd, service_id, own.member, own.queue, 0);

	if (ret)
		fail("cannot pause %s: %s", describe_service(service_id), error_text(ret));
}

void holder_watch_until(struct holder *holder, int fd)
{
	struct pollfd waits[] = { { fd, POLLIN, 0 }, { holder->fd, POLLIN, 0 } };

	while (!waits[0].revents) {
		if (poll(waits, 1 + holder->may_warn, -1) <= 0 || waits[0].revents)
			continue;
		holder->may_warn = !warn_about_shadowing(holder->fd, &holder->args);
		poll(waits, 1, LOOK_AGAIN_MS);
	}
}
