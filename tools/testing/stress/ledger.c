// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdarg.h>
#include <sys/mman.h>

#include "race.h"

/* A request is dispatched again once, and given up after that. */
#define MAX_TAKES 2

struct ledger *ledger;

static size_t ledger_bytes(unsigned int size)
{
	return sizeof(*ledger) + size * sizeof(ledger->entries[0]);
}

void ledger_open(unsigned int size)
{
	ledger = mmap(NULL, ledger_bytes(size), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ck_assert_ptr_ne(ledger, MAP_FAILED);
	ledger->size = size;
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
	printf("#   client: sent=%d outcome=%u established=%d last_events=%u closed=%d\n",
	       entry->sent, entry->outcome, entry->established, entry->last_events, entry->closed);
	printf("#   takers: takes=%u id=%u accepting=%d accepts=%u rejecting=%d rejects=%u\n",
	       entry->takes, entry->taker_id, entry->accepting, entry->accepts,
	       entry->rejecting, entry->rejects);
}

void violation(const struct entry *entry, const char *format, ...)
{
	va_list arguments;

	printf("# seed %u, round %u: ", run_seed(), ledger->round);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	if (entry)
		show_entry(entry);
	fflush(stdout);
	_exit(EXIT_FAILURE);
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
		require(entry->service >= STEADY_SERVICES || entry->on_hotplug_device, entry,
			"refused although a listener matched all the time");
		break;
	case OUTCOME_GIVEN_UP:
		require(!answered || entry->on_hotplug_device, entry, "both answered and given up");
		break;
	case OUTCOME_TIMED_OUT:
		require(entry->has_timeout, entry, "timed out");
		break;
	case OUTCOME_FAILED:
		require(entry->on_hotplug_device || ledger->short_of_memory, entry,
			"failed for no reason");
		break;
	default:
		require(!entry->last_events, entry, "ended without an outcome");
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
	totals->outcomes[entry->outcome]++;
	totals->taken_again += entry->takes > 1;
}

void ledger_audit(struct totals *totals)
{
	/* A thread may be killed between taking a request and writing that down. */
	unsigned int unwritten = ledger->deaths * ACTOR_THREADS;
	unsigned int steady_takes = 0, missing_takes = 0;

	for (unsigned int serial = 0; serial < ledger->size; serial++) {
		const struct entry *entry = &ledger->entries[serial];

		/* Its client was killed before it could begin. */
		if (!entry->client_id)
			continue;

		audit_entry(entry);
		add_to_totals(totals, entry);
		if (entry->service < STEADY_SERVICES)
			steady_takes += entry->takes;
		if (entry->outcome == OUTCOME_GIVEN_UP && !entry->on_hotplug_device &&
		    entry->takes < MAX_TAKES)
			missing_takes += MAX_TAKES - entry->takes;
	}

	/* If a refusal could not be sent, the client's next try counts as a duplicate. */
	require(missing_takes <= unwritten || ledger->short_of_memory, NULL,
		"requests were given up %u takes early", missing_takes);
	require(ledger->module_takes >= steady_takes &&
		ledger->module_takes <= steady_takes + unwritten, NULL,
		"the module counted %u takes, the takers %u", ledger->module_takes, steady_takes);

	totals->listens += ledger->listens;
	totals->forks += ledger->forks;
	totals->deaths += ledger->deaths;
	totals->removals += ledger->removals;
}
