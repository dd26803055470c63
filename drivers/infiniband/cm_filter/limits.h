/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_LIMITS_H
#define CMF_LIMITS_H

#include <linux/uidgid.h>

#include "pacer.h"

/* What a user can make the module hold without holding a descriptor for it. */
enum cmf_resource {
	CMF_WAITING,	/* a request without an answer */
	CMF_LINGERING,	/* a closed connection that is finishing its disconnect */
	CMF_CACHED,	/* an address or a path that later connections may use */
	CMF_NR_RESOURCES,
};

struct cmf_quota;

unsigned long cmf_deadline(void);
unsigned int cmf_max_wait_ms(void);
unsigned long cmf_deadline_within(unsigned int seconds);
unsigned int cmf_max_disconnecting(void);
unsigned long cmf_cache_time(void);

kuid_t cmf_paying_user(void);
struct cmf_quota *cmf_quota_get(void);
void cmf_quota_hold(struct cmf_quota *quota);
void cmf_quota_put(struct cmf_quota *quota);
unsigned int cmf_quota_used(const struct cmf_quota *quota, enum cmf_resource resource);
bool cmf_quota_has_room(const struct cmf_quota *quota, enum cmf_resource resource);
void cmf_quota_charge(struct cmf_quota *quota, enum cmf_resource resource);
void cmf_quota_uncharge(struct cmf_quota *quota, enum cmf_resource resource);
struct cmf_pacer *cmf_quota_pacer(struct cmf_quota *quota);

#endif /* CMF_LIMITS_H */
