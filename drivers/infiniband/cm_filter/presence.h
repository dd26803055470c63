/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_PRESENCE_H
#define CMF_PRESENCE_H

#include "dispatch.h"
#include "reach.h"

/* A service whose filters have more destinations listens wherever its namespace can. */
#define CMF_MAX_WISHES 16

/* A destination that some of a service's filters have. The slot is free without users. */
struct cmf_wish {
	struct cmf_destination destination;
	refcount_t users;
};

/* The news that a service has lost a device. */
struct cmf_removal {
	/* Its place among the service's removals, from 1. */
	u32 number;
	u32 device_index;
	u32 device_key;
	u64 time_ns;
};

/* A service's hold on its ID. Under registry_lock unless noted. */
struct cmf_presence {
	struct cmf_dispatcher *dispatcher;
	/* Keeps rdma_cm's servers off an IP port. */
	struct rdma_cm_id *reservation;
	/* One for each device that the namespace sees, whether the service listens there or not. */
	struct list_head devices;
	/* The first is for anywhere. */
	struct cmf_wish wishes[1 + CMF_MAX_WISHES];

	/* Protects @removed, the devices that have gone, for listeners to read. */
	spinlock_t removed_lock;
	/* Newest first. */
	struct list_head removed;
	/* Changed under both locks, and also read without. */
	u32 nr_removed;
};

int cmf_presence_start(struct cmf_presence *presence, struct cmf_dispatcher *dispatcher,
		       struct net *net);
void cmf_presence_stop(struct cmf_presence *presence);
struct cmf_wish *cmf_presence_add_wish(struct cmf_presence *presence,
				       const struct cmf_match_entry *filter);
bool cmf_presence_update(struct cmf_presence *presence, bool only_failed);
int cmf_presence_add_device(struct cmf_presence *presence, struct cmf_device *device);
void cmf_presence_remove_device(struct cmf_presence *presence, struct cmf_device *device);
bool cmf_presence_describe(const struct cmf_presence *presence, u64 from,
			   struct cmf_device_info *info);
bool cmf_presence_next_removal(struct cmf_presence *presence, u32 after, u64 since_ns,
			       const struct cmf_match_entry *filter, struct cmf_removal *removal);

#endif /* CMF_PRESENCE_H */
