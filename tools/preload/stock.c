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

#include "channel.h"
#include "id.h"
#include "incoming.h"
#include "listener.h"
#include "message.h"
#include "settings.h"
#include "stock.h"
#include "tag.h"
#include "util.h"

/**
 * struct stock - an id that rdma_cm knows
 * @id: must be first
 * @filterable: it is in the TCP or the UDP port space
 * @bound: the rule for the port that it is bound to, or NULL
 * @chose_port: the program did, and did not leave that to rdma_cm
 * @reuse_address: its RDMA_OPTION_ID_REUSEADDR
 * @listening: rdma_cm only keeps it bound, and a filter gets its requests
 * @listener: what shapes that filter
 * @target: the rule for the port that it connects to, or NULL
 * @native: it connects with AF_IB, as librdmacm does when ibacm has found the path
 */
struct stock {
	struct id id;
	bool filterable;
	const struct rule *bound;
	bool chose_port;
	int reuse_address;
	bool listening;
	struct listener listener;
	const struct rule *target;
	bool native;
};

static struct stock *to_stock(struct id *id)
{
	return container_of(id, struct stock, id);
}

/* The port in a socket address, or 0. */
static uint16_t port_of(const struct sockaddr *address)
{
	const struct sockaddr_ib *native = (const void *)address;
	struct cmf_address ip;

	if (address->sa_family == AF_IB)
		return (uint16_t)be64toh(native->sib_sid & native->sib_sid_mask);
	return cmf_address_from_sockaddr(&ip, address) ? 0 : ntohs(ip.port);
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

static int bind_to_rule(struct stock *stock, const struct rule *rule, const struct command *command)
{
	int device = stock->id.channel->device;
	int ret = ucma_set_reuse(device, stock->id.handle, 1);

	if (ret)
		return ret;
	ret = ucma_forward(device, command);
	if (ret) {
		ucma_set_reuse(device, stock->id.handle, stock->reuse_address);
		explain_failure(rule, command->address, ret);
	}
	return ret;
}

/*
 * A bind to port 0 may be a client's, so --pin lets rdma_cm choose as ever. But a server
 * announces its port before it listens, so the id claims the rule's until it connects.
 */
static bool is_pinned(const struct stock *stock)
{
	return stock->bound && !stock->chose_port;
}

static int stock_bind(struct id *id, struct command *command)
{
	uint16_t port = port_of(command->address);
	const struct rule *rule = port ? settings_find(port) : settings_pinned();
	struct stock *stock = to_stock(id);
	int ret;

	if (!stock->filterable || stock->bound)
		return FORWARD;
	if (!port && command->address->sa_family == AF_IB)
		rule = NULL;

	ret = port && rule ? bind_to_rule(stock, rule, command) :
			     ucma_forward(id->channel->device, command);
	if (ret)
		return ret;
	stock->bound = rule;
	stock->chose_port = port;
	return 0;
}

static int stock_query(struct id *id, struct command *command)
{
	const struct stock *stock = to_stock(id);

	if (!is_pinned(stock))
		return FORWARD;
	return ucma_forward_query(id->channel->device, command, stock->bound->port);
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
		stock->listener.one_family = !!value;
	return 0;
}

static void warn_about_other_port(const struct stock *stock)
{
	struct binding binding;

	if (!stock->filterable)
		warning("the program listens unfiltered, outside the TCP and UDP port spaces");
	else if (ucma_get_binding(stock->id.channel->device, stock->id.handle, &binding) ||
		 !binding.address.family)
		warning("the program listens unfiltered, on an AF_IB address");
	else
		warning("the program listens unfiltered on port %u, which %s",
			ntohs(binding.address.port),
			stock->chose_port ? "--port does not name" :
					    "rdma_cm chose; --pin gives it that of --port");
}

static int listen_unfiltered(const struct stock *stock, const struct command *command)
{
	int ret = ucma_forward(stock->id.channel->device, command);
	static bool warned;

	/* In a job, the user has named the ports that stay with the host. */
	if (!ret && !warned && !settings_job()) {
		warn_about_other_port(stock);
		warned = true;
	}
	return ret;
}

static int stock_listen(struct id *id, struct command *command)
{
	struct stock *stock = to_stock(id);
	int device = id->channel->device;
	struct cmf_address any = { .family = AF_INET };
	int ret;

	/* This bind fails if the id has had one. */
	if (stock->filterable && settings_pinned() && !stock->bound &&
	    !ucma_bind(device, id->handle, &any))
		stock->bound = settings_pinned();
	if (!stock->bound)
		return listen_unfiltered(stock, command);
	if (stock->listening)
		return -EINVAL;

	ret = ucma_get_binding(device, id->handle, &stock->listener.binding);
	if (ret)
		return ret;
	stock->listener.binding.address.port = htons(stock->bound->port);
	stock->listener.datagram = id->datagram;
	stock->listener.backlog = command->backlog;

	ret = listener_open(stock->bound, &stock->listener, &id->fd);
	if (id->fd >= 0)
		ret = id_watch(id, command->fd);
	if (ret)
		id_close(id, command->fd);
	stock->listening = !ret;
	return ret;
}

static int stock_next_event(struct id *id, int epoll_fd __attribute__((unused)),
			    struct event *event)
{
	return incoming_take(id, &to_stock(id)->listener, event);
}

static void stock_device_event(struct id *id, int epoll_fd, const struct event *event)
{
	if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		id_close(id, epoll_fd);
}

/* With AF_IB the service ID names the port space, whichever the id is in. */
static const struct rule *target_rule(const struct stock *stock, const struct sockaddr *to)
{
	const struct sockaddr_ib *native = (const void *)to;

	if (to->sa_family != AF_IB)
		return stock->filterable ? settings_find(port_of(to)) : NULL;
	if (!cmf_data_offset(be64toh(native->sib_sid)))
		return NULL;
	return settings_find((uint16_t)be64toh(native->sib_sid));
}

static int stock_resolve(struct id *id, struct command *command)
{
	struct stock *stock = to_stock(id);

	if (stock->listening)
		return -EINVAL;
	if (is_pinned(stock))
		stock->bound = NULL;
	stock->target = target_rule(stock, command->address);
	stock->native = command->address->sa_family == AF_IB;
	return FORWARD;
}

static int stock_connect(struct id *id, struct command *command)
{
	const struct rule *rule = to_stock(id)->target;
	int ret;

	if (!rule || !command->valid)
		return FORWARD;
	ret = tag_request(&command->message, &rule->tag, to_stock(id)->native);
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
		[VERB_QUERY] = stock_query,
		[VERB_SET_OPTION] = stock_set_option,
	},
	.otherwise = FORWARD,
	.next_event = stock_next_event,
	.device_event = stock_device_event,
};

int stock_create(struct command *command)
{
	struct id *id;
	int ret = id_create(command, &stock_ops, &id);

	if (ret)
		return ret;
	to_stock(id)->filterable = id->datagram || command->port_space == RDMA_PS_TCP;
	to_stock(id)->listener.one_family = -1;
	return 0;
}

int stock_take_over(struct id *id, int reuse_address, int one_family, struct command *command)
{
	id = id_change_kind(id, &stock_ops);
	if (!id)
		return -ENOMEM;
	id->muted = false;
	to_stock(id)->filterable = true;
	to_stock(id)->reuse_address = reuse_address;
	to_stock(id)->listener.one_family = one_family;
	return stock_ops.serve[command->verb](id, command);
}
