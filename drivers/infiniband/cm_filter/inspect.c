// SPDX-License-Identifier: GPL-2.0
/*
 * Showing what is there: listings and fdinfo. Each record is copied under a lock of its own
 * and written out under none, so neither a long listing nor a slow page fault holds up dispatch.
 */
#include <linux/nospec.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "listen/listen.h"

union record {
	struct cmf_service_info service;
	struct cmf_device_info device;
	struct cmf_member_info member;
	struct cmf_refusal refusal;
	struct cmf_connection_info connection;
	struct cmf_client_info client;
	struct cmf_waiting_info waiting;
	struct cmf_prefix prefix;
};

struct listing {
	struct net *net;
	u64 service_id;
	kuid_t owner;
	/* Only for what those alone may see who may join it. */
	struct cmf_service *service;
	bool sees_all;
};

static void describe_service(struct cmf_service *service, struct cmf_service_info *info)
{
	const struct cmf_rules *rules;

	if (cmf_service_claims(service, &(struct cmf_address){}))
		info->flags |= CMF_SERVICE_WHOLE;
	if (READ_ONCE(service->has_neighbours))
		info->flags |= CMF_SERVICE_TENANT;
	info->service_id = service->id;
	info->owner = from_kuid_munged(current_user_ns(), service->owner);

	mutex_lock(&service->lock);
	info->filters = service->table.nr_entries;
	info->masks = service->table.nr_groups;
	info->waiting = service->waiting;
	info->arrived = service->arrived;
	info->taken = service->taken;
	memcpy(info->refused, service->refused, sizeof(info->refused));
	rules = service->rules;
	if (rules) {
		info->flags |= CMF_SERVICE_GUARDED;
		info->allowed = rules->nr_allowed;
		info->denied = rules->count - rules->nr_allowed;
		info->per_client = rules->per_client;
		info->rate = rules->rate;
		info->rate_ms = rules->rate_ms;
	}
	mutex_unlock(&service->lock);
}

/* Each find_*() returns 1 with the first record from *@cursor on and its place, 0 or an errno. */
static int find_service(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_service *service = cmf_service_next(listing->net, *cursor, listing->owner);

	if (!service)
		return 0;
	*cursor = service->id;
	describe_service(service, &record->service);
	cmf_service_put(service);
	return 1;
}

static int find_owner(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_service *service;

	service = cmf_service_next_owner(listing->net, listing->service_id, *cursor);
	if (!service)
		return 0;
	*cursor = service->serial;
	describe_service(service, &record->service);
	cmf_service_put(service);
	return 1;
}

static int find_device(const struct listing *listing, u64 *cursor, union record *record)
{
	int ret = cmf_service_next_device(listing->net, listing->service_id, listing->owner,
					  *cursor, &record->device);

	*cursor = record->device.device;
	return ret;
}

static int find_member(const struct listing *listing, u64 *cursor, union record *record)
{
	struct xarray *members = &listing->service->members;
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

static int find_refusal(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_service *service = listing->service;
	bool found;

	mutex_lock(&service->lock);
	if (service->nr_refusals > CMF_MAX_REFUSALS)
		*cursor = max(*cursor, service->nr_refusals - CMF_MAX_REFUSALS);
	found = *cursor < service->nr_refusals;
	if (found)
		record->refusal = service->refusals[*cursor % CMF_MAX_REFUSALS];
	mutex_unlock(&service->lock);
	return found;
}

static int find_client(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_service *service = listing->service;
	const struct cmf_client *client;

	mutex_lock(&service->lock);
	client = cmf_client_next(&service->bound, *cursor);
	if (client) {
		*cursor = client->hash;
		record->client.address = client->key.address;
		record->client.queue = client->key.queue;
		record->client.member = client->sharer->member->number;
		record->client.connections = client->connections;
	}
	mutex_unlock(&service->lock);
	return !!client;
}

static int find_waiting(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_waiting_info *info = &record->waiting;
	struct cmf_service *service = listing->service;
	const struct cmf_incoming *in;

	mutex_lock(&service->lock);
	in = cmf_service_next_queued(service, *cursor);
	if (in) {
		*cursor = in->number;
		info->queue = in->queue->number;
		info->member = in->sharer ? in->sharer->member->number : CMF_NO_MEMBER;
		info->flags = cmf_queue_is_parked(in->queue) ? CMF_MEMBER_PARKED : 0;
		cmf_request_describe(&info->request, in, 0);
		info->request.time_ns -= ktime_get_ns() - in->arrived_ns;
	}
	mutex_unlock(&service->lock);
	return !!in;
}

static int find_prefix(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_service *service = listing->service;
	const struct cmf_rules *rules;
	bool found;

	mutex_lock(&service->lock);
	rules = service->rules;
	found = rules && *cursor < rules->count;
	if (found)
		record->prefix = rules->rule[array_index_nospec((u32)*cursor, rules->count)].prefix;
	mutex_unlock(&service->lock);
	return found;
}

/* Returns false for one that the listing leaves out. */
static bool describe_conn(const struct listing *listing, const struct cmf_conn *conn,
			  struct cmf_connection_info *info)
{
	u64 service_id = listing->service_id;

	lockdep_assert_held(&conn->lock);
	if (!conn->wait && (!conn->lingering || conn->state == CMF_STATE_ENDED))
		return false;
	if ((service_id && service_id != conn->route.service_id) ||
	    !(listing->sees_all || uid_eq(conn->uid, current_euid())))
		return false;

	info->number = conn->number;
	info->state = conn->state;
	info->flags = (conn->outgoing ? CMF_CONNECTION_OUTGOING : 0) |
		      (conn->lingering ? CMF_CONNECTION_CLOSED : 0);
	info->pid = pid_vnr(conn->pid);
	info->uid = from_kuid_munged(current_user_ns(), conn->uid);
	info->qp_num = conn->qp_num;
	info->peer_qp_num = conn->peer.qp_num;
	if (conn->route.port_num)
		info->route = conn->route;
	info->route.service_id = conn->route.service_id;
	return true;
}

static int find_connection(const struct listing *listing, u64 *cursor, union record *record)
{
	struct cmf_conn *conn;

	while ((conn = cmf_conn_table_next(cmf_netns_of(listing->net), *cursor))) {
		bool found;

		*cursor = conn->number;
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

static const struct record_type {
	unsigned int ioctl;
	int (*find)(const struct listing *listing, u64 *cursor, union record *record);
	size_t min_size;
	size_t size;
	bool is_private;
} record_types[] = {
	{ CMF_IOC_LIST_SERVICES, find_service, CMF_SERVICE_INFO_SIZE_V1,
	  sizeof(struct cmf_service_info), false },
	{ CMF_IOC_LIST_DEVICES, find_device, CMF_DEVICE_INFO_SIZE_V1,
	  sizeof(struct cmf_device_info), false },
	{ CMF_IOC_LIST_MEMBERS, find_member, CMF_MEMBER_INFO_SIZE_V1,
	  sizeof(struct cmf_member_info), true },
	{ CMF_IOC_LIST_REFUSALS, find_refusal, CMF_REFUSAL_SIZE_V1,
	  sizeof(struct cmf_refusal), true },
	{ CMF_IOC_LIST_CONNECTIONS, find_connection, CMF_CONNECTION_INFO_SIZE_V1,
	  sizeof(struct cmf_connection_info), false },
	{ CMF_IOC_LIST_OWNERS, find_owner, CMF_SERVICE_INFO_SIZE_V1,
	  sizeof(struct cmf_service_info), false },
	{ CMF_IOC_LIST_CLIENTS, find_client, CMF_CLIENT_INFO_SIZE_V1,
	  sizeof(struct cmf_client_info), true },
	{ CMF_IOC_LIST_WAITING, find_waiting, CMF_WAITING_INFO_SIZE_V1,
	  sizeof(struct cmf_waiting_info), true },
	{ CMF_IOC_LIST_PREFIXES, find_prefix, CMF_PREFIX_SIZE_V1,
	  sizeof(struct cmf_prefix), true },
};

static int write_records(const struct listing *listing, const struct record_type *type,
			 struct cmf_list_args *args)
{
	size_t known = min_t(size_t, args->record_size, type->size);
	u8 __user *to = u64_to_user_ptr(args->records);
	u32 written = 0;
	int ret;

	args->done = 0;
	while (!args->done) {
		u64 place = args->cursor;
		union record record;

		memset(&record, 0, sizeof(record));
		ret = type->find(listing, &place, &record);
		if (ret < 0)
			return ret;
		args->done = !ret;
		if (!ret || written == args->count)
			break;

		if (copy_to_user(to, &record, known) ||
		    clear_user(to + known, args->record_size - known))
			return -EFAULT;
		to += args->record_size;
		written++;
		args->cursor = place + 1;
		args->done = place == U64_MAX;

		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	args->count = written;
	return 0;
}

/* @ioctl is one of the CMF_IOC_LIST family. */
int cmf_list(struct net *net, kuid_t owner, unsigned int ioctl, struct cmf_list_args *args)
{
	struct listing listing = { .net = net, .service_id = args->service_id, .owner = owner };
	const struct record_type *type = record_types;
	int ret;

	while (type->ioctl != ioctl)
		type++;
	if (!args->count || args->record_size < type->min_size ||
	    args->record_size > CMF_MAX_USER_SIZE ||
	    (ioctl == CMF_IOC_LIST_SERVICES && args->service_id))
		return -EINVAL;

	listing.sees_all = ioctl == CMF_IOC_LIST_CONNECTIONS && cmf_caller_sees_all();
	if (type->is_private) {
		listing.service = cmf_service_lookup(net, args->service_id, owner, false);
		if (IS_ERR(listing.service))
			return PTR_ERR(listing.service);
	}
	ret = write_records(&listing, type, args);
	if (listing.service)
		cmf_service_put(listing.service);
	return ret;
}

int cmf_read_totals(const struct net *net, struct cmf_totals *totals)
{
	struct cmf_netns *netns = cmf_netns_of(net);
	unsigned int cause;

	if (totals->reserved || totals->reserved2)
		return -EINVAL;
	totals->abi_version = CMF_ABI_VERSION;
	totals->arrived = atomic64_read(&netns->arrived);
	totals->taken = atomic64_read(&netns->taken);
	for (cause = 0; cause < CMF_CAUSE_MAX; cause++)
		totals->refused[cause] = atomic64_read(&netns->refused[cause]);
	return 0;
}

int cmf_read_cache_info(const struct net *net, struct cmf_cache_info *info)
{
	struct cmf_netns *netns = cmf_netns_of(net);
	struct cmf_quota *quota;

	if (info->reserved || info->reserved2)
		return -EINVAL;
	quota = cmf_quota_get();
	if (!quota)
		return -ENOMEM;

	info->address_hits = atomic64_read(&netns->hits[CMF_LOOKUP_ADDRESS]);
	info->address_misses = atomic64_read(&netns->misses[CMF_LOOKUP_ADDRESS]);
	info->path_hits = atomic64_read(&netns->hits[CMF_LOOKUP_PATH]);
	info->path_misses = atomic64_read(&netns->misses[CMF_LOOKUP_PATH]);
	info->entries = atomic_read(&quota->used[CMF_CACHED]);
	cmf_quota_put(quota);
	return 0;
}

static const struct cmf_member *likely_taker(struct cmf_service *service,
					     const struct cmf_queue *queue,
					     const struct cmf_address *source)
{
	const struct cmf_sharer *sharer = cmf_balance_choice(service, queue, source);
	const struct cmf_member *listener;

	if (sharer)
		return sharer->member;
	list_for_each_entry(listener, &queue->listeners, queue_node)
		if (!listener->paused && !listener->draining)
			return listener;
	return cmf_queue_first_member(queue);
}

/* Leaves @source empty unless the header names one. */
static void read_source(const struct cmf_explain_args *args, struct cmf_address *source)
{
	const struct cmf_ip_header *header = (const void *)args->data;

	if (cmf_id_is_ip(args->service_id) && memchr_inv(header->source, 0, sizeof(header->source)))
		cmf_address_from_wire(source, header->ip_version >> 4 == 4, header->source);
}

static int explain(struct cmf_service *service, const struct cmf_key *key,
		   struct cmf_explain_args *args)
{
	struct cmf_queue *queue = cmf_dispatch_lookup(service, key);
	struct cmf_address source = {};

	read_source(args, &source);
	args->cause = source.family ? cmf_rules_try(service, &source) : 0;
	if (!queue)
		return args->cause ? 0 : -ENOENT;

	args->cause = args->cause ?: cmf_queue_refusal(service, queue, key);
	if (!args->cause && cmf_queue_is_full(service, queue, &source))
		args->cause = CMF_CAUSE_QUEUE_FULL;
	xa_lock(&service->members);
	cmf_member_describe(likely_taker(service, queue, &source), &args->member);
	xa_unlock(&service->members);
	return 0;
}

int cmf_explain(struct net *net, kuid_t owner, struct cmf_explain_args *args)
{
	struct cmf_key key = {
		.device = cmf_device_key(net, args->device),
		.interface = args->member.place.interface,
		.port_num = args->member.place.port_num ?: 1,
	};
	struct cmf_service *service;
	int ret;

	service = cmf_service_lookup(net, args->service_id, owner, false);
	if (IS_ERR(service))
		return PTR_ERR(service);

	memcpy(key.data, args->data, CMF_MATCH_SIZE);
	memset(&args->member, 0, sizeof(args->member));

	mutex_lock(&service->lock);
	ret = explain(service, &key, args);
	mutex_unlock(&service->lock);

	cmf_service_put(service);
	return ret;
}

void cmf_show_member(struct seq_file *out, const struct cmf_member *member)
{
	const struct cmf_queue *queue = member->queue;

	seq_printf(out, "cmf_service_id:\t0x%016llx\n", member->service->id);
	seq_printf(out, "cmf_member:\t%u\n", member->number);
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
