// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* CMFILTER_RUN_<port or JOB>=<version>:<the rule's bytes in hex>. Version 1 has only the bytes. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rule.h"

#define VARIABLE_PREFIX	"CMFILTER_RUN_"
#define JOB_VARIABLE	VARIABLE_PREFIX "JOB"
#define PORT_VERSION	"2:"
/* No port has had this one, so an older preload says that it is too old. */
#define JOB_VERSION	"j1:"

struct version {
	const char *prefix;
	size_t size;
};

static const struct version port_versions[] = {
	{ "", offsetof(struct rule, place) },
	{ PORT_VERSION, sizeof(struct rule) },
	{}
};

static const struct version job_versions[] = {
	{ JOB_VERSION, sizeof(struct job_rule) },
	{}
};

static int export(const char *name, const char *version, const void *rule, size_t size)
{
	char *value = malloc(strlen(version) + 2 * size + 1), *digits;
	const uint8_t *bytes = rule;
	int ret;

	if (!value)
		return -ENOMEM;
	digits = stpcpy(value, version);
	for (size_t i = 0; i < size; i++)
		snprintf(&digits[2 * i], sizeof("ff"), "%02x", bytes[i]);
	ret = setenv(name, value, 1) ? -errno : 0;
	free(value);
	return ret;
}

int rule_export(const struct rule *rule)
{
	char name[sizeof(VARIABLE_PREFIX "4294967295")];

	snprintf(name, sizeof(name), VARIABLE_PREFIX "%u", rule->port);
	return export(name, PORT_VERSION, rule, sizeof(*rule));
}

int job_rule_export(const struct job_rule *job)
{
	return export(JOB_VARIABLE, JOB_VERSION, job, sizeof(*job));
}

bool rule_is_variable(const char *assignment)
{
	return !strncmp(assignment, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX));
}

bool job_rule_is_variable(const char *assignment)
{
	return !strncmp(assignment, JOB_VARIABLE "=", strlen(JOB_VARIABLE "="));
}

static int read_bytes(uint8_t *bytes, size_t size, const char *digits)
{
	if (strspn(digits, "0123456789abcdef") != 2 * size || digits[2 * size])
		return -EINVAL;

	for (size_t i = 0; i < size; i++) {
		char pair[] = { digits[2 * i], digits[2 * i + 1], '\0' };

		bytes[i] = strtoul(pair, NULL, 16);
	}
	return 0;
}

static int import(void *rule, const struct version *version, const char *assignment)
{
	const char *value = strchr(assignment, '='), *colon;
	size_t length;

	if (!value++)
		return -EINVAL;
	colon = strchr(value, ':');
	length = colon ? colon + 1 - value : 0;

	for (; version->prefix; version++) {
		if (strlen(version->prefix) == length && !strncmp(value, version->prefix, length))
			return read_bytes(rule, version->size, value + length);
	}
	return colon ? -EPROTONOSUPPORT : -EINVAL;
}

int rule_import(struct rule *rule, const char *assignment)
{
	memset(rule, 0, sizeof(*rule));
	return import(rule, port_versions, assignment);
}

int job_rule_import(struct job_rule *job, const char *assignment)
{
	return import(job, job_versions, assignment);
}

/* An abstract one, so nothing is left behind. */
struct sockaddr_un job_report_address(const struct job_rule *job)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "cmfilter-job-%016" PRIx64,
		 job->report_to);
	return address;
}
