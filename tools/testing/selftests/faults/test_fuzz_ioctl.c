// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Seeded random ioctls on a pool of descriptors, with arguments that are plausible at first
 * and then damaged. "make stress" runs them for longer.
 *
 * vm: cpus=2 timeout=600
 */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "support/ioctls.h"

#define PAGE		4096
#define UNTOUCHED	0xa5
#define POOL		16
#define MIN_CALLS	2000
/* By then every ioctl must have worked, or the test stays on the surface. */
#define ENOUGH_CALLS	200000
#define SOME_USER	1000

struct descriptor {
	int fd;
	enum kind kind;
};

static struct descriptor pool[POOL];
static unsigned int calls, successes[IOCTL_CALLS];
static struct stock *datagram_client;
/* A port, a job and a datagram port */
static uint64_t services[3];
/* Each is followed by a page that cannot be accessed. */
static uint8_t *argument_page, *record_page, *read_only_page;
static struct cmf_address destinations[8];
static uint32_t first_index;
static int rdma_cm;

static void fill_filter(struct cmf_filter *filter, size_t offset)
{
	if (one_in(8)) {
		filter->flags = CMF_FILTER_DEVICE;
		filter->device = first_index;
	}
	for (unsigned int bytes = random_below(3); bytes; bytes--) {
		size_t place = one_in(8) ? random_below(CMF_MATCH_SIZE) : offset + random_below(2);

		filter->mask[place] = 1 + random_below(3);
		filter->value[place] = random_below(4) & filter->mask[place];
	}
}

static void fill_place(struct cmf_place *place, struct cmf_filter *filter)
{
	place->interface = random_below(4);
	place->port_num = random_below(3);
	if (one_in(2)) {
		filter->flags = CMF_FILTER_DEVICE;
		filter->device = 0;
		snprintf(place->device_name, sizeof(place->device_name), "%s",
			 one_in(4) ? "absent" : first_device_name());
	}
}

static void fill_member(struct cmf_listen_args *args)
{
	if (one_in(16))
		args->flags = CMF_LISTEN_ASSIGN;
	else
		args->service_id = random_element(services);
	if (args->service_id == services[1] && !one_in(8))
		args->flags |= CMF_LISTEN_JOB_PORTS;
	args->backlog = one_in(4) ? random_below(3) : 0;
	fill_filter(&args->filter, cmf_data_offset(args->service_id));
	if (one_in(8) && cmf_data_offset(args->service_id))
		cmf_filter_add_address(&args->filter, CMF_SIDE_LOCAL, &destinations[one_in(2)], 32);
	if (one_in(8))
		fill_place(&args->place, &args->filter);
	if (one_in(8)) {
		args->flags |= CMF_LISTEN_OWNER;
		args->owner = one_in(4) ? UINT32_MAX : random_below(2) * SOME_USER;
	}
}

static void fill_listen(union arguments *args)
{
	fill_member(&args->listen);
	if (one_in(2))
		args->listen.flags |= CMF_LISTEN_SHARE | (one_in(2) ? CMF_LISTEN_CLIENTS : 0);
	if (one_in(32))
		args->listen.flags |= CMF_LISTEN_GUARDED;
}

static void fill_hold(union arguments *args)
{
	fill_member(&args->listen);
	args->listen.flags |= one_in(2) ? CMF_LISTEN_WATCH : CMF_LISTEN_MINE;
	args->listen.flags |= one_in(2) ? CMF_LISTEN_OUTAGE : 0;
	args->listen.flags |= one_in(8) ? CMF_LISTEN_GATE : 0;
	args->listen.hold_ms = random_below(500);
	if (one_in(4)) {
		args->listen.flags |= CMF_LISTEN_GROUP;
		args->listen.group = one_in(4) ? UINT32_MAX : random_below(100);
	}
}

static void fill_resolve(union arguments *args)
{
	args->resolve.flags = random_below(4) * CMF_CONN_LATE_EVENTS;
	args->resolve.service_id = one_in(16) ? random_element(services) : services[one_in(2)];
	args->resolve.destination = one_in(4) ? random_element(destinations) : destinations[0];
	if (one_in(8))
		args->resolve.source = random_element(destinations);
	args->resolve.timeout_ms = one_in(8) ? random_below(500) : 0;
	if (one_in(4))
		args->resolve.flags |= CMF_CONN_STEPWISE;
	if ((args->resolve.flags & CMF_CONN_RETRY) && one_in(2))
		args->resolve.retry_ms = random_below(100);
	if (one_in(4))
		args->resolve.flags |= CMF_CONN_TOS;
	if (one_in(2))
		args->resolve.flags |= CMF_CONN_RDMA_CM;
	if ((args->resolve.flags & CMF_CONN_STEPWISE) && one_in(2))
		args->resolve.flags |= CMF_CONN_EAGER;
	if (args->resolve.service_id == services[1] && one_in(2))
		args->resolve.job_port = htons((uint16_t)services[0]);
	args->resolve.tos = one_in(4) ? random_below(256) : 0;
}

static void fill_take(union arguments *args)
{
	args->request.flags = random_below(4) | (one_in(2) ? CMF_CONN_RDMA_CM : 0) |
			      (one_in(16) ? CMF_CONN_REJECT : 0);
}

static void fill_send(union arguments *args)
{
	static const uint8_t types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_XRC_SEND };
	struct cmf_message *message = &args->send.message;

	*message = fake_message(NULL, 0);
	/* Few numbers, so that ib_cm finds some connections stale. */
	if (one_in(8))
		message->qp_num = random_below(4);
	message->qp_type = random_element(types);
	message->responder_resources = random_below(256);
	message->initiator_depth = random_below(256);
	message->retry_count = random_below(8);
	message->data_len = random_below(one_in(8) ? 256 : CMF_REQUEST_SIZE - CMF_IP_HEADER_SIZE);
	random_bytes(message->data, sizeof(message->data));
}

static void fill_disconnect(union arguments *args)
{
	args->end.data_len = random_below(one_in(4) ? 256 : CMF_DATAGRAM_REPLY_SIZE);
	random_bytes(args->end.data, sizeof(args->end.data));
}

static void fill_reject(union arguments *args)
{
	static const uint16_t reasons[] = {
		0, CMF_REASON_CONSUMER, CMF_REASON_NO_LISTENER, CMF_REASON_VENDOR_OPTION,
	};

	fill_disconnect(args);
	args->end.reason = random_element(reasons);
}

static void fill_qp_attr(union arguments *args)
{
	args->qp_attr.qp_state = random_below(IBV_QPS_RTS + 2);
}

static void fill_list_services(union arguments *args)
{
	args->list.record_size = one_in(4) ? random_below(2 * PAGE) : 256;
	args->list.cursor = one_in(4) ? random_below(8) - UINT64_C(2) : 0;
	args->list.count = random_below(8);
}

static void fill_list(union arguments *args)
{
	fill_list_services(args);
	args->list.service_id = random_element(services);
}

static void fill_explain(union arguments *args)
{
	args->explain.device = first_index;
	args->explain.service_id = random_element(services);
	random_bytes(args->explain.data, sizeof(args->explain.data));
}

static void fill_pause(union arguments *args)
{
	args->pause.flags = one_in(3) ? 0 : CMF_PAUSE_RESUME;
	args->pause.flags |= one_in(2) ? 0 : CMF_PAUSE_DRAIN;
	args->pause.service_id = random_element(services);
	args->pause.member = random_below(3);
	args->pause.queue = 1 + random_below(3);
}

/* Few prefixes deny, and few limits are low, lest no connection be made any more. */
static void fill_guard(union arguments *args)
{
	static struct cmf_prefix prefixes[4];

	args->guard.service_id = random_element(services);
	if (one_in(4))
		args->guard.address = random_element(destinations);
	if (one_in(4)) {
		args->guard.flags = CMF_GUARD_LIFT;
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		prefixes[i] = (struct cmf_prefix){
			.family = i % 2 ? AF_INET6 : AF_INET,
			.bits = i < 2 ? 0 : random_below(40),
			.deny = i >= 2 && one_in(2),
		};
	args->guard.prefixes = (uintptr_t)prefixes;
	args->guard.count = random_below(ARRAY_SIZE(prefixes) + 1);
	args->guard.per_client = random_below(30);
	args->guard.rate_ms = one_in(2) ? 0 : 1 + random_below(50);
	args->guard.rate = args->guard.rate_ms ? 1 + random_below(30) : 0;
}

static void fill_select(union arguments *args)
{
	args->select.owner = one_in(2) ? UINT32_MAX : random_below(2) * SOME_USER;
}

static void fill_monitor(union arguments *args)
{
	args->monitor.service_id = one_in(2) ? random_element(services) : 0;
}

static void fill_channel(union arguments *args)
{
	args->channel.rdma_cm = one_in(4) ? random_element(pool).fd : rdma_cm;
}

static void fill_attach(union arguments *args)
{
	args->attach.channel = one_in(8) ? -1 : random_element(pool).fd;
	for (size_t i = 0; i < POOL; i++)
		if (pool[i].kind == CHANNEL && one_in(2))
			args->attach.channel = pool[i].fd;
	args->attach.events = random_below(1 << CMF_EVENT_ADDRESS_RESOLVED) << 1;
}

/* Plausible arguments, for the calls that need any */
static void (*const fills[IOCTL_CALLS])(union arguments *args) = {
	[CALL_INDEX(CMF_IOC_LISTEN)] = fill_listen,
	[CALL_INDEX(CMF_IOC_HOLD)] = fill_hold,
	[CALL_INDEX(CMF_IOC_RESOLVE)] = fill_resolve,
	[CALL_INDEX(CMF_IOC_TAKE)] = fill_take,
	[CALL_INDEX(CMF_IOC_CONNECT)] = fill_send,
	[CALL_INDEX(CMF_IOC_ACCEPT)] = fill_send,
	[CALL_INDEX(CMF_IOC_REJECT)] = fill_reject,
	[CALL_INDEX(CMF_IOC_DISCONNECT)] = fill_disconnect,
	[CALL_INDEX(CMF_IOC_QP_ATTR)] = fill_qp_attr,
	[CALL_INDEX(CMF_IOC_LIST_SERVICES)] = fill_list_services,
	[CALL_INDEX(CMF_IOC_LIST_DEVICES)] = fill_list,
	[CALL_INDEX(CMF_IOC_LIST_MEMBERS)] = fill_list,
	[CALL_INDEX(CMF_IOC_LIST_REFUSALS)] = fill_list,
	[CALL_INDEX(CMF_IOC_EXPLAIN)] = fill_explain,
	[CALL_INDEX(CMF_IOC_PAUSE)] = fill_pause,
	[CALL_INDEX(CMF_IOC_LIST_CONNECTIONS)] = fill_list,
	[CALL_INDEX(CMF_IOC_MONITOR)] = fill_monitor,
	[CALL_INDEX(CMF_IOC_CHANNEL)] = fill_channel,
	[CALL_INDEX(CMF_IOC_ATTACH)] = fill_attach,
	[CALL_INDEX(CMF_IOC_GUARD)] = fill_guard,
	[CALL_INDEX(CMF_IOC_SELECT)] = fill_select,
	[CALL_INDEX(CMF_IOC_LIST_OWNERS)] = fill_list,
	[CALL_INDEX(CMF_IOC_LIST_CLIENTS)] = fill_list,
	[CALL_INDEX(CMF_IOC_LIST_WAITING)] = fill_list,
	[CALL_INDEX(CMF_IOC_LIST_PREFIXES)] = fill_list,
};

/* What a call turns a blank endpoint into */
static const enum kind makes[IOCTL_CALLS] = {
	[CALL_INDEX(CMF_IOC_LISTEN)] = LISTENER,
	[CALL_INDEX(CMF_IOC_HOLD)] = HOLDER,
	[CALL_INDEX(CMF_IOC_RESOLVE)] = OUTGOING,
	[CALL_INDEX(CMF_IOC_MONITOR)] = MONITOR,
	[CALL_INDEX(CMF_IOC_CHANNEL)] = CHANNEL,
	[CALL_INDEX(CMF_IOC_GUARD)] = GUARD,
};

static uint8_t *map_guarded_page(int protection)
{
	uint8_t *pages = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(pages, MAP_FAILED);
	ck_assert_int_eq(mprotect(pages, PAGE, protection), 0);
	return pages;
}

static void set_up(void)
{
	/* The guest's own addresses, and some that the module refuses */
	const char *hosts[ARRAY_SIZE(destinations)] = {
		guest_address(), guest_second_address(), guest_address6(),
		"127.0.0.1", "0.0.0.0", "224.0.0.1", "::1", "ff02::1",
	};

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		destinations[i] = parse_address(hosts[i]);
	services[0] = unique_port_service();
	services[1] = unique_job_service();
	services[2] = cmf_udp_service(unique_port());
	first_index = device_index(first_device_name());
	rdma_cm = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	argument_page = map_guarded_page(PROT_READ | PROT_WRITE);
	record_page = map_guarded_page(PROT_READ | PROT_WRITE);
	read_only_page = map_guarded_page(PROT_READ);
}

/* Most fields come first, and private data last. */
static void damage_field(union arguments *args, size_t size)
{
	static const uint32_t extremes[] = { 0, 1, 0xff, 0xffffff, 0x1000000, INT32_MAX, ~0U };
	size_t place = random_below(one_in(2) && size > 32 ? 32 : size);

	if (one_in(3))
		memcpy(args->bytes + place / 4 * 4, &random_element(extremes), sizeof(uint32_t));
	else if (one_in(2))
		args->bytes[place] ^= 1U << random_below(8);
	else
		args->bytes[place] = random_below(256);
}

static void damage(union arguments *args, size_t size)
{
	if (one_in(16)) {
		random_bytes(args->bytes + sizeof(args->size), size - sizeof(args->size));
	} else if (one_in(4)) {
		args->size = random_below(sizeof(*args));
		args->bytes[size + random_below(sizeof(*args) - size)] = one_in(2);
	} else {
		do {
			damage_field(args, size);
		} while (one_in(2));
	}
}

static uintptr_t bad_pointer(void)
{
	uintptr_t pointers[] = {
		0, (uintptr_t)read_only_page, (uintptr_t)read_only_page + PAGE,
		(uintptr_t)record_page + PAGE - 1, UINTPTR_MAX, UINTPTR_MAX / 2 + 1,
	};

	return random_element(pointers);
}

static void make_arguments(union arguments *args, const struct ioctl_call *call)
{
	void (*fill)(union arguments *args) = fills[call - ioctl_calls];
	struct cmf_address destination;

	memset(args, 0, sizeof(*args));
	args->size = one_in(8) ? call->first_size : call->size;
	if (fill)
		fill(args);
	destination = args->resolve.destination;
	if (one_in(4))
		damage(args, call->size);

	/* Chance must not pick a host to connect to, or memory to write to. */
	if (fill == fill_resolve) {
		args->resolve.destination.family = one_in(32) ? AF_UNIX : destination.family;
		memcpy(args->resolve.destination.bytes, destination.bytes,
		       sizeof(destination.bytes));
	} else if (fill == fill_list || fill == fill_list_services) {
		args->list.records = one_in(8) ? bad_pointer() : (uintptr_t)record_page;
	}
}

/* The structure runs into a page that is not there, or cannot be written. */
static int call_with_bad_memory(int fd, const struct ioctl_call *call, const union arguments *args)
{
	size_t present = random_below(call->first_size);
	int result;

	if (one_in(3))
		return try_ioctl(fd, call->command, (void *)bad_pointer());

	if (one_in(2)) {
		memcpy(argument_page + PAGE - present, args, present);
		result = try_ioctl(fd, call->command, argument_page + PAGE - present);
		ck_assert_msg(result < 0, "%s worked with %zu bytes", call->name, present);
		return result;
	}

	memcpy(argument_page, args, sizeof(*args));
	mprotect(argument_page, PAGE, PROT_READ);
	result = try_ioctl(fd, call->command, argument_page);
	mprotect(argument_page, PAGE, PROT_READ | PROT_WRITE);
	return result;
}

/* Returns the result or a negative errno, having checked the memory around the arguments. */
static int call_at_random(int fd, const struct ioctl_call *call)
{
	uint8_t *place = argument_page + 1 + random_below(16);
	size_t excess = sizeof(union arguments) - call->size;
	union arguments args;
	int result;

	make_arguments(&args, call);
	if (one_in(16))
		return call_with_bad_memory(fd, call, &args);

	place[-1] = UNTOUCHED;
	memcpy(place, &args, sizeof(args));
	result = try_ioctl(fd, call->command, place);
	if (place[-1] != UNTOUCHED ||
	    memcmp(place + call->size, args.bytes + call->size, excess))
		ck_abort_msg("%s wrote outside its structure", call->name);
	if (result >= 0 && args.size < call->first_size)
		ck_abort_msg("%s took a size of %u", call->name, args.size);
	return result;
}

static bool is_documented(int error)
{
	static const int errors[] = {
		E2BIG, EACCES, EADDRINUSE, EADDRNOTAVAIL, EAGAIN, EBADFD, ECONNRESET, EEXIST,
		EFAULT, EINVAL, EMSGSIZE, ENODEV, ENOENT, ENOTUNIQ, EOPNOTSUPP, EPERM, EPIPE,
		EPROTO, ETOOMANYREFS, EUSERS, EBADF, EISCONN, ENOSPC,
	};

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i] == error)
			return true;
	return false;
}

static void replace(struct descriptor *descriptor, int fd, enum kind kind)
{
	ck_assert_int_ge(fd, 0);
	if (descriptor->kind)
		close(descriptor->fd);
	ck_assert_int_eq(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
	*descriptor = (struct descriptor) { fd, kind };
}

/* Mostly one that is for this kind of endpoint alone, and seldom one that ends it */
static const struct ioctl_call *choose_call(enum kind kind)
{
	for (;;) {
		const struct ioctl_call *call = &random_element(ioctl_calls);
		bool ends = call->command == CMF_IOC_REJECT || call->command == CMF_IOC_HOLD ||
			    call->command == CMF_IOC_MONITOR || call->command == CMF_IOC_CHANNEL ||
			    call->command == CMF_IOC_GUARD;

		if (one_in(100) || (call->kinds & kind && (!ends || one_in(4)) &&
				    (!(call->kinds & HOLDER) || one_in(10))))
			return call;
	}
}

static void call_and_check(struct descriptor *descriptor)
{
	const struct ioctl_call *call = choose_call(descriptor->kind);
	int result = call_at_random(descriptor->fd, call);
	bool applies = call->kinds & descriptor->kind;

	calls++;
	if ((result < 0 && !is_documented(-result)) || applies == (result == -EBADFD) ||
	    (result > 0 && call->command != CMF_IOC_TAKE && call->command != CMF_IOC_RDMA_CM_FD))
		ck_abort_msg("seed %u, call %u: %s on kind %#x gave %d", run_seed(), calls,
			     call->name, descriptor->kind, result);

	if (result == -EPIPE)
		replace(descriptor, cmf_open(0), BLANK);
	if (result < 0)
		return;

	successes[call - ioctl_calls]++;
	if (makes[call - ioctl_calls])
		descriptor->kind = makes[call - ioctl_calls];
	if (call->command == CMF_IOC_RDMA_CM_FD)
		close(result);
	if (call->command == CMF_IOC_TAKE && result)
		replace(&random_element(pool), result, INCOMING);
}

static void check_fdinfo(const struct descriptor *descriptor)
{
	static const char * const lines[] = {
		[BLANK] = "cmf_kind:\tblank\n",
		[LISTENER] = "cmf_kind:\tlistener\n",
		[HOLDER] = "cmf_kind:\tholder\n",
		[INCOMING] = "cmf_kind:\tincoming\n",
		[OUTGOING] = "cmf_kind:\toutgoing\n",
		[MONITOR] = "cmf_kind:\tmonitor\n",
		[CHANNEL] = "cmf_kind:\tchannel\n",
		[GUARD] = "cmf_kind:\tguard\n",
	};
	char path[64], text[1024] = "";
	int file;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", descriptor->fd);
	file = open(path, O_RDONLY | O_CLOEXEC);
	ck_assert_int_gt(read(file, text, sizeof(text) - 1), 0);
	close(file);
	ck_assert_msg(strstr(text, lines[descriptor->kind]), "seed %u: kind %#x shows as %s",
		      run_seed(), descriptor->kind, text);
}

static void send_datagram_request(void)
{
	if (datagram_client)
		stock_close(datagram_client);
	datagram_client = stock_connect_rank(services[ARRAY_SIZE(services) - 1], 0);
}

static void step(void)
{
	struct descriptor *descriptor = &random_element(pool);

	if (one_in(descriptor->kind & (HOLDER | MONITOR | GUARD) ? 8 : 50))
		replace(descriptor, cmf_open(0), BLANK);
	else if (one_in(100))
		check_fdinfo(descriptor);
	else if (one_in(300))
		send_datagram_request();
	else
		call_and_check(descriptor);
}

static const struct ioctl_call *call_that_never_worked(void)
{
	for (size_t i = 0; i < IOCTL_CALLS; i++)
		if (!successes[i])
			return &ioctl_calls[i];
	return NULL;
}

static void fuzz(unsigned int stream)
{
	/* Two cases share the time. */
	int64_t end_ms = now_ms() + setting("CMF_SECONDS", 0) * INT64_C(1000) / 2;
	struct cmf_cache_info before = cache_info();
	uint64_t port = unique_port_service();

	start_random(stream);
	for (size_t i = 0; i < POOL; i++)
		replace(&pool[i], cmf_open(0), BLANK);

	while (calls < MIN_CALLS || now_ms() < end_ms || call_that_never_worked()) {
		step();
		if (calls >= ENOUGH_CALLS && call_that_never_worked())
			ck_abort_msg("%s never worked", call_that_never_worked()->name);
	}
	printf("# seed %u: %u calls\n", run_seed(), calls);
	if (on_infiniband()) {
		ck_assert_uint_gt(cache_info().path_misses, before.path_misses);
		ck_assert_uint_gt(cache_info().path_hits, before.path_hits);
	}

	for (size_t i = 0; i < POOL; i++)
		close(pool[i].fd);
	for (size_t i = 0; i < ARRAY_SIZE(services); i++)
		ck_assert(!service_exists(services[i]));
	assert_serves_rank(listen_to_rank(port, 1), port, 1);
}

TEST_FIXTURE(set_up, NULL);

TEST_TIMEOUT(as_root, 0)
{
	fuzz(0);
}

TEST_TIMEOUT(as_an_ordinary_user, 0)
{
	become_user(SOME_USER, SOME_USER);
	/* That change hides /proc/self from the process. */
	ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
	fuzz(1);
}
