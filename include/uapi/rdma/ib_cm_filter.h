/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
#ifndef _UAPI_RDMA_IB_CM_FILTER_H
#define _UAPI_RDMA_IB_CM_FILTER_H

#include <linux/ioctl.h>
#include <linux/types.h>
#include <rdma/ib_user_sa.h>
#include <rdma/ib_user_verbs.h>

/**
 * DOC: General rules
 *
 * Opening /dev/infiniband/cm_filter gives a blank endpoint. CMF_IOC_LISTEN,
 * CMF_IOC_HOLD, CMF_IOC_GUARD, CMF_IOC_RESOLVE, CMF_IOC_MONITOR or CMF_IOC_CHANNEL makes it a
 * listener, a holder, a guard, an outgoing connection, a monitor or a channel, with the
 * credentials and network namespace of the task that makes that call; a failed call leaves it
 * blank. The last close() ends the object.
 *
 * Every structure that an ioctl takes starts with its size. A caller may pass a
 * shorter one, down to its CMF_*_SIZE_V1: the rest counts as zero and is not written.
 * It may pass a longer one than the module knows if the excess is zero. Reserved
 * fields and unknown flags must be zero. Fields marked "out" are ignored on the way in.
 * Layouts are the same for 32-bit and 64-bit callers. Numbers are in host byte
 * order unless their type says otherwise.
 *
 * CMF_IOC_TAKE, CMF_IOC_EVENT and CMF_IOC_NOTICE wait unless the descriptor has O_NONBLOCK,
 * and restart under SA_RESTART. poll() reports POLLIN when they have something to
 * return, and POLLHUP once a connection can have no further event.
 */

/**
 * DOC: Errors
 *
 * - E2BIG: the structure is longer than the module's and the excess is not zero,
 *   or it is longer than 4096 bytes.
 * - EACCES: the service belongs to another user, who has not admitted the caller or whom the
 *   caller does not trust.
 * - EADDRINUSE: something outside this module holds the service ID or port; or another
 *   network namespace has the job in an InfiniBand partition that both are in.
 * - EADDRNOTAVAIL: the address cannot be used for RDMA, as 127.0.0.1 cannot.
 * - EAGAIN: the call would wait, and the descriptor has O_NONBLOCK.
 * - EBADF: a descriptor in the structure is not open, or not of the kind that it must be.
 * - EBADFD: the ioctl is not for this kind of endpoint.
 * - ECONNRESET: the connection has ended. Its last event says why.
 * - EDQUOT: the rules would exceed the service owner's share of max_prefixes.
 * - EEXIST: an identical filter has a listener, and the two do not share in the same way.
 * - EFAULT: a pointer is bad. No request or event is lost.
 * - EINTR: a signal arrived while the call waited.
 * - EISCONN: with CMF_CONN_RDMA_CM, the connection is established already.
 * - EINVAL: the size is too small, a field is out of range, or a reserved field
 *   or unknown flag is set.
 * - EMFILE, ENFILE: no descriptor is left. The request stays queued.
 * - EMLINK: the port has CMF_MAX_OWNERS owners.
 * - EMSGSIZE: the private data does not fit the message.
 * - ENODEV: the RDMA device is not there, or has just been removed.
 * - ENOENT: there is no such service or member, or no filter matches.
 * - ENOMEM: the kernel or the device lacks memory. The call can be repeated.
 * - ENOSPC: the service has CMF_MAX_FILTERS filters, or a guard has more than
 *   CMF_MAX_PREFIXES prefixes.
 * - ENOTTY: the ioctl is unknown.
 * - ENOTUNIQ: the filter overlaps another, and neither takes precedence; or the port has
 *   several owners, and an administrator's guard names none.
 * - EOPNOTSUPP: the call does not apply to a datagram service.
 * - EPERM: the service ID needs a capability. In a container that shares the host's devices,
 *   opening a port needs CAP_NET_ADMIN, and so does a job if the container is rootless, unless
 *   the module's parameter trust_containers is set.
 * - EPIPE: the connection's events have all been read.
 * - EPROTO: the call is out of turn in the handshake.
 * - ETOOMANYREFS: the service's holders name CMF_MAX_GROUPS other groups.
 * - EUSERS: the filter has CMF_MAX_MEMBERS listeners and holders, or the user has
 *   CMF_MAX_MONITORS monitors.
 * - EXFULL: the service has CMF_MAX_MASKS distinct masks.
 */

#define CMF_DEVICE_PATH		"/dev/infiniband/cm_filter"

/*
 * Version 2 adds CMF_CONN_ADDRESS_EVENTS and fields beyond the sizes below. Version 3 adds
 * CMF_CONN_STEPWISE, CMF_IOC_CACHE_INFO and the end of struct cmf_resolve_args. Version 4 adds
 * CMF_LISTEN_MINE, CMF_LISTEN_WATCH, the ioctls from CMF_IOC_PAUSE on, and the ends of
 * struct cmf_member_info and struct cmf_refusal. Version 5 adds CMF_LISTEN_OWNER, CMF_CONN_TOS
 * and the later flags of both kinds, the ioctls from CMF_IOC_CHANNEL on, and further ends.
 */
#define CMF_ABI_VERSION		5

/*
 * The least sizes that the module takes, for ever. These structures grow at their end;
 * the others are embedded in them, and never change.
 */
#define CMF_LISTEN_ARGS_SIZE_V1		232
#define CMF_RESOLVE_ARGS_SIZE_V1	72
#define CMF_REQUEST_ARGS_SIZE_V1	360
#define CMF_SEND_ARGS_SIZE_V1		256
#define CMF_STEP_ARGS_SIZE_V1		8
#define CMF_END_ARGS_SIZE_V1		232
#define CMF_EVENT_SIZE_V1		264
#define CMF_QUERY_ARGS_SIZE_V1		184
#define CMF_QP_ATTR_ARGS_SIZE_V1	152
#define CMF_LIST_ARGS_SIZE_V1		40
#define CMF_EXPLAIN_ARGS_SIZE_V1	368
#define CMF_CACHE_INFO_SIZE_V1		48
#define CMF_PAUSE_ARGS_SIZE_V1		32
#define CMF_TOTALS_SIZE_V1		216
#define CMF_MONITOR_ARGS_SIZE_V1	16
#define CMF_NOTICE_SIZE_V1		544
#define CMF_CHANNEL_ARGS_SIZE_V1	16
#define CMF_ATTACH_ARGS_SIZE_V1		24
#define CMF_CONNECTION_INFO_SIZE_V1	136
#define CMF_SERVICE_INFO_SIZE_V1	232
#define CMF_DEVICE_INFO_SIZE_V1		72
#define CMF_MEMBER_INFO_SIZE_V1		256
#define CMF_REFUSAL_SIZE_V1		152
#define CMF_GUARD_ARGS_SIZE_V1		72
#define CMF_SELECT_ARGS_SIZE_V1		8
#define CMF_CLIENT_INFO_SIZE_V1		40
#define CMF_WAITING_INFO_SIZE_V1	192
#define CMF_PREFIX_SIZE_V1		20

/* A service ID is one of these bases plus a port or a 32-bit job number. */
#define CMF_SERVICE_TCP		0x0000000001060000ULL
#define CMF_SERVICE_UDP		0x0000000001110000ULL
#define CMF_SERVICE_JOB		0x1002434d00000000ULL

/* What a filter sees, and how much of that rdma_cm's header takes on a port. */
#define CMF_MATCH_SIZE		92
#define CMF_IP_HEADER_SIZE	36

/* Private data in each message. On a port, requests lose the header's share. */
#define CMF_REQUEST_SIZE		92
#define CMF_REPLY_SIZE			196
#define CMF_REJECT_SIZE			148
#define CMF_DISCONNECT_SIZE		220
#define CMF_DATAGRAM_REQUEST_SIZE	216
#define CMF_DATAGRAM_REPLY_SIZE		136
#define CMF_DATA_MAX			224

/* Later versions may raise these limits. */
#define CMF_MAX_MASKS		64
#define CMF_MAX_FILTERS		1048576
#define CMF_MAX_MEMBERS		4096
#define CMF_MAX_GROUPS		64
#define CMF_MAX_OWNERS		256
#define CMF_MAX_REFUSALS	16
#define CMF_MAX_MONITORS	8
#define CMF_MAX_NOTICES		1024
#define CMF_MAX_PREFIXES	262144
#define CMF_MAX_RATE_MS		3600000

#define CMF_REQUEST_WINDOW	32
#define CMF_DEFAULT_BACKLOG	4096
#define CMF_DEFAULT_HOLD_MS	60000
/* A client that is asked to wait gives up soon after this, and does not say so. */
#define CMF_MAX_HOLD_MS		960000

/* How long a client stays with its sharer after its last connection. */
#define CMF_CLIENT_LINGER_MS	10000

/* Times to an answer are counted up to this, up to ten times this, and so on; the last is open. */
#define CMF_FIRST_BUCKET_NS	100000
#define CMF_ANSWER_BUCKETS	8

/* In place of a member's number. */
#define CMF_NO_MEMBER		0xffffffffU

/* The family of a GID where an address may stand. It is AF_IB, which some C libraries lack. */
#define CMF_FAMILY_GID		27

#define CMF_DEVICE_NAME_SIZE	64

/* Reject reasons from the InfiniBand specification that matter here. */
#define CMF_REASON_TIMEOUT	4
#define CMF_REASON_NO_LISTENER	8
#define CMF_REASON_STALE	10
#define CMF_REASON_CONSUMER	28
#define CMF_REASON_VENDOR_OPTION 35

/**
 * struct cmf_ip_header - how rdma_cm starts the private data of a request to a port
 * @version: 0
 * @ip_version: 4 or 6, in the high four bits
 * @source_port: the client's port
 * @source: the client's address; IPv4 takes the last four bytes
 * @destination: the address that it connected to, likewise
 */
struct cmf_ip_header {
	__u8 version;
	__u8 ip_version;
	__be16 source_port;
	__u8 source[16];
	__u8 destination[16];
};

/**
 * struct cmf_job_header - how a request to one of a job's ports starts
 * @destination_port: that port, never 0
 * @source_port: the client's
 * @source: the client's address; IPv4 as ``::ffff:192.0.2.1``
 * @destination: the address that it connected to, likewise
 */
struct cmf_job_header {
	__be16 destination_port;
	__be16 source_port;
	__u8 source[16];
	__u8 destination[16];
};

/**
 * struct cmf_address - an IP address and port
 * @family: AF_INET, AF_INET6, or 0 for none
 * @port: the port, or 0
 * @scope_id: the interface of a link-local IPv6 address, otherwise 0
 * @bytes: the address; IPv4 takes the first four bytes and the rest are zero
 */
struct cmf_address {
	__u16 family;
	__be16 port;
	__u32 scope_id;
	__u8 bytes[16];
};

/**
 * enum cmf_filter_flags - flags of struct cmf_filter
 * @CMF_FILTER_DEVICE: match only requests that arrive on the given device
 */
enum cmf_filter_flags {
	CMF_FILTER_DEVICE = 1 << 0,
};

/**
 * struct cmf_filter - which requests a queue gets
 * @flags: from enum cmf_filter_flags
 * @device: with CMF_FILTER_DEVICE, the index that ibv_get_device_index() gives;
 *          otherwise 0
 * @value: the wanted bits; those outside @mask must be zero
 * @mask: the bits that count
 *
 * A request matches when ``(data & mask) == value``. On a port the bytes start
 * with struct cmf_ip_header. All zeroes is the catch-all.
 *
 * A filter stays with its device when that is renamed. When the device is removed, the
 * filter passes to the next one that has its name, unless that one gets the name by a
 * rename and has filters of its own by then.
 */
struct cmf_filter {
	__u32 flags;
	__u32 device;
	__u8 value[CMF_MATCH_SIZE];
	__u8 mask[CMF_MATCH_SIZE];
};

/**
 * struct cmf_place - where a filter's requests arrive; zero fields match anything
 * @interface: the index of a network interface, such as a link-local address's scope
 * @port_num: a port of the filter's device; needs CMF_FILTER_DEVICE. A device's only
 *            port counts as 0.
 * @reserved: 0
 * @device_name: with CMF_FILTER_DEVICE and a device index of 0, the device by its name,
 *               terminated. It may be absent while another filter waits for it.
 */
struct cmf_place {
	__u32 interface;
	__u8 port_num;
	__u8 reserved[3];
	char device_name[CMF_DEVICE_NAME_SIZE];
};

/**
 * enum cmf_listen_flags - flags of struct cmf_listen_args
 * @CMF_LISTEN_ASSIGN: open a new job service with a free, random ID
 * @CMF_LISTEN_SHARE: listeners only: share the queue with others that set this
 * @CMF_LISTEN_GROUP: holders only: while this holder lives, members of the given
 *                    group may join the service. For the service's owner or
 *                    CAP_NET_ADMIN.
 * @CMF_LISTEN_MINE: fail with EACCES if another user has opened the service, even if the
 *                   caller could join it
 * @CMF_LISTEN_WATCH: holders only: poll() reports POLLIN while requests are parked in the queue
 * @CMF_LISTEN_OWNER: trust the given user as the service's owner too; not with CMF_LISTEN_MINE
 * @CMF_LISTEN_JOB_PORTS: jobs only: requests start with struct cmf_job_header. If the call that
 *                        opens the service says so, and every listener does, its address tells
 *                        namespaces in one InfiniBand partition apart. A client of a port whose
 *                        listener has closed is also told not to try again.
 * @CMF_LISTEN_CLIENTS: with CMF_LISTEN_SHARE: keep each client with one sharer; see
 *                      struct cmf_client_info. All of a queue's sharers set it, or none.
 * @CMF_LISTEN_GUARDED: while this member lives, its queue refuses all requests unless the
 *                      service has a guard's rules
 * @CMF_LISTEN_OUTAGE: holders only: the hold time also runs from when the last listener left.
 *                     Once it is over, requests are refused at once until a listener is back.
 *                     It takes effect if all of the queue's holders set it.
 * @CMF_LISTEN_GATE: holders only: a listener that comes while this holder is not paused starts
 *                   paused itself
 *
 * The last two also apply to the listeners of queues without a holder whose filters only add an
 * address or a place to the holder's.
 *
 * Whoever owns a service decides who else gets its requests. So a call joins only a service
 * of the caller's own user, of root or of the user that it names, whatever its capabilities.
 *
 * On a port, a filter with one whole destination address claims that address, and any other
 * claims them all. Users whose claims do not meet have a service each, with the same ID.
 */
enum cmf_listen_flags {
	CMF_LISTEN_ASSIGN = 1 << 0,
	CMF_LISTEN_SHARE = 1 << 1,
	CMF_LISTEN_GROUP = 1 << 2,
	CMF_LISTEN_MINE = 1 << 3,
	CMF_LISTEN_WATCH = 1 << 4,
	CMF_LISTEN_OWNER = 1 << 5,
	CMF_LISTEN_JOB_PORTS = 1 << 6,
	CMF_LISTEN_CLIENTS = 1 << 7,
	CMF_LISTEN_GUARDED = 1 << 8,
	CMF_LISTEN_OUTAGE = 1 << 9,
	CMF_LISTEN_GATE = 1 << 10,
};

/**
 * struct cmf_listen_args - CMF_IOC_LISTEN and CMF_IOC_HOLD
 * @size: sizeof(struct cmf_listen_args)
 * @flags: from enum cmf_listen_flags
 * @service_id: the service; with CMF_LISTEN_ASSIGN, 0 in and the new ID out
 * @filter: the requests wanted
 * @backlog: how many requests may wait, or 0 for CMF_DEFAULT_BACKLOG
 * @hold_ms: holders only: how long a request may stay parked, or 0 for
 *           CMF_DEFAULT_HOLD_MS
 * @group: with CMF_LISTEN_GROUP, a group ID; otherwise 0
 * @member: out: this endpoint's number in CMF_IOC_LIST_MEMBERS; after EEXIST or
 *          ENOTUNIQ, that of the one in the way
 * @pid: out: that member's process, or 0 if the caller cannot see it
 * @reserved: 0
 * @place: narrows @filter
 * @max_hold_ms: out: the longest that a request can wait now, whatever @hold_ms says:
 *               the module's deadline, or CMF_MAX_HOLD_MS if that is less
 * @abi_version: out: the module's CMF_ABI_VERSION; one of version 1 leaves it 0
 * @owner: with CMF_LISTEN_OWNER, a user ID; otherwise 0
 * @reserved2: 0
 *
 * A listener takes requests from its filter's queue. A holder keeps the queue
 * without taking from it. A service in CMF_SERVICE_UDP gets datagram (SIDR)
 * requests; any other gets connection requests.
 */
struct cmf_listen_args {
	__u32 size;
	__u32 flags;
	__aligned_u64 service_id;
	struct cmf_filter filter;
	__u32 backlog;
	__u32 hold_ms;
	__u32 group;
	__u32 member;
	__s32 pid;
	__u32 reserved;
	struct cmf_place place;
	__u32 max_hold_ms;
	__u32 abi_version;
	__u32 owner;
	__u32 reserved2;
};

/**
 * struct cmf_message - what one side tells the other
 * @qp_num: the sender's queue pair, 24 bits
 * @qkey: in a datagram answer, the Q_Key, or 0 for RDMA_UDP_QKEY; otherwise 0
 * @ece_vendor: enhanced connection establishment: the vendor, 24 bits, 0 for none
 * @ece_options: that vendor's options
 * @qp_type: an enum ibv_qp_type. CMF_IOC_CONNECT takes RC, UC or XRC_SEND;
 *           CMF_IOC_ACCEPT ignores it.
 * @responder_resources: RDMA reads that the local side serves at once
 * @initiator_depth: RDMA reads that the local side issues at once
 * @flow_control: 1 if the sender has end-to-end flow control, else 0
 * @retry_count: requests only: transport retries for both sides, 0 to 7
 * @rnr_retry_count: receiver-not-ready retries for the side that gets this, 0 to 7
 * @srq: 1 if the sender uses a shared receive queue, else 0
 * @data_len: bytes in @data. No length travels, so a received message has all that
 *            its kind can carry, padded with zeroes.
 * @data: the application's private data, without struct cmf_ip_header
 *
 * Both depths are from the local point of view, in received messages too. There
 * they are the peer's wish and may exceed what the device can do.
 */
struct cmf_message {
	__u32 qp_num;
	__u32 qkey;
	__u32 ece_vendor;
	__u32 ece_options;
	__u8 qp_type;
	__u8 responder_resources;
	__u8 initiator_depth;
	__u8 flow_control;
	__u8 retry_count;
	__u8 rnr_retry_count;
	__u8 srq;
	__u8 data_len;
	__u8 data[CMF_DATA_MAX];
};

/**
 * struct cmf_route - the two ends of a connection
 * @service_id: the service
 * @node_guid: the local device's GUID
 * @device: its index, as ibv_get_device_index() gives it
 * @port_num: its port
 * @reserved: 0
 * @pkey: the partition key
 * @local: this side's address
 * @peer: the other side's. An incoming request to a port names both in its header.
 *        For other services they come from the GIDs on RoCE, and are empty on
 *        InfiniBand.
 * @local_gid: this side's GID
 * @peer_gid: the other side's; zero for a datagram request on InfiniBand
 */
struct cmf_route {
	__aligned_u64 service_id;
	__aligned_be64 node_guid;
	__u32 device;
	__u8 port_num;
	__u8 reserved;
	__u16 pkey;
	struct cmf_address local;
	struct cmf_address peer;
	__u8 local_gid[16];
	__u8 peer_gid[16];
};

/**
 * enum cmf_conn_flags - flags for a new connection
 * @CMF_CONN_NONBLOCK: CMF_IOC_TAKE only: give the new descriptor O_NONBLOCK
 * @CMF_CONN_LATE_EVENTS: after the last event, still report CMF_EVENT_TIMEWAIT_EXIT
 *                        and CMF_EVENT_DEVICE_REMOVED, for programs that keep the
 *                        queue pair
 * @CMF_CONN_RETRY: CMF_IOC_RESOLVE only: while the host's address does not resolve,
 *                  or it answers CMF_REASON_NO_LISTENER, try again until the timeout.
 *                  Follow a host whose MAC address or LID changes before it has the request.
 *                  Without this, an absent host fails after about 16 s. Time that the
 *                  process spends stopped or frozen between tries does not count.
 * @CMF_CONN_ADDRESS_EVENTS: report CMF_EVENT_ADDRESS_CHANGED
 * @CMF_CONN_STEPWISE: CMF_IOC_RESOLVE only: keep to rdma_cm's steps. The call itself fails
 *                     if there is no route, as with ENETUNREACH, or with EAGAIN if the
 *                     source's subnet has no manager. The address and the path each have
 *                     the timeout and one try; a refused path gives EINVAL.
 *                     CMF_EVENT_ADDRESS_RESOLVED comes first. No deadline runs from
 *                     CMF_EVENT_RESOLVED until CMF_IOC_CONNECT, which starts the module's anew.
 * @CMF_CONN_TOS: CMF_IOC_RESOLVE only: the type of service is meant even if it is 0
 * @CMF_CONN_RDMA_CM: end as rdma_cm's connections do. The peer's disconnect is answered only
 *                    by CMF_IOC_DISCONNECT or close(). Between CMF_IOC_ACCEPT and
 *                    CMF_EVENT_ESTABLISHED, CMF_IOC_DISCONNECT does nothing, and CMF_IOC_REJECT
 *                    rejects with CMF_REASON_CONSUMER and no data. After that, CMF_IOC_NOTIFY
 *                    fails with EISCONN. Only a disconnect leads to CMF_EVENT_TIMEWAIT_EXIT.
 * @CMF_CONN_EAGER: with CMF_CONN_STEPWISE: CMF_IOC_CONNECT may come before CMF_EVENT_RESOLVED
 * @CMF_CONN_REJECT: CMF_IOC_TAKE only: reject the request with CMF_REASON_CONSUMER and return 0,
 *                   for a caller that has no descriptor left
 */
enum cmf_conn_flags {
	CMF_CONN_NONBLOCK = 1 << 0,
	CMF_CONN_LATE_EVENTS = 1 << 1,
	CMF_CONN_RETRY = 1 << 2,
	CMF_CONN_ADDRESS_EVENTS = 1 << 3,
	CMF_CONN_STEPWISE = 1 << 4,
	CMF_CONN_TOS = 1 << 5,
	CMF_CONN_RDMA_CM = 1 << 6,
	CMF_CONN_EAGER = 1 << 7,
	CMF_CONN_REJECT = 1 << 8,
};

/**
 * struct cmf_request - CMF_IOC_TAKE
 * @size: sizeof(struct cmf_request)
 * @flags: from enum cmf_conn_flags
 * @route: out: where the request came from and arrived
 * @message: out: what the client sent
 *
 * Returns the close-on-exec descriptor of the listener's oldest request, to be
 * answered with CMF_IOC_ACCEPT or CMF_IOC_REJECT. Closed unanswered, the request is
 * dispatched again, once, if its service has stayed open.
 *
 * Of those that share a queue, a request wakes the one that has waited longest. For about
 * 10 ms the others' poll() and waiting takes do not see it; a take with O_NONBLOCK does.
 *
 * For each removed device that the filter covers, one call by each thread fails with
 * ENODEV and sets only ``route.device``. The listener goes on working. A thread that
 * started after the removal is told only while poll() waits for that. poll() reports the
 * removal until a thread has been told and, to a process that has taken a request, until one
 * of its own has. It does so for a second more if others may have the descriptor. A removal is
 * forgotten once 16 more have followed and a minute, or a shorter deadline, has passed.
 */
struct cmf_request {
	__u32 size;
	__u32 flags;
	struct cmf_route route;
	struct cmf_message message;
};

/**
 * struct cmf_resolve_args - CMF_IOC_RESOLVE
 * @size: sizeof(struct cmf_resolve_args)
 * @flags: from enum cmf_conn_flags
 * @service_id: the service. Any but a TCP-space port or a job needs CAP_NET_RAW.
 * @destination: the host, with port 0
 * @source: the local address with port 0, or all zeroes to follow the routing table
 * @timeout_ms: the time from now until established, or 0 for the module's deadline
 * @tos: the type of service; without CMF_CONN_TOS, 0 stands for the device's default
 * @reserved: 0
 * @retry_ms: with CMF_CONN_RETRY: a reject that comes this long after CMF_IOC_CONNECT is
 *            final, and has no error; 0 for no such limit
 * @ack_timeout: on RoCE, the peer's queue pair waits 4.096 us * 2^this for an
 *               acknowledgment, up to 31; 0 for rdma_cm's default
 * @reserved2: 0
 * @source_port: the client's port in the request's header, or 0 for a random one. One below
 *               1024 needs @job_port, and is then told only to the job.
 * @job_port: for a job, a port or 0. The request then starts with struct cmf_job_header. If the
 *            job has no listener for it, the host's IP port of that number is tried once.
 * @reserved3: 0
 *
 * Starts an outgoing connection. On CMF_EVENT_RESOLVED, make a queue pair on the
 * device that CMF_IOC_QUERY names and call CMF_IOC_CONNECT. On CMF_EVENT_REPLY,
 * make it ready to send and call CMF_IOC_CONFIRM, or refuse with CMF_IOC_REJECT.
 *
 * On InfiniBand a path query that fails is repeated until the timeout. With neither
 * @timeout_ms nor CMF_CONN_RETRY that stops after 60 s, and a refusal gives EHOSTUNREACH.
 *
 * A user's requests to one host go out as fast as that host receives them. While it is silent,
 * CMF_REQUEST_WINDOW are out and the others wait.
 */
struct cmf_resolve_args {
	__u32 size;
	__u32 flags;
	__aligned_u64 service_id;
	struct cmf_address destination;
	struct cmf_address source;
	__u32 timeout_ms;
	__u8 tos;
	__u8 reserved[3];
	__u32 retry_ms;
	__u8 ack_timeout;
	__u8 reserved2[3];
	__be16 source_port;
	__be16 job_port;
	__u32 reserved3;
};

/**
 * struct cmf_send_args - CMF_IOC_CONNECT and CMF_IOC_ACCEPT
 * @size: sizeof(struct cmf_send_args)
 * @reserved: 0
 * @message: the request or the reply
 */
struct cmf_send_args {
	__u32 size;
	__u32 reserved;
	struct cmf_message message;
};

/**
 * struct cmf_end_args - CMF_IOC_REJECT and CMF_IOC_DISCONNECT
 * @size: sizeof(struct cmf_end_args)
 * @reason: to reject, CMF_REASON_CONSUMER (0 means the same), CMF_REASON_NO_LISTENER
 *          or CMF_REASON_VENDOR_OPTION; to disconnect, 0
 * @data_len: bytes in @data
 * @reserved: 0
 * @data: private data for the peer
 *
 * Reject answers a request or a reply. Disconnect ends an established connection,
 * or an accepted one as soon as it is established; repeating it does no harm.
 */
struct cmf_end_args {
	__u32 size;
	__u16 reason;
	__u8 data_len;
	__u8 reserved;
	__u8 data[CMF_DATA_MAX];
};

/**
 * struct cmf_step_args - CMF_IOC_CONFIRM and CMF_IOC_NOTIFY
 * @size: sizeof(struct cmf_step_args)
 * @reserved: 0
 *
 * Confirm answers a reply and so establishes an outgoing connection. Notify
 * reports an accepted one as established, for when its queue pair has raised
 * IBV_EVENT_COMM_EST. The module still asks the peer to confirm: a disconnect waits
 * for that, and the connection fails if it never comes.
 */
struct cmf_step_args {
	__u32 size;
	__u32 reserved;
};

/**
 * enum cmf_event_type - what happened to a connection
 * @CMF_EVENT_RESOLVED: outgoing: the device and the path are known
 * @CMF_EVENT_REPLY: outgoing: the peer has accepted
 * @CMF_EVENT_ESTABLISHED: the handshake is complete
 * @CMF_EVENT_DISCONNECTED: last: either side disconnected. The error is ETIMEDOUT if
 *                          the peer never confirmed, ECONNABORTED if it could not
 *                          be told.
 * @CMF_EVENT_REJECTED: last: the peer refused or withdrew. The error is ETIMEDOUT if
 *                      CMF_CONN_RETRY ran out of time.
 * @CMF_EVENT_FAILED: last: ETIMEDOUT for a silent peer or a passed deadline;
 *                    EHOSTUNREACH if the peer's MAC address changed before it replied;
 *                    or the error that resolving or sending met
 * @CMF_EVENT_ANSWERED: last: this side rejected, or answered a datagram request
 * @CMF_EVENT_TIMEWAIT_EXIT: late: no packet for the queue pair is in flight any more.
 *                           It follows a disconnect, unless the deadline cut that short.
 * @CMF_EVENT_DEVICE_REMOVED: last or late: close the device's verbs context
 * @CMF_EVENT_ADDRESS_CHANGED: if asked for: the connection's bond has failed over to
 *                             another hardware address, as RDMA_CM_EVENT_ADDR_CHANGE
 *                             tells. It may recur, and does not end the connection.
 * @CMF_EVENT_ADDRESS_RESOLVED: with CMF_CONN_STEPWISE, first: the device is known
 * @CMF_EVENT_REQUEST: CMF_IOC_NEXT only: a listener has a request to take
 * @CMF_EVENT_RDMA_CM: CMF_IOC_NEXT only: rdma_cm has an event to get
 * @CMF_EVENT_LOST: CMF_IOC_NEXT only: something that was attached has been closed
 */
enum cmf_event_type {
	CMF_EVENT_RESOLVED = 1,
	CMF_EVENT_REPLY,
	CMF_EVENT_ESTABLISHED,
	CMF_EVENT_DISCONNECTED,
	CMF_EVENT_REJECTED,
	CMF_EVENT_FAILED,
	CMF_EVENT_ANSWERED,
	CMF_EVENT_TIMEWAIT_EXIT,
	CMF_EVENT_DEVICE_REMOVED,
	CMF_EVENT_ADDRESS_CHANGED,
	CMF_EVENT_ADDRESS_RESOLVED,
	CMF_EVENT_REQUEST,
	CMF_EVENT_RDMA_CM,
	CMF_EVENT_LOST,
};

/**
 * struct cmf_event - CMF_IOC_EVENT and CMF_IOC_NEXT
 * @size: sizeof(struct cmf_event)
 * @reserved: 0
 * @type: out: from enum cmf_event_type
 * @last: out: 1 on the one event that says why the connection ended, else 0
 * @reason: out: the reject reason, or 0
 * @error: out: a positive errno, or 0
 * @message: out: the peer's reply, or the data of its reject or disconnect
 * @cookie: out: with CMF_IOC_NEXT, that of the listener or connection; otherwise 0
 */
struct cmf_event {
	__u32 size;
	__u32 reserved;
	__u8 type;
	__u8 last;
	__u16 reason;
	__u32 error;
	struct cmf_message message;
	__aligned_u64 cookie;
};

/**
 * struct cmf_channel_args - CMF_IOC_CHANNEL
 * @size: sizeof(struct cmf_channel_args)
 * @reserved: 0
 * @rdma_cm: a descriptor of /dev/infiniband/rdma_cm with O_NONBLOCK; the channel keeps its file
 * @reserved2: 0
 *
 * A channel is an event channel of rdma_cm that our listeners and connections can join. It
 * passes write() on to rdma_cm, and keeps all their events in the order in which they happened.
 * Each wakes its pollers, so add it to an epoll set only after this call.
 *
 * CMF_IOC_NEXT gives the oldest event, and never waits. CMF_IOC_WAIT waits for one, unless the
 * descriptor has O_NONBLOCK. CMF_IOC_RDMA_CM_FD returns a new close-on-exec descriptor of
 * rdma_cm's file, as migrating an id needs. Those two take struct cmf_step_args.
 */
struct cmf_channel_args {
	__u32 size;
	__u32 reserved;
	__s32 rdma_cm;
	__u32 reserved2;
};

/**
 * struct cmf_attach_args - CMF_IOC_ATTACH, on a listener or a connection
 * @size: sizeof(struct cmf_attach_args)
 * @reserved: 0
 * @channel: the channel's descriptor, or -1 for none; it replaces any earlier one
 * @events: ``1 << type`` for each enum cmf_event_type of a connection that the channel reports
 * @cookie: what CMF_IOC_NEXT calls it
 *
 * Detach it before closing it. Events that are waiting count as happening now. When such a
 * listener closes, requests that no other filter matches are rejected with CMF_REASON_CONSUMER,
 * as under rdma_cm.
 */
struct cmf_attach_args {
	__u32 size;
	__u32 reserved;
	__s32 channel;
	__u32 events;
	__aligned_u64 cookie;
};

/**
 * struct cmf_query_args - CMF_IOC_QUERY
 * @size: sizeof(struct cmf_query_args)
 * @reserved: 0
 * @route: out: the two ends
 * @path: out: the path record in wire format; zero for a datagram request, and before
 *        CMF_EVENT_RESOLVED
 * @ece_vendor: out: that of the peer's request or reply, or 0 before there is one
 * @ece_options: out: likewise
 * @abi_version: out: as in struct cmf_listen_args
 * @reserved2: 0
 * @roce: out: 1 on RoCE, and 0 on InfiniBand
 * @reserved3: 0
 *
 * Works from CMF_IOC_TAKE, or from the first event that tells of the device, until the
 * descriptor is closed.
 */
struct cmf_query_args {
	__u32 size;
	__u32 reserved;
	struct cmf_route route;
	struct ib_path_rec_data path;
	__u32 ece_vendor;
	__u32 ece_options;
	__u32 abi_version;
	__u32 reserved2;
	__u32 roce;
	__u32 reserved3;
};

/**
 * struct cmf_qp_attr_args - CMF_IOC_QP_ATTR
 * @size: sizeof(struct cmf_qp_attr_args)
 * @qp_state: IBV_QPS_INIT, IBV_QPS_RTR or IBV_QPS_RTS
 * @attr: out: what ibv_modify_qp() needs to get there, with its mask
 *
 * An outgoing connection has INIT from CMF_EVENT_RESOLVED, and all three from
 * CMF_EVENT_REPLY, when INIT gains its access flags and should be applied again.
 */
struct cmf_qp_attr_args {
	__u32 size;
	__u32 qp_state;
	struct ib_uverbs_qp_attr attr;
};

/**
 * enum cmf_cause - why a request did not become a connection
 * @CMF_CAUSE_NO_MATCH: no filter matched
 * @CMF_CAUSE_QUEUE_FULL: its queue had reached the backlog
 * @CMF_CAUSE_MODULE_FULL: the owner had used up its share of max_waiting or max_clients
 * @CMF_CAUSE_NO_MEMORY: the kernel had no memory for it
 * @CMF_CAUSE_HOLD_EXPIRED: it stayed parked for the hold time, or until the deadline
 * @CMF_CAUSE_DEADLINE: its queue's listeners did not take it before the deadline
 * @CMF_CAUSE_BAD_HEADER: its IP header failed the check
 * @CMF_CAUSE_NAMESPACE: it arrived on an interface of another network namespace
 * @CMF_CAUSE_WRONG_TYPE: a datagram request for a connected service, the reverse,
 *                        or an unknown transport
 * @CMF_CAUSE_ABANDONED: two takers closed it without answering
 * @CMF_CAUSE_REJECTED: its taker rejected it
 * @CMF_CAUSE_WITHDRAWN: the client gave up while it was queued
 * @CMF_CAUSE_DUPLICATE: it was a copy of one that had been taken
 * @CMF_CAUSE_DEVICE_REMOVED: its device went while it was queued
 * @CMF_CAUSE_WRONG_GID: on InfiniBand, it was meant for another adapter
 * @CMF_CAUSE_DENIED: a guard's prefixes rule out its client
 * @CMF_CAUSE_CLIENT_LIMIT: its client had as many connections as a guard allows
 * @CMF_CAUSE_RATE_LIMIT: its client had sent as many requests as a guard allows for now
 * @CMF_CAUSE_UNGUARDED: its queue has CMF_LISTEN_GUARDED, and the service had no rules
 * @CMF_CAUSE_OUTAGE: its queue's last listener had left longer ago than the hold time
 * @CMF_CAUSE_MAX: room for causes
 */
enum cmf_cause {
	CMF_CAUSE_NO_MATCH = 1,
	CMF_CAUSE_QUEUE_FULL,
	CMF_CAUSE_MODULE_FULL,
	CMF_CAUSE_NO_MEMORY,
	CMF_CAUSE_HOLD_EXPIRED,
	CMF_CAUSE_DEADLINE,
	CMF_CAUSE_BAD_HEADER,
	CMF_CAUSE_NAMESPACE,
	CMF_CAUSE_WRONG_TYPE,
	CMF_CAUSE_ABANDONED,
	CMF_CAUSE_REJECTED,
	CMF_CAUSE_WITHDRAWN,
	CMF_CAUSE_DUPLICATE,
	CMF_CAUSE_DEVICE_REMOVED,
	CMF_CAUSE_WRONG_GID,
	CMF_CAUSE_DENIED,
	CMF_CAUSE_CLIENT_LIMIT,
	CMF_CAUSE_RATE_LIMIT,
	CMF_CAUSE_UNGUARDED,
	CMF_CAUSE_OUTAGE,
	CMF_CAUSE_MAX = 24,
};

/* Calls name(cause, text) for each, with the string "gap" between the words of the text. */
#define CMF_CAUSE_NAMES(name, gap)					\
	name(CMF_CAUSE_NO_MATCH, "no" gap "match")			\
	name(CMF_CAUSE_QUEUE_FULL, "queue" gap "full")			\
	name(CMF_CAUSE_MODULE_FULL, "module" gap "full")		\
	name(CMF_CAUSE_NO_MEMORY, "no" gap "memory")			\
	name(CMF_CAUSE_HOLD_EXPIRED, "hold" gap "expired")		\
	name(CMF_CAUSE_DEADLINE, "deadline")				\
	name(CMF_CAUSE_BAD_HEADER, "bad" gap "header")			\
	name(CMF_CAUSE_NAMESPACE, "namespace")				\
	name(CMF_CAUSE_WRONG_TYPE, "wrong" gap "type")			\
	name(CMF_CAUSE_ABANDONED, "abandoned")				\
	name(CMF_CAUSE_REJECTED, "rejected")				\
	name(CMF_CAUSE_WITHDRAWN, "withdrawn")				\
	name(CMF_CAUSE_DUPLICATE, "duplicate")				\
	name(CMF_CAUSE_DEVICE_REMOVED, "device" gap "removed")		\
	name(CMF_CAUSE_WRONG_GID, "wrong" gap "gid")			\
	name(CMF_CAUSE_DENIED, "denied")				\
	name(CMF_CAUSE_CLIENT_LIMIT, "client" gap "limit")		\
	name(CMF_CAUSE_RATE_LIMIT, "rate" gap "limit")			\
	name(CMF_CAUSE_UNGUARDED, "unguarded")				\
	name(CMF_CAUSE_OUTAGE, "outage")

/**
 * struct cmf_list_args - the CMF_IOC_LIST family, on any endpoint
 * @size: sizeof(struct cmf_list_args)
 * @record_size: the size of one record as the caller knows it, at most 4096
 * @service_id: the service to look into; 0 for CMF_IOC_LIST_SERVICES, and for the
 *              connections of all services
 * @cursor: where to start, 0 at first; out: where to go on. It counts service IDs,
 *          device indexes, member numbers, refusals or connections, and is opaque for the rest.
 * @records: a pointer to the records
 * @count: how many fit there, at least 1; out: how many were written
 * @done: out: 1 if nothing follows, else 0
 *
 * CMF_IOC_LIST_SERVICES gives struct cmf_service_info for the caller's network
 * namespace, one for each ID, and CMF_IOC_LIST_OWNERS gives one for each owner of an ID.
 * CMF_IOC_LIST_DEVICES gives struct cmf_device_info. CMF_IOC_LIST_CONNECTIONS gives
 * struct cmf_connection_info for the caller's own in its namespace, or with CAP_NET_ADMIN for
 * everybody's. The rest are only for callers that may join the service: struct cmf_member_info,
 * struct cmf_refusal and struct cmf_waiting_info, oldest first, struct cmf_client_info and
 * struct cmf_prefix. What exists throughout a listing appears exactly once, unless it is a
 * prefix whose rules are replaced meanwhile.
 */
struct cmf_list_args {
	__u32 size;
	__u32 record_size;
	__aligned_u64 service_id;
	__aligned_u64 cursor;
	__aligned_u64 records;
	__u32 count;
	__u32 done;
};

/**
 * struct cmf_select_args - CMF_IOC_SELECT, on a blank endpoint
 * @size: sizeof(struct cmf_select_args)
 * @owner: a user ID, or -1 to undo the choice
 *
 * A port may have several owners. From now on, a service ID in this descriptor's listings,
 * CMF_IOC_EXPLAIN and CMF_IOC_PAUSE means that user's service. The call may be repeated, and
 * gives no right. To a listener, a holder or a guard, its own ID means its own service.
 * Otherwise an ID means the caller's own service, else one that admits it, else the oldest.
 */
struct cmf_select_args {
	__u32 size;
	__u32 owner;
};

/**
 * enum cmf_service_flags - flags of struct cmf_service_info
 * @CMF_SERVICE_WHOLE: it claims the whole ID, not only some addresses of a port
 * @CMF_SERVICE_GUARDED: it has a guard's rules
 * @CMF_SERVICE_TENANT: other users have, or have had, other addresses of its port
 */
enum cmf_service_flags {
	CMF_SERVICE_WHOLE = 1 << 0,
	CMF_SERVICE_GUARDED = 1 << 1,
	CMF_SERVICE_TENANT = 1 << 2,
};

/**
 * struct cmf_service_info - one service
 * @service_id: its ID
 * @owner: the user who opened it
 * @filters: its filters, which is also its number of queues
 * @masks: the distinct masks among them
 * @waiting: requests in its queues now
 * @arrived: requests that have arrived
 * @taken: requests handed to a listener; one dispatched again counts again
 * @refused: requests that went no further, by enum cmf_cause
 * @flags: from enum cmf_service_flags
 * @allowed: how many prefixes its rules allow
 * @denied: how many they deny
 * @per_client: as in struct cmf_guard_args
 * @rate: likewise
 * @rate_ms: likewise
 */
struct cmf_service_info {
	__aligned_u64 service_id;
	__u32 owner;
	__u32 filters;
	__u32 masks;
	__u32 waiting;
	__aligned_u64 arrived;
	__aligned_u64 taken;
	__aligned_u64 refused[CMF_CAUSE_MAX];
	__u32 flags;
	__u32 allowed;
	__u32 denied;
	__u32 per_client;
	__u32 rate;
	__u32 rate_ms;
};

/**
 * struct cmf_device_info - a device on which requests for a service's filters could arrive
 * @device: its index
 * @error: 0 if the service listens there, or the positive errno that prevented it
 * @name: its name, terminated
 */
struct cmf_device_info {
	__u32 device;
	__u32 error;
	char name[CMF_DEVICE_NAME_SIZE];
};

/**
 * enum cmf_member_flags - flags of struct cmf_member_info
 * @CMF_MEMBER_HOLDER: a holder, not a listener
 * @CMF_MEMBER_SHARE: a listener that shares
 * @CMF_MEMBER_PARKED: the queue has a holder, and no listener that may take
 * @CMF_MEMBER_GROUP: a holder that names a group
 * @CMF_MEMBER_PAUSED: it is paused; see struct cmf_pause_args
 * @CMF_MEMBER_JOB_PORTS: its service keeps to CMF_LISTEN_JOB_PORTS
 * @CMF_MEMBER_DRAINING: it is being drained; see there too
 * @CMF_MEMBER_CLIENTS: a sharer that has CMF_LISTEN_CLIENTS
 * @CMF_MEMBER_GUARDED: it has CMF_LISTEN_GUARDED
 */
enum cmf_member_flags {
	CMF_MEMBER_HOLDER = 1 << 0,
	CMF_MEMBER_SHARE = 1 << 1,
	CMF_MEMBER_PARKED = 1 << 2,
	CMF_MEMBER_GROUP = 1 << 3,
	CMF_MEMBER_PAUSED = 1 << 4,
	CMF_MEMBER_JOB_PORTS = 1 << 5,
	CMF_MEMBER_DRAINING = 1 << 6,
	CMF_MEMBER_CLIENTS = 1 << 7,
	CMF_MEMBER_GUARDED = 1 << 8,
};

/**
 * struct cmf_member_info - one listener or holder, and its queue
 * @member: its number in the service; reused after it has gone
 * @flags: from enum cmf_member_flags
 * @pid: the process that made it or last took from it, or 0 if the caller cannot
 *       see that one
 * @uid: the user who made it
 * @hold_ms: a holder's hold time, or max_hold_ms if that is less
 * @group: with CMF_MEMBER_GROUP, the group
 * @backlog: the queue's backlog
 * @waiting: requests in the queue now
 * @queue: the queue's number, the same for all its members and never reused
 * @matched: requests that have entered the queue
 * @taken: requests taken from it
 * @dropped: requests that found it full
 * @filter: the queue's filter, with the latest index of its device
 * @place: the rest of it, with the name of that device
 * @own_taken: those of @taken that this member took
 * @listeners: how many listeners have ever joined the queue
 * @connections: those of @own_taken that have not ended
 * @clients: with CMF_MEMBER_CLIENTS, the clients that are bound to this member
 * @answer_ns: the times from arrival to accept or reject of the queue's requests, added up
 * @answers: those requests, each counted once, by that time; see CMF_FIRST_BUCKET_NS
 */
struct cmf_member_info {
	__u32 member;
	__u32 flags;
	__s32 pid;
	__u32 uid;
	__u32 hold_ms;
	__u32 group;
	__u32 backlog;
	__u32 waiting;
	__aligned_u64 queue;
	__aligned_u64 matched;
	__aligned_u64 taken;
	__aligned_u64 dropped;
	struct cmf_filter filter;
	struct cmf_place place;
	__aligned_u64 own_taken;
	__aligned_u64 listeners;
	__u32 connections;
	__u32 clients;
	__aligned_u64 answer_ns;
	__aligned_u64 answers[CMF_ANSWER_BUCKETS];
};

/**
 * struct cmf_client_info - a client that is bound to a sharer
 * @address: on RoCE, the address in the GID that replies go to. On InfiniBand, the source in
 *           the IP header or, without one, the GID, as CMF_FAMILY_GID.
 * @queue: the sharer's queue
 * @member: the sharer
 * @connections: the client's requests and connections there that have not ended
 *
 * With CMF_LISTEN_CLIENTS, a new client is bound to the sharer that has the fewest, and is
 * neither paused nor draining. That one gets all its requests, until the client has had no
 * connection for CMF_CLIENT_LINGER_MS or the sharer is closed. The queue's backlog is then that
 * of each sharer.
 */
struct cmf_client_info {
	struct cmf_address address;
	__aligned_u64 queue;
	__u32 member;
	__u32 connections;
};

/**
 * struct cmf_refusal - one of a service's last CMF_MAX_REFUSALS refused requests
 * @time_ns: when, on CLOCK_REALTIME
 * @cause: from enum cmf_cause
 * @device: the index of the device that it arrived on
 * @peer: the sender's address, if known
 * @peer_gid: the sender's GID, if known
 * @data: the bytes that filters saw
 * @reserved: 0
 * @local: the address that it was sent to, if known
 *
 * Only @time_ns, @cause and @device are set for CMF_CAUSE_NAMESPACE and
 * CMF_CAUSE_WRONG_GID.
 */
struct cmf_refusal {
	__aligned_u64 time_ns;
	__u32 cause;
	__u32 device;
	struct cmf_address peer;
	__u8 peer_gid[16];
	__u8 data[CMF_MATCH_SIZE];
	__u32 reserved;
	struct cmf_address local;
};

/**
 * struct cmf_waiting_info - a request in a queue
 * @queue: the queue's number
 * @member: the sharer that its client is bound to, or CMF_NO_MEMBER
 * @flags: CMF_MEMBER_PARKED or 0
 * @request: with the time of its arrival, and no cause
 */
struct cmf_waiting_info {
	__aligned_u64 queue;
	__u32 member;
	__u32 flags;
	struct cmf_refusal request;
};

/**
 * struct cmf_prefix - clients that a guard allows or denies
 * @family: AF_INET, AF_INET6 or CMF_FAMILY_GID. IPv4 is never given as a mapped IPv6 address, and
 *          a datagram service knows no GIDs.
 * @bits: how many leading bits count; the others must be zero
 * @deny: 1 to deny them, 0 to allow them
 * @bytes: as in struct cmf_address
 */
struct cmf_prefix {
	__u16 family;
	__u8 bits;
	__u8 deny;
	__u8 bytes[16];
};

/**
 * enum cmf_guard_flags - flags of struct cmf_guard_args
 * @CMF_GUARD_OWNER: guard the given user's service
 * @CMF_GUARD_LIFT: remove the rules, and open no service; give no prefixes and no limits
 */
enum cmf_guard_flags {
	CMF_GUARD_OWNER = 1 << 0,
	CMF_GUARD_LIFT = 1 << 1,
};

/**
 * struct cmf_guard_args - CMF_IOC_GUARD
 * @size: sizeof(struct cmf_guard_args)
 * @flags: from enum cmf_guard_flags
 * @service_id: the service, which is opened if need be
 * @address: on a port, an address to claim, with no port and no scope; or all zeroes
 * @prefixes: a pointer to an array of struct cmf_prefix, in any order
 * @count: their number
 * @owner: with CMF_GUARD_OWNER, a user ID; otherwise 0
 * @per_client: how many requests and connections a client may have, or 0 for any number
 * @rate: how many requests a client may send at once and in each @rate_ms, or 0 likewise
 * @rate_ms: with @rate, 1 to CMF_MAX_RATE_MS; otherwise 0
 * @reserved: 0
 *
 * Replaces the service's rules in one step, for its owner or CAP_NET_ADMIN. The descriptor keeps
 * the service open. The rules stay when it is closed, and cover all of the owner's addresses.
 * Without CMF_GUARD_OWNER, the service is that which has @address, else the caller's own, else
 * the only one.
 *
 * Rules apply before any filter, to a client as in struct cmf_client_info and to its GID. For
 * each of the two the longest prefix decides, and of equal ones that which denies. A client is
 * refused if either is denied, or if some prefix allows and neither is allowed. On InfiniBand,
 * once any GID is allowed, an address no longer admits. Requests that were waiting already are
 * held against the prefixes when they are taken, and no connection is ended.
 */
struct cmf_guard_args {
	__u32 size;
	__u32 flags;
	__aligned_u64 service_id;
	struct cmf_address address;
	__aligned_u64 prefixes;
	__u32 count;
	__u32 owner;
	__u32 per_client;
	__u32 rate;
	__u32 rate_ms;
	__u32 reserved;
};

/**
 * struct cmf_explain_args - CMF_IOC_EXPLAIN, on any endpoint
 * @size: sizeof(struct cmf_explain_args)
 * @device: the index of the device that the request would arrive on
 * @service_id: the service, which the caller must be allowed to join
 * @data: the bytes that filters would see
 * @cause: out: 0, or why a guard, a holder or a full queue would refuse the request. If no
 *         filter matches either, @member is zero. Prefixes and limits count only if @data names
 *         a source, and those of GIDs do not.
 * @member: in: only its place's interface and port (0 for the first), where the request
 *          would arrive;
 *          out: a member of the queue that would get it: the sharer that the source is bound
 *          to, else a listener that may take it, else any listener, else a holder
 */
struct cmf_explain_args {
	__u32 size;
	__u32 device;
	__aligned_u64 service_id;
	__u8 data[CMF_MATCH_SIZE];
	__u32 cause;
	struct cmf_member_info member;
};

/**
 * struct cmf_cache_info - CMF_IOC_CACHE_INFO, on any endpoint
 * @size: sizeof(struct cmf_cache_info)
 * @reserved: 0
 * @address_hits: out: outgoing connections that found their address in the cache
 * @address_misses: out: those that asked rdma_cm
 * @path_hits: out: those that had an InfiniBand path from the cache, or from another's query
 * @path_misses: out: those that sent a query for it
 * @entries: out: the addresses and paths that are kept for the calling user now
 * @reserved2: 0
 *
 * Hits and misses are those of the caller's network namespace, and count each connection's
 * first look-up.
 */
struct cmf_cache_info {
	__u32 size;
	__u32 reserved;
	__aligned_u64 address_hits;
	__aligned_u64 address_misses;
	__aligned_u64 path_hits;
	__aligned_u64 path_misses;
	__u32 entries;
	__u32 reserved2;
};

/**
 * enum cmf_pause_flags - flags of struct cmf_pause_args
 * @CMF_PAUSE_RESUME: end the pause instead, or with CMF_PAUSE_DRAIN the drain
 * @CMF_PAUSE_DRAIN: listeners only: take the requests of the clients that are bound to it, and
 *                   no others. This is independent of a pause.
 */
enum cmf_pause_flags {
	CMF_PAUSE_RESUME = 1 << 0,
	CMF_PAUSE_DRAIN = 1 << 1,
};

/**
 * struct cmf_pause_args - CMF_IOC_PAUSE, on any endpoint
 * @size: sizeof(struct cmf_pause_args)
 * @flags: from enum cmf_pause_flags
 * @service_id: the service, which the caller must be allowed to join
 * @queue: the number of the member's queue; a member's number may pass to another filter's
 * @member: the member's number
 * @reserved: 0
 *
 * A paused listener takes no requests. A paused holder keeps all listeners of its queue from
 * taking, later ones too. While its queue has no listener, it also parks the requests for
 * queues without a holder whose filters only add an address or a place to its own.
 * Connections go on. The pause ends with the member, and repeating a call does no harm.
 */
struct cmf_pause_args {
	__u32 size;
	__u32 flags;
	__aligned_u64 service_id;
	__aligned_u64 queue;
	__u32 member;
	__u32 reserved;
};

/**
 * enum cmf_state - how far a connection has come
 * @CMF_STATE_RESOLVING: outgoing: looking for a path
 * @CMF_STATE_RESOLVED: outgoing: waiting for the program's request
 * @CMF_STATE_REQUESTING: outgoing: the request is sent
 * @CMF_STATE_BACKING_OFF: outgoing: no host, path or listener; it will try again
 * @CMF_STATE_REPLIED: outgoing: the reply has come
 * @CMF_STATE_OFFERED: incoming: not answered yet
 * @CMF_STATE_ACCEPTED: incoming: the reply is sent
 * @CMF_STATE_ESTABLISHED: the handshake is complete
 * @CMF_STATE_DISCONNECTING: the peer is yet to confirm the disconnect
 * @CMF_STATE_ENDED: only its descriptor is left
 */
enum cmf_state {
	CMF_STATE_RESOLVING,
	CMF_STATE_RESOLVED,
	CMF_STATE_REQUESTING,
	CMF_STATE_BACKING_OFF,
	CMF_STATE_REPLIED,
	CMF_STATE_OFFERED,
	CMF_STATE_ACCEPTED,
	CMF_STATE_ESTABLISHED,
	CMF_STATE_DISCONNECTING,
	CMF_STATE_ENDED,
};

/* Initializes an array of strings, by enum cmf_state. */
#define CMF_STATE_NAMES {						\
	"resolving", "resolved", "requesting", "backing-off", "replied",	\
	"offered", "accepted", "established", "disconnecting", "ended",	\
}

/**
 * enum cmf_connection_flags - flags of struct cmf_connection_info
 * @CMF_CONNECTION_OUTGOING: this side sent the request
 * @CMF_CONNECTION_CLOSED: its descriptor is closed, and the module is telling the peer
 */
enum cmf_connection_flags {
	CMF_CONNECTION_OUTGOING = 1 << 0,
	CMF_CONNECTION_CLOSED = 1 << 1,
};

/**
 * struct cmf_connection_info - one connection; a request in a queue is not one yet
 * @number: unique in the network namespace
 * @state: from enum cmf_state
 * @flags: from enum cmf_connection_flags
 * @reserved: 0
 * @pid: the process that made, took or accepted it, or 0 if the caller cannot see that one
 * @uid: that process's user at the time
 * @qp_num: this side's queue pair, or 0 before its request or reply
 * @peer_qp_num: the other side's, likewise
 * @reserved2: 0
 * @route: the two ends; only the service ID until the device is known
 */
struct cmf_connection_info {
	__aligned_u64 number;
	__u8 state;
	__u8 flags;
	__u16 reserved;
	__s32 pid;
	__u32 uid;
	__u32 qp_num;
	__u32 peer_qp_num;
	__u32 reserved2;
	struct cmf_route route;
};

/**
 * struct cmf_totals - CMF_IOC_TOTALS, on any endpoint
 * @size: sizeof(struct cmf_totals)
 * @reserved: 0
 * @arrived: out: as in struct cmf_service_info, for all services that the caller's network
 *           namespace has had since the module was loaded
 * @taken: out: likewise
 * @refused: out: likewise
 * @abi_version: out: as in struct cmf_listen_args; one before version 5 leaves it 0
 * @reserved2: 0
 */
struct cmf_totals {
	__u32 size;
	__u32 reserved;
	__aligned_u64 arrived;
	__aligned_u64 taken;
	__aligned_u64 refused[CMF_CAUSE_MAX];
	__u32 abi_version;
	__u32 reserved2;
};

/**
 * struct cmf_monitor_args - CMF_IOC_MONITOR
 * @size: sizeof(struct cmf_monitor_args)
 * @reserved: 0
 * @service_id: the service, which need not be open yet, or 0 for all
 *
 * A monitor gets notices of the services that the caller owns and of the members that it
 * makes; with CAP_NET_ADMIN, of all in its network namespace.
 */
struct cmf_monitor_args {
	__u32 size;
	__u32 reserved;
	__aligned_u64 service_id;
};

/**
 * enum cmf_notice_type - what a monitor is told
 * @CMF_NOTICE_ARRIVED: a request has arrived
 * @CMF_NOTICE_REFUSED: a request went no further
 * @CMF_NOTICE_JOINED: a listener or holder has come
 * @CMF_NOTICE_LEFT: it has gone
 * @CMF_NOTICE_PAUSED: it is paused
 * @CMF_NOTICE_RESUMED: it is no longer
 * @CMF_NOTICE_LOST: notices are missing here, since CMF_MAX_NOTICES were unread
 * @CMF_NOTICE_TAKEN: a listener has taken a request; the notice describes both
 * @CMF_NOTICE_DRAINING: a listener is being drained
 * @CMF_NOTICE_UNDRAINED: it is no longer
 */
enum cmf_notice_type {
	CMF_NOTICE_ARRIVED = 1,
	CMF_NOTICE_REFUSED,
	CMF_NOTICE_JOINED,
	CMF_NOTICE_LEFT,
	CMF_NOTICE_PAUSED,
	CMF_NOTICE_RESUMED,
	CMF_NOTICE_LOST,
	CMF_NOTICE_TAKEN,
	CMF_NOTICE_DRAINING,
	CMF_NOTICE_UNDRAINED,
};

/**
 * struct cmf_notice - CMF_IOC_NOTICE: a monitor's oldest
 * @size: sizeof(struct cmf_notice)
 * @reserved: 0
 * @time_ns: out: when, on CLOCK_REALTIME
 * @service_id: out: the service
 * @lost: out: how many notices are missing
 * @type: out: from enum cmf_notice_type. Later versions may add some.
 * @cause: out: this and the next five describe a request, as in struct cmf_refusal
 * @device: out: see @cause
 * @local: out: see @cause
 * @peer: out: see @cause
 * @peer_gid: out: see @cause
 * @data: out: see @cause
 * @member: out: the listener or holder
 *
 * What does not apply to a type is zero.
 */
struct cmf_notice {
	__u32 size;
	__u32 reserved;
	__aligned_u64 time_ns;
	__aligned_u64 service_id;
	__aligned_u64 lost;
	__u32 type;
	__u32 cause;
	__u32 device;
	struct cmf_address local;
	struct cmf_address peer;
	__u8 peer_gid[16];
	__u8 data[CMF_MATCH_SIZE];
	struct cmf_member_info member;
};

/* The RDMA subsystem's ioctl type. No number encodes a size, so structures can grow. */
#define CMF_IOC_TYPE		0x1b
#define CMF_IOC_BASE		0xc0

#define CMF_IOC_LISTEN		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 0)
#define CMF_IOC_HOLD		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 1)
#define CMF_IOC_RESOLVE		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 2)
#define CMF_IOC_TAKE		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 3)
#define CMF_IOC_CONNECT		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 4)
#define CMF_IOC_ACCEPT		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 5)
#define CMF_IOC_CONFIRM		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 6)
#define CMF_IOC_NOTIFY		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 7)
#define CMF_IOC_REJECT		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 8)
#define CMF_IOC_DISCONNECT	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 9)
#define CMF_IOC_EVENT		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 10)
#define CMF_IOC_QUERY		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 11)
#define CMF_IOC_QP_ATTR		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 12)
#define CMF_IOC_LIST_SERVICES	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 13)
#define CMF_IOC_LIST_DEVICES	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 14)
#define CMF_IOC_LIST_MEMBERS	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 15)
#define CMF_IOC_LIST_REFUSALS	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 16)
#define CMF_IOC_EXPLAIN		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 17)
#define CMF_IOC_CACHE_INFO	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 18)
#define CMF_IOC_PAUSE		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 19)
#define CMF_IOC_LIST_CONNECTIONS _IO(CMF_IOC_TYPE, CMF_IOC_BASE + 20)
#define CMF_IOC_TOTALS		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 21)
#define CMF_IOC_MONITOR		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 22)
#define CMF_IOC_NOTICE		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 23)
#define CMF_IOC_CHANNEL		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 24)
#define CMF_IOC_ATTACH		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 25)
#define CMF_IOC_NEXT		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 26)
#define CMF_IOC_WAIT		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 27)
#define CMF_IOC_RDMA_CM_FD	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 28)
#define CMF_IOC_GUARD		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 29)
#define CMF_IOC_SELECT		_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 30)
#define CMF_IOC_LIST_OWNERS	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 31)
#define CMF_IOC_LIST_CLIENTS	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 32)
#define CMF_IOC_LIST_WAITING	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 33)
#define CMF_IOC_LIST_PREFIXES	_IO(CMF_IOC_TYPE, CMF_IOC_BASE + 34)

#endif /* _UAPI_RDMA_IB_CM_FILTER_H */
