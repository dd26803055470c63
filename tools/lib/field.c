// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A filter as text: reading and writing OFFSET:TYPE=VALUE[/MASK]. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "internal.h"

/* How much of a field an error repeats, so that the explanation still fits. */
#define QUOTED_MAX 100
/* Above this, a number is more likely a tag, or two fields side by side. */
#define PLAUSIBLE_NUMBER 0xffffff

enum encoding {
	ENCODING_BIG_ENDIAN,
	ENCODING_LITTLE_ENDIAN,
	ENCODING_HEX,
	ENCODING_STRING,
};

static const struct field_type {
	const char *name;
	enum encoding encoding;
	size_t size;
} field_types[] = {
	{ "u8", ENCODING_BIG_ENDIAN, 1 },
	{ "be16", ENCODING_BIG_ENDIAN, 2 },
	{ "be32", ENCODING_BIG_ENDIAN, 4 },
	{ "be64", ENCODING_BIG_ENDIAN, 8 },
	{ "le16", ENCODING_LITTLE_ENDIAN, 2 },
	{ "le32", ENCODING_LITTLE_ENDIAN, 4 },
	{ "le64", ENCODING_LITTLE_ENDIAN, 8 },
	{ "hex", ENCODING_HEX, 0 },
	{ "str", ENCODING_STRING, 0 },
};

struct field {
	const char *text;
	char *error;
	uint64_t service_id;
	const struct field_type *type;
	uint8_t value[CMF_MATCH_SIZE];
	uint8_t mask[CMF_MATCH_SIZE];
};

/* Returns @error. The message is one printable line, whatever the field contains. */
static int __attribute__((format(printf, 3, 4)))
refuse(const struct field *field, int error, const char *format, ...)
{
	const unsigned char *text = (const unsigned char *)field->text;
	char *line = field->error;
	va_list args;
	int len;

	if (!line)
		return error;
	for (len = sprintf(line, "field '"); *text && len < QUOTED_MAX; text++)
		len += sprintf(line + len, *text >= ' ' && *text <= '~' ? "%c" : "\\x%02x", *text);
	len += sprintf(line + len, "%s': ", *text ? "..." : "");
	va_start(args, format);
	vsnprintf(line + len, CMF_ERROR_SIZE - len, format, args);
	va_end(args);
	return error;
}

/* A dash or a digit of another script looks right, so the usual advice would puzzle. */
static int bad_syntax(const struct field *field, struct span part, const char *subject,
		      const char *advice)
{
	for (part = cmf_span_trim(part); span_len(part); part.start++)
		if (*part.start & 0x80)
			advice = "has a character that is not ASCII; type it again";
	return refuse(field, -EINVAL, "%s %s", subject, advice);
}

static int past_end(const struct field *field)
{
	bool is_string = field->type->encoding == ENCODING_STRING;
	size_t header = cmf_data_offset(field->service_id);
	size_t room = CMF_MATCH_SIZE - header;

	return refuse(field, -ERANGE,
		      "goes past the %zu bytes of private data%s (offsets 0 to %zu)%s", room,
		      header ? " on a port" : "", room - 1,
		      is_string ? "; str includes a closing zero" : "");
}

static const struct field_type *find_type(struct span name)
{
	name = cmf_span_trim(name);
	for (size_t i = 0; i < ARRAY_SIZE(field_types); i++)
		if (strlen(field_types[i].name) == span_len(name) &&
		    !strncasecmp(field_types[i].name, name.start, span_len(name)))
			return &field_types[i];
	return NULL;
}

/* The encoders return a length or a negative errno. @part is "the value" or "the mask". */
static int encode_number(const struct field *field, uint8_t *bytes, struct span text,
			 const char *part)
{
	const struct field_type *type = field->type;
	uint64_t max = UINT64_MAX >> (64 - 8 * type->size);
	uint64_t number;
	int ret = cmf_span_to_number(&number, text, max);

	if (ret == -EINVAL)
		return bad_syntax(field, text, part,
				  "is not a number; write it in decimal, or in hex after 0x");
	if (ret)
		return refuse(field, ret, "%s is too large for %s, which holds at most %" PRIu64,
			      part, type->name, max);

	for (size_t i = 0; i < type->size; i++, number >>= 8)
		bytes[type->encoding == ENCODING_BIG_ENDIAN ? type->size - 1 - i : i] = number;
	return (int)type->size;
}

static int encode(const struct field *field, uint8_t *bytes, struct span text, const char *part)
{
	int len;

	if (field->type->encoding != ENCODING_HEX)
		return encode_number(field, bytes, text, part);
	len = cmf_span_to_bytes(bytes, CMF_MATCH_SIZE, text);
	if (len == -ERANGE)
		return past_end(field);
	if (len < 0)
		return bad_syntax(field, text, part,
				  "is not hex bytes; write two digits for each, as in 0e18");
	return len;
}

/* A string that differs unseen from the client's would silently match nothing. */
static int encode_string(struct field *field, struct span text)
{
	const char *stray;

	while (span_len(text) && (text.end[-1] == '\r' || text.end[-1] == '\n'))
		text.end--;
	if (span_len(text) >= sizeof(field->value))
		return past_end(field);
	stray = cmf_span_stray_character(text);
	if (stray)
		return refuse(field, -EINVAL, "the text has %s; remove it, or if it is meant, %s",
			      stray, "write the bytes and a closing 00 as hex");
	memcpy(field->value, text.start, span_len(text));
	return (int)span_len(text) + 1;
}

static int encode_value_and_mask(struct field *field, struct span rest)
{
	struct span value;
	int len, mask_len;
	bool has_mask;

	memset(field->mask, 0xff, sizeof(field->mask));
	if (field->type->encoding == ENCODING_STRING)
		return encode_string(field, rest);

	has_mask = span_cut(&rest, '/', &value);
	len = encode(field, field->value, value, "the value");
	if (len < 0 || !has_mask)
		return len;
	mask_len = encode(field, field->mask, rest, "the mask");
	if (mask_len < 0 || mask_len == len)
		return mask_len;
	return refuse(field, -EINVAL, "the value and the mask differ in length: %d and %d bytes",
		      len, mask_len);
}

/**
 * cmf_parse_field() - add a field, written as text, to a filter
 * @filter: the filter, all zeroes at first; unchanged after a failure
 * @service_id: the service that it is for
 * @text: ``OFFSET:TYPE=VALUE[/MASK]``, such as ``0:be32=17`` or ``3:u8=2/0x03``
 * @error: out: after a failure, one printable line that names the field; may be NULL
 *
 * The types are u8, be16, be32, be64, le16, le32, le64, hex and str, in either case.
 * Numbers are as cmf_parse_number() takes them. Hex bytes may have 0x before them,
 * and colons, hyphens or spaces between them. A str is all that follows the equals
 * sign, but for the end of a line, and a closing zero byte; it has no mask. One that starts
 * or ends with white space or a quotation mark, or contains a line break, a non-breaking
 * space or an invisible character, is refused. Write such bytes as hex.
 *
 * To build a request from fields, send the filter's value from cmf_data_offset() on.
 *
 * Return: 0, -EINVAL for bad syntax, -ERANGE if a number is too large or the field
 * goes past the end, or -EEXIST if it contradicts the filter.
 */
int cmf_parse_field(struct cmf_filter *filter, uint64_t service_id, const char *text,
		    char error[CMF_ERROR_SIZE])
{
	struct field field = { .text = text, .error = error, .service_id = service_id };
	struct span rest = span_of(text), offset_text, type_name;
	uint64_t offset;
	int len, ret;

	if (!span_cut(&rest, ':', &offset_text) || !span_cut(&rest, '=', &type_name))
		return bad_syntax(&field, span_of(text), "it",
				  "must be OFFSET:TYPE=VALUE[/MASK], as in 0:be32=17");
	field.type = find_type(type_name);
	if (!field.type)
		return bad_syntax(&field, type_name, "unknown type; it",
				  "must be u8, be16, be32, be64, le16, le32, le64, hex or str");
	ret = cmf_span_to_number(&offset, offset_text, CMF_MATCH_SIZE);
	if (ret == -ERANGE)
		return past_end(&field);
	if (ret)
		return bad_syntax(&field, offset_text, "the offset",
				  "is not a number; the first byte is 0");
	len = encode_value_and_mask(&field, rest);
	if (len < 0)
		return len;

	ret = cmf_filter_add(filter, service_id, offset, field.value, field.mask, len);
	if (ret == -ERANGE)
		return past_end(&field);
	if (!ret)
		return 0;
	return refuse(&field, ret, "%s",
		      ret == -EEXIST ? "contradicts an earlier field that covers the same bits" :
				       "the value has bits outside the mask; clear them or widen it");
}

/* A filter keeps no types, so each run of masked bytes is written as the one that reads best. */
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
	covered = write_string(&run, text + used, CMF_FIELD_SIZE - used) ?:
		  write_number(&run, text + used, CMF_FIELD_SIZE - used) ?:
		  write_hex(&run, text + used, CMF_FIELD_SIZE - used);
	*offset = start + covered;
	return 1;
}
