/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_SERVICE_H
#define CMF_SERVICE_H

#include "access.h"
#include "router.h"

/* A service ID in a network namespace. Under registry_lock unless noted. */
struct cmf_service {
	struct rb_node node;
	/* These three never change. */
	u64 id;
	struct net *net;
	struct cmf_router *router;

	/* Listeners and holders, with those that are joining or leaving. */
	refcount_t users;
	/* Keeps rdma_cm's servers off an IP port. */
	struct rdma_cm_id *reservation;
	/* One for each device. */
	struct list_head listens;
	struct cmf_access access;

	/* Protects @removed, the listens whose device has gone, for listeners to read. */
	spinlock_t removed_lock;
	struct list_head removed;
	/* Changed under both locks, and also read without. */
	u32 nr_removed;
};

struct cmf_device *cmf_services_add_device(struct ib_device *ib);
void cmf_services_remove_device(struct cmf_device *device);

struct cmf_service *cmf_service_open(const struct cmf_listen_args *args, struct net *net,
				     u32 *nr_removed);
void cmf_service_close(struct cmf_service *service);
int cmf_service_grant(struct cmf_service *service, kgid_t group);
void cmf_service_revoke(struct cmf_service *service, kgid_t group);
u32 cmf_service_next_removal(struct cmf_service *service, u32 after,
			     const struct cmf_match_entry *filter, u32 *device);

struct cmf_router *cmf_service_inspect(struct net *net, u64 id);
struct cmf_router *cmf_service_next(struct net *net, u64 from, kuid_t *owner);
int cmf_service_next_device(struct net *net, u64 id, u64 from, struct cmf_device_info *info);

#endif /* CMF_SERVICE_H */
