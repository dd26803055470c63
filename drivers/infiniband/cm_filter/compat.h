/* SPDX-License-Identifier: GPL-2.0 */
/* Differences between kernels. probe.sh finds those that no macro shows. */
#ifndef CMF_COMPAT_H
#define CMF_COMPAT_H

#include <linux/compat.h>
#include <linux/fs.h>
#include <linux/moduleparam.h>
#include <linux/rbtree.h>
#include <linux/slab.h>
#include <rdma/ib_cm.h>

#include "probed.h"

#ifdef CMF_HAVE_KUNIT_VISIBILITY
#include <kunit/visibility.h>
#else
#define EXPORT_SYMBOL_IF_KUNIT(...)
#endif

/*
 * Half of the 128 unanswered messages that ib_mad allows a port's CM, or 0 where it has no
 * limit. No header shows that limit, but it came one release after this flag went. OFED
 * had it earlier.
 */
#if defined(IB_CM_MRA_FLAG_DELAY) && !defined(CMF_OFED)
#define CMF_HALF_OF_MAD_LIMIT 0
#else
#define CMF_HALF_OF_MAD_LIMIT 64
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

/* An empty mask asks for exactly that ID. */
#ifdef CMF_HAVE_CM_LISTEN_MASK
#define ib_cm_listen(id, service_id) ib_cm_listen(id, service_id, 0)
#endif

/* Without enhanced connection establishment, zeroes travel both ways, which declines it. */
#ifdef CMF_HAVE_ECE
#define CMF_ECE_OF(message) \
	.ece = { .vendor_id = (message)->ece_vendor, .attr_mod = (message)->ece_options }
#define cmf_ece(param, field) ((param)->ece.field)
#else
#define CMF_ECE_OF(message)
#define cmf_ece(param, field) 0
#endif

#ifdef CMF_HAVE_MODIFY_MAD_AGENT
#define ib_modify_mad(send, timeout_ms) ib_modify_mad((send)->mad_agent, send, timeout_ms)
#endif

/* Where a client cannot decline a device, it is later called with no data for that one. */
#ifdef CMF_HAVE_VOID_CLIENT_ADD
#define CMF_DEFINE_CLIENT_ADD(name, add) static void name(struct ib_device *ib) { add(ib); }
#else
#define CMF_DEFINE_CLIENT_ADD(name, add) static int name(struct ib_device *ib) { return add(ib); }
#endif

/* Charges an object to the caller's cgroup after the fact, where the kernel can. */
static inline bool cmf_charge_to_caller(void *object)
{
#ifdef CMF_HAVE_KMEM_CACHE_CHARGE
	return kmem_cache_charge(object, GFP_KERNEL);
#else
	return true;
#endif
}

/* These two came together. */
#ifndef CMF_HAVE_RB_ADD
static inline void rb_add(struct rb_node *node, struct rb_root *root,
			  bool (*less)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **place = &root->rb_node, *above = NULL;

	for (; *place; place = less(node, above) ? &above->rb_left : &above->rb_right)
		above = *place;
	rb_link_node(node, above, place);
	rb_insert_color(node, root);
}

static inline struct rb_node *rb_find_first(const void *key, const struct rb_root *root,
					    int (*compare)(const void *, const struct rb_node *))
{
	struct rb_node *first = NULL;
	int order;

	for (struct rb_node *at = root->rb_node; at; at = order > 0 ? at->rb_right : at->rb_left) {
		order = compare(key, at);
		first = order ? first : at;
	}
	return first;
}
#endif

#ifndef CMF_HAVE_PARAM_SET_UINT_MINMAX
static inline int cmf_param_set_within(const char *text, const struct kernel_param *param,
				       unsigned int least, unsigned int most)
{
	unsigned int value;

	if (kstrtouint(text, 0, &value) || value < least || value > most)
		return -EINVAL;
	return param_set_uint(text, param);
}

#define param_set_uint_minmax cmf_param_set_within
#endif

#if !defined(CMF_HAVE_COMPAT_PTR_IOCTL) && defined(CONFIG_COMPAT)
static inline long compat_ptr_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	return file->f_op->unlocked_ioctl(file, command, (unsigned long)compat_ptr(address));
}
#elif !defined(CMF_HAVE_COMPAT_PTR_IOCTL)
#define compat_ptr_ioctl NULL
#endif

#endif /* CMF_COMPAT_H */
