/* SPDX-License-Identifier: GPL-2.0 */
/* Differences between kernels. Kbuild looks for each in the headers. */
#ifndef VIB_COMPAT_H
#define VIB_COMPAT_H

#include <linux/spinlock.h>
#include <linux/uio.h>
#include <rdma/ib_umem.h>

#ifdef HAVE_CREATE_CQ_BUNDLE
#define create_cq_context uverbs_attr_bundle
#else
#define create_cq_context ib_udata
#endif

#ifdef HAVE_IB_DMAH
#define DMA_HANDLE_ARGUMENT struct ib_dmah *handle,
#else
#define DMA_HANDLE_ARGUMENT
#endif

#ifndef HAVE_IB_UMEM_GET_VA
#ifdef HAVE_UMEM_GET_DEVICE
#define ib_umem_get_va ib_umem_get
#else
#define ib_umem_get_va(device, ...) ib_umem_get(udata, __VA_ARGS__)
#endif
#endif

/* Of the guests' RDMA stacks, only 5.10's is older than this change, and than these others. */
#ifdef HAVE_CORE_ALLOCATES_QP
#define vib_port_t u32
#define VIB_IMPLIED_COMMANDS 0
#define CREATE_USER_AH(create) .create_user_ah = create,
#else
#define vib_port_t u8
#define VIB_IMPLIED_COMMANDS GENMASK_ULL(IB_USER_VERBS_CMD_DETACH_MCAST, 0)
#define CREATE_USER_AH(create)
#endif

#ifdef HAVE_SGT_APPEND
#define umem_pages(umem) (&(umem)->sgt_append.sgt)
#else
#define umem_pages(umem) (&(umem)->sg_head)
#endif

#ifndef HAVE_KERNEL_CAP_FLAGS
#define kernel_cap_flags device_cap_flags
#define IBK_LOCAL_DMA_LKEY IB_DEVICE_LOCAL_DMA_LKEY
#define IBK_ALLOW_USER_UNREG IB_DEVICE_ALLOW_USER_UNREG
#endif

#ifndef ITER_DEST
#define ITER_DEST READ
#endif

#ifndef scoped_guard
struct vib_guard {
	spinlock_t *lock; /* held until the block ends */
	unsigned long flags;
};

static inline struct vib_guard vib_guard_enter(spinlock_t *lock)
{
	struct vib_guard guard = { lock };

	spin_lock_irqsave(lock, guard.flags);
	return guard;
}

static inline void vib_guard_leave(struct vib_guard *guard)
{
	spin_unlock_irqrestore(guard->lock, guard->flags);
}

/* Only for spinlock_irqsave, and once in a block. */
#define guard(kind) \
	struct vib_guard held __attribute__((cleanup(vib_guard_leave))) = vib_guard_enter
#define scoped_guard(kind, lock) for (guard(kind)(lock), *done = NULL; !done; done = &held)
#endif

#endif /* VIB_COMPAT_H */
