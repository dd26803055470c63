/* SPDX-License-Identifier: GPL-2.0 */
/* Differences between kernels. Kbuild looks for each in the headers. */
#ifndef VIB_COMPAT_H
#define VIB_COMPAT_H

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
#define ib_umem_get_va ib_umem_get
#endif

#endif /* VIB_COMPAT_H */
