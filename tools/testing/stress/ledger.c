// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <time.h>

#include "race.h"

/* A request is dispatched again once, and given up after that. */
#define MAX_TAKES 2

/* Above the queue pairs that rxe hands out, and below those of fake_qp_num() */
#define FIRST_QP	0x100000
#define QPS		0x100000

struct ledger *ledger;
unsigned int actor_id;

static size_t ledger_bytes(unsigned int size)
{
	return sizeof(*ledger) + size * sizeof(ledger->entries[0]);
}

void ledger_map(int fd)
{
	ledger = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ledger == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the ledger");
}

int ledger_open(unsigned int size, unsigned int seed)
{
	int fd = memfd_create("ledger", 0);
	struct timespec now;

	if (fd < 0 || ftruncate(fd, ledger_bytes(size)))
		err(EXIT_FAILURE, "cannot make a ledger");
	ledger_map(fd);
	ledger->size = size;
	ledger->seed = seed;
	/* ib_cm remembers the numbers of the last ledger. The clock outruns their use. */
	clock_gettime(CLOCK_MONOTONIC, &now);
	ledger->first_qp_num = now.tv_sec * 10000 + now.tv_nsec / 100000;
	return fd;
}

void ledger_close(void)
{
	munmap(ledger, ledger_bytes(ledger->size));
	ledger = NULL;
}

bool ledger_is_full(void)
{
	return ledger->next_serial >= ledger->size;
}

static void show_entry(const struct entry *entry)
{
	printf("#   request %u: service=%u hotplug_device=%d has_timeout=%d client_id=%u\n",
	       entry->payload.serial, entry->service, entry->on_hotplug_device, entry->has_timeout,
	       entry->client_id);
	printf("#   group=%u client_path=%u taker_path=%u device_life=%u listener_id=%u\n",
	       entry->payload.group, entry->client_path, entry->taker_path, entry->device_life,
	       entry->listener_id);
	printf("#   client: sent=%d outcome=%u established=%d last_events=%u closed=%d\n",
	       entry->sent, entry->outcome, entry->established, entry->last_events, entry->closed);
	printf("#   takers: takes=%u id=%u accepting=%d accepts=%u rejecting=%d rejects=%u\n",
	       entry->takes, entry->taker_id, entry->accepting, entry->accepts,
	       entry->rejecting, entry->rejects);
}

void violation(const struct entry *entry, const char *format, ...)
{
	va_list arguments;

	printf("# seed %u, round %u: ", ledger->seed, ledger->round);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	if (entry)
		show_entry(entry);
	fflush(stdout);
	_exit(EXIT_FAILURE);
}

uint32_t qp_num_of(const struct entry *entry, enum side side)
{
	return FIRST_QP + (ledger->first_qp_num + entry->payload.serial * 2 + side) % QPS;
}

bool carries_payload(const void *data, const struct entry *entry)
{
	return data && !memcmp(data, &entry->payload, sizeof(entry->payload));
}

bool must_end(const struct entry *entry, enum side side)
{
	/* On RoCE that client is rdma_cm's, whose only DREQ may be lost when it dies. */
	if (side == SIDE_SERVER && entry->client_path == PATH_RUN_PORT)
		return true;
	return (entry->payload.serial % 3 + 1) & 1U << side;
}

bool listener_has_stayed(const struct entry *entry)
{
	return entry->listener_id &&
	       entry->listener_id == ledger->listener_ids[entry->payload.group];
}

struct entry *record_take(const void *data, enum path path)
{
	unsigned int earlier_taker;
	struct payload payload;
	struct entry *entry;

	memcpy(&payload, data, sizeof(payload));
	require(payload.serial < ledger->size, NULL, "took a request that nobody sent");
	entry = &ledger->entries[payload.serial];
	earlier_taker = atomic_exchange(&entry->taker_id, actor_id);
	entry->taker_path = path;
	entry->takes++;
	require(!earlier_taker || ledger->killed[earlier_taker], entry,
		"taken while process %u still has it", earlier_taker);
	require(!entry->accepts && !entry->rejects, entry, "taken after its answer");
	require(carries_payload(data, entry), entry, "its data has changed");
	return entry;
}

void record_reply(struct entry *entry, const void *data)
{
	require(carries_payload(data, entry), entry, "got another request's reply");
	entry->outcome = OUTCOME_ACCEPTED;
}

void record_established(struct entry *entry)
{
	entry->established = true;
	ledger->established++;
}

static enum outcome outcome_of(const struct entry *entry, unsigned int reason, const void *data)
{
	if (!reason)
		return OUTCOME_FAILED;
	if (reason == CMF_REASON_NO_LISTENER)
		return OUTCOME_NO_LISTENER;

	require(reason == CMF_REASON_CONSUMER, entry, "rejected for reason %u", reason);
	return carries_payload(data, entry) ? OUTCOME_REJECTED : OUTCOME_GIVEN_UP;
}

/* The race's actors close whatever they have, at any time. */
static bool is_soak(void)
{
	return ledger->port;
}

void check_ending(const struct entry *entry)
{
	bool has_new_device = !entry->device_life || entry->device_life != ledger->device_life;

	/* A killed taker's ID stays. A living one zeroes it only after its own ending. */
	require(!is_soak() || entry->on_purpose || ledger->killed[entry->client_id] ||
		ledger->killed[entry->taker_id] || (entry->on_hotplug_device && has_new_device),
		entry, "ended for no reason");
}

void record_last_event(struct entry *entry, bool timed_out, unsigned int reason, const void *data)
{
	unsigned int none = OUTCOME_NONE;

	if (entry->outcome == OUTCOME_ACCEPTED)
		check_ending(entry);
	if (entry->device_life != ledger->device_life)
		entry->device_life = 0;
	if (!listener_has_stayed(entry))
		entry->listener_id = 0;
	/* A reply is the outcome, even if the thread that read it is slower than this. */
	atomic_compare_exchange_strong(&entry->outcome, &none, timed_out ? OUTCOME_TIMED_OUT :
				       outcome_of(entry, reason, data));
	entry->last_events++;
}

static bool met_removal(const struct entry *entry)
{
	return entry->on_hotplug_device && !entry->device_life;
}

/* A job's port has no catch-all behind it, so its requests are refused when its listener dies. */
static bool may_be_refused(const struct entry *entry)
{
	return met_removal(entry) || (entry->job_port && !entry->listener_id);
}

static void audit_outcome(const struct entry *entry)
{
	bool answered = entry->accepts || entry->rejects;
	enum outcome outcome = entry->outcome;

	switch (outcome) {
	case OUTCOME_ACCEPTED:
		require(entry->accepting && !entry->rejects, entry, "a reply that no taker sent");
		break;
	case OUTCOME_REJECTED:
		require(entry->rejecting && !entry->accepts, entry, "a reject that no taker sent");
		break;
	case OUTCOME_NO_LISTENER:
		require(!answered, entry, "both answered and refused for want of a listener");
		require((entry->service >= STEADY_SERVICES && !entry->listener_id) ||
			met_removal(entry), entry,
			"refused although a listener matched all the time");
		break;
	case OUTCOME_GIVEN_UP:
		require(!answered || met_removal(entry), entry, "both answered and given up");
		/* The steady group also has a sharer that may die before it writes a take down. */
		require(entry->takes >= MAX_TAKES || met_removal(entry) || !entry->listener_id ||
			entry->payload.group == STEADY_GROUP, entry, "given up early");
		break;
	case OUTCOME_TIMED_OUT:
		require(entry->has_timeout, entry, "timed out");
		break;
	case OUTCOME_FAILED:
		require(met_removal(entry) || ledger->short_of_memory, entry,
			"failed for no reason");
		break;
	default:
		require(!entry->last_events, entry, "ended without an outcome");
		require(!is_soak() || entry->on_purpose || ledger->killed[entry->client_id], entry,
			"closed without an outcome");
		break;
	}
}

static void audit_entry(const struct entry *entry)
{
	require(entry->closed || ledger->killed[entry->client_id], entry, "never ended");
	require(entry->last_events <= 1, entry, "ended twice");
	require(entry->accepts + entry->rejects <= 1, entry, "answered twice");
	/* Each try of a client with a timeout is a request of its own. */
	require(entry->takes <= MAX_TAKES || entry->has_timeout, entry, "taken too often");
	audit_outcome(entry);
}

static void add_to_totals(struct totals *totals, const struct entry *entry)
{
	totals->requests += entry->sent;
	totals->established += entry->established;
	totals->by_client[entry->client_path] += entry->established;
	totals->by_taker[entry->taker_path] += entry->established;
	totals->outcomes[entry->outcome]++;
	totals->excused += entry->outcome > OUTCOME_REJECTED && may_be_refused(entry);
	totals->taken_again += entry->takes > 1;
}

void ledger_audit_entries(unsigned int first, unsigned int end, struct totals *totals)
{
	for (const struct entry *entry = &ledger->entries[first]; first < end; first++, entry++) {
		/* Otherwise its client was killed before it could begin. */
		if (entry->client_id) {
			audit_entry(entry);
			add_to_totals(totals, entry);
		}
	}
}

void ledger_audit(struct totals *totals)
{
	/* A thread may be killed between taking a request and writing that down. */
	unsigned int unwritten = ledger->deaths * ACTOR_THREADS;
	unsigned int used = ledger_is_full() ? ledger->size : ledger->next_serial;
	unsigned int steady_takes = 0, missing_takes = 0, unseen = 0;

	ledger_audit_entries(0, used, totals);
	for (unsigned int serial = 0; serial < used; serial++) {
		const struct entry *entry = &ledger->entries[serial];

		/* librdmacm drops a request whose device has gone, and tells nobody. */
		unseen += is_soak() && entry->payload.group / 2 == PATH_RUN_PORT &&
			  entry->on_hotplug_device && !entry->takes;
		if (entry->service < STEADY_SERVICES)
			steady_takes += entry->takes;
		if (entry->outcome == OUTCOME_GIVEN_UP && !may_be_refused(entry) &&
		    entry->takes < MAX_TAKES)
			missing_takes += MAX_TAKES - entry->takes;
	}

	/* If a refusal could not be sent, the client's next try counts as a duplicate. */
	require(missing_takes <= unwritten || ledger->short_of_memory, NULL,
		"requests were given up %u takes early", missing_takes);
	require(ledger->module_takes >= steady_takes &&
		ledger->module_takes <= steady_takes + unwritten + unseen, NULL,
		"the module counted %u takes, the takers %u", ledger->module_takes, steady_takes);

	totals->listens += ledger->listens;
	totals->forks += ledger->forks;
	totals->deaths += ledger->deaths;
	totals->removals += ledger->removals;
}
