/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The steps of a stock peer, in nothing but librdmacm: for the tests' own processes, and
 * for their programs. Each step ends the process if it does not go as planned.
 */
#ifndef SELFTESTS_CM_STEPS_H
#define SELFTESTS_CM_STEPS_H

#include <err.h>
#include <stdbool.h>

#include <rdma/rdma_cma.h>

#define PATIENCE_MS 50000

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
void require(bool holds, const char *text, const char *file, int line);

/* Each program defines this. It sees every event that expect() reads, expected or not. */
void show_event(const struct rdma_cm_event *event);

/* Valid until this thread's next call */
struct sockaddr *address_of(const char *host, int port);
struct rdma_event_channel *new_channel(void);
struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space);
/* Returns the event's id. */
struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type);

/* These return @id. @source may be NULL. */
struct rdma_cm_id *resolve_address(struct rdma_cm_id *id, const char *source, const char *host,
				   int port);
struct rdma_cm_id *resolve_route(struct rdma_cm_id *id);

#endif
