/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_QUOTA_H
#define CMF_QUOTA_H

#include <linux/types.h>

/* What a user can make the module hold without holding a descriptor for it. */
enum cmf_resource {
	CMF_WAITING,	/* a request without an answer */
	CMF_LINGERING,	/* a closed connection that is finishing its disconnect */
	CMF_NR_RESOURCES,
};

struct cmf_quota;

struct cmf_quota *cmf_quota_get(void);
void cmf_quota_put(struct cmf_quota *quota);
bool cmf_quota_has_room(const struct cmf_quota *quota, enum cmf_resource resource);
void cmf_quota_charge(struct cmf_quota *quota, enum cmf_resource resource);
void cmf_quota_uncharge(struct cmf_quota *quota, enum cmf_resource resource);

#endif /* CMF_QUOTA_H */
