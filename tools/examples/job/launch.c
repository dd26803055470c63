// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* All that a rank needs from its launcher: who it is, and where the others run. */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "job.h"

bool parse_number(const char *text, uint32_t *number)
{
	uint64_t value;

	if (cmf_parse_number(&value, text, UINT32_MAX))
		return false;
	*number = value;
	return true;
}

/* @name, if not NULL, overrides the launcher's name for the job. */
void job_identify(struct job *job, const char *name)
{
	char error[CMF_ERROR_SIZE];
	struct cmf_launch launch;

	if (cmf_read_launch(&launch, name, error))
		errx(EXIT_FAILURE, "%s", error);
	if (!launch.size)
		errx(EXIT_FAILURE, "no launcher found: use mpirun or srun, or set %s",
		     "PMI_RANK, PMI_SIZE and PMI_JOBID");
	if (launch.rank >= launch.size || launch.size > JOB_MAX_SIZE)
		errx(EXIT_FAILURE,
		     "the launcher's rank must be below its size, and that at most %u",
		     JOB_MAX_SIZE);

	job->number = launch.job;
	job->step = launch.step;
	job->rank = launch.rank;
	job->size = launch.size;
}

/*
 * All ranks must choose the same address for a host, and the resolver's order of families
 * differs from one host to the next. IPv4 comes first, since the broadcast needs it.
 */
static struct cmf_address address_of(const struct job *job, const char *host)
{
	struct cmf_address addresses[16];
	int count = cmf_lookup_addresses(addresses, sizeof(addresses) / sizeof(*addresses), host);

	if (count < 0)
		fail(job, "cannot look up host '%s': check --hosts", host);
	for (int i = 0; i < count; i++) {
		if (addresses[i].family == AF_INET)
			return addresses[i];
	}
	return addresses[0];
}

/* Gives the next ranks, from @first, to one HOST or HOST=COUNT. Returns the rank after. */
static uint32_t place_block(struct job *job, char *entry, uint32_t first, uint32_t count)
{
	struct cmf_address address = address_of(job, strsep(&entry, "="));

	if (entry && !parse_number(entry, &count))
		fail(job, "--hosts takes HOST or HOST=COUNT, with commas between");

	for (; count && first < job->size; count--)
		job->addresses[first++] = address;
	return first;
}

/* Ranks fill the hosts in order. With @hosts NULL, they all run on this one. */
void job_place_ranks(struct job *job, const char *hosts)
{
	char this_host[HOST_NAME_MAX + 1] = "";
	uint32_t hosts_left = 1, placed = 0;
	char *list, *rest;

	if (!hosts) {
		gethostname(this_host, sizeof(this_host) - 1);
		hosts = this_host;
	}
	for (const char *c = hosts; *c; c++)
		hosts_left += *c == ',';

	job->addresses = need(job, calloc(job->size, sizeof(*job->addresses)), "list the hosts");
	list = need(job, strdup(hosts), "list the hosts");
	for (rest = list; hosts_left; hosts_left--) {
		uint32_t even_share = (job->size - placed + hosts_left - 1) / hosts_left;

		placed = place_block(job, strsep(&rest, ","), placed, even_share);
	}
	free(list);

	if (placed < job->size)
		fail(job, "--hosts has room for %u of %u ranks", placed, job->size);
}

/* Each connection is a descriptor, and the usual soft limit is only 1,024. */
void job_reserve_descriptors(const struct job *job, unsigned int count)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		check(job, errno, "read the descriptor limit");
	if (limit.rlim_max < count)
		fail(job, "needs %u descriptors, but the hard limit is %llu: raise 'ulimit -Hn'",
		     count, (unsigned long long)limit.rlim_max);

	/* All of it, because the launcher may have left descriptors of its own open. */
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		check(job, errno, "raise the descriptor limit");
}
