// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A rule as an environment variable: CMFILTER_RUN_<port>=<its bytes in hex>. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rule.h"

#define VARIABLE_PREFIX	"CMFILTER_RUN_"
#define VALUE_LENGTH	(2 * sizeof(struct rule))

int rule_export(const struct rule *rule)
{
	char name[sizeof(VARIABLE_PREFIX "4294967295")], value[VALUE_LENGTH + 1];
	const uint8_t *bytes = (const uint8_t *)rule;

	snprintf(name, sizeof(name), VARIABLE_PREFIX "%u", rule->port);
	for (size_t i = 0; i < sizeof(*rule); i++)
		snprintf(&value[2 * i], sizeof("ff"), "%02x", bytes[i]);
	return setenv(name, value, 1) ? -errno : 0;
}

bool rule_is_variable(const char *assignment)
{
	return !strncmp(assignment, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX));
}

int rule_import(struct rule *rule, const char *assignment)
{
	const char *value = strchr(assignment, '=');
	uint8_t *bytes = (uint8_t *)rule;

	if (!value++ || strlen(value) != VALUE_LENGTH ||
	    strspn(value, "0123456789abcdef") != VALUE_LENGTH)
		return -EINVAL;

	for (size_t i = 0; i < sizeof(*rule); i++) {
		char digits[] = { value[2 * i], value[2 * i + 1], '\0' };

		bytes[i] = strtoul(digits, NULL, 16);
	}
	return 0;
}
