// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Service IDs, and how the module lives beside rdma_cm. test_access.c has who may use them. */
#include <sys/mman.h>

#include "module/members.h"

#define RACERS		4
#define IDS_PER_RACER	25

TEST_LOOP(a_stock_server_keeps_its_port, 2)
{
	const char *host = _i ? guest_address6() : guest_address();
	struct stock_options options = { .service = unique_port_service(), .host = host };
	struct stock *server = stock_listen(options.service, host);
	struct stock *client;

	ck_assert_int_eq(try_listen(catch_all_args(options.service)), -EADDRINUSE);
	ck_assert(!service_exists(options.service));

	client = stock_start(&options);
	stock_accept(stock_take(server), false, "still here");
	stock_establish(client);
	ck_assert_str_eq(client->data, "still here");
}

TEST_LOOP(a_stock_server_cannot_take_a_filtered_port, 2)
{
	const char * const hosts[] = { "0.0.0.0", "::", guest_address(), guest_address6() };
	uint64_t service = _i ? unique_udp_service() : unique_port_service();
	int listener = listen_to_all(service);

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		ck_assert_ptr_null(stock_listen(service, hosts[i]));
		ck_assert(errno == EADDRINUSE || errno == EADDRNOTAVAIL);
	}
	stock_connect_rank(service, 0);
	take_rank(listener, 0);
}

TEST(a_service_ends_with_its_last_member)
{
	uint64_t service = unique_port_service();
	int first = listen_to_rank(service, 0), second = listen_to_rank(service, 1);
	struct stock *server;

	close(first);
	assert_serves_rank(second, service, 1);
	close(second);
	stock_expect_reject(stock_connect_rank(service, 1), CMF_REASON_NO_LISTENER);

	server = stock_listen(service, "0.0.0.0");
	ck_assert_ptr_nonnull(server);
	stock_close(server);
	assert_serves_rank(listen_to_rank(service, 1), service, 1);
}

TEST(two_jobs_with_the_same_ranks_never_cross)
{
	uint64_t one = unique_job_service(), other = unique_job_service();
	int first = listen_to_rank(one, 7), second = listen_to_rank(other, 7);
	int conn = connect_rank(other, 7);

	establish(take(second), conn);
	ck_assert_int_eq(poll_now(first), 0);
}

static uint64_t assign_service(void)
{
	struct cmf_listen_args args = { .flags = CMF_LISTEN_ASSIGN };

	ck_assert_int_ge(cmf_hold(&args), 0);
	ck_assert_uint_eq(args.service_id >> 31, (CMF_SERVICE_JOB >> 31) + 1);
	return args.service_id;
}

TEST(ranks_join_an_assigned_service)
{
	uint64_t service = assign_service();
	int conn = connect_rank(service, 3);

	establish(take_rank(listen_to_rank(service, 3), 3), conn);
}

static int compare_ids(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(uint64_t));
}

TEST(racing_callers_are_assigned_different_services)
{
	const size_t total = (size_t)RACERS * IDS_PER_RACER;
	uint64_t *ids = mmap(NULL, total * sizeof(*ids), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	size_t consecutive = 0;

	ck_assert_ptr_ne(ids, MAP_FAILED);
	for (size_t racer = 0; racer < RACERS; racer++) {
		if (fork_child())
			continue;
		for (size_t i = racer; i < total; i += RACERS)
			__atomic_store_n(&ids[i], assign_service(), __ATOMIC_RELAXED);
		wait_to_be_killed();
	}

	for (size_t i = 0; i < total; i++) {
		wait_until(__atomic_load_n(&ids[i], __ATOMIC_RELAXED));
		ck_assert(service_exists(ids[i]));
	}
	for (size_t i = RACERS; i < total; i++)
		consecutive += ids[i] - ids[i - RACERS] <= total;
	ck_assert_msg(consecutive < total / 2, "the IDs come from a counter");

	qsort(ids, total, sizeof(*ids), compare_ids);
	for (size_t i = 1; i < total; i++)
		ck_assert_uint_ne(ids[i], ids[i - 1]);
}
