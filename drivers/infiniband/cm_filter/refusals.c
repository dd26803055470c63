// SPDX-License-Identifier: GPL-2.0
/* The log that tells an operator why requests were refused. */
#include "refusals.h"

/* @data is what filters saw. Both it and @conn are NULL if there was no memory for them. */
void cmf_describe_request(struct cmf_refusal *refusal, enum cmf_cause cause,
			  const struct cmf_conn *conn, const u8 *data)
{
	*refusal = (struct cmf_refusal){ .time_ns = ktime_get_real_ns(), .cause = cause };
	if (!conn)
		return;

	refusal->device = conn->route.device;
	/* What is meant for another namespace or adapter is not for this service's users. */
	if (cause == CMF_CAUSE_NAMESPACE || cause == CMF_CAUSE_WRONG_GID)
		return;
	refusal->local = conn->route.local;
	refusal->peer = conn->route.peer;
	memcpy(refusal->peer_gid, conn->route.peer_gid, sizeof(refusal->peer_gid));
	memcpy(refusal->data, data, sizeof(refusal->data));
}

void cmf_refusals_add(struct cmf_refusals *log, const struct cmf_refusal *refusal)
{
	log->latest[log->total++ % CMF_MAX_REFUSALS] = *refusal;
	log->by_cause[refusal->cause]++;
}

/* Finds the oldest refusal that is still kept from *@number on, and gives its number. */
bool cmf_refusals_find(const struct cmf_refusals *log, u64 *number, struct cmf_refusal *refusal)
{
	if (log->total > CMF_MAX_REFUSALS)
		*number = max(*number, log->total - CMF_MAX_REFUSALS);
	if (*number >= log->total)
		return false;
	*refusal = log->latest[*number % CMF_MAX_REFUSALS];
	return true;
}
