// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Ids that rdma_cm knows. Those that listen on a rule's port or in a job get their requests
 * from a filter.
 *
 * Binding stays with rdma_cm, which checks the address and the privilege, names
 * the device and reports its removal. With address reuse, any number of ids can
 * be bound to one port as long as none of them really listens.
 */
#include <infiniband/ib.h>

#include "id.h"

static bool is_filterable(const struct id *id)
{
	return id->port_space == RDMA_PS_TCP || id->port_space == RDMA_PS_UDP;
}

/* Returns 0 for none in the TCP or UDP space. With AF_IB, an id of any space can name those. */
static uint16_t port_of(const struct id *id, const struct sockaddr *address)
{
	const struct sockaddr_ib *native = (const void *)address;
	struct cmf_address ip;

	if (address->sa_family == AF_IB) {
		uint64_t service_id = be64toh(native->sib_sid & native->sib_sid_mask);

		return is_filterable(id) || cmf_data_offset(service_id) ? (uint16_t)service_id : 0;
	}
	return is_filterable(id) && !cmf_address_from_sockaddr(&ip, address) ? ntohs(ip.port) : 0;
}

static void explain_bind_failure(const struct rule *rule, const void *to, int error)
{
	struct cmf_address address;

	if (cmf_address_from_sockaddr(&address, to))
		return;
	if (error == -EADDRINUSE || (error == -EADDRNOTAVAIL && binds_everywhere(&address)))
		tell_user("port %u is held by a program outside the filter; %s", rule->port,
			  "stop it, or start it with 'cmfilter run' too");
	else if (error == -EADDRNOTAVAIL)
		tell_user("the address is not local, or a program outside the filter holds port %u",
			  rule->port);
	else if (error == -EACCES)
		tell_user("port %u needs CAP_NET_BIND_SERVICE; choose one above 1023", rule->port);
}

static int bind_to_rule(struct id *id, const struct rule *rule, const struct command *command)
{
	int ret = ucma_set_reuse(id->channel, id->handle, 1);

	if (ret)
		return ret;
	ret = ucma_forward(command);
	if (ret) {
		ucma_set_reuse(id->channel, id->handle, id->reuse_address);
		explain_bind_failure(rule, command->address, ret);
	}
	return ret;
}

/*
 * A bind to port 0 may be a client's, so --pin lets rdma_cm choose as ever. But a server
 * announces its port before it listens, so the id claims the rule's until it connects.
 */
static bool is_pinned(const struct id *id)
{
	return id->bound_rule && !id->chose_port;
}

static bool is_any_address(const struct sockaddr *given)
{
	struct cmf_address address;

	return !cmf_address_from_sockaddr(&address, given) && binds_everywhere(&address);
}

static int stock_bind(struct id *id, struct command *command)
{
	uint16_t port = port_of(id, command->address);
	const struct rule *rule = port ? settings_find(port) : settings_pinned();
	int ret;

	if (id->bound_rule)
		return FORWARD;
	if (port && !rule && id->reuse_address && id->port_space == RDMA_PS_TCP && settings_job() &&
	    job_listens_on(id->channel, command->address))
		return is_any_address(command->address) ? -EADDRNOTAVAIL : -EADDRINUSE;
	if (!port && (!is_filterable(id) || command->address->sa_family == AF_IB))
		rule = NULL;

	ret = port && rule ? bind_to_rule(id, rule, command) : ucma_forward(command);
	if (ret)
		return ret;
	id->bound_rule = rule;
	id->chose_port = port;
	return 0;
}

static int stock_query(struct id *id, struct command *command)
{
	if (!is_pinned(id))
		return outgoing_serve(id, command);
	return ucma_forward_query(command, id->bound_rule->port);
}

/* rdma_cm checks each option, and we note those that the module needs. */
static int stock_set_option(struct id *id, struct command *command)
{
	const void *value = command->option.value;
	uint32_t name = command->option.name;
	int ret;

	if (command->option.level != RDMA_OPTION_ID)
		return id->step >= STEP_ROUTING ? -EINVAL : FORWARD;
	if (id->step == STEP_LISTENING &&
	    (name == RDMA_OPTION_ID_REUSEADDR || name == RDMA_OPTION_ID_AFONLY))
		return -EINVAL;

	ret = ucma_forward(command);
	if (ret)
		return ret;
	if (name == RDMA_OPTION_ID_REUSEADDR)
		id->reuse_address = *(const int *)value;
	else if (name == RDMA_OPTION_ID_AFONLY)
		id->one_family = !!*(const int *)value;
	else if (name == RDMA_OPTION_ID_TOS)
		id->tos = *(const uint8_t *)value;
	else if (name == RDMA_OPTION_ID_ACK_TIMEOUT)
		id->ack_timeout = *(const uint8_t *)value;
	return 0;
}

static int listen_unfiltered(const struct id *id, const struct command *command)
{
	int ret = ucma_forward(command);
	struct binding binding;
	static bool warned;

	/* In a job, the user has named the ports that stay with the host. */
	if (ret || warned || settings_job())
		return ret;
	warned = true;
	if (!is_filterable(id))
		tell_user("the program listens unfiltered, outside the TCP and UDP port spaces");
	else if (ucma_get_binding(id->channel, id->handle, &binding) || !binding.address.family)
		tell_user("the program listens unfiltered, on an AF_IB address");
	else
		tell_user("the program listens unfiltered on port %u, which %s",
			  ntohs(binding.address.port),
			  id->chose_port ? "--port does not name" :
					   "rdma_cm chose; --pin gives it that of --port");
	return 0;
}

static int stock_listen(struct id *id, struct command *command)
{
	struct cmf_address any = { .family = AF_INET };
	int ret;

	if (id->step)
		return -EINVAL;
	/* This bind fails if the id has had one. */
	if (is_filterable(id) && (settings_pinned() || settings_job()) && !id->bound_rule &&
	    !id->chose_port && !ucma_bind(id->channel, id->handle, &any))
		id->bound_rule = settings_pinned();

	ret = ucma_get_binding(id->channel, id->handle, &id->binding);
	if (ret)
		return ret;
	/* A resolve that failed leaves a bind too, and rdma_cm may choose a rule's port itself. */
	if (is_filterable(id) && !id->bound_rule && id->binding.address.port)
		id->bound_rule = settings_find(ntohs(id->binding.address.port));
	if (id->bound_rule)
		id->binding.address.port = htons(id->bound_rule->port);

	ret = listen_through_module(id, command);
	if (ret == FORWARD)
		ret = listen_unfiltered(id, command);
	if (!ret)
		id->step = STEP_LISTENING;
	return ret;
}

static int stock_resolve(struct id *id, struct command *command)
{
	const struct sockaddr_ib *native = (const void *)command->address;
	int ret = id->step == STEP_LISTENING ? -EINVAL : ucma_forward(command);

	if (ret)
		return ret;
	if (is_pinned(id))
		id->bound_rule = NULL;
	id->step = STEP_RESOLVING_ADDRESS;
	id->native = command->address->sa_family == AF_IB;
	id->target_port = port_of(id, command->address);
	/* A destination's service ID has no mask, and names the port space. */
	if (id->native)
		id->target_port = cmf_data_offset(be64toh(native->sib_sid)) ?
				  be64toh(native->sib_sid) : 0;
	return 0;
}

/* For each event that the program gets from rdma_cm */
void stock_note_event(struct id *id, uint32_t type)
{
	if (type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		/* A filter's listener would go on, but one that rdma_cm has bound does not. */
		id_close_file(id);
		if (id->step != STEP_LISTENING)
			id->step = STEP_RESOLVING_ADDRESS;
	} else if (id->step == STEP_RESOLVING_ADDRESS && type == RDMA_CM_EVENT_ADDR_RESOLVED) {
		id->step = STEP_ADDRESS_RESOLVED;
	} else if (id->step == STEP_RESOLVING_ADDRESS && type == RDMA_CM_EVENT_ADDR_ERROR) {
		id->step = STEP_NONE;
	}
}

static int stock_translate(struct id *id, const struct cmf_event *from, struct event *to)
{
	if (id->step == STEP_LISTENING)
		return incoming_take(id, to);
	return outgoing_translate(id, from, to);
}

static void stock_abandon(struct id *id)
{
	if (id->in_job)
		job_keep_anchor();
}

const struct id_ops stock_ops = {
	.size = sizeof(struct id),
	.serve = {
		[VERB_BIND] = stock_bind,
		[VERB_LISTEN] = stock_listen,
		[VERB_RESOLVE_ADDRESS] = stock_resolve,
		[VERB_RESOLVE_ROUTE] = outgoing_resolve_route,
		[VERB_CONNECT] = outgoing_connect,
		[VERB_ACCEPT] = outgoing_serve,
		[VERB_REJECT] = outgoing_serve,
		[VERB_DISCONNECT] = outgoing_serve,
		[VERB_NOTIFY] = outgoing_serve,
		[VERB_QP_ATTR] = outgoing_serve,
		[VERB_QUERY] = stock_query,
		[VERB_SET_OPTION] = stock_set_option,
	},
	.otherwise = FORWARD,
	.translate = stock_translate,
	.abandon = stock_abandon,
};
