// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <arpa/inet.h>
#include <inttypes.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "address_kind.h"
#include "describe.h"
#include "devices.h"
#include "names.h"
#include "output.h"
#include "util.h"

#define NS_PER_SECOND	1000000000
#define NS_PER_MS	1000000

/* Room for a field on every second byte, the addresses and the device */
struct filter_text {
	char text[2048];
	size_t len;
	/* The name of the place's interface, or else its number; empty for none */
	char interface[IF_NAMESIZE];
	bool said_interface;
};

static void __printf(2, 3) append(struct filter_text *to, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(to->text + to->len, sizeof(to->text) - to->len, format, args);
	va_end(args);
	to->len += strlen(to->text + to->len);
}

/* Also adds the address to @said, which gathers the bits that have been described. */
static void append_address(struct filter_text *to, const struct cmf_filter *filter,
			   enum cmf_side side, struct cmf_filter *said)
{
	size_t version = offsetof(struct cmf_ip_header, ip_version);
	char text[CMF_ADDRESS_SIZE];
	struct cmf_address address;
	unsigned int bits;

	if (cmf_filter_get_address(filter, side, &address, &bits))
		return;
	/* An empty prefix says only the family, which once is enough. */
	if (!bits && (side == CMF_SIDE_PEER || said->mask[version]))
		return;
	append(to, " --%s %s", side == CMF_SIDE_LOCAL ? "addr" : "from",
	       cmf_format_address(&address, text));
	if (*to->interface && is_link_local(&address)) {
		append(to, "%%%s", to->interface);
		to->said_interface = true;
	}
	if (bits != (address.family == AF_INET ? 32 : 128) || is_wildcard(&address))
		append(to, "/%u", bits);
	cmf_filter_add_address(said, side, &address, bits);
}

static void append_header(struct filter_text *to, const struct cmf_filter *filter)
{
	struct cmf_filter said = {};

	append_address(to, filter, CMF_SIDE_PEER, &said);
	append_address(to, filter, CMF_SIDE_LOCAL, &said);

	/* A program can match any bit of the header, which no option can. */
	for (size_t i = 0; i < CMF_IP_HEADER_SIZE; i++)
		if (filter->mask[i] != said.mask[i])
			append(to, " header[%zu]=0x%02x/0x%02x", i, filter->value[i],
			       filter->mask[i]);
}

const char *describe_filter(const struct cmf_filter *filter, const struct cmf_place *place,
			    uint64_t service_id)
{
	static struct filter_text words;
	char field[CMF_FIELD_SIZE];
	size_t offset = 0;

	words = (struct filter_text){};
	if (place->interface && !if_indextoname(place->interface, words.interface))
		snprintf(words.interface, sizeof(words.interface), "%u", place->interface);
	while (cmf_format_field(filter, service_id, &offset, field) > 0)
		append(&words, " --match %s", field);
	if (cmf_data_offset(service_id))
		append_header(&words, filter);
	/* A program can name an interface without an address, which no option can. */
	if (place->interface && !words.said_interface)
		append(&words, " interface=%s", words.interface);
	if (filter->flags & CMF_FILTER_DEVICE)
		append(&words, " --dev %s",
		       *place->device_name ? place->device_name : device_name(filter->device));
	if (place->port_num)
		append(&words, "/%u", place->port_num);
	return words.len ? words.text + 1 : "catch-all";
}

void put_filter(const struct cmf_filter *filter, const struct cmf_place *place,
		uint64_t service_id)
{
	put_string("filter", describe_filter(filter, place, service_id));
}

void put_service(uint64_t service_id)
{
	char id[sizeof("0x0123456789abcdef")];

	if (cmf_data_offset(service_id)) {
		put_number("port", (uint16_t)service_id);
		put_string("space", is_datagram_service(service_id) ? "udp" : "tcp");
	} else if (is_job_service(service_id)) {
		put_number("job", (uint32_t)service_id);
	}
	/* A string, since many readers of JSON round numbers to 53 bits. */
	snprintf(id, sizeof(id), "0x%016" PRIx64, service_id);
	put_string("sid", id);
}

const char *describe_end(const struct cmf_address *address, const uint8_t *gid)
{
	static char text[CMF_ADDRESS_SIZE];

	cmf_format_address(address, text);
	if (!address->family && gid && unpadded_len(gid, 16))
		inet_ntop(AF_INET6, gid, stpcpy(text, "gid:"), INET6_ADDRSTRLEN);
	return text;
}

void put_end(const char *key, const struct cmf_address *address, const uint8_t *gid)
{
	put_string(key, describe_end(address, gid));
}

void put_time(uint64_t time_ns)
{
	char clock[32] = "", zone[8] = "", text[64];
	time_t seconds = (time_t)(time_ns / NS_PER_SECOND);
	struct tm local;

	if (localtime_r(&seconds, &local)) {
		strftime(clock, sizeof(clock), "%FT%T", &local);
		strftime(zone, sizeof(zone), "%z", &local);
	}
	snprintf(text, sizeof(text), "%s.%03u%s", clock,
		 (unsigned int)(time_ns % NS_PER_SECOND / NS_PER_MS), zone);
	put_string("time", text);
}

bool is_known_cause(unsigned int cause)
{
	return strcmp(cmf_cause_name(cause), "unknown") != 0;
}

/* A program wants the same keys each time, and a person only what has happened. */
void show_refusal_counts(const __u64 refused[CMF_CAUSE_MAX])
{
	if (!is_json() && !unpadded_len(refused, CMF_CAUSE_MAX * sizeof(*refused)))
		return;
	begin_object("refused");
	for (unsigned int cause = 0; cause < CMF_CAUSE_MAX; cause++)
		if (refused[cause] || (is_json() && is_known_cause(cause)))
			put_number(cmf_cause_name(cause), refused[cause]);
	end_object();
}

void put_rejection(unsigned int reason, const void *data, size_t len)
{
	put_number("reason", reason);
	put_string("why", cmf_reason_name(reason));
	put_bytes("reply", data, unpadded_len(data, len));
}

static const char *role(unsigned int flags)
{
	if (flags & CMF_MEMBER_HOLDER)
		return "holder";
	return flags & CMF_MEMBER_SHARE ? "sharer" : "listener";
}

void put_member(const struct cmf_member_info *member)
{
	put_member_as(member, NULL);
}

void put_member_as(const struct cmf_member_info *member, const char *other_role)
{
	put_number("member", member->member);
	put_string("role", other_role ?: role(member->flags));
	put_number("pid", member->pid);
	put_string("command", process_name(member->pid));
	put_string("user", user_name(member->uid));
}
