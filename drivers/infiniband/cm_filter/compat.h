/* SPDX-License-Identifier: GPL-2.0 */
/* Differences between kernels. Distributions backport, so test features only. */
#ifndef CMF_COMPAT_H
#define CMF_COMPAT_H

#include <linux/slab.h>
#include <rdma/ib_cm.h>

#if IS_ENABLED(CONFIG_KUNIT)
#include <kunit/visibility.h>
#else
#define EXPORT_SYMBOL_IF_KUNIT(...)
#endif

/*
 * Half of the 128 unanswered messages that ib_mad allows a port's CM, or 0 where it has no
 * limit. No header shows that limit, but it came one release after this flag went.
 */
#ifdef IB_CM_MRA_FLAG_DELAY
#define CMF_DEFAULT_MAX_DISCONNECTING 0
#else
#define CMF_DEFAULT_MAX_DISCONNECTING 64
#endif

/* Has ib_cm ask the peer to wait, should it repeat its last message. */
static inline void cmf_prepare_mra(struct ib_cm_id *id)
{
#ifdef IB_CM_MRA_FLAG_DELAY
	/* 4.096 us * 2^24, as in rdma_cm and in ib_prepare_cm_mra(). */
	ib_send_cm_mra(id, IB_CM_MRA_FLAG_DELAY | 24, NULL, 0);
#else
	ib_prepare_cm_mra(id);
#endif
}

/* How ib_sa counts the records of an answer. */
#ifdef HAVE_UNSIGNED_PATH_COUNT
#define cmf_path_count_t unsigned int
#else
#define cmf_path_count_t int
#endif

/* Charges an object to the caller's cgroup after the fact, where the kernel can. */
static inline bool cmf_charge_to_caller(void *object)
{
#ifdef HAVE_KMEM_CACHE_CHARGE
	return kmem_cache_charge(object, GFP_KERNEL);
#else
	return true;
#endif
}

#endif /* CMF_COMPAT_H */
