// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fields that are out of range, or that contradict each other. */
#include "support/selftest.h"

#define BEYOND_24_BITS (1 << 24)

/* Makes the call with one field of otherwise good arguments changed. */
#define assert_refused(fd, command, good, field, value, error)			\
	do {									\
		typeof(good) changed = (good);					\
		int result;							\
										\
		changed.field = (value);					\
		result = try_ioctl(fd, command, &changed);			\
		ck_assert_msg(result == -(error), "%s gave %d", #field, result);\
	} while (0)

TEST(listen)
{
	struct cmf_listen_args args = catch_all_args(unique_port_service());
	int fd = cmf_open(0);

	assert_refused(fd, CMF_IOC_LISTEN, args, filter.value[CMF_MATCH_SIZE - 1], 1, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, filter.device, 1, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, hold_ms, 1, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, group, 1, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, flags, CMF_LISTEN_GROUP, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, flags, CMF_LISTEN_ASSIGN, EINVAL);
	/* ib_cm keeps the IDs whose top byte is 2 to itself. */
	assert_refused(fd, CMF_IOC_LISTEN, args, service_id, 0x0200000000000000, EINVAL);
	assert_refused(fd, CMF_IOC_LISTEN, args, service_id, 0x0200000000000001, EINVAL);
	assert_refused(fd, CMF_IOC_HOLD, args, flags, CMF_LISTEN_SHARE, EINVAL);
	assert_refused(fd, CMF_IOC_HOLD, args, group, 1, EINVAL);

	ck_assert(!service_exists(args.service_id));
	ck_assert_int_eq(try_ioctl(fd, CMF_IOC_LISTEN, &args), 0);
}

TEST(resolve)
{
	struct cmf_resolve_args args = resolve_args(unique_port_service(), guest_address());
	int fd = cmf_open(0);

	assert_refused(fd, CMF_IOC_RESOLVE, args, flags, CMF_CONN_NONBLOCK, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, retry_ms, 1, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, ack_timeout, 32, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, destination.family, 0, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, destination.family, AF_UNIX, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, destination.port, 1, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, destination.bytes[4], 1, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, source.port, 1, EINVAL);
	assert_refused(fd, CMF_IOC_RESOLVE, args, source, parse_address(guest_address6()), EINVAL);

	ck_assert_int_eq(try_ioctl(fd, CMF_IOC_RESOLVE, &args), 0);
	expect_event(fd, CMF_EVENT_RESOLVED);
}

TEST(take)
{
	struct cmf_request args = { .size = sizeof(args) };
	struct link link = link_at(STAGE_QUEUED);

	assert_refused(link.listener, CMF_IOC_TAKE, args, flags, CMF_CONN_RETRY, EINVAL);
	establish(take(link.listener), link.outgoing);
}

static void refuse_bad_messages(int conn, unsigned long command, size_t room)
{
	struct cmf_send_args args = { .size = sizeof(args), .message = fake_message(NULL, 0) };

	assert_refused(conn, command, args, message.qp_num, BEYOND_24_BITS, EINVAL);
	assert_refused(conn, command, args, message.ece_vendor, BEYOND_24_BITS, EINVAL);
	assert_refused(conn, command, args, message.qkey, 1, EINVAL);
	assert_refused(conn, command, args, message.flow_control, 2, EINVAL);
	assert_refused(conn, command, args, message.retry_count, 8, EINVAL);
	assert_refused(conn, command, args, message.rnr_retry_count, 8, EINVAL);
	assert_refused(conn, command, args, message.srq, 2, EINVAL);
	assert_refused(conn, command, args, message.data_len, room + 1, EMSGSIZE);
	assert_refused(conn, command, args, message.data_len, UINT8_MAX, EMSGSIZE);
	if (command == CMF_IOC_CONNECT)
		assert_refused(conn, command, args, message.qp_type, IBV_QPT_UD, EINVAL);
}

TEST(connect_and_accept)
{
	struct link link = link_at(STAGE_RESOLVED);

	refuse_bad_messages(link.outgoing, CMF_IOC_CONNECT, CMF_REQUEST_SIZE - CMF_IP_HEADER_SIZE);
	send_request(link.outgoing, NULL, 0);
	link.incoming = take(link.listener);
	refuse_bad_messages(link.incoming, CMF_IOC_ACCEPT, CMF_REPLY_SIZE);
	establish(link.incoming, link.outgoing);
}

TEST(reject_and_disconnect)
{
	struct cmf_end_args args = { .size = sizeof(args) };
	struct link link = link_at(STAGE_TAKEN);
	int conn = link.incoming;

	assert_refused(conn, CMF_IOC_REJECT, args, reason, CMF_REASON_STALE, EINVAL);
	assert_refused(conn, CMF_IOC_REJECT, args, data_len, CMF_REJECT_SIZE + 1, EMSGSIZE);
	establish(conn, link.outgoing);

	assert_refused(conn, CMF_IOC_DISCONNECT, args, reason, CMF_REASON_CONSUMER, EINVAL);
	assert_refused(conn, CMF_IOC_DISCONNECT, args, data_len, CMF_DISCONNECT_SIZE + 1, EMSGSIZE);
	ck_assert_int_eq(poll_now(conn), 0);
}

TEST(list)
{
	uint64_t service = unique_port_service();
	struct cmf_member_info member;
	struct cmf_list_args args = list_args(service, &member, sizeof(member), 1);
	int fd = listen_to_all(service);

	assert_refused(fd, CMF_IOC_LIST_MEMBERS, args, count, 0, EINVAL);
	assert_refused(fd, CMF_IOC_LIST_MEMBERS, args, record_size, CMF_MEMBER_INFO_SIZE_V1 - 1,
		       EINVAL);
	assert_refused(fd, CMF_IOC_LIST_MEMBERS, args, record_size, 4097, EINVAL);
	assert_refused(fd, CMF_IOC_LIST_MEMBERS, args, records, 0, EFAULT);
	for (unsigned int call = CMF_IOC_LIST_DEVICES; call <= CMF_IOC_LIST_REFUSALS; call++)
		assert_refused(fd, call, args, service_id, unique_port_service(), ENOENT);
}
