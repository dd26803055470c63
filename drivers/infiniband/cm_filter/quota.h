/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_QUOTA_H
#define CMF_QUOTA_H

#include <linux/types.h>

struct cmf_quota;

struct cmf_quota *cmf_quota_get(void);
void cmf_quota_put(struct cmf_quota *quota);
bool cmf_quota_has_room(const struct cmf_quota *quota);
void cmf_quota_charge(struct cmf_quota *quota);
void cmf_quota_uncharge(struct cmf_quota *quota);

#endif /* CMF_QUOTA_H */
