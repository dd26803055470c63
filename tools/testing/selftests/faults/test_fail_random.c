// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Allocations that fail where no caller can be told. "make stress" looks for leaks. */
// vm: kernels=debug timeout=600
#include "../stress/faults.h"
#include "../stress/race.h"

#define RANK 7

TEST_FIXTURE(faults_set_up, faults_tear_down);

TEST(request_without_memory_is_served_on_its_next_try)
{
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);

	fail_next_allocation();
	assert_serves_rank(listener, service, RANK);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_NO_MEMORY], 1);
}

TEST(datagram_request_without_memory_is_refused)
{
	uint64_t service = cmf_udp_service(unique_port());

	listen_to_all(service);
	fail_next_allocation();
	stock_expect(stock_connect_rank(service, RANK), RDMA_CM_EVENT_UNREACHABLE);
	ck_assert_uint_eq(service_info(service).refused[CMF_CAUSE_NO_MEMORY], 1);
}

TEST(retry_without_memory_ends_the_connection)
{
	int conn = start_resolving(unique_job_service(), CMF_CONN_RETRY, 0);

	expect_event(conn, CMF_EVENT_RESOLVED);
	send_request(conn, NULL, 0);
	fail_next_allocation();
	ck_assert_uint_eq(expect_last_event(conn, CMF_EVENT_FAILED).error, ENOMEM);
}

TEST_TIMEOUT(race_loses_no_request, 0)
{
	struct race race = {
		.requests_per_round = setting("CMF_ROUND", 60),
		.requests_per_death = 50,
		.requests_per_removal = 300,
		.fault_percent = 5,
	};

	run_race(&race, 1, 0);
	printf("# %u faults\n", faults_injected());
	ck_assert_uint_gt(faults_injected(), 0);
}
