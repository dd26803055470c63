// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* CMFILTER_RUN_<port>=<version>:<the rule's bytes in hex>. Version 1 has only the bytes. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rule.h"
#include "util.h"

#define VARIABLE_PREFIX	"CMFILTER_RUN_"
#define VERSION_PREFIX	"2:"

static const struct {
	const char *prefix;
	size_t size;
} versions[] = {
	{ "", offsetof(struct rule, place) },
	{ VERSION_PREFIX, sizeof(struct rule) },
};

int rule_export(const struct rule *rule)
{
	char name[sizeof(VARIABLE_PREFIX "4294967295")];
	char value[sizeof(VERSION_PREFIX) + 2 * sizeof(*rule)];
	char *digits = stpcpy(value, VERSION_PREFIX);
	const uint8_t *bytes = (const uint8_t *)rule;

	snprintf(name, sizeof(name), VARIABLE_PREFIX "%u", rule->port);
	for (size_t i = 0; i < sizeof(*rule); i++)
		snprintf(&digits[2 * i], sizeof("ff"), "%02x", bytes[i]);
	return setenv(name, value, 1) ? -errno : 0;
}

bool rule_is_variable(const char *assignment)
{
	return !strncmp(assignment, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX));
}

static int read_bytes(struct rule *rule, size_t size, const char *digits)
{
	uint8_t *bytes = (uint8_t *)rule;

	if (strspn(digits, "0123456789abcdef") != 2 * size || digits[2 * size])
		return -EINVAL;

	memset(rule, 0, sizeof(*rule));
	for (size_t i = 0; i < size; i++) {
		char pair[] = { digits[2 * i], digits[2 * i + 1], '\0' };

		bytes[i] = strtoul(pair, NULL, 16);
	}
	return 0;
}

int rule_import(struct rule *rule, const char *assignment)
{
	const char *value = strchr(assignment, '='), *colon;
	size_t length;

	if (!value++)
		return -EINVAL;
	colon = strchr(value, ':');
	length = colon ? colon + 1 - value : 0;

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (strlen(versions[i].prefix) == length &&
		    !strncmp(value, versions[i].prefix, length))
			return read_bytes(rule, versions[i].size, value + length);
	}
	return -EPROTONOSUPPORT;
}
