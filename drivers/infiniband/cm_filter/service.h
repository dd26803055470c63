/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_SERVICE_H
#define CMF_SERVICE_H

#include "access.h"
#include "presence.h"

/* A service ID in a network namespace. Under registry_lock unless noted. */
struct cmf_service {
	struct rb_node node;
	/* These three never change. */
	u64 id;
	struct net *net;
	struct cmf_dispatcher *dispatcher;

	/* Listeners and holders, with those that are joining or leaving. */
	refcount_t users;
	struct cmf_presence presence;
	struct cmf_access access;
};

int cmf_services_init(void);
void cmf_services_exit(void);
struct cmf_device *cmf_services_add_device(struct ib_device *ib);
void cmf_services_remove_device(struct cmf_device *device);

struct cmf_service *cmf_service_open(const struct cmf_listen_args *args, struct net *net,
				     u32 *nr_removed);
void cmf_service_close(struct cmf_service *service);
struct cmf_wish *cmf_service_add_wish(struct cmf_service *service,
				      const struct cmf_match_entry *filter);
void cmf_service_drop_wish(struct cmf_service *service, struct cmf_wish *wish);
int cmf_service_grant(struct cmf_service *service, kgid_t group);
void cmf_service_revoke(struct cmf_service *service, kgid_t group);

struct cmf_dispatcher *cmf_service_inspect(struct net *net, u64 id);
struct cmf_dispatcher *cmf_service_next(struct net *net, u64 from, kuid_t *owner);
int cmf_service_next_device(struct net *net, u64 id, u64 from, struct cmf_device_info *info);

#endif /* CMF_SERVICE_H */
