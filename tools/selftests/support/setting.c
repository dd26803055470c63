// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <limits.h>
#include <stdlib.h>

#include <check.h>
#include <cmfilter.h>

#include "setting.h"

unsigned int setting(const char *variable, unsigned int usual)
{
	const char *text = getenv(variable);
	uint64_t number = usual;

	if (text)
		ck_assert_msg(!cmf_parse_number(&number, text, UINT_MAX), "%s is not a number",
			      variable);
	return number;
}
