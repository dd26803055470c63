// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter connect --udp. The module sends no datagram requests, so this uses librdmacm. */
#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#include "client.h"
#include "describe.h"
#include "error_text.h"
#include "message.h"

#define RETRY_PAUSE_MS		250

/* The status of an answer, from the InfiniBand specification */
#define SIDR_UNSUPPORTED	1
#define SIDR_REJECT		2
#define SIDR_NO_QP		3

static void check_call(const struct client *client, int failed)
{
	if (failed)
		client_fail_with(client, verbs_errno());
}

static struct rdma_cm_event *next_event(const struct client *client, struct rdma_cm_id *id)
{
	struct pollfd wait = { .fd = id->channel->fd, .events = POLLIN };
	struct rdma_cm_event *event;
	int ready;

	do {
		ready = poll(&wait, 1, client_time_left(client));
	} while (ready < 0 && errno == EINTR);
	if (!ready)
		client_fail_with(client, -ETIMEDOUT);
	check_call(client, ready < 0);
	check_call(client, rdma_get_cm_event(id->channel, &event));

	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		client_fail(client, "the RDMA device was removed");
	if (event->status < 0)
		client_fail_with(client, event->status);
	return event;
}

static struct rdma_cm_id *resolve(const struct client *client, struct rdma_event_channel *channel)
{
	const struct options *options = client->options;
	struct sockaddr_storage source, destination;
	struct cmf_address host = client->host;
	int timeout = client_time_left(client) + 1;
	bool has_source = !cmf_address_to_sockaddr(&options->from, &source);
	struct rdma_cm_id *id;

	host.port = htobe16((uint16_t)options->listen.service_id);
	cmf_address_to_sockaddr(&host, &destination);
	check_call(client, rdma_create_id(channel, &id, NULL, RDMA_PS_UDP));
	check_call(client, rdma_resolve_addr(id, has_source ? (struct sockaddr *)&source : NULL,
					     (struct sockaddr *)&destination, timeout));
	rdma_ack_cm_event(next_event(client, id));
	check_call(client, rdma_resolve_route(id, timeout));
	rdma_ack_cm_event(next_event(client, id));
	return id;
}

/* Returns the answer, which names its ID. */
static struct rdma_cm_event *ask(const struct client *client, struct rdma_event_channel *channel)
{
	struct rdma_conn_param request = {
		.private_data = request_data(client->options),
		.private_data_len = client->options->data_len,
	};

	for (;;) {
		struct rdma_cm_id *id = resolve(client, channel);
		struct rdma_cm_event *answer;

		check_call(client, rdma_connect(id, &request));
		answer = next_event(client, id);
		if (answer->status != SIDR_UNSUPPORTED || !(client->options->given & OPT_RETRY) ||
		    client_time_left(client) < 2 * RETRY_PAUSE_MS)
			return answer;
		rdma_ack_cm_event(answer);
		rdma_destroy_id(id);
		poll(NULL, 0, RETRY_PAUSE_MS);
	}
}

/* The reject reason that means the same, so that scripts need know only those. */
static unsigned int as_reason(int status)
{
	const unsigned int no_qp = 1, unsupported_request = 5;

	switch (status) {
	case SIDR_UNSUPPORTED:
		return CMF_REASON_NO_LISTENER;
	case SIDR_REJECT:
		return CMF_REASON_CONSUMER;
	case SIDR_NO_QP:
		return no_qp;
	default:
		return unsupported_request;
	}
}

static void check_message_fits(const struct client *client, const struct rdma_cm_id *id)
{
	size_t len = strlen(client->options->message), mtu;
	struct ibv_port_attr port;

	if (ibv_query_port(id->verbs, id->port_num, &port))
		return;
	mtu = (size_t)128 << port.active_mtu;
	if (len > mtu)
		fail("--message has %zu bytes, but a datagram here carries at most %zu", len, mtu);
}

static void exchange(struct client *client, struct rdma_cm_id *id, struct rdma_ud_param *server)
{
	struct ibv_qp_init_attr attr = client_prepare(client, IBV_QPT_UD);
	struct ibv_send_wr work = {
		.wr.ud.remote_qpn = server->qp_num,
		.wr.ud.remote_qkey = server->qkey,
	};

	check_message_fits(client, id);
	work.wr.ud.ah = ibv_create_ah(client->adapter.pd, &server->ah_attr);
	if (!work.wr.ud.ah || rdma_create_qp(id, client->adapter.pd, &attr))
		client_fail(client, verbs_error_text(verbs_errno()));
	client->qp = id->qp;
	if (!client_exchange(client, work, id->channel->fd))
		client_fail(client, "the RDMA device or its address was removed");
}

void connect_datagram(struct client *client)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_event *answer;
	struct rdma_ud_param *server;
	int ret;

	if (!channel && local_devices()[0])
		client_fail(client, "--udp needs rdma_cm; as root, run 'modprobe rdma_ucm'");
	if (!channel)
		client_fail_with(client, -ENODEV);

	answer = ask(client, channel);
	server = &answer->param.ud;
	if (answer->event != RDMA_CM_EVENT_ESTABLISHED)
		client_fail_rejected(client, as_reason(answer->status), server->private_data,
				     server->private_data_len);
	ret = adapter_attach(&client->adapter, answer->id->verbs);
	if (ret)
		client_fail(client, verbs_error_text(ret));
	client_report_reply(client, server->private_data, server->private_data_len);
	if (client->options->message)
		exchange(client, answer->id, server);
}
