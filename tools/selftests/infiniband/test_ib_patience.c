// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What the module does about a path after a long time.
 *
 * vm: fabric=ib
 */
#include "controls.h"
#include "support/selftest.h"

#define PATIENCE_MS	60000
#define MARGIN_MS	15000

TEST_FIXTURE(reset_controls, reset_controls)

TEST(a_stepwise_caller_outwaits_an_administrator_slower_than_its_timeout)
{
	struct cmf_resolve_args args = resolve_args(unique_job_service(), guest_address());
	int conn;

	args.flags = CMF_CONN_STEPWISE;
	args.timeout_ms = 2000;
	set_control("delay_ms", 13000);
	conn = cmf_resolve(&args, O_NONBLOCK);
	expect_event(conn, CMF_EVENT_ADDRESS_RESOLVED);
	expect_event(conn, CMF_EVENT_RESOLVED);
}

/* What happens after half a minute and after a whole one is one case, to wait side by side. */
TEST_TIMEOUT(only_a_caller_who_named_no_time_gives_up_after_a_minute, 200)
{
	struct cmf_resolve_args args = resolve_args(unique_job_service(), guest_address());
	struct cmf_resolve_args early = resolve_args(unique_job_service(), guest_address());
	int plain, patient, rejected;

	early.flags = CMF_CONN_RETRY;
	rejected = connect_with(early, 0);

	set_control("refuse", UNTIL_FURTHER_NOTICE);
	plain = cmf_resolve(&args, O_NONBLOCK);
	args.flags = CMF_CONN_RETRY;
	patient = cmf_resolve(&args, O_NONBLOCK);
	ck_assert(plain >= 0 && patient >= 0);

	assert_quiet_for(plain, PATIENCE_MS - MARGIN_MS);
	ck_assert_uint_eq(expect_last_event(plain, CMF_EVENT_FAILED).error, EHOSTUNREACH);
	ck_assert_int_eq(poll_now(patient), 0);
	set_control("refuse", 0);
	expect_event(patient, CMF_EVENT_RESOLVED);

	/* A LID that rejects may be another host's by now, so an old path is checked. */
	wait_until(get_control("last_service_id") == early.service_id);
	establish(take(listen_to_all(early.service_id)), rejected);
}
