// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a launcher tells a process about its job. */
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

#define NAME_SIZE		512
/* Above it, or below 0, are Slurm's names for a batch script, salloc's shell and the like. */
#define SLURM_MAX_NORMAL_STEP	0xfffffff0

/* Innermost first: ranks of an mpirun under Slurm inherit Slurm's variables too. */
enum { OPEN_MPI, FLUX, PMI, PMI_BY_PORT, PMIX, SLURM, NO_LAUNCHER };

/* The names of the variables. A namespace tells one launch from another. */
static const struct {
	const char *rank;
	const char *size;
	const char *namespace;
} launchers[NO_LAUNCHER + 1] = {
	[OPEN_MPI] = { "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE" },
	[FLUX] = { "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_JOB_ID" },
	[PMI] = { "PMI_RANK", "PMI_SIZE", "PMI_JOBID" },
	[PMI_BY_PORT] = { "PMI_ID", NULL, NULL },
	[PMIX] = { "PMIX_RANK", NULL, "PMIX_NAMESPACE" },
	[SLURM] = { "SLURM_PROCID", "SLURM_NTASKS", NULL },
};

/* NULL also for an empty one */
static const char *variable(const char *name)
{
	const char *text = name ? getenv(name) : NULL;

	return text && *text ? text : NULL;
}

static bool under_hydra(void)
{
	return variable("MPI_LOCALRANKID");
}

static int find_launcher(void)
{
	const char *pmix = variable("PMIX_NAMESPACE") ?: "";
	bool pmix_is_slurms = !strncmp(pmix, "slurm.pmix.", strlen("slurm.pmix.")) &&
			      variable(launchers[SLURM].rank);
	int launcher;

	for (launcher = 0; launcher < NO_LAUNCHER; launcher++) {
		/* Flux has only started Hydra's proxy; srun has more to tell than its PMIx. */
		if ((launcher == FLUX && under_hydra()) || (launcher == PMIX && pmix_is_slurms))
			continue;
		if (variable(launchers[launcher].rank))
			break;
	}
	return launcher;
}

static bool read_number(uint32_t *number, struct span text)
{
	uint64_t value;

	if (cmf_span_to_number(&value, text, UINT32_MAX))
		return false;
	*number = value;
	return true;
}

/* Leaves @number alone if there is no such variable. */
static int read_variable(uint32_t *number, const char *name, char *error)
{
	const char *text = variable(name);

	if (!text || read_number(number, span_of(text)))
		return 0;
	snprintf(error, CMF_ERROR_SIZE, "%s must be set to a number", name);
	return -EINVAL;
}

static int read_slurm_step(uint32_t *step, char *error)
{
	const char *text = variable("SLURM_STEP_ID") ?: "";
	int ret = *text == '-' ? 0 : read_variable(step, "SLURM_STEP_ID", error);

	if (*step > SLURM_MAX_NORMAL_STEP)
		*step = 0;
	return ret;
}

/* Writes an empty @name outside a scheduler's job. */
static void read_scheduler_job(char name[NAME_SIZE])
{
	const char *job = variable("FLUX_ENCLOSING_ID") ?: variable("SLURM_JOB_ID");
	const char *pbs = variable("PBS_JOBID"), *lsf = variable("LSB_JOBID");
	const char *index = variable("LSB_JOBINDEX") ?: "0";

	/* PBS says 123.server, or 123[4].server in an array. LSF has the index apart. */
	if (!job && pbs)
		snprintf(name, NAME_SIZE, "%.*s", (int)strcspn(pbs, "."), pbs);
	else if (!job && lsf && strcmp(index, "0") != 0)
		snprintf(name, NAME_SIZE, "%s[%s]", lsf, index);
	else
		snprintf(name, NAME_SIZE, "%s", job ?: lsf ?: "");
}

/*
 * Hydra exports no name for a launch, and kills a job whose process asks through PMI and
 * then does not finalize. But each of its proxies, the peer of PMI_FD, has the address of
 * the one mpiexec as an argument.
 */
static const char *read_hydra_address(char address[NAME_SIZE])
{
	socklen_t len = sizeof(struct ucred);
	char path[64], *word = NULL;
	bool is_next = false;
	struct ucred proxy;
	size_t size = 0;
	FILE *arguments;
	uint32_t fd;

	if (!read_number(&fd, span_of(variable("PMI_FD") ?: "")) ||
	    getsockopt((int)fd, SOL_SOCKET, SO_PEERCRED, &proxy, &len))
		return NULL;
	snprintf(path, sizeof(path), "/proc/%d/cmdline", proxy.pid);
	arguments = fopen(path, "re");
	if (!arguments)
		return NULL;

	*address = '\0';
	while (!*address && getdelim(&word, &size, '\0', arguments) > 0) {
		if (is_next)
			snprintf(address, NAME_SIZE, "%s", word);
		is_next = !strcmp(word, "--control-port");
	}
	free(word);
	fclose(arguments);
	return *address ? address : NULL;
}

/* Every rank of a launch must find the same name, and no other launch that runs at the time. */
static void read_job_name(char name[2 * NAME_SIZE], int launcher)
{
	const char *namespace = variable(launchers[launcher].namespace);
	const char *key = variable("OMPI_MCA_orte_precondition_transports");
	char job[NAME_SIZE], address[NAME_SIZE];

	read_scheduler_job(job);
	if (launcher == NO_LAUNCHER)
		namespace = variable("PMIX_NAMESPACE") ?: variable("PMI_JOBID");

	if (launcher == PMI && under_hydra() && (!namespace || variable("SLURM_JOB_ID"))) {
		/* A PMI_JOBID here is that of the step that started this host's proxy. */
		namespace = read_hydra_address(address);
	} else if (namespace && namespace == variable("PMI_JOBID")) {
		/* It is whole: srun sets it to JOB.STEP. */
		*job = '\0';
	} else if (launcher == OPEN_MPI && namespace && (key || strchr(namespace, '@'))) {
		/*
		 * Ranks that Open MPI starts by ssh do not see the scheduler's job, so avoid it.
		 * Version 4 has a random key for each launch, and 5 names it HOST-PID@NUMBER.
		 */
		snprintf(job, sizeof(job), "%s", key ?: "");
	}
	snprintf(name, 2UL * NAME_SIZE, "%s%s%s", job, *job && namespace ? "/" : "",
		 namespace ?: "");
}

/* FNV-1a, kept out of the top half, from which the module assigns job numbers. */
static uint32_t hash_name(struct span name)
{
	uint32_t hash = 2166136261U;

	for (; span_len(name); name.start++)
		hash = (hash ^ (unsigned char)*name.start) * 16777619U;
	return hash & INT32_MAX;
}

/**
 * cmf_read_launch() - learn a process's job, step and rank from its launcher
 * @launch: gets them. What the launcher leaves unsaid is 0.
 * @name: NULL, or the job's name in place of the launcher's
 * @error: gets the cause of a failure, as a line without its end
 *
 * The rank and size are those of Open MPI, Flux, a PMI launcher such as MPICH's Hydra,
 * PMIx or Slurm, in that order. The step is Slurm's only if Slurm gave the rank.
 *
 * The job is that of Flux, Slurm, PBS or LSF. If the launcher has a name for this launch
 * too, it is a hash of both, and outside a scheduler that name alone.
 * A name is NUMBER or NUMBER.STEP. Any other is hashed to 31 bits.
 *
 * Return: 0, -ENOENT if nothing names the job, or -EINVAL for a bad variable.
 */
int cmf_read_launch(struct cmf_launch *launch, const char *name, char error[CMF_ERROR_SIZE])
{
	int launcher = find_launcher();
	struct span whole, job, step;
	char found[2 * NAME_SIZE];
	bool has_step;

	*launch = (struct cmf_launch){};
	if (read_variable(&launch->rank, launchers[launcher].rank, error) ||
	    read_variable(&launch->size, launchers[launcher].size, error) ||
	    (launcher == SLURM && read_slurm_step(&launch->step, error)))
		return -EINVAL;

	if (!name)
		read_job_name(found, launcher);
	whole = cmf_span_trim(span_of(name ?: found));
	if (!span_len(whole)) {
		snprintf(error, CMF_ERROR_SIZE, "%s name the job with --job",
			 launcher == NO_LAUNCHER ? "no launcher found: use mpirun or srun, or" :
						   "the launcher gives a rank but no job:");
		return -ENOENT;
	}

	step = whole;
	has_step = span_cut(&step, '.', &job);
	if (!read_number(&launch->job, job) || (has_step && !read_number(&launch->step, step)))
		launch->job = hash_name(whole);
	return 0;
}

/**
 * cmf_step_service() - the service ID of one step of a job
 * @job: the job's number
 * @step: the step's
 *
 * For a program whose filters do not tell steps apart.
 *
 * Return: that of @job for step 0, and otherwise that of a job whose number is a hash.
 */
uint64_t cmf_step_service(uint32_t job, uint32_t step)
{
	char name[sizeof("4294967295.4294967295")];

	snprintf(name, sizeof(name), "%u.%u", job, step);
	return cmf_job_service(step ? hash_name(span_of(name)) : job);
}
