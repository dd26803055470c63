// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter connect --udp. The module sends no datagram requests, so this uses librdmacm. */
#include <endian.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include <rdma/rdma_cma.h>

#include "connect.h"
#include "devices.h"
#include "error_text.h"
#include "message.h"

/* The status of an answer, from the InfiniBand specification */
#define SIDR_UNSUPPORTED	1
#define SIDR_REJECT		2
#define SIDR_NO_QP		3

/* Returns the event that follows a call, for the caller to acknowledge; or NULL, with errno. */
static struct rdma_cm_event *await(const struct client *client, struct rdma_cm_id *id, int failed)
{
	struct pollfd wait = { .fd = id->channel->fd, .events = POLLIN };
	struct rdma_cm_event *event;
	int ret;

	if (failed)
		return NULL;
	do {
		ret = poll(&wait, 1, time_until(client->deadline_ms));
	} while (ret < 0 && errno == EINTR);
	if (!ret)
		errno = ETIMEDOUT;
	if (ret <= 0 || rdma_get_cm_event(id->channel, &event))
		return NULL;

	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		client_fail(client, "the RDMA device was removed");
	ret = event->status;
	if (ret >= 0)
		return event;
	rdma_ack_cm_event(event);
	errno = -ret;
	return NULL;
}

static int finish_step(const struct client *client, struct rdma_cm_id *id, int failed)
{
	struct rdma_cm_event *event = await(client, id, failed);

	return event ? rdma_ack_cm_event(event) : verbs_errno();
}

static int resolve(struct client *client, struct rdma_cm_id *id)
{
	struct sockaddr_storage source, destination;
	bool has_source = !cmf_address_to_sockaddr(&client->source, &source);
	int timeout = time_until(client->deadline_ms) ?: 1, ret;
	struct cmf_address host = client->host;
	uint8_t tos = client->options->tos;

	host.port = htobe16((uint16_t)client->options->listen.service_id);
	cmf_address_to_sockaddr(&host, &destination);
	if (tos && rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)))
		return verbs_errno();
	ret = rdma_resolve_addr(id, has_source ? (struct sockaddr *)&source : NULL,
				(struct sockaddr *)&destination, timeout);
	ret = finish_step(client, id, ret);
	ret = ret ?: finish_step(client, id, rdma_resolve_route(id, timeout));
	client->has_path = !ret;
	return ret;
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

/* Returns an answer that accepts; or NULL, with errno. */
static struct rdma_cm_event *ask(struct client *client, struct rdma_cm_id *id)
{
	struct cmf_message *message = &client->rejection.message;
	struct rdma_conn_param request = {
		.private_data = request_data(client->options),
		.private_data_len = client->options->data_len,
	};
	struct rdma_cm_event *answer = await(client, id, rdma_connect(id, &request));

	if (!answer || answer->event == RDMA_CM_EVENT_ESTABLISHED)
		return answer;
	client->rejection.reason = as_reason(answer->status);
	message->data_len = MIN(answer->param.ud.private_data_len, sizeof(message->data));
	if (message->data_len)
		memcpy(message->data, answer->param.ud.private_data, message->data_len);
	rdma_ack_cm_event(answer);
	errno = -ERROR_REJECTED;
	return NULL;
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

int connect_datagram(struct client *client)
{
	static struct rdma_event_channel *channel;
	struct rdma_cm_event *answer;
	struct rdma_ud_param *server;
	struct rdma_cm_id *id;
	int ret;

	if (!channel)
		channel = rdma_create_event_channel();
	if (!channel && has_devices())
		client_fail(client, "--udp needs rdma_cm; as root, run 'modprobe rdma_ucm'");
	if (!channel)
		return -ENODEV;
	if (rdma_create_id(channel, &id, NULL, RDMA_PS_UDP))
		return verbs_errno();
	ret = resolve(client, id);
	answer = ret ? NULL : ask(client, id);
	if (!answer) {
		ret = ret ?: verbs_errno();
		rdma_destroy_id(id);
		return ret;
	}

	server = &answer->param.ud;
	ret = adapter_attach(&client->adapter, id->verbs);
	if (ret)
		client_fail(client, verbs_error_text(ret));
	client_report_reply(client, server->private_data, server->private_data_len);
	if (client->options->message)
		exchange(client, id, server);
	return 0;
}
