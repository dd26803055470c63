/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * An actor is a process that is client and server at once. Its threads share all
 * its descriptors, so they also race on one listener or one connection.
 */
#ifndef STRESS_ACTOR_H
#define STRESS_ACTOR_H

#include <pthread.h>

#include "ledger.h"

enum role {
	ROLE_FREE,
	ROLE_LISTENER,
	ROLE_HOLDER,
	ROLE_OUTGOING,
	ROLE_INCOMING,
};

struct endpoint {
	enum role role;
	int fd;
	/* A listener's */
	unsigned int service;
	struct cmf_filter filter;
	/* A connection's */
	struct entry *entry;
	int64_t opened_ms;
	atomic_bool unanswered;
	atomic_bool established;
};

/* What becomes of an endpoint after a step */
enum fate { KEEP, CLOSE };

extern unsigned int actor_life;

_Noreturn void run_actor(unsigned int life);
/* Passes a new connection to the actor's threads. */
void actor_adopt(const struct endpoint *endpoint);

/* client.c */
bool client_start(struct endpoint *endpoint);
enum fate client_step(struct endpoint *endpoint);

/* server.c */
void server_listen_steadily(struct endpoint *endpoint, unsigned int service, bool to_group);
bool server_join_at_random(struct endpoint *endpoint);
void server_take(const struct endpoint *listener);
enum fate server_step(struct endpoint *endpoint);

/* connection.c: what both sides do */
enum side { SIDE_CLIENT, SIDE_SERVER };

bool lacks_memory(int result);
struct cmf_message ticket_message(const struct entry *entry, enum side side);
bool carries_ticket(const struct cmf_message *message, const struct entry *entry);
/* Returns false if the connection has ended, or another thread was first. */
bool step_worked(const struct endpoint *endpoint, const char *step, int result);
enum fate end_if_due(const struct endpoint *endpoint, enum side side);

#endif
