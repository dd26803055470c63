/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_ORIGIN_H
#define CMF_ORIGIN_H

#include "connection.h"
#include "match.h"

enum cmf_cause cmf_check_origin(struct cmf_conn *conn, struct cmf_key *key, struct ib_device *ib,
				const struct ib_gid_attr *sgid_attr);
bool cmf_origin_is_in(struct cmf_conn *conn, struct cmf_key *key, const struct net *net);
bool cmf_origin_is_foreign(const struct cmf_conn *conn, struct ib_device *ib,
			   const struct net *net);

#endif /* CMF_ORIGIN_H */
