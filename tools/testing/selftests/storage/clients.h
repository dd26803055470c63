/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The guest's three addresses as three clients, and what the tests of this folder ask of them. */
#ifndef SELFTESTS_CLIENTS_H
#define SELFTESTS_CLIENTS_H

#include "limits/callers.h"
#include "limits/raw_peer.h"
#include "module/members.h"

enum client { FIRST, SECOND, IPV6 };

static inline const char *address_of_client(enum client client)
{
	if (client == IPV6)
		return guest_address6();
	return client == SECOND ? guest_second_address() : guest_address();
}

/* Returns once the request has arrived, so that requests keep their order. */
static inline int connect_from(uint64_t service, enum client client)
{
	struct cmf_resolve_args args;
	uint64_t arrived = service_info(service).arrived;
	int conn;

	args = resolve_args(service, address_of_client(client == IPV6 ? IPV6 : FIRST));
	args.source = parse_address(address_of_client(client));
	conn = connect_with(args, client);
	wait_until(service_info(service).arrived > arrived);
	return conn;
}

/* A new connection of @client, which @listener must get */
static inline struct link link_from(uint64_t service, enum client client, int listener)
{
	struct link link = { service, listener, connect_from(service, client), -1 };

	ck_assert_int_eq(poll_now(listener), POLLIN);
	link.incoming = take_rank(listener, client);
	establish(link.incoming, link.outgoing);
	return link;
}

static inline void end_link(struct link link)
{
	close(link.outgoing);
	expect_last_event(link.incoming, CMF_EVENT_DISCONNECTED);
	close(link.incoming);
}

static inline void assert_refused_as(uint64_t service, enum client client, enum cmf_cause cause)
{
	bool is_final = cause != CMF_CAUSE_UNGUARDED && cause != CMF_CAUSE_OUTAGE &&
			cause != CMF_CAUSE_NO_MATCH;
	uint64_t before = service_info(service).refused[cause];
	int conn = connect_from(service, client);

	ck_assert_uint_eq(service_info(service).refused[cause], before + 1);
	expect_rejected(conn, is_final ? CMF_REASON_CONSUMER : CMF_REASON_NO_LISTENER);
	close(conn);
}

static inline struct cmf_member_info member_info(uint64_t service, uint32_t number)
{
	struct cmf_cursor cursor = { .position = number };
	struct cmf_member_info member;
	int module = cmf_open(0);

	ck_assert_int_eq(cmf_list_members(module, service, &cursor, &member, 1), 1);
	ck_assert_uint_eq(member.member, number);
	close(module);
	return member;
}

static inline void pause_member(uint64_t service, uint32_t number, unsigned int flags)
{
	int module = cmf_open(0);

	ck_assert_int_eq(cmf_pause(module, service, number, member_info(service, number).queue,
				   flags), 0);
	close(module);
}

static inline struct cmf_listen_args at_address(struct cmf_listen_args args, const char *network)
{
	struct cmf_address address;
	unsigned int bits;

	ck_assert_int_eq(cmf_parse_address(&address, &bits, network), 0);
	ck_assert_int_eq(cmf_filter_add_address(&args.filter, CMF_SIDE_LOCAL, &address, bits), 0);
	return args;
}

static inline struct cmf_listen_args by_client(uint64_t service)
{
	return with_flags(shared_args(service), CMF_LISTEN_CLIENTS);
}

static inline struct cmf_prefix prefix_of(const char *network, bool deny)
{
	struct cmf_prefix prefix = { .deny = deny };
	struct cmf_address address;
	unsigned int bits;

	ck_assert_int_eq(cmf_parse_address(&address, &bits, network), 0);
	prefix.family = address.family;
	prefix.bits = bits;
	for (unsigned int bit = 0; bit < bits; bit++)
		prefix.bytes[bit / 8] |= address.bytes[bit / 8] & 0x80 >> bit % 8;
	return prefix;
}

/* The result of a guard that ends at once */
static inline int try_guard(struct cmf_guard_args args)
{
	int guard = cmf_guard(&args);

	return guard < 0 ? guard : close(guard);
}

#endif
