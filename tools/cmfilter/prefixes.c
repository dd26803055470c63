// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A guard's lists of networks, from options and from files. Wrong ones end the program. */
#include <arpa/inet.h>

#include "command.h"

#define GID_MARK	"gid:"
#define SEPARATORS	" \t\n\v\f\r,;"
#define MAX_WORD	100

struct reader {
	FILE *file;
	/* "--allow", or a file's name */
	const char *name;
	/* 0 in an option */
	unsigned int line;
};

static void __noreturn fail_word(const struct reader *reader, const char *word, const char *problem)
{
	if (reader->line)
		fail_usage("%s, line %u: '%s' %s", reader->name, reader->line, word, problem);
	fail_usage("%s '%s' %s", reader->name, word, problem);
}

/* Makes /255.255.0.0 into /16. Returns false if its ones do not all come first. */
static bool shorten_netmask(char *word)
{
	char *mask = strchr(word, '/');
	struct in_addr bits;
	uint32_t rest;

	if (!mask || strchr(word, ':') || inet_pton(AF_INET, ++mask, &bits) != 1)
		return true;
	rest = ~ntohl(bits.s_addr);
	if (rest & (rest + 1))
		return false;
	snprintf(mask, strlen(mask), "%d", 32 - __builtin_popcount(rest));
	return true;
}

/* Returns NULL, or what is wrong with @word. */
static const char *parse_prefix(struct cmf_prefix *prefix, char *word)
{
	bool is_gid = !strncasecmp(word, GID_MARK, strlen(GID_MARK));
	struct cmf_address address;
	unsigned int bits;
	int ret;

	if (strchr(word, '%'))
		return "names a link, but a guard's rules are for all; leave that out";
	if (!shorten_netmask(word))
		return "has a gap in its mask; write it like 192.0.2.0/24";
	ret = cmf_parse_address(&address, &bits, is_gid ? word + strlen(GID_MARK) : word);
	if (ret == -ERANGE)
		return "has a prefix longer than the address, or below 96 after ::ffff:";
	if (ret)
		return "is not a network; write it like 192.0.2.0/24, 2001:db8::1 or gid:fe80::2:1";
	if (is_gid && address.family != AF_INET6)
		return "is an IPv4 address; leave out " GID_MARK;
	/* Read as a host, the second word of "192.0.2.0 255.255.255.0" would change the meaning. */
	if (!strchr(word, '/') &&
	    (is_wildcard(&address) ||
	     (address.family == AF_INET && (!address.bytes[0] || address.bytes[0] == UINT8_MAX))))
		return "is no client's address; write a network like 192.0.2.0/24 or ::/0";

	prefix->family = is_gid ? CMF_FAMILY_GID : address.family;
	prefix->bits = bits;
	for (unsigned int bit = 0; bit < bits; bit++)
		prefix->bytes[bit / 8] |= address.bytes[bit / 8] & 0x80 >> bit % 8;
	return NULL;
}

static void add_word(struct prefixes *list, const struct reader *reader, struct span word,
		     bool deny)
{
	struct cmf_prefix prefix = { .deny = deny };
	char text[MAX_WORD + 1] = "";
	const char *problem;

	memcpy(text, word.start, span_len(word));
	problem = parse_prefix(&prefix, text);
	if (problem)
		fail_word(reader, text, problem);
	if (list->count == CMF_MAX_PREFIXES)
		fail_usage("a guard takes %u networks at most; join some", CMF_MAX_PREFIXES);

	list->items = must_extend(list->items, list->count, sizeof(prefix));
	list->items[list->count++] = prefix;
}

/* Returns any kind of line end as '\n'. */
static int next_character(const struct reader *reader)
{
	int c = getc(reader->file);

	if (!c)
		fail_usage("%s is UTF-16, or no text at all; save it as UTF-8", reader->name);
	if (c != '\r')
		return c;
	c = getc(reader->file);
	if (c != '\n')
		ungetc(c, reader->file);
	return '\n';
}

static void read_list(struct prefixes *list, struct reader *reader, bool deny)
{
	bool in_comment = false, has_word = false;
	char word[MAX_WORD + 1] = "";
	size_t len = 0;
	int c;

	do {
		struct span kept;

		c = next_character(reader);
		in_comment |= c == '#';
		if (c != EOF && !in_comment && !strchr(SEPARATORS, c)) {
			if (len == MAX_WORD)
				fail_word(reader, word, "is too long for a network");
			word[len++] = (char)c;
			continue;
		}

		kept = cmf_span_trim((struct span){ word, word + len });
		if (span_len(kept))
			add_word(list, reader, kept, deny);
		len = 0;
		/* In many formats, a line that starts with a semicolon is a comment. */
		has_word |= span_len(kept) > 0;
		in_comment |= c == ';' && !has_word;
		if (c == '\n') {
			in_comment = false;
			has_word = false;
			reader->line += !!reader->line;
		}
	} while (c != EOF);
}

/* @text is the list itself, or with @is_file the name of a file that has it. */
void add_prefixes(struct prefixes *list, const char *text, bool is_file, bool deny)
{
	struct reader reader = { .name = deny ? "--deny" : "--allow" };
	unsigned int before = list->count;

	if (is_file)
		reader = (struct reader){ fopen(text, "re"), text, 1 };
	else
		reader.file = fmemopen((char *)text, strlen(text), "r");
	if (reader.file)
		read_list(list, &reader, deny);
	if (!reader.file || ferror(reader.file))
		fail("cannot read '%s': %s", text, strerror(errno));
	fclose(reader.file);

	/* A list of those to allow that has come out empty must not admit everybody. */
	if (list->count == before && !(deny && is_file))
		fail_usage("%s names no network%s", reader.name,
			   deny ? "" : "; to admit nobody, give --deny 0.0.0.0/0,::/0,gid:::/0");
}
