// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A channel has the events of its listeners and connections, and of rdma_cm, in one order. */
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "support/selftest.h"

#define ALL_EVENTS ((1U << CMF_EVENT_REQUEST) - 2)

static int channel;
static struct rdma_event_channel stock;

static void set_up(void)
{
	channel = open_channel();
	stock.fd = channel;
}

TEST_FIXTURE(set_up, NULL)

static int try_next(struct cmf_event *event)
{
	*event = (struct cmf_event){ .size = sizeof(*event) };
	return cmf_ioctl(channel, CMF_IOC_NEXT, event);
}

static void expect_next(enum cmf_event_type type, uint64_t cookie)
{
	struct cmf_event event;

	ck_assert_int_eq(try_next(&event), 0);
	ck_assert_uint_eq(event.type, type);
	ck_assert_uint_eq(event.cookie, cookie);
}

static void expect_nothing(void)
{
	struct cmf_event event;

	ck_assert_int_eq(poll_now(channel), 0);
	ck_assert_int_eq(try_next(&event), -EAGAIN);
}

/* An id of rdma_cm's, made through the channel, gets the event that its address is resolved. */
static void cause_rdma_cm_event(void)
{
	struct cmf_address host = parse_address(guest_address());
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };
	int edges = epoll_create1(0);
	struct sockaddr_storage to;
	struct rdma_cm_id *id;

	cmf_address_to_sockaddr(&host, &to);
	ck_assert_int_eq(rdma_create_id(&stock, &id, NULL, RDMA_PS_TCP), 0);
	ck_assert_int_eq(epoll_ctl(edges, EPOLL_CTL_ADD, channel, &edge), 0);
	epoll_wait(edges, &edge, 1, 0);
	ck_assert_int_eq(rdma_resolve_addr(id, NULL, (struct sockaddr *)&to, WAIT_LIMIT_MS), 0);
	ck_assert_int_eq(epoll_wait(edges, &edge, 1, WAIT_LIMIT_MS), 1);
	close(edges);
}

static void expect_rdma_cm_event(void)
{
	struct rdma_cm_event *event;

	expect_next(CMF_EVENT_RDMA_CM, 0);
	ck_assert_int_eq(rdma_get_cm_event(&stock, &event), 0);
	ck_assert_uint_eq(event->event, RDMA_CM_EVENT_ADDR_RESOLVED);
	rdma_ack_cm_event(event);
}

TEST(events_come_in_the_order_in_which_they_happened)
{
	struct link link = link_at(STAGE_REPLIED);

	attach(link.listener, channel, 0, 1);
	attach(link.incoming, channel, ALL_EVENTS, 2);
	cause_rdma_cm_event();
	ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	wait_readable(link.incoming);
	connect_and_queue(link.service, 0);
	cause_rdma_cm_event();
	cause_rdma_cm_event();
	close(link.outgoing);
	wait_until(poll_now(link.incoming) & POLLHUP);

	expect_rdma_cm_event();
	expect_next(CMF_EVENT_ESTABLISHED, 2);
	expect_next(CMF_EVENT_REQUEST, 1);
	expect_next(CMF_EVENT_REQUEST, 1);
	take(link.listener);
	expect_rdma_cm_event();
	expect_rdma_cm_event();
	expect_next(CMF_EVENT_DISCONNECTED, 2);
	expect_nothing();
}

TEST(only_the_wanted_events_count)
{
	struct link link = link_at(STAGE_REPLIED);

	attach(link.incoming, channel, 1 << CMF_EVENT_DISCONNECTED, 0);
	ck_assert_int_eq(cmf_confirm(link.outgoing), 0);
	wait_readable(link.incoming);
	expect_nothing();
	expect_event(link.incoming, CMF_EVENT_ESTABLISHED);
}

TEST(a_source_may_move_leave_or_be_lost)
{
	struct link link = link_at(STAGE_QUEUED);
	int other = open_channel();

	attach(link.listener, other, 0, 1);
	attach(link.listener, channel, 0, 2);
	ck_assert_int_eq(poll_now(other), 0);
	expect_next(CMF_EVENT_REQUEST, 2);
	attach(link.listener, -1, 0, 0);
	expect_nothing();

	attach(link.outgoing, other, ALL_EVENTS, 0);
	close(other);
	attach(link.listener, channel, 0, 0);
	close(link.listener);
	expect_next(CMF_EVENT_LOST, 0);
	expect_nothing();
	expect_rejected(link.outgoing, CMF_REASON_CONSUMER);
}

TEST(a_waiter_is_woken)
{
	struct cmf_step_args wait = { .size = sizeof(wait) };
	uint64_t service = unique_job_service();
	pid_t child;

	attach(listen_to_all(service), channel, 0, 0);
	ck_assert_int_eq(cmf_ioctl(channel, CMF_IOC_WAIT, &wait), -EAGAIN);
	set_blocking(channel);
	child = fork_child();
	if (!child)
		_exit(cmf_ioctl(channel, CMF_IOC_WAIT, &wait));
	wait_until_blocked(child, SYS_ioctl);
	connect_rank(service, 0);
	expect_success(child);
}

TEST(no_other_file_can_be_wrapped)
{
	const int files[] = {
		-1, channel, epoll_create1(0), open("/dev/null", O_RDWR),
		open("/dev/infiniband/rdma_cm", O_RDONLY), open("/dev/infiniband/rdma_cm", O_PATH),
	};
	int listener = listen_to_all(unique_job_service());

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct cmf_channel_args args = { .size = sizeof(args), .rdma_cm = files[i] };

		ck_assert_int_eq(cmf_open_as(CMF_IOC_CHANNEL, &args, 0), -EBADF);
	}
	for (int i = 0; i < 2; i++) {
		struct cmf_attach_args args = { sizeof(args), .channel = i ? listener : files[2] };

		ck_assert_int_eq(cmf_ioctl(listener, CMF_IOC_ATTACH, &args), -EBADF);
	}
	ck_assert_int_eq(write(listener, files, sizeof(files)), -1);
}
