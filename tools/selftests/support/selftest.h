/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Everything that a test of the module usually needs. */
#ifndef SELFTESTS_SELFTEST_H
#define SELFTESTS_SELFTEST_H

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "endpoint.h"
#include "guest.h"
#include "harness.h"
#include "inspect.h"
#include "process.h"
#include "queue_pair.h"
#include "stock.h"
#include "wait.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Bytes that differ from their neighbours and are never zero */
static inline void fill_pattern(void *data, size_t len)
{
	for (size_t i = 0; i < len; i++)
		((uint8_t *)data)[i] = i % UINT8_MAX + 1;
}

static inline void assert_address(const struct cmf_address *address, const char *host)
{
	struct cmf_address expected = parse_address(host);

	ck_assert_uint_eq(address->family, expected.family);
	ck_assert_mem_eq(address->bytes, expected.bytes, sizeof(expected.bytes));
}

#endif
