// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Runs the rounds: starts and kills the actors, removes a device, and plays the operator. */
#include <signal.h>
#include <sys/wait.h>

#include "faults.h"
#include "race.h"

#define WATCH_US	50000
#define REST_US		20000
#define MAX_DELAY_MS	50
#define FIRST_TENANT	1000

struct actor {
	pid_t pid;
	unsigned int id;
};

static struct actor actors[ACTORS];

static void start_actor(struct actor *actor)
{
	actor->id += ACTORS;
	ck_assert_uint_lt(actor->id, MAX_IDS);
	actor->pid = fork_child();
	if (!actor->pid)
		run_actor(actor->id);
}

static void start_actors(void)
{
	ledger->actors_running = ACTORS;
	for (unsigned int i = 0; i < ACTORS; i++) {
		actors[i].id = i;
		start_actor(&actors[i]);
		wait_until(ledger->steady_listeners_ready);
	}
}

/* The actor has printed what was wrong. */
static void check_status(int status, int expected)
{
	if (status != expected)
		ck_abort_msg("a process of the race ended with status %#x; the seed is %u",
			     status, run_seed());
}

/* Near a round's end, an actor may have told the others that it has finished. */
static void kill_and_replace(struct actor *actor)
{
	int status;

	kill(actor->pid, SIGSTOP);
	waitpid(actor->pid, &status, WUNTRACED);
	if (!WIFSTOPPED(status)) {
		check_status(status, 0);
		actor->pid = 0;
	} else if (ledger_is_full()) {
		kill(actor->pid, SIGCONT);
	} else {
		ledger->killed[actor->id] = true;
		ledger->deaths++;
		kill_child(actor->pid);
		start_actor(actor);
	}
}

/* Returns true while one of them runs. */
static bool watch_actors(void)
{
	bool running = false;
	int status;

	for (struct actor *actor = actors; actor < &actors[ACTORS]; actor++) {
		if (actor->pid && waitpid(actor->pid, &status, WNOHANG) > 0) {
			check_status(status, 0);
			actor->pid = 0;
		}
		running |= actor->pid;
	}
	return running;
}

/* Counted in requests, so that a slow machine sees the same mixture. */
static unsigned int random_moment(unsigned int mean_requests)
{
	return ledger->next_serial + random_below(2 * mean_requests);
}

static void supervise_actors(const struct race *race)
{
	unsigned int next_death = random_moment(race->requests_per_death);

	while (watch_actors()) {
		if (!ledger_is_full() && ledger->next_serial >= next_death) {
			kill_and_replace(&actors[1 + random_below(ACTORS - 1)]);
			next_death = random_moment(race->requests_per_death);
		}
		usleep(WATCH_US);
	}
}

static _Noreturn void remove_device_repeatedly(const struct race *race, struct rxe_device device)
{
	/* Otherwise the actors leave it so little time that a round has hardly a removal. */
	ck_assert_int_eq(setpriority(PRIO_PROCESS, 0, PRIO_MIN), 0);
	for (;;) {
		unsigned int moment = random_moment(race->requests_per_removal);

		while (ledger->next_serial < moment && !ledger_is_full())
			usleep(WATCH_US);
		if (ledger_is_full())
			_exit(EXIT_SUCCESS);

		unplug_device(&device);
		ledger->hotplug_device_present = false;
		ledger->removals++;
		replug_device(&device);
		ledger->hotplug_device = device.index;
		ledger->hotplug_device_present = true;
	}
}

static void pause_briefly(int module, uint64_t service)
{
	struct cmf_cursor cursor = { .position = random_below(8) };
	unsigned int how = one_in(2) ? CMF_PAUSE_DRAIN : 0;
	struct cmf_member_info member;
	int result;

	if (cmf_list_members(module, service, &cursor, &member, 1) != 1)
		return;
	result = cmf_pause(module, service, member.member, member.queue, how);
	require(!result || result == -ENOENT || (how && result == -EINVAL), NULL,
		"cannot pause: %d", result);
	usleep(random_below(REST_US));
	result = cmf_pause(module, service, member.member, member.queue, how | CMF_PAUSE_RESUME);
	require(!result || result == -ENOENT || (how && result == -EINVAL), NULL,
		"cannot resume: %d", result);
}

/* The rules refuse nobody, but count every client. */
static void change_rules(uint64_t service)
{
	struct cmf_prefix prefixes[] = {
		{ .family = AF_INET }, { .family = CMF_FAMILY_GID },
		{ .family = AF_INET6, .deny = 1 },
	};
	struct cmf_guard_args args = { .service_id = service };
	int guard;

	if (one_in(4)) {
		args.flags = CMF_GUARD_LIFT;
	} else {
		args.prefixes = (uintptr_t)prefixes;
		args.count = ARRAY_SIZE(prefixes);
		args.per_client = one_in(4) ? 0 : UINT32_MAX;
		args.rate_ms = random_below(3) * MAX_DELAY_MS;
		args.rate = args.rate_ms ? UINT32_MAX : 0;
	}
	guard = cmf_guard(&args);
	require(guard >= 0 || lacks_memory(guard) || (args.flags && guard == -ENOENT), NULL,
		"cannot guard: %d", guard);
	if (guard >= 0)
		close(guard);
}

static void list_clients_and_requests(int module, uint64_t service)
{
	struct cmf_cursor clients = {}, requests = {};
	struct cmf_waiting_info waiting;
	struct cmf_client_info client;
	int result;

	while ((result = cmf_list_clients(module, service, &clients, &client, 1)) > 0)
		require(client.connections <= ledger->size, NULL, "a client's count has wrapped");
	require(!result || result == -ENOENT, NULL, "cannot list clients: %d", result);
	while ((result = cmf_list_waiting(module, service, &requests, &waiting, 1)) > 0)
		require(waiting.queue, NULL, "a request waits in no queue");
	require(!result || result == -ENOENT, NULL, "cannot list requests: %d", result);
}

static void list_connections(int module)
{
	struct cmf_connection_info conn;
	struct cmf_cursor cursor = {};
	uint64_t previous = 0;
	int result;

	while ((result = cmf_list_connections(module, 0, &cursor, &conn, sizeof(conn), 1)) > 0) {
		require(conn.number > previous, NULL, "a connection is listed out of order");
		previous = conn.number;
	}
	require(!result, NULL, "cannot list connections: %d", result);
}

/* A request is counted before anybody hears of it. */
static void compare_with_totals(int monitor, uint64_t *arrivals)
{
	struct cmf_totals totals;
	struct cmf_notice notice;
	int result;

	while (!(result = cmf_notice(monitor, &notice, sizeof(notice))))
		*arrivals += notice.type == CMF_NOTICE_ARRIVED;
	require(result == -EAGAIN, NULL, "cannot read a notice: %d", result);
	require(!cmf_query_totals(monitor, &totals, sizeof(totals)) && totals.arrived >= *arrivals,
		NULL, "more arrivals were announced than counted");
}

/* Lets path queries overlap with closes, fail and be asked again, and entries expire in use. */
static void disturb_caches(void)
{
	set_module_parameter("cache_time", one_in(4) ? 0 : 60);
	if (on_infiniband()) {
		set_control("delay_ms", one_in(2) ? 0 : random_below(MAX_DELAY_MS));
		set_control("refuse", one_in(8));
	}
}

/* What an operator does to a busy host: none of it may cost a request. */
static _Noreturn void run_operator(void)
{
	uint64_t arrivals = 0;

	while (!ledger_is_full()) {
		uint64_t service = ledger->services[random_below(SERVICES)];
		int monitor = cmf_monitor(0, O_NONBLOCK);

		if (lacks_memory(monitor))
			continue;
		require(monitor >= 0, NULL, "cannot monitor: %d", monitor);
		pause_briefly(monitor, service);
		change_rules(service);
		list_clients_and_requests(monitor, service);
		list_connections(monitor);
		compare_with_totals(monitor, &arrivals);
		disturb_caches();
		usleep(REST_US);
		close(monitor);
	}
	_exit(EXIT_SUCCESS);
}

/* Each takes one of two addresses, or both, and no address may have two users at once. */
static _Noreturn void run_tenant(uid_t user)
{
	start_random(ledger->round * MAX_IDS + user);
	become_user(user, user);
	while (!ledger_is_full()) {
		struct cmf_listen_args args = { .service_id = ledger->contended_service };
		unsigned int wanted = 1 + random_below(3);
		struct cmf_address address = parse_address(wanted == 1 ? guest_address() :
									 guest_second_address());
		int listener;

		cmf_filter_add_address(&args.filter, CMF_SIDE_LOCAL, &address, wanted < 3 ? 32 : 8);
		listener = cmf_listen(&args, 0);
		require(listener >= 0 || listener == -EACCES || lacks_memory(listener), NULL,
			"a tenant cannot listen: %d", listener);
		if (listener >= 0)
			require(!(atomic_fetch_or(&ledger->claimed_addresses, wanted) & wanted),
				NULL, "two users have one address");
		usleep(random_below(4 * WATCH_US));
		if (listener >= 0) {
			ledger->claimed_addresses &= ~wanted;
			close(listener);
		}
	}
	_exit(EXIT_SUCCESS);
}

static void open_round(const struct race *race, unsigned int round,
		       const struct rxe_device *device)
{
	close(ledger_open(race->requests_per_round, run_seed()));
	ledger->round = round;
	ledger->short_of_memory = race->fault_percent;
	for (unsigned int i = 0; i < SERVICES; i++)
		ledger->services[i] = i % 2 ? unique_job_service() : unique_port_service();
	ledger->contended_service = unique_port_service();
	ledger->steady_address = parse_address(guest_address());
	ledger->steady_device = device_index(first_device_name());
	ledger->hotplug_address = parse_address(device->address);
	ledger->hotplug_device = device_index(device->name);
	ledger->hotplug_device_present = true;
}

static void run_round(const struct race *race, const struct rxe_device *device)
{
	pid_t remover = fork_child(), operator, tenants[2];

	if (!remover)
		remove_device_repeatedly(race, *device);
	operator = fork_child();
	if (!operator)
		run_operator();
	for (unsigned int i = 0; i < ARRAY_SIZE(tenants); i++) {
		tenants[i] = fork_child();
		if (!tenants[i])
			run_tenant(FIRST_TENANT + i);
	}

	if (race->fault_percent)
		fail_outside_ioctls(race->fault_percent);
	start_actors();
	supervise_actors(race);
	expect_success(remover);
	expect_success(operator);
	for (unsigned int i = 0; i < ARRAY_SIZE(tenants); i++)
		expect_success(tenants[i]);
	if (race->fault_percent)
		fail_outside_ioctls(0);
}

static void report(const struct totals *totals, unsigned int rounds, int64_t seconds)
{
	printf("# seed %u, %u rounds, %lld s: %u requests, %u established, %u rejected, ",
	       run_seed(), rounds, (long long)seconds, totals->requests, totals->established,
	       totals->outcomes[OUTCOME_REJECTED]);
	printf("%u without listener, %u taken again, %u listens, %u forks, %u kills, %u removals\n",
	       totals->outcomes[OUTCOME_NO_LISTENER], totals->taken_again, totals->listens,
	       totals->forks, totals->deaths, totals->removals);
}

void run_race(const struct race *race, unsigned int connections, unsigned int removals)
{
	int64_t start_ms = now_ms(), end_ms = start_ms + setting("CMF_SECONDS", 0) * INT64_C(1000);
	struct rxe_device device = plug_device();
	struct totals totals = {};
	unsigned int round = 0, path_hits = 0, path_misses = 0;

	do {
		start_random(round);
		open_round(race, round++, &device);
		run_round(race, &device);
		ledger_audit(&totals);
		ledger_close();
		path_hits += cache_info().path_hits;
		path_misses += cache_info().path_misses;
		unload_module();
		ck_assert_int_eq(load_module(), 0);
		report(&totals, round, (now_ms() - start_ms) / 1000);
	} while (totals.established < connections || totals.removals < removals ||
		 now_ms() < end_ms);

	if (on_infiniband()) {
		printf("# %u paths were shared, and %u asked for\n", path_hits, path_misses);
		ck_assert(path_hits && path_misses);
	}
}
