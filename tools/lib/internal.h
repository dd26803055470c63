/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMF_INTERNAL_H
#define CMF_INTERNAL_H

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "cmfilter.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* The ::ffff: of an IPv4-mapped address */
#define MAPPED_PREFIX_BITS 96

/* Part of a string, so that parsers need neither copy nor change their input. */
struct span {
	const char *start;
	const char *end;
};

static inline size_t span_len(struct span span)
{
	return span.end - span.start;
}

static inline struct span span_of(const char *text)
{
	return (struct span){ text, text + strlen(text) };
}

/* Move what precedes @separator from @rest to @head; all of it if there is none. */
static inline bool span_cut(struct span *rest, char separator, struct span *head)
{
	const char *found = memchr(rest->start, separator, span_len(*rest));

	*head = (struct span){ rest->start, found ? found : rest->end };
	rest->start = found ? found + 1 : rest->end;
	return found;
}

bool cmf_unmap_address(struct cmf_address *address);
struct span cmf_span_trim(struct span text);
const char *cmf_span_stray_character(struct span text);
int cmf_span_to_number(uint64_t *number, struct span text, uint64_t max);
int cmf_span_to_bytes(uint8_t *bytes, size_t room, struct span text);

/* Port 0 is not a port: its ID is a raw one. */
static inline bool in_port_space(uint64_t service_id, uint64_t base)
{
	return service_id > base && service_id <= base + UINT16_MAX;
}

/* The length of an address of @family in bytes, or 0 if it is not IP. */
static inline size_t address_len(unsigned int family)
{
	if (family == AF_INET)
		return 4;
	return family == AF_INET6 ? 16 : 0;
}

#endif /* CMF_INTERNAL_H */
