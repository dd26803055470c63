/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Standard output. Callers say what there is; output.c decides between text and JSON. */
#ifndef CMFILTER_OUTPUT_H
#define CMFILTER_OUTPUT_H

#include <stdbool.h>

#include <cmfilter.h>

struct column {
	const char *title;
	/* As for printf(): negative aligns left. */
	int width;
};

void choose_json(bool json);
bool is_json(void);
void flush_output(void);
/* From now on, a line that cannot be written is dropped instead of ending the program. */
void outlive_output(void);

/*
 * An object is a line of text, or a JSON object. It takes values first, then
 * any objects and lists. The outermost is written and flushed when it ends.
 */
void begin_event(const char *name);
void begin_document(void);
void begin_object(const char *name);
/* With @columns, a list is a table, whose objects have one value for each column. */
void begin_list(const char *key, const struct column *columns);
/* Ends the innermost object or list. */
void end_object(void);

void put_number(const char *key, uint64_t number);
void put_flag(const char *key, bool value);
/* These two escape whatever is not printable ASCII. */
void put_string(const char *key, const char *text);
void put_bytes(const char *key, const void *bytes, size_t len);
void put_hex(const char *key, const void *bytes, size_t len);

/* The length without the zeroes that the wire pads private data with */
size_t unpadded_len(const void *bytes, size_t len);

/* describe.c. A returned string lasts until its function is called again. */

/* The options that make the filter, or "catch-all" */
const char *describe_filter(const struct cmf_filter *filter, const struct cmf_place *place,
			    uint64_t service_id);
/* The address, or else the GID, which may be NULL */
const char *describe_end(const struct cmf_address *address, const uint8_t *gid);
const char *describe_prefix(const struct cmf_prefix *prefix);
/* The value of --balance for a sharer */
const char *describe_balance(const struct cmf_member_info *sharer);
/* For put_process(): in a table, the role also tells of a pause or a drain. */
const char *table_role(const struct cmf_member_info *member);
bool is_known_cause(unsigned int cause);
void show_refusal_counts(const __u64 refused[CMF_CAUSE_MAX]);

/* Values for the current object */
void put_service(uint64_t service_id);
/* The same, but as one value in a table */
void put_service_cell(uint64_t service_id);
void put_rules(const struct cmf_service_info *service);
void put_filter(const struct cmf_filter *filter, const struct cmf_place *place,
		uint64_t service_id);
void put_request(uint64_t service_id, const struct cmf_address *peer, const uint8_t *peer_gid,
		 const struct cmf_address *local, uint32_t device, const uint8_t *data);
void put_time(uint64_t time_ns);
void put_rejection(unsigned int reason, const void *data, size_t len);
void put_process(const struct cmf_member_info *member, const char *role);
/* Its process and its filter */
void put_member(const struct cmf_member_info *member, uint64_t service_id);

#endif
