// SPDX-License-Identifier: GPL-2.0
/* Memory regions. Each is mapped into the kernel, so that a transfer is a plain copy. */
#include <linux/vmalloc.h>

#include "subnet.h"

struct vib_mr {
	struct ib_mr ib;
	struct ib_umem *umem;
	void *pages;
	u64 start;
	int access;
};

static DEFINE_XARRAY_ALLOC1(regions);

static void append(struct vib_buffer *buffer, void *data, size_t len)
{
	buffer->parts[buffer->count++] = (struct kvec) { data, len };
	buffer->len += len;
}

static bool append_keyed(struct vib_buffer *buffer, const struct vib_qp *qp,
			 const struct ib_sge *range, int access)
{
	const struct vib_mr *mr = xa_load(&regions, range->lkey);
	u64 offset;

	if (!range->length)
		return true;
	if (!mr || mr->ib.pd != qp->ib.pd || (access & ~mr->access))
		return false;

	offset = range->addr - mr->start;
	if (offset > mr->umem->length || range->length > mr->umem->length - offset)
		return false;
	append(buffer, mr->pages + ib_umem_offset(mr->umem) + offset, range->length);
	return true;
}

bool vib_map_local(const struct vib_qp *qp, const struct vib_request *request, int access,
		   struct vib_buffer *buffer)
{
	*buffer = (struct vib_buffer) {};
	for (unsigned int i = 0; i < request->sge_count; i++) {
		const struct ib_sge *range = &request->sges[i];

		if (request->direct)
			append(buffer, (void *)(uintptr_t)range->addr, range->length);
		else if (!append_keyed(buffer, qp, range, access))
			return false;
	}
	return true;
}

bool vib_map_remote(const struct vib_qp *qp, const struct ib_sge *range, int access,
		    struct vib_buffer *buffer)
{
	*buffer = (struct vib_buffer) {};
	return (qp->attr.qp_access_flags & access) && append_keyed(buffer, qp, range, access);
}

/* Returns false, and copies nothing, if it does not fit. */
bool vib_copy(const struct vib_buffer *to, size_t offset, const struct vib_buffer *from)
{
	struct iov_iter place;

	if (offset + from->len > to->len)
		return false;

	iov_iter_kvec(&place, ITER_DEST, to->parts, to->count, to->len);
	iov_iter_advance(&place, offset);
	for (unsigned int i = 0; i < from->count; i++)
		_copy_to_iter(from->parts[i].iov_base, from->parts[i].iov_len, &place);
	return true;
}

static void *map_pages(struct ib_umem *umem)
{
	struct page **pages = kvcalloc(ib_umem_num_pages(umem), sizeof(*pages), GFP_KERNEL);
	struct sg_page_iter each;
	unsigned int count = 0;
	void *mapping;

	if (!pages)
		return NULL;
	for_each_sgtable_page(umem_pages(umem), &each, 0)
		pages[count++] = sg_page_iter_page(&each);
	mapping = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	return mapping;
}

static int publish(struct vib_mr *mr)
{
	static u32 next;

	guard(spinlock_irqsave)(&vib_lock);
	return xa_alloc_cyclic(&regions, &mr->ib.lkey, mr, xa_limit_31b, &next, GFP_ATOMIC);
}

static int dereg_mr(struct ib_mr *ib, struct ib_udata *udata)
{
	struct vib_mr *mr = to_vib(mr, ib);

	if (ib->lkey) {
		guard(spinlock_irqsave)(&vib_lock);
		xa_erase(&regions, ib->lkey);
	}
	vunmap(mr->pages);
	ib_umem_release(mr->umem);
	kfree(mr);
	return 0;
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 address, u64 len, u64 start, int access,
				 DMA_HANDLE_ARGUMENT struct ib_udata *udata)
{
	struct ib_umem *umem = ib_umem_get_va(pd->device, address, len, access);
	struct vib_mr *mr;

	if (IS_ERR(umem))
		return ERR_CAST(umem);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}

	mr->ib.pd = pd;
	mr->umem = umem;
	mr->start = start;
	mr->access = access;
	mr->pages = map_pages(umem);
	if (!mr->pages || publish(mr) < 0) {
		dereg_mr(&mr->ib, udata);
		return ERR_PTR(-ENOMEM);
	}
	mr->ib.rkey = mr->ib.lkey;
	return &mr->ib;
}

/* ib_core insists on this call, but uses the local DMA key instead. */
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

const struct ib_device_ops vib_memory_ops = {
	.reg_user_mr = reg_user_mr,
	.get_dma_mr = get_dma_mr,
	.dereg_mr = dereg_mr,
};
