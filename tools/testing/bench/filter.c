// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>
#include <sys/epoll.h>

#include "filter.h"

static int epoll = -1;

struct cmf_listen_args filter_for(uint64_t service_id, unsigned int listener)
{
	struct cmf_listen_args args = { .service_id = service_id };
	struct name name = name_of(listener);

	must_cmf(cmf_filter_add(&args.filter, service_id, 0, &name, NULL, sizeof(name)));
	return args;
}

void unexpected_cmf(const struct cmf_event *event)
{
	errx(EXIT_FAILURE, "event '%s' with reason %u and error %u", cmf_event_name(event->type),
	     event->reason, event->error);
}

void watch(struct source source)
{
	struct epoll_event event = { .events = EPOLLIN };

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
