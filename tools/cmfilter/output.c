// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One description of the output gives text or JSON. */
#include <stdio_ext.h>

#include <json-c/json.h>

#include "command.h"
#include "output.h"

#define MAX_DEPTH	8
#define JSON_STYLE	(JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

struct level {
	const char *name;
	bool is_list;
	struct json_object *json;
	/* Text: the indentation of what it contains */
	int indent;
	/* Text: a table's columns, or a row's next column */
	const struct column *columns;
	bool has_heading;
};

static struct level levels[MAX_DEPTH];
static int depth;
static bool use_json;
static bool line_is_open;
static bool may_drop_lines;

void choose_json(bool json)
{
	use_json = json;
}

bool is_json(void)
{
	return use_json;
}

void outlive_output(void)
{
	may_drop_lines = true;
}

void flush_output(void)
{
	static bool has_warned;

	if (!fflush(stdout) && !ferror(stdout))
		return;
	if (!may_drop_lines)
		fail("cannot write the output: %s", strerror(errno));
	__fpurge(stdout);
	clearerr(stdout);
	if (!has_warned)
		warning("nothing reads the output, so it will lack lines; going on");
	has_warned = true;
}

static struct level *top(void)
{
	return &levels[depth - 1];
}

static void close_line(void)
{
	if (line_is_open)
		putchar('\n');
	line_is_open = false;
}

static void add_json(const char *key, struct json_object *value)
{
	struct level *parent = top();

	if (!value || (parent->is_list ? json_object_array_add(parent->json, value) :
					 json_object_object_add(parent->json, key, value)))
		fail("out of memory");
}

static struct level *push(const char *name, bool is_list)
{
	struct level level = { .name = name, .is_list = is_list };

	if (use_json) {
		level.json = is_list ? json_object_new_array() : json_object_new_object();
		if (!level.json)
			fail("out of memory");
	}
	if (depth)
		level.indent = top()->indent;
	close_line();
	levels[depth++] = level;
	return top();
}

static void print_cell(const struct column *column, const char *text)
{
	printf(column[1].title ? "%*s " : "%*s", column->width, text);
}

static void begin_row(struct level *table, struct level *row)
{
	if (!table->has_heading) {
		printf("%*s", table->indent, "");
		for (const struct column *column = table->columns; column->title; column++)
			print_cell(column, column->title);
		putchar('\n');
		table->has_heading = true;
	}
	printf("%*s", table->indent, "");
	row->columns = table->columns;
}

void begin_document(void)
{
	push(NULL, false);
}

void begin_object(const char *name)
{
	struct level *parent = depth ? top() : NULL;
	struct level *object = push(name, false);

	if (use_json)
		return;
	if (parent && parent->columns)
		begin_row(parent, object);
	else
		printf("%*s%s", object->indent, "", name);
	object->indent += 2;
	line_is_open = true;
}

void begin_event(const char *name)
{
	begin_object(name);
	if (use_json)
		put_string("event", name);
}

static const char *serialize(struct json_object *json)
{
	const char *text = json_object_to_json_string_ext(json, JSON_STYLE);

	if (!text)
		fail("out of memory");
	return text;
}

/* A finished row is kept as its text: as a tree it takes ten times the memory. */
static struct json_object *flatten(struct json_object *tree)
{
	struct json_object *flat = json_object_new_boolean(true);
	char *text = strdup(serialize(tree));

	if (!flat || !text)
		fail("out of memory");
	json_object_set_serializer(flat, json_object_userdata_to_json_string, text,
				   json_object_free_userdata);
	json_object_put(tree);
	return flat;
}

void end_object(void)
{
	struct level *object = &levels[--depth];

	close_line();
	if (depth && use_json)
		add_json(object->name, top()->columns ? flatten(object->json) : object->json);
	if (depth)
		return;
	if (use_json) {
		puts(serialize(object->json));
		json_object_put(object->json);
	}
	flush_output();
}

void begin_list(const char *key, const struct column *columns)
{
	push(key, true)->columns = columns;
}

/* @text is printable, and any quotation mark in it is escaped. */
static void put_printable(const char *key, const char *text, bool quoted)
{
	if (use_json)
		add_json(key, json_object_new_string(text));
	else if (top()->columns)
		print_cell(top()->columns++, *text ? text : "-");
	else
		printf(quoted || !*text ? " %s=\"%s\"" : " %s=%s", key, text);
}

void put_number(const char *key, uint64_t number)
{
	char text[sizeof("18446744073709551615")];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	/* json-c 0.13 has no unsigned numbers, but prints this kind as it is given. */
	if (use_json)
		add_json(key, json_object_new_double_s((double)number, text));
	else
		put_printable(key, text, false);
}

void put_flag(const char *key, bool value)
{
	if (use_json)
		add_json(key, json_object_new_boolean(value));
	else
		put_printable(key, value ? "yes" : "no", false);
}

static void put_escaped(const char *key, const uint8_t *bytes, size_t len, bool quoted)
{
	char *text = must_allocate(4 * len + 1), *end = text;

	for (size_t i = 0; i < len; i++) {
		if (bytes[i] < ' ' || bytes[i] > '~' || bytes[i] == '\\' || bytes[i] == '"')
			end += sprintf(end, "\\x%02x", bytes[i]);
		else
			*end++ = (char)bytes[i];
	}
	put_printable(key, text, quoted);
	free(text);
}

void put_string(const char *key, const char *text)
{
	put_escaped(key, (const uint8_t *)text, strlen(text), strchr(text, ' '));
}

void put_bytes(const char *key, const void *bytes, size_t len)
{
	put_escaped(key, bytes, len, true);
}

void put_hex(const char *key, const void *bytes, size_t len)
{
	char *text = must_allocate(2 * len + 1);

	for (size_t i = 0; i < len; i++)
		sprintf(text + 2 * i, "%02x", ((const uint8_t *)bytes)[i]);
	put_printable(key, text, false);
	free(text);
}

size_t unpadded_len(const void *bytes, size_t len)
{
	while (len && !((const uint8_t *)bytes)[len - 1])
		len--;
	return len;
}
