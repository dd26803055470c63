/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_REFUSALS_H
#define CMF_REFUSALS_H

#include "connection.h"

/* A service's refused requests: how many, and the latest. Its user provides the locking. */
struct cmf_refusals {
	u64 total;
	u64 by_cause[CMF_CAUSE_MAX];
	struct cmf_refusal latest[CMF_MAX_REFUSALS];
};

void cmf_describe_request(struct cmf_refusal *refusal, enum cmf_cause cause,
			  const struct cmf_conn *conn, const u8 *data);
void cmf_refusals_add(struct cmf_refusals *log, const struct cmf_refusal *refusal);
bool cmf_refusals_find(const struct cmf_refusals *log, u64 *number, struct cmf_refusal *refusal);

#endif /* CMF_REFUSALS_H */
