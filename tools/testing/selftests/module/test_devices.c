// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Several devices, and devices that come and go. */
#include <net/if.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "limits/callers.h"
#include "module/members.h"

/* How long poll() goes on reporting a removal to those who share a descriptor */
#define REMINDER_MS 1000

/* Not a stock client: librdmacm would keep the device open for good. */
static int connect_on(const struct rxe_device *device, uint64_t service, unsigned int flags)
{
	struct cmf_resolve_args args = resolve_args(service, device->address);

	args.flags = flags;
	return connect_with(args, 0);
}

static void assert_serves_on(int listener, uint64_t service, const struct rxe_device *device)
{
	int outgoing = connect_on(device, service, 0);
	int incoming = take(listener);

	ck_assert_uint_eq(route_of(incoming).device, device->index);
	establish(incoming, outgoing);
}

static void expect_removal_notice(int listener, const struct rxe_device *device)
{
	struct cmf_request request;

	ck_assert_int_eq(cmf_take(listener, &request, 0), -ENODEV);
	ck_assert_uint_eq(request.route.device, device->index);
}

TEST(a_service_follows_devices_as_they_come_and_go)
{
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);
	struct rxe_device device = plug_device();
	struct cmf_device_info listed[3];

	ck_assert_uint_eq(list_devices(service, listed, ARRAY_SIZE(listed)), 2);
	ck_assert_str_eq(listed[0].name, FIRST_DEVICE);
	ck_assert_str_eq(listed[1].name, device.name);
	ck_assert_uint_eq(listed[1].device, device.index);
	ck_assert_uint_eq(listed[1].error, 0);
	assert_serves_on(listener, service, &device);

	unplug_device(&device);
	ck_assert_int_eq(poll_now(listener), POLLIN);
	expect_removal_notice(listener, &device);
	ck_assert_int_eq(poll_now(listener), 0);
	ck_assert_uint_eq(list_devices(service, listed, ARRAY_SIZE(listed)), 1);

	replug_device(&device);
	assert_serves_on(listener, service, &device);
}

TEST(filters_choose_by_device)
{
	struct rxe_device device = plug_device();
	uint64_t service = unique_port_service();
	int on_first = listen_with(device_args(service, device_index(FIRST_DEVICE)));
	int on_extra = listen_with(device_args(service, device.index));
	int anywhere = listen_to_all(service);

	assert_serves_on(on_extra, service, &device);
	assert_serves_rank(on_first, service, 0);

	unplug_device(&device);
	expect_removal_notice(on_extra, &device);
	expect_removal_notice(anywhere, &device);
	ck_assert_int_eq(poll_now(on_first), 0);
	ck_assert_int_eq(try_listen(device_args(unique_port_service(), device.index)), -ENODEV);
}

static struct cmf_listen_args named_args(uint64_t service, const char *name, uint8_t port)
{
	struct cmf_listen_args args = device_args(service, 0);

	snprintf(args.place.device_name, sizeof(args.place.device_name), "%s", name);
	args.place.port_num = port;
	return args;
}

TEST(a_filter_passes_to_the_next_device_of_its_name)
{
	struct rxe_device device = plug_device();
	uint64_t service = unique_port_service();
	struct cmf_member_info members[2];
	int listener;

	hold_with(device_args(service, device.index));
	unplug_device(&device);
	ck_assert_int_eq(try_listen(named_args(service, "rxe_never", 0)), -ENODEV);
	ck_assert_int_eq(try_listen(named_args(service, device.name, 2)), -EINVAL);
	listener = listen_with(named_args(service, device.name, 1));

	replug_device(&device);
	assert_serves_on(listener, service, &device);
	expect_rejected(connect_rank(service, 0), CMF_REASON_NO_LISTENER);
	ck_assert_int_eq(try_listen(device_args(service, device.index)), -EEXIST);

	ck_assert_uint_eq(list_members(service, members, ARRAY_SIZE(members)), 2);
	ck_assert_uint_eq(members[0].queue, members[1].queue);
	ck_assert_uint_eq(members[0].filter.device, device.index);
	ck_assert_str_eq(members[0].place.device_name, device.name);
}

/* As under udev, which renames each device after it has appeared. */
TEST(a_filter_follows_a_device_that_is_renamed)
{
	struct rxe_device device = plug_device();
	uint64_t service = unique_port_service();
	int listener = listen_with(device_args(service, device.index));

	run_shell("rdma dev set %s name renamed", device.name);
	assert_serves_on(listener, service, &device);
	run_shell("rdma link delete renamed");
	expect_removal_notice(listener, &device);

	replug_device(&device);
	expect_rejected(connect_on(&device, service, 0), CMF_REASON_NO_LISTENER);
	run_shell("rdma dev set %s name renamed", device.name);
	assert_serves_on(listener, service, &device);
	run_shell("rdma dev set renamed name %s", device.name);
}

struct sharer {
	int listener;
	const struct rxe_device *device;
	int epoll;
	pthread_barrier_t told;
	int64_t told_ms;
};

static void *poll_for_removal(void *data)
{
	const struct sharer *sharer = data;
	struct cmf_request request;

	wait_readable(sharer->listener);
	expect_removal_notice(sharer->listener, sharer->device);
	ck_assert_int_eq(cmf_take(sharer->listener, &request, 0), -EAGAIN);
	wait_until(!poll_now(sharer->listener));
	return NULL;
}

TEST(removal_reaches_all_who_share_a_descriptor)
{
	struct rxe_device device = plug_device();
	struct sharer sharer = { listen_to_all(unique_port_service()), .device = &device };
	pthread_t threads[2];
	struct cmf_request request;
	pid_t children[2];

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = fork_child();
		if (!children[i]) {
			poll_for_removal(&sharer);
			_exit(0);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, poll_for_removal, &sharer), 0);

	unplug_device(&device);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		expect_success(children[i]);
		ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
	}

	in_child()
		ck_assert_int_eq(cmf_take(sharer.listener, &request, 0), -EAGAIN);

	/* A thread that only polls is left in peace, and still learns when it asks. */
	ck_assert_int_eq(poll_now(sharer.listener), 0);
	expect_removal_notice(sharer.listener, &device);
}

static void *take_removal_notice(void *data)
{
	struct sharer *sharer = data;

	expect_removal_notice(sharer->listener, sharer->device);
	return NULL;
}

/* The second time, a thread that it starts only then does the taking. */
TEST_LOOP(a_process_that_has_taken_hears_of_a_removal_however_late_it_polls, 2)
{
	struct rxe_device device = plug_device();
	struct link link = link_at(STAGE_QUEUED);
	pid_t worker = fork_child();

	if (!worker) {
		struct sharer sharer = { link.listener, .device = &device };
		pthread_t thread;

		reject_request(take(link.listener));
		raise(SIGSTOP);
		ck_assert_int_eq(poll_now(link.listener), POLLIN);
		if (_i) {
			ck_assert(!pthread_create(&thread, NULL, take_removal_notice, &sharer));
			ck_assert(!pthread_join(thread, NULL));
		} else {
			take_removal_notice(&sharer);
		}
		wait_until(!poll_now(link.listener));
		_exit(EXIT_SUCCESS);
	}
	ck_assert_int_eq(waitpid(worker, NULL, WUNTRACED), worker);
	unplug_device(&device);
	expect_removal_notice(link.listener, &device);
	wait_until(!poll_now(link.listener));
	kill(worker, SIGCONT);
	expect_success(worker);
}

static void *wait_in_the_same_set(void *data)
{
	struct sharer *sharer = data;
	struct epoll_event event;

	pthread_barrier_wait(&sharer->told);
	ck_assert(epoll_wait(sharer->epoll, &event, 1, 0) == 1 ||
		  now_ms() - sharer->told_ms >= REMINDER_MS - TIMER_SLACK_MS);
	expect_removal_notice(sharer->listener, sharer->device);
	return NULL;
}

TEST(one_thread_does_not_hide_a_removal_from_another_in_its_epoll_set)
{
	struct rxe_device device = plug_device();
	struct sharer sharer = { listen_to_all(unique_port_service()), .device = &device };
	struct epoll_event event;
	pthread_t thread;

	sharer.epoll = epoll_of(sharer.listener, 0);
	pthread_barrier_init(&sharer.told, NULL, 2);
	ck_assert_int_eq(pthread_create(&thread, NULL, wait_in_the_same_set, &sharer), 0);
	unplug_device(&device);
	for (int i = 0; i < 100; i++)
		ck_assert_int_eq(epoll_wait(sharer.epoll, &event, 1, 0), 1);

	sharer.told_ms = now_ms();
	expect_removal_notice(sharer.listener, &device);
	epoll_wait(sharer.epoll, &event, 1, 0);
	pthread_barrier_wait(&sharer.told);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	wait_until(!epoll_wait(sharer.epoll, &event, 1, 0));
}

/* It must not inherit a verbs context, or it would wait for itself. */
static pid_t start_unplugging(const struct rxe_device *device)
{
	pid_t child = fork_child();

	if (!child) {
		execlp("rdma", "rdma", "link", "delete", device->name, NULL);
		_exit(EXIT_FAILURE);
	}
	return child;
}

TEST(removal_wakes_waiters_and_ends_when_they_let_go)
{
	struct rxe_device device = plug_device();
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);
	int outgoing = connect_on(&device, service, 0);
	int incoming = take(listener);
	struct queue_pair *pair;
	pid_t taker, unplugger;

	establish(incoming, outgoing);
	taker = fork_child();
	if (!taker) {
		set_blocking(listener);
		expect_removal_notice(listener, &device);
		_exit(0);
	}
	wait_until_blocked(taker, SYS_ioctl);

	pair = queue_pair_for(incoming, IBV_QPT_RC);
	unplugger = start_unplugging(&device);
	expect_last_event(incoming, CMF_EVENT_DEVICE_REMOVED);
	expect_success(taker);

	ck_assert_int_eq(waitpid(unplugger, NULL, WNOHANG), 0);
	queue_pair_close(pair);
	expect_success(unplugger);
}

TEST(removal_ends_connections_at_every_stage)
{
	struct rxe_device device = plug_device();
	uint64_t service = unique_port_service();
	struct link untouched = link_at(STAGE_TAKEN);
	int listener = listen_to_all(service);
	int conns[10], count = 0;

	conns[count++] = resolve_with(resolve_args(service, device.address));
	for (enum stage stage = STAGE_ESTABLISHED; stage >= STAGE_TAKEN; stage--) {
		int outgoing = connect_on(&device, service, 0), incoming = take(listener);

		if (stage == STAGE_ESTABLISHED)
			establish(incoming, outgoing);
		if (stage == STAGE_REPLIED) {
			accept_request(incoming);
			expect_event(outgoing, CMF_EVENT_REPLY);
		}
		conns[count++] = outgoing;
		conns[count++] = incoming;
	}
	conns[count++] = connect_on(&device, service, 0);
	conns[count++] = connect_on(&device, unique_job_service(), CMF_CONN_RETRY);
	wait_for_waiting(service, 1);

	unplug_device(&device);
	for (int i = 0; i < count; i++) {
		expect_last_event(conns[i], CMF_EVENT_DEVICE_REMOVED);
		ck_assert_int_eq(cmf_reject(conns[i], 0, NULL, 0), -ECONNRESET);
	}
	wait_for_refused(service, CMF_CAUSE_DEVICE_REMOVED, 1);
	ck_assert_uint_eq(service_info(service).waiting, 0);
	establish(untouched.incoming, untouched.outgoing);
}

TEST(late_events_report_removal_after_the_end)
{
	struct rxe_device device = plug_device();
	int conn = connect_on(&device, unique_job_service(), CMF_CONN_LATE_EVENTS);
	struct cmf_event event;

	ck_assert_uint_eq(expect_event(conn, CMF_EVENT_REJECTED).last, 1);
	ck_assert(!(poll_now(conn) & POLLHUP));
	unplug_device(&device);

	do {
		ck_assert_int_eq(cmf_event(conn, &event), 0);
	} while (event.type == CMF_EVENT_TIMEWAIT_EXIT);
	ck_assert_uint_eq(event.type, CMF_EVENT_DEVICE_REMOVED);
	ck_assert_uint_eq(event.last, 0);
	ck_assert_int_eq(poll_now(conn), POLLHUP);
}

TEST(a_service_outlives_its_only_device)
{
	struct rxe_device first = first_device();
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);

	recreate_first_device();
	expect_removal_notice(listener, &first);
	assert_serves_rank(listener, service, 0);
}

/* This port space is not reserved, and rdma_cm hears of a new device before the module. */
TEST(a_collision_on_a_later_device_is_shown_and_tried_again)
{
	uint64_t service = (uint64_t)RDMA_PS_IB << 16 | unique_port();
	struct rxe_device device = first_device();
	struct stock *server = stock_listen(service, "0.0.0.0");
	struct cmf_device_info listed;
	int listener;

	ck_assert_ptr_nonnull(server);
	ck_assert_int_eq(try_listen(catch_all_args(service)), -EADDRINUSE);

	unplug_device(&device);
	listener = listen_to_all(service);
	replug_device(&device);
	ck_assert_uint_eq(list_devices(service, &listed, 1), 1);
	ck_assert_uint_eq(listed.error, EADDRINUSE);

	stock_close(server);
	wait_until(list_devices(service, &listed, 1) && !listed.error);
	assert_serves_on(listener, service, &device);
}

TEST(a_collision_on_one_device_leaves_no_listen_on_another)
{
	uint64_t service = (uint64_t)RDMA_PS_IB << 16 | unique_port();
	struct rxe_device device = plug_device();
	pid_t server = fork_child();

	if (!server) {
		ck_assert_ptr_nonnull(stock_listen(service, device.address));
		wait_to_be_killed();
	}
	wait_until_blocked(server, SYS_rt_sigsuspend);
	ck_assert_int_eq(try_listen(catch_all_args(service)), -EADDRINUSE);
	kill_child(server);
	ck_assert_int_eq(try_listen(catch_all_args(service)), 0);
}

TEST(link_local_addresses_name_their_interface)
{
	struct rxe_device device = plug_device();
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);
	struct cmf_request request;
	char host[32];
	int client;

	run_shell("ip address add fe80::7/64 dev %s nodad", device.netdev);
	snprintf(host, sizeof(host), "fe80::7%%%s", device.netdev);
	wait_for_gid(&device, host, true);
	client = connect_with(resolve_args(service, host), 0);

	establish(take_with(listener, &request, 0), client);
	assert_address(&request.route.local, host);
	ck_assert_uint_eq(request.route.local.scope_id, if_nametoindex(device.netdev));
	ck_assert_uint_eq(request.route.peer.scope_id, if_nametoindex(device.netdev));
}

TEST(filters_choose_by_interface)
{
	struct cmf_listen_args args = catch_all_args(unique_port_service());
	struct rxe_device devices[] = { plug_device(), plug_device() };
	int listeners[ARRAY_SIZE(devices)];

	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		expect_rejected(connect_on(&devices[i], args.service_id, 0),
				CMF_REASON_NO_LISTENER);
		args.place.interface = if_nametoindex(devices[i].netdev);
		listeners[i] = listen_with(args);
	}
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		assert_serves_on(listeners[i], args.service_id, &devices[i]);
}
