// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <check.h>

#include "chance.h"
#include "ledger.h"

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
	printf("#   request %u: service=%u passing_device=%d impatient=%d client_life=%u\n",
	       entry->ticket.serial, entry->service, entry->on_passing_device, entry->impatient,
	       entry->client_life);
	printf("#   client: sent=%d verdict=%u established=%d last_events=%u closed=%d\n",
	       entry->sent, entry->verdict, entry->established, entry->last_events, entry->closed);
	printf("#   takers: takes=%u life=%u accepting=%d accepts=%u rejecting=%d rejects=%u\n",
	       entry->takes, entry->taker_life, entry->accepting, entry->accepts,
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

static void audit_verdict(const struct entry *entry)
{
	bool answered = entry->accepts || entry->rejects;
	enum verdict verdict = entry->verdict;

	switch (verdict) {
	case VERDICT_ACCEPTED:
		require(entry->accepting && !entry->rejects, entry, "a reply that no taker sent");
		break;
	case VERDICT_REJECTED:
		require(entry->rejecting && !entry->accepts, entry, "a reject that no taker sent");
		break;
	case VERDICT_NO_LISTENER:
		require(!answered, entry, "both answered and refused for want of a listener");
		require(entry->service >= STEADY_SERVICES || entry->on_passing_device, entry,
			"refused although a listener matched all the time");
		break;
	case VERDICT_GIVEN_UP:
		require(!answered || entry->on_passing_device, entry, "both answered and given up");
		break;
	case VERDICT_TIMED_OUT:
		require(entry->impatient, entry, "timed out");
		break;
	case VERDICT_FAILED:
		require(entry->on_passing_device || ledger->short_of_memory, entry,
			"failed for no reason");
		break;
	default:
		require(!entry->last_events, entry, "ended without a verdict");
		break;
	}
}

static void audit_entry(const struct entry *entry)
{
	require(entry->closed || ledger->doomed[entry->client_life], entry, "never ended");
	require(entry->last_events <= 1, entry, "ended twice");
	require(entry->accepts + entry->rejects <= 1, entry, "answered twice");
	/* Each try of an impatient client is a request of its own. */
	require(entry->takes <= MAX_TAKES || entry->impatient, entry, "taken too often");
	audit_verdict(entry);
}

static void add_to_totals(struct totals *totals, const struct entry *entry)
{
	totals->requests += entry->sent;
	totals->established += entry->established;
	totals->verdicts[entry->verdict]++;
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
		if (!entry->client_life)
			continue;

		audit_entry(entry);
		add_to_totals(totals, entry);
		if (entry->service < STEADY_SERVICES)
			steady_takes += entry->takes;
		if (entry->verdict == VERDICT_GIVEN_UP && !entry->on_passing_device &&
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
