/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_DEVICE_H
#define CMF_DEVICE_H

#include <linux/completion.h>
#include <linux/refcount.h>
#include <linux/spinlock.h>
#include <rdma/ib_cm_filter.h>
#include <rdma/ib_verbs.h>

#include "pacer.h"

struct cmf_conn;

/*
 * What filters know a device by. It outlives its device while a filter wants it, and
 * passes to the next device of that name. Only @key may be read outside device.c.
 */
struct cmf_device_name {
	u32 key;
	unsigned int users;
	bool present;
	/* Whose device it was when a filter last asked; only compared. Namespaces reuse names. */
	const struct net *net;
	/* Filters of other namespaces have asked for it too, so all see it. */
	bool shared;
	/* These two are of the latest device that had it. */
	u32 index;
	u32 nr_ports;
	char text[IB_DEVICE_NAME_MAX];
};

struct cmf_port {
	struct cmf_pacer pacer;
	/* Counts the events after which an address or a path may be another. */
	atomic_t changes;
};

/* An RDMA device with an IB CM. Its removal waits for every reference. */
struct cmf_device {
	struct ib_device *ib;
	struct cmf_device_name *name;
	/* @name->key, for callbacks to read without a lock. */
	u32 key;
	refcount_t refs;
	struct completion unused;
	struct ib_event_handler events;
	/* Queued when its name or its GIDs have changed. */
	struct work_struct *on_change;

	/* Protects all below. @gone is also read without it. */
	spinlock_t lock;
	struct list_head conns;
	/* One of @conns, ended and closed, whose id is yet to be destroyed; or NULL. */
	struct cmf_conn *last_closed;
	bool gone;

	/* By port number. */
	struct cmf_port ports[];
};

struct cmf_device *cmf_device_create(struct ib_device *ib, struct work_struct *on_change);
void cmf_device_rename(struct cmf_device *device);
void cmf_device_retire(struct cmf_device *device);
void cmf_device_destroy(struct cmf_device *device);

struct cmf_device *cmf_device_get(u32 index);
struct cmf_device *cmf_device_get_next(unsigned long *index);
struct cmf_device *cmf_device_next(unsigned long *index);
void cmf_device_put(struct cmf_device *device);
bool cmf_device_belongs_to(const struct cmf_device *device, const struct net *net);

struct cmf_device_name *cmf_device_name_get(const struct net *net, u32 index, const char *text,
					    u32 *port);
void cmf_device_name_put(struct cmf_device_name *name);
u32 cmf_device_key(const struct net *net, u32 index);
void cmf_device_describe(u32 key, struct cmf_member_info *info);

static inline struct cmf_device *cmf_device_hold(struct cmf_device *device)
{
	refcount_inc(&device->refs);
	return device;
}

static inline unsigned int cmf_port_changes(const struct cmf_device *device, u32 port)
{
	return atomic_read(&device->ports[port].changes);
}

#endif /* CMF_DEVICE_H */
