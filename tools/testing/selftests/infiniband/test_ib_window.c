// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Bursts of requests are paced for each host.
 *
 * vm: fabric=ib
 */
#include <sched.h>

#include "support/selftest.h"

#define FAR_ADDRESS	"192.0.2.2"
/* Fewer than newer kernels let a port have unanswered */
#define BURST		(3 * CMF_REQUEST_WINDOW)
#define COUNTERS	"/sys/class/infiniband/vib0/ports/1/"

static uint64_t service;
static int far_listener, conns[BURST];

static void add_far_host(void)
{
	int here = open("/proc/self/ns/net", O_RDONLY);

	run_shell("subnet host far " FAR_ADDRESS "/24");
	service = unique_job_service();
	ck_assert_int_eq(setns(open("/run/netns/far", O_RDONLY), CLONE_NEWNET), 0);
	far_listener = listen_to_all(service);
	ck_assert_int_eq(setns(here, CLONE_NEWNET), 0);
	for (int i = 0; i < BURST; i++)
		conns[i] = resolve_with(resolve_args(service, FAR_ADDRESS));
}

static void clear_subnet(void)
{
	struct rxe_device device = first_device();

	run_shell("subnet clear");
	replug_device(&device);
}

TEST_FIXTURE(add_far_host, clear_subnet)

static long first_sends(void)
{
	return read_number(COUNTERS "cm_tx_msgs/req") - read_number(COUNTERS "cm_tx_retries/req");
}

static void send_burst(void)
{
	for (int i = 0; i < BURST; i++)
		send_request(conns[i], NULL, 0);
}

static void reject_burst(void)
{
	for (int i = 0; i < BURST; i++) {
		int incoming = take(far_listener);

		reject_request(incoming);
		close(incoming);
	}
	for (int i = 0; i < BURST; i++)
		expect_rejected(conns[i], CMF_REASON_CONSUMER);
}

static unsigned int queued(void)
{
	struct cmf_cursor cursor = {};
	struct cmf_member_info member;
	int here = open("/proc/self/ns/net", O_RDONLY), far = open("/run/netns/far", O_RDONLY);

	ck_assert_int_eq(setns(far, CLONE_NEWNET), 0);
	ck_assert_int_eq(cmf_list_members(far_listener, service, &cursor, &member, 1), 1);
	ck_assert_int_eq(setns(here, CLONE_NEWNET), 0);
	close(here);
	close(far);
	return member.waiting;
}

/* ib_cm counts a message only once it is over, so closing shows how many were out. */
TEST(a_silent_host_gets_one_window_and_holds_up_no_other)
{
	long before = first_sends();

	set_control("far/1/link", 0);
	send_burst();
	assert_quiet_for(conns[0], 300);
	link_at(STAGE_ESTABLISHED);
	/* From the end, so that no other takes the place of one that leaves. */
	for (int i = BURST - 1; i >= 0; i--)
		close(conns[i]);
	ck_assert_int_eq(first_sends() - before, CMF_REQUEST_WINDOW + 1);
}

TEST(a_host_that_comes_back_gets_each_request_once)
{
	set_control("far/1/link", 0);
	send_burst();
	assert_quiet_for(far_listener, 300);
	set_control("far/1/link", 1);
	reject_burst();
	ck_assert_int_eq(poll_now(far_listener), 0);
}

/* Without probes, each window would wait for ib_cm's first repeat and the MRA that follows. */
TEST(a_program_that_does_not_answer_holds_up_no_request)
{
	set_module_parameter("max_requesting", 0);
	send_burst();
	wait_until(queued() == BURST);
	ck_assert_int_eq(read_number(COUNTERS "cm_rx_msgs/mra"), 0);
	reject_burst();
}

/* As on kernels that let a port have only 128 unanswered messages */
TEST(a_limit_counts_all_that_are_unanswered)
{
	long probes;

	set_module_parameter("max_requesting", 2 * CMF_REQUEST_WINDOW);
	send_burst();
	wait_until(queued() == 2 * CMF_REQUEST_WINDOW);
	link_at(STAGE_ESTABLISHED);
	assert_quiet_for(conns[BURST - 1], 300);
	ck_assert_uint_eq(queued(), 2 * CMF_REQUEST_WINDOW);

	/* Those that wait would give up on a host that they hear nothing of. */
	probes = read_number(COUNTERS "cm_rx_msgs/sidr_rep");
	wait_until(read_number(COUNTERS "cm_rx_msgs/sidr_rep") > probes + 1);
	reject_burst();
}

TEST(the_adapter_may_go_while_requests_wait)
{
	set_control("far/1/link", 0);
	send_burst();
	close(conns[0]);
	assert_quiet_for(conns[1], 300);
	recreate_first_device();
	for (int i = 1; i < BURST; i++)
		expect_last_event(conns[i], CMF_EVENT_DEVICE_REMOVED);
}
