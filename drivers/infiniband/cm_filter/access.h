/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_ACCESS_H
#define CMF_ACCESS_H

#include <linux/uidgid.h>
#include <rdma/ib_cm_filter.h>

/* Who may join a service. Its user provides the locking. */
struct cmf_access {
	kuid_t owner;
	/* Few, because every check looks at them all under a lock that all services share. */
	struct cmf_grant {
		kgid_t group;
		/* Those that name the group; 0 for a free slot. */
		unsigned int holders;
	} grants[CMF_MAX_GROUPS];
};

bool cmf_may_use_service_id(u64 id);
bool cmf_may_share_service_id(u64 id);
bool cmf_may_join(const struct cmf_access *access, bool names_group);
int cmf_access_grant(struct cmf_access *access, kgid_t group);
void cmf_access_revoke(struct cmf_access *access, kgid_t group);

#endif /* CMF_ACCESS_H */
