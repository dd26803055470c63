// SPDX-License-Identifier: GPL-2.0
/*
 * Outgoing connections. Once there is a path, the request goes out on an ib_cm id of our
 * own, which can name any service ID.
 */
#include <linux/freezer.h>
#include <net/sock.h>

#include "compat.h"
#include "connect.h"

/* As rdma_cm: 16 sends, 4.096 us * 2^20 apart. */
#define CM_RESPONSE_TIMEOUT	20
#define CM_RETRIES		15
#define MAX_ACK_TIMEOUT		31

/* A request that has to wait gives a silent host the longest that ib_cm's own sends take. */
#define MAX_SILENCE		(100 * HZ)
#define SILENCE_INTERVAL	(8 * HZ)

/* All under the connection's lock. */
struct cmf_outgoing {
	struct cmf_conn conn;
	struct cmf_resolver resolver;
	struct cmf_window_slot slot;
	/* Its queue pair type is 0 until the program has given it. */
	struct cmf_message request;
	/* With a retry_ms, when that runs out. */
	unsigned long retry_until;
	/* When its process was last seen to run or not. */
	unsigned long checked_at;
	/* The window has delayed the latest request. */
	bool was_delayed;
	/* With a job port: what has become of the one try at the host's IP port. */
	enum { HOST_UNTRIED, HOST_TRYING, HOST_TRIED } host;
	/* Where the latest request went. */
	__be32 dlid;
	/* The job has said that the port's listener has come and gone. */
	bool port_closed;
};

static struct cmf_outgoing *to_outgoing(struct cmf_conn *conn)
{
	return container_of(conn, struct cmf_outgoing, conn);
}

static void outgoing_ended(struct cmf_conn *conn)
{
	cmf_resolver_stop(&to_outgoing(conn)->resolver);
	mutex_lock(&conn->lock);
	cmf_window_leave(&to_outgoing(conn)->slot);
	mutex_unlock(&conn->lock);
}

static u64 target_service(const struct cmf_outgoing *out)
{
	if (out->host == HOST_TRYING)
		return CMF_SERVICE_TCP + ntohs(out->resolver.args.job_port);
	return out->resolver.args.service_id;
}

static unsigned int header_size(const struct cmf_resolve_args *args)
{
	return args->job_port ? sizeof(struct cmf_job_header) :
				cmf_id_data_offset(args->service_id);
}

static void format_private_data(const struct cmf_outgoing *out, u8 *data)
{
	const struct cmf_resolve_args *args = &out->resolver.args;
	const struct cmf_route *route = &out->conn.route;

	if (cmf_id_is_ip(target_service(out))) {
		struct cmf_ip_header header = {
			.ip_version = (route->peer.family == AF_INET ? 4 : 6) << 4,
			.source_port = route->local.port,
		};

		cmf_address_to_wire(&route->local, header.source);
		cmf_address_to_wire(&route->peer, header.destination);
		memcpy(data, &header, sizeof(header));
	} else if (args->job_port) {
		struct cmf_job_header header = {
			.destination_port = args->job_port,
			.source_port = args->source_port ?: route->local.port,
		};

		cmf_address_to_mapped(&route->local, header.source);
		cmf_address_to_mapped(&route->peer, header.destination);
		memcpy(data, &header, sizeof(header));
	}
	memcpy(data + header_size(args), out->request.data, out->request.data_len);
}

/* An id whose send failed cannot be used again, so the caller ends the connection. */
static int send_request(struct cmf_conn *conn)
{
	struct cmf_outgoing *out = to_outgoing(conn);
	const struct cmf_message *request = &out->request;
	struct cmf_resolver *resolver = &out->resolver;
	u8 data[CMF_REQUEST_SIZE] = {};
	struct ib_cm_req_param param = {
		.primary_path = &conn->path,
		.ppath_sgid_attr = resolver->sgid_attr,
		.service_id = cpu_to_be64(target_service(out)),
		.qp_num = request->qp_num,
		.qp_type = request->qp_type,
		.starting_psn = conn->psn,
		.private_data = data,
		.private_data_len = sizeof(data),
		.responder_resources = request->responder_resources,
		.initiator_depth = request->initiator_depth,
		.flow_control = request->flow_control,
		.retry_count = request->retry_count,
		.rnr_retry_count = request->rnr_retry_count,
		.srq = request->srq,
		.remote_cm_response_timeout = CM_RESPONSE_TIMEOUT,
		.local_cm_response_timeout = CM_RESPONSE_TIMEOUT,
		.max_cm_retries = CM_RETRIES,
		CMF_ECE_OF(request)
	};
	struct ib_cm_id *id;

	id = ib_create_cm_id(conn->device->ib, cmf_conn_handler, conn);
	if (IS_ERR(id))
		return PTR_ERR(id);

	cmf_conn_set_cm_id(conn, id);
	conn->local_comm_id = be32_to_cpu(id->local_id);
	resolver->sent_at = jiffies ?: 1;
	format_private_data(out, data);
	return ib_send_cm_req(id, &param);
}

/* The connection has a path and no id. It stays without one while the window is full. */
static int queue_request(struct cmf_conn *conn)
{
	struct cmf_outgoing *out = to_outgoing(conn);
	int ret;

	cmf_path_search_note_send(&out->resolver.search);
	/* What a stale path has led to was another host. */
	if (out->dlid != sa_path_get_dlid(&conn->path))
		out->host = HOST_UNTRIED;
	out->dlid = sa_path_get_dlid(&conn->path);
	cmf_conn_set_state(conn, CMF_STATE_REQUESTING);
	conn->acknowledged_at = 0;

	cmf_window_leave(&out->slot);
	ret = cmf_window_enter(&out->slot, out->resolver.sgid_attr);
	out->was_delayed = ret == -EINPROGRESS;
	if (!out->was_delayed)
		return ret ?: send_request(conn);
	if (!conn->will_wake)
		cmf_conn_wake_in(conn, SILENCE_INTERVAL);
	return 0;
}

static int first_request(struct cmf_conn *conn)
{
	struct cmf_outgoing *out = to_outgoing(conn);

	out->checked_at = jiffies;
	out->retry_until = jiffies + msecs_to_jiffies(out->resolver.args.retry_ms);
	if (conn->flags & CMF_CONN_STEPWISE)
		cmf_conn_set_deadline(conn, cmf_deadline());
	return queue_request(conn);
}

static int outgoing_send(struct cmf_conn *conn)
{
	struct cmf_outgoing *out = to_outgoing(conn);

	if (conn->state == CMF_STATE_RESOLVED && out->request.qp_type)
		return first_request(conn);
	if (conn->state == CMF_STATE_REQUESTING && cmf_window_start_send(&out->slot))
		return send_request(conn);
	return 0;
}

static void outgoing_answered(struct cmf_conn *conn, bool final)
{
	cmf_window_note_received(&to_outgoing(conn)->slot);
	if (final)
		cmf_window_leave(&to_outgoing(conn)->slot);
}

static int check_address(const struct cmf_address *address)
{
	union cmf_sockaddr sockaddr;
	bool usable;

	if (address->port)
		return -EINVAL;

	cmf_address_to_sockaddr(address, &sockaddr);
	if (address->family == AF_INET) {
		__be32 ip = sockaddr.v4.sin_addr.s_addr;

		if (address->scope_id || memchr_inv(address->bytes + sizeof(ip), 0,
						    sizeof(address->bytes) - sizeof(ip)))
			return -EINVAL;
		usable = !ipv4_is_zeronet(ip) && !ipv4_is_loopback(ip) &&
			 !ipv4_is_multicast(ip) && !ipv4_is_lbcast(ip);
	} else if (address->family == AF_INET6) {
		int type = ipv6_addr_type(&sockaddr.v6.sin6_addr);

		usable = ipv6_mod_enabled() && (type & IPV6_ADDR_UNICAST) &&
			 !(type & IPV6_ADDR_LOOPBACK);
	} else {
		return -EINVAL;
	}
	return usable ? 0 : -EADDRNOTAVAIL;
}

static int check_args(const struct cmf_resolve_args *args)
{
	int ret;

	if (args->flags & ~(CMF_CONN_LATE_EVENTS | CMF_CONN_RETRY | CMF_CONN_ADDRESS_EVENTS |
			    CMF_CONN_STEPWISE | CMF_CONN_TOS | CMF_CONN_RDMA_CM | CMF_CONN_EAGER) ||
	    ((args->flags & CMF_CONN_EAGER) && !(args->flags & CMF_CONN_STEPWISE)) ||
	    (args->retry_ms && !(args->flags & CMF_CONN_RETRY)) ||
	    args->ack_timeout > MAX_ACK_TIMEOUT ||
	    memchr_inv(args->reserved, 0, sizeof(args->reserved)) ||
	    memchr_inv(args->reserved2, 0, sizeof(args->reserved2)) || args->reserved3)
		return -EINVAL;
	/* Servers such as nfsd trust a client that has a privileged port. */
	if (args->job_port ? !cmf_id_is_job(args->service_id) :
			     args->source_port && ntohs(args->source_port) < PROT_SOCK)
		return -EINVAL;

	ret = check_address(&args->destination);
	if (!ret && memchr_inv(&args->source, 0, sizeof(args->source)))
		ret = args->source.family == args->destination.family ?
		      check_address(&args->source) : -EINVAL;
	if (ret)
		return ret;

	if (cmf_id_is_datagram(args->service_id))
		return -EOPNOTSUPP;
	/* Kernel services such as SRP and IPoIB believe what a request's bytes claim. */
	if (!cmf_id_is_ip(args->service_id) && !cmf_id_is_job(args->service_id) &&
	    !capable(CAP_NET_RAW))
		return -EPERM;
	return 0;
}

/* By a signal, or by either version of the cgroup freezer. */
static bool is_suspended(struct pid *pid)
{
	struct task_struct *task;
	bool suspended;

	rcu_read_lock();
	task = pid_task(pid, PIDTYPE_TGID);
	suspended = task && ((READ_ONCE(task->signal->flags) & SIGNAL_STOP_STOPPED) ||
			     (READ_ONCE(task->jobctl) & JOBCTL_TRAP_FREEZE) || freezing(task));
	rcu_read_unlock();
	return suspended;
}

/* A scheduler suspends a whole job, so the peer cannot start listening meanwhile either. */
static void discount_suspension(struct cmf_outgoing *out)
{
	unsigned long elapsed = jiffies - out->checked_at;

	out->checked_at += elapsed;
	if ((out->conn.flags & CMF_CONN_RETRY) && is_suspended(out->conn.pid)) {
		out->retry_until += elapsed;
		out->conn.deadline += elapsed;
	}
}

static int check_silence(struct cmf_outgoing *out)
{
	unsigned long silence = cmf_window_silence(&out->slot);

	if (out->was_delayed && silence >= MAX_SILENCE)
		return -ETIMEDOUT;
	cmf_conn_wake_in(&out->conn, SILENCE_INTERVAL);
	/* A host that has the request says so when that is repeated, after 4 to 6 s. */
	if (silence >= CMF_PROBE_TIME ||
	    (out->conn.cm_id && time_after_eq(jiffies, out->resolver.sent_at + SILENCE_INTERVAL)))
		cmf_path_search_note_silence(&out->resolver.search);
	return 0;
}

static int outgoing_wake(struct cmf_conn *conn)
{
	struct cmf_outgoing *out = to_outgoing(conn);

	discount_suspension(out);
	if (cmf_path_search_wake(&out->resolver.search))
		return 0;
	if (conn->state == CMF_STATE_BACKING_OFF && out->request.qp_type)
		return queue_request(conn);
	if (conn->state == CMF_STATE_BACKING_OFF)
		return cmf_resolver_retry(&out->resolver);
	if (conn->state == CMF_STATE_REQUESTING && !conn->acknowledged_at)
		return check_silence(out);
	return 0;
}

/* After a reject for want of a listener. The port may be a server's outside the job. */
static bool try_host_next(struct cmf_outgoing *out, const struct ib_cm_rej_event_param *reject)
{
	if (!out->resolver.args.job_port)
		return false;
	if (out->host != HOST_TRYING)
		out->port_closed = reject->ari_length && *(u8 *)reject->ari == CMF_ARI_PORT_CLOSED;
	out->host = out->host == HOST_UNTRIED ? HOST_TRYING : HOST_TRIED;
	if (out->host != HOST_TRYING)
		return false;

	cmf_conn_set_state(&out->conn, CMF_STATE_BACKING_OFF);
	cmf_conn_wake_in(&out->conn, 0);
	return true;
}

static bool outgoing_rejected(struct cmf_conn *conn, const struct ib_cm_event *event)
{
	u16 reason = event->param.rej_rcvd.reason;
	bool misdelivered = reason == IB_CM_REJ_INVALID_GID && !conn->roce;
	struct cmf_outgoing *out = to_outgoing(conn);

	if (reason != CMF_REASON_NO_LISTENER && !misdelivered)
		return false;
	conn->unheard = !misdelivered;
	if (!misdelivered && try_host_next(out, &event->param.rej_rcvd))
		return true;
	if (out->port_closed)
		return false;

	discount_suspension(out);
	if (!(conn->flags & CMF_CONN_RETRY) ||
	    (out->resolver.args.retry_ms && time_after_eq(jiffies, out->retry_until)))
		return cmf_path_search_doubt_reject(&out->resolver.search, reason,
						    event->private_data);

	out->resolver.search.misdelivered = misdelivered;
	cmf_conn_back_off(conn, CMF_MAX_BACKOFF_MS);
	return true;
}

static void outgoing_resolved(struct cmf_conn *conn)
{
	cmf_resolver_free_id(&to_outgoing(conn)->resolver);
}

static void outgoing_peer_moved(struct cmf_conn *conn)
{
	cmf_resolver_follow_peer(&to_outgoing(conn)->resolver);
}

static void outgoing_free(struct cmf_conn *conn)
{
	cmf_quota_put(conn->quota);
	kfree(to_outgoing(conn));
}

static const struct cmf_conn_ops outgoing_ops = {
	.ended = outgoing_ended,
	.wake = outgoing_wake,
	.peer_moved = outgoing_peer_moved,
	.resolved = outgoing_resolved,
	.send = outgoing_send,
	.answered = outgoing_answered,
	.rejected = outgoing_rejected,
	.free = outgoing_free,
};

struct cmf_conn *cmf_outgoing_create(const struct cmf_resolve_args *args, struct net *net,
				     wait_queue_head_t *wait)
{
	bool stepwise = args->flags & CMF_CONN_STEPWISE;
	struct cmf_outgoing *out;
	struct cmf_quota *quota;
	struct cmf_conn *conn;
	int ret;

	ret = check_args(args);
	if (ret)
		return ERR_PTR(ret);

	out = kzalloc(sizeof(*out), GFP_KERNEL_ACCOUNT);
	if (!out)
		return ERR_PTR(-ENOMEM);

	quota = cmf_quota_get();
	if (!quota) {
		kfree(out);
		return ERR_PTR(-ENOMEM);
	}

	conn = &out->conn;
	cmf_conn_init(conn, &outgoing_ops, CMF_STATE_RESOLVING, quota);
	out->slot.conn = conn;
	out->checked_at = jiffies;
	conn->outgoing = true;
	conn->wait = wait;
	conn->flags = args->flags;
	conn->route.service_id = args->service_id;

	mutex_lock(&conn->lock);
	cmf_conn_note_caller(conn, cmf_netns_of(net));
	cmf_conn_set_deadline(conn, args->timeout_ms && !stepwise ?
				    msecs_to_jiffies(args->timeout_ms) : cmf_deadline());
	ret = cmf_resolver_start(&out->resolver, conn, args, net);
	/* A network that is not there is an outcome, however early it shows. */
	if (ret && ret != -ENOMEM && !stepwise) {
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
		ret = 0;
	}
	mutex_unlock(&conn->lock);

	if (ret) {
		cmf_outgoing_close(conn);
		return ERR_PTR(ret);
	}
	return conn;
}

int cmf_outgoing_connect(struct cmf_conn *conn, const struct cmf_message *request)
{
	struct cmf_outgoing *out = to_outgoing(conn);
	unsigned int states = BIT(CMF_STATE_RESOLVED);
	int ret;

	if (request->qkey || (request->qp_type != IB_QPT_RC && request->qp_type != IB_QPT_UC &&
			      request->qp_type != IB_QPT_XRC_INI))
		return -EINVAL;
	ret = cmf_message_check(request, CMF_REQUEST_SIZE - header_size(&out->resolver.args));
	if (ret)
		return ret;

	mutex_lock(&conn->lock);
	if (conn->flags & CMF_CONN_EAGER)
		states |= BIT(CMF_STATE_RESOLVING);
	ret = cmf_conn_expect(conn, out->request.qp_type ? 0 : states);
	if (ret) {
		mutex_unlock(&conn->lock);
		return ret;
	}

	out->request = *request;
	conn->qp_num = request->qp_num;
	conn->peer.qp_type = request->qp_type;
	ret = outgoing_send(conn);
	if (ret)
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, ret);
	mutex_unlock(&conn->lock);
	return ret ? -ECONNRESET : 0;
}

int cmf_outgoing_confirm(struct cmf_conn *conn)
{
	int ret = cmf_conn_confirm(conn);

	if (!ret)
		cmf_resolver_stop(&to_outgoing(conn)->resolver);
	return ret;
}

void cmf_outgoing_close(struct cmf_conn *conn)
{
	cmf_conn_close(conn);
	cmf_conn_put(conn);
}
