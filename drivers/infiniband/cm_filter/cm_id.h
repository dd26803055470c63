/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_CM_ID_H
#define CMF_CM_ID_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <rdma/ib_cm.h>

/* Where a connection keeps its ib_cm id. Under that connection's lock. */
struct cmf_cm_id {
	/* Whoever clears this destroys the id. */
	struct ib_cm_id *id;
	struct hlist_node node;
	/* The connection's, which is not zero while there is an id. */
	struct kref *ref;
	/* The reject to send just before the id is destroyed, or 0. */
	u16 refusal;
};

void cmf_cm_id_set(struct cmf_cm_id *cm, struct ib_cm_id *id);
void cmf_cm_id_destroy(struct cmf_cm_id *cm, bool datagram, struct mutex *lock);
void cmf_cm_id_refuse(struct ib_cm_id *id, bool datagram, u16 reason);
void cmf_cm_id_deliver_error(const struct ib_cm_id *id, const struct ib_cm_event *event,
			     void (*handle)(struct cmf_cm_id *cm, const struct ib_cm_id *id,
					    const struct ib_cm_event *event));
void cmf_cm_ids_drain(void);

#endif /* CMF_CM_ID_H */
