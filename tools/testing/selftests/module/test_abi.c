// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/* The rules that every ioctl follows: sizes, pointers, ranges of fields, and order. */
#include <sys/mman.h>

#include "support/ioctls.h"

#define EXCESS		64
#define UNKNOWN_FLAG	0x80
#define BEYOND_24_BITS	(1 << 24)

/* Fills in what zeroed arguments lack, and returns a descriptor that takes them. */
static int endpoint_for(unsigned long command, union arguments *args)
{
	static uint8_t record[512];
	uint64_t service = unique_port_service();
	struct link link;
	int monitor, channel;

	switch (command) {
	case CMF_IOC_LISTEN:
	case CMF_IOC_HOLD:
		args->listen = catch_all_args(service);
		return cmf_open(0);
	case CMF_IOC_RESOLVE:
		args->resolve = resolve_args(service, guest_address());
		return cmf_open(0);
	case CMF_IOC_TAKE:
		return link_at(STAGE_QUEUED).listener;
	case CMF_IOC_CONNECT:
		args->send.message = fake_message(NULL, 0);
		return link_at(STAGE_RESOLVED).outgoing;
	case CMF_IOC_ACCEPT:
		args->send.message = fake_message(NULL, 0);
		return link_at(STAGE_TAKEN).incoming;
	case CMF_IOC_CONFIRM:
		return link_at(STAGE_REPLIED).outgoing;
	case CMF_IOC_NOTIFY:
		return link_at(STAGE_REPLIED).incoming;
	case CMF_IOC_REJECT:
	case CMF_IOC_QUERY:
		return link_at(STAGE_TAKEN).incoming;
	case CMF_IOC_DISCONNECT:
		return link_at(STAGE_ESTABLISHED).incoming;
	case CMF_IOC_EVENT:
		link = link_at(STAGE_TAKEN);
		accept_request(link.incoming);
		wait_readable(link.outgoing);
		return link.outgoing;
	case CMF_IOC_QP_ATTR:
		args->qp_attr.qp_state = IBV_QPS_RTR;
		return link_at(STAGE_TAKEN).incoming;
	case CMF_IOC_LIST_SERVICES:
		args->list = list_args(0, record, sizeof(record), 1);
		return listen_to_all(service);
	case CMF_IOC_LIST_DEVICES:
	case CMF_IOC_LIST_MEMBERS:
	case CMF_IOC_LIST_REFUSALS:
	case CMF_IOC_LIST_CONNECTIONS:
	case CMF_IOC_LIST_OWNERS:
	case CMF_IOC_LIST_CLIENTS:
	case CMF_IOC_LIST_WAITING:
	case CMF_IOC_LIST_PREFIXES:
		args->list = list_args(service, record, sizeof(record), 1);
		return listen_to_all(service);
	case CMF_IOC_EXPLAIN:
		args->explain.service_id = service;
		args->explain.device = device_index(FIRST_DEVICE);
		return listen_to_all(service);
	case CMF_IOC_PAUSE:
		args->pause.service_id = service;
		args->pause.queue = 1;
		return listen_to_all(service);
	case CMF_IOC_GUARD:
		args->guard.service_id = service;
		return cmf_open(0);
	case CMF_IOC_NOTICE:
		monitor = cmf_monitor(service, O_NONBLOCK);
		listen_to_all(service);
		return monitor;
	case CMF_IOC_CHANNEL:
		args->channel.rdma_cm = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK);
		return cmf_open(0);
	case CMF_IOC_ATTACH:
		args->attach.channel = open_channel();
		return listen_to_all(service);
	case CMF_IOC_NEXT:
	case CMF_IOC_WAIT:
	case CMF_IOC_RDMA_CM_FD:
		channel = open_channel();
		link = link_at(STAGE_TAKEN);
		attach(link.outgoing, channel, 1 << CMF_EVENT_REPLY, 0);
		accept_request(link.incoming);
		wait_readable(channel);
		return channel;
	default:
		return cmf_open(0);
	}
}

static int prepare(const struct ioctl_call *call, union arguments *args)
{
	int fd;

	memset(args, 0, sizeof(*args));
	fd = endpoint_for(call->command, args);
	ck_assert_int_ge(fd, 0);
	args->size = call->size;
	return fd;
}

static void refuse_bad_sizes(int fd, const struct ioctl_call *call, union arguments args)
{
	const uint32_t too_short[] = { 0, sizeof(args.size), call->first_size - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(too_short); i++) {
		args.size = too_short[i];
		ck_assert_int_eq(try_ioctl(fd, call->command, &args), -EINVAL);
	}

	args.size = call->size + EXCESS;
	args.bytes[args.size - 1] = 1;
	ck_assert_int_eq(try_ioctl(fd, call->command, &args), -E2BIG);
	args.size = UINT32_MAX;
	ck_assert_int_eq(try_ioctl(fd, call->command, &args), -E2BIG);
}

static void refuse_reserved_bits(int fd, const struct ioctl_call *call, union arguments args)
{
	for (const size_t *offset = call->reserved; *offset; offset++) {
		args.bytes[*offset] ^= UNKNOWN_FLAG;
		ck_assert_msg(try_ioctl(fd, call->command, &args) == -EINVAL,
			      "a bit in byte %zu was not refused", *offset);
		args.bytes[*offset] ^= UNKNOWN_FLAG;
	}
}

/* A copy of the first @len bytes, after which memory ends */
static void *copy_to_edge(const union arguments *args, size_t len, int protection)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(pages, MAP_FAILED);
	memcpy(pages + page - len, args, len);
	ck_assert_int_eq(mprotect(pages, page, protection), 0);
	ck_assert_int_eq(mprotect(pages + page, page, PROT_NONE), 0);
	return pages + page - len;
}

static void refuse_bad_pointers(int fd, const struct ioctl_call *call, const union arguments *args)
{
	void *cut_short = copy_to_edge(args, call->size - 1, PROT_READ | PROT_WRITE);
	void *read_only = copy_to_edge(args, call->size, PROT_READ);

	ck_assert_int_eq(try_ioctl(fd, call->command, NULL), -EFAULT);
	ck_assert_int_eq(try_ioctl(fd, call->command, cut_short), -EFAULT);
	if (call->has_output)
		ck_assert_int_eq(try_ioctl(fd, call->command, read_only), -EFAULT);
}

/* The call at the end needs the endpoint, its request or its event as they were. */
TEST_LOOP(bad_arguments_are_refused_and_change_nothing, IOCTL_CALLS)
{
	static const uint8_t zeroes[EXCESS];
	const struct ioctl_call *call = &ioctl_calls[_i];
	union arguments args;
	int fd = prepare(call, &args);

	refuse_bad_sizes(fd, call, args);
	refuse_reserved_bits(fd, call, args);
	refuse_bad_pointers(fd, call, &args);

	args.size = call->size + EXCESS;
	ck_assert_int_ge(try_ioctl(fd, call->command, &args), 0);
	ck_assert_mem_eq(args.bytes + call->size, zeroes, EXCESS);
}

TEST_LOOP(calls_touch_no_more_memory_than_they_are_given, 2)
{
	for (size_t index = 0; index < IOCTL_CALLS; index++) {
		const struct ioctl_call *call = &ioctl_calls[index];
		int protection = PROT_READ | (call->has_output ? PROT_WRITE : 0);
		union arguments args;
		int fd = prepare(call, &args);
		int result;

		args.size = _i ? call->first_size : call->size;
		result = try_ioctl(fd, call->command, copy_to_edge(&args, args.size, protection));
		ck_assert_msg(result >= 0, "%s gave %d", call->name, result);
	}
}

TEST(each_call_needs_its_kind_of_endpoint)
{
	struct link link = link_at(STAGE_TAKEN);
	const struct {
		enum kind kind;
		int fd;
	} endpoints[] = {
		{ BLANK, cmf_open(O_NONBLOCK) },
		{ LISTENER, link.listener },
		{ HOLDER, hold_with(catch_all_args(link.service)) },
		{ INCOMING, link.incoming },
		{ OUTGOING, link.outgoing },
		{ MONITOR, cmf_monitor(0, O_NONBLOCK) },
		{ CHANNEL, open_channel() },
		{ GUARD, cmf_guard(&(struct cmf_guard_args){ .service_id = link.service }) },
	};

	for (size_t index = 0; index < IOCTL_CALLS; index++) {
		const struct ioctl_call *call = &ioctl_calls[index];
		union arguments args;

		prepare(call, &args);
		for (size_t i = 0; i < ARRAY_SIZE(endpoints); i++) {
			int expected = call->kinds == ANY_KIND ? 0 : -EBADFD;
			union arguments copy = args;
			int result;

			if (call->kinds != ANY_KIND && (call->kinds & endpoints[i].kind))
				continue;
			result = try_ioctl(endpoints[i].fd, call->command, &copy);
			ck_assert_msg(result == expected, "%s on endpoint %zu gave %d",
				      call->name, i, result);
		}
	}
	establish(link.incoming, link.outgoing);
}

TEST(unknown_calls_are_refused)
{
	union arguments args = { .listen = catch_all_args(unique_port_service()) };
	const unsigned long commands[] = {
		CMF_IOC_LISTEN - 1,
		CMF_IOC_LISTEN + IOCTL_CALLS,
		_IO(CMF_IOC_TYPE + 1, CMF_IOC_BASE),
		_IOWR(CMF_IOC_TYPE, CMF_IOC_BASE, struct cmf_listen_args),
	};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		ck_assert_int_eq(ask_module(commands[i], &args), -ENOTTY);
}

enum step {
	CONNECT = 1 << 0,
	ACCEPT = 1 << 1,
	CONFIRM = 1 << 2,
	NOTIFY = 1 << 3,
	REJECT = 1 << 4,
	DISCONNECT = 1 << 5,
};

static int try_step(int conn, enum step step)
{
	struct cmf_message message = fake_message(NULL, 0);

	switch (step) {
	case CONNECT:
		return cmf_connect(conn, &message);
	case ACCEPT:
		return cmf_accept(conn, &message);
	case CONFIRM:
		return cmf_confirm(conn);
	case NOTIFY:
		return cmf_notify(conn);
	case REJECT:
		return cmf_reject(conn, 0, NULL, 0);
	default:
		return cmf_disconnect(conn, NULL, 0);
	}
}

static void refuse_steps(int conn, unsigned int steps, int error)
{
	for (enum step step = CONNECT; step <= DISCONNECT; step <<= 1) {
		int result = step & steps ? try_step(conn, step) : error;

		ck_assert_msg(result == error, "step %#x of %#x gave %d", step, steps, result);
	}
}

TEST(steps_out_of_order_do_not_disturb_the_handshake)
{
	struct link link = link_at(STAGE_RESOLVED);

	refuse_steps(link.outgoing, CONFIRM | NOTIFY | REJECT | DISCONNECT, -EPROTO);
	send_request(link.outgoing, NULL, 0);
	refuse_steps(link.outgoing, CONNECT | CONFIRM | NOTIFY | REJECT | DISCONNECT, -EPROTO);

	link.incoming = take(link.listener);
	refuse_steps(link.incoming, NOTIFY | DISCONNECT, -EPROTO);
	accept_request(link.incoming);
	refuse_steps(link.incoming, ACCEPT | REJECT, -EPROTO);

	expect_event(link.outgoing, CMF_EVENT_REPLY);
	refuse_steps(link.outgoing, CONNECT | NOTIFY | DISCONNECT, -EPROTO);
	ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	expect_event(link.outgoing, CMF_EVENT_ESTABLISHED);
	expect_event(link.incoming, CMF_EVENT_ESTABLISHED);

	refuse_steps(link.outgoing, CONNECT | CONFIRM | REJECT, -EPROTO);
	refuse_steps(link.incoming, ACCEPT | REJECT, -EPROTO);
}

TEST(steps_after_the_end_are_refused)
{
	struct link link = link_at(STAGE_DISCONNECTED);

	refuse_steps(link.outgoing, CONNECT | CONFIRM | NOTIFY | REJECT | DISCONNECT, -ECONNRESET);
	refuse_steps(link.incoming, ACCEPT | NOTIFY | REJECT | DISCONNECT, -ECONNRESET);
}

/* Makes the call with one field of otherwise good arguments changed. */
#define assert_refused(fd, command, good, field, value, error)			\
	do {									\
		typeof(good) changed = (good);					\
		int result;							\
										\
		changed.field = (value);					\
		result = try_ioctl(fd, command, &changed);			\
		ck_assert_msg(result == -(error), "%s gave %d", #field, result);\
	} while (0)

TEST(bad_fields_in_listen)
{
	struct cmf_listen_args args = catch_all_args(unique_port_service());
	int fd = cmf_open(0);

	assert_refused(fd, CMF_IOC_LISTEN, args, filter.value[CMF_MATCH_SIZE - 1], 1, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, filter.device, 1, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, hold_ms, 1, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, group, 1, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, owner, 1, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, flags, CMF_LISTEN_OWNER | CMF_LISTEN_MINE, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, flags, CMF_LISTEN_GROUP, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, flags, CMF_LISTEN_ASSIGN, EINVAL);
	/* ib_cm keeps the IDs whose top byte is 2 to itself. */
	assert_refused(fd, CMF_IOC_LISTEN, args, service_id, 0x0200000000000000, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, service_id, 0x0200000000000001, EINVAL);
	assert_refused(fd, CMF_IOC_HOLD, args, flags, CMF_LISTEN_SHARE, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, flags, CMF_LISTEN_OUTAGE, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, flags, CMF_LISTEN_GATE, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, flags, 1U << 31, EINVAL);
	assert_refused(fd, CMF_IOC_HOLD, args, group, 1, EINVAL);

	ck_assert(!service_exists(args.service_id));
	ck_assert_int_eq(try_ioctl(fd, CMF_IOC_LISTEN, &args), 0);
}

TEST(bad_fields_in_resolve)
{
	struct cmf_resolve_args args = resolve_args(unique_port_service(), guest_address());
	int fd = cmf_open(0);

	assert_refused(fd, CMF_IOC_RESOLVE, args, flags, CMF_CONN_NONBLOCK, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, retry_ms, 1, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, ack_timeout, 32, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, destination.family, 0, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, destination.family, AF_UNIX, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, destination.port, 1, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, destination.bytes[4], 1, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, source.port, 1, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, source, parse_address(guest_address6()), EINVAL);

	ck_assert_int_eq(try_ioctl(fd, CMF_IOC_RESOLVE, &args), 0);
	expect_event(fd, CMF_EVENT_RESOLVED);
}

TEST(bad_fields_in_take)
{
	struct cmf_request args = { .size = sizeof(args) };
	struct link link = link_at(STAGE_QUEUED);

	assert_refused(link.listener, CMF_IOC_TAKE, args, flags, CMF_CONN_RETRY, EINVAL);
	establish(take(link.listener), link.outgoing);
}

static void refuse_bad_messages(int conn, unsigned long command, size_t room)
{
	struct cmf_send_args args = { .size = sizeof(args), .message = fake_message(NULL, 0) };

	assert_refused(conn, command, args, message.qp_num, BEYOND_24_BITS, EINVAL);
	assert_refused(conn, command, args, message.ece_vendor, BEYOND_24_BITS, EINVAL);
	assert_refused(conn, command, args, message.qkey, 1, EINVAL);
	assert_refused(conn, command, args, message.flow_control, 2, EINVAL);
	assert_refused(conn, command, args, message.retry_count, 8, EINVAL);
	assert_refused(conn, command, args, message.rnr_retry_count, 8, EINVAL);
	assert_refused(conn, command, args, message.srq, 2, EINVAL);
	assert_refused(conn, command, args, message.data_len, room + 1, EMSGSIZE);
	assert_refused(conn, command, args, message.data_len, UINT8_MAX, EMSGSIZE);
	if (command == CMF_IOC_CONNECT)
		assert_refused(conn, command, args, message.qp_type, IBV_QPT_UD, EINVAL);
}

TEST(bad_fields_in_connect_and_accept)
{
	struct link link = link_at(STAGE_RESOLVED);

	refuse_bad_messages(link.outgoing, CMF_IOC_CONNECT, CMF_REQUEST_SIZE - CMF_IP_HEADER_SIZE);
	send_request(link.outgoing, NULL, 0);
	link.incoming = take(link.listener);
	refuse_bad_messages(link.incoming, CMF_IOC_ACCEPT, CMF_REPLY_SIZE);
	establish(link.incoming, link.outgoing);
}

TEST(bad_fields_in_reject_and_disconnect)
{
	struct cmf_end_args args = { .size = sizeof(args) };
	struct link link = link_at(STAGE_TAKEN);
	int conn = link.incoming;

	assert_refused(conn, CMF_IOC_REJECT, args, reason, CMF_REASON_STALE, EINVAL);
	assert_refused(conn, CMF_IOC_REJECT, args, data_len, CMF_REJECT_SIZE + 1, EMSGSIZE);
	establish(conn, link.outgoing);

	assert_refused(conn, CMF_IOC_DISCONNECT, args, reason, CMF_REASON_CONSUMER, EINVAL);
	assert_refused(conn, CMF_IOC_DISCONNECT, args, data_len, CMF_DISCONNECT_SIZE + 1, EMSGSIZE);
	ck_assert_int_eq(poll_now(conn), 0);
}

TEST(bad_fields_in_list)
{
	uint64_t service = unique_port_service();
	struct cmf_member_info member;
	struct cmf_list_args args = list_args(service, &member, sizeof(member), 1);
	int fd = listen_to_all(service);

	assert_refused(fd, CMF_IOC_LIST_MEMBERS, args, count, 0, EINVAL);
	assert_refused(fd, CMF_IOC_LIST_MEMBERS, args, record_size, CMF_MEMBER_INFO_SIZE_V1 - 1,
		       EINVAL);
	assert_refused(fd, CMF_IOC_LIST_MEMBERS, args, record_size, 4097, EINVAL);
	assert_refused(fd, CMF_IOC_LIST_MEMBERS, args, records, 0, EFAULT);
	for (unsigned int call = CMF_IOC_LIST_DEVICES; call <= CMF_IOC_LIST_REFUSALS; call++)
		assert_refused(fd, call, args, service_id, unique_port_service(), ENOENT);
}
