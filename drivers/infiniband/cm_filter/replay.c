// SPDX-License-Identifier: GPL-2.0
/*
 * Requests that were taken lately.
 *
 * ib_cm forgets a request once it is rejected or disconnected, so a copy that the
 * network made, or that the client sent for want of an answer, arrives as new. It
 * must not reach a listener again, and it should get the same answer. A client that
 * was asked to wait repeats itself only once a minute, so records last a whole deadline.
 */
#include <linux/rhashtable.h>
#include <linux/slab.h>

#include "limits.h"
#include "replay.h"

#define MAX_RECORDS	65536

struct replay_record {
	struct cmf_replay_key key;
	struct rhash_head hash_node;
	struct list_head age_node;
	unsigned long made_at;
	u16 reason;
	u8 data_len;
	u8 data[];
};

static const struct rhashtable_params hash_params = {
	.key_len = sizeof(struct cmf_replay_key),
	.key_offset = offsetof(struct replay_record, key),
	.head_offset = offsetof(struct replay_record, hash_node),
	.automatic_shrinking = true,
};

/* Protects the records, look-ups included. No other lock of ours nests with it. */
static DEFINE_MUTEX(replay_lock);
static struct rhashtable records;
static LIST_HEAD(oldest_first);
static unsigned int nr_records;
static struct delayed_work expiry;

static struct replay_record *oldest_record(void)
{
	return list_first_entry_or_null(&oldest_first, struct replay_record, age_node);
}

static void forget(struct replay_record *record)
{
	rhashtable_remove_fast(&records, &record->hash_node, hash_params);
	list_del(&record->age_node);
	nr_records--;
	kfree(record);
}

static void schedule_expiry(void)
{
	schedule_delayed_work(&expiry, cmf_deadline() / 4);
}

static bool forget_one_expired(void)
{
	struct replay_record *record;
	bool expired;

	mutex_lock(&replay_lock);
	record = oldest_record();
	expired = record && time_after_eq(jiffies, record->made_at + cmf_deadline());
	if (expired)
		forget(record);
	else if (record)
		schedule_expiry();
	mutex_unlock(&replay_lock);
	return expired;
}

static void expiry_work(struct work_struct *work)
{
	while (forget_one_expired())
		cond_resched();
}

/*
 * @reject is the answer for copies, or NULL for a plain reject. Without memory this
 * does nothing: a rare second delivery is better than a lost request.
 */
void cmf_replay_remember(const struct cmf_replay_key *key, const struct cmf_end_args *reject)
{
	u8 data_len = reject ? reject->data_len : 0;
	struct replay_record *record, *old;

	record = kmalloc(struct_size(record, data, data_len), GFP_KERNEL);
	if (!record)
		return;

	record->key = *key;
	record->made_at = jiffies;
	record->reason = reject ? reject->reason : CMF_REASON_CONSUMER;
	record->data_len = data_len;
	if (reject)
		memcpy(record->data, reject->data, data_len);

	mutex_lock(&replay_lock);
	old = rhashtable_lookup_fast(&records, key, hash_params);
	if (old || nr_records == MAX_RECORDS)
		forget(old ?: oldest_record());

	if (rhashtable_insert_fast(&records, &record->hash_node, hash_params)) {
		kfree(record);
	} else {
		list_add_tail(&record->age_node, &oldest_first);
		if (!nr_records++)
			schedule_expiry();
	}
	mutex_unlock(&replay_lock);
}

/* Rejects the request on @id if it is a copy. */
bool cmf_replay_answer(const struct cmf_replay_key *key, struct ib_cm_id *id)
{
	struct replay_record *record;

	mutex_lock(&replay_lock);
	record = rhashtable_lookup_fast(&records, key, hash_params);
	if (record)
		ib_send_cm_rej(id, record->reason, NULL, 0, record->data, record->data_len);
	mutex_unlock(&replay_lock);
	return record;
}

int cmf_replay_init(void)
{
	INIT_DELAYED_WORK(&expiry, expiry_work);
	return rhashtable_init(&records, &hash_params);
}

static void free_record(void *record, void *unused)
{
	kfree(record);
}

void cmf_replay_exit(void)
{
	cancel_delayed_work_sync(&expiry);
	rhashtable_free_and_destroy(&records, free_record, NULL);
}
