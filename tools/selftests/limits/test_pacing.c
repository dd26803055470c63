// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Closed connections that wait their turn to disconnect. A stock peer answers only as it closes. */
#include "support/selftest.h"

#define PLACES		4
#define USERS_PLACES	(PLACES / 2)
#define PEERS		(USERS_PLACES + 3)
#define OTHER_USER	1000

TEST_FIXTURE(restore_guest, restore_guest)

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

TEST(an_answer_makes_room_and_silence_ends_the_wait)
{
	uint64_t service = unique_port_service(), other_service = unique_port_service();
	struct stock *peers[PEERS], *other;
	int other_listener;

	/* First, since rdma_cm refuses a channel once its process's credentials have changed. */
	ck_assert_int_eq(seteuid(OTHER_USER), 0);
	other_listener = listen_to_all(other_service);
	ck_assert_int_eq(seteuid(0), 0);

	set_module_parameter("max_disconnecting", PLACES);
	close_on_peers(listen_to_all(service), service, peers, PEERS);
	for (int i = 0; i < USERS_PLACES; i++)
		stock_expect(peers[i], RDMA_CM_EVENT_DISCONNECTED);
	assert_quiet_for(peers[USERS_PLACES]->id->channel->fd, 100);

	stock_close(peers[0]);
	stock_expect(peers[USERS_PLACES], RDMA_CM_EVENT_DISCONNECTED);

	close_on_peers(other_listener, other_service, &other, 1);
	stock_expect(other, RDMA_CM_EVENT_DISCONNECTED);
	ck_assert(!stock_has_event(peers[PEERS - 1]));

	for (int i = USERS_PLACES + 1; i < PEERS; i++)
		stock_expect(peers[i], RDMA_CM_EVENT_DISCONNECTED);
}
