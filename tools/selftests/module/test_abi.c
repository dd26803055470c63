// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/* The rules that every ioctl follows: sizes, reserved fields, pointers and turns. */
#include <sys/mman.h>

#include "support/selftest.h"

#define EXCESS		64
#define UNKNOWN_FLAG	0x80

enum kind {
	BLANK = 1 << 0,
	LISTENER = 1 << 1,
	HOLDER = 1 << 2,
	INCOMING = 1 << 3,
	OUTGOING = 1 << 4,
	MONITOR = 1 << 5,
	CONNECTION = INCOMING | OUTGOING,
	ANY_KIND = BLANK | LISTENER | HOLDER | CONNECTION | MONITOR,
};

union arguments {
	uint32_t size;
	struct cmf_listen_args listen;
	struct cmf_resolve_args resolve;
	struct cmf_request request;
	struct cmf_send_args send;
	struct cmf_end_args end;
	struct cmf_step_args step;
	struct cmf_event event;
	struct cmf_query_args query;
	struct cmf_qp_attr_args qp_attr;
	struct cmf_list_args list;
	struct cmf_explain_args explain;
	struct cmf_cache_info cache;
	struct cmf_pause_args pause;
	struct cmf_totals totals;
	struct cmf_monitor_args monitor;
	struct cmf_notice notice;
	uint8_t bytes[1024];
};

/* Each of these fills in good arguments, and returns a descriptor that takes them. */
static int ready_to_listen(union arguments *args)
{
	args->listen = catch_all_args(unique_port_service());
	return cmf_open(0);
}

static int ready_to_resolve(union arguments *args)
{
	args->resolve = resolve_args(unique_port_service(), guest_address());
	return cmf_open(0);
}

static int ready_to_take(union arguments *args)
{
	args->request = (struct cmf_request) {};
	return link_at(STAGE_QUEUED).listener;
}

static int ready_to_connect(union arguments *args)
{
	args->send.message = fake_message(NULL, 0);
	return link_at(STAGE_RESOLVED).outgoing;
}

static int ready_to_accept(union arguments *args)
{
	args->send.message = fake_message(NULL, 0);
	return link_at(STAGE_TAKEN).incoming;
}

static int ready_to_confirm(union arguments *args)
{
	args->step = (struct cmf_step_args) {};
	return link_at(STAGE_REPLIED).outgoing;
}

static int ready_to_notify(union arguments *args)
{
	args->step = (struct cmf_step_args) {};
	return link_at(STAGE_REPLIED).incoming;
}

static int ready_to_reject(union arguments *args)
{
	args->end.reason = CMF_REASON_CONSUMER;
	return link_at(STAGE_TAKEN).incoming;
}

static int ready_to_disconnect(union arguments *args)
{
	args->end = (struct cmf_end_args) {};
	return link_at(STAGE_ESTABLISHED).incoming;
}

static int ready_with_event(union arguments *args)
{
	struct link link = link_at(STAGE_TAKEN);

	args->event = (struct cmf_event) {};
	accept_request(link.incoming);
	wait_readable(link.outgoing);
	return link.outgoing;
}

static int ready_to_query(union arguments *args)
{
	args->query = (struct cmf_query_args) {};
	return link_at(STAGE_TAKEN).incoming;
}

static int ready_with_qp_attr(union arguments *args)
{
	args->qp_attr.qp_state = IBV_QPS_RTR;
	return link_at(STAGE_TAKEN).incoming;
}

static int ready_to_list(union arguments *args)
{
	static uint8_t record[512];
	uint64_t service = unique_port_service();

	args->list = list_args(service, record, sizeof(record), 1);
	return listen_to_all(service);
}

static int ready_to_list_services(union arguments *args)
{
	int listener = ready_to_list(args);

	args->list.service_id = 0;
	return listener;
}

static int ready_to_explain(union arguments *args)
{
	args->explain.service_id = unique_port_service();
	args->explain.device = device_index(FIRST_DEVICE);
	return listen_to_all(args->explain.service_id);
}

static int ready_when_blank(union arguments *args)
{
	memset(args, 0, sizeof(*args));
	return cmf_open(0);
}

static int ready_to_pause(union arguments *args)
{
	args->pause.service_id = unique_job_service();
	args->pause.queue = 1;
	return listen_to_all(args->pause.service_id);
}

static int ready_with_notice(union arguments *args)
{
	uint64_t service = unique_job_service();
	int monitor = cmf_monitor(service, O_NONBLOCK);

	args->notice = (struct cmf_notice) {};
	listen_to_all(service);
	return monitor;
}

struct call {
	unsigned long command;
	size_t size;
	/* Spelled out, as released programs have it compiled in */
	size_t first_size;
	enum kind kinds;
	bool has_output;
	int (*prepare)(union arguments *args);
	/* Offsets of bytes in which UNKNOWN_FLAG is reserved; 0 ends the list */
	size_t reserved[6];
};

#define AT(field)	offsetof(union arguments, field)
#define SIZE(name)	sizeof(struct cmf_##name)
#define LISTEN_RESERVED	{ AT(listen.flags), AT(listen.filter.flags), AT(listen.reserved), \
			  AT(listen.place.reserved[0]), AT(listen.place.reserved[2]) }

static const struct call calls[] = {
	{ CMF_IOC_LISTEN, SIZE(listen_args), 232, BLANK, true, ready_to_listen,
	  LISTEN_RESERVED },
	{ CMF_IOC_HOLD, SIZE(listen_args), 232, BLANK, true, ready_to_listen,
	  LISTEN_RESERVED },
	{ CMF_IOC_RESOLVE, SIZE(resolve_args), 72, BLANK, false, ready_to_resolve,
	  { AT(resolve.flags), AT(resolve.reserved[0]), AT(resolve.reserved[2]),
	    AT(resolve.reserved2[0]), AT(resolve.reserved2[2]) } },
	{ CMF_IOC_TAKE, SIZE(request), 360, LISTENER, true, ready_to_take,
	  { AT(request.flags) } },
	{ CMF_IOC_CONNECT, SIZE(send_args), 256, OUTGOING, false, ready_to_connect,
	  { AT(send.reserved) } },
	{ CMF_IOC_ACCEPT, SIZE(send_args), 256, INCOMING, false, ready_to_accept,
	  { AT(send.reserved) } },
	{ CMF_IOC_CONFIRM, SIZE(step_args), 8, OUTGOING, false, ready_to_confirm,
	  { AT(step.reserved) } },
	{ CMF_IOC_NOTIFY, SIZE(step_args), 8, CONNECTION, false, ready_to_notify,
	  { AT(step.reserved) } },
	{ CMF_IOC_REJECT, SIZE(end_args), 232, CONNECTION, false, ready_to_reject,
	  { AT(end.reserved) } },
	{ CMF_IOC_DISCONNECT, SIZE(end_args), 232, CONNECTION, false, ready_to_disconnect,
	  { AT(end.reserved), AT(end.reason) } },
	{ CMF_IOC_EVENT, SIZE(event), 264, CONNECTION, true, ready_with_event,
	  { AT(event.reserved) } },
	{ CMF_IOC_QUERY, SIZE(query_args), 184, CONNECTION, true, ready_to_query,
	  { AT(query.reserved), AT(query.reserved2) } },
	{ CMF_IOC_QP_ATTR, SIZE(qp_attr_args), 152, CONNECTION, true, ready_with_qp_attr,
	  { AT(qp_attr.qp_state) } },
	{ CMF_IOC_LIST_SERVICES, SIZE(list_args), 40, ANY_KIND, true, ready_to_list_services,
	  { AT(list.service_id) } },
	{ CMF_IOC_LIST_DEVICES, SIZE(list_args), 40, ANY_KIND, true, ready_to_list, {} },
	{ CMF_IOC_LIST_MEMBERS, SIZE(list_args), 40, ANY_KIND, true, ready_to_list, {} },
	{ CMF_IOC_LIST_REFUSALS, SIZE(list_args), 40, ANY_KIND, true, ready_to_list, {} },
	{ CMF_IOC_EXPLAIN, SIZE(explain_args), 368, ANY_KIND, true, ready_to_explain,
	  { AT(explain.reserved) } },
	{ CMF_IOC_CACHE_INFO, SIZE(cache_info), 48, ANY_KIND, true, ready_when_blank,
	  { AT(cache.reserved), AT(cache.reserved2) } },
	{ CMF_IOC_PAUSE, SIZE(pause_args), 32, ANY_KIND, false, ready_to_pause,
	  { AT(pause.flags), AT(pause.reserved) } },
	{ CMF_IOC_LIST_CONNECTIONS, SIZE(list_args), 40, ANY_KIND, true, ready_to_list, {} },
	{ CMF_IOC_TOTALS, SIZE(totals), 216, ANY_KIND, true, ready_when_blank,
	  { AT(totals.reserved) } },
	{ CMF_IOC_MONITOR, SIZE(monitor_args), 16, BLANK, false, ready_when_blank,
	  { AT(monitor.reserved) } },
	{ CMF_IOC_NOTICE, SIZE(notice), 544, MONITOR, true, ready_with_notice,
	  { AT(notice.reserved) } },
};

static int prepare(const struct call *call, union arguments *args)
{
	int fd;

	memset(args, 0, sizeof(*args));
	fd = call->prepare(args);
	ck_assert_int_ge(fd, 0);
	args->size = call->size;
	return fd;
}

static void refuse_bad_sizes(int fd, const struct call *call, union arguments args)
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

static void refuse_reserved_bits(int fd, const struct call *call, union arguments args)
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

static void refuse_bad_pointers(int fd, const struct call *call, const union arguments *args)
{
	void *cut_short = copy_to_edge(args, call->size - 1, PROT_READ | PROT_WRITE);
	void *read_only = copy_to_edge(args, call->size, PROT_READ);

	ck_assert_int_eq(try_ioctl(fd, call->command, NULL), -EFAULT);
	ck_assert_int_eq(try_ioctl(fd, call->command, cut_short), -EFAULT);
	if (call->has_output)
		ck_assert_int_eq(try_ioctl(fd, call->command, read_only), -EFAULT);
}

/* The call at the end needs the endpoint, its request or its event as they were. */
TEST_LOOP(bad_arguments_are_refused_and_change_nothing, ARRAY_SIZE(calls))
{
	static const uint8_t zeroes[EXCESS];
	const struct call *call = &calls[_i];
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
	for (const struct call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		int protection = PROT_READ | (call->has_output ? PROT_WRITE : 0);
		union arguments args;
		int fd = prepare(call, &args);
		int result;

		args.size = _i ? call->first_size : call->size;
		result = try_ioctl(fd, call->command, copy_to_edge(&args, args.size, protection));
		ck_assert_msg(result >= 0, "ioctl %#lx gave %d", call->command, result);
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
	};

	for (const struct call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		union arguments args;

		prepare(call, &args);
		for (size_t i = 0; i < ARRAY_SIZE(endpoints); i++) {
			int expected = call->kinds == ANY_KIND ? 0 : -EBADFD;
			union arguments copy = args;
			int result;

			if (call->kinds != ANY_KIND && (call->kinds & endpoints[i].kind))
				continue;
			result = try_ioctl(endpoints[i].fd, call->command, &copy);
			ck_assert_msg(result == expected, "ioctl %#lx on endpoint %zu gave %d",
				      call->command, i, result);
		}
	}
	establish(link.incoming, link.outgoing);
}

TEST(unknown_calls_are_refused)
{
	union arguments args = { .listen = catch_all_args(unique_port_service()) };
	const unsigned long commands[] = {
		CMF_IOC_LISTEN - 1,
		CMF_IOC_LISTEN + ARRAY_SIZE(calls),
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

TEST(steps_out_of_turn_do_not_disturb_the_handshake)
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
