// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An actor's table of descriptors, and the loop that each of its threads runs. */
#include <pthread.h>
#include <signal.h>

#include "race.h"

/* The table: steady listeners, members that come and go, outgoing and then incoming connections */
#define FIRST_MEMBER	(2 * STEADY_SERVICES)
#define MEMBERS		6
#define FIRST_OUTGOING	(FIRST_MEMBER + MEMBERS)
#define FIRST_INCOMING	(FIRST_OUTGOING + 12)
#define SLOTS		(FIRST_INCOMING + 128)

#define POLL_MS			100
#define MAX_CHILD_US		50000
#define REQUESTS_PER_FORK	200
#define REQUESTS_PER_MEMBER	6
/* A lost message can cost a client that was asked to wait over a minute. */
#define STUCK_MS		200000

/* Steps take the lock for reading, so that they overlap in the module. */
struct slot {
	pthread_rwlock_t lock;
	unsigned int generation;
	struct endpoint endpoint;
};

/* What one pass over the table found */
struct poll_set {
	struct pollfd waits[SLOTS];
	struct slot *slots[SLOTS];
	unsigned int count;
	bool has_unanswered;
	bool has_established;
};

static struct slot table[SLOTS];
static atomic_uint outgoing;
static atomic_flag drained = ATOMIC_FLAG_INIT;

static void empty_slot(struct slot *slot)
{
	close_endpoint(&slot->endpoint);
	if (slot->endpoint.role == ROLE_OUTGOING)
		outgoing--;
	slot->endpoint.role = ROLE_FREE;
	slot->generation++;
}

static bool lock_if_free(struct slot *slot)
{
	if (pthread_rwlock_trywrlock(&slot->lock))
		return false;
	if (slot->endpoint.role == ROLE_FREE)
		return true;
	pthread_rwlock_unlock(&slot->lock);
	return false;
}

void actor_adopt(const struct endpoint *endpoint)
{
	for (struct slot *slot = &table[FIRST_INCOMING]; slot < &table[SLOTS]; slot++) {
		if (lock_if_free(slot)) {
			slot->endpoint = *endpoint;
			pthread_rwlock_unlock(&slot->lock);
			return;
		}
	}
	close_endpoint(endpoint);
}

static void change_member(void)
{
	struct slot *slot = &table[FIRST_MEMBER + random_below(MEMBERS)];

	pthread_rwlock_wrlock(&slot->lock);
	if (slot->endpoint.role != ROLE_FREE)
		empty_slot(slot);
	else if (!ledger_is_full())
		server_join_at_random(&slot->endpoint);
	pthread_rwlock_unlock(&slot->lock);
}

/* The child keeps every descriptor for a while, so that the last close is its exit. */
static void fork_briefly(void)
{
	unsigned int pause_us = random_below(MAX_CHILD_US);

	if (!fork()) {
		usleep(pause_us);
		_exit(EXIT_SUCCESS);
	}
	ledger->forks++;
}

static void start_requests(void)
{
	for (unsigned int i = FIRST_OUTGOING; i < FIRST_INCOMING && !ledger_is_full(); i++) {
		if (!lock_if_free(&table[i]))
			continue;
		outgoing++;
		if (!client_start(&table[i].endpoint))
			outgoing--;
		pthread_rwlock_unlock(&table[i].lock);

		if (one_in(REQUESTS_PER_MEMBER))
			change_member();
		if (one_in(REQUESTS_PER_FORK))
			fork_briefly();
	}
}

static void add_to_poll_set(struct poll_set *set, struct slot *slot, int64_t now)
{
	const struct endpoint *endpoint = &slot->endpoint;

	if (endpoint->role == ROLE_FREE || endpoint->role == ROLE_HOLDER)
		return;
	if (endpoint->role == ROLE_OUTGOING || endpoint->established)
		require(now - endpoint->opened_ms < STUCK_MS, endpoint->entry,
			"its %s heard nothing more", endpoint->established ? "taker" : "client");

	set->has_unanswered |= endpoint->unanswered;
	set->has_established |= endpoint->established;
	set->waits[set->count] = (struct pollfd) { .fd = endpoint->fd, .events = POLLIN };
	set->slots[set->count++] = slot;
}

static void fill_poll_set(struct poll_set *set)
{
	int64_t now = now_ms();

	set->count = 0;
	set->has_unanswered = false;
	set->has_established = false;
	for (struct slot *slot = table; slot < &table[SLOTS]; slot++) {
		if (pthread_rwlock_tryrdlock(&slot->lock))
			continue;
		add_to_poll_set(set, slot, now);
		pthread_rwlock_unlock(&slot->lock);
	}
}

static void serve_slot(struct slot *slot, bool ready)
{
	struct endpoint *endpoint = &slot->endpoint;
	enum next_step next = KEEP;
	unsigned int generation;

	if (pthread_rwlock_tryrdlock(&slot->lock))
		return;
	generation = slot->generation;
	if (endpoint->role == ROLE_LISTENER && ready)
		server_take(endpoint);
	else if (endpoint->role == ROLE_OUTGOING && ready)
		next = client_step(endpoint);
	else if (endpoint->role == ROLE_INCOMING && (ready || endpoint->unanswered))
		next = server_step(endpoint);
	pthread_rwlock_unlock(&slot->lock);

	if (next == CLOSE) {
		pthread_rwlock_wrlock(&slot->lock);
		if (slot->generation == generation)
			empty_slot(slot);
		pthread_rwlock_unlock(&slot->lock);
	}
}

static void *run_thread(void *number)
{
	struct poll_set set;

	start_random((ledger->round * MAX_IDS + actor_id) * ACTOR_THREADS + *(int *)number);
	do {
		start_requests();
		fill_poll_set(&set);
		/* All requests may be parked with a holder, which then has to go. */
		if (!poll(set.waits, set.count, set.has_unanswered ? 0 : POLL_MS) &&
		    !set.has_unanswered)
			change_member();
		for (unsigned int i = 0; i < set.count; i++)
			serve_slot(set.slots[i], set.waits[i].revents);

		if (ledger_is_full() && !outgoing && !atomic_flag_test_and_set(&drained))
			ledger->actors_drained |= 1U << actor_id % ACTORS;
	} while (ledger->actors_drained != (1U << ACTORS) - 1 || set.has_established);
	return NULL;
}

/*
 * The others must have stopped taking before the module's count is read. It is asked on a
 * descriptor that we have, since an injected fault may hit an open().
 */
static void count_module_takes(void)
{
	wait_until(ledger->actors_running == 1);
	for (unsigned int service = 0; service < STEADY_SERVICES; service++) {
		struct cmf_service_info info;
		struct cmf_list_args args = list_args(0, &info, sizeof(info), 1);

		args.cursor = ledger->services[service];
		require(!try_ioctl(table[0].endpoint.fd, CMF_IOC_LIST_SERVICES, &args) &&
			args.count && info.service_id == ledger->services[service], NULL,
			"a steady service is not listed");
		ledger->module_takes += info.taken;
	}
}

void run_actor(unsigned int id)
{
	bool steady = id % ACTORS == 0;
	pthread_t threads[ACTOR_THREADS];
	int numbers[ACTOR_THREADS];

	actor_id = id;
	signal(SIGCHLD, SIG_IGN);
	for (unsigned int i = 0; i < SLOTS; i++)
		pthread_rwlock_init(&table[i].lock, NULL);

	if (steady) {
		for (unsigned int i = 0; i < FIRST_MEMBER; i++)
			server_listen(&table[i].endpoint, i / 2, STEADY_GROUP, i % 2);
		ledger->steady_listeners_ready = true;
	}

	for (int i = 0; i < ACTOR_THREADS; i++) {
		numbers[i] = i;
		require(!pthread_create(&threads[i], NULL, run_thread, &numbers[i]), NULL,
			"cannot start a thread");
	}
	for (int i = 0; i < ACTOR_THREADS; i++)
		pthread_join(threads[i], NULL);

	if (steady)
		count_module_takes();
	ledger->actors_running--;
	_exit(EXIT_SUCCESS);
}
