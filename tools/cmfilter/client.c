// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "client.h"
#include "describe.h"
#include "error_text.h"
#include "message.h"
#include "output.h"

struct buffers {
	uint8_t sent[MESSAGE_MAX];
	uint8_t received[sizeof(struct ibv_grh) + MESSAGE_MAX];
};

int64_t deadline_after(int64_t duration_ms)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000 + duration_ms;
}

int time_until(int64_t deadline_ms)
{
	return (int)MIN(MAX(deadline_ms - deadline_after(0), 0), INT_MAX);
}

void client_fail(const struct client *client, const char *why)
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

struct ibv_qp_init_attr client_prepare(struct client *client, enum ibv_qp_type type)
{
	int ret;

	client->pool = (struct pool){ .complete = complete };
	ret = pool_open(&client->pool, &client->adapter, sizeof(struct buffers), 2);
	if (ret)
		client_fail(client, verbs_error_text(ret));
	return pool_qp_attr(&client->pool, type, 1);
}

void client_report_reply(const struct client *client, const void *reply, size_t len)
{
	char host[CMF_ADDRESS_SIZE];

	begin_event("established");
	put_string("peer", cmf_format_address(&client->host, host));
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
	int64_t deadline = deadline_after(client->options->timeout_ms);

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

bool client_exchange(struct client *client, struct ibv_send_wr work, int conn)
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
