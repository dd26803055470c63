// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Connecting. rdma_cm has bound the id and resolved its address, and still reports changes to
 * that. From the route on, the module takes over for a job's ports, and on InfiniBand for a rule's
 * port, where it shares the path.
 */
#include <search.h>

#include "id.h"

#define MAX_ACK_TIMEOUT	31
/* For a connect that finds its route by itself */
#define LATE_TIMEOUT_MS	60000

/* The addresses and ports that have had a listener for this process */
static void *known_peers;

static int compare_peers(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct cmf_address));
}

static bool is_known(const struct cmf_address *peer)
{
	return tfind(peer, &known_peers, compare_peers);
}

/* A job that has ended on a host cannot say so. */
static void note_peer(const struct cmf_address *peer)
{
	struct cmf_address *copy = malloc(sizeof(*copy)), **node;

	if (!copy)
		return;
	*copy = *peer;
	node = tsearch(copy, &known_peers, compare_peers);
	if (!node || *node != copy)
		free(copy);
}

static bool calls_job(const struct id *id)
{
	return settings_job() && id->port_space == RDMA_PS_TCP && id->target_port &&
	       !settings_host_port(id->target_port);
}

static struct cmf_resolve_args resolve_args(const struct id *id, uint32_t timeout_ms)
{
	const struct job_rule *job = settings_job();
	struct cmf_resolve_args args = {
		.flags = CMF_CONN_STEPWISE | CMF_CONN_RDMA_CM | CMF_CONN_LATE_EVENTS |
			 (id->tos >= 0 ? CMF_CONN_TOS : 0),
		.service_id = cmf_port_service(id->target_port),
		.destination = id->binding.peer,
		.source = id->binding.address,
		.timeout_ms = timeout_ms,
		.tos = MAX(id->tos, 0),
		.source_port = id->binding.address.port,
	};

	if (id->ack_timeout >= 0)
		args.ack_timeout = MIN(MAX(id->ack_timeout, 1), MAX_ACK_TIMEOUT);
	args.destination.port = 0;
	args.source.port = 0;
	if (!calls_job(id))
		return args;
	args.service_id = job->service_id;
	args.job_port = htons(id->target_port);
	if (job->wait_ms && !is_known(&id->binding.peer)) {
		args.flags |= CMF_CONN_RETRY;
		args.retry_ms = job->wait_ms;
	}
	return args;
}

static int start_connection(struct id *id, struct cmf_resolve_args *args, uint32_t events)
{
	int fd;

	do {
		fd = cmf_resolve(args, O_NONBLOCK);
	} while (calls_job(id) && raise_fd_limit(fd));
	/* The routing table may have chosen the address of an interface without RDMA. */
	if (fd == -ENODEV && calls_job(id)) {
		args->source = (struct cmf_address){};
		fd = cmf_resolve(args, O_NONBLOCK);
	}
	return id_set_file(id, fd == -ENXIO ? -ENODEV : fd,
			   events | EVENT(REPLY) | CONNECTION_EVENTS);
}

int outgoing_resolve_route(struct id *id, struct command *command)
{
	struct cmf_resolve_args args;
	int ret;

	if (id->step > STEP_ADDRESS_RESOLVED)
		return -EINVAL;
	if (id->step != STEP_ADDRESS_RESOLVED || id->port_space != RDMA_PS_TCP ||
	    !command->timeout_ms || !(calls_job(id) || settings_find(id->target_port)))
		return FORWARD;
	if (ucma_get_binding(id->channel, id->handle, &id->binding) || id->binding.has_path ||
	    !module_can_connect(&id->binding) || (!calls_job(id) && id->binding.has_ip_gid))
		return FORWARD;

	args = resolve_args(id, command->timeout_ms);
	ret = start_connection(id, &args, EVENT(RESOLVED));
	if (ret)
		return calls_job(id) ? ret : FORWARD;
	id->step = STEP_ROUTING;
	return 0;
}

/* rdma_cm has a route already, as from ibacm. A job must have the one for its own service. */
static int start_late(struct id *id, struct cmf_message *request)
{
	struct cmf_resolve_args args;

	if (ucma_get_binding(id->channel, id->handle, &id->binding) || !id->binding.has_path ||
	    !(id->native ? header_take(id, request) : module_can_connect(&id->binding)))
		return FORWARD;
	args = resolve_args(id, LATE_TIMEOUT_MS);
	args.flags |= CMF_CONN_EAGER;
	if (is_wildcard(&args.source))
		args.source = (struct cmf_address){};
	return start_connection(id, &args, 0);
}

int outgoing_connect(struct id *id, struct command *command)
{
	const struct rule *rule = settings_find(id->target_port);
	struct cmf_message *request = &command->message;
	bool late = id->step < STEP_ROUTING;
	int ret;

	if (id->step > STEP_ROUTING || !command->valid)
		return -EINVAL;
	ret = rule ? header_tag(request, &rule->tag, id->native) : 0;
	if (ret)
		return ret;
	ucma_replace_data(command);
	if (late)
		ret = calls_job(id) ? start_late(id, request) : FORWARD;
	if (ret)
		return ret;

	request->qp_type = IBV_QPT_RC;
	ret = cmf_connect(hidden_fd(&id->file), request);
	if (ret && late)
		id_close_file(id);
	if (ret)
		return stock_error(ret);
	id->step = STEP_REQUESTED;
	if (calls_job(id))
		settings_report_use();
	return 0;
}

static int query(struct id *id, const struct command *command)
{
	struct ends ends;

	if (id->native || !ucma_query_needs_path(command) || connection_read_ends(id, &ends))
		return FORWARD;
	ends.route.local = id->binding.address;
	return ucma_answer_query(command, &ends);
}

static int confirm(struct id *id, const struct command *command)
{
	int ret = command->valid ? -EINVAL : stock_error(cmf_confirm(hidden_fd(&id->file)));

	if (!ret)
		id->step = STEP_ESTABLISHED;
	return ret;
}

/* Before a reply, rdma_cm takes this to withdraw the request. */
static int reject(struct id *id, struct command *command)
{
	struct ib_uverbs_qp_attr unused;

	if (id->step != STEP_REQUESTED ||
	    connection_get_qp_attr(id, IBV_QPS_RTR, &unused) != -EPROTO)
		return connection_reject(id, command);
	id_close_file(id);
	id->step = STEP_REPLIED;
	return 0;
}

/* For the commands that concern a path or a connection */
int outgoing_serve(struct id *id, struct command *command)
{
	if (id->step >= STEP_ROUTING && command->verb == VERB_QUERY)
		return query(id, command);
	if (id->step < STEP_REQUESTED)
		return FORWARD;

	switch (command->verb) {
	case VERB_ACCEPT:
		return confirm(id, command);
	case VERB_REJECT:
		return reject(id, command);
	case VERB_DISCONNECT:
		return id->file.open ? connection_disconnect(id, command) : 0;
	case VERB_NOTIFY:
		return connection_notify(id, command);
	default:
		return connection_qp_attr(id, command);
	}
}

int outgoing_translate(struct id *id, const struct cmf_event *from, struct event *to)
{
	if (from->type == CMF_EVENT_RESOLVED) {
		to->type = RDMA_CM_EVENT_ROUTE_RESOLVED;
	} else if (from->type == CMF_EVENT_FAILED && id->step == STEP_ROUTING) {
		id_close_file(id);
		id->step = STEP_ADDRESS_RESOLVED;
		to->type = RDMA_CM_EVENT_ROUTE_ERROR;
		to->status = -(int)from->error;
	} else if (from->type == CMF_EVENT_REPLY) {
		if (calls_job(id))
			note_peer(&id->binding.peer);
		id->step = MAX(id->step, STEP_REPLIED);
		to->type = RDMA_CM_EVENT_CONNECT_RESPONSE;
		to->message = from->message;
	} else {
		return connection_translate(id, from, to);
	}
	return 0;
}
