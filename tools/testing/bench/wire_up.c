// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Connects --listeners processes with real queue pairs, and reports the cost and time from
 * the first listen until every connection stands. Each has opened its device before that.
 * They use one job service ID and a filter each. With --port-each they use rdma_cm, and know
 * their peers' ports for free.
 *
 *   wire_up all   every rank to every other
 *   wire_up ring  each to the next
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "filter.h"
#include "stock.h"

/* The socket of the far host's ibacm, if that runs */
#define FAR_IBACM	"/run/ibacm-far.sock"
/* In place of an outgoing connection's number */
#define LISTENER	UINT_MAX
#define INCOMING	(UINT_MAX - 1)

struct outgoing {
	unsigned int peer;
	struct ibv_qp *qp;
};

/* For all ranks and their parent */
static pthread_barrier_t *barrier;

/* A rank connects to some of those that follow it, and accepts the others. */
static unsigned int rank;
static struct outgoing *outgoing;
static unsigned int outgoing_count, incoming_count, started;

static uint64_t job_service(void)
{
	return cmf_job_service(ntohs(options.address.sin_port));
}

static void start_listening(void)
{
	if (options.port_each) {
		stock_listen(rank, false);
	} else {
		struct cmf_listen_args args = filter_for(job_service(), rank);

		watch((struct source){ must_cmf(cmf_listen(&args, O_NONBLOCK)), LISTENER });
	}
}

static void start_connection(void)
{
	unsigned int peer = (rank + 1 + started) % options.listeners;

	outgoing[started].peer = peer;
	if (options.port_each) {
		stock_resolve(peer, &outgoing[started]);
	} else {
		struct cmf_resolve_args args = { .service_id = job_service() };
		struct sockaddr_in host = address_of(peer);

		must_cmf(cmf_address_from_sockaddr(&args.destination, (struct sockaddr *)&host));
		args.destination.port = 0;
		watch((struct source){ must_cmf(cmf_resolve(&args, O_NONBLOCK)), started });
	}
	started++;
}

/* Returns true if a connection has been established. */
static bool handle_stock_event(void)
{
	struct rdma_cm_event *event;
	bool established = false;
	struct outgoing *ours;

	must(rdma_get_cm_event(channel, &event));
	ours = event->id->context;
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(rdma_resolve_route(event->id, RESOLVE_TIMEOUT_MS));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		ours->qp = stock_connect(event->id, ours->peer);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		stock_accept(event->id, rank);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		check_name(event->param.conn.private_data, ours->peer);
		stock_establish(event->id, ours->qp);
		if (started < outgoing_count)
			start_connection();
		established = true;
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		established = true;
		break;
	default:
		unexpected(event);
	}
	rdma_ack_cm_event(event);
	return established;
}

static struct ibv_qp *new_qp(int conn)
{
	struct ibv_qp *qp = create_qp();

	must_cmf(cmf_init_qp(conn, qp));
	post_receives(qp);
	return qp;
}

static void accept_request(int listener)
{
	struct name name = name_of(rank);
	struct cmf_request request;
	int conn = must_cmf(cmf_take(listener, &request, CMF_CONN_NONBLOCK));

	watch((struct source){ conn, INCOMING });
	must_cmf(cmf_accept_qp(conn, new_qp(conn), &name, sizeof(name)));
}

/* A program must learn the device before it makes a queue pair. */
static void send_request(int conn, struct outgoing *ours)
{
	struct name name = name_of(ours->peer);
	struct cmf_route route;

	must_cmf(cmf_query(conn, &route, NULL));
	if ((int)route.device != stock_device_index())
		errx(EXIT_FAILURE, "the route leads through another device");
	ours->qp = new_qp(conn);
	must_cmf(cmf_connect_qp(conn, ours->qp, &name, sizeof(name)));
}

/* Returns true if the connection has been established. */
static bool handle_filter_event(struct source conn)
{
	struct cmf_event event;

	must_cmf(cmf_event(conn.fd, &event));
	switch (event.type) {
	case CMF_EVENT_RESOLVED:
		send_request(conn.fd, &outgoing[conn.number]);
		return false;
	case CMF_EVENT_REPLY:
		check_name(event.message.data, outgoing[conn.number].peer);
		must_cmf(cmf_confirm_qp(conn.fd, outgoing[conn.number].qp));
		if (started < outgoing_count)
			start_connection();
		return false;
	case CMF_EVENT_ESTABLISHED:
		return true;
	default:
		unexpected_cmf(&event);
	}
}

static void connect_all(void)
{
	unsigned int missing = outgoing_count + incoming_count;

	outgoing = allocate(outgoing_count + 1, sizeof(*outgoing));
	while (started < outgoing_count && started < (options.in_flight ?: UINT_MAX))
		start_connection();

	while (missing && options.port_each)
		missing -= handle_stock_event();
	while (missing) {
		struct source ready[MAX_READY];
		int count = wait_for_sources(ready);

		for (int i = 0; i < count; i++) {
			if (ready[i].number == LISTENER)
				accept_request(ready[i].fd);
			else
				missing -= handle_filter_event(ready[i]);
		}
	}
	free(outgoing);
}

static void meet(void)
{
	pthread_barrier_wait(barrier);
}

/* As "ip netns exec" does it: libibverbs reads the device's part of sysfs. */
static void move_to_far_host(void)
{
	must(setns(must(open("/run/netns/far", O_RDONLY)), CLONE_NEWNET));
	must(unshare(CLONE_NEWNS));
	must(mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL));
	must(mount("far", "/sys", "sysfs", 0, NULL));
	if (!access(FAR_IBACM, F_OK))
		must(mount(FAR_IBACM, "/run/ibacm-unix.sock", NULL, MS_BIND, NULL));
}

static void run_rank(unsigned int number)
{
	struct sockaddr_in own = address_of(number);

	rank = number;
	outgoing_count = mode_is("ring") ? 1 : options.listeners - 1 - rank;
	incoming_count = mode_is("ring") ? 1 : rank;
	if (own.sin_addr.s_addr != options.address.sin_addr.s_addr)
		move_to_far_host();
	stock_open(&own);
	meet();

	meet();
	start_listening();
	meet();
	connect_all();
	meet();

	meet();
}

int main(int argc, char **argv)
{
	pthread_barrierattr_t shared;
	uint64_t began;

	parse_options(argc, argv);
	options.queue_pairs = true;
	barrier = allocate_shared(sizeof(*barrier));
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &shared, options.listeners + 1);
	/* Loads the providers once, which only shortens the run. */
	ibv_free_device_list(must_get(ibv_get_device_list(NULL)));

	for (unsigned int number = 0; number < options.listeners; number++)
		fork_worker(run_rank, number);
	meet();

	meter_start("wire_up_cost");
	began = now_ns();
	meet();
	meet();
	meet();
	report("wire_up_ns", (double)(now_ns() - began));
	meter_stop(1);

	signal(SIGCHLD, SIG_DFL);
	meet();
	while (wait(NULL) > 0)
		;
	return EXIT_SUCCESS;
}
