/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The module's objects in words. A returned string lasts until its function is called again. */
#ifndef CMFILTER_DESCRIBE_H
#define CMFILTER_DESCRIBE_H

#include <stdbool.h>

#include <cmfilter.h>

/* The options that make the filter, or "catch-all" */
const char *describe_filter(const struct cmf_filter *filter, const struct cmf_place *place,
			    uint64_t service_id);
/* The address, or else the GID, which may be NULL */
const char *describe_end(const struct cmf_address *address, const uint8_t *gid);
bool is_known_cause(unsigned int cause);
void show_refusal_counts(const __u64 refused[CMF_CAUSE_MAX]);

/* Values for the current object of output.h */
void put_service(uint64_t service_id);
void put_filter(const struct cmf_filter *filter, const struct cmf_place *place,
		uint64_t service_id);
void put_end(const char *key, const struct cmf_address *address, const uint8_t *gid);
void put_time(uint64_t time_ns);
void put_rejection(unsigned int reason, const void *data, size_t len);
void put_member(const struct cmf_member_info *member);
void put_member_as(const struct cmf_member_info *member, const char *other_role);

#endif
