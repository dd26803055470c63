/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_CM_LISTEN_H
#define CMF_CM_LISTEN_H

#include "dispatch.h"

/* A service's part in the listen for its ID on one device. Changed under registry_lock. */
struct cmf_listen_share {
	struct cmf_dispatcher *dispatcher;
	/* NULL while the service does not listen there. */
	struct cmf_cm_listen *listen;
	struct list_head node;
};

int cmf_cm_listen_join(struct cmf_listen_share *share, struct cmf_device *device);
void cmf_cm_listen_leave(struct cmf_listen_share *share);

#endif /* CMF_CM_LISTEN_H */
