/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_ADDRESS_CACHE_H
#define CMF_ADDRESS_CACHE_H

#include <rdma/ib_addr.h>

#include "cache.h"
#include "connection.h"

struct rdma_cm_id;

/* What rdma_cm has found out about the way to an address. It holds no reference. */
struct cmf_way {
	/* Without the service ID or any port. */
	struct cmf_route route;
	struct cmf_interface interface;
	u8 broadcast[INFINIBAND_ALEN];
	/* The hardware address of the next hop. */
	u8 neighbour[INFINIBAND_ALEN];
	int hop_limit;
	bool roce;
	/* RoCE only. */
	struct sa_path_rec path;
};

void cmf_way_read(struct cmf_way *way, struct rdma_cm_id *id);

struct cmf_cache_entry *cmf_address_cache_add(const struct cmf_cache_key *key,
					      const struct cmf_way *way,
					      const struct cmf_device *device,
					      const struct ib_gid_attr *sgid_attr);
const struct cmf_way *cmf_address_cache_way(const struct cmf_cache_entry *entry);
const struct ib_gid_attr *cmf_address_cache_check(const struct cmf_cache_entry *entry,
						  const struct cmf_device *device,
						  struct net *net);

#endif /* CMF_ADDRESS_CACHE_H */
