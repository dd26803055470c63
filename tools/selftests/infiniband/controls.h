/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The virtual subnet's controls, by their names under its directory in debugfs. */
#ifndef SELFTESTS_CONTROLS_H
#define SELFTESTS_CONTROLS_H

#include <stdint.h>

#define FIRST_LID		0x11
#define ADMINISTRATOR_LID	0xbfff
/* As a count or a delay, longer than any test */
#define UNTIL_FURTHER_NOTICE	1000000

void set_control(const char *name, uint64_t value);
uint64_t get_control(const char *name);

/* Puts the administrator and the first adapter back, and zeroes the count of queries. */
void reset_controls(void);

#endif
