// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdio.h>

#include "describe.h"
#include "error_text.h"
#include "message.h"
#include "names.h"
#include "nearest.h"
#include "output.h"

#define NEAREST_SHOWN	3
#define PAGE_RECORDS	256

#define SOURCE_OFFSET		offsetof(struct cmf_ip_header, source)
#define DESTINATION_OFFSET	offsetof(struct cmf_ip_header, destination)

struct miss {
	struct cmf_member_info member;
	bool wrong_device;
	bool wrong_scope;
	bool wrong_family;
	bool wrong_from;
	bool wrong_addr;
	/* The first bytes that match when reversed, if reversing leaves no byte wrong */
	size_t swap_start;
	size_t swap_len;
	/* Wrong parts and bytes weigh most, then wrong bits. 0 is a match. */
	unsigned int distance;
};

static uint8_t wrong_bits(const struct cmf_filter *filter, const uint8_t *data, size_t i)
{
	return (data[i] & filter->mask[i]) ^ filter->value[i];
}

static bool differs(const struct cmf_filter *filter, const uint8_t *data, size_t start, size_t end)
{
	for (size_t i = start; i < end; i++)
		if (wrong_bits(filter, data, i))
			return true;
	return false;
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

static void check_byte_order(struct miss *miss, const uint8_t *data, size_t first)
{
	const struct cmf_filter *filter = &miss->member.filter;

	for (size_t i = first; i < CMF_MATCH_SIZE; i++) {
		size_t start, len;

		if (!wrong_bits(filter, data, i))
			continue;
		len = find_swap(filter, data, first, i, &start);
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

static struct miss measure(const struct cmf_member_info *member,
			   const struct cmf_explain_args *request)
{
	const unsigned int byte_weight = 8 * CMF_MATCH_SIZE;
	size_t header = cmf_data_offset(request->service_id);
	const struct cmf_filter *filter = &member->filter;
	const struct cmf_place *place = &member->place, *arrival = &request->member.place;
	const uint8_t *data = request->data;
	struct miss miss = { .member = *member };

	miss.wrong_device = filter->flags & CMF_FILTER_DEVICE && filter->device != request->device;
	miss.wrong_device |= place->port_num && place->port_num != (arrival->port_num ?: 1);
	miss.wrong_scope = place->interface && place->interface != arrival->interface;
	if (header) {
		miss.wrong_family = differs(filter, data, 0, SOURCE_OFFSET);
		miss.wrong_from = differs(filter, data, SOURCE_OFFSET, DESTINATION_OFFSET);
		miss.wrong_addr = differs(filter, data, DESTINATION_OFFSET, header);
	}
	miss.distance = byte_weight * (miss.wrong_device + miss.wrong_scope + miss.wrong_family +
				       miss.wrong_from + miss.wrong_addr);

	/* Among many ranks, the one in the other byte order is the likeliest to be meant. */
	check_byte_order(&miss, data, header);
	if (miss.swap_len) {
		miss.distance++;
		return miss;
	}
	for (size_t i = header; i < CMF_MATCH_SIZE; i++) {
		uint8_t wrong = wrong_bits(filter, data, i);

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

static void show_part(bool wrong, const char *part)
{
	if (!wrong)
		return;
	begin_object("differs");
	put_string("part", part);
	end_object();
}

static void show_bytes(const struct cmf_filter *filter, const struct cmf_explain_args *request)
{
	size_t header = cmf_data_offset(request->service_id);

	for (size_t i = header; i < CMF_MATCH_SIZE; i++) {
		if (!wrong_bits(filter, request->data, i))
			continue;
		begin_object("differs");
		put_string("part", "data");
		put_number("offset", i - header);
		put_hex("want", &filter->value[i], 1);
		put_hex("mask", &filter->mask[i], 1);
		put_hex("got", &request->data[i], 1);
		end_object();
	}
}

static void show_hint(const struct miss *miss, size_t header)
{
	size_t start = miss->swap_start - header;
	char text[128];

	snprintf(text, sizeof(text),
		 "bytes %zu to %zu match in the other byte order; is one side be%zu and one le%zu?",
		 start, start + miss->swap_len - 1, 8 * miss->swap_len, 8 * miss->swap_len);
	begin_object("hint");
	put_string("text", text);
	end_object();
}

static void show_miss(const struct miss *miss, const struct cmf_explain_args *request)
{
	begin_object("nearest");
	put_member(&miss->member);
	put_filter(&miss->member.filter, &miss->member.place, request->service_id);
	begin_list("differs");
	show_part(miss->wrong_device, "dev");
	show_part(miss->wrong_scope, "scope");
	show_part(miss->wrong_family, "family");
	show_part(miss->wrong_from, "from");
	show_part(miss->wrong_addr, "addr");
	show_bytes(&miss->member.filter, request);
	end_list();
	if (miss->swap_len)
		show_hint(miss, cmf_data_offset(request->service_id));
	end_object();
}

void show_nearest(int module, const struct cmf_explain_args *request)
{
	static struct cmf_member_info page[PAGE_RECORDS];
	uint64_t service_id = request->service_id;
	struct miss nearest[NEAREST_SHOWN];
	struct cmf_cursor cursor = {};
	int count = 0, ret;

	while ((ret = cmf_list_members(module, service_id, &cursor, page, PAGE_RECORDS)) > 0) {
		for (int i = 0; i < ret; i++) {
			struct miss miss = measure(&page[i], request);

			if (miss.distance)
				count = keep(nearest, count, &miss);
		}
	}
	if (ret && ret != -ENOENT)
		fail("cannot list %s: %s", describe_service(service_id), error_text(ret));

	begin_list("nearest");
	for (int i = 0; i < count; i++)
		show_miss(&nearest[i], request);
	end_list();
}
