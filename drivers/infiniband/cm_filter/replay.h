/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_REPLAY_H
#define CMF_REPLAY_H

#include <rdma/ib_cm.h>
#include <rdma/ib_cm_filter.h>

/* What every copy of one REQ has in common. It is hashed, so it has no padding. */
struct cmf_replay_key {
	__be64 ca_guid;
	u32 comm_id;
	u32 qp_num;
	u32 psn;
	u32 device;
};

int cmf_replay_init(void);
void cmf_replay_exit(void);
void cmf_replay_remember(const struct cmf_replay_key *key, const struct cmf_end_args *reject);
bool cmf_replay_answer(const struct cmf_replay_key *key, struct ib_cm_id *id);

#endif /* CMF_REPLAY_H */
