/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The soak: users of the library and stock programs under "cmfilter run" connect to each other
 * as fast as they can, amid kills, lost messages and removals. It keeps the race's ledger.
 */
#ifndef STRESS_SOAK_H
#define STRESS_SOAK_H

#include "race.h"

struct soak {
	/* It runs until it has had at least these. */
	unsigned int connections;
	unsigned int removals;
	unsigned int requests_per_round;
	unsigned int requests_per_death;
	unsigned int lose_one_in;
	/*
	 * If set, losses begin at this request, and kills and withdrawals stop. That saves time:
	 * a server that misses a withdrawal repeats its reply for 70 s.
	 */
	unsigned int lossy_from;
};

void run_soak(const struct soak *soak);

/*
 * peer.c: what all peers do. Each is a client, and the listener of the group with its number.
 * Each path has two: the even one lives throughout, and the odd one is killed.
 */

#define PEERS		(2 * PATHS)
#define FIRST_JOB_PEER	(2 * PATH_RUN_JOB)
/* Services 0 and 1 are a port and a job, as in the race. This is the job of "run --job". */
#define STOCK_JOB	STEADY_SERVICES
#define TICK_MS		50

/* Returns in a new process, and again whenever that has been killed. */
void become_peer(unsigned int number);
void announce_listening(void);
/* Returns NULL while this peer has enough in flight, or must wait for the ledger's limit. */
struct entry *next_request(unsigned int in_flight);
uint16_t port_of(unsigned int group);

/* library_peer.c */
_Noreturn void run_library_peer(unsigned int number);

/* loss.c: gives the ledger its steady addresses and device, where messages can get lost */
void add_lossy_link(void);
void remove_lossy_link(void);
void lose_one_in(unsigned int count);
/* Since then. It is too low while messages await their answers. */
long messages_lost(void);

/* usage.c: what the kernel and the peers that live throughout hold */
struct usage {
	long slab_kb;
	long module_files;
	long rss_kb[PATHS];
	long descriptors[PATHS];
};

struct usage usage_now(void);
/* For when all requests have ended. It requires that the module has let go of them. */
struct usage usage_at_rest(void);
void require_no_growth(const struct usage *before, const struct usage *after);

/* A lost message can cost over a minute, and so can the one that follows it. */
#define END_LIMIT_MS	300000

#endif
