/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * One round of the race, in memory that all its processes share. It has an entry
 * for each request, where client and takers write what they did and saw.
 */
#ifndef STRESS_LEDGER_H
#define STRESS_LEDGER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <cmfilter.h>

#define ACTORS		4
#define ACTOR_THREADS	2
/* A life is one process of actor number life % ACTORS. No life has the number 0. */
#define MAX_LIVES	4096

/*
 * The first services are steady: actor 0, which is never killed, listens there
 * throughout, both to everything and to STEADY_GROUP. The others come and go.
 */
#define SERVICES	4
#define STEADY_SERVICES	2
#define STEADY_GROUP	0
#define GROUPS		3
#define RANKS		3

/* The private data of a request, and of its answer */
struct ticket {
	uint8_t group;
	uint8_t rank;
	uint8_t noise[10];
	uint32_t serial;
};

/* What the client heard in answer to its request */
enum verdict {
	VERDICT_NONE,
	VERDICT_ACCEPTED,
	VERDICT_REJECTED,
	VERDICT_NO_LISTENER,
	/* A reject without a taker's ticket */
	VERDICT_GIVEN_UP,
	VERDICT_TIMED_OUT,
	VERDICT_FAILED,
	VERDICTS,
};

struct entry {
	/* Set before the request is sent */
	struct ticket ticket;
	unsigned int client_life;
	unsigned int service;
	bool on_passing_device;
	bool impatient;

	/* The client */
	atomic_bool sent;
	atomic_uint verdict;
	atomic_bool confirming;
	atomic_bool established;
	atomic_uint last_events;
	atomic_bool closed;

	/* Takers. An intention is written first, since its author may die any moment. */
	atomic_uint taker_life;
	atomic_uint takes;
	atomic_bool accepting;
	atomic_bool rejecting;
	atomic_uint accepts;
	atomic_uint rejects;
};

struct ledger {
	unsigned int round;
	/* The kernel fails allocations, so calls may fail and messages get lost. */
	bool short_of_memory;
	uint64_t services[SERVICES];
	struct cmf_address steady_address;
	struct cmf_address passing_address;
	uint32_t steady_device;
	atomic_uint passing_device;
	atomic_bool passing_device_present;

	atomic_bool steady_listeners_ready;
	atomic_uint actors_running;
	/* A bit for each actor whose requests have all ended */
	atomic_uint actors_drained;
	atomic_bool doomed[MAX_LIVES];
	atomic_uint deaths;
	atomic_uint forks;
	atomic_uint listens;
	atomic_uint removals;
	/* What the module counted on the steady services */
	atomic_uint module_takes;

	unsigned int first_qp_num;
	atomic_uint next_serial;
	unsigned int size;
	struct entry entries[];
};

struct totals {
	unsigned int requests;
	unsigned int established;
	unsigned int verdicts[VERDICTS];
	unsigned int taken_again;
	unsigned int listens;
	unsigned int forks;
	unsigned int deaths;
	unsigned int removals;
};

extern struct ledger *ledger;

void ledger_open(unsigned int size);
void ledger_close(void);
bool ledger_is_full(void);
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

#endif
