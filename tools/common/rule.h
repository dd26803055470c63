/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What "cmfilter run" tells the preload. Each port has an environment variable
 * of its own, so one "cmfilter run" inside another adds a port.
 */
#ifndef COMMON_RULE_H
#define COMMON_RULE_H

#include <stdbool.h>

#include <cmfilter.h>

/**
 * struct rule - what to do about one port
 * @port: the port, in both the TCP and the UDP space
 * @listen_flags: from enum cmf_listen_flags
 * @backlog: instead of the program's, or 0
 * @pinned: 1 if a bind to port 0 gets this port, else 0
 * @filter: for the program's listens
 * @tag: the bits to write into the program's requests
 */
struct rule {
	uint32_t port;
	uint32_t listen_flags;
	uint32_t backlog;
	uint32_t pinned;
	struct cmf_filter filter;
	struct cmf_filter tag;
};

int rule_export(const struct rule *rule);
bool rule_is_variable(const char *assignment);
int rule_import(struct rule *rule, const char *assignment);

#endif
