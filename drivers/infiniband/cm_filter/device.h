/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_DEVICE_H
#define CMF_DEVICE_H

#include <rdma/ib_verbs.h>

#include "cm_filter.h"

struct cmf_device_port {
	struct cmf_linger_queue linger;
	/* For path queries; NULL without a subnet administrator. */
	struct ib_mad_agent *sa_agent;
	/* Counts the events after which an address or a path may be another. */
	atomic_t changes;
};

/* An RDMA device with an IB CM. Its removal waits for every reference. */
struct cmf_device {
	struct ib_device *ib;
	struct cmf_device_name *name;
	/* The key of @name, for callbacks to read without a lock. */
	u32 key;
	refcount_t refs;
	struct completion unused;
	struct ib_event_handler events;
	/* Queued when its name or its GIDs have changed. */
	struct work_struct *on_change;
	/* Its struct cmf_cm_listen, by service ID. Under registry_lock. */
	struct rb_root listens;

	/* Protects all below. @gone is also read without it. */
	spinlock_t lock;
	struct list_head conns;
	bool gone;

	/* By port number. */
	struct cmf_device_port ports[];
};

struct cmf_device *cmf_device_create(struct ib_device *ib, struct work_struct *on_change);
void cmf_device_rename(struct cmf_device *device);
void cmf_device_retire(struct cmf_device *device);
void cmf_device_drain(struct cmf_device *device);

struct cmf_device *cmf_device_get(u32 index);
struct cmf_device *cmf_device_get_next(unsigned long *index);
struct cmf_device *cmf_device_next(unsigned long *index);
void cmf_device_put(struct cmf_device *device);
bool cmf_device_belongs_to(const struct cmf_device *device, const struct net *net);

int cmf_device_name_get(const struct net *net, u32 index, const char *text, u32 *port_num);
void cmf_device_name_put(u32 key);
u32 cmf_device_key(const struct net *net, u32 index);
void cmf_device_describe(u32 key, struct cmf_member_info *info);

static inline struct cmf_device *cmf_device_hold(struct cmf_device *device)
{
	refcount_inc(&device->refs);
	return device;
}

static inline unsigned int cmf_port_changes(const struct cmf_device *device, u32 port_num)
{
	return atomic_read(&device->ports[port_num].changes);
}

#endif /* CMF_DEVICE_H */
