/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A request's progress. Every event has the two communication IDs that the CM messages
 * carry, to tie it to a capture.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_cm_filter

#if !defined(CMF_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define CMF_TRACE_H

#include <linux/tracepoint.h>

#include "conn/conn.h"

#define CMF_TRACE_EVENT_TYPES						\
	CMF_NAME(CMF_EVENT_DISCONNECTED, "disconnected")		\
	CMF_NAME(CMF_EVENT_REJECTED, "rejected")			\
	CMF_NAME(CMF_EVENT_FAILED, "failed")				\
	CMF_NAME(CMF_EVENT_ANSWERED, "answered")			\
	CMF_NAME(CMF_EVENT_DEVICE_REMOVED, "device-removed")

#define CMF_TRACE_CAUSES CMF_CAUSE_NAMES(CMF_NAME, "-")

/* First export the values to perf and its kin, then name them in the output. */
#undef CMF_NAME
#define CMF_NAME(value, name) TRACE_DEFINE_ENUM(value);

CMF_TRACE_EVENT_TYPES
CMF_TRACE_CAUSES

#undef CMF_NAME
#define CMF_NAME(value, name) { value, name },

#define CMF_CONN_FIELDS							\
	__field(u64, service_id)					\
	__field(u32, device)						\
	__field(u32, local_comm_id)					\
	__field(u32, peer_comm_id)

#define CMF_CONN_ASSIGN(conn)						\
	do {								\
		__entry->service_id = (conn)->route.service_id;		\
		__entry->device = (conn)->route.device;			\
		__entry->local_comm_id = (conn)->local_comm_id;		\
		__entry->peer_comm_id = (conn)->peer_comm_id;		\
	} while (0)

#define CMF_CONN_FORMAT "service_id=0x%016llx device=%u local_comm_id=0x%08x peer_comm_id=0x%08x"
#define CMF_CONN_VALUES \
	__entry->service_id, __entry->device, __entry->local_comm_id, __entry->peer_comm_id

TRACE_EVENT(cmf_arrive,
	    TP_PROTO(const struct cmf_conn *conn, const u8 *data),
	    TP_ARGS(conn, data),
	    TP_STRUCT__entry(CMF_CONN_FIELDS
			     __array(u8, data, CMF_MATCH_SIZE)),
	    TP_fast_assign(CMF_CONN_ASSIGN(conn);
			   memcpy(__entry->data, data, CMF_MATCH_SIZE);),
	    TP_printk(CMF_CONN_FORMAT " data=%s", CMF_CONN_VALUES,
		      __print_hex_str(__entry->data, CMF_MATCH_SIZE)));

DECLARE_EVENT_CLASS(cmf_queue_class,
		    TP_PROTO(const struct cmf_conn *conn, u64 queue),
		    TP_ARGS(conn, queue),
		    TP_STRUCT__entry(CMF_CONN_FIELDS
				     __field(u64, queue)),
		    TP_fast_assign(CMF_CONN_ASSIGN(conn);
				   __entry->queue = queue;),
		    TP_printk(CMF_CONN_FORMAT " queue=%llu", CMF_CONN_VALUES, __entry->queue));

DEFINE_EVENT(cmf_queue_class, cmf_match,
	     TP_PROTO(const struct cmf_conn *conn, u64 queue),
	     TP_ARGS(conn, queue));

DEFINE_EVENT(cmf_queue_class, cmf_park,
	     TP_PROTO(const struct cmf_conn *conn, u64 queue),
	     TP_ARGS(conn, queue));

DEFINE_EVENT(cmf_queue_class, cmf_take,
	     TP_PROTO(const struct cmf_conn *conn, u64 queue),
	     TP_ARGS(conn, queue));

TRACE_EVENT(cmf_refuse,
	    TP_PROTO(const struct cmf_conn *conn, enum cmf_cause cause),
	    TP_ARGS(conn, cause),
	    TP_STRUCT__entry(CMF_CONN_FIELDS
			     __field(u32, cause)),
	    TP_fast_assign(CMF_CONN_ASSIGN(conn);
			   __entry->cause = cause;),
	    TP_printk(CMF_CONN_FORMAT " cause=%s", CMF_CONN_VALUES,
		      __print_symbolic(__entry->cause, CMF_TRACE_CAUSES { 0, "none" })));

TRACE_EVENT(cmf_establish,
	    TP_PROTO(const struct cmf_conn *conn),
	    TP_ARGS(conn),
	    TP_STRUCT__entry(CMF_CONN_FIELDS
			     __field(u32, peer_qp_num)),
	    TP_fast_assign(CMF_CONN_ASSIGN(conn);
			   __entry->peer_qp_num = conn->peer.qp_num;),
	    TP_printk(CMF_CONN_FORMAT " peer_qp_num=%u", CMF_CONN_VALUES, __entry->peer_qp_num));

TRACE_EVENT(cmf_end,
	    TP_PROTO(const struct cmf_conn *conn),
	    TP_ARGS(conn),
	    TP_STRUCT__entry(CMF_CONN_FIELDS
			     __field(u32, type)
			     __field(u32, reason)
			     __field(u32, error)),
	    TP_fast_assign(CMF_CONN_ASSIGN(conn);
			   __entry->type = conn->end.type;
			   __entry->reason = conn->end.reason;
			   __entry->error = conn->end.error;),
	    TP_printk(CMF_CONN_FORMAT " type=%s reason=%u error=%u", CMF_CONN_VALUES,
		      __print_symbolic(__entry->type, CMF_TRACE_EVENT_TYPES { 0, "none" }),
		      __entry->reason, __entry->error));

#endif /* CMF_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
