// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a launcher tells a process about its job. */
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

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
};

/* Without a rank, as in the shell of an allocation, a job is enough. */
static const struct launcher *find_launcher(void)
{
	const struct launcher *with_job = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++) {
		if (getenv(launchers[i].rank))
			return &launchers[i];
		if (!with_job && getenv(launchers[i].job))
			with_job = &launchers[i];
	}
	return with_job;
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
static int read_variable(uint32_t *number, const char *variable, char *error)
{
	const char *text = variable ? getenv(variable) : NULL;

	if (!text || read_number(number, span_of(text)))
		return 0;
	snprintf(error, CMF_ERROR_SIZE, "%s must be set to a number", variable);
	return -EINVAL;
}

/* FNV-1a, kept out of the top half, from which the module assigns job numbers. */
static uint32_t hash_name(const char *name)
{
	uint32_t hash = 2166136261U;

	for (; *name; name++)
		hash = (hash ^ (unsigned char)*name) * 16777619U;
	return hash & INT32_MAX;
}

static void name_job(struct cmf_launch *launch, const char *name)
{
	struct span step = span_of(name), number;
	bool has_step = span_cut(&step, '.', &number);

	if (!read_number(&launch->job, number) || (has_step && !read_number(&launch->step, step)))
		launch->job = hash_name(name);
}

/**
 * cmf_read_launch() - learn a process's job, step and rank from its launcher
 * @launch: gets them. What the launcher leaves unsaid is 0.
 * @name: NULL, or the job's name in place of the launcher's
 * @error: gets the cause of a failure, as a line without its end
 *
 * It knows the variables of Open MPI, of PMI launchers and of Slurm, in that order.
 * A name is NUMBER or NUMBER.STEP. Any other is hashed to 31 bits.
 *
 * Return: 0, -ENOENT if nothing names the job, or -EINVAL for a bad variable.
 */
int cmf_read_launch(struct cmf_launch *launch, const char *name, char error[CMF_ERROR_SIZE])
{
	const struct launcher *launcher = find_launcher();

	*launch = (struct cmf_launch){};
	if (launcher && (read_variable(&launch->rank, launcher->rank, error) ||
			 read_variable(&launch->size, launcher->size, error) ||
			 read_variable(&launch->step, launcher->step, error)))
		return -EINVAL;

	if (launcher && !name)
		name = getenv(launcher->job);
	if (name && *name) {
		name_job(launch, name);
		return 0;
	}
	if (launcher)
		snprintf(error, CMF_ERROR_SIZE, "%s is not set: name the job with --job",
			 launcher->job);
	else
		snprintf(error, CMF_ERROR_SIZE, "no launcher found: use mpirun or srun, or %s",
			 "name the job with --job");
	return -ENOENT;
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
	return cmf_job_service(step ? hash_name(name) : job);
}
