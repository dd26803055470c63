/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_REACH_H
#define CMF_REACH_H

#include "device.h"
#include "match.h"

/* All that a filter says about where its requests arrive. Zeroes mean anywhere. */
struct cmf_destination {
	u32 device_key;
	u32 interface;
	struct {
		u8 ip_version;
		u8 address[16];
	} value, mask;
};

int cmf_reach_init(struct work_struct *on_change);
void cmf_reach_exit(void);
void cmf_destination_of(struct cmf_destination *destination, u64 service_id,
			const struct cmf_match_entry *filter);
bool cmf_can_reach(const struct cmf_device *device, const struct net *net, u64 service_id,
		   const struct cmf_destination *destination);
bool cmf_has_network(const struct net *net);
bool cmf_share_partition(const struct cmf_device *device, const struct net *one,
			 const struct net *other);

#endif /* CMF_REACH_H */
