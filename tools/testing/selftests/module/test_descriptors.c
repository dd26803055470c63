// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Endpoints behave like any other descriptor. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "limits/callers.h"
#include "module/members.h"

TEST(calls_that_would_wait_fail_without_blocking)
{
	struct link link = link_at(STAGE_TAKEN);
	struct cmf_request request;
	struct cmf_event event;

	ck_assert_int_eq(cmf_take(link.listener, &request, 0), -EAGAIN);
	ck_assert_int_eq(cmf_event(link.incoming, &event), -EAGAIN);
	ck_assert_int_eq(cmf_event(link.outgoing, &event), -EAGAIN);
}

TEST_LOOP(a_taken_descriptor_has_the_flags_asked_for, 2)
{
	struct link link = link_at(STAGE_QUEUED);
	struct cmf_request request;
	int conn = cmf_take(link.listener, &request, _i ? CMF_CONN_NONBLOCK : 0);

	ck_assert_int_eq(fcntl(conn, F_GETFD), FD_CLOEXEC);
	ck_assert_int_eq(fcntl(conn, F_GETFL) & O_NONBLOCK, _i ? O_NONBLOCK : 0);
}

TEST(poll_follows_requests_and_events)
{
	struct link link = link_at(STAGE_QUEUED);
	int holder = hold_with(catch_all_args(link.service));

	ck_assert_int_eq(poll_now(cmf_open(0)), 0);
	ck_assert_int_eq(poll_now(holder), 0);
	ck_assert_int_eq(poll_now(link.listener), POLLIN);
	link.incoming = take(link.listener);
	ck_assert_int_eq(poll_now(link.listener), 0);
	ck_assert_int_eq(poll_now(link.incoming), 0);

	establish(link.incoming, link.outgoing);
	ck_assert_int_eq(poll_now(link.incoming), 0);
	close(link.outgoing);
	wait_readable(link.incoming);
	ck_assert_int_eq(poll_now(link.incoming), POLLIN | POLLHUP);
	expect_last_event(link.incoming, CMF_EVENT_DISCONNECTED);
}

static uint32_t next_edge(int epoll)
{
	struct epoll_event event;

	ck_assert_int_eq(epoll_wait(epoll, &event, 1, WAIT_LIMIT_MS), 1);
	return event.events;
}

TEST(epoll_reports_every_new_request)
{
	uint64_t service = unique_port_service();
	int epoll = epoll_of(listen_to_all(service), EPOLLET);

	for (int rank = 0; rank < 3; rank++) {
		ck_assert_int_eq(poll_now(epoll), 0);
		connect_rank(service, rank);
		ck_assert_uint_eq(next_edge(epoll), EPOLLIN);
	}
}

TEST(epoll_works_when_registered_on_a_blank_endpoint)
{
	struct cmf_listen_args listen = catch_all_args(unique_port_service());
	struct cmf_resolve_args resolve = resolve_args(listen.service_id, guest_address());
	int listener = cmf_open(O_NONBLOCK), outgoing = cmf_open(O_NONBLOCK);
	int listener_epoll = epoll_of(listener, EPOLLET);
	int outgoing_epoll = epoll_of(outgoing, EPOLLET);

	ck_assert_int_eq(try_ioctl(listener, CMF_IOC_LISTEN, &listen), 0);
	ck_assert_int_eq(try_ioctl(outgoing, CMF_IOC_RESOLVE, &resolve), 0);
	ck_assert_uint_eq(next_edge(outgoing_epoll), EPOLLIN);
	expect_event(outgoing, CMF_EVENT_RESOLVED);

	send_request(outgoing, NULL, 0);
	ck_assert_uint_eq(next_edge(listener_epoll), EPOLLIN);
	reject_request(take(listener));
	ck_assert_uint_eq(next_edge(outgoing_epoll), EPOLLIN | EPOLLHUP);
}

TEST(only_the_last_close_ends_an_object)
{
	struct link link = link_at(STAGE_TAKEN);
	int listener = dup(link.listener), incoming = dup(link.incoming);

	close(link.listener);
	close(link.incoming);
	establish(incoming, link.outgoing);
	assert_serves_rank(listener, link.service, 1);

	close(listener);
	ck_assert(!service_exists(link.service));
	ck_assert_int_eq(poll_now(link.outgoing), 0);
	close(incoming);
	expect_last_event(link.outgoing, CMF_EVENT_DISCONNECTED);
}

TEST(descriptors_travel_over_unix_sockets)
{
	uint64_t service = unique_port_service();
	struct stock *client;
	int sockets[2];

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets), 0);
	send_descriptor(sockets[0], listen_to_all(service));
	client = stock_connect_rank(service, 0);
	in_child()
		send_descriptor(sockets[1], take(receive_descriptor(sockets[1])));
	establish_stock(receive_descriptor(sockets[0]), client);
}

TEST(a_request_survives_a_full_descriptor_table)
{
	struct link link = link_at(STAGE_QUEUED);
	struct cmf_request request;
	int spare = dup(STDIN_FILENO);

	allow_descriptors(spare + 1);
	for (int i = 0; i < 3; i++)
		ck_assert_int_eq(cmf_take(link.listener, &request, 0), -EMFILE);

	close(spare);
	establish(take_rank(link.listener, 0), link.outgoing);
}

/* Repeated, since a request that was dispatched again would be lost the second time. */
TEST(failed_takes_keep_the_order_and_leak_no_descriptor)
{
	static const struct cmf_request read_only = { .size = sizeof(read_only) };
	struct link link = link_at(STAGE_QUEUED);
	int next_free;

	connect_rank(link.service, 1);
	wait_for_waiting(link.service, 2);
	next_free = dup(STDIN_FILENO);
	close(next_free);

	for (int i = 0; i < 3; i++)
		ck_assert_int_eq(try_ioctl(link.listener, CMF_IOC_TAKE, (void *)&read_only),
				 -EFAULT);
	ck_assert_int_eq(take_rank(link.listener, 0), next_free);
	take_rank(link.listener, 1);
}

/* A thread that blocks in CMF_IOC_TAKE or CMF_IOC_EVENT */
struct waiter {
	int fd;
	bool takes;
	pthread_t thread;
	atomic_int task;
	int result;
};

static void *run_waiter(void *argument)
{
	struct waiter *waiter = argument;
	struct cmf_request request;
	struct cmf_event event;

	waiter->task = gettid();
	if (waiter->takes)
		waiter->result = cmf_take(waiter->fd, &request, 0);
	else
		waiter->result = cmf_event(waiter->fd, &event);
	return NULL;
}

static void start_waiter(struct waiter *waiter, const struct link *link, bool takes)
{
	*waiter = (struct waiter) { .fd = takes ? link->listener : link->incoming, .takes = takes };
	set_blocking(waiter->fd);
	ck_assert_int_eq(pthread_create(&waiter->thread, NULL, run_waiter, waiter), 0);
	wait_until(waiter->task);
	wait_until_blocked(waiter->task, SYS_ioctl);
}

static int join_waiter(struct waiter *waiter)
{
	ck_assert_int_eq(pthread_join(waiter->thread, NULL), 0);
	return waiter->result;
}

static void assert_waiter_can_be_woken(struct waiter *waiter, const struct link *link)
{
	if (waiter->takes)
		connect_rank(link->service, 1);
	else
		close(link->outgoing);
	ck_assert_int_ge(join_waiter(waiter), 0);
}

static atomic_bool signalled;

static void note_signal(int number)
{
	signalled = number;
}

static void interrupt(const struct waiter *waiter, int flags)
{
	struct sigaction action = { .sa_handler = note_signal, .sa_flags = flags };

	ck_assert_int_eq(sigaction(SIGUSR1, &action, NULL), 0);
	ck_assert_int_eq(pthread_kill(waiter->thread, SIGUSR1), 0);
	wait_until(signalled);
}

TEST_LOOP(a_signal_interrupts_a_wait, 2)
{
	struct link link = link_at(STAGE_ESTABLISHED);
	struct waiter waiter;

	start_waiter(&waiter, &link, _i);
	interrupt(&waiter, 0);
	ck_assert_int_eq(join_waiter(&waiter), -EINTR);
}

TEST_LOOP(a_wait_restarts_after_a_signal, 2)
{
	struct link link = link_at(STAGE_ESTABLISHED);
	struct waiter waiter;

	start_waiter(&waiter, &link, _i);
	interrupt(&waiter, SA_RESTART);
	assert_waiter_can_be_woken(&waiter, &link);
}

/* As with a socket, the waiting call keeps the object alive. */
TEST_LOOP(close_does_not_wait_for_a_blocked_thread, 2)
{
	struct link link = link_at(STAGE_ESTABLISHED);
	struct waiter waiter;

	start_waiter(&waiter, &link, _i);
	ck_assert_int_eq(close(waiter.fd), 0);
	assert_waiter_can_be_woken(&waiter, &link);
}

TEST(a_blocked_thread_does_not_hold_up_other_calls)
{
	struct link link = link_at(STAGE_ESTABLISHED);
	struct waiter waiter;

	start_waiter(&waiter, &link, false);
	ck_assert_int_eq(cmf_disconnect(link.incoming, NULL, 0), 0);
	ck_assert_int_eq(join_waiter(&waiter), 0);
}

TEST(close_does_not_wait_for_events_to_be_read)
{
	struct link link = link_at(STAGE_REPLIED);

	ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	wait_readable(link.incoming);
	ck_assert_int_eq(close(link.incoming), 0);

	wait_until(poll_now(link.outgoing) & POLLHUP);
	ck_assert_int_eq(close(link.outgoing), 0);
}
