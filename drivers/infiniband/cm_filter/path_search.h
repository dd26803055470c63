/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_PATH_SEARCH_H
#define CMF_PATH_SEARCH_H

#include "address_cache.h"
#include "path_cache.h"

/* An outgoing connection's InfiniBand path. All under that connection's lock. */
struct cmf_path_search {
	/* NULL unless it was started. */
	struct cmf_conn *conn;
	struct cmf_cache_key key;
	struct cmf_path_question question;
	struct cmf_path_waiter waiter;
	/* The waiter is due a call, and holds a reference to the connection. */
	bool waiting;
	/* It goes on until the connection's deadline. */
	bool persistent;
	/* The path was asked for before this connection began. */
	bool borrowed;
	/* The last attempt reached a host that does not have the peer's GID. */
	bool misdelivered;
	/* A reject that stands only if the path turns out right, or 0. */
	u16 doubted_reject;
	/* A query's timeout, or 0 for what is left until the deadline. */
	unsigned int query_ms;
	unsigned long started_at;
	unsigned long asked_at;
	struct sa_path_rec inbound;
	struct sa_path_rec outbound;
};

void cmf_path_search_start(struct cmf_path_search *search, struct cmf_conn *conn,
			   const struct cmf_resolve_args *args, const struct cmf_way *way,
			   const struct net *net);
void cmf_path_search_retry(struct cmf_path_search *search);
void cmf_path_search_note_silence(struct cmf_path_search *search);

/* These need no start. */
void cmf_path_search_note_send(struct cmf_path_search *search);
bool cmf_path_search_doubt_reject(struct cmf_path_search *search, u16 reason, const void *data);
void cmf_path_search_stop(struct cmf_path_search *search);

#endif /* CMF_PATH_SEARCH_H */
