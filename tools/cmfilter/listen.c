// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter listen: an echo server behind a filter. */
#include <sys/epoll.h>
#include <sys/resource.h>

#include "command.h"
#include "echo.h"
#include "output.h"

#define MAX_EVENTS		64
/* How long the listener rests when descriptors or memory have run out */
#define PAUSE_MS		500
/* Datagrams have no disconnect, so --count ends after this much silence. */
#define DATAGRAM_LINGER_MS	3000

static const struct syntax syntax = {
	.help = "Usage: cmfilter listen SERVICE [FILTER] [OPTION]...\n"
		"Accept each matching request on a queue pair, echo its messages, and print a\n"
		"line for each event.\n\n"
		"  --reply TEXT       send this as the private data of the reply\n"
		"  --reject           refuse every request, with --reply as the explanation\n"
		"  --count N          take N requests, and end when their connections have\n"
		"  --share            share the filter with other listeners that say this\n"
		"  --balance HOW      share it by connections (the default), or by clients, so that\n"
		"                     all of one client's connections reach one listener\n"
		"  --backlog N        how many requests may wait (default 4096)\n"
		"  --quiet            print nothing for requests and connections\n"
		HELP_GUARDED HELP_TRUST HELP_COMMON
		HELP_SERVICE HELP_SID_AUTO HELP_FILTER HELP_FIELD,
	.options = OPT_SERVICE | OPT_FILTER | OPT_SHARE | OPT_BACKLOG | OPT_REPLY | OPT_REJECT |
		   OPT_COUNT | OPT_QUIET | OPT_TRUST | OPT_BALANCE | OPT_GUARDED,
};

struct server;

/* Something that the loop waits for */
struct source {
	void (*ready)(struct server *server, struct source *source);
	int fd;
};

struct device {
	LIST_ENTRY(device) link;
	struct source completions;
	struct adapter adapter;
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
	bool verbose;
	bool datagrams;
	int epoll;
	struct source listener;

	LIST_HEAD(device_list, device) devices;
	uint64_t taken;
	uint64_t sessions;
	bool paused;
	bool has_warned_of_pause;
};

/* Hex is what a field needs; text is added where the bytes are that. */
static void put_data(const struct cmf_message *message)
{
	size_t len = unpadded_len(message->data, message->data_len), printable = 0;

	put_hex("data", message->data, len);
	while (printable < len && message->data[printable] >= ' ' &&
	       message->data[printable] <= '~')
		printable++;
	if (len && printable == len)
		put_bytes("text", message->data, len);
}

static void report_request(uint64_t id, const struct cmf_request *request)
{
	const struct cmf_route *route = &request->route;

	begin_event("request");
	put_number("id", id);
	put_string("peer", describe_end(&route->peer, route->peer_gid));
	put_string("local", describe_end(&route->local, NULL));
	put_string("device", device_name(route->device));
	put_data(&request->message);
	end_object();
}

static void report_event(uint64_t id, const struct cmf_event *event)
{
	const struct cmf_message *message = &event->message;

	begin_event(cmf_event_name(event->type));
	put_number("id", id);
	if (event->type == CMF_EVENT_REJECTED) {
		put_string("by", "peer");
		put_rejection(event->reason, message->data, message->data_len);
	} else if (unpadded_len(message->data, message->data_len)) {
		put_data(message);
	}
	if (event->error)
		put_string("error", strerror((int)event->error));
	end_object();
}

/* A source is forgotten when its descriptor is closed. */
static void must_watch(struct server *server, struct source *source)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = source };

	if (epoll_ctl(server->epoll, EPOLL_CTL_ADD, source->fd, &event))
		fail("cannot wait for events: %s", verbs_error_text(-errno));
}

static void on_completions(struct server *server __attribute__((unused)), struct source *source)
{
	adapter_complete(&container_of(source, struct device, completions)->adapter);
}

static struct device *find_device(struct server *server, uint32_t index)
{
	struct device *device = LIST_FIRST(&server->devices);

	while (device && device->adapter.index != index)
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
	ret = adapter_open(&device->adapter, index, NULL);
	if (ret) {
		free(device);
		return ret;
	}
	device->completions = (struct source){ on_completions, device->adapter.channel->fd };
	must_watch(server, &device->completions);
	LIST_INSERT_HEAD(&server->devices, device, link);
	*result = device;
	return 0;
}

/* Removal waits for our context. Runs between rounds, when no event points at a device. */
static void close_removed_devices(struct server *server)
{
	struct device *device, *next;

	for (device = LIST_FIRST(&server->devices); device; device = next) {
		next = LIST_NEXT(device, link);
		if (!device->removed || device->sessions)
			continue;
		LIST_REMOVE(device, link);
		adapter_close(&device->adapter);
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
	if (event.type == CMF_EVENT_DEVICE_REMOVED && session->device)
		session->device->removed = true;
	if (event.last)
		end_session(server, session);
}

static int accept_request(struct server *server, struct session *session,
			  const struct cmf_request *request)
{
	struct adapter *adapter = &session->device->adapter;
	const char *reply = server->options->reply;
	int conn = session->conn.fd, ret;
	struct ibv_qp *qp = NULL;

	if (server->datagrams)
		ret = datagram_echo_qp(&qp, adapter, conn, &request->route);
	else
		ret = echo_open(&session->echo, &qp, adapter, conn, request->message.qp_type);
	return ret ?: cmf_accept_qp(conn, qp, reply, strlen(reply));
}

static void reject_request(struct server *server, struct session *session, const char *reply)
{
	int ret = cmf_reject(session->conn.fd, CMF_REASON_CONSUMER, reply, strlen(reply));

	/* If the client has gone meanwhile, the connection's last event says so. */
	if (ret == -ECONNRESET)
		return;
	if (ret) {
		warning("cannot reject request %" PRIu64 ": %s", session->id, error_text(ret));
	} else if (server->verbose) {
		begin_event("rejected");
		put_number("id", session->id);
		put_string("by", "listener");
		put_rejection(CMF_REASON_CONSUMER, reply, strlen(reply));
		end_object();
	}
	end_session(server, session);
}

static void start_session(struct server *server, int conn, const struct cmf_request *request)
{
	struct session *session = must_allocate(sizeof(*session));
	int ret = get_device(&session->device, server, request->route.device);

	session->conn = (struct source){ on_connection, conn };
	session->id = ++server->taken;
	server->sessions++;
	if (session->device)
		session->device->sessions++;
	must_watch(server, &session->conn);
	if (server->verbose)
		report_request(session->id, request);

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

/* One request a round: asking until EAGAIN would cost a call, and starve connections. */
static void on_request(struct server *server, struct source *listener)
{
	struct cmf_request request;
	int ret = cmf_take(listener->fd, &request, CMF_CONN_NONBLOCK);

	if (ret == -ENODEV) {
		struct device *device = find_device(server, request.route.device);

		begin_event("device_removed");
		put_number("index", request.route.device);
		end_object();
		if (device)
			device->removed = true;
	} else if (ret == -EMFILE || ret == -ENFILE || ret == -ENOMEM) {
		if (!server->has_warned_of_pause)
			warning("requests must wait: %s", error_text(ret));
		server->has_warned_of_pause = true;
		/* The request stays queued, and would wake the loop without end. */
		epoll_ctl(server->epoll, EPOLL_CTL_DEL, listener->fd, NULL);
		server->paused = true;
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
	close_removed_devices(server);
	return count;
}

/* Returns after --count requests. */
static void serve(const struct options *options, int listener)
{
	struct server server = {
		.options = options,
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

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	/* If this fails, running out of descriptors is reported when it happens. */
	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void check_reply(const struct options *options)
{
	size_t len = strlen(options->reply), room = CMF_REPLY_SIZE;
	const char *carrier = "a reply";

	if (is_datagram_service(options->listen.service_id)) {
		room = CMF_DATAGRAM_REPLY_SIZE;
		carrier = "the answer to a datagram request";
	} else if (options->given & OPT_REJECT) {
		room = CMF_REJECT_SIZE;
		carrier = "a rejection";
	}
	if (len > room)
		fail_usage("--reply has %zu bytes, but %s carries at most %zu", len, carrier, room);
}

int cmd_listen(int argc, char **argv)
{
	struct options options;
	struct cmf_listen_args *args = &options.listen;
	int listener;

	parse_options(&options, &syntax, argc, argv);
	check_reply(&options);
	raise_descriptor_limit();
	exit_on_stop_signals();
	listener = must_join(&options, false);

	begin_event("listening");
	put_service(args->service_id);
	put_filter(&args->filter, &args->place, args->service_id);
	end_object();
	notify_ready();

	serve(&options, listener);
	return EXIT_SUCCESS;
}
