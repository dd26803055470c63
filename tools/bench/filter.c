// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>

#include "filter.h"

static int epoll = -1;

uint64_t port_service(void)
{
	return cmf_port_service(ntohs(options.address.sin_port));
}

struct cmf_listen_args filter_for(uint64_t service_id, unsigned int listener)
{
	struct cmf_listen_args args = { .service_id = service_id };
	struct name name = name_of(listener);

	must_cmf(cmf_filter_add(&args.filter, service_id, 0, &name, NULL, sizeof(name)));
	return args;
}

int filter_listen(uint64_t service_id, unsigned int listener, int open_flags)
{
	struct cmf_listen_args args = filter_for(service_id, listener);

	return must_cmf(cmf_listen(&args, open_flags));
}

/* Accepts without a queue pair. */
void filter_accept(int conn, unsigned int listener)
{
	struct name name = name_of(listener);
	struct cmf_message reply = {
		.qp_num = made_up_qp_num(SIDE_SERVER),
		.responder_resources = 1,
		.initiator_depth = 1,
		.data_len = sizeof(name),
	};

	memcpy(reply.data, &name, sizeof(name));
	must_cmf(cmf_accept(conn, &reply));
}

void unexpected_cmf(const struct cmf_event *event)
{
	errx(EXIT_FAILURE, "event '%s' with reason %u and error %u", cmf_event_name(event->type),
	     event->reason, event->error);
}

/* Reads one event of an accepted connection. */
bool filter_has_ended(int conn)
{
	struct cmf_event event;

	must_cmf(cmf_event(conn, &event));
	if (event.type == CMF_EVENT_ESTABLISHED)
		return false;
	if (event.type != CMF_EVENT_DISCONNECTED || event.error)
		unexpected_cmf(&event);
	return true;
}

void watch(struct source source, uint32_t events)
{
	struct epoll_event event = { .events = events };

	if (epoll < 0)
		epoll = must(epoll_create1(0));
	memcpy(&event.data, &source, sizeof(source));
	must(epoll_ctl(epoll, EPOLL_CTL_ADD, source.fd, &event));
}

int wait_for_sources(struct source ready[MAX_READY])
{
	struct epoll_event events[MAX_READY];
	int count = must(epoll_wait(epoll, events, MAX_READY, -1));

	for (int i = 0; i < count; i++)
		memcpy(&ready[i], &events[i].data, sizeof(ready[i]));
	return count;
}
