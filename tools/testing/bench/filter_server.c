// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Our server without queue pairs, for --count connections on one port. Like the stock one,
 * it reads every event of every connection.
 *
 *   filter_server        --listeners filters with one mask, and the cost of --matches among them
 *   filter_server masks  the same, each with a mask of its own; all are tried before the answer
 *   filter_server share  --listeners processes that share one filter; one alone does not share.
 *                        With --clients they balance by client, behind a guard that lists each.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#include "filter.h"

/* In place of a listener's number */
#define CONNECTION UINT_MAX

static bool nested;
static int *descriptors;
static uint32_t *members;

static struct {
	sem_t listening;
	sem_t finished;
	atomic_uint ended;
	atomic_uint accepted;
	/* By each sharer */
	unsigned int taken[];
} *shared;

/* Under "masks", each is one bit wider than the last, so listener 0's is tried last. */
static struct cmf_listen_args filter_of(unsigned int listener)
{
	uint64_t service_id = cmf_port_service(ntohs(options.address.sin_port));
	struct cmf_listen_args args = filter_for(service_id, listener);

	for (unsigned int bit = 0; nested && bit < listener; bit++)
		args.filter.mask[cmf_data_offset(service_id) + sizeof(struct name) + bit / 8] |=
			1 << bit % 8;
	return args;
}

static void add_listener(unsigned int listener)
{
	struct cmf_listen_args args = filter_of(listener);

	descriptors[listener] = must_cmf(cmf_listen(&args, O_NONBLOCK));
	members[listener] = args.member;
}

static void meter_matches(void)
{
	struct cmf_explain_args *requests = allocate(options.matches, sizeof(*requests));

	for (unsigned int i = 0; i < options.matches; i++) {
		struct cmf_listen_args wanted = filter_of(nested ? 0 : listener_for(i));

		requests[i].service_id = wanted.service_id;
		memcpy(requests[i].data, wanted.filter.value, CMF_MATCH_SIZE);
	}

	meter_start("explain_cost");
	for (unsigned int i = 0; i < options.matches; i++)
		must_cmf(cmf_explain(descriptors[0], &requests[i]));
	meter_stop(options.matches);

	for (unsigned int i = 0; i < options.matches; i++)
		if (requests[i].member.member != members[nested ? 0 : listener_for(i)])
			errx(EXIT_FAILURE, "request %u matched the wrong listener", i);
	free(requests);
}

static void accept_request(struct source listener, unsigned int sharer)
{
	struct name name = name_of(listener.number);
	struct cmf_message reply = {
		.responder_resources = 1,
		.initiator_depth = 1,
		.data_len = sizeof(name),
	};
	struct cmf_request request;
	int conn = cmf_take(listener.fd, &request, CMF_CONN_NONBLOCK);

	if (conn == -EAGAIN)
		return;
	watch((struct source){ must_cmf(conn), CONNECTION });
	reply.qp_num = mode_is("share") ? SIDE_SERVER << 22 | shared->accepted++ :
					  made_up_qp_num(SIDE_SERVER);
	memcpy(reply.data, &name, sizeof(name));
	must_cmf(cmf_accept(conn, &reply));
	shared->taken[sharer]++;
}

static void handle_event(int conn)
{
	struct cmf_event event;

	must_cmf(cmf_event(conn, &event));
	if (event.type == CMF_EVENT_ESTABLISHED)
		return;
	if (event.type != CMF_EVENT_DISCONNECTED || event.error)
		unexpected_cmf(&event);
	close(conn);
	if (++shared->ended == options.count)
		must(sem_post(&shared->finished));
}

static void serve(unsigned int sharer)
{
	struct source ready[MAX_READY];
	int count = wait_for_sources(ready);

	for (int i = 0; i < count; i++) {
		if (ready[i].number == CONNECTION)
			handle_event(ready[i].fd);
		else
			accept_request(ready[i], sharer);
	}
}

static void serve_filters(void)
{
	descriptors = allocate(options.listeners, sizeof(*descriptors));
	members = allocate(options.listeners, sizeof(*members));
	add_listener(0);
	meter_listeners(add_listener);
	if (options.matches)
		meter_matches();

	/* Only those that the client will come to: a million would exceed epoll's limit. */
	for (unsigned int i = 0; i < options.count && i < options.listeners; i++)
		watch((struct source){ descriptors[listener_for(i)], listener_for(i) });
	report_ready();
	while (shared->ended < options.count)
		serve(0);
}

static void run_sharer(unsigned int sharer)
{
	struct cmf_listen_args args = filter_of(0);

	if (options.listeners > 1)
		args.flags = CMF_LISTEN_SHARE | (options.clients ? CMF_LISTEN_CLIENTS : 0);
	watch((struct source){ must_cmf(cmf_listen(&args, O_NONBLOCK)), 0 });
	must(sem_post(&shared->listening));
	for (;;)
		serve(sharer);
}

/* Its limits are never reached, but each request is held against them. */
static void set_rules(void)
{
	struct cmf_prefix *prefixes = allocate(options.clients, sizeof(*prefixes));
	struct cmf_guard_args args = {
		.service_id = filter_of(0).service_id,
		.prefixes = (uintptr_t)prefixes,
		.count = options.clients,
		.per_client = options.count,
		.rate = options.count,
		.rate_ms = 1,
	};

	for (unsigned int i = 0; i < options.clients; i++) {
		in_addr_t address = htonl(FIRST_CLIENT + i);

		prefixes[i] = (struct cmf_prefix){ .family = AF_INET, .bits = 8 * sizeof(address) };
		memcpy(prefixes[i].bytes, &address, sizeof(address));
	}
	close(must_cmf(cmf_guard(&args)));
	free(prefixes);
}

static void serve_by_sharers(void)
{
	unsigned int fewest = UINT_MAX, most = 0;

	for (unsigned int sharer = 0; sharer < options.listeners; sharer++) {
		fork_worker(run_sharer, sharer);
		must(sem_wait(&shared->listening));
	}
	if (options.clients && options.listeners > 1)
		set_rules();
	report_ready();
	must(sem_wait(&shared->finished));

	for (unsigned int sharer = 0; sharer < options.listeners; sharer++) {
		fewest = MIN(fewest, shared->taken[sharer]);
		most = MAX(most, shared->taken[sharer]);
	}
	report("fewest_taken", fewest);
	report("most_taken", most);
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	nested = mode_is("masks");
	if (nested && options.listeners > CMF_MAX_MASKS)
		errx(EXIT_FAILURE, "a service has at most %d masks", CMF_MAX_MASKS);
	shared = allocate_shared(sizeof(*shared) + options.listeners * sizeof(*shared->taken));
	must(sem_init(&shared->listening, true, 0));
	must(sem_init(&shared->finished, true, 0));

	if (mode_is("share"))
		serve_by_sharers();
	else
		serve_filters();
	return EXIT_SUCCESS;
}
