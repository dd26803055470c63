// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A server that reports the median time until it sees a connection established.
 *
 *   latency_server fresh   from the client's rdma_connect()
 *   latency_server parked  from its own cmf_listen(), once the request is parked
 */
#include <string.h>
#include <unistd.h>

#include "filter.h"
#include "meter.h"

#define POLL_US 1000

static void expect(int conn, enum cmf_event_type type)
{
	struct cmf_event event;

	must_cmf(cmf_event(conn, &event));
	if (event.type != type || event.error)
		unexpected_cmf(&event);
}

static int establish(int listener, struct request_data *data)
{
	struct cmf_request request;
	int conn = must_cmf(cmf_take(listener, &request, 0));

	memcpy(data, request.message.data, sizeof(*data));
	filter_accept(conn, 0);
	expect(conn, CMF_EVENT_ESTABLISHED);
	return conn;
}

static void finish(int conn)
{
	expect(conn, CMF_EVENT_DISCONNECTED);
	close(conn);
}

static uint64_t time_fresh(int listener)
{
	struct request_data data;
	int conn = establish(listener, &data);
	uint64_t time = now_ns() - data.sent_at;

	finish(conn);
	return time;
}

/* A holder is not told of requests. */
static void wait_until_parked(int holder)
{
	struct cmf_member_info member = {};

	while (!member.waiting) {
		struct cmf_cursor cursor = {};

		usleep(POLL_US);
		must_cmf(cmf_list_members(holder, port_service(), &cursor, &member, 1));
	}
}

static uint64_t time_parked(int holder)
{
	struct request_data data;
	uint64_t began, time;
	int listener, conn;

	wait_until_parked(holder);
	began = now_ns();
	listener = filter_listen(port_service(), 0, 0);
	conn = establish(listener, &data);
	time = now_ns() - began;

	close(listener);
	finish(conn);
	return time;
}

static int compare_times(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

int main(int argc, char **argv)
{
	struct cmf_listen_args catch_all = {};
	uint64_t *times, median;
	bool parked;
	int fd;

	parse_options(argc, argv);
	parked = mode_is("parked");
	times = allocate(options.count, sizeof(*times));
	catch_all.service_id = port_service();
	fd = parked ? must_cmf(cmf_hold(&catch_all)) : filter_listen(port_service(), 0, 0);
	report_ready();

	for (unsigned int i = 0; i < options.count; i++)
		times[i] = parked ? time_parked(fd) : time_fresh(fd);

	qsort(times, options.count, sizeof(*times), compare_times);
	median = times[options.count / 2];
	report("latency", (double)median);
	free(times);
	return EXIT_SUCCESS;
}
