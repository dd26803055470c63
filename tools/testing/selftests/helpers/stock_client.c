// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A client that knows nothing of ib_cm_filter: it links only librdmacm and
 * libibverbs. For each connection it prints "reply: TEXT" and, given a message,
 * "echo: TEXT"; or "rejected: reason N: TEXT", and then ends with status 1.
 */
#include <ctype.h>
#include <getopt.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/rdma_verbs.h>

#include "../support/cm_steps.h"

#define DATA_MAX	56
#define MESSAGE_MAX	4096
#define EXIT_USAGE	2

struct settings {
	const char *host;
	long port;
	const char *message;
	unsigned char data[DATA_MAX];
	size_t data_len;
	long count;
	bool wait;
};

static void exit_with_help(void)
{
	fputs("usage: stock_client HOST PORT [OPTION]...\n"
	      "  --data HEX      the request's private data\n"
	      "  --message TEXT  send this, and check that it comes back\n"
	      "  --count N       connect N times, one after another\n"
	      "  --wait          stay until the server disconnects\n", stderr);
	exit(EXIT_USAGE);
}

static void parse_data(struct settings *settings, const char *hex)
{
	size_t digits = strlen(hex);

	if (digits % 2 || digits / 2 > DATA_MAX || strspn(hex, "0123456789abcdefABCDEF") != digits)
		errx(EXIT_USAGE, "--data takes up to %d pairs of hex digits", DATA_MAX);

	settings->data_len = digits / 2;
	for (size_t i = 0; i < settings->data_len; i++) {
		char pair[] = { hex[2 * i], hex[2 * i + 1], '\0' };

		settings->data[i] = strtoul(pair, NULL, 16);
	}
}

static void parse_arguments(struct settings *settings, int argc, char **argv)
{
	static const struct option options[] = {
		{ "data", required_argument, NULL, 'd' },
		{ "message", required_argument, NULL, 'm' },
		{ "count", required_argument, NULL, 'c' },
		{ "wait", no_argument, NULL, 'w' },
		{}
	};
	char *end;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		switch (option) {
		case 'd':
			parse_data(settings, optarg);
			break;
		case 'm':
			if (strlen(optarg) > MESSAGE_MAX)
				errx(EXIT_USAGE, "--message takes up to %d bytes", MESSAGE_MAX);
			settings->message = optarg;
			break;
		case 'c':
			settings->count = strtol(optarg, &end, 10);
			if (*end || settings->count < 1)
				errx(EXIT_USAGE, "--count takes a positive number");
			break;
		case 'w':
			settings->wait = true;
			break;
		default:
			exit_with_help();
		}
	}
	if (argc - optind != 2)
		exit_with_help();
	settings->host = argv[optind];
	settings->port = strtol(argv[optind + 1], &end, 10);
	if (*end || settings->port < 1 || settings->port > UINT16_MAX)
		errx(EXIT_USAGE, "PORT is a number from 1 to %d", UINT16_MAX);
}

/* Ends the line with a peer's bytes, escaped and without the wire's padding. */
static void print_bytes(const void *data, size_t len)
{
	const unsigned char *bytes = data;

	while (len && !bytes[len - 1])
		len--;
	for (size_t i = 0; i < len; i++) {
		if (isprint(bytes[i]) && bytes[i] != '\\')
			putchar(bytes[i]);
		else
			printf("\\x%02x", bytes[i]);
	}
	putchar('\n');
}

void show_event(const struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_DISCONNECTED && event->status)
		errx(EXIT_FAILURE, "cannot disconnect: %s", strerror(-event->status));

	if (event->event == RDMA_CM_EVENT_ESTABLISHED)
		printf("reply: ");
	else if (event->event == RDMA_CM_EVENT_REJECTED)
		printf("rejected: reason %d: ", event->status);
	else
		return;

	print_bytes(event->param.conn.private_data, event->param.conn.private_data_len);
	if (event->event == RDMA_CM_EVENT_REJECTED)
		exit(EXIT_FAILURE);
}

/* Also watches the connection, whose end would not complete the receive. */
static size_t wait_for_echo(struct rdma_cm_id *id)
{
	struct pollfd waits[] = {
		{ .fd = id->recv_cq_channel->fd, .events = POLLIN },
		{ .fd = id->channel->fd, .events = POLLIN },
	};
	struct ibv_wc completion;

	if (poll(waits, 2, -1) < 0)
		err(EXIT_FAILURE, "poll");
	if (ibv_poll_cq(id->recv_cq, 1, &completion) != 1)
		errx(EXIT_FAILURE, "disconnected before the echo");
	if (completion.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "no echo: %s", ibv_wc_status_str(completion.status));
	return completion.byte_len;
}

static void check_echo(struct rdma_cm_id *id, const char *message)
{
	static struct {
		char sent[MESSAGE_MAX];
		char echo[MESSAGE_MAX];
	} buffers;
	struct ibv_mr *region = rdma_reg_msgs(id, &buffers, sizeof(buffers));
	size_t len = strnlen(message, MESSAGE_MAX);
	size_t echo_len;

	if (!region)
		err(EXIT_FAILURE, "cannot register memory");
	memcpy(buffers.sent, message, len);
	memset(buffers.echo, 0, sizeof(buffers.echo));

	if (ibv_req_notify_cq(id->recv_cq, 0) ||
	    rdma_post_recv(id, NULL, buffers.echo, sizeof(buffers.echo), region) ||
	    rdma_post_send(id, NULL, buffers.sent, len, region, 0))
		err(EXIT_FAILURE, "cannot send the message");

	echo_len = wait_for_echo(id);
	printf("echo: ");
	print_bytes(buffers.echo, echo_len);
	if (echo_len != len || memcmp(buffers.echo, message, len) != 0)
		errx(EXIT_FAILURE, "the echo differs from the message");
	rdma_dereg_mr(region);
}

static void visit(const struct settings *settings)
{
	struct ibv_qp_init_attr queue_pair = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};
	struct rdma_conn_param request = {
		.private_data = settings->data,
		.private_data_len = settings->data_len,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	resolve_route(resolve_address(id, NULL, settings->host, settings->port));
	REQUIRE(!rdma_create_qp(id, NULL, &queue_pair));
	REQUIRE(!rdma_connect(id, &request));
	expect(channel, RDMA_CM_EVENT_ESTABLISHED);

	if (settings->message)
		check_echo(id, settings->message);
	if (!settings->wait)
		REQUIRE(!rdma_disconnect(id));
	expect(channel, RDMA_CM_EVENT_DISCONNECTED);
	if (settings->wait)
		puts("disconnected");
	rdma_destroy_ep(id);
	rdma_destroy_event_channel(channel);
}

int main(int argc, char **argv)
{
	struct settings settings = { .count = 1 };

	parse_arguments(&settings, argc, argv);
	setlinebuf(stdout);
	for (long i = 0; i < settings.count; i++)
		visit(&settings);
	return EXIT_SUCCESS;
}
