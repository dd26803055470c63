// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Numbers and hex bytes, as people type them. */
#include "internal.h"

static int digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	if (c >= 'a' && c <= 'f')
		return c - 'a' + 10;
	if (c >= 'A' && c <= 'F')
		return c - 'A' + 10;
	return -EINVAL;
}

static bool skip_hex_prefix(struct span *text)
{
	if (span_len(*text) < 2 || text->start[0] != '0' ||
	    (text->start[1] != 'x' && text->start[1] != 'X'))
		return false;
	text->start += 2;
	return true;
}

/* Not strtoull(), which takes a sign, and reads 010 as eight. */
int cmf_span_to_number(uint64_t *number, struct span text, uint64_t max)
{
	bool overflow = false;
	uint64_t sum = 0;
	int base;

	text = span_trim(text);
	base = skip_hex_prefix(&text) ? 16 : 10;
	if (!span_len(text))
		return -EINVAL;
	for (const char *c = text.start; c < text.end; c++) {
		int digit = digit_value(*c);

		if (digit < 0 || digit >= base)
			return -EINVAL;
		overflow |= __builtin_mul_overflow(sum, base, &sum);
		overflow |= __builtin_add_overflow(sum, digit, &sum);
	}
	if (overflow || sum > max)
		return -ERANGE;
	*number = sum;
	return 0;
}

/**
 * cmf_parse_number() - parse an unsigned number as fields do
 * @number: out: the number
 * @text: decimal digits, even after leading zeroes, or 0x and hex digits in either case
 * @max: the largest number allowed
 *
 * Return: 0, -EINVAL if @text is not a number, or -ERANGE if it exceeds @max.
 */
int cmf_parse_number(uint64_t *number, const char *text, uint64_t max)
{
	return cmf_span_to_number(number, span_of(text), max);
}

static bool is_separator(char c)
{
	return c == ':' || c == '-' || isspace((unsigned char)c);
}

static struct span next_group(struct span *rest)
{
	struct span group = { rest->start, rest->start };

	while (group.end < rest->end && !is_separator(*group.end))
		group.end++;
	rest->start = group.end;
	while (rest->start < rest->end && is_separator(*rest->start))
		rest->start++;
	return group;
}

/*
 * Groups of hex digits, each with an optional 0x. A lone digit is a byte, as in
 * 0:1b:2; any other odd count could be padded at either end, and is refused. So
 * is "::", which in an address stands for zeroes.
 *
 * Returns the number of bytes, -EINVAL, or -ERANGE if they exceed @room.
 */
int cmf_span_to_bytes(uint8_t *bytes, size_t room, struct span text)
{
	size_t len = 0;

	text = span_trim(text);
	if (!span_len(text) || memmem(text.start, span_len(text), "::", 2))
		return -EINVAL;
	while (span_len(text)) {
		struct span group = next_group(&text);
		size_t digits;

		skip_hex_prefix(&group);
		digits = span_len(group) == 1 ? 1 : 2;
		if (!span_len(group) || span_len(group) % digits)
			return -EINVAL;
		for (const char *c = group.start; c < group.end; c += digits) {
			int high = digits == 2 ? digit_value(c[0]) : 0;
			int low = digit_value(c[digits - 1]);

			if (high < 0 || low < 0)
				return -EINVAL;
			if (len == room)
				return -ERANGE;
			bytes[len++] = high << 4 | low;
		}
	}
	return (int)len;
}
