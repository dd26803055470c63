// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter connect: one request to each of a host's addresses, until a server answers. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "address_kind.h"
#include "commands.h"
#include "connect.h"
#include "describe.h"
#include "devices.h"
#include "error_text.h"
#include "message.h"
#include "names.h"
#include "output.h"
#include "values.h"

#define REASON_INVALID_GID 12

/* Longer than a request stays parked by default, so that its rejection is seen. */
#define DEFAULT_TIMEOUT_MS	90000
#define RETRY_PAUSE_MS		250

static const struct syntax syntax = {
	.help = "Usage: cmfilter connect HOST SERVICE [OPTION]...\n"
		"Send a request to HOST, a name or an IP address, and print the reply. Each of\n"
		"a name's addresses is tried in turn.\n\n"
		"  --data FIELD       put this field in the private data; may be repeated\n"
		"  --message TEXT     once connected, send this and print what comes back\n"
		"  --timeout TIME     give up after this, such as 500ms (default 90s)\n"
		"  --retry            while nobody answers or listens, try until the timeout\n"
		"  --from IP          connect from this local address\n"
		"  --tos N            the IP type of service, 0 to 255: four times a DSCP\n"
		HELP_COMMON HELP_SERVICE HELP_FIELD,
	.options = OPT_SERVICE | OPT_DATA | OPT_MESSAGE | OPT_TIMEOUT | OPT_RETRY | OPT_FROM |
		   OPT_TOS,
	.operand = "HOST",
	.describes_request = true,
};

/* One of the host's addresses, and what has come of it */
struct candidate {
	struct client client;
	int error;
	bool given_up;
};

static void prepare(struct client *client, const struct options *options,
		    const struct cmf_address *host)
{
	char text[CMF_ADDRESS_SIZE];

	*client = (struct client){ .options = options, .host = *host };
	/* 0.0.0.0 and :: only choose the family. */
	if (!is_wildcard(&options->from))
		client->source = options->from;
	if (is_link_local(&client->source) && !client->source.scope_id)
		client->source.scope_id = host->scope_id;
	if (is_link_local(&client->source) && !client->source.scope_id)
		fail_usage("--from is link-local; add its interface, as in fe80::1%%eth0");
	snprintf(client->target, sizeof(client->target), "%s on %s",
		 describe_service(options->listen.service_id), cmf_format_address(host, text));
}

/* rdma_cm and the first module pass on what ib_sa makes of a refused query. */
static bool found_no_path(const struct client *client, int error)
{
	return !client->has_path &&
	       (error == -EHOSTUNREACH || error == -EINVAL || error == -EAGAIN);
}

static const char *failure_text(const struct client *client, int error)
{
	if (!has_devices())
		return "there is no RDMA device yet; see 'rdma link'";
	if (error == -ENETUNREACH || error == -ENXIO)
		return "the host is unreachable; see 'ip route'";
	if (error == -ENODEV)
		return "no RDMA device leads there; see 'ip route' and 'rdma link'";
	if (client->has_path && error == -ETIMEDOUT)
		return "timed out; check that the host is up, or raise --timeout";
	if (client->has_path && error == -EHOSTUNREACH)
		return "its MAC address changed before it replied; try again";
	if (error == -ETIMEDOUT)
		return "timed out looking for a path; check the host, and any subnet manager";
	if (found_no_path(client, error))
		return "no path leads there; see 'ip route', and any subnet manager's partitions";
	return error_text(error);
}

static void report_failure(const struct candidate *candidate)
{
	const struct client *client = &candidate->client;
	const struct cmf_event *event = &client->rejection;
	char host[CMF_ADDRESS_SIZE];
	const char *advice = "";

	if (candidate->error != ERROR_REJECTED) {
		warning("cannot connect to %s: %s", client->target,
			failure_text(client, candidate->error));
		return;
	}
	begin_event("rejected");
	put_rejection(event->reason, event->message.data, event->message.data_len);
	/* In text, the line on standard error names it. */
	if (is_json())
		put_string("peer", cmf_format_address(&client->host, host));
	end_object();

	if (event->reason == CMF_REASON_NO_LISTENER && client->options->given & OPT_RETRY)
		advice = " until the timeout; allow more with --timeout";
	else if (event->reason == CMF_REASON_NO_LISTENER)
		advice = "; 'cmfilter explain' on that host tells why, and --retry waits for one";
	warning("rejected by %s: reason %u, %s%s", client->target, event->reason,
		cmf_reason_name(event->reason), advice);
}

/* Another host may have got the LID of a stale path, and the next attempt asks anew. */
static bool may_pass(const struct client *client, int error)
{
	if (error == ERROR_REJECTED)
		return client->rejection.reason == CMF_REASON_NO_LISTENER ||
		       client->rejection.reason == REASON_INVALID_GID;
	return error == -ETIMEDOUT || error == -EHOSTUNREACH || found_no_path(client, error);
}

/* Ends the program once a server has answered, whether yes or no. */
static void attempt(struct candidate *candidate, int time_ms)
{
	struct client *client = &candidate->client;
	const struct options *options = client->options;
	bool had_path = client->has_path, cut_short;
	int ret;

	client->has_path = false;
	client->deadline_ms = deadline_after(time_ms);
	ret = is_datagram_service(options->listen.service_id) ? connect_datagram(client) :
								connect_reliable(client);
	if (!ret)
		exit(EXIT_SUCCESS);

	/* An earlier answer tells more than that the time was up. */
	cut_short = ret == -ETIMEDOUT && time_until(client->deadline_ms) < RETRY_PAUSE_MS;
	if (!cut_short || !candidate->error)
		candidate->error = ret;
	else
		client->has_path = had_path;
	if (ret == ERROR_REJECTED && client->rejection.reason == CMF_REASON_CONSUMER) {
		report_failure(candidate);
		exit(EXIT_FAILURE);
	}
	candidate->given_up = options->given & OPT_RETRY ? !may_pass(client, ret) : !cut_short;
}

/* Each address gets an equal share of the time that is left, so a silent one hides no other. */
static void try_each(struct candidate *candidates, int count, int64_t deadline_ms)
{
	bool retries = candidates->client.options->given & OPT_RETRY;
	int hopeful = count;

	for (;;) {
		int untried = hopeful;

		for (int i = 0; i < count && untried; i++) {
			if (candidates[i].given_up)
				continue;
			candidates[i].client.is_last = hopeful == 1;
			attempt(&candidates[i],
				time_until(deadline_ms) / (retries ? hopeful : untried));
			untried--;
			hopeful -= candidates[i].given_up;
		}
		if (!hopeful || time_until(deadline_ms) < 2 * RETRY_PAUSE_MS)
			return;
		poll(NULL, 0, RETRY_PAUSE_MS);
	}
}

int cmd_connect(int argc, char **argv)
{
	static struct candidate candidates[MAX_HOST_ADDRESSES];
	struct cmf_address hosts[MAX_HOST_ADDRESSES];
	static struct options options;
	int count;

	parse_options(&options, &syntax, argc, argv);
	if (options.message && strlen(options.message) > MESSAGE_MAX)
		fail_usage("--message has %zu bytes, but at most %d are echoed",
			   strlen(options.message), MESSAGE_MAX);
	if (!options.timeout_ms)
		options.timeout_ms = DEFAULT_TIMEOUT_MS;
	count = host_value(hosts, options.operands[0], &options.from);
	for (int i = 0; i < count; i++)
		prepare(&candidates[i].client, &options, &hosts[i]);

	try_each(candidates, count, deadline_after(options.timeout_ms));
	for (int i = 0; i < count; i++)
		report_failure(&candidates[i]);
	return EXIT_FAILURE;
}
