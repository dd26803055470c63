/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What cmfilter connect does alike for connections and for datagrams. */
#ifndef CMFILTER_CLIENT_H
#define CMFILTER_CLIENT_H

#include "adapter.h"
#include "options.h"
#include "util.h"

struct client {
	const struct options *options;
	struct cmf_address host;
	/* "port 7471 on 192.0.2.1" */
	char target[160];
	int64_t deadline_ms;

	struct adapter adapter;
	struct pool pool;
	struct ibv_qp *qp;
	/* The bytes received, or -1 before the echo */
	int echo_len;
};

/* What is left of --timeout, in milliseconds */
int client_time_left(const struct client *client);
void client_start_clock(struct client *client);
void __noreturn client_fail(const struct client *client, const char *why);
/* For the errors of finding and reaching the host */
void __noreturn client_fail_with(const struct client *client, int error);

/* Prepares memory on the open adapter, and says what queue pair to make. */
struct ibv_qp_init_attr client_prepare(struct client *client, enum ibv_qp_type type);
void client_report_reply(const struct client *client, const void *reply, size_t len);
void __noreturn client_fail_rejected(const struct client *client, unsigned int reason,
				     const void *reply, size_t len);
/* Sends --message and prints the echo. Returns false if @conn became readable first. */
bool client_exchange(struct client *client, struct ibv_send_wr work, int conn);

void connect_datagram(struct client *client);

#endif
