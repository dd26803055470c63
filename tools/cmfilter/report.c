// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>

#include "describe.h"
#include "output.h"
#include "report.h"

/* Hex is what a field needs; text is added where the bytes are that. */
static void put_data(const struct cmf_message *message)
{
	size_t len = unpadded_len(message->data, message->data_len), printable = 0;

	put_hex("data", message->data, len);
	while (printable < len && message->data[printable] >= ' ' &&
	       message->data[printable] <= '~')
		printable++;
	if (len && printable == len)
		put_bytes("text", message->data, len);
}

void report_request(uint64_t id, const struct cmf_request *request, const char *device)
{
	const struct cmf_route *route = &request->route;
	char local[CMF_ADDRESS_SIZE];

	begin_event("request");
	put_number("id", id);
	put_end("peer", &route->peer, route->peer_gid);
	put_string("local", cmf_format_address(&route->local, local));
	put_string("device", device);
	put_data(&request->message);
	end_object();
}

void report_event(uint64_t id, const struct cmf_event *event)
{
	const struct cmf_message *message = &event->message;

	begin_event(cmf_event_name(event->type));
	put_number("id", id);
	if (event->type == CMF_EVENT_REJECTED) {
		put_string("by", "peer");
		put_rejection(event->reason, message->data, message->data_len);
	} else if (unpadded_len(message->data, message->data_len)) {
		put_data(message);
	}
	if (event->error)
		put_string("error", strerror((int)event->error));
	end_object();
}

void report_rejection(uint64_t id, const char *reply)
{
	begin_event("rejected");
	put_number("id", id);
	put_string("by", "listener");
	put_rejection(CMF_REASON_CONSUMER, reply, strlen(reply));
	end_object();
}
