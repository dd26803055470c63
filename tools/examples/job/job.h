/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a rank knows when it starts, and how it reports. */
#ifndef JOB_H
#define JOB_H

#include <stdbool.h>
#include <stdint.h>
#include <stdnoreturn.h>

#include <cmfilter.h>

#define JOB_MAX_SIZE CMF_MAX_FILTERS

struct job {
	uint32_t number;		/* the service ID is cmf_job_service(number) */
	uint32_t step;			/* one launch of many within the job */
	uint32_t rank;
	uint32_t size;
	struct cmf_address *addresses;	/* each rank's host */
	uint32_t timeout_ms;		/* how long a peer may stay away */
	int epoll;			/* see loop.h */
	bool ring;			/* link to two neighbours, not to everybody */
	bool verbose;
};

/* launch.c */
void job_identify(struct job *job, const char *name);
void job_place_ranks(struct job *job, const char *hosts);
void job_reserve_descriptors(const struct job *job, unsigned int count);
bool parse_number(const char *text, uint32_t *number);

/* report.c. A rank just exits when it fails: the module tells its peers. */
#define PRINTF_LIKE __attribute__((format(printf, 2, 3)))

PRINTF_LIKE void say(const struct job *job, const char *format, ...);
PRINTF_LIKE noreturn void fail(const struct job *job, const char *format, ...);
void check(const struct job *job, int error, const char *action);
void *need(const struct job *job, void *object, const char *action);

#endif /* JOB_H */
