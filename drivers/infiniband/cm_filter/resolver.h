/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_RESOLVER_H
#define CMF_RESOLVER_H

#include "netwatch.h"
#include "path.h"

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
	u32 port_num;

	/* RoCE only. */
	struct cmf_peer_watch watch;

	/* InfiniBand only. */
	struct cmf_path_query query;
	bool querying;
	unsigned long first_asked;
	unsigned long last_asked;
	struct sa_path_rec inbound;
	struct sa_path_rec outbound;
};

/* With the connection locked. */
int cmf_resolver_start(struct cmf_resolver *resolver, struct cmf_conn *conn,
		       const struct cmf_resolve_args *args, struct net *net);
int cmf_resolver_retry(struct cmf_resolver *resolver);
void cmf_resolver_note_send(struct cmf_resolver *resolver);
void cmf_resolver_note_silence(struct cmf_resolver *resolver);
void cmf_resolver_follow_peer(struct cmf_resolver *resolver);

/* With it unlocked. Both may be repeated. */
void cmf_resolver_free_port(struct cmf_resolver *resolver);
void cmf_resolver_stop(struct cmf_resolver *resolver);

#endif /* CMF_RESOLVER_H */
