// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Path queries, with an administrator that is slow, busy, silent or absent.
 *
 * vm: fabric=ib
 */
#include <linux/netlink.h>
#include <sys/socket.h>

#include <rdma/rdma_netlink.h>

#include "support/selftest.h"

#define OTHER_LID	0x77
#define SHORT_MS	1500

TEST_FIXTURE(reset_controls, reset_controls)

static void expect_connection(int conn, uint64_t service)
{
	int listener = listen_to_all(service);

	expect_event(conn, CMF_EVENT_RESOLVED);
	send_request(conn, NULL, 0);
	establish(take(listener), conn);
}

static void wait_for_queries(unsigned int count)
{
	wait_until(get_control("path_queries") >= count);
}

TEST(a_query_names_the_service)
{
	uint64_t services[] = { unique_port_service(), unique_job_service(), unique_raw_service() };

	stock_connect_rank(services[0], 0);
	ck_assert_uint_eq(get_control("last_service_id"), services[0]);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(services); i++) {
		const char *host = i % 2 ? guest_address6() : guest_address();

		set_control("last_service_id", 0);
		resolve_with(resolve_args(services[i / 2], host));
		ck_assert_uint_eq(get_control("last_service_id"), services[i / 2]);
	}
	ck_assert_uint_eq(get_control("path_queries"), 1 + 2 * ARRAY_SIZE(services));
}

TEST_LOOP(a_busy_administrator_is_asked_again, 2)
{
	uint64_t service = unique_job_service();

	set_control("refuse", 3);
	expect_connection(start_resolving(service, _i ? CMF_CONN_RETRY : 0, 0), service);
	ck_assert_uint_eq(get_control("path_queries"), 4);
}

TEST(refusals_are_repeated_ever_more_slowly_until_the_timeout)
{
	int64_t start = now_ms();
	int conn;

	set_control("refuse", UNTIL_FURTHER_NOTICE);
	conn = start_resolving(unique_job_service(), 0, SHORT_MS);
	ck_assert_uint_eq(expect_last_event(conn, CMF_EVENT_FAILED).error, ETIMEDOUT);
	ck_assert_int_ge(now_ms() - start, SHORT_MS - TIMER_SLACK_MS);
	ck_assert_uint_ge(get_control("path_queries"), 2);
	ck_assert_uint_le(get_control("path_queries"), 12);
}

static struct stock *stock_with_address(void)
{
	return stock_resolve_address(&(struct stock_options) { .service = unique_port_service() });
}

static bool has_no_manager(void)
{
	return rdma_resolve_route(stock_with_address()->id, 100) && errno == EAGAIN;
}

TEST(a_request_waits_for_a_manager)
{
	uint64_t service = unique_job_service();
	int conn;

	set_control("vib0/1/manager_lid", 0);
	wait_until(has_no_manager());
	conn = start_resolving(service, 0, 0);
	assert_quiet_for(conn, 500);
	set_control("vib0/1/manager_lid", ADMINISTRATOR_LID);
	expect_connection(conn, service);
}

/* rdma_cm, given the same time, does not repeat its query this soon either. */
TEST(a_slow_administrator_is_not_pestered)
{
	uint64_t service = unique_job_service();
	struct stock *stock = stock_with_address();
	int conn;

	set_control("delay_ms", UNTIL_FURTHER_NOTICE);
	ck_assert_int_eq(rdma_resolve_route(stock->id, 60000), 0);
	conn = start_resolving(service, 0, 60000);
	assert_quiet_for(conn, SHORT_MS);
	ck_assert_uint_eq(get_control("path_queries"), 2);

	set_control("delay_ms", 0);
	stock_expect(stock, RDMA_CM_EVENT_ROUTE_RESOLVED);
	expect_connection(conn, service);
}

TEST(a_stepwise_caller_with_less_time_repeats_a_lost_query_sooner)
{
	int patient, hasty;

	set_control("ignore", 2);
	patient = start_resolving(unique_job_service(), CMF_CONN_STEPWISE, 60000);
	wait_for_queries(1);
	hasty = start_resolving(unique_job_service(), CMF_CONN_STEPWISE, SHORT_MS);
	expect_event(patient, CMF_EVENT_ADDRESS_RESOLVED);
	expect_event(hasty, CMF_EVENT_ADDRESS_RESOLVED);
	expect_event(hasty, CMF_EVENT_RESOLVED);
	ck_assert_int_eq(poll_now(patient), 0);
}

TEST(a_hasty_newcomer_does_not_wait_out_a_patient_query)
{
	uint64_t service = unique_job_service();
	int hasty;

	set_control("ignore", 1);
	start_resolving(service, CMF_CONN_STEPWISE, 60000);
	wait_for_queries(1);
	hasty = start_resolving(service, CMF_CONN_STEPWISE, 2 * SHORT_MS);
	expect_event(hasty, CMF_EVENT_ADDRESS_RESOLVED);
	expect_event(hasty, CMF_EVENT_RESOLVED);
}

TEST(the_timeout_ends_an_unanswered_query)
{
	int conn;

	set_control("ignore", UNTIL_FURTHER_NOTICE);
	conn = start_resolving(unique_job_service(), 0, SHORT_MS);
	ck_assert_uint_eq(expect_last_event(conn, CMF_EVENT_FAILED).error, ETIMEDOUT);
}

TEST(a_close_may_cross_the_answer)
{
	enum { BATCH = 16 };
	uint64_t service = unique_job_service();
	int conns[BATCH];

	for (int round = 0; round < 8; round++) {
		set_control("delay_ms", UNTIL_FURTHER_NOTICE);
		set_control("path_queries", 0);
		for (int i = 0; i < BATCH; i++)
			conns[i] = start_resolving(unique_job_service(), 0, 0);
		wait_for_queries(BATCH);
		for (int i = 0; i < BATCH; i++) {
			if (i == round)
				set_control("delay_ms", 0);
			close(conns[i]);
		}
	}
	expect_connection(start_resolving(service, 0, 0), service);
}

TEST(an_adapter_may_go_during_a_query)
{
	int conn;

	set_control("ignore", UNTIL_FURTHER_NOTICE);
	conn = start_resolving(unique_job_service(), CMF_CONN_RETRY, 0);
	wait_for_queries(1);
	recreate_first_device();
	expect_last_event(conn, CMF_EVENT_DEVICE_REMOVED);
}

TEST(a_retry_follows_a_changed_lid)
{
	uint64_t service = unique_job_service();
	int listener = listen_to_all(service);
	int conn = start_resolving(service, CMF_CONN_RETRY, 0);
	struct queue_pair *client, *server;
	int incoming;

	expect_event(conn, CMF_EVENT_RESOLVED);
	set_control("vib0/1/lid", OTHER_LID);
	client = queue_pair_for(conn, IBV_QPT_RC);
	ck_assert_int_eq(cmf_connect_qp(conn, client->qp, NULL, 0), 0);

	incoming = take(listener);
	server = queue_pair_for(incoming, IBV_QPT_RC);
	ck_assert_int_eq(cmf_accept_qp(incoming, server->qp, NULL, 0), 0);
	expect_event(conn, CMF_EVENT_REPLY);
	ck_assert_int_eq(cmf_confirm_qp(conn, client->qp), 0);
	expect_event(incoming, CMF_EVENT_ESTABLISHED);
	assert_data_flows(client, server);
}

TEST(an_answer_that_comes_after_the_reply_changes_nothing)
{
	uint64_t service = unique_job_service();
	int listener = listen_to_all(service);
	int conn = start_resolving(service, CMF_CONN_RETRY, 0);
	int incoming;

	/* The first requests go astray, so that the silence starts a second query. */
	expect_event(conn, CMF_EVENT_RESOLVED);
	set_control("delay_ms", UNTIL_FURTHER_NOTICE);
	set_control("vib0/1/lid", OTHER_LID);
	send_request(conn, NULL, 0);
	wait_for_queries(2);
	set_control("vib0/1/lid", FIRST_LID);
	incoming = take(listener);
	accept_request(incoming);
	expect_event(conn, CMF_EVENT_REPLY);

	set_control("delay_ms", 0);
	assert_quiet_for(conn, 300);
	ck_assert_int_eq(cmf_confirm(conn), 0);
	expect_event(incoming, CMF_EVENT_ESTABLISHED);
}

static bool lacks_its_partition(int conn)
{
	struct ibv_qp_attr attr;
	int mask;

	return cmf_qp_attr(conn, IBV_QPS_INIT, &attr, &mask) == -EADDRNOTAVAIL;
}

TEST(a_partition_may_be_withdrawn_after_the_path_is_known)
{
	int conn = resolve_with(resolve_args(unique_job_service(), guest_address()));
	struct cmf_message request = fake_message(NULL, 0);

	ck_assert(!lacks_its_partition(conn));
	set_control("vib0/1/pkeys", 0x8001);
	wait_until(lacks_its_partition(conn));
	ck_assert_int_eq(cmf_connect(conn, &request), -ECONNRESET);
	ck_assert_uint_ne(expect_last_event(conn, CMF_EVENT_FAILED).error, 0);
}

/* ib_sa would ask it first, and wait for its answer. */
TEST(a_local_path_service_is_not_asked)
{
	struct sockaddr_nl group = {
		.nl_family = AF_NETLINK,
		.nl_groups = 1 << (RDMA_NL_GROUP_LS - 1),
	};
	int netlink = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	uint64_t service = unique_job_service();

	ck_assert_int_eq(bind(netlink, (struct sockaddr *)&group, sizeof(group)), 0);
	expect_connection(start_resolving(service, 0, 0), service);
	ck_assert_uint_eq(get_control("last_service_id"), service);
	ck_assert_int_eq(poll_now(netlink), 0);

	ck_assert_int_eq(rdma_resolve_route(stock_with_address()->id, SHORT_MS), 0);
	wait_readable(netlink);
}
