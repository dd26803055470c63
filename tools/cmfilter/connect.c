// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter connect: one request, and at most one message. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"
#include "commands.h"
#include "error_text.h"
#include "join.h"
#include "message.h"
#include "names.h"
#include "values.h"

/* Longer than a request stays parked by default, so that its rejection is seen. */
#define DEFAULT_TIMEOUT_MS	90000
#define DISCONNECT_WAIT_MS	2000

static const struct syntax syntax = {
	.help = "Usage: cmfilter connect HOST SERVICE [OPTION]...\n"
		"Send a request to HOST, a name or an IP address, and print the reply.\n\n"
		"  --data FIELD       put this field in the private data; may be repeated\n"
		"  --message TEXT     once connected, send this and print what comes back\n"
		"  --timeout TIME     give up after this, such as 500ms (default 90s)\n"
		"  --retry            while nobody listens, try again until the timeout\n"
		"  --from IP          connect from this local address\n"
		HELP_COMMON HELP_SERVICE HELP_FIELD,
	.options = OPT_SERVICE | OPT_DATA | OPT_MESSAGE | OPT_TIMEOUT | OPT_RETRY | OPT_FROM,
	.operand = "HOST",
	.describes_request = true,
};

static int start_resolving(const struct client *client)
{
	const struct options *options = client->options;
	struct cmf_resolve_args args = {
		.flags = options->given & OPT_RETRY ? CMF_CONN_RETRY : 0,
		.service_id = options->listen.service_id,
		.destination = client->host,
		.source = options->from,
		.timeout_ms = options->timeout_ms,
	};
	int conn = cmf_resolve(&args, 0);

	if (conn >= 0)
		return conn;
	/* Ends here if opening was what failed. */
	must_open_module();
	if (conn == -EPERM)
		client_fail(client, "a raw ID needs CAP_NET_RAW; run as root, or use --job");
	client_fail_with(client, conn);
}

static void __noreturn fail_ended(const struct client *client, const struct cmf_event *event)
{
	switch (event->type) {
	case CMF_EVENT_REJECTED:
		client_fail_rejected(client, event->reason, event->message.data,
				     event->message.data_len);
	case CMF_EVENT_DISCONNECTED:
		fail("%s disconnected before it had answered", client->target);
	case CMF_EVENT_DEVICE_REMOVED:
		client_fail(client, "the RDMA device was removed");
	default:
		client_fail_with(client, event->error ? -(int)event->error : -EPROTO);
	}
}

static struct cmf_event next_event(const struct client *client, int conn)
{
	struct cmf_event event;
	int ret;

	do {
		ret = cmf_event(conn, &event);
	} while (ret == -EINTR);
	if (ret)
		client_fail(client, error_text(ret));
	if (event.last)
		fail_ended(client, &event);
	return event;
}

/* After ECONNRESET the next event has the cause. */
static void check_step(const struct client *client, int ret)
{
	if (ret && ret != -ECONNRESET)
		client_fail(client, verbs_error_text(ret));
}

static int send_request(struct client *client, int conn)
{
	struct ibv_qp_init_attr attr;
	struct cmf_route route;
	int ret = cmf_query(conn, &route, NULL);

	if (!ret)
		ret = adapter_open(&client->adapter, route.device);
	if (ret)
		return ret;
	attr = client_prepare(client, IBV_QPT_RC);
	client->qp = ibv_create_qp(client->adapter.pd, &attr);
	if (!client->qp)
		return verbs_errno();
	return cmf_connect_qp(conn, client->qp, request_data(client->options),
			      client->options->data_len);
}

static void connect_reliably(struct client *client)
{
	int conn = start_resolving(client);
	struct pollfd ended = { .fd = conn, .events = POLLIN };
	struct cmf_message reply = {};
	struct cmf_event event;

	do {
		event = next_event(client, conn);
		if (event.type == CMF_EVENT_RESOLVED) {
			check_step(client, send_request(client, conn));
		} else if (event.type == CMF_EVENT_REPLY) {
			reply = event.message;
			check_step(client, cmf_confirm_qp(conn, client->qp));
		}
	} while (event.type != CMF_EVENT_ESTABLISHED);
	client_report_reply(client, reply.data, reply.data_len);

	/* Only a last event can interrupt the exchange. */
	if (client->options->message && !client_exchange(client, (struct ibv_send_wr){}, conn))
		next_event(client, conn);

	/* Unlike the notice that exiting sends, this one is repeated if it is lost. */
	if (!cmf_disconnect(conn, NULL, 0))
		poll(&ended, 1, DISCONNECT_WAIT_MS);
}

int cmd_connect(int argc, char **argv)
{
	struct options options;
	struct client client = { .options = &options };
	char host[CMF_ADDRESS_SIZE];

	parse_options(&options, &syntax, argc, argv);
	if (options.message && strlen(options.message) > MESSAGE_MAX)
		fail_usage("--message has %zu bytes, but at most %d are echoed",
			   strlen(options.message), MESSAGE_MAX);
	if (!options.timeout_ms)
		options.timeout_ms = DEFAULT_TIMEOUT_MS;
	client.host = host_value(options.operands[0]);
	if (options.from.family && options.from.family != client.host.family)
		fail_usage("--from and the host must both be IPv4 or both be IPv6");
	snprintf(client.target, sizeof(client.target), "%s on %s",
		 describe_service(options.listen.service_id),
		 cmf_format_address(&client.host, host));

	client_start_clock(&client);
	if (is_datagram_service(options.listen.service_id))
		connect_datagram(&client);
	else
		connect_reliably(&client);
	return EXIT_SUCCESS;
}
