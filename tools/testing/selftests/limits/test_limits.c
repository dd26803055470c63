// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/* The backlog, the limits on waiting requests and unanswered disconnects, and the deadline. */
#include "limits/callers.h"
#include "limits/meters.h"
#include "module/members.h"

#define BURST		255
#define DISCONNECTING	4
#define USERS_SHARE	(DISCONNECTING / 2)
#define PEERS		(USERS_SHARE + 3)

/* Both send their request again after about five seconds. An MRA asks a client to wait. */
TEST(a_queued_client_is_asked_to_wait_and_a_dropped_one_comes_back)
{
	long acknowledgments = cm_messages_sent(FIRST_DEVICE, "mra");
	uint64_t service = unique_port_service();
	int listener = listen_with(with_backlog(catch_all_args(service), 1)), first;
	struct stock *queued, *dropped;

	queued = stock_connect_rank(service, 0);
	wait_for_waiting(service, 1);
	dropped = stock_connect_rank(service, 1);
	wait_for_refused(service, CMF_CAUSE_QUEUE_FULL, 1);
	ck_assert(!stock_has_event(dropped));

	first = take_rank(listener, 0);
	establish_stock(take_rank(listener, 1), dropped);
	wait_until(cm_messages_sent(FIRST_DEVICE, "mra") > acknowledgments);
	establish_stock(first, queued);
	ck_assert_int_eq(poll_now(listener), 0);
}

TEST(a_full_queue_does_not_affect_another)
{
	uint64_t service = unique_port_service();

	listen_with(with_backlog(rank_args(service, 0), 1));
	connect_rank(service, 0);
	connect_rank(service, 0);
	wait_for_refused(service, CMF_CAUSE_QUEUE_FULL, 1);
	assert_serves_rank(listen_to_rank(service, 1), service, 1);
}

TEST(a_burst_fits_the_default_backlog)
{
	/* Where ib_mad has a limit, one host cannot send the whole of it. */
	int burst = (int)read_number("/sys/module/ib_cm_filter/parameters/max_requesting") ?: BURST;
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);
	struct cmf_service_info info;
	bool seen[BURST] = {};
	int clients[BURST];

	need_many_address_handles();
	ck_assert_int_le(burst, BURST);
	for (int rank = 0; rank < burst; rank++)
		clients[rank] = resolve_with(resolve_args(service, guest_address()));
	for (int rank = 0; rank < burst; rank++) {
		struct rank_data data = rank_data(rank);

		send_request(clients[rank], &data, sizeof(data));
	}

	wait_for_waiting(service, burst);
	info = service_info(service);
	ck_assert_uint_eq(info.arrived, burst);
	ck_assert_uint_eq(info.refused[CMF_CAUSE_QUEUE_FULL], 0);

	for (int i = 0; i < burst; i++) {
		struct cmf_request request;
		uint32_t rank;

		reject_request(take_with(listener, &request, 0));
		rank = rank_of(&request.message);
		ck_assert(rank < (uint32_t)burst && !seen[rank]);
		seen[rank] = true;
	}
}

TEST(an_owner_gets_half_of_the_modules_room)
{
	uint64_t service = unique_port_service(), other = unique_job_service();
	int listener = listen_to_all(service);
	int other_listener = listen_to_all(other);
	int dropped, admitted;

	set_module_parameter("max_waiting", 4);
	connect_rank(service, 0);
	connect_rank(service, 0);
	wait_for_waiting(service, 2);

	dropped = connect_rank(other, 1);
	wait_for_refused(other, CMF_CAUSE_MODULE_FULL, 1);
	ck_assert_int_eq(poll_now(dropped), 0);
	close(dropped);

	reject_request(take(listener));
	admitted = connect_rank(other, 2);
	establish(take_rank(other_listener, 2), admitted);
}

/* The clients are stock ones, because the module's own have the deadline too. */
TEST(the_deadline_ends_whatever_is_not_established)
{
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);
	struct stock *established, *unconfirmed, *unanswered, *queued;
	int kept, accepted, taken;

	set_module_parameter("deadline", 2);
	established = stock_connect_rank(service, 0);
	kept = take(listener);
	establish_stock(kept, established);

	unconfirmed = stock_connect_rank(service, 1);
	accepted = take(listener);
	accept_request(accepted);
	stock_expect(unconfirmed, RDMA_CM_EVENT_CONNECT_RESPONSE);

	unanswered = stock_connect_rank(service, 2);
	taken = take(listener);
	queued = stock_connect_rank(service, 3);

	stock_expect(unconfirmed, RDMA_CM_EVENT_REJECTED);
	ck_assert_uint_eq(expect_last_event(accepted, CMF_EVENT_FAILED).error, ETIMEDOUT);
	stock_expect(unanswered, RDMA_CM_EVENT_REJECTED);
	ck_assert_uint_eq(expect_last_event(taken, CMF_EVENT_FAILED).error, ETIMEDOUT);
	ck_assert_int_eq(cmf_reject(taken, 0, NULL, 0), -ECONNRESET);
	stock_expect(queued, RDMA_CM_EVENT_REJECTED);
	wait_for_refused(service, CMF_CAUSE_DEADLINE, 1);

	ck_assert_int_eq(poll_now(listener), 0);
	ck_assert_int_eq(poll_now(kept), 0);
	ck_assert(!stock_has_event(established));
}

static void close_on_peers(int listener, uint64_t service, struct stock **peers, int count)
{
	for (int i = 0; i < count; i++) {
		int conn;

		peers[i] = stock_connect_rank(service, i);
		conn = take(listener);
		establish_stock(conn, peers[i]);
		close(conn);
	}
}

/* A stock peer answers a disconnect only as it closes. */
TEST(an_answer_makes_room_for_another_disconnect_and_silence_ends_the_wait)
{
	uint64_t service = unique_port_service(), other_service = unique_port_service();
	struct stock *peers[PEERS], *other;
	int other_listener;

	/* First, since rdma_cm refuses a channel once its process's credentials have changed. */
	other_listener = as_user(STRANGER, listen_to_all(other_service));

	set_module_parameter("max_disconnecting", DISCONNECTING);
	close_on_peers(listen_to_all(service), service, peers, PEERS);
	for (int i = 0; i < USERS_SHARE; i++)
		stock_expect(peers[i], RDMA_CM_EVENT_DISCONNECTED);
	assert_quiet_for(peers[USERS_SHARE]->id->channel->fd, 100);

	stock_close(peers[0]);
	stock_expect(peers[USERS_SHARE], RDMA_CM_EVENT_DISCONNECTED);

	close_on_peers(other_listener, other_service, &other, 1);
	stock_expect(other, RDMA_CM_EVENT_DISCONNECTED);
	ck_assert(!stock_has_event(peers[PEERS - 1]));

	for (int i = USERS_SHARE + 1; i < PEERS; i++)
		stock_expect(peers[i], RDMA_CM_EVENT_DISCONNECTED);
}
