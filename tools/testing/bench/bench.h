/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the benchmark's programs share. Each prints its figures as "NAME VALUE"
 * lines, and ends with an error at the first thing that goes wrong.
 */
#ifndef BENCH_H
#define BENCH_H

#include <err.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* Each program reads those that apply to it. */
struct options {
	/* --address and --port; the port is that of listener 0 */
	struct sockaddr_in address;
	/* --far-address: where the odd listeners are, in the network namespace "far" */
	struct in_addr far_address;
	/* --count: how many connections */
	unsigned int count;
	/* --matches: how many look-ups to meter */
	unsigned int matches;
	/* --listeners: how many the server has */
	unsigned int listeners;
	/* --clients: how many source addresses stay connected, from FIRST_CLIENT on */
	unsigned int clients;
	/* --in-flight: how many connections a client or a rank keeps under way; 0 for all */
	unsigned int in_flight;
	/* --port-each: as rdma_cm needs it, with listener N on the port plus N */
	bool port_each;
	/* --queue-pairs: real ones, not made-up numbers */
	bool queue_pairs;
	/* The argument that is not an option, or "" */
	const char *mode;
};

extern struct options options;

/*
 * Four printable characters that stand for a listener. A request names the one it
 * is for, and the reply the one that answered. Listener 0 is "0000".
 */
struct name {
	char text[4];
};

/* 10.64.0.1 */
#define FIRST_CLIENT 0x0a400001

enum side { SIDE_CLIENT = 1, SIDE_SERVER };

void parse_options(int argc, char **argv);
bool mode_is(const char *mode);

struct name name_of(unsigned int listener);
unsigned int listener_for(unsigned int connection);
struct sockaddr_in address_of(unsigned int listener);
uint32_t made_up_qp_num(enum side side);
void start_made_up_qp_nums(uint32_t first);

void report(const char *name, double value);
void report_ready(void);
void *allocate(size_t count, size_t size);
void *allocate_shared(size_t size);
void fork_worker(void (*work)(unsigned int number), unsigned int number);

/* meter.c */
uint64_t now_ns(void);

/*
 * Reports the cost of a span, for each of its operations. With BENCH_ICOUNT set,
 * which says that a nanosecond is an instruction, that is all the machine executed,
 * deferred work included. Otherwise it is the nanoseconds that passed.
 */
void meter_start(const char *name);
void meter_stop(unsigned int operations);

/* The bytes of all slab objects in use. Whole slabs would count what an earlier run left free. */
double slab_memory(void);

/* Calls @add for listeners 1 and up, and reports the cost and kernel memory of one. */
void meter_listeners(void (*add)(unsigned int listener));

/* For calls that set errno */
#define must(call)						\
	({							\
		long result_ = (call);				\
								\
		if (result_ < 0)				\
			err(EXIT_FAILURE, "%s", #call);		\
		result_;					\
	})

/* For calls that return an object, or NULL and set errno */
#define must_get(call)						\
	({							\
		void *object_ = (call);				\
								\
		if (!object_)					\
			err(EXIT_FAILURE, "%s", #call);		\
		object_;					\
	})

/* For libcmfilter, which returns a negative errno */
#define must_cmf(call) checked_result((call), #call)
/* For libibverbs, which returns a positive one */
#define must_ibv(call) checked_result(-abs(call), #call)

int checked_result(int result, const char *call);

#endif /* BENCH_H */
