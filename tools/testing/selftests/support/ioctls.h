/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The tests' one list of the module's ioctls and their structures. */
#ifndef SELFTESTS_IOCTLS_H
#define SELFTESTS_IOCTLS_H

#include "selftest.h"

#define CALL_INDEX(command)	(_IOC_NR(command) - CMF_IOC_BASE)
#define IOCTL_CALLS		(CALL_INDEX(CMF_IOC_LIST_PREFIXES) + 1)

enum kind {
	BLANK = 1 << 0,
	LISTENER = 1 << 1,
	HOLDER = 1 << 2,
	INCOMING = 1 << 3,
	OUTGOING = 1 << 4,
	MONITOR = 1 << 5,
	CHANNEL = 1 << 6,
	GUARD = 1 << 7,
	CONNECTION = INCOMING | OUTGOING,
	ANY_KIND = BLANK | LISTENER | HOLDER | CONNECTION | MONITOR | CHANNEL | GUARD,
};

union arguments {
	uint32_t size;
	struct cmf_listen_args listen;
	struct cmf_resolve_args resolve;
	struct cmf_request request;
	struct cmf_send_args send;
	struct cmf_end_args end;
	struct cmf_step_args step;
	struct cmf_event event;
	struct cmf_channel_args channel;
	struct cmf_attach_args attach;
	struct cmf_query_args query;
	struct cmf_qp_attr_args qp_attr;
	struct cmf_list_args list;
	struct cmf_explain_args explain;
	struct cmf_cache_info cache;
	struct cmf_pause_args pause;
	struct cmf_totals totals;
	struct cmf_monitor_args monitor;
	struct cmf_notice notice;
	struct cmf_guard_args guard;
	struct cmf_select_args select;
	/* Room for a caller that knows a longer structure */
	uint8_t bytes[1024];
};

struct ioctl_call {
	const char *name;
	unsigned long command;
	size_t size;
	/* Spelled out, as released programs have it compiled in */
	size_t first_size;
	/* The kinds of endpoint that it is for */
	enum kind kinds;
	bool has_output;
	/* Offsets of bytes in which the top bit is reserved; 0 ends the list */
	size_t reserved[8];
};

/* By CALL_INDEX() */
extern const struct ioctl_call ioctl_calls[IOCTL_CALLS];

#endif
