/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMF_INTERNAL_H
#define CMF_INTERNAL_H

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>

#include "cmfilter.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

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

static inline struct span span_trim(struct span span)
{
	while (span.start < span.end && isspace((unsigned char)span.start[0]))
		span.start++;
	while (span.start < span.end && isspace((unsigned char)span.end[-1]))
		span.end--;
	return span;
}

/* Move what precedes @separator from @rest to @head; all of it if there is none. */
static inline bool span_cut(struct span *rest, char separator, struct span *head)
{
	const char *found = memchr(rest->start, separator, span_len(*rest));

	*head = (struct span){ rest->start, found ? found : rest->end };
	rest->start = found ? found + 1 : rest->end;
	return found;
}

void cmf_request_module(void);
int cmf_span_to_number(uint64_t *number, struct span text, uint64_t max);
int cmf_span_to_bytes(uint8_t *bytes, size_t room, struct span text);

static inline int checked_ioctl(int fd, unsigned long request, void *args)
{
	int ret = ioctl(fd, request, args);

	return ret < 0 ? -errno : ret;
}

static inline int set_message_data(struct cmf_message *message, const void *data, size_t len)
{
	if (len > sizeof(message->data))
		return -EMSGSIZE;
	if (len)
		memcpy(message->data, data, len);
	message->data_len = len;
	return 0;
}

static inline bool is_udp_service(uint64_t service_id)
{
	return service_id >> 16 == CMF_SERVICE_UDP >> 16;
}

/* The length of an address of @family in bytes, or 0 if it is not IP. */
static inline size_t address_len(unsigned int family)
{
	if (family == AF_INET)
		return 4;
	return family == AF_INET6 ? 16 : 0;
}

#endif /* CMF_INTERNAL_H */
