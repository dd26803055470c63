/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The module's endpoints, for tests. Each function checks that its step works,
 * and descriptors have O_NONBLOCK. Queue pairs are fake unless a name says so.
 */
#ifndef SELFTESTS_ENDPOINT_H
#define SELFTESTS_ENDPOINT_H

#include <stdint.h>
#include <sys/types.h>

#include <cmfilter.h>

#include "queue_pair.h"
#include "stock.h"

/* Private data that names a rank. The tag sets rank 0 apart from no data. */
struct rank_data {
	char tag[4];
	__be32 rank;
};

struct rank_data rank_data(uint32_t rank);
uint32_t rank_of(const struct cmf_message *message);

/* Arguments to adjust and pass on */
struct cmf_listen_args catch_all_args(uint64_t service);
struct cmf_listen_args bytes_args(uint64_t service, size_t offset, const void *value,
				  const void *mask, size_t len);
struct cmf_listen_args rank_args(uint64_t service, uint32_t rank);
struct cmf_listen_args group_args(uint64_t service, gid_t group);
struct cmf_resolve_args resolve_args(uint64_t service, const char *host);
struct cmf_message fake_message(const void *data, size_t len);

/* Listeners and holders */
int listen_with(struct cmf_listen_args args);
int hold_with(struct cmf_listen_args args);
int listen_to_all(uint64_t service);
int listen_to_rank(uint64_t service, uint32_t rank);
/* The negative errno of a listen, or 0 after closing it again */
int try_listen(struct cmf_listen_args args);

/* Incoming connections. These wait for a request; @request may be NULL. */
int take_with(int listener, struct cmf_request *request, unsigned int flags);
int take(int listener);
int take_rank(int listener, uint32_t rank);
void accept_request(int conn);
void reject_request(int conn);

/* Outgoing connections, up to CMF_EVENT_RESOLVED and up to the request */
int resolve_with(struct cmf_resolve_args args);
void send_request(int conn, const void *data, size_t len);
int connect_with(struct cmf_resolve_args args, uint32_t rank);
int connect_rank(uint64_t service, uint32_t rank);
/* Also waits until the request is in a queue, which fixes its place there. */
int connect_and_queue(uint64_t service, uint32_t rank);

/* Take both sides from a taken request to an established connection. */
void establish(int incoming, int outgoing);
void establish_stock(int incoming, struct stock *client);
/* Checks that a new stock client with this rank gets a connection from @listener. */
void assert_serves_rank(int listener, uint64_t service, uint32_t rank);

struct cmf_event expect_event(int conn, enum cmf_event_type type);
/* Also checks that nothing follows. */
struct cmf_event expect_last_event(int conn, enum cmf_event_type type);
void expect_rejected(int conn, unsigned int reason);

struct cmf_route route_of(int conn);
/* A real queue pair on the connection's device, with a verbs context of its own */
struct queue_pair *queue_pair_for(int conn, enum ibv_qp_type type);
void queue_pair_close(struct queue_pair *pair);

/* A connection with both ends in the module, stopped at some stage */
enum stage {
	STAGE_RESOLVED,
	STAGE_QUEUED,
	STAGE_TAKEN,
	STAGE_REPLIED,
	STAGE_ESTABLISHED,
	STAGE_DISCONNECTED,
	STAGES,
};

struct link {
	uint64_t service;
	int listener;
	int outgoing;
	int incoming;	/* -1 before STAGE_TAKEN */
};

struct link link_at(enum stage stage);

#endif
