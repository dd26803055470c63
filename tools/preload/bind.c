// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Binding stays with rdma_cm, which checks the address and the privilege, names
 * the device and reports its removal. With address reuse, any number of ids can
 * be bound to one port as long as none of them really listens.
 */
#include <string.h>

#include "preload.h"

static int set_reuse(const struct id *id, int reuse)
{
	struct message message = {
		.header = { RDMA_USER_CM_CMD_SET_OPTION, sizeof(message.option), 0 },
		.option = {
			.optval = (uintptr_t)&reuse,
			.optlen = sizeof(reuse),
			.id = id->handle,
			.level = RDMA_OPTION_ID,
			.optname = RDMA_OPTION_ID_REUSEADDR,
		},
	};

	return device_write(id->channel->device, &message);
}

static void explain_failure(const struct rule *rule, const void *to, int error)
{
	struct cmf_address address;

	if (cmf_address_from_sockaddr(&address, to))
		return;
	if (error == -EADDRINUSE || (error == -EADDRNOTAVAIL && address_is_wildcard(&address)))
		warning("port %u is held by a program outside the filter; %s", rule->port,
			"stop it, or start it with 'cmfilter run' too");
	else if (error == -EADDRNOTAVAIL)
		warning("the address is not local, or a program outside the filter holds port %u",
			rule->port);
	else if (error == -EACCES)
		warning("port %u needs CAP_NET_BIND_SERVICE; choose one above 1023", rule->port);
}

int bind_address(struct command *command)
{
	struct message *message = &command->message;
	void *address = &message->bind.addr;
	struct id *id = command->id;
	const struct rule *rule;
	int ret;

	if (message->header.cmd == RDMA_USER_CM_CMD_BIND_IP)
		address = &message->bind_ip.addr;
	address_pin(address);
	rule = address_rule(address);
	if (!rule || id->bound)
		return FORWARD;

	ret = set_reuse(id, 1);
	if (ret)
		return ret;
	ret = device_write(command->channel->device, message);
	if (ret) {
		set_reuse(id, id->reuse_address);
		explain_failure(rule, address, ret);
		return ret;
	}
	id->bound = rule;
	return 0;
}

/* Remember the two options that shape a bind. */
int bind_set_option(struct command *command)
{
	const struct rdma_ucm_set_option *option = &command->message.option;
	struct id *id = command->id;
	int value, ret;

	if (option->level != RDMA_OPTION_ID ||
	    (option->optname != RDMA_OPTION_ID_REUSEADDR &&
	     option->optname != RDMA_OPTION_ID_AFONLY))
		return FORWARD;
	if (id->state == ID_LISTENING)
		return -EINVAL;

	ret = device_write(command->channel->device, &command->message);
	if (ret)
		return ret;
	memcpy(&value, user_pointer(option->optval), sizeof(value));
	if (option->optname == RDMA_OPTION_ID_REUSEADDR)
		id->reuse_address = value;
	else
		id->one_family = !!value;
	return 0;
}
