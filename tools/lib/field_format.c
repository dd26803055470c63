// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Writing a filter back as fields. A filter keeps no types, so each run of
 * masked bytes gets the one that reads best.
 */
#include <inttypes.h>
#include <stdio.h>

#include "internal.h"

/* Above this, a number is more likely a tag, or two fields side by side. */
#define PLAUSIBLE_NUMBER 0xffffff

struct run {
	const uint8_t *value;
	const uint8_t *mask;
	size_t len;
};

static size_t whole_bytes(const struct run *run)
{
	size_t len = 0;

	while (len < run->len && run->mask[len] == 0xff)
		len++;
	return len;
}

/* Characters that need no quoting in a shell, and no escaping anywhere. */
static bool is_plain(uint8_t c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
	       c == '.' || c == '_' || c == '-';
}

/* The writers return how many of the run's bytes they covered, or 0 to decline. */
static size_t write_string(const struct run *run, char *text, size_t size)
{
	size_t whole = whole_bytes(run), len = 0;

	while (len < whole && is_plain(run->value[len]))
		len++;
	if (len == whole || run->value[len])
		return 0;
	/* Small little-endian numbers look like short strings. */
	if (len < (len + 1 == run->len ? 2 : 3))
		return 0;
	snprintf(text, size, "str=%s", (const char *)run->value);
	return len + 1;
}

static size_t write_number(const struct run *run, char *text, size_t size)
{
	uint64_t big = 0, little = 0;

	if (run->len == 1) {
		if (run->mask[0] == 0xff)
			snprintf(text, size, "u8=%u", run->value[0]);
		else
			snprintf(text, size, "u8=%u/0x%02x", run->value[0], run->mask[0]);
		return 1;
	}
	if ((run->len != 2 && run->len != 4 && run->len != 8) || whole_bytes(run) != run->len)
		return 0;

	for (size_t i = 0; i < run->len; i++) {
		big = big << 8 | run->value[i];
		little = little << 8 | run->value[run->len - 1 - i];
	}
	if (big > PLAUSIBLE_NUMBER && little > PLAUSIBLE_NUMBER)
		return 0;
	snprintf(text, size, "%s%zu=%" PRIu64, big <= little ? "be" : "le", run->len * 8,
		 big <= little ? big : little);
	return run->len;
}

static size_t write_hex(const struct run *run, char *text, size_t size)
{
	size_t used = snprintf(text, size, "hex=");

	for (size_t i = 0; i < run->len; i++)
		used += snprintf(text + used, size - used, "%02x", run->value[i]);
	if (whole_bytes(run) == run->len)
		return run->len;

	used += snprintf(text + used, size - used, "/");
	for (size_t i = 0; i < run->len; i++)
		used += snprintf(text + used, size - used, "%02x", run->mask[i]);
	return run->len;
}

/**
 * cmf_format_field() - write the next of a filter's fields as text
 * @filter: the filter
 * @service_id: the service that it is for
 * @offset: where to start, 0 at first; out: where to go on
 * @text: out: the field, in characters that need no quoting
 *
 * Given to cmf_parse_field(), the fields make the same filter again, apart from its
 * device and addresses. Their types may differ from those that it was built with.
 *
 * Return: 1 if a field was written, or 0 if none is left.
 */
int cmf_format_field(const struct cmf_filter *filter, uint64_t service_id, size_t *offset,
		     char text[CMF_FIELD_SIZE])
{
	size_t header = cmf_data_offset(service_id);
	size_t room = CMF_MATCH_SIZE - header;
	size_t start = *offset, used, covered;
	struct run run;

	while (start < room && !filter->mask[header + start])
		start++;
	if (start >= room)
		return 0;

	run = (struct run){ filter->value + header + start, filter->mask + header + start, 1 };
	while (start + run.len < room && run.mask[run.len])
		run.len++;

	used = snprintf(text, CMF_FIELD_SIZE, "%zu:", start);
	covered = write_string(&run, text + used, CMF_FIELD_SIZE - used);
	if (!covered)
		covered = write_number(&run, text + used, CMF_FIELD_SIZE - used);
	if (!covered)
		covered = write_hex(&run, text + used, CMF_FIELD_SIZE - used);
	*offset = start + covered;
	return 1;
}
