// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The rules that "cmfilter run" has put in the environment. */
#include <pthread.h>

#include "preload.h"

static struct rule *rules;
static size_t rule_count;
static struct job_rule job;

static int add_rule(const char *assignment)
{
	struct rule *grown;

	if (job_rule_is_variable(assignment))
		return job_rule_import(&job, assignment);
	grown = reallocarray(rules, rule_count + 1, sizeof(*rules));
	if (!grown)
		return -ENOMEM;
	rules = grown;
	return rule_import(&rules[rule_count++], assignment);
}

static void read_environment(void)
{
	for (char **entry = environ; entry && *entry; entry++) {
		int ret = rule_is_variable(*entry) ? add_rule(*entry) : 0;

		/* Going on would let the program listen without its filter. */
		if (ret == -EPROTONOSUPPORT)
			tell_user("another version of 'cmfilter run' set %.*s; %s",
				  (int)strcspn(*entry, "="), *entry,
				  "start the program again with this one");
		else if (ret)
			tell_user("bad CMFILTER_RUN_ variable (%s); let 'cmfilter run' set it",
				  strerror(-ret));
		if (ret)
			_exit(EXIT_FAILURE);
	}
}

bool settings_active(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_environment);
	return rule_count || settings_job();
}

/* Daemons clear their environment, or write their title over it. */
static void __attribute__((constructor)) read_early(void)
{
	settings_active();
}

const struct rule *settings_find(uint16_t port)
{
	for (size_t i = 0; i < rule_count; i++) {
		if (rules[i].port == port)
			return &rules[i];
	}
	return NULL;
}

const struct rule *settings_pinned(void)
{
	for (size_t i = 0; i < rule_count; i++) {
		if (rules[i].pinned)
			return &rules[i];
	}
	return NULL;
}

const struct job_rule *settings_job(void)
{
	return job.service_id ? &job : NULL;
}

/* A port with a rule of its own is the host's too. */
bool settings_host_port(uint16_t port)
{
	for (size_t i = 0; i < MAX_HOST_RANGES && job.host_ports.ranges[i].first; i++) {
		if (port >= job.host_ports.ranges[i].first && port <= job.host_ports.ranges[i].last)
			return true;
	}
	return settings_find(port);
}

/*
 * Tells "cmfilter run" that the job has made a connection. On the job's other hosts nobody
 * has that address, which does no harm.
 */
void settings_report_use(void)
{
	static atomic_flag reported = ATOMIC_FLAG_INIT;
	struct sockaddr_un address = job_report_address(&job);
	int fd;

	if (!job.report_to || atomic_flag_test_and_set(&reported))
		return;
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return;
	sendto(fd, "", 1, 0, (struct sockaddr *)&address, sizeof(address));
	libc(close)(fd);
}
