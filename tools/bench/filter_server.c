// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Our server without queue pairs: --listeners filters on one port, for --count
 * connections. Like the stock one, it reads every event of every connection.
 * In the mode "hangup" it reads none, and closes a connection on EPOLLHUP.
 */
#include <limits.h>
#include <unistd.h>

#include "filter.h"

/* In place of a listener's number */
#define CONNECTION UINT_MAX

/* Only those that the client will come to: a million would exceed epoll's limit. */
static void watch_listeners(const int *listeners)
{
	for (unsigned int i = 0; i < options.count && i < options.listeners; i++)
		watch((struct source){ listeners[listener_for(i)], listener_for(i) }, EPOLLIN);
}

static void on_request(struct source listener, uint32_t events)
{
	struct cmf_request request;
	int conn = must_cmf(cmf_take(listener.fd, &request, CMF_CONN_NONBLOCK));

	watch((struct source){ conn, CONNECTION }, events);
	filter_accept(conn, listener.number);
}

int main(int argc, char **argv)
{
	bool reads_events;

	parse_options(argc, argv);
	reads_events = !mode_is("hangup");
	watch_listeners(set_up_filters());
	report_ready();

	for (unsigned int ended = 0; ended < options.count;) {
		struct source ready[MAX_READY];
		int count = wait_for_sources(ready);

		for (int i = 0; i < count; i++) {
			if (ready[i].number != CONNECTION) {
				on_request(ready[i], reads_events ? EPOLLIN : EPOLLHUP);
			} else if (!reads_events || filter_has_ended(ready[i].fd)) {
				close(ready[i].fd);
				ended++;
			}
		}
	}
	return EXIT_SUCCESS;
}
