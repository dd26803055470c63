// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "selftest.h"

struct rank_data rank_data(uint32_t rank)
{
	return (struct rank_data) { .tag = { 'r', 'a', 'n', 'k' }, .rank = htobe32(rank) };
}

uint32_t rank_of(const struct cmf_message *message)
{
	struct rank_data data;

	memcpy(&data, message->data, sizeof(data));
	ck_assert_mem_eq(data.tag, "rank", sizeof(data.tag));
	return be32toh(data.rank);
}

struct cmf_listen_args catch_all_args(uint64_t service)
{
	return (struct cmf_listen_args) {
		.size = sizeof(struct cmf_listen_args),
		.service_id = service,
	};
}

struct cmf_listen_args bytes_args(uint64_t service, size_t offset, const void *value,
				  const void *mask, size_t len)
{
	struct cmf_listen_args args = catch_all_args(service);

	ck_assert_int_eq(cmf_filter_add(&args.filter, service, offset, value, mask, len), 0);
	return args;
}

struct cmf_listen_args rank_args(uint64_t service, uint32_t rank)
{
	struct rank_data data = rank_data(rank);
	uint8_t mask[sizeof(data)];

	memset(mask, 0xff, sizeof(mask));
	return bytes_args(service, 0, &data, mask, sizeof(data));
}

struct cmf_listen_args group_args(uint64_t service, gid_t group)
{
	struct cmf_listen_args args = catch_all_args(service);

	args.flags = CMF_LISTEN_GROUP;
	args.group = group;
	return args;
}

struct cmf_resolve_args resolve_args(uint64_t service, const char *host)
{
	return (struct cmf_resolve_args) {
		.size = sizeof(struct cmf_resolve_args),
		.service_id = service,
		.destination = parse_address(host),
	};
}

struct cmf_message fake_message(const void *data, size_t len)
{
	struct cmf_message message = {
		.qp_num = fake_qp_num(),
		.qp_type = IBV_QPT_RC,
		.data_len = len,
	};

	if (len)
		memcpy(message.data, data, len);
	return message;
}

static int checked_descriptor(int fd, const char *step)
{
	ck_assert_msg(fd >= 0, "cannot %s: %s", step, strerror(-fd));
	return fd;
}

int listen_with(struct cmf_listen_args args)
{
	return checked_descriptor(cmf_listen(&args, O_NONBLOCK), "listen");
}

int hold_with(struct cmf_listen_args args)
{
	return checked_descriptor(cmf_hold(&args), "hold");
}

int listen_to_all(uint64_t service)
{
	return listen_with(catch_all_args(service));
}

int listen_to_rank(uint64_t service, uint32_t rank)
{
	return listen_with(rank_args(service, rank));
}

int try_listen(struct cmf_listen_args args)
{
	int listener = cmf_listen(&args, 0);

	return listener < 0 ? listener : close(listener);
}

int take_with(int listener, struct cmf_request *request, unsigned int flags)
{
	struct cmf_request ignored;
	int conn;

	wait_readable(listener);
	conn = cmf_take(listener, request ?: &ignored, flags | CMF_CONN_NONBLOCK);
	return checked_descriptor(conn, "take");
}

int take(int listener)
{
	return take_with(listener, NULL, 0);
}

int take_rank(int listener, uint32_t rank)
{
	struct cmf_request request;
	int conn = take_with(listener, &request, 0);

	ck_assert_uint_eq(rank_of(&request.message), rank);
	return conn;
}

void accept_request(int conn)
{
	struct cmf_message reply = fake_message(NULL, 0);

	ck_assert_int_eq(cmf_accept(conn, &reply), 0);
}

void reject_request(int conn)
{
	ck_assert_int_eq(cmf_reject(conn, 0, NULL, 0), 0);
}

int start_resolving(uint64_t service, uint32_t flags, uint32_t timeout_ms)
{
	struct cmf_resolve_args args = resolve_args(service, guest_address());

	args.flags = flags;
	args.timeout_ms = timeout_ms;
	return checked_descriptor(cmf_resolve(&args, O_NONBLOCK), "resolve");
}

int resolve_with(struct cmf_resolve_args args)
{
	int conn = checked_descriptor(cmf_resolve(&args, O_NONBLOCK), "resolve");

	expect_event(conn, CMF_EVENT_RESOLVED);
	return conn;
}

void send_request(int conn, const void *data, size_t len)
{
	struct cmf_message request = fake_message(data, len);

	ck_assert_int_eq(cmf_connect(conn, &request), 0);
}

int connect_with(struct cmf_resolve_args args, uint32_t rank)
{
	struct rank_data data = rank_data(rank);
	int conn = resolve_with(args);

	send_request(conn, &data, sizeof(data));
	return conn;
}

int connect_rank(uint64_t service, uint32_t rank)
{
	return connect_with(resolve_args(service, guest_address()), rank);
}

int connect_and_queue(uint64_t service, uint32_t rank)
{
	unsigned int waiting = service_info(service).waiting;
	int conn = connect_rank(service, rank);

	wait_for_waiting(service, waiting + 1);
	return conn;
}

static void reply(int incoming, int outgoing)
{
	accept_request(incoming);
	expect_event(outgoing, CMF_EVENT_REPLY);
}

static void confirm(int incoming, int outgoing)
{
	ck_assert_int_eq(cmf_confirm(outgoing), 0);
	expect_event(outgoing, CMF_EVENT_ESTABLISHED);
	expect_event(incoming, CMF_EVENT_ESTABLISHED);
}

void establish(int incoming, int outgoing)
{
	reply(incoming, outgoing);
	confirm(incoming, outgoing);
}

void establish_stock(int incoming, struct stock *client)
{
	accept_request(incoming);
	stock_establish(client);
	expect_event(incoming, CMF_EVENT_ESTABLISHED);
}

void assert_serves_rank(int listener, uint64_t service, uint32_t rank)
{
	struct stock *client = stock_connect_rank(service, rank);
	int conn = take_rank(listener, rank);

	establish_stock(conn, client);
	stock_close(client);
	close(conn);
}

struct cmf_event expect_event(int conn, enum cmf_event_type type)
{
	struct cmf_event event;

	wait_readable(conn);
	ck_assert_int_eq(cmf_event(conn, &event), 0);
	ck_assert_msg(event.type == type, "expected event %d, got %d with reason %u and error %u",
		      type, event.type, event.reason, event.error);
	return event;
}

struct cmf_event expect_last_event(int conn, enum cmf_event_type type)
{
	struct cmf_event event = expect_event(conn, type);
	struct cmf_event further;

	ck_assert_uint_eq(event.last, 1);
	ck_assert_int_eq(poll_now(conn), POLLHUP);
	ck_assert_int_eq(cmf_event(conn, &further), -EPIPE);
	return event;
}

void expect_rejected(int conn, unsigned int reason)
{
	ck_assert_uint_eq(expect_last_event(conn, CMF_EVENT_REJECTED).reason, reason);
}

struct cmf_route route_of(int conn)
{
	struct ib_path_rec_data path;
	struct cmf_route route;

	ck_assert_int_eq(cmf_query(conn, &route, &path), 0);
	return route;
}

struct queue_pair *queue_pair_for(int conn, enum ibv_qp_type type)
{
	struct ibv_context *context;

	ck_assert_int_eq(cmf_open_device(route_of(conn).device, &context), 0);
	return queue_pair_create(context, type);
}

void queue_pair_close(struct queue_pair *pair)
{
	struct ibv_context *context = pair->pd->context;

	queue_pair_destroy(pair);
	ck_assert_int_eq(ibv_close_device(context), 0);
}

struct link link_at(enum stage stage)
{
	struct link link = { .service = unique_port_service(), .incoming = -1 };
	struct rank_data data = rank_data(0);

	link.listener = listen_to_all(link.service);
	link.outgoing = resolve_with(resolve_args(link.service, guest_address()));
	if (stage >= STAGE_QUEUED) {
		send_request(link.outgoing, &data, sizeof(data));
		wait_readable(link.listener);
	}
	if (stage >= STAGE_TAKEN)
		link.incoming = take(link.listener);
	if (stage >= STAGE_REPLIED)
		reply(link.incoming, link.outgoing);
	if (stage >= STAGE_ESTABLISHED)
		confirm(link.incoming, link.outgoing);
	if (stage >= STAGE_DISCONNECTED) {
		ck_assert_int_eq(cmf_disconnect(link.outgoing, NULL, 0), 0);
		expect_last_event(link.incoming, CMF_EVENT_DISCONNECTED);
		expect_last_event(link.outgoing, CMF_EVENT_DISCONNECTED);
	}
	return link;
}

int open_channel(void)
{
	struct cmf_channel_args args = {
		.size = sizeof(args),
		.rdma_cm = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK | O_CLOEXEC),
	};
	int channel = cmf_open_as(CMF_IOC_CHANNEL, &args, O_NONBLOCK);

	ck_assert_int_ge(channel, 0);
	close(args.rdma_cm);
	return channel;
}

void attach(int fd, int channel, uint32_t events, uint64_t cookie)
{
	struct cmf_attach_args args = { sizeof(args), 0, channel, events, cookie };

	ck_assert_int_eq(cmf_ioctl(fd, CMF_IOC_ATTACH, &args), 0);
}
