// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Listening through a filter, for an id that rdma_cm has bound. */
#include <glob.h>

#include "id.h"

/* A listener has no events to choose from. */
#define REQUESTS EVENT(FAILED)

static struct hidden anchor;

/* The nearest errno that programs expect from rdma_listen() */
static int listen_error(int error)
{
	switch (error) {
	case -EEXIST:
	case -ENOTUNIQ:
		return -EADDRINUSE;
	case -EPERM:
		return -EACCES;
	case -ENXIO:
	case -ENOPROTOOPT:
		return -ENODEV;
	case -ENOSPC:
	case -EUSERS:
	case -EXFULL:
		return -ENOBUFS;
	default:
		return error;
	}
}

/* Makes @args match only what rdma_cm would give to a listener bound to @address. */
static int narrow(struct cmf_listen_args *args, const struct cmf_address *address)
{
	unsigned int bits = 8 * address_len(address->family);

	return cmf_filter_add_address(&args->filter, CMF_SIDE_LOCAL, address,
				      is_wildcard(address) ? 0 : bits) ?:
	       cmf_place_add_address(&args->place, address);
}

/* Filters that match the same bits of the data overlap by their addresses or places. */
static bool overlaps_by_address(const struct cmf_listen_args *args)
{
	struct cmf_member_info other;
	int fd = cmf_open(0);
	bool found;

	if (fd < 0)
		return false;
	found = get_member(fd, args->service_id, args->member, &other);
	libc(close)(fd);
	return found &&
	       !memcmp(&other.filter.mask[CMF_IP_HEADER_SIZE],
		       &args->filter.mask[CMF_IP_HEADER_SIZE], CMF_MATCH_SIZE - CMF_IP_HEADER_SIZE);
}

/* @added is the address that the bind has added to the filter, or NULL. */
static void explain_refusal(const struct cmf_listen_args *args, int error,
			    const struct cmf_address *added)
{
	const char *service = describe_service(args->service_id);
	char text[CMF_ADDRESS_SIZE];
	static uint64_t last_service;
	static int last_error;

	/* Servers try again, and raise_fd_limit() has spoken. */
	if ((error == last_error && args->service_id == last_service) || error == -EMFILE)
		return;
	last_error = error;
	last_service = args->service_id;

	if (error == -ENOTUNIQ && added && overlaps_by_address(args))
		tell_user("cannot listen on %s: the bind adds --addr %s%s, so %s is in the way; %s",
			  service, cmf_format_address(added, text), is_wildcard(added) ? "/0" : "",
			  describe_process(args->pid),
			  "give that one --addr too, with the address that its server binds");
	else if (error == -EEXIST || error == -ENOTUNIQ)
		tell_user("cannot listen on %s because of %s: %s", service,
			  describe_process(args->pid), error_text(error));
	else
		tell_user("cannot listen on %s: %s", service, join_error_text(error, args));
}

static int check_listen(const struct rule *rule, const struct binding *binding)
{
	char text[CMF_ADDRESS_SIZE];

	if (rule_is_for_clients(rule)) {
		tell_user("the program listens on port %u, but --data tags a client's requests; %s",
			  rule->port, "a server needs --match");
		return -EINVAL;
	}
	if (!binding->address.family) {
		tell_user("port %u is bound with AF_IB; a filter needs an IP address", rule->port);
		return -EAFNOSUPPORT;
	}
	if (binding->iwarp) {
		tell_user("%s is on an iWARP device; a filter needs InfiniBand or RoCE",
			  cmf_format_address(&binding->address, text));
		return -EOPNOTSUPP;
	}
	return 0;
}

/* Servers open a wildcard listener for each family, and give up if either fails. */
static int rule_out(const struct cmf_address *bound)
{
	char text[CMF_ADDRESS_SIZE];

	cmf_format_address(bound, text);
	if (binds_everywhere(bound)) {
		tell_user("the listen on %s gets no requests: --addr or --from has another family",
			  text);
		return 0;
	}
	tell_user("the program listens on %s, which --addr or --from rules out", text);
	return -EADDRNOTAVAIL;
}

/* rdma_cm would serve those devices too. */
static void warn_about_iwarp(void)
{
	static bool looked;
	glob_t types;

	if (looked || glob("/sys/class/infiniband/*/node_type", GLOB_NOSORT, NULL, &types))
		return;
	for (size_t i = 0; i < types.gl_pathc && !looked; i++)
		looked = read_first_byte(types.gl_pathv[i]) == '0' + IBV_NODE_RNIC;
	if (looked)
		tell_user("the listen gets no requests from iWARP devices; %s",
			  "a filter needs InfiniBand or RoCE");
	looked = true;
	globfree(&types);
}

/* The id gets no descriptor if no request can match. */
static int listen_filtered(struct id *id, const struct rule *rule, uint32_t backlog)
{
	const struct cmf_listen_args wide = {
		.service_id = (id->datagram ? CMF_SERVICE_UDP : CMF_SERVICE_TCP) + rule->port,
		.flags = rule->listen_flags,
		.owner = rule->owner,
		.filter = rule->filter,
		.backlog = rule->backlog ?: MIN(backlog, CMF_DEFAULT_BACKLOG),
		.place = rule->place,
	};
	struct cmf_address address = listen_address(&id->binding.address);
	struct cmf_listen_args args = wide;
	bool narrowed;
	int fd;

	if ((!is_wildcard(&address) || wants_one_family(id)) && narrow(&args, &address))
		return rule_out(&id->binding.address);
	narrowed = memcmp(&args, &wide, sizeof(args)) != 0;

	do {
		fd = cmf_listen(&args, O_NONBLOCK);
	} while (raise_fd_limit(fd));
	/* The device has returned, with another index. */
	if (fd == -ENODEV && rule->device_name[0]) {
		args.filter.device = 0;
		memcpy(args.place.device_name, rule->device_name, CMF_DEVICE_NAME_SIZE);
		fd = cmf_listen(&args, O_NONBLOCK);
	}
	if (fd < 0) {
		address.port = 0;
		explain_refusal(&args, fd, narrowed ? &address : NULL);
		/* To rdma_cm's programs, another user's port is in use. */
		if (fd == -EACCES && !access(CMF_DEVICE_PATH, R_OK | W_OK))
			return -EADDRINUSE;
		return listen_error(fd);
	}
	if (is_wildcard(&address) && !args.filter.flags && !id->datagram)
		warn_about_iwarp();
	return id_set_file(id, fd, REQUESTS);
}

static int listen_in_job(struct id *id, uint32_t backlog)
{
	struct cmf_address address = listen_address(&id->binding.address);
	struct cmf_listen_args args = job_anchor_args(settings_job());
	static int last_error;
	int fd;

	id->one_family = wants_one_family(id);
	args.filter = job_listener_filter(&address, id->one_family);
	args.backlog = MIN(backlog, CMF_DEFAULT_BACKLOG);
	cmf_place_add_address(&args.place, &address);
	do {
		fd = cmf_listen(&args, O_NONBLOCK);
	} while (raise_fd_limit(fd));
	id->in_job = fd >= 0;
	if (id->in_job)
		return id_set_file(id, fd, REQUESTS);

	/* A conflict is the program's to report. Anything else it could not explain. */
	if (fd != -EEXIST && fd != -ENOTUNIQ && fd != -EMFILE && fd != last_error) {
		tell_user("cannot join %s: %s", describe_service(args.service_id),
			  join_error_text(fd, &args));
		last_error = fd;
	}
	return listen_error(fd);
}

/* @id has its binding, and its rule if it has one. Returns FORWARD if rdma_cm listens for it. */
int listen_through_module(struct id *id, const struct command *command)
{
	const struct binding *binding = &id->binding;

	if (id->bound_rule)
		return check_listen(id->bound_rule, binding) ?:
		       listen_filtered(id, id->bound_rule, command->backlog);
	/* A job's clients reach what it leaves to rdma_cm too. */
	if (settings_job() && id->port_space == RDMA_PS_TCP && binding->address.family &&
	    !binding->iwarp && !settings_host_port(ntohs(binding->address.port)))
		return listen_in_job(id, command->backlog);
	return FORWARD;
}

/* rdma_cm would let nobody else bind that, even with address reuse, if it knew of the listen. */
bool job_listens_on(const struct channel *channel, const struct sockaddr *address)
{
	struct cmf_explain_args args = { .service_id = settings_job()->service_id };
	struct cmf_address wanted;
	struct cmf_filter filter;

	if (cmf_address_from_sockaddr(&wanted, address))
		return false;
	filter = job_listener_filter(&wanted, true);
	memcpy(args.data, filter.value, sizeof(args.data));
	return !cmf_explain(channel->fd, &args);
}

/* Before a listener closes. While the service is open, it tells clients not to wait for that. */
void job_keep_anchor(void)
{
	struct cmf_listen_args args = job_anchor_args(settings_job());

	if (!hidden_is_intact(&anchor))
		hidden_set(&anchor, cmf_hold(&args));
}

void job_forget_anchor(void)
{
	hidden_close(&anchor);
}
