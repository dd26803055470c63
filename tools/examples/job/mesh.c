// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Wiring a job on one service ID.
 *
 * Each rank listens for requests that name it. Of two peers, the higher rank
 * dials the lower, so they never race. A replacement for a dead rank starts like
 * any other: it dials the lower ranks, and the higher ones are dialling it already.
 */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mesh.h"

/* Unsent bytes arrive as zeroes. Without a tag, an empty request would be for rank 0. */
#define HELLO_TAG 0x4a4f4231 /* "JOB1" */

/* Each unanswered message holds an address handle, and its repeats add to the host's load. */
#define DIALS_AT_ONCE 4

/* The private data of both request and reply. Filters cover all before @from. */
struct hello {
	__be32 tag;
	__be32 step;
	__be32 to;
	__be32 from;
	__be32 size;
	__be32 ring;
	__be32 pid;
};

/* The private data of a disconnect. That of a killed process has none. */
static const char goodbye[] = "goodbye";

static struct hello make_hello(const struct job *job, uint32_t from, uint32_t to)
{
	return (struct hello) {
		.tag = htobe32(HELLO_TAG),
		.step = htobe32(job->step),
		.to = htobe32(to),
		.from = htobe32(from),
		.size = htobe32(job->size),
		.ring = htobe32(job->ring),
		.pid = htobe32(getpid()),
	};
}

/* Returns the link to the sender, if it is a peer that agrees with us about the job. */
static struct link *read_hello(const struct mesh *mesh, const struct cmf_message *message,
			       uint32_t *pid)
{
	struct hello hello, expected;

	memcpy(&hello, message->data, sizeof(hello));
	expected = make_hello(mesh->job, be32toh(hello.from), mesh->job->rank);
	if (memcmp(&hello, &expected, offsetof(struct hello, pid)) != 0)
		return NULL;

	*pid = be32toh(hello.pid);
	return mesh_link(mesh, be32toh(hello.from));
}

static void listen_for_rank(struct mesh *mesh)
{
	const struct job *job = mesh->job;
	struct hello to_us = make_hello(job, 0, job->rank);
	struct cmf_listen_args args = {
		.service_id = cmf_job_service(job->number),
		.backlog = CMF_DEFAULT_BACKLOG + mesh->link_count,
	};

	check(job, cmf_filter_add(&args.filter, args.service_id, 0, &to_us, NULL,
				  offsetof(struct hello, from)), "make the filter");

	mesh->listener = cmf_listen(&args, O_NONBLOCK);
	if (mesh->listener == -EEXIST)
		fail(job, "process %d is this rank of job %u already", args.pid, job->number);
	if (mesh->listener == -ENXIO)
		fail(job, "the module is not loaded: run 'modprobe ib_cm_filter'");
	if (mesh->listener < 0)
		check(job, mesh->listener, "listen");
	watch(job, mesh->listener, SOURCE_LISTENER, 0);
}

static bool we_dial(const struct mesh *mesh, const struct link *link)
{
	return link->peer < mesh->job->rank;
}

/* With CMF_CONN_RETRY the module keeps asking until the peer has started. */
static void dial(struct mesh *mesh, struct link *link)
{
	const struct job *job = mesh->job;
	struct cmf_resolve_args args = {
		.flags = CMF_CONN_RETRY,
		.service_id = cmf_job_service(job->number),
		.destination = job->addresses[link->peer],
		.source = job->addresses[job->rank],
		.timeout_ms = job->timeout_ms,
	};

	link->conn = cmf_resolve(&args, O_NONBLOCK);
	if (link->conn < 0)
		fail(job, "cannot call rank %u: %s; check --hosts", link->peer,
		     strerror(-link->conn));
	watch(job, link->conn, SOURCE_LINK, link - mesh->links);
}

/* The links to lower ranks come first. */
static void dial_next(struct mesh *mesh)
{
	struct link *link = &mesh->links[mesh->next_to_dial];

	if (mesh->next_to_dial == mesh->link_count || !we_dial(mesh, link))
		return;
	mesh->next_to_dial++;
	dial(mesh, link);
}

/* A step fails in these ways if the peer has just gone. An event follows to say so. */
static void check_step(const struct mesh *mesh, int error, const char *action)
{
	if (error != -ECONNRESET)
		check(mesh->job, error, action);
}

static void send_request(struct mesh *mesh, struct link *link)
{
	struct hello hello = make_hello(mesh->job, mesh->job->rank, link->peer);

	transport_create_qp(&mesh->transport, link);
	check_step(mesh, cmf_connect_qp(link->conn, link->qp, &hello, sizeof(hello)), "connect");
}

static void confirm_reply(struct mesh *mesh, struct link *link, const struct cmf_message *reply)
{
	if (read_hello(mesh, reply, &link->peer_pid) != link)
		fail(mesh->job, "asked for rank %u, but something else answered", link->peer);
	check_step(mesh, cmf_confirm_qp(link->conn, link->qp), "confirm");
}

static void link_established(struct mesh *mesh, struct link *link)
{
	link->state = LINK_UP;
	if (link->lost)
		say(mesh->job, "rank %u is back, as process %u", link->peer, link->peer_pid);
	else if (mesh->job->verbose)
		say(mesh->job, "linked to rank %u, process %u", link->peer, link->peer_pid);
	transport_flush(&mesh->transport, link);
	if (we_dial(mesh, link))
		dial_next(mesh);
}

static void close_link(struct mesh *mesh, struct link *link, enum link_state next)
{
	if (link->state == LINK_UP && next == LINK_DOWN) {
		say(mesh->job, "lost rank %u", link->peer);
		link->lost = true;
	}
	link->state = next;
	transport_destroy_qp(&mesh->transport, link);
	unwatch_and_close(mesh->job, link->conn);
	link->conn = -1;
}

static void link_ended(struct mesh *mesh, struct link *link, const struct cmf_event *event)
{
	const struct job *job = mesh->job;

	if (event->type == CMF_EVENT_DEVICE_REMOVED)
		fail(job, "the RDMA device was removed");
	if (link->state == LINK_CLOSING || !memcmp(event->message.data, goodbye, sizeof(goodbye))) {
		close_link(mesh, link, LINK_DONE);
		return;
	}

	close_link(mesh, link, LINK_DOWN);
	if (!we_dial(mesh, link))
		return;

	/*
	 * A stale connection is one that a dead process left. Our request has cleared it.
	 * A host can be too busy to answer in ib_cm's time, and the job has its own deadline.
	 */
	if (event->type == CMF_EVENT_DISCONNECTED || event->reason == CMF_REASON_STALE ||
	    event->error == ETIMEDOUT)
		dial(mesh, link);
	else if (event->error)
		fail(job, "cannot reach rank %u: %s", link->peer, strerror(event->error));
	else
		fail(job, "rank %u refused with reason %u: do all ranks agree on size and mesh?",
		     link->peer, event->reason);
}

static void handle_event(struct mesh *mesh, struct link *link)
{
	struct cmf_event event;
	int error = cmf_event(link->conn, &event);

	if (error == -EAGAIN)
		return;
	check(mesh->job, error, "read an event");

	if (event.last)
		link_ended(mesh, link, &event);
	else if (event.type == CMF_EVENT_RESOLVED)
		send_request(mesh, link);
	else if (event.type == CMF_EVENT_REPLY)
		confirm_reply(mesh, link, &event.message);
	else if (event.type == CMF_EVENT_ESTABLISHED)
		link_established(mesh, link);
}

static void accept_request(struct mesh *mesh, struct link *link, int conn)
{
	struct hello hello = make_hello(mesh->job, mesh->job->rank, link->peer);

	/* A replacement can be here before the news of the death. */
	if (link->conn >= 0)
		close_link(mesh, link, LINK_DOWN);

	link->state = LINK_DOWN;
	link->conn = conn;
	watch(mesh->job, conn, SOURCE_LINK, link - mesh->links);
	transport_create_qp(&mesh->transport, link);
	check_step(mesh, cmf_accept_qp(conn, link->qp, &hello, sizeof(hello)), "accept");
}

static void handle_request(struct mesh *mesh)
{
	struct cmf_request request;
	struct link *link;
	uint32_t pid;
	int conn;

	/* ENODEV announces the removal of any device. If it is ours, the links will say so. */
	conn = cmf_take(mesh->listener, &request, CMF_CONN_NONBLOCK);
	if (conn == -EAGAIN || conn == -ENODEV)
		return;
	if (conn < 0)
		check(mesh->job, conn, "take a request");

	link = read_hello(mesh, &request.message, &pid);
	if (!link || we_dial(mesh, link)) {
		say(mesh->job, "refused a request that is not from a peer");
		cmf_reject(conn, CMF_REASON_CONSUMER, NULL, 0);
		close(conn);
		return;
	}
	link->peer_pid = pid;
	accept_request(mesh, link, conn);
}

static bool is_peer(const struct job *job, uint32_t rank)
{
	uint32_t distance = (rank + job->size - job->rank) % job->size;

	return distance && (!job->ring || distance == 1 || distance == job->size - 1);
}

void mesh_plan(struct mesh *mesh, const struct job *job)
{
	size_t room = job->ring ? 2 : job->size;

	*mesh = (struct mesh) { .job = job, .listener = -1 };
	mesh->links = need(job, calloc(room, sizeof(*mesh->links)), "allocate the links");
	for (uint32_t rank = 0; rank < job->size; rank++) {
		if (!is_peer(job, rank))
			continue;
		mesh->links[mesh->link_count++] = (struct link) { .peer = rank, .conn = -1 };
	}
	mesh->transport = (struct transport) {
		.job = job, .links = mesh->links, .link_count = mesh->link_count,
	};
}

void mesh_start(struct mesh *mesh)
{
	listen_for_rank(mesh);
	for (unsigned int i = 0; i < DIALS_AT_ONCE; i++)
		dial_next(mesh);
}

static int compare_peer(const void *key, const void *element)
{
	const struct link *link = element;
	const uint32_t *peer = key;

	return (*peer > link->peer) - (*peer < link->peer);
}

struct link *mesh_link(const struct mesh *mesh, uint32_t peer)
{
	return bsearch(&peer, mesh->links, mesh->link_count, sizeof(*mesh->links), compare_peer);
}

/* Returns a link that is down, or NULL if the mesh is whole. */
const struct link *mesh_missing_link(const struct mesh *mesh)
{
	for (unsigned int i = 0; i < mesh->link_count; i++) {
		if (mesh->links[i].state == LINK_DOWN)
			return &mesh->links[i];
	}
	return NULL;
}

void mesh_handle(struct mesh *mesh, struct source source)
{
	if (source.kind == SOURCE_LISTENER)
		handle_request(mesh);
	else if (source.kind == SOURCE_COMPLETIONS)
		transport_handle_completions(&mesh->transport);
	/* An earlier source of the same batch may have closed the link. */
	else if (mesh->links[source.link].conn >= 0)
		handle_event(mesh, &mesh->links[source.link]);
}

/* Says goodbye to each peer that has all our numbers. Returns true once all links are closed. */
bool mesh_finish(struct mesh *mesh)
{
	bool finished = true;

	for (unsigned int i = 0; i < mesh->link_count; i++) {
		struct link *link = &mesh->links[i];

		if (link->state == LINK_UP && link->delivered == link->written) {
			check_step(mesh, cmf_disconnect(link->conn, goodbye, sizeof(goodbye)),
				   "disconnect");
			link->state = LINK_CLOSING;
		}
		if (link->state != LINK_DONE)
			finished = false;
	}
	return finished;
}
