/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The module's objects in words. A returned string lasts until its function is called again. */
#ifndef CMFILTER_DESCRIBE_H
#define CMFILTER_DESCRIBE_H

#include <cmfilter.h>

/* The options that make the filter, or "catch-all" */
const char *describe_filter(const struct cmf_filter *filter, const struct cmf_place *place,
			    uint64_t service_id);

/* Values for the current object of output.h */
void put_service(uint64_t service_id);
void put_filter(const struct cmf_filter *filter, const struct cmf_place *place,
		uint64_t service_id);
void put_peer(const struct cmf_address *address, const uint8_t gid[16]);
void put_rejection(unsigned int reason, const void *data, size_t len);
void put_member(const struct cmf_member_info *member);

#endif
