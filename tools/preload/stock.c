// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Binding stays with rdma_cm, which checks the address and the privilege, names
 * the device and reports its removal. With address reuse, any number of ids can
 * be bound to one port as long as none of them really listens.
 */
#include <errno.h>
#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>
#include <string.h>
#include <sys/param.h>

#include "channel.h"
#include "id.h"
#include "incoming.h"
#include "listener.h"
#include "message.h"
#include "settings.h"
#include "stock.h"
#include "util.h"

#define TAG_SIZE (CMF_MATCH_SIZE - CMF_IP_HEADER_SIZE)

/**
 * struct stock - an id that rdma_cm knows
 * @id: must be first
 * @bound: the rule for the port that it is bound to, or NULL
 * @target: the rule for the port that it connects to, or NULL
 * @listening: rdma_cm only keeps it bound, and a filter gets its requests
 * @reuse_address: the program's RDMA_OPTION_ID_REUSEADDR
 * @one_family: its RDMA_OPTION_ID_AFONLY, or -1
 */
struct stock {
	struct id id;
	const struct rule *bound;
	const struct rule *target;
	bool listening;
	int reuse_address;
	int one_family;
};

static struct stock *to_stock(struct id *id)
{
	return container_of(id, struct stock, id);
}

/* The rule for the port in this socket address, or NULL. */
static const struct rule *address_rule(const void *address)
{
	const struct sockaddr_ib *native = address;
	struct cmf_address ip;

	if (native->sib_family == AF_IB)
		return settings_find((uint16_t)be64toh(native->sib_sid & native->sib_sid_mask));
	if (cmf_address_from_sockaddr(&ip, address))
		return NULL;
	return settings_find(ntohs(ip.port));
}

/* If this IP address leaves the port to the kernel, fill in the one that --pin gave. */
static void address_pin(void *address)
{
	const struct rule *rule = settings_pinned();
	/* IPv6 has its port in the same place. */
	struct sockaddr_in *ip = address;

	if (rule && (ip->sin_family == AF_INET || ip->sin_family == AF_INET6) && !ip->sin_port)
		ip->sin_port = htons(rule->port);
}

static void explain_failure(const struct rule *rule, const void *to, int error)
{
	struct cmf_address address;

	if (cmf_address_from_sockaddr(&address, to))
		return;
	if (error == -EADDRINUSE || (error == -EADDRNOTAVAIL && binds_everywhere(&address)))
		warning("port %u is held by a program outside the filter; %s", rule->port,
			"stop it, or start it with 'cmfilter run' too");
	else if (error == -EADDRNOTAVAIL)
		warning("the address is not local, or a program outside the filter holds port %u",
			rule->port);
	else if (error == -EACCES)
		warning("port %u needs CAP_NET_BIND_SERVICE; choose one above 1023", rule->port);
}

/* Without a @command, to the wildcard address. */
static int bind_to_rule(struct stock *stock, const struct rule *rule, const struct command *command)
{
	const struct sockaddr_in any = { .sin_family = AF_INET };
	int device = stock->id.channel->device;
	uint32_t handle = stock->id.handle;
	int ret = ucma_set_reuse(device, handle, 1);

	if (ret)
		return ret;
	ret = command ? ucma_forward(device, command) : ucma_bind(device, handle, rule->port);
	if (ret) {
		ucma_set_reuse(device, handle, stock->reuse_address);
		explain_failure(rule, command ? (const void *)command->address : &any, ret);
		return ret;
	}
	stock->bound = rule;
	return 0;
}

static int stock_bind(struct id *id, struct command *command)
{
	const struct rule *rule;

	address_pin(command->address);
	rule = address_rule(command->address);
	if (!rule || to_stock(id)->bound)
		return FORWARD;
	return bind_to_rule(to_stock(id), rule, command);
}

/* Remember the two options that shape a bind. */
static int stock_set_option(struct id *id, struct command *command)
{
	uint32_t name = command->option.name;
	struct stock *stock = to_stock(id);
	int value, ret;

	if (command->option.level != RDMA_OPTION_ID ||
	    (name != RDMA_OPTION_ID_REUSEADDR && name != RDMA_OPTION_ID_AFONLY))
		return FORWARD;
	if (stock->listening)
		return -EINVAL;

	ret = ucma_forward(id->channel->device, command);
	if (ret)
		return ret;
	memcpy(&value, command->option.value, sizeof(value));
	if (name == RDMA_OPTION_ID_REUSEADDR)
		stock->reuse_address = value;
	else
		stock->one_family = !!value;
	return 0;
}

static int stock_listen(struct id *id, struct command *command)
{
	struct stock *stock = to_stock(id);
	struct listen_request request = {
		.one_family = stock->one_family,
		.datagram = id->datagram,
		.backlog = command->backlog,
	};
	int ret;

	/* rdma_cm would bind an unbound id to a port of its own choice, outside the filter. */
	if (!stock->bound && settings_pinned()) {
		ret = bind_to_rule(stock, settings_pinned(), NULL);
		/* With EINVAL it is bound already, to another port. */
		if (ret && ret != -EINVAL)
			return ret;
	}
	if (!stock->bound)
		return FORWARD;
	if (stock->listening)
		return -EINVAL;

	ret = ucma_get_binding(id->channel->device, id->handle, &request.binding) ?:
	      listener_open(stock->bound, &request);
	if (ret < 0)
		return ret;
	id->fd = ret;
	ret = id_watch(id, command->fd);
	if (ret)
		id_close(id, command->fd);
	stock->listening = !ret;
	return ret;
}

static int stock_next_event(struct id *id, int epoll_fd __attribute__((unused)),
			    struct event *event)
{
	return incoming_take(id, event);
}

static void stock_device_event(struct id *id, int epoll_fd, const struct event *event)
{
	if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		id_close(id, epoll_fd);
}

static int stock_resolve(struct id *id, struct command *command)
{
	const struct sockaddr *destination = command->address;
	struct stock *stock = to_stock(id);

	if (stock->listening)
		return -EINVAL;
	/* Such a request has no IP header, so no filter on a port can get it. */
	stock->target = destination->sa_family == AF_IB ? NULL : address_rule(destination);
	return FORWARD;
}

static int add_tag(struct cmf_message *request, const struct cmf_filter *tag)
{
	const uint8_t *value = &tag->value[CMF_IP_HEADER_SIZE];
	const uint8_t *mask = &tag->mask[CMF_IP_HEADER_SIZE];

	for (size_t i = 0; i < TAG_SIZE; i++) {
		uint8_t own = request->data[i];
		uint8_t tagged = (own & ~mask[i]) | value[i];

		if (!mask[i])
			continue;
		/* Half a tag could reach the wrong server, so send nothing. */
		if (own && tagged != own) {
			warning("--data would overwrite byte %zu of the program's own data; %s",
				i, "choose another offset");
			return -EINVAL;
		}
		request->data[i] = tagged;
		request->data_len = MAX(request->data_len, i + 1);
	}
	return 0;
}

static int stock_connect(struct id *id, struct command *command)
{
	const struct rule *rule = to_stock(id)->target;
	int ret;

	if (!rule || !command->valid)
		return FORWARD;
	ret = add_tag(&command->message, &rule->tag);
	if (ret)
		return ret;
	ucma_replace_data(command);
	return FORWARD;
}

static const struct id_ops stock_ops = {
	.size = sizeof(struct stock),
	.serve = {
		[VERB_BIND] = stock_bind,
		[VERB_LISTEN] = stock_listen,
		[VERB_RESOLVE_ADDRESS] = stock_resolve,
		[VERB_CONNECT] = stock_connect,
		[VERB_SET_OPTION] = stock_set_option,
	},
	.otherwise = FORWARD,
	.next_event = stock_next_event,
	.device_event = stock_device_event,
};

int stock_create(struct command *command)
{
	int device = command->channel->device;
	uint32_t handle;
	struct id *id;
	int ret;

	if (command->port_space != RDMA_PS_TCP && command->port_space != RDMA_PS_UDP)
		return FORWARD;

	ret = ucma_forward_create(device, command, &handle);
	if (ret)
		return ret;
	id = id_add(command->channel, &stock_ops, handle);
	if (!id) {
		ucma_destroy(device, handle);
		return -ENOMEM;
	}
	id->uid = command->uid;
	id->datagram = command->port_space == RDMA_PS_UDP;
	to_stock(id)->one_family = -1;
	return 0;
}
