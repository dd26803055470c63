// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Messages that nobody answers. ib_cm reports them without holding the id, so these
 * calls can cross a close. CMF_CLOSES sets how often that is tried.
 */
#include "limits/callers.h"
#include "limits/meters.h"
#include "limits/raw_peer.h"
#include "support/selftest.h"

/* Longer than the impatient peer waits for a reply */
#define LATEST_CLOSE_US	40000
/* Enough to keep an unload busy until a removal has begun */
#define LINGERING	256
#define REMEMBERED	4

static int accept_impatient_peer(const struct raw_peer *peer, int listener, uint64_t service)
{
	struct raw_request request = raw_request(peer, service, 0);
	int conn;

	request.impatient = true;
	raw_send(peer, &request);
	conn = take(listener);
	accept_request(conn);
	return conn;
}

TEST(an_unconfirmed_reply_fails_long_before_the_deadline)
{
	uint64_t service = unique_port_service();
	struct raw_peer peer = raw_peer_local();
	int conn = accept_impatient_peer(&peer, listen_to_all(service), service);

	ck_assert_uint_eq(expect_last_event(conn, CMF_EVENT_FAILED).error, ETIMEDOUT);
}

/* Without lingering, the close itself destroys the id. */
TEST_LOOP(a_close_may_cross_the_failure_of_a_reply, 2)
{
	uint64_t service = unique_port_service();
	struct raw_peer peer = raw_peer_local();
	int listener = listen_to_all(service);
	unsigned int closes = setting("CMF_CLOSES", 24);

	if (_i)
		set_module_parameter("max_lingering", 0);
	start_random(_i);
	for (unsigned int i = 0; i < closes; i++) {
		int conn = accept_impatient_peer(&peer, listener, service);

		usleep(random_below(LATEST_CLOSE_US));
		if (poll_now(conn))
			expect_last_event(conn, CMF_EVENT_FAILED);
		close(conn);
	}
	assert_serves_rank(listener, service, 0);
	ck_assert_uint_eq(service_info(service).taken, closes + 1);
}

TEST(a_disconnect_that_cannot_be_sent_ends_with_an_error)
{
	struct rxe_device device = plug_device();
	uint64_t service = unique_job_service();
	int listener = listen_to_all(service);
	int client = connect_with(resolve_args(service, device.address), 0);

	need_roce("only there does a GID go with its address");
	establish(take(listener), client);
	run_shell("ip address flush %s", device.netdev);
	wait_for_gid(&device, device.address, false);

	ck_assert_int_eq(cmf_disconnect(client, NULL, 0), 0);
	ck_assert_uint_eq(expect_last_event(client, CMF_EVENT_DISCONNECTED).error, ECONNABORTED);
}

static void leave_lingering(const struct rxe_device *device)
{
	struct raw_peer peer = raw_peer_open(device->name, device->address, device->address);
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);

	raw_fill(&peer, service, LINGERING);
	for (int i = 0; i < LINGERING; i++) {
		int conn = take(listener);

		accept_request(conn);
		close(conn);
	}
}

TEST(a_device_may_go_while_an_unload_ends_its_connections)
{
	struct rxe_device device = plug_device();
	pid_t unloader;

	need_many_address_handles();
	/* In a child, whose exit closes every descriptor that would pin the module. */
	in_child()
		leave_lingering(&device);
	ck_assert_int_eq(cm_messages_sent(device.name, "rej"), 0);

	unloader = fork_child();
	if (!unloader) {
		unload_module();
		_exit(EXIT_SUCCESS);
	}
	wait_until(cm_messages_sent(device.name, "rej"));
	unplug_device(&device);
	expect_success(unloader);

	ck_assert_int_eq(load_module(), 0);
	link_at(STAGE_ESTABLISHED);
}

/* Sends a numbered request. Unless it is taken for a copy, its listener rejects it. */
static bool is_a_copy(const struct raw_peer *peer, const struct link *server, uint32_t number)
{
	struct raw_request request = raw_request(peer, server->service, 0);
	uint64_t copies = service_info(server->service).refused[CMF_CAUSE_DUPLICATE];
	int conn;

	request.number = number;
	raw_flood(peer, &request, 1);
	if (service_info(server->service).refused[CMF_CAUSE_DUPLICATE] > copies)
		return true;
	conn = take(server->listener);
	reject_request(conn);
	close(conn);
	return false;
}

static struct link listen_as(uid_t user)
{
	struct link server = { .service = unique_port_service() };

	server.listener = as_user(user, listen_to_all(server.service));
	return server;
}

TEST(a_user_evicts_only_its_own_records_of_taken_requests)
{
	uint32_t strangers = fake_qp_num(), numbers[4 * REMEMBERED];
	const size_t oldest_kept = ARRAY_SIZE(numbers) - REMEMBERED;
	struct raw_peer peer = raw_peer_local();
	struct link owner, stranger;

	/* Earlier cases have left records. */
	unload_module();
	ck_assert_int_eq(load_module(), 0);
	ck_assert_int_eq(read_number("/sys/module/ib_cm_filter/parameters/max_remembered"), 131072);
	set_module_parameter("max_remembered", 2 * REMEMBERED + 1);
	owner = listen_as(OWNER);
	stranger = listen_as(STRANGER);

	ck_assert(!is_a_copy(&peer, &stranger, strangers));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		numbers[i] = fake_qp_num();
		ck_assert(!is_a_copy(&peer, &owner, numbers[i]));
	}
	ck_assert(is_a_copy(&peer, &stranger, strangers));
	for (size_t i = oldest_kept; i < ARRAY_SIZE(numbers); i++)
		ck_assert(is_a_copy(&peer, &owner, numbers[i]));
	ck_assert(!is_a_copy(&peer, &owner, numbers[oldest_kept - 1]));
}

static bool neighbour_is(const char *state, const char *host)
{
	char command[128];

	snprintf(command, sizeof(command), "ip neighbour show %s | grep -q %s", host, state);
	return !system(command);
}

TEST(a_host_that_misses_one_round_of_arp_is_asked_again)
{
	struct rxe_device device = plug_device();
	struct cmf_resolve_args args;
	char host[sizeof(device.address) + 1];
	int conn;

	need_roce("it gives the host an Ethernet address");
	snprintf(host, sizeof(host), "%s0", device.address);
	run_shell("ip link set %s arp on", device.netdev);
	args = resolve_args(unique_job_service(), host);
	args.flags = CMF_CONN_RETRY;
	conn = cmf_resolve(&args, O_NONBLOCK);
	ck_assert_int_ge(conn, 0);

	wait_until(neighbour_is("FAILED", host));
	wait_until(neighbour_is("INCOMPLETE", host));
	ck_assert_int_eq(poll_now(conn), 0);
	run_shell("ip neighbour replace %s dev %s lladdr 02:00:00:00:00:01", host, device.netdev);
	expect_event(conn, CMF_EVENT_RESOLVED);
}
