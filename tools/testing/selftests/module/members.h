/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Listeners and holders: with one setting changed, paused, waited on, and with a client. */
#ifndef SELFTESTS_MEMBERS_H
#define SELFTESTS_MEMBERS_H

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "support/selftest.h"

static inline struct cmf_listen_args with_flags(struct cmf_listen_args args, unsigned int flags)
{
	args.flags |= flags;
	return args;
}

static inline struct cmf_listen_args with_backlog(struct cmf_listen_args args, uint32_t backlog)
{
	args.backlog = backlog;
	return args;
}

static inline struct cmf_listen_args with_hold(struct cmf_listen_args args, uint32_t hold_ms)
{
	args.hold_ms = hold_ms;
	return args;
}

static inline struct cmf_listen_args shared_args(uint64_t service)
{
	return with_flags(catch_all_args(service), CMF_LISTEN_SHARE);
}

static inline struct cmf_listen_args device_args(uint64_t service, uint32_t device)
{
	struct cmf_listen_args args = catch_all_args(service);

	args.filter.flags = CMF_FILTER_DEVICE;
	args.filter.device = device;
	return args;
}

/* Pauses or resumes the first member of a service. */
static inline void set_paused(uint64_t service, bool paused)
{
	struct cmf_member_info member = {};
	struct cmf_list_args args = list_args(service, &member, sizeof(member), 1);
	unsigned int flags = paused ? 0 : CMF_PAUSE_RESUME;
	int module = cmf_open(0);

	ck_assert_int_eq(try_ioctl(module, CMF_IOC_LIST_MEMBERS, &args), 0);
	ck_assert_uint_eq(args.count, 1);
	ck_assert_int_eq(cmf_pause(module, service, member.member, member.queue, flags), 0);
	close(module);
}

/* An epoll set with @fd in it. Unlike poll(), it becomes readable only if @fd is woken. */
static inline int epoll_of(int fd, uint32_t flags)
{
	struct epoll_event event = { .events = EPOLLIN | flags };
	int epoll = epoll_create1(0);

	ck_assert_int_eq(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), 0);
	return epoll;
}

/* Moves a listener into a child that sleeps in a take, accepts that request and exits. */
static inline pid_t start_taker(int listener)
{
	pid_t child = fork_child();
	struct cmf_request request;

	if (!child) {
		set_blocking(listener);
		accept_request(cmf_take(listener, &request, 0));
		_exit(EXIT_SUCCESS);
	}
	close(listener);
	wait_until_blocked(child, SYS_ioctl);
	return child;
}

/* A catch-all listener, and a stock client whose request it has taken */
struct stock_link {
	uint64_t service;
	int listener;
	struct stock *client;
	int conn;
};

static inline struct stock_link take_stock_client(uint64_t service, unsigned int conn_flags)
{
	struct stock_link link = { service, .listener = listen_to_all(service) };

	link.client = stock_connect_rank(service, 0);
	link.conn = take_with(link.listener, NULL, conn_flags);
	return link;
}

static inline uint64_t unique_udp_service(void)
{
	return cmf_udp_service(unique_port());
}

#endif
