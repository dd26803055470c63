// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Wiring up with one job service ID, and a filter for each rank. */
#include <fcntl.h>
#include <limits.h>

#include "filter.h"
#include "stock.h"
#include "wire_up.h"

/* In place of an outgoing connection's number */
#define LISTENER	UINT_MAX
#define INCOMING	(UINT_MAX - 1)

static uint64_t job_service(void)
{
	return cmf_job_service(ntohs(options.address.sin_port));
}

static void listen_on_job(const struct rank *rank)
{
	int listener = filter_listen(job_service(), rank->number, O_NONBLOCK);

	watch((struct source){ listener, LISTENER }, EPOLLIN);
}

static struct ibv_qp *new_qp(int conn)
{
	struct ibv_qp *qp = create_qp();

	must_cmf(cmf_init_qp(conn, qp));
	post_receives(qp);
	return qp;
}

static void on_request(const struct rank *rank, int listener)
{
	struct name name = name_of(rank->number);
	struct cmf_request request;
	int conn = must_cmf(cmf_take(listener, &request, CMF_CONN_NONBLOCK));

	watch((struct source){ conn, INCOMING }, EPOLLIN);
	must_cmf(cmf_accept_qp(conn, new_qp(conn), &name, sizeof(name)));
}

/* A program must learn the device before it makes a queue pair. */
static struct ibv_qp *send_request(int conn, unsigned int peer)
{
	struct name name = name_of(peer);
	struct cmf_route route;
	struct ibv_qp *qp;

	must_cmf(cmf_query(conn, &route, NULL));
	if ((int)route.device != stock_device_index())
		errx(EXIT_FAILURE, "the route leads through another device");
	qp = new_qp(conn);
	must_cmf(cmf_connect_qp(conn, qp, &name, sizeof(name)));
	return qp;
}

/* Returns true if the connection has been established. */
static bool on_event(const struct rank *rank, struct source conn, struct ibv_qp **qps)
{
	struct cmf_event event;

	must_cmf(cmf_event(conn.fd, &event));
	switch (event.type) {
	case CMF_EVENT_RESOLVED:
		qps[conn.number] = send_request(conn.fd, peer_of(rank, conn.number));
		return false;
	case CMF_EVENT_REPLY:
		check_name(event.message.data, peer_of(rank, conn.number));
		must_cmf(cmf_confirm_qp(conn.fd, qps[conn.number]));
		return false;
	case CMF_EVENT_ESTABLISHED:
		return true;
	default:
		unexpected_cmf(&event);
	}
}

static void connect_to_job(const struct rank *rank)
{
	struct ibv_qp **qps = allocate(rank->outgoing + 1, sizeof(struct ibv_qp *));
	struct cmf_resolve_args args = { .service_id = job_service() };
	unsigned int missing = rank->outgoing + rank->incoming;

	for (unsigned int i = 0; i < rank->outgoing; i++) {
		struct sockaddr_in host = address_of(peer_of(rank, i));

		must_cmf(cmf_address_from_sockaddr(&args.destination, (struct sockaddr *)&host));
		args.destination.port = 0;
		watch((struct source){ must_cmf(cmf_resolve(&args, O_NONBLOCK)), i }, EPOLLIN);
	}

	while (missing) {
		struct source ready[MAX_READY];
		int count = wait_for_sources(ready);

		for (int i = 0; i < count; i++) {
			if (ready[i].number == LISTENER)
				on_request(rank, ready[i].fd);
			else
				missing -= on_event(rank, ready[i], qps);
		}
	}
	free(qps);
}

const struct wiring filter_wiring = { listen_on_job, connect_to_job };
