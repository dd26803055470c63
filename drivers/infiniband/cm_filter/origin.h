/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_ORIGIN_H
#define CMF_ORIGIN_H

#include "connection.h"
#include "match.h"

enum cmf_cause cmf_check_origin(struct cmf_conn *conn, struct cmf_key *key, struct ib_device *ib,
				const struct ib_gid_attr *sgid_attr, const struct net *net);

#endif /* CMF_ORIGIN_H */
