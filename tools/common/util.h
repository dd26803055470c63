/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Small things that the C library lacks. */
#ifndef COMMON_UTIL_H
#define COMMON_UTIL_H

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

#define __noreturn __attribute__((noreturn))
#define __printf(string, first) __attribute__((format(printf, string, first)))

#endif
