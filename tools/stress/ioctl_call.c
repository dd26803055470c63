// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <sys/mman.h>

#include "chance.h"
#include "ioctl_call.h"

#define PAGE		4096
#define UNTOUCHED	0xa5
#define CONNECTION	(KIND_INCOMING | KIND_OUTGOING)
#define ANY_KIND	(~0U)

uint64_t fuzz_services[FUZZ_SERVICES];

/* Each is followed by a page that cannot be accessed. */
static uint8_t *argument_page, *record_page, *read_only_page;
static struct cmf_address destinations[8];
static uint32_t first_index;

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
		args->service_id = random_element(fuzz_services);
	args->backlog = one_in(4) ? random_below(3) : 0;
	fill_filter(&args->filter, cmf_data_offset(args->service_id));
	if (one_in(8))
		fill_place(&args->place, &args->filter);
}

static void fill_listen(union arguments *args)
{
	fill_member(&args->listen);
	if (one_in(2))
		args->listen.flags |= CMF_LISTEN_SHARE;
}

static void fill_hold(union arguments *args)
{
	fill_member(&args->listen);
	args->listen.flags |= one_in(2) ? CMF_LISTEN_WATCH : CMF_LISTEN_MINE;
	args->listen.hold_ms = random_below(500);
	if (one_in(4)) {
		args->listen.flags |= CMF_LISTEN_GROUP;
		args->listen.group = one_in(4) ? UINT32_MAX : random_below(100);
	}
}

static void fill_resolve(union arguments *args)
{
	args->resolve.flags = random_below(4) * CMF_CONN_LATE_EVENTS;
	args->resolve.service_id = fuzz_services[random_below(one_in(16) ? FUZZ_SERVICES : 2)];
	args->resolve.destination = one_in(4) ? random_element(destinations) : destinations[0];
	if (one_in(8))
		args->resolve.source = random_element(destinations);
	args->resolve.timeout_ms = one_in(8) ? random_below(500) : 0;
	if (one_in(4))
		args->resolve.flags |= CMF_CONN_STEPWISE;
	if ((args->resolve.flags & CMF_CONN_RETRY) && one_in(2))
		args->resolve.retry_ms = random_below(100);
	args->resolve.tos = one_in(4) ? random_below(256) : 0;
}

static void fill_take(union arguments *args)
{
	args->request.flags = random_below(4);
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
	args->list.service_id = random_element(fuzz_services);
}

static void fill_explain(union arguments *args)
{
	args->explain.device = first_index;
	args->explain.service_id = random_element(fuzz_services);
	random_bytes(args->explain.data, sizeof(args->explain.data));
}

static void fill_pause(union arguments *args)
{
	args->pause.flags = one_in(3) ? 0 : CMF_PAUSE_RESUME;
	args->pause.service_id = random_element(fuzz_services);
	args->pause.member = random_below(3);
	args->pause.queue = 1 + random_below(3);
}

static void fill_monitor(union arguments *args)
{
	args->monitor.service_id = one_in(2) ? random_element(fuzz_services) : 0;
}

#define COMMAND(title, type, least, ...) \
	{ #title, CMF_IOC_##title, sizeof(struct type), CMF_##least##_SIZE_V1, __VA_ARGS__ }

const struct command commands[COMMANDS] = {
	COMMAND(LISTEN, cmf_listen_args, LISTEN_ARGS, KIND_BLANK, KIND_LISTENER, fill_listen),
	COMMAND(HOLD, cmf_listen_args, LISTEN_ARGS, KIND_BLANK, KIND_HOLDER, fill_hold),
	COMMAND(RESOLVE, cmf_resolve_args, RESOLVE_ARGS, KIND_BLANK, KIND_OUTGOING, fill_resolve),
	COMMAND(TAKE, cmf_request, REQUEST_ARGS, KIND_LISTENER, 0, fill_take),
	COMMAND(CONNECT, cmf_send_args, SEND_ARGS, KIND_OUTGOING, 0, fill_send),
	COMMAND(ACCEPT, cmf_send_args, SEND_ARGS, KIND_INCOMING, 0, fill_send),
	COMMAND(CONFIRM, cmf_step_args, STEP_ARGS, KIND_OUTGOING, 0, NULL),
	COMMAND(NOTIFY, cmf_step_args, STEP_ARGS, CONNECTION, 0, NULL),
	COMMAND(REJECT, cmf_end_args, END_ARGS, CONNECTION, 0, fill_reject),
	COMMAND(DISCONNECT, cmf_end_args, END_ARGS, CONNECTION, 0, fill_disconnect),
	COMMAND(EVENT, cmf_event, EVENT, CONNECTION, 0, NULL),
	COMMAND(QUERY, cmf_query_args, QUERY_ARGS, CONNECTION, 0, NULL),
	COMMAND(QP_ATTR, cmf_qp_attr_args, QP_ATTR_ARGS, CONNECTION, 0, fill_qp_attr),
	COMMAND(LIST_SERVICES, cmf_list_args, LIST_ARGS, ANY_KIND, 0, fill_list_services),
	COMMAND(LIST_DEVICES, cmf_list_args, LIST_ARGS, ANY_KIND, 0, fill_list),
	COMMAND(LIST_MEMBERS, cmf_list_args, LIST_ARGS, ANY_KIND, 0, fill_list),
	COMMAND(LIST_REFUSALS, cmf_list_args, LIST_ARGS, ANY_KIND, 0, fill_list),
	COMMAND(EXPLAIN, cmf_explain_args, EXPLAIN_ARGS, ANY_KIND, 0, fill_explain),
	COMMAND(CACHE_INFO, cmf_cache_info, CACHE_INFO, ANY_KIND, 0, NULL),
	COMMAND(PAUSE, cmf_pause_args, PAUSE_ARGS, ANY_KIND, 0, fill_pause),
	COMMAND(LIST_CONNECTIONS, cmf_list_args, LIST_ARGS, ANY_KIND, 0, fill_list),
	COMMAND(TOTALS, cmf_totals, TOTALS, ANY_KIND, 0, NULL),
	COMMAND(MONITOR, cmf_monitor_args, MONITOR_ARGS, KIND_BLANK, KIND_MONITOR, fill_monitor),
	COMMAND(NOTICE, cmf_notice, NOTICE, KIND_MONITOR, 0, NULL),
};

static uint8_t *map_guarded_page(int protection)
{
	uint8_t *pages = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(pages, MAP_FAILED);
	ck_assert_int_eq(mprotect(pages, PAGE, protection), 0);
	return pages;
}

void ioctl_calls_set_up(void)
{
	/* The guest's own addresses, and some that the module refuses */
	const char *hosts[ARRAY_SIZE(destinations)] = {
		guest_address(), guest_second_address(), guest_address6(),
		"127.0.0.1", "0.0.0.0", "224.0.0.1", "::1", "ff02::1",
	};

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		destinations[i] = parse_address(hosts[i]);
	fuzz_services[0] = unique_port_service();
	fuzz_services[1] = unique_job_service();
	fuzz_services[2] = cmf_udp_service(unique_port());
	first_index = device_index(first_device_name());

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

static void make_arguments(union arguments *args, const struct command *command)
{
	struct cmf_address destination;

	memset(args, 0, sizeof(*args));
	args->size = one_in(8) ? command->least_size : command->size;
	if (command->fill)
		command->fill(args);
	destination = args->resolve.destination;
	if (one_in(4))
		damage(args, command->size);

	/* Chance must not pick a host to connect to, or memory to write to. */
	if (command->fill == fill_resolve) {
		args->resolve.destination.family = one_in(32) ? AF_UNIX : destination.family;
		memcpy(args->resolve.destination.bytes, destination.bytes,
		       sizeof(destination.bytes));
	} else if (command->fill == fill_list || command->fill == fill_list_services) {
		args->list.records = one_in(8) ? bad_pointer() : (uintptr_t)record_page;
	}
}

/* The structure runs into a page that is not there, or cannot be written. */
static int call_with_bad_memory(int fd, const struct command *command, const union arguments *args)
{
	size_t present = random_below(command->least_size);
	int result;

	if (one_in(3))
		return try_ioctl(fd, command->number, (void *)bad_pointer());

	if (one_in(2)) {
		memcpy(argument_page + PAGE - present, args, present);
		result = try_ioctl(fd, command->number, argument_page + PAGE - present);
		ck_assert_msg(result < 0, "%s worked with %zu bytes", command->name, present);
		return result;
	}

	memcpy(argument_page, args, sizeof(*args));
	mprotect(argument_page, PAGE, PROT_READ);
	result = try_ioctl(fd, command->number, argument_page);
	mprotect(argument_page, PAGE, PROT_READ | PROT_WRITE);
	return result;
}

int call_at_random(int fd, const struct command *command)
{
	uint8_t *place = argument_page + 1 + random_below(16);
	size_t excess = sizeof(union arguments) - command->size;
	union arguments args;
	int result;

	make_arguments(&args, command);
	if (one_in(16))
		return call_with_bad_memory(fd, command, &args);

	place[-1] = UNTOUCHED;
	memcpy(place, &args, sizeof(args));
	result = try_ioctl(fd, command->number, place);
	if (place[-1] != UNTOUCHED ||
	    memcmp(place + command->size, args.bytes + command->size, excess))
		ck_abort_msg("%s wrote outside its structure", command->name);
	if (result >= 0 && args.size < command->least_size)
		ck_abort_msg("%s took a size of %u", command->name, args.size);
	return result;
}
