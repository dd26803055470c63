// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter drain: send a server no new client, and wait until it has none. */
#include "command.h"
#include "output.h"

/* No notice tells of a connection's end. */
#define LOOK_AGAIN_MS	100

static const struct syntax syntax = {
	.help = "Usage: cmfilter drain SERVICE --pid N [OPTION]...\n"
		"Send a server no new client, and wait until it has none. A sharer that is balanced\n"
		"by client still gets its own clients' requests. The drain lasts until its listener\n"
		"closes, and 'cmfilter resume' does not undo it.\n\n"
		"  --pid N            the server's process, as 'cmfilter list' shows it\n"
		"  --timeout TIME     fail after this long, and print who is left\n"
		"  --cancel           let it have new clients again\n"
		HELP_COMMON HELP_SERVICE,
	.options = OPT_SERVICE | OPT_PID | OPT_TIMEOUT | OPT_CANCEL,
};

struct drain {
	int module;
	uint64_t service_id;
	pid_t pid;
	/* Its listeners. Their process changes if a worker takes a request. */
	struct cmf_member_info *listeners;
	size_t count;
};

static bool is_drained(const struct drain *drain, uint32_t member, uint64_t queue)
{
	for (size_t i = 0; i < drain->count; i++)
		if (drain->listeners[i].member == member && drain->listeners[i].queue == queue)
			return true;
	return false;
}

static void mark_listeners(struct drain *drain, bool cancel)
{
	struct members all = { drain->module, .service_id = drain->service_id };
	const struct cmf_member_info *member;

	while ((member = next_member(&all))) {
		int ret;

		if (member->pid != drain->pid || member->flags & CMF_MEMBER_HOLDER)
			continue;
		ret = cmf_pause(all.fd, all.service_id, member->member, member->queue,
				CMF_PAUSE_DRAIN | (cancel ? CMF_PAUSE_RESUME : 0));
		if (ret && ret != -ENOENT)
			fail_for_service("drain", all.service_id, ret);

		drain->listeners = must_extend(drain->listeners, drain->count, sizeof(*member));
		drain->listeners[drain->count++] = *member;
		begin_event(cancel ? "undrained" : "draining");
		put_service(all.service_id);
		put_member(member, all.service_id);
		end_object();
	}
}

/* Those of its process, which may have closed its listener and go on serving. */
static unsigned int count_connections(const struct drain *drain, bool show)
{
	static struct cmf_connection_info page[PAGE_RECORDS];
	struct cmf_cursor cursor = {};
	unsigned int count = 0;
	int ret;

	while ((ret = cmf_list_connections(drain->module, drain->service_id, &cursor, page,
					   sizeof(*page), PAGE_RECORDS)) > 0) {
		for (const struct cmf_connection_info *conn = page; conn < page + ret; conn++) {
			if (conn->pid != drain->pid || conn->flags ||
			    conn->state == CMF_STATE_ENDED)
				continue;
			count++;
			if (!show)
				continue;
			begin_event("remains");
			put_string("client", describe_end(&conn->route.peer, conn->route.peer_gid));
			put_number("connections", 1);
			end_object();
		}
	}
	if (ret)
		fail("cannot list connections: %s", error_text(ret));
	return count;
}

static void count_left(const struct drain *drain, unsigned int *clients, unsigned int *connections)
{
	struct members all = { drain->module, .service_id = drain->service_id };
	const struct cmf_member_info *member;

	*clients = 0;
	*connections = 0;
	while ((member = next_member(&all))) {
		if (!(member->flags & (CMF_MEMBER_DRAINING | CMF_MEMBER_HOLDER)) &&
		    member->pid == drain->pid)
			fail("%s takes new clients again: %s", describe_process(drain->pid),
			     "the drain was cancelled, or it has a new listener");
		if (member->flags & CMF_MEMBER_DRAINING &&
		    is_drained(drain, member->member, member->queue)) {
			*clients += member->clients;
			*connections += member->connections;
		}
	}
	if (all.count < 0 && all.count != -ENOENT)
		fail_for_service("drain", all.service_id, all.count);
	if (!*clients && !*connections)
		*connections = count_connections(drain, false);
}

static void show_clients(const struct drain *drain)
{
	struct cmf_cursor cursor = {};
	struct cmf_client_info client;

	while (cmf_list_clients(drain->module, drain->service_id, &cursor, &client, 1) > 0) {
		if (!is_drained(drain, client.member, client.queue))
			continue;
		begin_event("remains");
		put_string("client", describe_end(&client.address, NULL));
		put_number("connections", client.connections);
		end_object();
	}
}

static void wait_until_drained(const struct drain *drain, uint32_t timeout_ms)
{
	int64_t give_up = timeout_ms ? now_ms() + timeout_ms : INT64_MAX;
	unsigned int clients, connections;

	for (;;) {
		int64_t left_ms = give_up - now_ms();

		count_left(drain, &clients, &connections);
		if (!clients && !connections)
			return;
		if (left_ms <= 0)
			break;
		poll(NULL, 0, (int)MIN(left_ms, LOOK_AGAIN_MS));
	}

	if (clients)
		show_clients(drain);
	else
		count_connections(drain, true);
	fail("%s still has %u %s%s; it goes on draining until it ends, or until --cancel",
	     describe_process(drain->pid), clients ?: connections,
	     clients ? "client" : "connection", (clients ?: connections) == 1 ? "" : "s");
}

int cmd_drain(int argc, char **argv)
{
	struct services services;
	struct options options;
	struct drain drain;

	parse_options(&options, &syntax, argc, argv);
	if (!options.pid)
		fail_usage("drain needs --pid N, the server's process; see 'cmfilter list'");
	if (options.given & OPT_CANCEL && options.given & OPT_TIMEOUT)
		fail_usage("--cancel does not wait; leave out --timeout");

	services = (struct services){ must_open_module(), .options = &options };
	drain = (struct drain){ services.fd, options.listen.service_id, .pid = options.pid };
	while (!drain.count && next_visible_service(&services, "drain"))
		mark_listeners(&drain, options.given & OPT_CANCEL);
	if (!drain.count)
		fail("cannot drain %s: process %d does not listen there; see 'cmfilter list'",
		     describe_service(drain.service_id), drain.pid);

	if (!(options.given & OPT_CANCEL)) {
		wait_until_drained(&drain, options.timeout_ms);
		begin_event("drained");
		put_service(drain.service_id);
		put_number("pid", drain.pid);
		end_object();
	}
	free(drain.listeners);
	return EXIT_SUCCESS;
}
