// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * One rank of a parallel job that has one service ID and exchanges no ports.
 *
 * Each rank listens for requests that name it, and connects to the next rank. Round this
 * ring the ranks add up their numbers, run a command if there is one, and add up again.
 * They may start in any order, and one that dies may be started anew.
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmfilter.h>

/* Older C libraries do not know the number. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

#define USAGE "usage: ring [--hosts HOST,...] [--job NAME] [--timeout SECONDS] [-- COMMAND...]"
/* The module's default deadline */
#define MAX_SECONDS	900
/* Two sums, each of which goes round twice */
#define NUMBERS		4
/* "JOB1". Unsent bytes arrive as zeroes: without a tag, an empty request would be for rank 0. */
#define HELLO_TAG	0x4a4f4231

/* A rank that fails just exits: the module tells its neighbours. */
#define fail(format, ...) errx(1, "rank %u: " format, job.rank, ##__VA_ARGS__)
#define say(format, ...) printf("rank %u: " format "\n", job.rank, ##__VA_ARGS__)

/* The private data of both request and reply. Filters cover all before @from. */
struct hello {
	__be32 tag;
	__be32 step;
	__be32 to;
	__be32 from;
	__be32 size;
	__be32 pid;
};

/* The private data of an orderly disconnect. That of a killed process has none. */
static const char goodbye[] = "goodbye";

struct link {
	uint32_t rank;
	uint32_t pid;
	int conn;
	struct ibv_qp *qp;
	bool established;
	/* How many numbers this queue pair has sent, or received */
	unsigned int count;
};

static struct cmf_launch job;
static struct cmf_address next_host;
static int timeout_ms = 120 * 1000;
static int listener;
static struct link next = { .conn = -1 }, previous = { .conn = -1 };
static struct ibv_cq *cq;
static struct ibv_mr *mr;

/* All are kept, to be sent again to a replacement. What that sends lands on the same values. */
static struct {
	__be64 in[NUMBERS];
	__be64 out[NUMBERS];
	unsigned int read;
	unsigned int written;
} numbers;

/* libcmfilter's errors are negative, and libibverbs' positive. */
static void check(int error, const char *step)
{
	/* The peer has just gone, and an event will say so. */
	if (error && error != -ECONNRESET)
		fail("cannot %s: %s", step, strerror(abs(error)));
}

static void *need(void *object, const char *step)
{
	if (!object)
		fail("cannot %s: %s", step, strerror(errno));
	return object;
}

static void open_device(uint32_t index)
{
	struct ibv_comp_channel *channel;
	struct ibv_context *device;
	struct ibv_pd *pd;

	check(cmf_open_device(index, &device), "open the device");
	pd = need(ibv_alloc_pd(device), "make a protection domain");
	mr = need(ibv_reg_mr(pd, &numbers, sizeof(numbers), IBV_ACCESS_LOCAL_WRITE),
		  "register memory (see 'ulimit -l')");
	channel = need(ibv_create_comp_channel(device), "make a completion channel");
	cq = need(ibv_create_cq(device, 2 * NUMBERS, NULL, channel, 0), "make a completion queue");
	check(ibv_req_notify_cq(cq, 0), "ask for completions");
}

/* The connection decides the device. */
static void create_qp(struct link *link)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = NUMBERS, .max_recv_wr = NUMBERS,
			 .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct cmf_route route = {};

	check(cmf_query(link->conn, &route, NULL), "find the device");
	if (!cq)
		open_device(route.device);
	if (ibv_get_device_index(cq->context->device) != (int)route.device)
		fail("rank %u is behind a second device: check --hosts", link->rank);
	attr.send_cq = cq;
	attr.recv_cq = cq;
	link->qp = need(ibv_create_qp(mr->pd, &attr), "make a queue pair");
}

static void close_link(struct link *link)
{
	if (link->qp)
		check(ibv_destroy_qp(link->qp), "destroy a queue pair");
	close(link->conn);
	*link = (struct link){ .rank = link->rank, .conn = -1 };
}

static struct hello make_hello(uint32_t from, uint32_t to)
{
	return (struct hello){
		.tag = htobe32(HELLO_TAG), .step = htobe32(job.step), .to = htobe32(to),
		.from = htobe32(from), .size = htobe32(job.size), .pid = htobe32(getpid()),
	};
}

/* Returns the sender's process ID, or 0 if it is not that rank of a job like ours. */
static uint32_t read_hello(const struct cmf_message *message, uint32_t from)
{
	struct hello hello, expected = make_hello(from, job.rank);

	memcpy(&hello, message->data, sizeof(hello));
	return memcmp(&hello, &expected, offsetof(struct hello, pid)) ? 0 : be32toh(hello.pid);
}

static void listen_for_rank(void)
{
	struct cmf_listen_args args = { .service_id = cmf_job_service(job.job) };
	struct hello to_us = make_hello(0, job.rank);

	check(cmf_filter_add(&args.filter, args.service_id, 0, &to_us, NULL,
			     offsetof(struct hello, from)), "make the filter");
	listener = cmf_listen(&args, O_NONBLOCK);
	if (listener == -EEXIST)
		fail("process %d is this rank of job %u already", args.pid, job.job);
	if (listener == -ENXIO)
		fail("the module is not loaded: run 'modprobe ib_cm_filter'");
	if (listener < 0)
		check(listener, "listen");
	say("listening: job %u, step %u", job.job, job.step);
}

static void accept_previous(void)
{
	struct hello hello = make_hello(job.rank, previous.rank);
	struct cmf_request request;
	int conn = cmf_take(listener, &request, CMF_CONN_NONBLOCK), error;
	uint32_t pid;

	/* ENODEV tells of the removal of any device. If it is ours, the links will say so. */
	if (conn == -EAGAIN || conn == -ENODEV)
		return;
	if (conn < 0)
		fail("cannot take a request: %s", strerror(-conn));
	pid = read_hello(&request.message, previous.rank);
	if (!pid) {
		cmf_reject(conn, CMF_REASON_CONSUMER, NULL, 0);
		close(conn);
		return;
	}

	/* A replacement's request can overtake the dead rank's disconnect. */
	if (previous.conn >= 0)
		close_link(&previous);
	previous.conn = conn;
	previous.pid = pid;
	create_qp(&previous);
	error = cmf_init_qp(conn, previous.qp);
	for (int i = 0; i < NUMBERS && !error; i++) {
		struct ibv_sge slot = { (uintptr_t)&numbers.in[i], sizeof(__be64), mr->lkey };
		struct ibv_recv_wr recv = { .sg_list = &slot, .num_sge = 1 }, *bad;

		error = ibv_post_recv(previous.qp, &recv, &bad);
	}
	check(error ?: cmf_accept_qp(conn, previous.qp, &hello, sizeof(hello)), "accept");
}

/* With CMF_CONN_RETRY the module keeps asking until the next rank has started. */
static void connect_to_next(void)
{
	struct cmf_resolve_args args = {
		.flags = CMF_CONN_RETRY,
		.service_id = cmf_job_service(job.job),
		.destination = next_host,
		.timeout_ms = timeout_ms,
	};

	next.conn = cmf_resolve(&args, O_NONBLOCK);
	if (next.conn < 0)
		fail("cannot reach rank %u: %s", next.rank, strerror(-next.conn));
}

static void end_link(struct link *link, const struct cmf_event *event)
{
	if (event->type == CMF_EVENT_DEVICE_REMOVED)
		fail("the RDMA device was removed");
	close_link(link);
	/* Each rank says goodbye to the previous one, once it has all its numbers. */
	if (link == &previous ? numbers.read == NUMBERS :
				!memcmp(event->message.data, goodbye, sizeof(goodbye)))
		return;
	if (event->type == CMF_EVENT_DISCONNECTED)
		say("lost rank %u", link->rank);
	if (link == &previous)
		return;

	/* A stale connection is one that a dead process left. Our request has cleared it. */
	if (event->type == CMF_EVENT_DISCONNECTED || event->reason == CMF_REASON_STALE)
		connect_to_next();
	else if (event->error)
		fail("cannot reach rank %u: %s", link->rank, strerror((int)event->error));
	else
		fail("rank %u refused with reason %u: do all ranks agree on the job's size?",
		     link->rank, event->reason);
}

static void handle_event(struct link *link)
{
	struct hello hello = make_hello(job.rank, link->rank);
	struct cmf_event event;
	int error = cmf_event(link->conn, &event);

	if (error == -EAGAIN)
		return;
	check(error, "read an event");
	if (event.last) {
		end_link(link, &event);
	} else if (event.type == CMF_EVENT_RESOLVED) {
		create_qp(link);
		check(cmf_connect_qp(link->conn, link->qp, &hello, sizeof(hello)), "connect");
	} else if (event.type == CMF_EVENT_REPLY) {
		link->pid = read_hello(&event.message, link->rank);
		if (!link->pid)
			fail("asked for rank %u, but something else answered", link->rank);
		check(cmf_confirm_qp(link->conn, link->qp), "confirm");
	} else if (event.type == CMF_EVENT_ESTABLISHED) {
		link->established = true;
		say("connected %s rank %u, process %u", link == &next ? "to" : "from", link->rank,
		    link->pid);
	}
}

static void handle_completions(void)
{
	struct ibv_wc done;
	void *unused;

	if (ibv_get_cq_event(cq->channel, &cq, &unused))
		fail("cannot read the completion channel");
	ibv_ack_cq_events(cq, 1);
	check(ibv_req_notify_cq(cq, 0), "ask for completions");
	while (ibv_poll_cq(cq, 1, &done) > 0) {
		if (previous.qp && done.qp_num == previous.qp->qp_num && !done.status)
			previous.count++;
		/* Only a send that fails completes. That is how we learn that a host has gone. */
		if (next.qp && done.qp_num == next.qp->qp_num)
			cmf_disconnect(next.conn, NULL, 0);
	}
}

static void post_sends(void)
{
	for (; next.established && next.count < numbers.written; next.count++) {
		struct ibv_sge slot = {
			(uintptr_t)&numbers.out[next.count], sizeof(__be64), mr->lkey
		};
		struct ibv_send_wr send = { .sg_list = &slot, .num_sge = 1, .opcode = IBV_WR_SEND };
		struct ibv_send_wr *bad;

		check(ibv_post_send(next.qp, &send, &bad), "send");
	}
}

/* Waits for something to do, and does it. Returns whether @child, a pidfd or -1, has ended. */
static bool make_progress(int child)
{
	enum { COMPLETIONS, NEXT, PREVIOUS, LISTENER, CHILD, COUNT };
	struct pollfd ready[COUNT] = {
		[COMPLETIONS] = { .fd = cq ? cq->channel->fd : -1, .events = POLLIN },
		[NEXT] = { .fd = next.conn, .events = POLLIN },
		[PREVIOUS] = { .fd = previous.conn, .events = POLLIN },
		[LISTENER] = { .fd = listener, .events = POLLIN },
		[CHILD] = { .fd = child, .events = POLLIN },
	};
	/* The module times a connection that is being made. */
	bool connecting = next.conn >= 0 && !next.established;

	if (!poll(ready, COUNT, connecting || child >= 0 ? -1 : timeout_ms))
		fail("timed out waiting for rank %u",
		     numbers.read < NUMBERS ? previous.rank : next.rank);
	if (cq && ready[COMPLETIONS].revents)
		handle_completions();
	if (ready[NEXT].revents)
		handle_event(&next);
	if (ready[PREVIOUS].revents)
		handle_event(&previous);
	if (ready[LISTENER].revents)
		accept_previous();
	post_sends();
	return ready[CHILD].revents;
}

static void send_number(uint64_t number)
{
	numbers.out[numbers.written++] = htobe64(number);
	post_sends();
}

static uint64_t receive_number(void)
{
	while (!previous.established || previous.count <= numbers.read)
		make_progress(-1);
	return be64toh(numbers.in[numbers.read++]);
}

/* Rank r adds (r + 1) * @factor. The sum grows on its first round, and all see it on the second. */
static void add_up(uint64_t factor)
{
	uint64_t expected = factor * job.size * (job.size + 1ULL) / 2, sum;

	send_number((job.rank ? receive_number() : 0) + (job.rank + 1) * factor);
	sum = receive_number();
	send_number(sum);
	if (job.rank == 0)
		sum = receive_number();
	if (sum != expected)
		fail("the sum is %" PRIu64 ", not %" PRIu64, sum, expected);
	say("sum: %" PRIu64, sum);
}

/* This needs no preparation: all descriptors are close-on-exec. */
static void run_command(char **argv)
{
	pid_t pid = fork();
	int child, status;

	if (pid == 0) {
		execvp(argv[0], argv);
		warn("cannot run %s", argv[0]);
		_exit(127);
	}
	child = pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
	if (child < 0)
		fail("cannot start the command: %s", strerror(errno));
	while (!make_progress(child))
		;
	close(child);
	if (waitpid(pid, &status, 0) < 0 || status)
		fail("the command failed");
}

/* The ranks fill @hosts in order, in equal blocks. */
static void find_next_host(char *hosts)
{
	uint64_t count = 1;

	for (const char *c = hosts; *c; c++)
		count += *c == ',';
	for (uint64_t skip = next.rank * count / job.size; skip; skip--)
		strsep(&hosts, ",");
	hosts = strsep(&hosts, ",");
	if (cmf_lookup_host(&next_host, hosts))
		fail("cannot look up host '%s': check --hosts", hosts);
}

static void read_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "hosts", required_argument, NULL, 'h' },
		{ "job", required_argument, NULL, 'j' },
		{ "timeout", required_argument, NULL, 't' },
		{}
	};
	char this_host[HOST_NAME_MAX + 1] = "", error[CMF_ERROR_SIZE];
	char *hosts = this_host, *name = NULL;
	uint64_t seconds;
	int option;

	gethostname(this_host, HOST_NAME_MAX);
	while ((option = getopt_long(argc, argv, "+", options, NULL)) != -1) {
		if (option == 'h')
			hosts = optarg;
		else if (option == 'j')
			name = optarg;
		else if (option != 't')
			errx(2, USAGE);
		else if (cmf_parse_number(&seconds, optarg, MAX_SECONDS) || !seconds)
			errx(2, "--timeout takes 1 to %d seconds", MAX_SECONDS);
		else
			timeout_ms = (int)seconds * 1000;
	}

	if (cmf_read_launch(&job, name, error))
		errx(1, "%s", error);
	if (job.rank >= job.size)
		errx(1, "a launcher must give the job's size, and a rank below it");
	next.rank = (job.rank + 1) % job.size;
	previous.rank = (job.rank ?: job.size) - 1;
	find_next_host(hosts);
}

int main(int argc, char **argv)
{
	/* One write for each line, so that ranks can share a terminal */
	setlinebuf(stdout);
	read_arguments(argc, argv);
	listen_for_rank();
	connect_to_next();

	add_up(1);
	if (optind < argc)
		run_command(argv + optind);
	add_up(1000);

	check(cmf_disconnect(previous.conn, goodbye, sizeof(goodbye)), "disconnect");
	while (next.conn >= 0 || previous.conn >= 0)
		make_progress(-1);
	say("done");
	return 0;
}
