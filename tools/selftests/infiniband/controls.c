// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <check.h>

#include "controls.h"

static FILE *open_control(const char *name, const char *mode)
{
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/kernel/debug/ib_subnet/%s", name);
	file = fopen(path, mode);
	ck_assert_msg(file, "cannot open %s", path);
	return file;
}

void set_control(const char *name, uint64_t value)
{
	FILE *file = open_control(name, "we");

	fprintf(file, "%" PRIu64 "\n", value);
	ck_assert_int_eq(fclose(file), 0);
}

uint64_t get_control(const char *name)
{
	FILE *file = open_control(name, "re");
	char text[32];

	ck_assert_ptr_nonnull(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoull(text, NULL, 0);
}

void reset_controls(void)
{
	set_control("ignore", 0);
	set_control("refuse", 0);
	set_control("delay_ms", 0);
	set_control("vib0/1/lid", FIRST_LID);
	set_control("vib0/1/manager_lid", ADMINISTRATOR_LID);
	set_control("vib0/1/pkeys", 0xffff);
	set_control("path_queries", 0);
}
