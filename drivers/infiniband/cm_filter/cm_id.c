// SPDX-License-Identifier: GPL-2.0
/* The care of a connection's ib_cm id: finding it safely, and destroying it once. */
#include <linux/hashtable.h>
#include <linux/srcu.h>

#include "cm_id.h"

/*
 * ib_cm reports a failed send after dropping its reference to the id, so destroying
 * the id does not wait for that call: both id and context may be freed. Such calls
 * find their connection here, by the id's address alone.
 */
static DEFINE_HASHTABLE(id_table, 12);
static DEFINE_SPINLOCK(id_table_lock);
DEFINE_STATIC_SRCU(send_error_srcu);

void cmf_cm_id_set(struct cmf_cm_id *cm, struct ib_cm_id *id)
{
	spin_lock(&id_table_lock);
	cm->id = id;
	if (id)
		hash_add(id_table, &cm->node, (unsigned long)id);
	else
		hash_del(&cm->node);
	spin_unlock(&id_table_lock);
}

/* For an unanswered request whose id is about to be destroyed. */
void cmf_cm_id_refuse(struct ib_cm_id *id, bool datagram, u16 reason)
{
	struct ib_cm_sidr_rep_param answer = { .status = IB_SIDR_REJECT };

	if (!datagram) {
		ib_send_cm_rej(id, reason, NULL, 0, NULL, 0);
		return;
	}

	if (reason == IB_CM_REJ_INVALID_SERVICE_ID)
		answer.status = IB_SIDR_UNSUPPORTED;
	else if (reason == IB_CM_REJ_NO_QP)
		answer.status = IB_SIDR_NO_QP;
	ib_send_cm_sidr_rep(id, &answer);
}

/* Drops @lock meanwhile: this waits for the id's callbacks, and they take it. */
void cmf_cm_id_destroy(struct cmf_cm_id *cm, bool datagram, struct mutex *lock)
{
	struct ib_cm_id *id = cm->id;
	u16 refusal = cm->refusal;

	lockdep_assert_held(lock);
	cmf_cm_id_set(cm, NULL);
	mutex_unlock(lock);

	if (refusal)
		cmf_cm_id_refuse(id, datagram, refusal);
	ib_destroy_cm_id(id);

	mutex_lock(lock);
}

/* Calls @handle if a connection still has @id, with a reference that it must put. */
void cmf_cm_id_deliver_error(const struct ib_cm_id *id, const struct ib_cm_event *event,
			     void (*handle)(struct cmf_cm_id *cm, const struct ib_cm_id *id,
					    const struct ib_cm_event *event))
{
	int cookie = srcu_read_lock(&send_error_srcu);
	struct cmf_cm_id *cm;

	spin_lock(&id_table_lock);
	hash_for_each_possible(id_table, cm, node, (unsigned long)id) {
		if (cm->id == id) {
			kref_get(cm->ref);
			break;
		}
	}
	spin_unlock(&id_table_lock);

	if (cm)
		handle(cm, id, event);
	srcu_read_unlock(&send_error_srcu, cookie);
}

/* Waits for the calls that destroying their ids did not wait for. */
void cmf_cm_ids_drain(void)
{
	synchronize_srcu(&send_error_srcu);
}
