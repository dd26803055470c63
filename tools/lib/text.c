// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Numbers and hex bytes, as people type, paste and save them. */
#include "internal.h"

/* Characters that editors and web pages add unasked, by their code points */
static const struct padding {
	uint32_t first;
	uint32_t last;
	const char *name;
	/* Between other characters, it is probably meant. */
	bool plain;
} paddings[] = {
	{ '\t', '\t', "a tab", true },
	{ '\n', '\r', "a line break", false },
	{ ' ', ' ', "a space", true },
	{ '"', '"', "a quotation mark", true },
	{ '\'', '\'', "a quotation mark", true },
	{ 0x91, 0x94, "a typographic quotation mark", true },
	{ 0xa0, 0xa0, "a non-breaking space", false },
	{ 0xad, 0xad, "a soft hyphen", false },
	{ 0x2000, 0x200a, "a typographic space", false },
	{ 0x200b, 0x200f, "an invisible character", false },
	{ 0x2018, 0x201f, "a typographic quotation mark", true },
	{ 0x2028, 0x202e, "an invisible character", false },
	{ 0x202f, 0x202f, "a non-breaking space", false },
	{ 0x2060, 0x2069, "an invisible character", false },
	{ 0x3000, 0x3000, "a wide space", true },
	{ 0xfeff, 0xfeff, "a byte order mark", false },
};

/*
 * Takes one character from @text, and returns what padding it is, or NULL. A byte that is not
 * UTF-8 counts as Windows-1252. mbrtowc() would depend on the program's locale.
 */
static const struct padding *take_character(struct span *text)
{
	const uint8_t *bytes = (const uint8_t *)text->start;
	size_t len = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc2 ? 2 : 1;
	uint32_t code = bytes[0] & (0x7f >> len);
	size_t used = 1;

	for (; used < len && used < span_len(*text) && (bytes[used] & 0xc0) == 0x80; used++)
		code = code << 6 | (bytes[used] & 0x3f);
	if (len == 1 || used < len) {
		code = bytes[0];
		used = 1;
	}
	text->start += used;

	for (size_t i = 0; i < ARRAY_SIZE(paddings); i++)
		if (code >= paddings[i].first && code <= paddings[i].last)
			return &paddings[i];
	return NULL;
}

/* Drops the padding at both ends, which cannot be part of a number, an address or a name. */
struct span cmf_span_trim(struct span text)
{
	struct span kept = { text.end, text.end };

	while (span_len(text)) {
		const char *start = text.start;

		if (take_character(&text))
			continue;
		if (start < kept.start)
			kept.start = start;
		kept.end = text.start;
	}
	return kept;
}

/* Names a character that is unlikely to be meant as part of the string @text, or returns NULL. */
const char *cmf_span_stray_character(struct span text)
{
	for (bool first = true; span_len(text); first = false) {
		const struct padding *padding = take_character(&text);

		if (padding && (!padding->plain || first || !span_len(text)))
			return padding->name;
	}
	return NULL;
}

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

	text = cmf_span_trim(text);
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
 * White space of any kind, quotation marks and a byte order mark may surround @text.
 *
 * Return: 0, -EINVAL if @text is not a number, or -ERANGE if it exceeds @max.
 */
int cmf_parse_number(uint64_t *number, const char *text, uint64_t max)
{
	return cmf_span_to_number(number, span_of(text), max);
}

static bool skip_separator(struct span *text)
{
	struct span rest = *text;

	if (!take_character(&rest) && *text->start != ':' && *text->start != '-')
		return false;
	*text = rest;
	return true;
}

static struct span next_group(struct span *rest)
{
	struct span group = { rest->start, rest->start };

	while (span_len(*rest) && !skip_separator(rest))
		group.end = ++rest->start;
	while (span_len(*rest) && skip_separator(rest))
		;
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

	text = cmf_span_trim(text);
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
