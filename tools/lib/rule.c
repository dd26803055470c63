// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* CMFILTER_RUN_<port or JOB>=<version>:<the rule's bytes in hex> */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools.h"

#define JOB_VARIABLE	RULE_VARIABLE_PREFIX "JOB"
/* Raise it with any change to either structure. */
#define VERSION		"3:"

static int export(const char *name, const void *rule, size_t size)
{
	char *value = malloc(strlen(VERSION) + 2 * size + 1), *digits;
	const uint8_t *bytes = rule;
	int ret;

	if (!value)
		return -ENOMEM;
	digits = stpcpy(value, VERSION);
	for (size_t i = 0; i < size; i++)
		snprintf(&digits[2 * i], sizeof("ff"), "%02x", bytes[i]);
	ret = setenv(name, value, 1) ? -errno : 0;
	free(value);
	return ret;
}

int rule_export(const struct rule *rule)
{
	char name[sizeof(RULE_VARIABLE_PREFIX "4294967295")];

	snprintf(name, sizeof(name), RULE_VARIABLE_PREFIX "%u", rule->port);
	return export(name, rule, sizeof(*rule));
}

int job_rule_export(const struct job_rule *job)
{
	return export(JOB_VARIABLE, job, sizeof(*job));
}

bool rule_is_variable(const char *assignment)
{
	return !strncmp(assignment, RULE_VARIABLE_PREFIX, strlen(RULE_VARIABLE_PREFIX));
}

bool job_rule_is_variable(const char *assignment)
{
	return !strncmp(assignment, JOB_VARIABLE "=", strlen(JOB_VARIABLE "="));
}

static int import(void *rule, size_t size, const char *assignment)
{
	const char *digits = strchr(assignment, '=');
	uint8_t *bytes = rule;

	if (!digits || !strchr(++digits, ':'))
		return -EINVAL;
	if (strncmp(digits, VERSION, strlen(VERSION)) != 0)
		return -EPROTONOSUPPORT;
	digits += strlen(VERSION);
	if (strspn(digits, "0123456789abcdef") != 2 * size || digits[2 * size])
		return -EINVAL;

	for (size_t i = 0; i < size; i++) {
		char pair[] = { digits[2 * i], digits[2 * i + 1], '\0' };

		bytes[i] = strtoul(pair, NULL, 16);
	}
	return 0;
}

int rule_import(struct rule *rule, const char *assignment)
{
	return import(rule, sizeof(*rule), assignment);
}

int job_rule_import(struct job_rule *job, const char *assignment)
{
	return import(job, sizeof(*job), assignment);
}

/* A server that is given --data in place of --match would otherwise be the catch-all. */
bool rule_is_for_clients(const struct rule *rule)
{
	static const struct cmf_filter no_tag;

	return !rule->has_match && memcmp(&rule->tag, &no_tag, sizeof(no_tag)) != 0;
}

/* An abstract one, so nothing is left behind. */
struct sockaddr_un job_report_address(const struct job_rule *job)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "cmfilter-job-%016" PRIx64,
		 job->report_to);
	return address;
}
