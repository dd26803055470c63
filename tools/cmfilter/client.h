/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What cmfilter connect does alike for connections and for datagrams. */
#ifndef CMFILTER_CLIENT_H
#define CMFILTER_CLIENT_H

#include <errno.h>

#include "adapter.h"
#include "options.h"
#include "util.h"

/* A rejection, among the errors of an attempt */
#define ERROR_REJECTED	(-ECONNREFUSED)

/* One attempt, at one of the host's addresses */
struct client {
	const struct options *options;
	struct cmf_address host;
	struct cmf_address source;
	/* "port 7471 on 192.0.2.1" */
	char target[160];
	int64_t deadline_ms;
	/* No other address waits for its turn. */
	bool is_last;
	/* The host's address and the path to it were found. */
	bool has_path;
	/* After ERROR_REJECTED: the reason and the data */
	struct cmf_event rejection;

	struct adapter adapter;
	struct pool pool;
	struct ibv_qp *qp;
	/* The bytes received, or -1 before the echo */
	int echo_len;
};

/* In milliseconds */
int64_t deadline_after(int64_t duration_ms);
int time_until(int64_t deadline_ms);

/* For what would fail at any other address too */
void __noreturn client_fail(const struct client *client, const char *why);

/* Prepares memory on the open adapter, and says what queue pair to make. */
struct ibv_qp_init_attr client_prepare(struct client *client, enum ibv_qp_type type);
void client_report_reply(const struct client *client, const void *reply, size_t len);
/* Sends --message and prints the echo. Returns false if @conn became readable first. */
bool client_exchange(struct client *client, struct ibv_send_wr work, int conn);

#endif
