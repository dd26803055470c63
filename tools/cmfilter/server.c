// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "describe.h"
#include "devices.h"
#include "echo.h"
#include "error_text.h"
#include "message.h"
#include "names.h"
#include "output.h"
#include "report.h"
#include "server.h"

#define MAX_EVENTS		64
/* How long the listener rests when descriptors or memory have run out */
#define PAUSE_MS		500
/* Datagrams have no disconnect, so --count ends after this much silence. */
#define DATAGRAM_LINGER_MS	3000

struct server;

/* Something that the loop waits for */
struct source {
	void (*ready)(struct server *server, struct source *source);
	int fd;
};

struct device {
	LIST_ENTRY(device) link;
	struct source completions;
	struct echo_device echo;
	unsigned int sessions;
	bool removed;
};

/* A request that has been taken, until its last event */
struct session {
	struct source conn;
	uint64_t id;
	struct device *device;
	struct echo *echo;
};

struct server {
	const struct options *options;
	size_t reply_len;
	bool verbose;
	bool datagrams;
	int epoll;
	struct source listener;

	LIST_HEAD(device_list, device) devices;
	uint64_t taken;
	uint64_t sessions;
	bool paused;
	bool has_warned_of_pause;
	bool has_removed_devices;
};

/* A source is forgotten when its descriptor is closed. */
static int watch(struct server *server, struct source *source)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = source };

	return epoll_ctl(server->epoll, EPOLL_CTL_ADD, source->fd, &event) ? -errno : 0;
}

static void must_watch(struct server *server, struct source *source)
{
	int ret = watch(server, source);

	if (ret)
		fail("cannot wait for events: %s", verbs_error_text(ret));
}

static void on_completions(struct server *server __attribute__((unused)), struct source *source)
{
	adapter_complete(&container_of(source, struct device, completions)->echo.adapter);
}

static struct device *find_device(struct server *server, uint32_t index)
{
	struct device *device = LIST_FIRST(&server->devices);

	while (device && device->echo.adapter.index != index)
		device = LIST_NEXT(device, link);
	return device;
}

static int get_device(struct device **result, struct server *server, uint32_t index)
{
	struct device *device = find_device(server, index);
	int ret;

	*result = device;
	if (device)
		return 0;
	device = must_allocate(sizeof(*device));
	ret = adapter_open(&device->echo.adapter, index);
	if (ret) {
		free(device);
		return ret;
	}
	device->completions = (struct source){ on_completions, device->echo.adapter.channel->fd };
	must_watch(server, &device->completions);
	LIST_INSERT_HEAD(&server->devices, device, link);
	*result = device;
	return 0;
}

static void mark_removed(struct server *server, struct device *device)
{
	if (!device)
		return;
	device->removed = true;
	server->has_removed_devices = true;
}

/* Removal waits for our context. Runs between rounds, when no event points at a device. */
static void close_removed_devices(struct server *server)
{
	struct device *device, *next;

	server->has_removed_devices = false;
	for (device = LIST_FIRST(&server->devices); device; device = next) {
		next = LIST_NEXT(device, link);
		if (!device->removed)
			continue;
		if (device->sessions) {
			server->has_removed_devices = true;
			continue;
		}
		LIST_REMOVE(device, link);
		adapter_close(&device->echo.adapter);
		free(device);
	}
}

static void end_session(struct server *server, struct session *session)
{
	if (session->echo)
		echo_close(session->echo);
	if (session->device)
		session->device->sessions--;
	server->sessions--;
	close(session->conn.fd);
	free(session);
}

static void on_connection(struct server *server, struct source *source)
{
	struct session *session = container_of(source, struct session, conn);
	struct cmf_event event;
	int ret = cmf_event(source->fd, &event);

	if (ret == -EAGAIN)
		return;
	if (ret)
		fail("cannot read a connection's event: %s", error_text(ret));
	if (server->verbose)
		report_event(session->id, &event);
	if (event.type == CMF_EVENT_DEVICE_REMOVED)
		mark_removed(server, session->device);
	if (event.last)
		end_session(server, session);
}

static int accept_request(struct server *server, struct session *session,
			  const struct cmf_request *request)
{
	struct echo_device *device = &session->device->echo;
	int conn = session->conn.fd, ret;
	struct ibv_qp *qp = NULL;

	if (server->datagrams) {
		ret = datagram_echo_qp(&qp, device, conn, &request->route);
	} else {
		ret = echo_open(&session->echo, device, conn, request->message.qp_type);
		if (!ret)
			qp = echo_qp(session->echo);
	}
	return ret ? ret : cmf_accept_qp(conn, qp, server->options->reply, server->reply_len);
}

static void reject_request(struct server *server, struct session *session, const char *reply)
{
	int ret = cmf_reject(session->conn.fd, CMF_REASON_CONSUMER, reply, strlen(reply));

	/* If the client has gone meanwhile, the connection's last event says so. */
	if (ret == -ECONNRESET)
		return;
	if (ret)
		warning("cannot reject request %" PRIu64 ": %s", session->id, error_text(ret));
	else if (server->verbose)
		report_rejection(session->id, reply);
	end_session(server, session);
}

static const char *name_of(const struct device *device, uint32_t index)
{
	return device ? ibv_get_device_name(device->echo.adapter.context->device) :
			device_name(index);
}

static void start_session(struct server *server, int conn, const struct cmf_request *request)
{
	struct session *session = must_allocate(sizeof(*session));
	uint32_t index = request->route.device;
	int ret = get_device(&session->device, server, index);

	session->conn = (struct source){ on_connection, conn };
	session->id = ++server->taken;
	server->sessions++;
	if (session->device)
		session->device->sessions++;
	must_watch(server, &session->conn);
	if (server->verbose)
		report_request(session->id, request, name_of(session->device, index));

	if (server->options->given & OPT_REJECT) {
		reject_request(server, session, server->options->reply);
		return;
	}
	if (!ret)
		ret = accept_request(server, session, request);
	if (ret && ret != -ECONNRESET) {
		warning("cannot accept request %" PRIu64 ": %s", session->id,
			verbs_error_text(ret));
		reject_request(server, session, "");
	}
}

static void on_device_removed(struct server *server, uint32_t index)
{
	begin_event("device_removed");
	put_number("index", index);
	end_object();
	mark_removed(server, find_device(server, index));
}

/* The request stays queued, and would wake the loop without end. */
static void pause_listener(struct server *server, int error)
{
	if (!server->has_warned_of_pause)
		warning("requests must wait: %s", error_text(error));
	server->has_warned_of_pause = true;
	epoll_ctl(server->epoll, EPOLL_CTL_DEL, server->listener.fd, NULL);
	server->paused = true;
}

/* One request a round: asking until EAGAIN would cost a call, and starve connections. */
static void on_request(struct server *server, struct source *listener)
{
	struct cmf_request request;
	int ret = cmf_take(listener->fd, &request, CMF_CONN_NONBLOCK);

	if (ret == -ENODEV) {
		on_device_removed(server, request.route.device);
	} else if (ret == -EMFILE || ret == -ENFILE || ret == -ENOMEM) {
		pause_listener(server, ret);
	} else if (ret >= 0) {
		/* Closed first, so that a client who has its answer finds the filter gone. */
		if (server->taken + 1 == server->options->count) {
			close(listener->fd);
			listener->fd = -1;
		}
		start_session(server, ret, &request);
	} else if (ret != -EAGAIN) {
		fail("cannot take a request: %s", error_text(ret));
	}
}

/* Returns how many sources were ready. */
static int run_round(struct server *server, int timeout_ms)
{
	struct epoll_event events[MAX_EVENTS];
	int count;

	do {
		count = epoll_wait(server->epoll, events, MAX_EVENTS, timeout_ms);
	} while (count < 0 && errno == EINTR);
	if (count < 0)
		fail("cannot wait for events: %s", strerror(errno));

	if (server->paused) {
		must_watch(server, &server->listener);
		server->paused = false;
	}
	for (int i = 0; i < count; i++) {
		struct source *source = events[i].data.ptr;

		source->ready(server, source);
	}
	if (server->has_removed_devices)
		close_removed_devices(server);
	return count;
}

void serve(const struct options *options, int listener)
{
	struct server server = {
		.options = options,
		.reply_len = strlen(options->reply),
		.verbose = !(options->given & OPT_QUIET),
		.datagrams = is_datagram_service(options->listen.service_id),
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.listener = { on_request, listener },
	};
	bool lingers = server.datagrams && !(options->given & OPT_REJECT);

	if (server.epoll < 0)
		fail("cannot wait for events: %s", verbs_error_text(-errno));
	must_watch(&server, &server.listener);

	while (server.listener.fd >= 0 || server.sessions)
		run_round(&server, server.paused ? PAUSE_MS : -1);
	while (lingers)
		lingers = run_round(&server, DATAGRAM_LINGER_MS);
}
