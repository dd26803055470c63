// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What the module does about a path after a long time.
 *
 * vm: fabric=ib
 */
#include "support/selftest.h"

#define PATIENCE_MS	60000
#define MARGIN_MS	15000

TEST_FIXTURE(reset_controls, reset_controls)

/* The sends have one transaction ID, so the answer to the first counts, however late. */
TEST(an_administrator_slower_than_any_repeat_is_heard)
{
	int conn;

	set_control("delay_ms", 10000);
	conn = start_resolving(unique_job_service(), CMF_CONN_STEPWISE, 16000);
	expect_event(conn, CMF_EVENT_ADDRESS_RESOLVED);
	expect_event(conn, CMF_EVENT_RESOLVED);
	ck_assert_uint_ge(get_control("path_queries"), 2);
	ck_assert_uint_le(get_control("path_queries"), 4);
}

/* What happens after half a minute and after a whole one is one case, to wait side by side. */
TEST_TIMEOUT(only_a_caller_who_named_no_time_gives_up_after_a_minute, 200)
{
	uint64_t service = unique_job_service();
	struct cmf_resolve_args early = resolve_args(unique_job_service(), guest_address());
	int plain, patient, rejected;

	early.flags = CMF_CONN_RETRY;
	rejected = connect_with(early, 0);

	set_control("refuse", UNTIL_FURTHER_NOTICE);
	plain = start_resolving(service, 0, 0);
	patient = start_resolving(service, CMF_CONN_RETRY, 0);

	assert_quiet_for(plain, PATIENCE_MS - MARGIN_MS);
	ck_assert_uint_eq(expect_last_event(plain, CMF_EVENT_FAILED).error, EHOSTUNREACH);
	ck_assert_int_eq(poll_now(patient), 0);
	set_control("refuse", 0);
	expect_event(patient, CMF_EVENT_RESOLVED);

	/* A LID that rejects may be another host's by now, so an old path is checked. */
	wait_until(get_control("last_service_id") == early.service_id);
	establish(take(listen_to_all(early.service_id)), rejected);
}
