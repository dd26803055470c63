/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The race: processes listen, take, answer, connect, close, fork and are killed at
 * random, while a device comes and goes. A ledger accounts for every request.
 */
#ifndef STRESS_RACE_H
#define STRESS_RACE_H

#include <stdatomic.h>

#include "../selftests/support/selftest.h"

struct race {
	unsigned int requests_per_round;
	unsigned int requests_per_death;
	unsigned int requests_per_removal;
	/* See fail_outside_ioctls(). */
	unsigned int fault_percent;
};

/*
 * Runs rounds, reloading the module after each, for at least CMF_SECONDS and until
 * there were @connections established and @removals of a device.
 */
void run_race(const struct race *race, unsigned int connections, unsigned int removals);

/*
 * ledger.c: one round of the race, or a whole soak, in memory that all its processes share. It
 * has an entry for each request, where client and takers write what they did and saw.
 */

#define ACTORS		4
#define ACTOR_THREADS	2
/* Each process has a new ID, never 0, and is actor number ID % ACTORS. */
#define MAX_IDS	4096

/*
 * The first services are steady: actor 0, which is never killed, listens there
 * throughout, both to everything and to STEADY_GROUP. The others come and go.
 */
#define SERVICES	4
#define STEADY_SERVICES	2
#define STEADY_GROUP	0
#define GROUPS		3
#define RANKS		3
/* The soak's last group has no listener of its own. */
#define SOAK_GROUPS	7

/* How a process reaches the module */
enum path { PATH_LIBRARY, PATH_RUN_PORT, PATH_RUN_JOB, PATHS };
enum side { SIDE_CLIENT, SIDE_SERVER };

/* The private data of a request, and of its answer */
struct payload {
	uint8_t group;
	uint8_t rank;
	uint8_t noise[10];
	uint32_t serial;
};

/* What the client heard in answer to its request */
enum outcome {
	OUTCOME_NONE,
	OUTCOME_ACCEPTED,
	OUTCOME_REJECTED,
	OUTCOME_NO_LISTENER,
	/* A reject without a taker's payload */
	OUTCOME_GIVEN_UP,
	OUTCOME_TIMED_OUT,
	OUTCOME_FAILED,
	OUTCOMES,
};

struct entry {
	/* Set before the request is sent */
	struct payload payload;
	atomic_uint client_id;
	enum path client_path;
	unsigned int service;
	bool on_hotplug_device;
	bool has_timeout;
	/* The port within a job of "cmfilter run", or 0 */
	uint16_t job_port;
	/* The ledger's values at that time. The client's last event zeroes what has changed. */
	unsigned int device_life;
	unsigned int listener_id;

	/* Either side is about to withdraw, close or disconnect of its own accord. */
	atomic_bool on_purpose;

	/* The client */
	atomic_bool sent;
	atomic_uint outcome;
	atomic_bool confirming;
	atomic_bool established;
	atomic_uint last_events;
	atomic_bool closed;

	/* Takers. An intention is written first, since its author may die any moment. */
	atomic_uint taker_id;
	enum path taker_path;
	atomic_uint takes;
	atomic_bool accepting;
	atomic_bool rejecting;
	atomic_uint accepts;
	atomic_uint rejects;
};

struct ledger {
	unsigned int seed;
	unsigned int round;
	/* The kernel fails allocations, so calls may fail and messages get lost. */
	bool short_of_memory;
	/* Clients finish every handshake that they begin. */
	atomic_bool no_withdrawals;
	uint64_t services[SERVICES];
	/* The tenants' port, and a bit for each of its addresses that one of them has */
	uint64_t contended_service;
	atomic_uint claimed_addresses;
	struct cmf_address steady_address;
	/* If set, requests to the steady address come from this one. */
	struct cmf_address steady_source;
	struct cmf_address hotplug_address;
	uint32_t steady_device;
	atomic_uint hotplug_device;
	atomic_bool hotplug_device_present;

	atomic_bool steady_listeners_ready;
	atomic_uint actors_running;
	/* A bit for each actor whose requests have all ended */
	atomic_uint actors_drained;
	atomic_bool killed[MAX_IDS];
	atomic_uint deaths;
	atomic_uint forks;
	atomic_uint listens;
	atomic_uint removals;
	/* What the module counted on the steady services */
	atomic_uint module_takes;

	/*
	 * The soak's. The first two are 0 from before a removal or a kill until the replacement
	 * works, and then have a new value. The race leaves them 0, and so excuses more.
	 */
	atomic_uint device_life;
	atomic_uint listener_ids[SOAK_GROUPS];
	atomic_int pids[SOAK_GROUPS];
	atomic_uint last_id;
	uint16_t port;
	/* Requests may start up to this serial. */
	atomic_uint limit;

	atomic_uint established;
	unsigned int first_qp_num;
	atomic_uint next_serial;
	unsigned int size;
	struct entry entries[];
};

struct totals {
	unsigned int requests;
	unsigned int established;
	unsigned int by_client[PATHS];
	unsigned int by_taker[PATHS];
	unsigned int outcomes[OUTCOMES];
	/* Requests that got no taker's answer, and met a removal or their listener's death */
	unsigned int excused;
	unsigned int taken_again;
	unsigned int listens;
	unsigned int forks;
	unsigned int deaths;
	unsigned int removals;
};

extern struct ledger *ledger;
/* This process */
extern unsigned int actor_id;

/* Returns a descriptor, which another program can give to ledger_map(). */
int ledger_open(unsigned int size, unsigned int seed);
void ledger_map(int fd);
void ledger_close(void);
bool ledger_is_full(void);

uint32_t qp_num_of(const struct entry *entry, enum side side);
bool carries_payload(const void *data, const struct entry *entry);
/* The client, the server or both end a connection, and the other waits to be told. */
bool must_end(const struct entry *entry, enum side side);
bool listener_has_stayed(const struct entry *entry);

/* Returns the entry of the request that has this private data. */
struct entry *record_take(const void *data, enum path path);
void record_reply(struct entry *entry, const void *data);
void record_established(struct entry *entry);
/* @reason and @data are those of a reject; otherwise @reason is 0. */
void record_last_event(struct entry *entry, bool timed_out, unsigned int reason, const void *data);
/* One side has found an accepted connection ended. The soak requires a cause. */
void check_ending(const struct entry *entry);

/* Checks the requests from @first up to @end, and adds them to @totals. */
void ledger_audit_entries(unsigned int first, unsigned int end, struct totals *totals);
/* Checks a round whose processes have all ended, and adds it to @totals. */
void ledger_audit(struct totals *totals);

/* Check's assertions write to a file each time, which is too slow here. */
_Noreturn void violation(const struct entry *entry, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#define require(condition, entry, ...)			\
	do {						\
		if (!(condition))			\
			violation(entry, __VA_ARGS__);	\
	} while (0)

/*
 * actor.c: a process that is client and server at once. Its threads share all its
 * descriptors, so they also race on one listener or one connection.
 */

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
enum next_step { KEEP, CLOSE };

_Noreturn void run_actor(unsigned int id);
/* Passes a new connection to the actor's threads. */
void actor_adopt(const struct endpoint *endpoint);

/* request.c */
void close_endpoint(const struct endpoint *endpoint);
bool client_start(struct endpoint *endpoint);
void client_resolve(struct endpoint *endpoint, struct entry *entry);
enum next_step client_step(struct endpoint *endpoint);
void server_listen(struct endpoint *endpoint, unsigned int service, uint8_t group, bool to_group);
bool server_join_at_random(struct endpoint *endpoint);
void server_take(const struct endpoint *listener);
enum next_step server_step(struct endpoint *endpoint);
bool lacks_memory(int result);

#endif
