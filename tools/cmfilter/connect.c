// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter connect: one request to each of a host's addresses, until a server answers. */
#include <rdma/rdma_cma.h>

#include "command.h"
#include "echo.h"
#include "output.h"

#define REASON_INVALID_GID 12

/* Longer than a request stays parked by default, so that its rejection is seen. */
#define DEFAULT_TIMEOUT_MS	90000
#define RETRY_PAUSE_MS		250
#define DISCONNECT_WAIT_MS	2000
/* rdma_cm starts one round of 3 s, and may notice a quick answer only when its time is up. */
#define ARP_ROUND_MS		4000

/* A rejection, among the errors of an attempt */
#define ERROR_REJECTED	(-ECONNREFUSED)

/* The status of an answer, from the InfiniBand specification */
enum { SIDR_UNSUPPORTED = 1, SIDR_REJECT, SIDR_NO_QP };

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

/* The attempts at one of the host's addresses */
struct client {
	const struct options *options;
	struct cmf_address host;
	struct cmf_address source;
	/* The private data, as far as the --data fields reach */
	const uint8_t *data;
	size_t data_len;
	/* "port 7471 on 192.0.2.1" */
	char target[160];
	int64_t deadline_ms;
	/* What came of its latest attempt, and whether it gets no other */
	int error;
	bool given_up;
	/* No other address is left to try. */
	bool is_last;
	/* The host's address and the path to it were found. */
	bool has_path;
	/* After ERROR_REJECTED: the reason and the data */
	struct cmf_event rejection;

	struct adapter adapter;
	struct pool pool;
	struct ibv_qp *qp;
	/* The bytes received, or -1 before the echo */
	int echo_len;
};

struct buffers {
	uint8_t sent[MESSAGE_MAX];
	uint8_t received[sizeof(struct ibv_grh) + MESSAGE_MAX];
};

static int time_until(int64_t deadline_ms)
{
	return (int)MIN(MAX(deadline_ms - now_ms(), 0), INT_MAX);
}

/* For what would fail at any other address too */
static void __noreturn client_fail(const struct client *client, const char *why)
{
	fail("cannot connect to %s: %s", client->target, why);
}

static void complete(struct pool *pool, const struct ibv_wc *completion)
{
	struct client *client = container_of(pool, struct client, pool);

	if (completion->status != IBV_WC_SUCCESS)
		fail("no echo from %s: %s", client->target, ibv_wc_status_str(completion->status));
	if (completion->opcode == IBV_WC_RECV)
		client->echo_len = (int)completion->byte_len;
}

/* Prepares memory on the open adapter, and says what queue pair to make. */
static struct ibv_qp_init_attr client_prepare(struct client *client, enum ibv_qp_type type)
{
	int ret;

	client->pool = (struct pool){ .complete = complete };
	ret = pool_open(&client->pool, &client->adapter, sizeof(struct buffers), 2);
	if (ret)
		client_fail(client, verbs_error_text(ret));
	return pool_qp_attr(&client->pool, type, 1);
}

static void client_report_reply(const struct client *client, const void *reply, size_t len)
{
	begin_event("established");
	put_string("peer", describe_end(&client->host, NULL));
	put_service(client->options->listen.service_id);
	put_string("device", ibv_get_device_name(client->adapter.context->device));
	put_bytes("reply", reply, unpadded_len(reply, len));
	end_object();
}

static bool wait_for_echo(struct client *client, int conn)
{
	struct pollfd waits[] = {
		{ .fd = client->adapter.channel->fd, .events = POLLIN },
		{ .fd = conn, .events = POLLIN },
	};
	int64_t deadline = now_ms() + client->options->timeout_ms;

	while (client->echo_len < 0) {
		int ready = poll(waits, ARRAY_SIZE(waits), time_until(deadline));

		if (!ready)
			fail("no echo from %s before the timeout; does that server echo?",
			     client->target);
		if (ready < 0 && errno != EINTR)
			fail("cannot wait for the echo: %s", strerror(errno));
		if (ready > 0 && waits[0].revents) {
			adapter_complete(&client->adapter);
		} else if (ready > 0) {
			pool_drain(&client->pool);
			break;
		}
	}
	return client->echo_len >= 0;
}

/* Sends --message and prints the echo. Returns false if @conn became readable first. */
static bool client_exchange(struct client *client, struct ibv_send_wr work, int conn)
{
	size_t header = client->qp->qp_type == IBV_QPT_UD ? sizeof(struct ibv_grh) : 0;
	size_t len = strnlen(client->options->message, MESSAGE_MAX);
	struct buffers *buffers = client->pool.memory;
	int ret;

	client->echo_len = -1;
	memcpy(buffers->sent, client->options->message, len);
	ret = pool_receive(&client->pool, client->qp, 0, buffers->received,
			   sizeof(buffers->received));
	if (!ret)
		ret = pool_send(&client->pool, client->qp, work, buffers->sent, len);
	if (ret)
		fail("cannot send the message: %s", verbs_error_text(ret));
	if (!wait_for_echo(client, conn))
		return false;

	begin_event("echo");
	put_bytes("message", buffers->received + header, client->echo_len - header);
	end_object();
	return true;
}

static int start_resolving(const struct client *client)
{
	const struct options *options = client->options;
	struct cmf_resolve_args args = {
		.flags = (options->given & OPT_RETRY && client->is_last ? CMF_CONN_RETRY : 0) |
			 (options->given & OPT_TOS ? CMF_CONN_TOS : 0),
		.service_id = options->listen.service_id,
		.destination = client->host,
		.source = client->source,
		.timeout_ms = time_until(client->deadline_ms) ?: 1,
		.tos = options->tos,
	};
	int conn;

	/* This names what is wrong with the module itself. */
	close(must_open_module());
	conn = cmf_resolve(&args, 0);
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
		ret = adapter_open(&client->adapter, route.device, NULL);
	if (ret)
		return ret;
	attr = client_prepare(client, IBV_QPT_RC);
	client->qp = ibv_create_qp(client->adapter.pd, &attr);
	if (!client->qp)
		return verbs_errno();
	return cmf_connect_qp(conn, client->qp, client->data, client->data_len);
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

/* Does all of the command's work, or returns why it got no reply. So does connect_datagram(). */
static int connect_reliable(struct client *client)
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

/* Returns the event that follows a call, for the caller to acknowledge; or NULL, with errno. */
static struct rdma_cm_event *next_cm_event(const struct client *client, struct rdma_cm_id *id,
					   int failed)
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
	struct rdma_cm_event *event = next_cm_event(client, id, failed);

	return event ? rdma_ack_cm_event(event) : verbs_errno();
}

static int resolve_datagram(struct client *client, struct rdma_cm_id *id)
{
	struct sockaddr_storage source, destination;
	bool has_source = !cmf_address_to_sockaddr(&client->source, &source);
	int timeout = time_until(client->deadline_ms) ?: 1, ret;
	struct cmf_address host = client->host;
	uint8_t tos = client->options->tos;

	host.port = htobe16((uint16_t)client->options->listen.service_id);
	cmf_address_to_sockaddr(&host, &destination);
	if (client->options->given & OPT_TOS &&
	    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)))
		return verbs_errno();
	do {
		ret = rdma_resolve_addr(id, has_source ? (struct sockaddr *)&source : NULL,
					(struct sockaddr *)&destination, ARP_ROUND_MS);
		ret = finish_step(client, id, ret);
	} while (ret == -ETIMEDOUT && time_until(client->deadline_ms));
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
static struct rdma_cm_event *send_datagram_request(struct client *client, struct rdma_cm_id *id)
{
	struct cmf_message *message = &client->rejection.message;
	struct rdma_conn_param request = {
		.private_data = client->data,
		.private_data_len = client->data_len,
	};
	struct rdma_cm_event *answer = next_cm_event(client, id, rdma_connect(id, &request));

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

static void exchange_datagram(struct client *client, struct rdma_cm_id *id,
			      struct rdma_ud_param *server)
{
	struct ibv_qp_init_attr attr = client_prepare(client, IBV_QPT_UD);
	struct ibv_send_wr work = {
		.wr.ud.remote_qpn = server->qp_num,
		.wr.ud.remote_qkey = server->qkey,
	};
	size_t len = strlen(client->options->message);
	struct ibv_port_attr device_port;

	if (!ibv_query_port(id->verbs, id->port_num, &device_port) &&
	    len > 128U << device_port.active_mtu)
		fail("--message has %zu bytes, but a datagram here carries at most %u", len,
		     128U << device_port.active_mtu);
	work.wr.ud.ah = ibv_create_ah(client->adapter.pd, &server->ah_attr);
	if (!work.wr.ud.ah || rdma_create_qp(id, client->adapter.pd, &attr))
		client_fail(client, verbs_error_text(verbs_errno()));
	client->qp = id->qp;
	if (!client_exchange(client, work, id->channel->fd))
		client_fail(client, "the RDMA device or its address was removed");
}

/* The module sends no datagram requests, so this uses librdmacm. */
static int connect_datagram(struct client *client)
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
	ret = resolve_datagram(client, id);
	answer = ret ? NULL : send_datagram_request(client, id);
	if (!answer) {
		ret = ret ?: verbs_errno();
		rdma_destroy_id(id);
		return ret;
	}

	server = &answer->param.ud;
	ret = adapter_open(&client->adapter, 0, id->verbs);
	if (ret)
		client_fail(client, verbs_error_text(ret));
	client_report_reply(client, server->private_data, server->private_data_len);
	if (client->options->message)
		exchange_datagram(client, id, server);
	return 0;
}

static void prepare(struct client *client, const struct options *options,
		    const struct cmf_address *host)
{
	size_t header = cmf_data_offset(options->listen.service_id);

	*client = (struct client){ .options = options, .host = *host };
	client->data = options->data.value + header;
	client->data_len = unpadded_len(options->data.mask + header, CMF_MATCH_SIZE - header);
	/* 0.0.0.0 and :: only choose the family. */
	if (!is_wildcard(&options->from))
		client->source = options->from;
	if (is_link_local(&client->source) && !client->source.scope_id)
		client->source.scope_id = host->scope_id;
	if (is_link_local(&client->source) && !client->source.scope_id)
		fail_usage("--from is link-local; add its interface, as in fe80::1%%eth0");
	snprintf(client->target, sizeof(client->target), "%s on %s",
		 describe_service(options->listen.service_id), describe_end(host, NULL));
}

/* rdma_cm passes on what ib_sa makes of a refused query. */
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

static void report_failure(const struct client *client)
{
	const struct cmf_event *event = &client->rejection;
	const char *advice = "";

	if (client->error != ERROR_REJECTED) {
		warning("cannot connect to %s: %s", client->target,
			failure_text(client, client->error));
		return;
	}
	begin_event("rejected");
	put_rejection(event->reason, event->message.data, event->message.data_len);
	/* In text, the line on standard error names it. */
	if (is_json())
		put_string("peer", describe_end(&client->host, NULL));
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
static void attempt(struct client *client, int time_ms)
{
	const struct options *options = client->options;
	bool had_path = client->has_path, cut_short;
	int ret;

	client->has_path = false;
	client->deadline_ms = now_ms() + time_ms;
	ret = is_datagram_service(options->listen.service_id) ? connect_datagram(client) :
								connect_reliable(client);
	if (!ret)
		exit(EXIT_SUCCESS);

	/* An earlier answer tells more than that the time was up. */
	cut_short = ret == -ETIMEDOUT && time_until(client->deadline_ms) < RETRY_PAUSE_MS;
	if (!cut_short || !client->error)
		client->error = ret;
	else
		client->has_path = had_path;
	if (ret == ERROR_REJECTED && client->rejection.reason == CMF_REASON_CONSUMER) {
		report_failure(client);
		exit(EXIT_FAILURE);
	}
	client->given_up = options->given & OPT_RETRY ? !may_pass(client, ret) : !cut_short;
}

/* Each address gets an equal share of the time that is left, so a silent one hides no other. */
static void try_each(struct client *clients, int count, int64_t deadline_ms)
{
	bool retries = clients->options->given & OPT_RETRY;
	int remaining = count;

	for (;;) {
		int untried = remaining;

		for (int i = 0; i < count && untried; i++) {
			if (clients[i].given_up)
				continue;
			clients[i].is_last = remaining == 1;
			attempt(&clients[i],
				time_until(deadline_ms) / (retries ? remaining : untried));
			untried--;
			remaining -= clients[i].given_up;
		}
		if (!remaining || time_until(deadline_ms) < 2 * RETRY_PAUSE_MS)
			return;
		poll(NULL, 0, RETRY_PAUSE_MS);
	}
}

int cmd_connect(int argc, char **argv)
{
	static struct client clients[MAX_HOST_ADDRESSES];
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
		prepare(&clients[i], &options, &hosts[i]);

	try_each(clients, count, now_ms() + options.timeout_ms);
	for (int i = 0; i < count; i++)
		report_failure(&clients[i]);
	return EXIT_FAILURE;
}
