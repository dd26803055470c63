// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The module's objects in words. */
#include <arpa/inet.h>
#include <net/if.h>
#include <stdarg.h>
#include <time.h>

#include "command.h"
#include "output.h"

#define NS_PER_SECOND	1000000000
#define NS_PER_MS	1000000

/* Room for a field on every second byte, the addresses and the device */
struct filter_text {
	char text[2048];
	size_t len;
	/* The name of the place's interface, or else its number; empty for none */
	char interface[IF_NAMESIZE];
	bool interface_is_named;
};

static void __printf(2, 3) append(struct filter_text *to, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(to->text + to->len, sizeof(to->text) - to->len, format, args);
	va_end(args);
	to->len += strlen(to->text + to->len);
}

/* Also adds the address to @described, which gathers the bits that are in the text. */
static void append_address(struct filter_text *to, const struct cmf_filter *filter,
			   enum cmf_side side, struct cmf_filter *described)
{
	size_t version = offsetof(struct cmf_ip_header, ip_version);
	char text[CMF_ADDRESS_SIZE];
	struct cmf_address address;
	unsigned int bits;

	if (cmf_filter_get_address(filter, side, &address, &bits))
		return;
	/* An empty prefix says only the family, which once is enough. */
	if (!bits && (side == CMF_SIDE_PEER || described->mask[version]))
		return;
	append(to, " --%s %s", side == CMF_SIDE_LOCAL ? "addr" : "from",
	       cmf_format_address(&address, text));
	if (*to->interface && is_link_local(&address)) {
		append(to, "%%%s", to->interface);
		to->interface_is_named = true;
	}
	if (bits != 8 * address_len(address.family) || is_wildcard(&address))
		append(to, "/%u", bits);
	cmf_filter_add_address(described, side, &address, bits);
}

const char *describe_filter(const struct cmf_filter *filter, const struct cmf_place *place,
			    uint64_t service_id)
{
	static struct filter_text words;
	size_t header = cmf_data_offset(service_id), offset = 0;
	struct cmf_filter described = {};
	char field[CMF_FIELD_SIZE];

	words = (struct filter_text){};
	if (place->interface && !if_indextoname(place->interface, words.interface))
		snprintf(words.interface, sizeof(words.interface), "%u", place->interface);
	while (cmf_format_field(filter, service_id, &offset, field) > 0)
		append(&words, " --match %s", field);
	if (header) {
		append_address(&words, filter, CMF_SIDE_PEER, &described);
		append_address(&words, filter, CMF_SIDE_LOCAL, &described);
	}
	/* A program can match any bit of the header, or only an interface, which no option can. */
	for (size_t i = 0; i < header; i++)
		if (filter->mask[i] != described.mask[i])
			append(&words, " header[%zu]=0x%02x/0x%02x", i, filter->value[i],
			       filter->mask[i]);
	if (place->interface && !words.interface_is_named)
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

void put_service_cell(uint64_t service_id)
{
	if (is_json())
		put_service(service_id);
	else
		put_string("service", describe_service(service_id));
}

void put_rules(const struct cmf_service_info *service)
{
	put_number("allowed", service->allowed);
	put_number("denied", service->denied);
	put_number("per_client", service->per_client);
	put_number("rate", service->rate);
	put_number("rate_ms", service->rate_ms);
}

const char *describe_end(const struct cmf_address *address, const uint8_t *gid)
{
	static char text[CMF_ADDRESS_SIZE];

	if (address->family == CMF_FAMILY_GID)
		gid = address->bytes;
	else if (address->family || !gid || !unpadded_len(gid, 16))
		return cmf_format_address(address, text);
	inet_ntop(AF_INET6, gid, stpcpy(text, "gid:"), INET6_ADDRSTRLEN);
	return text;
}

const char *describe_prefix(const struct cmf_prefix *prefix)
{
	static char text[CMF_ADDRESS_SIZE + sizeof("/128")];
	struct cmf_address address = { .family = prefix->family };

	memcpy(address.bytes, prefix->bytes, sizeof(address.bytes));
	snprintf(text, sizeof(text), "%s/%u", describe_end(&address, NULL), prefix->bits);
	return text;
}

const char *describe_balance(const struct cmf_member_info *sharer)
{
	return sharer->flags & CMF_MEMBER_CLIENTS ? "clients" : "connections";
}

const char *table_role(const struct cmf_member_info *member)
{
	if (is_json())
		return NULL;
	if (member->flags & CMF_MEMBER_PAUSED)
		return member->flags & CMF_MEMBER_HOLDER ? "pausing" : "paused";
	return member->flags & CMF_MEMBER_DRAINING ? "draining" : NULL;
}

/* A request that went by, whose @data starts with any header */
void put_request(uint64_t service_id, const struct cmf_address *peer, const uint8_t *peer_gid,
		 const struct cmf_address *local, uint32_t device, const uint8_t *data)
{
	size_t header = cmf_data_offset(service_id);

	put_string("peer", describe_end(peer, peer_gid));
	put_string("local", describe_end(local, NULL));
	put_string("device", device_name(device));
	put_hex("data", data + header, unpadded_len(data + header, CMF_MATCH_SIZE - header));
	if (is_json())
		put_string("peer_gid", describe_end(&(struct cmf_address){}, peer_gid));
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

void put_member(const struct cmf_member_info *member, uint64_t service_id)
{
	put_process(member, NULL);
	put_filter(&member->filter, &member->place, service_id);
}

/* @role is NULL for that of its flags. */
void put_process(const struct cmf_member_info *member, const char *role)
{
	const char *listener = member->flags & CMF_MEMBER_SHARE ? "sharer" : "listener";

	put_number("member", member->member);
	put_string("role", role ?: member->flags & CMF_MEMBER_HOLDER ? "holder" : listener);
	put_number("pid", member->pid);
	put_string("command", process_name(member->pid));
	put_string("user", user_name(member->uid));
}
