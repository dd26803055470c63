/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_DEVICE_H
#define CMF_DEVICE_H

#include <linux/completion.h>
#include <linux/refcount.h>
#include <linux/spinlock.h>
#include <rdma/ib_verbs.h>

struct cmf_conn;

/* An RDMA device with an IB CM. Its removal waits for every reference. */
struct cmf_device {
	struct ib_device *ib;
	refcount_t refs;
	struct completion unused;

	/* Protects all below. @gone is also read without it. */
	spinlock_t lock;
	struct list_head conns;
	/* One of @conns, ended and closed, whose id is yet to be destroyed; or NULL. */
	struct cmf_conn *last_closed;
	bool gone;
};

struct cmf_device *cmf_device_create(struct ib_device *ib);
void cmf_device_retire(struct cmf_device *device);
void cmf_device_destroy(struct cmf_device *device);

struct cmf_device *cmf_device_get(const struct ib_device *ib);
struct cmf_device *cmf_device_get_next(unsigned long *index);
struct cmf_device *cmf_device_next(unsigned long *index);
void cmf_device_put(struct cmf_device *device);
bool cmf_device_is_in(const struct cmf_device *device, const struct net *net);

static inline struct cmf_device *cmf_device_hold(struct cmf_device *device)
{
	refcount_inc(&device->refs);
	return device;
}

#endif /* CMF_DEVICE_H */
