/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_MONITOR_H
#define CMF_MONITOR_H

#include <linux/uidgid.h>
#include <linux/wait.h>

#include "netns.h"

struct cmf_monitor;

/* Something that has happened in a service. It has either a request or a member. */
struct cmf_happening {
	enum cmf_notice_type type;
	u64 service_id;
	kuid_t owner;
	const struct cmf_refusal *request;
	const struct cmf_member_info *member;
	/* The member's, which each reader sees in its own namespaces. */
	struct pid *pid;
	kuid_t uid;
	kgid_t group;
};

struct cmf_monitor *cmf_monitor_create(const struct cmf_monitor_args *args, struct net *net,
				       wait_queue_head_t *wait);
void cmf_monitor_destroy(struct cmf_monitor *monitor);
bool cmf_monitor_is_ready(const struct cmf_monitor *monitor);
bool cmf_monitor_peek(struct cmf_monitor *monitor, struct cmf_notice *notice, unsigned int *place);
bool cmf_monitor_consume(struct cmf_monitor *monitor, unsigned int place);
void cmf_monitors_tell(struct cmf_netns *netns, const struct cmf_happening *happening);

static inline bool cmf_is_monitored(const struct cmf_netns *netns)
{
	return !list_empty(&netns->monitors);
}

#endif /* CMF_MONITOR_H */
