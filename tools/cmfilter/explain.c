// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter explain: ask the module's own match where a request would go. */
#include "command.h"
#include "output.h"

#define NEAREST_SHOWN	3
#define CASES_SHOWN	16

#define SOURCE_OFFSET		offsetof(struct cmf_ip_header, source_port)
#define DESTINATION_OFFSET	offsetof(struct cmf_ip_header, destination)

static const struct syntax syntax = {
	.help = "Usage: cmfilter explain SERVICE [OPTION]...\n"
		"Tell which listener would get a request, without sending one, or which of the\n"
		"options below that depends on. If none would, or only the catch-all, show the\n"
		"nearest filters and the bytes that differ. The exit status is 1 if none would.\n\n"
		"  --data FIELD       the request has this field; may be repeated\n"
		"  --addr IP          it is sent to this address (ports only)\n"
		"  --from IP          it comes from this address (ports only)\n"
		"  --dev NAME[/PORT]  it arrives on this RDMA device, or this port of it\n"
		"  --owner USER       it is for this user's service, if the port has several\n"
		HELP_COMMON HELP_SERVICE HELP_FIELD,
	.options = OPT_SERVICE | OPT_DATA | OPT_ADDR | OPT_FROM | OPT_DEV | OPT_OWNER,
	.describes_request = true,
};

/* What filters match besides the application's data */
enum part { PART_DEV, PART_SCOPE, PART_FAMILY, PART_FROM, PART_ADDR, PART_COUNT };

static const char *const part_names[] = { "dev", "scope", "family", "from", "addr" };

struct request {
	int module;
	uint64_t service_id;
	/* The application's first byte */
	size_t header;
	/* What is known of it, as a filter and a place */
	struct cmf_member_info known;
	bool source_is_known;
	/* What else the service's guard would have to know, or NULL */
	const char *guard_needs;
};

/* The members that would get the request if what is not known of it suited them */
struct cases {
	struct cmf_explain_args shown[CASES_SHOWN];
	unsigned int count;
	/* A bit for each enum part that decides among them */
	unsigned int parts;
};

struct miss {
	struct cmf_member_info member;
	/* A bit for each enum part */
	unsigned int wrong_parts;
	/* The first bytes that match when reversed, if reversing leaves no byte wrong */
	size_t swap_start;
	size_t swap_len;
	/* Wrong parts and bytes weigh most, then wrong bits. 0 is a match. */
	unsigned int distance;
};

static uint8_t wrong_bits(const struct cmf_filter *filter, const struct cmf_filter *request,
			  size_t i)
{
	return (request->value[i] ^ filter->value[i]) & request->mask[i] & filter->mask[i];
}

/* Sorts the parts that @member asks for into those that the request has wrong or leaves open. */
static void compare_parts(const struct request *request, const struct cmf_member_info *member,
			  unsigned int *wrong, unsigned int *open)
{
	const struct cmf_filter *filter = &member->filter, *known = &request->known.filter;
	const struct cmf_place *place = &member->place, *arrival = &request->known.place;

	*wrong = 0;
	*open = 0;
	if (filter->flags && (!known->flags || filter->device != known->device))
		*(known->flags ? wrong : open) |= 1 << PART_DEV;
	if (place->port_num && place->port_num != arrival->port_num)
		*(arrival->port_num ? wrong : open) |= 1 << PART_DEV;
	if (place->interface && place->interface != arrival->interface)
		*(arrival->interface ? wrong : open) |= 1 << PART_SCOPE;
	for (size_t i = 0; i < request->header; i++) {
		enum part part = i < SOURCE_OFFSET ? PART_FAMILY :
				 i < DESTINATION_OFFSET ? PART_FROM : PART_ADDR;

		*wrong |= !!wrong_bits(filter, known, i) << part;
		*open |= !!(filter->mask[i] & ~known->mask[i]) << part;
	}
}

static bool matches_reversed(const struct cmf_filter *filter, const uint8_t *data, size_t start,
			     size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (filter->mask[start + i] != 0xff ||
		    filter->value[start + i] != data[start + len - 1 - i])
			return false;
	return true;
}

/* Finds the widest number around the byte at @wrong that matches when reversed. */
static size_t find_swap(const struct cmf_filter *filter, const uint8_t *data, size_t first,
			size_t wrong, size_t *start)
{
	for (size_t len = sizeof(uint64_t); len > 1; len /= 2) {
		*start = wrong >= first + len ? wrong + 1 - len : first;
		for (; *start <= wrong && *start + len <= CMF_MATCH_SIZE; ++*start)
			if (matches_reversed(filter, data, *start, len))
				return len;
	}
	return 0;
}

static void check_byte_order(struct miss *miss, const struct cmf_filter *request, size_t first)
{
	const struct cmf_filter *filter = &miss->member.filter;

	for (size_t i = first; i < CMF_MATCH_SIZE; i++) {
		size_t start, len;

		if (!wrong_bits(filter, request, i))
			continue;
		len = find_swap(filter, request->value, first, i, &start);
		if (!len) {
			miss->swap_len = 0;
			return;
		}
		if (!miss->swap_len) {
			miss->swap_start = start;
			miss->swap_len = len;
		}
		first = start + len;
		i = first - 1;
	}
}

static struct miss measure(const struct request *request, const struct cmf_member_info *member)
{
	const unsigned int byte_weight = 8 * CMF_MATCH_SIZE;
	struct miss miss = { .member = *member };
	unsigned int open;

	compare_parts(request, member, &miss.wrong_parts, &open);
	miss.distance = byte_weight * __builtin_popcount(miss.wrong_parts);

	/* Among many ranks, the one in the other byte order is the likeliest to be meant. */
	check_byte_order(&miss, &request->known.filter, request->header);
	if (miss.swap_len) {
		miss.distance++;
		return miss;
	}
	for (size_t i = request->header; i < CMF_MATCH_SIZE; i++) {
		uint8_t wrong = wrong_bits(&member->filter, &request->known.filter, i);

		if (wrong)
			miss.distance += byte_weight + __builtin_popcount(wrong);
	}
	return miss;
}

/* Keeps @nearest sorted, with one member for each queue. Returns its new length. */
static int keep(struct miss *nearest, int count, const struct miss *miss)
{
	int place = count;

	for (int i = 0; i < count; i++)
		if (nearest[i].member.queue == miss->member.queue)
			return count;
	for (; place > 0 && nearest[place - 1].distance > miss->distance; place--)
		if (place < NEAREST_SHOWN)
			nearest[place] = nearest[place - 1];
	if (place < NEAREST_SHOWN)
		nearest[place] = *miss;
	return count < NEAREST_SHOWN ? count + 1 : count;
}

static void show_miss(const struct request *request, const struct miss *miss)
{
	const struct cmf_filter *filter = &miss->member.filter, *known = &request->known.filter;
	size_t start = miss->swap_start - request->header, bits = 8 * miss->swap_len;
	char hint[128] = "";

	begin_object("nearest");
	put_member(&miss->member, request->service_id);
	begin_list("differs", NULL);
	for (int part = 0; part < PART_COUNT; part++) {
		if (!(miss->wrong_parts & 1 << part))
			continue;
		begin_object("differs");
		put_string("part", part_names[part]);
		end_object();
	}
	for (size_t i = request->header; i < CMF_MATCH_SIZE; i++) {
		if (!wrong_bits(filter, known, i))
			continue;
		begin_object("differs");
		put_string("part", "data");
		put_number("offset", i - request->header);
		put_hex("want", &filter->value[i], 1);
		put_hex("mask", &filter->mask[i], 1);
		put_hex("got", &known->value[i], 1);
		end_object();
	}
	end_object();

	if (miss->swap_len)
		snprintf(hint, sizeof(hint),
			 "bytes %zu to %zu match in the other byte order; is one side be%zu and one le%zu?",
			 start, start + miss->swap_len - 1, bits, bits);
	else if (!miss->distance && is_datagram_service(request->service_id))
		strcpy(hint, "it matches, but a datagram request cannot wait for a listener");
	if (*hint) {
		begin_object("hint");
		put_string("text", hint);
		end_object();
	}
	end_object();
}

/* ENOENT is a miss, or a service that has just ended. */
static void check_answer(const struct request *request, int ret)
{
	if (ret < 0 && ret != -ENOENT)
		fail_for_service("explain", request->service_id, ret);
}

static void show_nearest(const struct request *request, bool is_miss)
{
	struct members all = { request->module, .service_id = request->service_id };
	const struct cmf_member_info *member;
	struct miss nearest[NEAREST_SHOWN];
	int count = 0;

	while ((member = next_member(&all))) {
		struct miss miss = measure(request, member);

		if (miss.distance || is_miss)
			count = keep(nearest, count, &miss);
	}
	check_answer(request, all.count);

	begin_list("nearest", NULL);
	for (int i = 0; i < count; i++)
		show_miss(request, &nearest[i]);
	end_object();
}

/* Whether @member's queue decides the fate of some request that has all that is known. */
static bool is_case(const struct request *request, const struct cmf_member_info *member,
		    const struct cmf_member_info *otherwise, const struct cases *found,
		    struct cmf_explain_args *answer)
{
	int ret;

	if (otherwise && otherwise->queue == member->queue)
		return false;
	for (unsigned int i = 0; i < found->count && i < CASES_SHOWN; i++)
		if (found->shown[i].member.queue == member->queue)
			return false;

	/* A narrower filter may have the lowest address of a network, or the highest. */
	for (int fill = 0; fill <= UINT8_MAX; fill += UINT8_MAX) {
		ret = explain_overlap(request->module, request->service_id, &request->known, member,
				      fill, answer);
		if (!ret && answer->member.queue && answer->member.member == member->member)
			return true;
	}
	*answer = (struct cmf_explain_args){ .member = *member };
	/* A queue that takes no datagram requests now keeps them from the others, too. */
	return ret == -ENOENT && otherwise;
}

static void find_cases(const struct request *request, const struct cmf_member_info *otherwise,
		       struct cases *found)
{
	struct members all = { request->module, .service_id = request->service_id };
	const struct cmf_member_info *member;
	struct cmf_explain_args answer;
	unsigned int wrong, open;

	while ((member = next_member(&all))) {
		compare_parts(request, member, &wrong, &open);
		if (wrong || !open || !is_case(request, member, otherwise, found, &answer))
			continue;
		if (found->count < CASES_SHOWN)
			found->shown[found->count] = answer;
		found->count++;
		found->parts |= open;
	}
	check_answer(request, all.count);
}

static const struct cmf_member_info *taker_of(const struct cmf_explain_args *answer)
{
	return answer->member.queue ? &answer->member : NULL;
}

/* Why it would be rejected. What a guard says of a source that was only filled in is void. */
static unsigned int cause_of(const struct request *request, const struct cmf_explain_args *answer)
{
	if (answer->cause == CMF_CAUSE_QUEUE_FULL)
		return 0;
	return request->source_is_known || answer->cause == CMF_CAUSE_UNGUARDED ||
	       answer->cause == CMF_CAUSE_OUTAGE ? answer->cause : 0;
}

static void put_outcome(const struct request *request, const struct cmf_explain_args *answer)
{
	const struct cmf_member_info *member = taker_of(answer);
	uint32_t idle = answer->member.flags & (CMF_MEMBER_PARKED | CMF_MEMBER_PAUSED);
	unsigned int cause = cause_of(request, answer);

	if (!member || cause || (idle && is_datagram_service(request->service_id)))
		put_string("outcome", "rejected");
	else if (answer->cause == CMF_CAUSE_QUEUE_FULL)
		put_string("outcome", "dropped");
	else
		put_string("outcome", idle & CMF_MEMBER_PARKED ? "parked" :
				      idle ? "paused" : "queued");
	if (cause)
		put_string("cause", cmf_cause_name(cause));
	else if (request->guard_needs)
		put_string("guard_needs", request->guard_needs);
	if (member)
		put_member(member, request->service_id);
}

static void show_cases(const struct request *request, const struct cases *found,
		       const struct cmf_explain_args *otherwise)
{
	bool from = found->parts & 1 << PART_FROM, dev = found->parts & 1 << PART_DEV;
	bool addr = found->parts & (1 << PART_ADDR | 1 << PART_SCOPE | !from << PART_FAMILY);
	char options[sizeof(" --addr --from --dev")];

	snprintf(options, sizeof(options), "%s%s%s", addr ? " --addr" : "", from ? " --from" : "",
		 dev ? " --dev" : "");
	begin_event("depends");
	put_service(request->service_id);
	put_string("outcome", "depends");
	put_string("on", options + 1);
	put_number("count", found->count);
	begin_list("cases", NULL);
	for (unsigned int i = 0; i < found->count && i < CASES_SHOWN; i++) {
		begin_object("case");
		put_outcome(request, &found->shown[i]);
		end_object();
	}
	end_object();
	begin_object("otherwise");
	put_outcome(request, otherwise);
	end_object();
	end_object();
}

/* A wildcard says only the family. */
static void add_address(struct cmf_filter *filter, enum cmf_side side,
			const struct cmf_address *address)
{
	if (address->family)
		cmf_filter_add_address(filter, side, address,
				       is_wildcard(address) ? 0 : 8 * address_len(address->family));
}

static void describe_request(struct request *request, const struct options *options)
{
	struct cmf_filter *known = &request->known.filter;
	char text[CMF_ADDRESS_SIZE];

	request->service_id = options->listen.service_id;
	request->header = cmf_data_offset(request->service_id);
	if (options->given & (OPT_ADDR | OPT_FROM) && !request->header)
		fail_usage("--addr and --from need --port: only ports have addresses");
	if (*options->listen.place.device_name)
		fail("%s is absent, so no request can arrive on it", options->device_name);
	if (!is_wildcard(&options->addr) &&
	    !host_has_address(&options->addr, 8 * address_len(options->addr.family)))
		fail("no RDMA device here has the address %s, so no request can arrive for it",
		     cmf_format_address(&options->addr, text));

	/* Bytes that a client does not send are zero. */
	*known = options->data;
	memset(known->mask + request->header, UINT8_MAX, CMF_MATCH_SIZE - request->header);
	add_address(known, CMF_SIDE_LOCAL, &options->addr);
	add_address(known, CMF_SIDE_PEER, &options->from);
	request->source_is_known = !is_wildcard(&options->from);
	request->known.place = options->listen.place;
	if (options->given & OPT_DEV || only_device() >= 0) {
		known->flags = CMF_FILTER_DEVICE;
		known->device = options->given & OPT_DEV ? options->listen.filter.device :
							   (uint32_t)only_device();
	}
}

static bool has_address(int module, const struct request *request)
{
	struct members all = { module, .service_id = request->service_id };
	const struct cmf_member_info *member;
	unsigned int wrong, open;

	while ((member = next_member(&all))) {
		compare_parts(request, member, &wrong, &open);
		if (!((wrong | open) & (1 << PART_FAMILY | 1 << PART_ADDR)))
			return true;
	}
	return false;
}

/* Makes the module's descriptor mean the owner who would get the request. */
static struct cmf_service_info choose_owner(const struct request *request,
					    const struct options *options)
{
	struct services all = { request->module, .options = options };
	struct cmf_service_info last = {};
	unsigned int visible = 0;

	while (next_visible_service(&all, "explain")) {
		if (!(all.current.flags & CMF_SERVICE_TENANT) || has_address(all.fd, request))
			return all.current;
		last = all.current;
		visible++;
	}
	if (visible > 1)
		fail("%s has several owners; give the --addr of one, or --owner",
		     describe_service(request->service_id));
	cmf_select(all.fd, last.owner);
	return last;
}

static const char *guard_needs(const struct request *request,
			       const struct cmf_service_info *service)
{
	static struct cmf_prefix page[PAGE_RECORDS];
	struct cmf_cursor cursor = {};
	int count;

	if (!(service->flags & CMF_SERVICE_GUARDED))
		return NULL;
	if (!request->source_is_known)
		return "the client's address";
	while ((count = cmf_list_prefixes(request->module, request->service_id, &cursor, page,
					  PAGE_RECORDS)) > 0)
		for (int i = 0; i < count; i++)
			if (page[i].family == CMF_FAMILY_GID)
				return "the client's GID";
	return NULL;
}

int cmd_explain(int argc, char **argv)
{
	struct cmf_member_info catch_all = {};
	struct cmf_explain_args answer = {};
	const struct cmf_member_info *taker;
	struct cmf_service_info service;
	struct request request = {};
	struct cases cases = {};
	struct options options;
	unsigned int cause;

	parse_options(&options, &syntax, argc, argv);
	describe_request(&request, &options);
	request.module = must_open_module();
	service = choose_owner(&request, &options);
	request.guard_needs = guard_needs(&request, &service);
	warn_about_devices(request.module, request.service_id);

	check_answer(&request, explain_overlap(request.module, request.service_id, &request.known,
					       &catch_all, 0, &answer));
	taker = taker_of(&answer);
	cause = cause_of(&request, &answer);

	/* These two are a queue's, and the rest come before any filter. */
	if (!cause || cause == CMF_CAUSE_UNGUARDED || cause == CMF_CAUSE_OUTAGE)
		find_cases(&request, taker, &cases);
	if (cases.count) {
		show_cases(&request, &cases, &answer);
		return EXIT_SUCCESS;
	}
	begin_event(cause ? "refused" : taker ? "match" : "miss");
	put_service(request.service_id);
	put_outcome(&request, &answer);
	if (!cause && (!taker || (!taker->filter.flags && !taker->place.interface &&
				  !unpadded_len(taker->filter.mask, sizeof(taker->filter.mask)))))
		show_nearest(&request, !taker);
	end_object();
	return taker && !cause ? EXIT_SUCCESS : EXIT_FAILURE;
}
