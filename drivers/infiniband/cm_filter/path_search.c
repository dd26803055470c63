// SPDX-License-Identifier: GPL-2.0
/* Gets an outgoing connection its InfiniBand path, and keeps that right until the peer replies. */
#include "path_search.h"

/* ib_sa asks ten times within a query's timeout, so a short one buries a slow administrator. */
#define MIN_QUERY_MS		10000U
#define MAX_QUERY_MS		60000U
#define MAX_QUERY_BACKOFF_MS	4096
/* For a caller who named no time. */
#define QUERY_PATIENCE		(60 * HZ)

/*
 * Nobody tells us that a peer's LID has changed. The old one is silent, or is another host's
 * and rejects. A peer that has a request says so when that is repeated, after 4 to 6 s.
 */
#define SUSPECT_SILENCE		(8 * HZ)
#define SUSPECT_AGE		(32 * HZ)

/* Returns 0 with @paths, -EINPROGRESS or another error. No earlier answer is given again. */
static int ask(struct cmf_path_search *search, struct cmf_paths *paths)
{
	struct cmf_conn *conn = search->conn;
	unsigned int ms = search->query_ms ?: jiffies_delta_to_msecs(conn->deadline - jiffies);
	int ret;

	if (search->waiting)
		return -EINPROGRESS;

	/* A misdelivered request is checked again before each repeat. */
	search->waiter.checking = conn->state != CMF_STATE_RESOLVING && !search->misdelivered;
	search->question.port_changes = cmf_port_changes(conn->device,
							 search->question.route.port_num);
	ret = cmf_path_ask(&search->waiter, &search->key, &search->question, conn->device->ib,
			   clamp(ms, MIN_QUERY_MS, MAX_QUERY_MS), paths);
	search->asked_at = ret ? jiffies : search->waiter.entry->made_at;

	/* The answer waits for our lock. */
	if (ret == -EINPROGRESS) {
		search->waiting = true;
		cmf_conn_get(conn);
	}
	return ret;
}

/* Returns whether a request would now go another way. */
static bool take_paths(struct cmf_path_search *search, const struct cmf_paths *paths)
{
	struct sa_path_rec *path = &search->conn->path, old = *path;

	*path = paths->primary;
	search->inbound = paths->inbound;
	search->outbound = paths->outbound;
	search->borrowed = time_before(search->asked_at, search->started_at) ||
			   (search->conn->state == CMF_STATE_RESOLVING && search->waiter.shared);
	return sa_path_get_dlid(&old) != sa_path_get_dlid(path) ||
	       sa_path_get_slid(&old) != sa_path_get_slid(path);
}

/*
 * All failures are routine while a large job starts or the manager changes. Even "no such
 * path" is tried again: ib_sa reports it as -EINVAL, and "busy" too.
 */
static void on_first_answer(struct cmf_path_search *search, int error,
			    const struct cmf_paths *paths)
{
	struct cmf_conn *conn = search->conn;
	struct cmf_route *route = &conn->route;

	/* ib_sa would drop every answer of an administrator that is slower than the timeout. */
	if (error == -ETIMEDOUT && search->query_ms)
		search->query_ms = max(search->query_ms, 2 * search->waiter.query_ms);

	if (!error) {
		take_paths(search, paths);
		memcpy(route->local_gid, &conn->path.sgid, sizeof(route->local_gid));
		memcpy(route->peer_gid, &conn->path.dgid, sizeof(route->peer_gid));
		route->pkey = be16_to_cpu(conn->path.pkey);
		cmf_conn_announce_path(conn, search->question.route.port_num);
	} else if (search->persistent ||
		   time_before(jiffies, search->started_at + QUERY_PATIENCE)) {
		cmf_conn_back_off(conn, MAX_QUERY_BACKOFF_MS);
	} else {
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0,
			       error == -EINVAL ? -EHOSTUNREACH : -ETIMEDOUT);
	}
}

/* A check that fails changes nothing: the path that we have may well be right. */
static void on_check(struct cmf_path_search *search, int error, const struct cmf_paths *paths)
{
	struct cmf_conn *conn = search->conn;
	u16 reject = search->doubted_reject;

	search->doubted_reject = 0;
	if (conn->state != CMF_STATE_BACKING_OFF &&
	    (conn->state != CMF_STATE_REQUESTING || conn->acknowledged_at))
		return;

	if (!error && take_paths(search, paths))
		cmf_conn_back_off(conn, CMF_MAX_BACKOFF_MS);
	else if (reject)
		cmf_conn_end_with_data(conn, CMF_EVENT_REJECTED, reject, conn->parting,
				       CMF_REJECT_SIZE);
}

static void on_answer(struct cmf_path_waiter *waiter, int error, const struct cmf_paths *paths)
{
	struct cmf_path_search *search = container_of(waiter, struct cmf_path_search, waiter);
	struct cmf_conn *conn = search->conn;

	mutex_lock(&conn->lock);
	search->waiting = false;
	if (conn->state == CMF_STATE_RESOLVING)
		on_first_answer(search, error, paths);
	else
		on_check(search, error, paths);
	mutex_unlock(&conn->lock);
	cmf_conn_put(conn);
}

/* After backing off without a path. */
void cmf_path_search_retry(struct cmf_path_search *search)
{
	struct cmf_paths paths;
	int ret;

	cmf_conn_set_state(search->conn, CMF_STATE_RESOLVING);
	ret = ask(search, &paths);
	if (ret != -EINPROGRESS)
		on_first_answer(search, ret, &paths);
}

/* @search is zeroed, and @conn is on its device. The caller keeps @net alive. */
void cmf_path_search_start(struct cmf_path_search *search, struct cmf_conn *conn,
			   const struct cmf_resolve_args *args, const struct cmf_way *way,
			   const struct net *net)
{
	search->conn = conn;
	search->key = (struct cmf_cache_key){
		.kind = CMF_CACHE_PATH,
		.service_id = args->service_id,
		.net = net,
		.quota = conn->quota,
		.source = way->route.local,
		.destination = way->route.peer,
		.tos = args->tos,
	};
	search->question.route = way->route;
	search->question.route.service_id = args->service_id;
	memcpy(search->question.neighbour, way->neighbour, sizeof(way->neighbour));
	search->waiter.done = on_answer;
	if (args->flags & CMF_CONN_STEPWISE)
		search->query_ms = args->timeout_ms;
	else
		search->persistent = args->timeout_ms || (args->flags & CMF_CONN_RETRY);
	search->started_at = jiffies;

	conn->awaits_path = true;
	cmf_path_search_retry(search);
	cmf_cache_count(net, CMF_CACHE_PATH, search->waiter.shared);
}

static void check_path(struct cmf_path_search *search)
{
	struct cmf_paths paths;
	int ret = ask(search, &paths);

	if (ret != -EINPROGRESS)
		on_check(search, ret, &paths);
}

/* Before each request. One that is not the first has been rejected, or has a new path. */
void cmf_path_search_note_send(struct cmf_path_search *search)
{
	struct cmf_conn *conn = search->conn;
	unsigned long trusted_for = SUSPECT_AGE;
	struct cmf_paths paths;

	if (!conn || !((conn->flags & CMF_CONN_RETRY) || search->borrowed))
		return;

	if (search->borrowed)
		trusted_for = SUSPECT_SILENCE;
	if (conn->state == CMF_STATE_BACKING_OFF &&
	    (search->misdelivered || time_after(jiffies, search->asked_at + trusted_for)) &&
	    !ask(search, &paths))
		take_paths(search, &paths);
	search->misdelivered = false;
	cmf_conn_wake_in(conn, SUSPECT_SILENCE);
}

/* For the wake that cmf_path_search_note_send() asked for, if nothing was heard since. */
void cmf_path_search_note_silence(struct cmf_path_search *search)
{
	cmf_conn_wake_in(search->conn, 2 * SUSPECT_SILENCE);
	check_path(search);
}

/*
 * A borrowed path may lead to another host by now, where a fresh one would have worked.
 * Returns true if the reject is held back until that is known.
 */
bool cmf_path_search_doubt_reject(struct cmf_path_search *search, u16 reason, const void *data)
{
	struct cmf_conn *conn = search->conn;

	if (!search->borrowed)
		return false;

	search->doubted_reject = reason;
	memcpy(conn->parting, data, CMF_REJECT_SIZE);
	conn->will_wake = false;
	cmf_conn_set_state(conn, CMF_STATE_BACKING_OFF);
	check_path(search);
	return true;
}

/* The caller has a reference to the connection, and may repeat this. */
void cmf_path_search_stop(struct cmf_path_search *search)
{
	if (cmf_path_withdraw(&search->waiter)) {
		search->waiting = false;
		cmf_conn_put(search->conn);
	}
}
