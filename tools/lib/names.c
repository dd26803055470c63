// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Names for the numbers in events and listings. */
#include "internal.h"

#define CAUSE_NAME(cause, text) { cause, text },

static const char *look_up(const char *const *names, size_t count, unsigned int number)
{
	return number < count && names[number] ? names[number] : "unknown";
}

/**
 * cmf_event_name() - name an event
 * @type: from enum cmf_event_type
 *
 * Return: a word such as "established", or "unknown".
 */
const char *cmf_event_name(unsigned int type)
{
	static const char *const names[] = {
		[CMF_EVENT_RESOLVED] = "resolved",
		[CMF_EVENT_REPLY] = "reply",
		[CMF_EVENT_ESTABLISHED] = "established",
		[CMF_EVENT_DISCONNECTED] = "disconnected",
		[CMF_EVENT_REJECTED] = "rejected",
		[CMF_EVENT_FAILED] = "failed",
		[CMF_EVENT_ANSWERED] = "answered",
		[CMF_EVENT_DEVICE_REMOVED] = "device_removed",
		[CMF_EVENT_TIMEWAIT_EXIT] = "timewait_exit",
		[CMF_EVENT_ADDRESS_CHANGED] = "address_changed",
		[CMF_EVENT_ADDRESS_RESOLVED] = "address_resolved",
		[CMF_EVENT_REQUEST] = "request",
		[CMF_EVENT_RDMA_CM] = "rdma_cm",
		[CMF_EVENT_LOST] = "lost",
	};

	return look_up(names, ARRAY_SIZE(names), type);
}

/**
 * cmf_reason_name() - describe a reject reason of the InfiniBand specification
 * @reason: from struct cmf_event
 *
 * Return: a phrase such as "no listener", or "unknown".
 */
const char *cmf_reason_name(unsigned int reason)
{
	static const char *const names[] = {
		[1] = "no queue pair available",
		[2] = "no end-to-end context available",
		[3] = "no resources available",
		[CMF_REASON_TIMEOUT] = "timed out or withdrawn",
		[5] = "unsupported request",
		[6] = "invalid communication ID",
		[7] = "invalid communication instance",
		[CMF_REASON_NO_LISTENER] = "no listener",
		[9] = "invalid transport type",
		[CMF_REASON_STALE] = "stale connection",
		[11] = "no such reliable datagram channel",
		[12] = "invalid GID",
		[13] = "invalid LID",
		[14] = "invalid service level",
		[15] = "invalid traffic class",
		[16] = "invalid hop limit",
		[17] = "invalid packet rate",
		[18] = "invalid alternate GID",
		[19] = "invalid alternate LID",
		[20] = "invalid alternate service level",
		[21] = "invalid alternate traffic class",
		[22] = "invalid alternate hop limit",
		[23] = "invalid alternate packet rate",
		[24] = "port and CM redirected",
		[25] = "port redirected",
		[26] = "invalid MTU",
		[27] = "too few responder resources",
		[CMF_REASON_CONSUMER] = "refused by the application",
		[29] = "invalid RNR retry count",
		[30] = "duplicate communication ID",
		[31] = "unsupported class version",
		[32] = "invalid flow label",
		[33] = "invalid alternate flow label",
		[CMF_REASON_VENDOR_OPTION] = "unsupported vendor option",
	};

	return look_up(names, ARRAY_SIZE(names), reason);
}

/**
 * cmf_cause_name() - name the cause of a refusal
 * @cause: from enum cmf_cause
 *
 * Return: a word such as "no_match", or "unknown".
 */
const char *cmf_cause_name(unsigned int cause)
{
	static const struct {
		unsigned int cause;
		const char *text;
	} names[] = { CMF_CAUSE_NAMES(CAUSE_NAME, "_") };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].cause == cause)
			return names[i].text;
	return "unknown";
}

/**
 * cmf_state_name() - name the state of a connection
 * @state: from enum cmf_state
 *
 * Return: a word such as "established", or "unknown".
 */
const char *cmf_state_name(unsigned int state)
{
	static const char *const names[] = CMF_STATE_NAMES;

	return look_up(names, ARRAY_SIZE(names), state);
}
