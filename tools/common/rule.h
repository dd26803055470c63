/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What "cmfilter run" tells the preload. Each port has an environment variable
 * of its own, so one "cmfilter run" inside another adds a port. A running job
 * keeps its variables through an upgrade, so every earlier version stays readable.
 */
#ifndef COMMON_RULE_H
#define COMMON_RULE_H

#include <stdbool.h>
#include <sys/un.h>

#include <cmfilter.h>

#define UCMA_DEVICE_PATH "/dev/infiniband/rdma_cm"

/**
 * struct rule - what to do about one port; it only grows, and zero keeps the old behaviour
 * @port: the port, in both the TCP and the UDP space
 * @listen_flags: from enum cmf_listen_flags
 * @backlog: instead of the program's, or 0
 * @pinned: 1 if a bind to port 0 gets this port, else 0
 * @filter: for the program's listens
 * @tag: the bits to write into the program's requests
 * @place: since version 2: narrows @filter
 * @device_name: since version 2: that of the filter's device, for when its index has gone
 */
struct rule {
	uint32_t port;
	uint32_t listen_flags;
	uint32_t backlog;
	uint32_t pinned;
	struct cmf_filter filter;
	struct cmf_filter tag;
	struct cmf_place place;
	char device_name[CMF_DEVICE_NAME_SIZE];
};

#define MAX_HOST_RANGES 32

/* It ends at the first range that starts with 0, or is full. */
struct port_set {
	struct {
		uint16_t first;
		uint16_t last;
	} ranges[MAX_HOST_RANGES];
};

/**
 * struct job_rule - what to do about all other ports of the TCP space; a later one replaces it
 * @service_id: the job's
 * @report_to: names the socket that wants to hear of a connection, or is 0
 * @wait_ms: how long a request is repeated while its port has no listener
 * @reserved: 0
 * @host_ports: those that stay with rdma_cm
 */
struct job_rule {
	uint64_t service_id;
	uint64_t report_to;
	uint32_t wait_ms;
	uint32_t reserved;
	struct port_set host_ports;
};

int rule_export(const struct rule *rule);
bool rule_is_variable(const char *assignment);
/* Fails with -EINVAL for damage, and with -EPROTONOSUPPORT for a later version. */
int rule_import(struct rule *rule, const char *assignment);

int job_rule_export(const struct job_rule *job);
/* For an assignment that rule_is_variable() has accepted */
bool job_rule_is_variable(const char *assignment);
int job_rule_import(struct job_rule *job, const char *assignment);
struct sockaddr_un job_report_address(const struct job_rule *job);

#endif
