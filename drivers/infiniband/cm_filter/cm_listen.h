/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_CM_LISTEN_H
#define CMF_CM_LISTEN_H

#include "dispatch.h"

/* The news that a service has lost a device. */
struct cmf_removal {
	/* Its place among the service's removals, from 1. */
	u32 number;
	u32 device_index;
	u32 device_key;
	u64 time_ns;
};

/* A service's hold on its ID. Under registry_lock unless noted. */
struct cmf_cm_listens {
	/* Keeps rdma_cm's servers off an IP port. */
	struct rdma_cm_id *reservation;
	/* One for each device. */
	struct list_head active;

	/* Protects @removed, the listens whose device has gone, for listeners to read. */
	spinlock_t removed_lock;
	/* Newest first. */
	struct list_head removed;
	/* Changed under both locks, and also read without. */
	u32 nr_removed;
};

int cmf_cm_listens_start(struct cmf_cm_listens *listens, struct cmf_dispatcher *dispatcher,
			 struct net *net);
void cmf_cm_listens_stop(struct cmf_cm_listens *listens);
int cmf_cm_listens_add_device(struct cmf_cm_listens *listens, struct cmf_dispatcher *dispatcher,
			      struct cmf_device *device);
void cmf_cm_listens_remove_device(struct cmf_cm_listens *listens, struct cmf_device *device);
bool cmf_cm_listens_describe(const struct cmf_cm_listens *listens, u64 from,
			     struct cmf_device_info *info);
bool cmf_cm_listens_next_removal(struct cmf_cm_listens *listens, u32 after, u64 since_ns,
				 const struct cmf_match_entry *filter, struct cmf_removal *removal);

#endif /* CMF_CM_LISTEN_H */
