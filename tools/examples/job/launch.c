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

struct launcher {
	const char *rank;
	const char *size;
	const char *job;
	const char *step;
};

/* Innermost first: ranks of an mpirun under Slurm inherit Slurm's variables too. */
static const struct launcher launchers[] = {
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE", NULL },
	{ "PMI_RANK", "PMI_SIZE", "PMI_JOBID", NULL },
	{ "SLURM_PROCID", "SLURM_NTASKS", "SLURM_JOB_ID", "SLURM_STEP_ID" },
	{}
};

bool parse_number(const char *text, uint32_t *number)
{
	uint64_t value;

	if (cmf_parse_number(&value, text, UINT32_MAX))
		return false;
	*number = value;
	return true;
}

static uint32_t number_from(const char *variable)
{
	const char *text = getenv(variable);
	uint32_t number;

	if (!text || !parse_number(text, &number))
		errx(EXIT_FAILURE, "%s must be set to a number", variable);
	return number;
}

static const struct launcher *find_launcher(void)
{
	for (const struct launcher *launcher = launchers; launcher->rank; launcher++) {
		if (getenv(launcher->rank))
			return launcher;
	}
	errx(EXIT_FAILURE,
	     "no launcher found: use mpirun or srun, or set PMI_RANK, PMI_SIZE and PMI_JOBID");
}

/* FNV-1a, kept out of the top half, from which the module assigns job numbers. */
static uint32_t hash_name(const char *name)
{
	uint32_t hash = 2166136261U;

	for (; *name; name++)
		hash = (hash ^ (unsigned char)*name) * 16777619U;
	return hash & INT32_MAX;
}

/* A job's name is NUMBER, NUMBER.STEP or any other text. */
static void name_job(struct job *job, const char *name)
{
	char *step = need(job, strdup(name), "name the job");
	char *number = strsep(&step, ".");

	if (!parse_number(number, &job->number) || (step && !parse_number(step, &job->step)))
		job->number = hash_name(name);
	free(number);
}

/* @name, if not NULL, overrides the launcher's name for the job. */
void job_identify(struct job *job, const char *name)
{
	const struct launcher *launcher = find_launcher();

	job->rank = number_from(launcher->rank);
	job->size = number_from(launcher->size);
	if (job->rank >= job->size || job->size > JOB_MAX_SIZE)
		errx(EXIT_FAILURE, "%s must be below %s, and that at most %u",
		     launcher->rank, launcher->size, JOB_MAX_SIZE);

	if (launcher->step && getenv(launcher->step))
		job->step = number_from(launcher->step);
	if (!name)
		name = getenv(launcher->job);
	if (!name || !*name)
		errx(EXIT_FAILURE, "%s is not set: name the job with --job", launcher->job);
	name_job(job, name);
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
