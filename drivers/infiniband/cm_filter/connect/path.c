// SPDX-License-Identifier: GPL-2.0
/* Gets an outgoing connection its InfiniBand path, and keeps that right until the peer replies. */
#include "connect.h"

#define MAX_QUERY_BACKOFF_MS	4096
/* For a caller who named no time. */
#define DEFAULT_SEARCH_TIME	(60 * HZ)
#define MIN_LAST_TRY		(HZ / 4)

/* Nobody tells us that a peer's LID has changed. The old one is silent, or another host rejects. */
#define FIRST_SILENCE		HZ
#define SUSPECT_BORROWED_AGE	(8 * HZ)
#define SUSPECT_AGE		(32 * HZ)
/* How long a reject may wait for the administrator */
#define MAX_DOUBT		(2 * HZ)

/* Returns 0 with @path, -EINPROGRESS or another error. No earlier answer is given again. */
static int ask(struct cmf_path_search *search, struct sa_path_rec *path)
{
	struct cmf_conn *conn = search->conn;
	unsigned int ms = jiffies_delta_to_msecs(search->patience ?: conn->deadline - jiffies);
	int ret;

	if (search->waiting)
		return -EINPROGRESS;

	/* A misdelivered request is checked again before each repeat. */
	if (conn->state == CMF_STATE_RESOLVING)
		search->waiter.one_try = conn->flags & CMF_CONN_STEPWISE;
	else
		search->waiter.one_try = !search->misdelivered;
	search->params.port_changes = cmf_port_changes(conn->device,
						       search->params.route.port_num);
	ret = cmf_path_get(&search->waiter, &search->key, &search->params, conn->device, ms, path);
	search->asked_at = ret ? jiffies : search->waiter.lookup->entry.made_at;

	/* The answer waits for our lock. */
	if (ret == -EINPROGRESS) {
		search->waiting = true;
		cmf_conn_get(conn);
	}
	return ret;
}

/* Returns whether a request would now take another path. */
static bool take_path(struct cmf_path_search *search, const struct sa_path_rec *answer)
{
	struct sa_path_rec *path = &search->conn->path, old = *path;

	*path = *answer;
	search->borrowed = time_before(search->asked_at, search->started_at) ||
			   (search->conn->state == CMF_STATE_RESOLVING && search->waiter.shared);
	return sa_path_get_dlid(&old) != sa_path_get_dlid(path) ||
	       sa_path_get_slid(&old) != sa_path_get_slid(path);
}

static long time_left(const struct cmf_path_search *search)
{
	return search->started_at + search->patience - jiffies;
}

/* All failures are routine while a large job starts or the manager changes, even "no such path". */
static void on_first_answer(struct cmf_path_search *search, int error,
			    const struct sa_path_rec *path)
{
	struct cmf_conn *conn = search->conn;
	struct cmf_route *route = &conn->route;

	if (!error) {
		take_path(search, path);
		memcpy(route->local_gid, &conn->path.sgid, sizeof(route->local_gid));
		memcpy(route->peer_gid, &conn->path.dgid, sizeof(route->peer_gid));
		route->pkey = be16_to_cpu(conn->path.pkey);
		cmf_conn_announce_path(conn, search->params.route.port_num);
	} else if (conn->flags & CMF_CONN_STEPWISE) {
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0, error);
	} else if (!search->patience || time_left(search) > 0) {
		cmf_conn_back_off(conn, MAX_QUERY_BACKOFF_MS);
	} else {
		cmf_conn_abort(conn, CMF_EVENT_FAILED, 0,
			       error == -EINVAL ? -EHOSTUNREACH : -ETIMEDOUT);
	}
}

/* A check that fails changes nothing: the path that we have may well be right. */
static void on_check(struct cmf_path_search *search, int error, const struct sa_path_rec *path)
{
	struct cmf_conn *conn = search->conn;
	u16 reject = search->doubted_reject;

	search->doubted_reject = 0;
	if (conn->state != CMF_STATE_BACKING_OFF &&
	    (conn->state != CMF_STATE_REQUESTING || conn->acknowledged_at))
		return;

	if (!error && take_path(search, path))
		cmf_conn_back_off(conn, CMF_MAX_BACKOFF_MS);
	else if (reject)
		cmf_conn_end_with_data(conn, CMF_EVENT_REJECTED, reject, conn->end_data,
				       CMF_REJECT_SIZE);
}

static void on_answer(struct cmf_path_waiter *waiter, int error, const struct sa_path_rec *path)
{
	struct cmf_path_search *search = container_of(waiter, struct cmf_path_search, waiter);
	struct cmf_conn *conn = search->conn;

	mutex_lock(&conn->lock);
	search->waiting = false;
	if (conn->state == CMF_STATE_RESOLVING)
		on_first_answer(search, error, path);
	else
		on_check(search, error, path);
	mutex_unlock(&conn->lock);
	cmf_conn_put(conn);
}

/* After backing off without a path. */
void cmf_path_search_retry(struct cmf_path_search *search)
{
	struct sa_path_rec path;
	int ret;

	cmf_conn_set_state(search->conn, CMF_STATE_RESOLVING);
	ret = ask(search, &path);
	if (ret != -EINPROGRESS)
		on_first_answer(search, ret, &path);
	else if (search->patience)
		cmf_conn_wake_in(search->conn, max_t(long, time_left(search), MIN_LAST_TRY));
}

/* @search is zeroed, and @conn is on its device. The caller keeps @net alive. */
void cmf_path_search_start(struct cmf_path_search *search, struct cmf_conn *conn,
			   const struct cmf_resolve_args *args,
			   const struct cmf_resolved_addr *addr, const struct net *net)
{
	search->conn = conn;
	search->key = (struct cmf_lookup_key){
		.kind = CMF_LOOKUP_PATH,
		.service_id = args->service_id,
		.net = net,
		.quota = conn->quota,
		.source = addr->route.local,
		.destination = addr->route.peer,
		.tos = args->tos,
	};
	search->params.route = addr->route;
	search->params.route.service_id = args->service_id;
	memcpy(search->params.neighbour, addr->neighbour, sizeof(addr->neighbour));
	search->waiter.done = on_answer;
	if (args->flags & CMF_CONN_STEPWISE)
		search->patience = msecs_to_jiffies(args->timeout_ms) ?: DEFAULT_SEARCH_TIME;
	else if (!args->timeout_ms && !(args->flags & CMF_CONN_RETRY))
		search->patience = DEFAULT_SEARCH_TIME;
	search->started_at = jiffies;

	conn->awaits_path = true;
	cmf_path_search_retry(search);
	cmf_lookup_count(net, CMF_LOOKUP_PATH, search->waiter.shared);
}

/* Returns true if the connection was woken because the administrator has not answered. */
bool cmf_path_search_wake(struct cmf_path_search *search)
{
	if (search->doubted_reject)
		on_check(search, -ETIMEDOUT, NULL);
	else if (search->waiting && search->conn->state == CMF_STATE_RESOLVING)
		cmf_conn_abort(search->conn, CMF_EVENT_FAILED, 0, -ETIMEDOUT);
	else
		return false;
	return true;
}

static void check_path(struct cmf_path_search *search)
{
	struct sa_path_rec path;
	int ret = ask(search, &path);

	if (ret != -EINPROGRESS)
		on_check(search, ret, &path);
}

static bool follows_changes(const struct cmf_path_search *search)
{
	return search->conn && ((search->conn->flags & CMF_CONN_RETRY) || search->borrowed);
}

/* Before each request. One that is not the first has been rejected, or has a new path. */
void cmf_path_search_note_send(struct cmf_path_search *search)
{
	unsigned long trusted_for = search->borrowed ? SUSPECT_BORROWED_AGE : SUSPECT_AGE;
	struct cmf_conn *conn = search->conn;
	struct sa_path_rec path;

	if (!follows_changes(search))
		return;

	if (conn->state == CMF_STATE_BACKING_OFF &&
	    (search->misdelivered || time_after(jiffies, search->asked_at + trusted_for)) &&
	    !ask(search, &path))
		take_path(search, &path);
	search->misdelivered = false;
	cmf_conn_wake_in(conn, FIRST_SILENCE);
}

/* The request, which is unanswered, should have been acknowledged by now. */
void cmf_path_search_note_silence(struct cmf_path_search *search)
{
	if (follows_changes(search))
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
	memcpy(conn->end_data, data, CMF_REJECT_SIZE);
	cmf_conn_wake_in(conn, MAX_DOUBT);
	cmf_conn_set_state(conn, CMF_STATE_BACKING_OFF);
	check_path(search);
	return true;
}

/* The caller has a reference to the connection, and may repeat this. */
void cmf_path_search_stop(struct cmf_path_search *search)
{
	if (cmf_path_put(&search->waiter)) {
		search->waiting = false;
		cmf_conn_put(search->conn);
	}
}
