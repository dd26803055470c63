// SPDX-License-Identifier: GPL-2.0
/*
 * Showing what is there: listings and fdinfo. Each record is copied under a lock of its own
 * and written out under none, so neither a long listing nor a slow page fault holds up dispatch.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "address.h"
#include "inspect.h"
#include "member.h"

union record {
	struct cmf_service_info service;
	struct cmf_device_info device;
	struct cmf_member_info member;
	struct cmf_refusal refusal;
	struct cmf_connection_info connection;
};

struct listing {
	struct net *net;
	struct cmf_dispatcher *dispatcher;
	struct cmf_list_args *args;
	size_t min_record_size;
	size_t record_size;
	bool sees_all;
	/* Returns 1 with the first record from *@cursor on and its place, 0 or an errno. */
	int (*find)(const struct listing *listing, u64 *cursor, union record *record);
};

static int write_record(const struct listing *listing, u32 index, const union record *record)
{
	const struct cmf_list_args *args = listing->args;
	u8 __user *to = u64_to_user_ptr(args->records + (u64)index * args->record_size);
	size_t known = min_t(size_t, args->record_size, listing->record_size);

	if (copy_to_user(to, record, known) || clear_user(to + known, args->record_size - known))
		return -EFAULT;
	return 0;
}

static int check_listing(const struct listing *listing)
{
	const struct cmf_list_args *args = listing->args;

	if (!args->count || args->record_size < listing->min_record_size ||
	    args->record_size > CMF_MAX_USER_SIZE)
		return -EINVAL;
	return 0;
}

static int run_listing(const struct listing *listing)
{
	struct cmf_list_args *args = listing->args;
	u32 written = 0;
	int ret;

	args->done = 0;
	while (!args->done) {
		u64 place = args->cursor;
		union record record;

		memset(&record, 0, sizeof(record));
		ret = listing->find(listing, &place, &record);
		if (ret < 0)
			return ret;
		args->done = !ret;
		if (!ret || written == args->count)
			break;

		ret = write_record(listing, written++, &record);
		if (ret)
			return ret;
		args->cursor = place + 1;
		args->done = place == U64_MAX;

		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	args->count = written;
	return 0;
}

/* For what only those who may join a service may see. */
static int run_private_listing(struct listing *listing)
{
	int ret = check_listing(listing);

	if (ret)
		return ret;
	listing->dispatcher = cmf_service_inspect(listing->net, listing->args->service_id);
	if (IS_ERR(listing->dispatcher))
		return PTR_ERR(listing->dispatcher);

	ret = run_listing(listing);
	cmf_dispatcher_put(listing->dispatcher);
	return ret;
}

static int find_service(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_service_info *info = &record->service;
	struct cmf_dispatcher *dispatcher;
	kuid_t owner;

	dispatcher = cmf_service_next(listing->net, *cursor, &owner);
	if (!dispatcher)
		return 0;

	*cursor = dispatcher->service_id;
	info->service_id = dispatcher->service_id;
	info->owner = from_kuid_munged(current_user_ns(), owner);

	mutex_lock(&dispatcher->lock);
	info->filters = dispatcher->table.nr_entries;
	info->masks = dispatcher->table.nr_groups;
	info->waiting = dispatcher->waiting;
	info->arrived = dispatcher->arrived;
	info->taken = dispatcher->taken;
	memcpy(info->refused, dispatcher->refusals.by_cause, sizeof(info->refused));
	mutex_unlock(&dispatcher->lock);

	cmf_dispatcher_put(dispatcher);
	return 1;
}

int cmf_list_services(struct net *net, struct cmf_list_args *args)
{
	struct listing listing = {
		.net = net,
		.args = args,
		.min_record_size = CMF_SERVICE_INFO_SIZE_V1,
		.record_size = sizeof(struct cmf_service_info),
		.find = find_service,
	};

	if (args->service_id)
		return -EINVAL;
	return check_listing(&listing) ?: run_listing(&listing);
}

static int find_device(const struct listing *listing, u64 *cursor, union record *record)
{
	int ret = cmf_service_next_device(listing->net, listing->args->service_id, *cursor,
					  &record->device);

	*cursor = record->device.device;
	return ret;
}

int cmf_list_devices(struct net *net, struct cmf_list_args *args)
{
	struct listing listing = {
		.net = net,
		.args = args,
		.min_record_size = CMF_DEVICE_INFO_SIZE_V1,
		.record_size = sizeof(struct cmf_device_info),
		.find = find_device,
	};

	return check_listing(&listing) ?: run_listing(&listing);
}

static int find_member(const struct listing *listing, u64 *cursor, union record *record)
{
	struct xarray *members = &listing->dispatcher->members;
	unsigned long number = min_t(u64, *cursor, U32_MAX);
	const struct cmf_member *member;

	xa_lock(members);
	member = xa_find(members, &number, ULONG_MAX, XA_PRESENT);
	if (member)
		cmf_member_describe(member, &record->member);
	xa_unlock(members);

	*cursor = number;
	return !!member;
}

int cmf_list_members(struct net *net, struct cmf_list_args *args)
{
	struct listing listing = {
		.net = net,
		.args = args,
		.min_record_size = CMF_MEMBER_INFO_SIZE_V1,
		.record_size = sizeof(struct cmf_member_info),
		.find = find_member,
	};

	return run_private_listing(&listing);
}

static int find_refusal(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_dispatcher *dispatcher = listing->dispatcher;
	bool found;

	mutex_lock(&dispatcher->lock);
	found = cmf_refusals_find(&dispatcher->refusals, cursor, &record->refusal);
	mutex_unlock(&dispatcher->lock);
	return found;
}

int cmf_list_refusals(struct net *net, struct cmf_list_args *args)
{
	struct listing listing = {
		.net = net,
		.args = args,
		.min_record_size = CMF_REFUSAL_SIZE_V1,
		.record_size = sizeof(struct cmf_refusal),
		.find = find_refusal,
	};

	return run_private_listing(&listing);
}

/* Returns false for one that the listing leaves out. */
static bool describe_conn(const struct listing *listing, const struct cmf_conn *conn,
			  struct cmf_connection_info *info)
{
	u64 service_id = listing->args->service_id;

	lockdep_assert_held(&conn->lock);
	if (!conn->wait && (!conn->lingering || conn->state == CMF_STATE_ENDED))
		return false;
	if ((service_id && service_id != conn->route.service_id) ||
	    !(listing->sees_all || uid_eq(conn->census.uid, current_euid())))
		return false;

	info->number = conn->census.number;
	info->state = conn->state;
	info->flags = (conn->outgoing ? CMF_CONNECTION_OUTGOING : 0) |
		      (conn->lingering ? CMF_CONNECTION_CLOSED : 0);
	info->pid = pid_vnr(conn->census.pid);
	info->uid = from_kuid_munged(current_user_ns(), conn->census.uid);
	info->qp_num = conn->qp_num;
	info->peer_qp_num = conn->peer.qp_num;
	if (conn->route.port_num)
		info->route = conn->route;
	info->route.service_id = conn->route.service_id;
	return true;
}

static int find_connection(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_census_entry *entry;

	while ((entry = cmf_census_next(cmf_netns_of(listing->net), *cursor))) {
		struct cmf_conn *conn = container_of(entry, struct cmf_conn, census);
		bool found;

		*cursor = entry->number;
		mutex_lock(&conn->lock);
		found = describe_conn(listing, conn, &record->connection);
		mutex_unlock(&conn->lock);
		cmf_conn_put(conn);
		if (found)
			return 1;

		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
		++*cursor;
	}
	return 0;
}

int cmf_list_connections(struct net *net, struct cmf_list_args *args)
{
	struct listing listing = {
		.net = net,
		.args = args,
		.min_record_size = CMF_CONNECTION_INFO_SIZE_V1,
		.record_size = sizeof(struct cmf_connection_info),
		.sees_all = capable(CAP_NET_ADMIN),
		.find = find_connection,
	};

	return check_listing(&listing) ?: run_listing(&listing);
}

int cmf_explain(struct net *net, struct cmf_explain_args *args)
{
	struct cmf_key key = {
		.device = cmf_device_key(net, args->device),
		.interface = args->member.place.interface,
		.port = args->member.place.port_num ?: 1,
	};
	struct cmf_dispatcher *dispatcher;
	struct cmf_queue *queue;

	if (args->reserved)
		return -EINVAL;
	dispatcher = cmf_service_inspect(net, args->service_id);
	if (IS_ERR(dispatcher))
		return PTR_ERR(dispatcher);

	memcpy(key.data, args->data, CMF_MATCH_SIZE);
	memset(&args->member, 0, sizeof(args->member));

	mutex_lock(&dispatcher->lock);
	queue = cmf_dispatch_lookup(dispatcher, &key);
	if (queue) {
		xa_lock(&dispatcher->members);
		cmf_member_describe(cmf_queue_first_member(queue), &args->member);
		xa_unlock(&dispatcher->members);
	}
	mutex_unlock(&dispatcher->lock);

	cmf_dispatcher_put(dispatcher);
	return queue ? 0 : -ENOENT;
}

void cmf_show_listener(struct seq_file *out, const struct cmf_listener *listener)
{
	const struct cmf_queue *queue = listener->member.queue;

	seq_printf(out, "cmf_service_id:\t0x%016llx\n", listener->service->id);
	seq_printf(out, "cmf_member:\t%u\n", listener->member.number);
	seq_printf(out, "cmf_queue:\t%llu\n", queue->number);
	seq_printf(out, "cmf_waiting:\t%u\n", READ_ONCE(queue->waiting));
	seq_printf(out, "cmf_backlog:\t%u\n", READ_ONCE(queue->backlog));
}

static void show_address(struct seq_file *out, const char *name, const struct cmf_address *address)
{
	union cmf_sockaddr sockaddr;

	if (!address->family)
		return;
	cmf_address_to_sockaddr(address, &sockaddr);
	seq_printf(out, "%s:\t%pISpc\n", name, &sockaddr.any);
}

void cmf_show_conn(struct seq_file *out, struct cmf_conn *conn)
{
	static const char * const states[] = CMF_STATE_NAMES;

	mutex_lock(&conn->lock);
	seq_printf(out, "cmf_service_id:\t0x%016llx\n", conn->route.service_id);
	seq_printf(out, "cmf_state:\t%s\n", states[conn->state]);
	if (conn->route.port_num) {
		seq_printf(out, "cmf_device:\t%u\n", conn->route.device);
		show_address(out, "cmf_local", &conn->route.local);
		show_address(out, "cmf_peer", &conn->route.peer);
		seq_printf(out, "cmf_local_comm_id:\t0x%08x\n", conn->local_comm_id);
		seq_printf(out, "cmf_peer_comm_id:\t0x%08x\n", conn->peer_comm_id);
	}
	mutex_unlock(&conn->lock);
}
