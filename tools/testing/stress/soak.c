// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Runs the soak: starts and kills the peers, removes a device, and reports. A round is checked
 * once its last request has ended, which may take minutes, so the next ones go on meanwhile.
 */
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "../selftests/limits/meters.h"
#include "soak.h"

/* How far the peers may get between two ticks */
#define LOOKAHEAD 200

static const struct soak *soak;
static struct rxe_device device;
static struct totals totals;
static pid_t remover;
static bool lossy;
static int64_t start_ms;
/* Serials: the first that has no noise yet, has not ended, and has not been checked */
static unsigned int planned, ended, audited;
static unsigned int next_death, next_removal;

static void start_peer(unsigned int number, int ledger_fd)
{
	char options[64], command[256];

	if (fork_child())
		return;
	if (number / 2 == PATH_LIBRARY)
		run_library_peer(number);
	if (number / 2 == PATH_RUN_PORT)
		sprintf(options, "--port %u --match 0:u8=%u", ledger->port, number);
	else
		sprintf(options, "--job %u", (uint32_t)ledger->services[STOCK_JOB]);
	sprintf(command, "exec cmfilter run %s -- \"$CMF_BUILD/selftests/soak_stock_peer\" %d %u",
		options, ledger_fd, number);
	execl("/bin/sh", "sh", "-c", command, NULL);
	_exit(EXIT_FAILURE);
}

static void report(const char *when, const struct usage *usage)
{
	FILE *files[] = { stdout, fopen(path_in(getenv("VM_RESULTS"), "soak.log"), "ae") };
	long lost = lossy ? messages_lost() : 0;

	ck_assert_ptr_nonnull(files[1]);
	for (FILE **file = files; file < files + ARRAY_SIZE(files); file++) {
		fprintf(*file, "# %s: seed=%u rounds=%u seconds=%d requests=%u connections=%u ",
			when, ledger->seed, ledger->round, (int)((now_ms() - start_ms) / 1000),
			totals.requests, totals.established);
		fprintf(*file, "by_client=%u/%u/%u by_server=%u/%u/%u rejected=%u excused=%u ",
			totals.by_client[0], totals.by_client[1], totals.by_client[2],
			totals.by_taker[0], totals.by_taker[1], totals.by_taker[2],
			totals.outcomes[OUTCOME_REJECTED], totals.excused);
		fprintf(*file, "kills=%u removals=%u lost=%ld slab_kb=%ld module_files=%ld ",
			ledger->deaths, ledger->removals, lost, usage->slab_kb,
			usage->module_files);
		fprintf(*file, "rss_kb=%ld/%ld/%ld descriptors=%ld/%ld/%ld\n",
			usage->rss_kb[0], usage->rss_kb[1], usage->rss_kb[2],
			usage->descriptors[0], usage->descriptors[1], usage->descriptors[2]);
	}
	ck_assert_int_eq(fclose(files[1]), 0);
}

static bool has_ended(const struct entry *entry)
{
	unsigned int taker = entry->taker_id;

	return (entry->closed || ledger->killed[entry->client_id]) &&
	       (!taker || ledger->killed[taker]);
}

static void check_ended_rounds(void)
{
	static int64_t moved_ms;
	struct usage usage;

	for (; ended < ledger->limit && has_ended(&ledger->entries[ended]); ended++)
		moved_ms = now_ms();
	if (!moved_ms || ended == ledger->limit)
		moved_ms = now_ms();
	require(now_ms() - moved_ms < END_LIMIT_MS, &ledger->entries[ended], "does not end");

	while (ended - audited >= soak->requests_per_round) {
		ledger_audit_entries(audited, audited + soak->requests_per_round, &totals);
		audited += soak->requests_per_round;
		ledger->round++;
		usage = usage_now();
		report("round", &usage);
	}
}

static void tick(void)
{
	int status;
	pid_t child = waitpid(-1, &status, WNOHANG);

	/* It has printed what was wrong. */
	require(!child || (child == remover && !status), NULL, "a process of the soak has failed");
	if (child)
		remover = 0;
	check_ended_rounds();
	usleep(TICK_MS * 1000);
}

static void kill_a_peer(void)
{
	unsigned int number = 2 * random_below(PATHS) + 1;
	unsigned int id = atomic_exchange(&ledger->listener_ids[number], 0);

	/* It is still being replaced. */
	if (!id)
		return;
	ledger->killed[id] = true;
	ledger->deaths++;
	ck_assert_int_eq(kill(ledger->pids[number], SIGKILL), 0);
	next_death += random_below(2 * soak->requests_per_death);
}

/*
 * ib_core destroys a port's QP1 without waiting for a receive handler that has begun. If that was
 * preempted, it posts to the dead queue pair, and rxe_post_recv() warns. It runs in an unbound
 * worker of high priority, so those are made real-time during a removal.
 */
static void schedule_receivers(int policy)
{
	struct sched_param param = { .sched_priority = policy == SCHED_FIFO };
	glob_t tasks;

	ck_assert_int_eq(glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &tasks), 0);
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		pid_t pid = strtol(tasks.gl_pathv[i] + strlen("/proc/"), NULL, 10);
		char name[] = "kworker/u";
		int fd;

		if (getpriority(PRIO_PROCESS, pid) != PRIO_MIN)
			continue;
		fd = open(path_in(tasks.gl_pathv[i], "comm"), O_RDONLY);
		if (fd < 0)
			continue;
		if (read(fd, name, strlen(name)) > 0 && !strcmp(name, "kworker/u"))
			sched_setscheduler(pid, policy, &param);
		close(fd);
	}
	globfree(&tasks);
}

static _Noreturn void remove_and_restore_device(void)
{
	schedule_receivers(SCHED_FIFO);
	ledger->device_life = 0;
	unplug_device(&device);
	schedule_receivers(SCHED_OTHER);
	ledger->hotplug_device_present = false;
	replug_device(&device);
	wait_for_gid(&device, device.address, true);
	ledger->device_life = ++ledger->removals + 1;
	ledger->hotplug_device_present = true;
	_exit(EXIT_SUCCESS);
}

static void plan_round(void)
{
	start_random(planned / soak->requests_per_round);
	for (unsigned int i = 0; i < soak->requests_per_round; i++, planned++) {
		struct payload *payload = &ledger->entries[planned].payload;

		require(planned < ledger->size, NULL, "too few requests lead to a connection");
		payload->serial = planned;
		random_bytes(payload->noise, sizeof(payload->noise));
	}
}

/* Faults are spaced in requests, so that a slow machine sees the same mixture. */
static void disturb(void)
{
	unsigned int serial = ledger->next_serial;
	/* About nine requests in ten lead to a connection. */
	unsigned int spacing = soak->connections / 10 * 11 / soak->removals + 1;

	if (!lossy && serial >= soak->lossy_from) {
		ledger->no_withdrawals = soak->lossy_from;
		lose_one_in(soak->lose_one_in);
		lossy = true;
	}
	if (serial >= next_death && !ledger->no_withdrawals)
		kill_a_peer();
	if (serial >= next_removal && !remover) {
		next_removal += spacing;
		remover = fork_child();
		if (!remover)
			remove_and_restore_device();
	}

	while (planned < serial + LOOKAHEAD)
		plan_round();
	/* The requests wait for a removal that is behind. */
	ledger->limit = MIN(serial + LOOKAHEAD, next_removal + spacing / 2);
}

static bool all_listen(void)
{
	for (unsigned int number = 0; number < PEERS; number++)
		if (!ledger->listener_ids[number])
			return false;
	return true;
}

static struct usage run_until(unsigned int connections, unsigned int removals)
{
	struct usage usage;

	while (ledger->established < connections || ledger->removals < removals) {
		disturb();
		tick();
	}
	while (ended < ledger->limit || remover)
		tick();
	wait_until(all_listen());
	usage = usage_at_rest();
	tick();
	ledger_audit_entries(audited, ended, &totals);
	audited = ended;
	return usage;
}

static void set_up(void)
{
	unsigned int size = 2 * (soak->connections + soak->requests_per_round + soak->removals);
	int ledger_fd = ledger_open(size, run_seed());

	add_lossy_link();
	device = plug_device();
	wait_for_gid(&device, device.address, true);
	ledger->hotplug_address = parse_address(device.address);
	ledger->hotplug_device_present = true;
	ledger->device_life = 1;
	ledger->port = unique_port();
	ledger->services[0] = cmf_port_service(ledger->port);
	ledger->services[1] = unique_job_service();
	ledger->services[STOCK_JOB] = unique_job_service();

	for (unsigned int number = 0; number < PEERS; number++)
		start_peer(number, ledger_fd);
	wait_until(all_listen());
	/* Otherwise the peers leave a removal so little time that they mostly wait for it. */
	ck_assert_int_eq(setpriority(PRIO_PROCESS, 0, PRIO_MIN), 0);
	next_removal = soak->connections / soak->removals / 20;
	start_ms = now_ms();
}

void run_soak(const struct soak *settings)
{
	struct usage early, late;

	soak = settings;
	set_up();
	early = run_until(soak->connections / 10, MAX(soak->removals / 10, 1));
	report("at rest after a tenth", &early);
	late = run_until(soak->connections, soak->removals);

	totals = (struct totals) {};
	for (unsigned int service = 0; service < STEADY_SERVICES; service++)
		ledger->module_takes += service_info(ledger->services[service]).taken;
	ledger_audit(&totals);
	report("total, at rest", &late);
	require_no_growth(&early, &late);

	for (unsigned int path = 0; path < PATHS; path++)
		ck_assert(totals.by_client[path] && totals.by_taker[path]);
	ck_assert_int_gt(messages_lost(), 0);
}
