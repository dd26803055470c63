/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Sizes that a long run can change. */
#ifndef SELFTESTS_SETTING_H
#define SELFTESTS_SETTING_H

/* The number in an environment variable, or @usual if that is not set */
unsigned int setting(const char *variable, unsigned int usual);

#endif
