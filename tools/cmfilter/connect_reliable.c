// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter connect, through the module. */
#include <poll.h>
#include <unistd.h>

#include "connect.h"
#include "error_text.h"
#include "join.h"
#include "message.h"

#define DISCONNECT_WAIT_MS 2000

static int start_resolving(const struct client *client)
{
	const struct options *options = client->options;
	struct cmf_resolve_args args = {
		.flags = options->given & OPT_RETRY && client->is_last ? CMF_CONN_RETRY : 0,
		.service_id = options->listen.service_id,
		.destination = client->host,
		.source = client->source,
		.timeout_ms = time_until(client->deadline_ms) ?: 1,
		.tos = options->tos,
	};
	int conn = cmf_resolve(&args, 0);

	/* Ends here if opening was what failed. */
	if (conn < 0)
		close(must_open_module());
	if (conn == -EPERM)
		client_fail(client, "a raw ID needs CAP_NET_RAW; run as root, or use --job");
	return conn;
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
	if (event.type == CMF_EVENT_DISCONNECTED)
		fail("%s disconnected before it had answered", client->target);
	if (event.type == CMF_EVENT_DEVICE_REMOVED)
		client_fail(client, "the RDMA device was removed");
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

static int establish(struct client *client, int conn, struct cmf_message *reply)
{
	for (;;) {
		struct cmf_event event = next_event(client, conn);

		switch (event.type) {
		case CMF_EVENT_RESOLVED:
			client->has_path = true;
			check_step(client, send_request(client, conn));
			break;
		case CMF_EVENT_REPLY:
			*reply = event.message;
			check_step(client, cmf_confirm_qp(conn, client->qp));
			break;
		case CMF_EVENT_ESTABLISHED:
			return 0;
		case CMF_EVENT_REJECTED:
			client->rejection = event;
			return ERROR_REJECTED;
		default:
			return event.error ? -(int)event.error : -EPROTO;
		}
	}
}

int connect_reliable(struct client *client)
{
	int conn = start_resolving(client), ret;
	struct pollfd ended = { .fd = conn, .events = POLLIN };
	struct cmf_message reply = {};

	if (conn < 0)
		return conn;
	ret = establish(client, conn, &reply);
	if (ret) {
		close(conn);
		if (client->qp) {
			ibv_destroy_qp(client->qp);
			adapter_close(&client->adapter);
			client->qp = NULL;
		}
		return ret;
	}
	client_report_reply(client, reply.data, reply.data_len);

	/* Only a last event can interrupt the exchange. */
	if (client->options->message && !client_exchange(client, (struct ibv_send_wr){}, conn)) {
		next_event(client, conn);
		client_fail(client, error_text(-ECONNRESET));
	}

	/* Unlike the notice that exiting sends, this one is repeated if it is lost. */
	if (!cmf_disconnect(conn, NULL, 0))
		poll(&ended, 1, DISCONNECT_WAIT_MS);
	return 0;
}
