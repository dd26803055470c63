/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_RESOLVER_H
#define CMF_RESOLVER_H

#include "netwatch.h"
#include "path_search.h"

/* An outgoing connection's way to its peer. All under that connection's lock. */
struct cmf_resolver {
	struct cmf_conn *conn;
	struct cmf_resolve_args args;
	unsigned int rounds;
	/* Whoever clears this destroys it. */
	struct rdma_cm_id *id;
	/* Held from rdma_cm's search for a route until @id is gone. */
	struct cmf_device *id_device;
	const struct ib_gid_attr *sgid_attr;
	/* A reference to the cache's entry for the address, or NULL. */
	struct cmf_cache_entry *cached;
	/* When the latest request went out. */
	unsigned long sent_at;

	/* RoCE only. */
	struct cmf_peer_watch watch;
	/* InfiniBand only. */
	struct cmf_path_search search;
};

/* With the connection locked. */
int cmf_resolver_start(struct cmf_resolver *resolver, struct cmf_conn *conn,
		       const struct cmf_resolve_args *args, struct net *net);
int cmf_resolver_retry(struct cmf_resolver *resolver);
void cmf_resolver_follow_peer(struct cmf_resolver *resolver);

/* With it unlocked. Both may be repeated. */
void cmf_resolver_free_id(struct cmf_resolver *resolver);
void cmf_resolver_stop(struct cmf_resolver *resolver);

#endif /* CMF_RESOLVER_H */
