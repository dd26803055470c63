// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The symbols of LIBCMFILTER_1.0 touch no byte beyond a structure's first size. Each
 * structure here ends at a page that is not mapped.
 */
#include <dlfcn.h>
#include <sys/mman.h>

#include "support/selftest.h"

#define FIRST(function) ((typeof(function) *)dlvsym(RTLD_DEFAULT, #function, "LIBCMFILTER_1.0"))

static void *before_a_hole(size_t size)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	ck_assert(pages != MAP_FAILED && !mprotect(pages + page, page, PROT_NONE));
	return pages + page - size;
}

TEST(a_connection_keeps_to_the_first_sizes)
{
	struct cmf_resolve_args *resolve = before_a_hole(CMF_RESOLVE_ARGS_SIZE_V1);
	struct cmf_listen_args *listen = before_a_hole(CMF_LISTEN_ARGS_SIZE_V1);
	struct cmf_request *request = before_a_hole(CMF_REQUEST_ARGS_SIZE_V1);
	struct cmf_event *event = before_a_hole(CMF_EVENT_SIZE_V1);
	int listener, conn;

	resolve->service_id = unique_job_service();
	resolve->destination = parse_address(guest_address());
	listen->service_id = resolve->service_id;
	listener = FIRST(cmf_listen)(listen, 0);
	ck_assert_int_ge(listener, 0);
	conn = FIRST(cmf_resolve)(resolve, 0);
	ck_assert_int_eq(FIRST(cmf_event)(conn, event), 0);
	ck_assert_uint_eq(event->type, CMF_EVENT_RESOLVED);
	send_request(conn, "old", 3);
	ck_assert_int_ge(FIRST(cmf_take)(listener, request, 0), 0);
	ck_assert_str_eq((char *)request->message.data, "old");
}

TEST(listings_keep_to_the_first_sizes)
{
	struct cmf_explain_args *explain = before_a_hole(CMF_EXPLAIN_ARGS_SIZE_V1);
	struct cmf_listen_args *hold = before_a_hole(CMF_LISTEN_ARGS_SIZE_V1);
	char *members = before_a_hole(2UL * CMF_MEMBER_INFO_SIZE_V1);
	struct cmf_member_info *second = (void *)(members + CMF_MEMBER_INFO_SIZE_V1);
	struct cmf_cursor cursor = {};
	int fd;

	explain->service_id = unique_job_service();
	hold->service_id = explain->service_id;
	ck_assert_int_ge(FIRST(cmf_hold)(hold), 0);
	hold->hold_ms = 1234;
	fd = FIRST(cmf_hold)(hold);

	ck_assert_int_eq(FIRST(cmf_list_members)(fd, hold->service_id, &cursor, (void *)members, 2),
			 2);
	ck_assert_uint_eq(second->hold_ms, 1234);
	ck_assert_int_eq(FIRST(cmf_explain)(fd, explain), 0);
	ck_assert(explain->member.flags & CMF_MEMBER_HOLDER);
}
