// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Reading OFFSET:TYPE=VALUE[/MASK]. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "internal.h"

/* How much of a field an error repeats, so that the explanation still fits. */
#define QUOTED_MAX 96

enum encoding {
	ENCODING_BIG_ENDIAN,
	ENCODING_LITTLE_ENDIAN,
	ENCODING_HEX,
	ENCODING_STRING,
};

struct field_type {
	const char *name;
	enum encoding encoding;
	size_t size;
};

static const struct field_type field_types[] = {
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

/* Errors are one printable line, whatever the field contains. */
static void quote(char quoted[QUOTED_MAX + sizeof("\\x00...")], const char *text)
{
	size_t len = 0;

	for (; *text && len < QUOTED_MAX; text++) {
		if (*text >= ' ' && *text <= '~')
			quoted[len++] = *text;
		else
			len += sprintf(quoted + len, "\\x%02x", (unsigned char)*text);
	}
	snprintf(quoted + len, sizeof("..."), "%s", *text ? "..." : "");
}

static void __attribute__((format(printf, 2, 3)))
explain(const struct field *field, const char *format, ...)
{
	char quoted[QUOTED_MAX + sizeof("\\x00...")];
	va_list args;
	int len;

	if (!field->error)
		return;
	quote(quoted, field->text);
	len = snprintf(field->error, CMF_ERROR_SIZE, "field '%s': ", quoted);
	va_start(args, format);
	vsnprintf(field->error + len, CMF_ERROR_SIZE - len, format, args);
	va_end(args);
}

static int past_end(const struct field *field)
{
	size_t header = cmf_data_offset(field->service_id);
	size_t room = CMF_MATCH_SIZE - header;

	explain(field, "goes past the %zu bytes of private data%s (offsets 0 to %zu)%s",
		room, header ? " on a port" : "", room - 1,
		field->type->encoding == ENCODING_STRING ? "; str includes a closing zero" : "");
	return -ERANGE;
}

static const struct field_type *find_type(struct span name)
{
	name = span_trim(name);
	for (size_t i = 0; i < ARRAY_SIZE(field_types); i++)
		if (strlen(field_types[i].name) == span_len(name) &&
		    !strncasecmp(field_types[i].name, name.start, span_len(name)))
			return &field_types[i];
	return NULL;
}

/* The encoders return a length or a negative errno. @part is "value" or "mask". */
static int encode_number(const struct field *field, uint8_t *bytes, struct span text,
			 const char *part)
{
	const struct field_type *type = field->type;
	uint64_t max = UINT64_MAX >> (64 - 8 * type->size);
	uint64_t number;
	int ret = cmf_span_to_number(&number, text, max);

	if (ret == -ERANGE)
		explain(field, "the %s is too large for %s, which holds at most %" PRIu64,
			part, type->name, max);
	else if (ret)
		explain(field, "the %s is not a number; write it in decimal, or in hex after 0x",
			part);
	if (ret)
		return ret;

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
		explain(field, "the %s is not hex bytes; write two digits for each, as in 0e18",
			part);
	return len;
}

static int encode_string(struct field *field, struct span text)
{
	size_t len = span_len(text) + 1;

	if (len > sizeof(field->value))
		return past_end(field);
	memcpy(field->value, text.start, len);
	return (int)len;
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
	len = encode(field, field->value, value, "value");
	if (len < 0 || !has_mask)
		return len;
	mask_len = encode(field, field->mask, rest, "mask");
	if (mask_len < 0 || mask_len == len)
		return mask_len;
	explain(field, "the value and the mask differ in length: %d and %d bytes", len, mask_len);
	return -EINVAL;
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
 * sign and a closing zero byte; it has no mask.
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

	if (!span_cut(&rest, ':', &offset_text) || !span_cut(&rest, '=', &type_name)) {
		explain(&field, "write OFFSET:TYPE=VALUE[/MASK], as in 0:be32=17");
		return -EINVAL;
	}
	field.type = find_type(type_name);
	if (!field.type) {
		explain(&field, "unknown type; use u8, be16, be32, be64, le16, le32, le64, %s",
			"hex or str");
		return -EINVAL;
	}
	ret = cmf_span_to_number(&offset, offset_text, CMF_MATCH_SIZE);
	if (ret == -ERANGE)
		return past_end(&field);
	if (ret) {
		explain(&field, "the offset is not a number; the first byte is 0");
		return ret;
	}
	len = encode_value_and_mask(&field, rest);
	if (len < 0)
		return len;

	ret = cmf_filter_add(filter, service_id, offset, field.value, field.mask, len);
	if (ret == -ERANGE)
		return past_end(&field);
	if (ret == -EEXIST)
		explain(&field, "contradicts an earlier field that covers the same bits");
	else if (ret)
		explain(&field, "the value has bits outside the mask; clear them or widen it");
	return ret;
}
