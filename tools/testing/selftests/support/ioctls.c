// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "ioctls.h"

#define AT(field) offsetof(union arguments, field)

#define CALL(name, type, first_size, kinds, has_output, ...)				\
	[CALL_INDEX(CMF_IOC_##name)] = {						\
		#name, CMF_IOC_##name, sizeof(struct cmf_##type),		\
		first_size, kinds, has_output, { __VA_ARGS__ }				\
	}

#define LISTEN_CALL(name)								\
	CALL(name, listen_args, 232, BLANK, true, AT(listen.flags), AT(listen.reserved), \
	     AT(listen.filter.flags), AT(listen.place.reserved[0]),			\
	     AT(listen.place.reserved[2]), AT(listen.owner), AT(listen.reserved2))

const struct ioctl_call ioctl_calls[IOCTL_CALLS] = {
	LISTEN_CALL(LISTEN),
	LISTEN_CALL(HOLD),
	CALL(RESOLVE, resolve_args, 72, BLANK, false, AT(resolve.flags) + 1,
	     AT(resolve.reserved[0]),
	     AT(resolve.reserved[2]), AT(resolve.reserved2[0]), AT(resolve.reserved2[2]),
	     AT(resolve.reserved3)),
	CALL(TAKE, request, 360, LISTENER, true, AT(request.flags) + 1),
	CALL(CONNECT, send_args, 256, OUTGOING, false, AT(send.reserved)),
	CALL(ACCEPT, send_args, 256, INCOMING, false, AT(send.reserved)),
	CALL(CONFIRM, step_args, 8, OUTGOING, false, AT(step.reserved)),
	CALL(NOTIFY, step_args, 8, CONNECTION, false, AT(step.reserved)),
	CALL(REJECT, end_args, 232, CONNECTION, false, AT(end.reserved)),
	CALL(DISCONNECT, end_args, 232, CONNECTION, false, AT(end.reserved), AT(end.reason)),
	CALL(EVENT, event, 264, CONNECTION, true, AT(event.reserved)),
	CALL(QUERY, query_args, 184, CONNECTION, true, AT(query.reserved), AT(query.reserved2),
	     AT(query.reserved3)),
	CALL(QP_ATTR, qp_attr_args, 152, CONNECTION, true, AT(qp_attr.qp_state)),
	CALL(LIST_SERVICES, list_args, 40, ANY_KIND, true, AT(list.service_id)),
	CALL(LIST_DEVICES, list_args, 40, ANY_KIND, true),
	CALL(LIST_MEMBERS, list_args, 40, ANY_KIND, true),
	CALL(LIST_REFUSALS, list_args, 40, ANY_KIND, true),
	CALL(EXPLAIN, explain_args, 368, ANY_KIND, true),
	CALL(CACHE_INFO, cache_info, 48, ANY_KIND, true, AT(cache.reserved), AT(cache.reserved2)),
	CALL(PAUSE, pause_args, 32, ANY_KIND, false, AT(pause.flags), AT(pause.reserved)),
	CALL(LIST_CONNECTIONS, list_args, 40, ANY_KIND, true),
	CALL(TOTALS, totals, 216, ANY_KIND, true, AT(totals.reserved), AT(totals.reserved2)),
	CALL(MONITOR, monitor_args, 16, BLANK, false, AT(monitor.reserved)),
	CALL(NOTICE, notice, 544, MONITOR, true, AT(notice.reserved)),
	CALL(CHANNEL, channel_args, 16, BLANK, false, AT(channel.reserved), AT(channel.reserved2)),
	CALL(ATTACH, attach_args, 24, LISTENER | CONNECTION, false, AT(attach.reserved)),
	CALL(NEXT, event, 264, CHANNEL, true, AT(event.reserved)),
	CALL(WAIT, step_args, 8, CHANNEL, false, AT(step.reserved)),
	CALL(RDMA_CM_FD, step_args, 8, CHANNEL, false, AT(step.reserved)),
	CALL(GUARD, guard_args, 72, BLANK, false, AT(guard.flags), AT(guard.reserved),
	     AT(guard.owner), AT(guard.address.port), AT(guard.address.scope_id)),
	CALL(SELECT, select_args, 8, BLANK, false),
	CALL(LIST_OWNERS, list_args, 40, ANY_KIND, true),
	CALL(LIST_CLIENTS, list_args, 40, ANY_KIND, true),
	CALL(LIST_WAITING, list_args, 40, ANY_KIND, true),
	CALL(LIST_PREFIXES, list_args, 40, ANY_KIND, true),
};
