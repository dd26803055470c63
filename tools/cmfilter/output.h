/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Standard output. Callers say what there is; this decides between text and JSON. */
#ifndef CMFILTER_OUTPUT_H
#define CMFILTER_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct column {
	const char *title;
	/* As for printf(): negative aligns left. */
	int width;
};

void choose_json(bool json);
bool is_json(void);
void flush_output(void);

/*
 * An object is a line of text, or a JSON object. It takes values first, then
 * any objects and lists. The outermost is written and flushed when it ends.
 */
void begin_event(const char *name);
void begin_document(void);
void begin_object(const char *name);
void end_object(void);

/* The objects of a table are its rows, with one value for each column. */
void begin_list(const char *key);
void begin_table(const char *key, const struct column *columns);
void end_list(void);

void put_number(const char *key, uint64_t number);
void put_flag(const char *key, bool value);
/* These two escape whatever is not printable ASCII. */
void put_string(const char *key, const char *text);
void put_bytes(const char *key, const void *bytes, size_t len);
void put_hex(const char *key, const void *bytes, size_t len);

/* The length without the zeroes that the wire pads private data with */
size_t unpadded_len(const void *bytes, size_t len);

#endif
