/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_MEMBER_H
#define CMF_MEMBER_H

#include "dispatch.h"

struct cmf_member_name {
	u32 number;
	pid_t pid;
};

int cmf_member_join(struct cmf_dispatcher *dispatcher, struct cmf_member *member,
		    const struct cmf_key *value, const struct cmf_key *mask,
		    struct cmf_member_name *name);
void cmf_member_leave(struct cmf_dispatcher *dispatcher, struct cmf_member *member);
int cmf_member_pause(struct cmf_dispatcher *dispatcher, const struct cmf_pause_args *args);
void cmf_member_note_taker(struct cmf_dispatcher *dispatcher, struct cmf_member *member);
void cmf_member_describe(const struct cmf_member *member, struct cmf_member_info *info);

#endif /* CMF_MEMBER_H */
