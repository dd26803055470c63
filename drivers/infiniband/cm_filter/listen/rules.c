// SPDX-License-Identifier: GPL-2.0
/*
 * A guard's rules: which clients a service admits, how many connections of each, and how often.
 *
 * The prefixes never change once they are in force, so they are a sorted array. The longest one
 * that has an address is the last that does not start after it, or one that contains that one.
 */
#include <linux/mm.h>
#include <linux/sort.h>
#include <linux/uaccess.h>
#include <net/ipv6.h>

#include "compat.h"
#include "listen.h"

#define NO_RULE (-1)

static unsigned int family_bits(u16 family)
{
	if (family == AF_INET)
		return 32;
	return family == AF_INET6 || family == CMF_FAMILY_GID ? 128 : 0;
}

static struct in6_addr leading_bits(const u8 *bytes, unsigned int bits)
{
	struct in6_addr whole, leading;

	memcpy(&whole, bytes, sizeof(whole));
	ipv6_addr_prefix(&leading, &whole, bits);
	return leading;
}

static bool prefix_has(const struct cmf_prefix *prefix, u16 family, const u8 *bytes)
{
	struct in6_addr leading = leading_bits(bytes, prefix->bits);

	return prefix->family == family && !memcmp(&leading, prefix->bytes, sizeof(leading));
}

static bool prefix_is_valid(const struct cmf_prefix *prefix)
{
	unsigned int most = family_bits(prefix->family);
	struct in6_addr start = leading_bits(prefix->bytes, 128);

	/* Such clients are AF_INET, so a rule to deny them would never apply. */
	if (prefix->family == AF_INET6 && ipv6_addr_v4mapped(&start))
		return false;
	return most && prefix->bits <= most && prefix->deny <= 1 &&
	       prefix_has(prefix, prefix->family, prefix->bytes);
}

static int compare_start(const struct cmf_prefix *prefix, u16 family, const u8 *bytes)
{
	return prefix->family - family ?: memcmp(prefix->bytes, bytes, sizeof(prefix->bytes));
}

/* The wider of two comes first, and of equal ones that which denies. */
static int compare_rules(const void *left, const void *right)
{
	const struct cmf_prefix *one = &((const struct cmf_rule *)left)->prefix;
	const struct cmf_prefix *other = &((const struct cmf_rule *)right)->prefix;

	/* sort() itself never yields. */
	cond_resched();
	return compare_start(one, other->family, other->bytes) ?: one->bits - other->bits ?:
	       other->deny - one->deny;
}

/* The longest prefix that has the address, among that at @index and those that contain it. */
static int find_from(const struct cmf_rules *rules, int index, u16 family, const u8 *bytes)
{
	while (index != NO_RULE && !prefix_has(&rules->rule[index].prefix, family, bytes))
		index = rules->rule[index].wider;
	return index;
}

static const struct cmf_prefix *find_prefix(const struct cmf_rules *rules, u16 family,
					    const u8 *bytes)
{
	int low = 0, high = rules->count, index;

	while (low < high) {
		index = low + (high - low) / 2;
		if (compare_start(&rules->rule[index].prefix, family, bytes) <= 0)
			low = index + 1;
		else
			high = index;
	}
	index = find_from(rules, low - 1, family, bytes);
	return index == NO_RULE ? NULL : &rules->rule[index].prefix;
}

/* Sorts @count prefixes, and drops repeats, so that none is within more than 128 others. */
static void index_prefixes(struct cmf_rules *rules, unsigned int count)
{
	sort(rules->rule, count, sizeof(*rules->rule), compare_rules, NULL);
	for (unsigned int i = 0; i < count; i++) {
		const struct cmf_prefix prefix = rules->rule[i].prefix;
		int wider = find_from(rules, rules->count - 1, prefix.family, prefix.bytes);

		/* Even one that is also denied says that the rest are not wanted. */
		rules->allows_any |= !prefix.deny;
		rules->allows_gids |= !prefix.deny && prefix.family == CMF_FAMILY_GID;
		if (wider == NO_RULE || rules->rule[wider].prefix.bits != prefix.bits) {
			rules->rule[rules->count++] = (struct cmf_rule){ prefix, wider };
			rules->nr_allowed += !prefix.deny;
		}
		cond_resched();
	}
}

/* Returns rules for cmf_rules_replace() or kvfree(), or an error pointer. */
struct cmf_rules *cmf_rules_create(const struct cmf_guard_args *args)
{
	const struct cmf_prefix __user *from = u64_to_user_ptr(args->prefixes);
	struct cmf_rules *rules;
	int ret = 0;

	if (!args->rate != !args->rate_ms || args->rate_ms > CMF_MAX_RATE_MS)
		return ERR_PTR(-EINVAL);
	if (args->count > CMF_MAX_PREFIXES)
		return ERR_PTR(-ENOSPC);
	rules = kvzalloc(struct_size(rules, rule, args->count), GFP_KERNEL_ACCOUNT);
	if (!rules)
		return ERR_PTR(-ENOMEM);

	for (unsigned int i = 0; !ret && i < args->count; i++) {
		struct cmf_prefix *prefix = &rules->rule[i].prefix;

		if (copy_from_user(prefix, from + i, sizeof(*prefix)))
			ret = -EFAULT;
		else if (!prefix_is_valid(prefix))
			ret = -EINVAL;
		else if (prefix->family == CMF_FAMILY_GID && cmf_id_is_datagram(args->service_id))
			ret = -EOPNOTSUPP;
		cond_resched();
	}
	if (ret) {
		kvfree(rules);
		return ERR_PTR(ret);
	}

	rules->allocated = args->count;
	rules->per_client = args->per_client;
	rules->rate = args->rate;
	rules->rate_ms = args->rate_ms;
	index_prefixes(rules, args->count);
	return rules;
}

static int prefixes_of(const struct cmf_rules *rules)
{
	return rules ? rules->allocated : 0;
}

/*
 * With NULL, lifts them, which cannot fail. What was counted for each client stays. Returns 0,
 * or -EDQUOT and leaves @rules to the caller.
 */
int cmf_rules_replace(struct cmf_service *service, struct cmf_rules *rules)
{
	mutex_lock(&service->lock);
	if (!cmf_quota_adjust(service->quota, CMF_PREFIXES,
			      prefixes_of(rules) - prefixes_of(service->rules))) {
		mutex_unlock(&service->lock);
		return -EDQUOT;
	}
	cmf_client_table_set_linger(&service->limited, rules ? rules->rate_ms : 0);
	swap(service->rules, rules);
	service->rules_version++;
	mutex_unlock(&service->lock);
	kvfree(rules);
	return 0;
}

static bool is_denied(const struct cmf_rules *rules, const struct cmf_address *source,
		      const u8 *gid, bool source_is_claim)
{
	const struct cmf_prefix *by_address = find_prefix(rules, source->family, source->bytes);
	const struct cmf_prefix *by_gid = gid ? find_prefix(rules, CMF_FAMILY_GID, gid) : NULL;

	if ((by_address && by_address->deny) || (by_gid && by_gid->deny))
		return true;

	/* Whoever lists GIDs does so because any peer can write any address. */
	if (source_is_claim && rules->allows_gids)
		return gid && !by_gid;
	return rules->allows_any && !by_address && !by_gid;
}

static bool request_is_denied(const struct cmf_rules *rules, const struct cmf_incoming *in)
{
	return is_denied(rules, &in->source, in->conn.route.peer_gid, in->source_is_claim);
}

/*
 * Each request puts its client in debt by its share of the period, and a client may owe one
 * period. Returns when the debt would be paid, with one more request.
 */
static u64 next_paid_at(const struct cmf_rules *rules, struct cmf_client *client, u64 now)
{
	u64 period = (u64)rules->rate_ms * NSEC_PER_MSEC;

	/* Earlier rules may have had a longer period. */
	client->paid_at = clamp(client->paid_at, now, now + period);
	return client->paid_at + div_u64(period, rules->rate);
}

static enum cmf_cause check_limits(const struct cmf_rules *rules, struct cmf_client *client)
{
	u64 now = ktime_get_ns();

	if (rules->per_client && client->connections >= rules->per_client)
		return CMF_CAUSE_CLIENT_LIMIT;
	if (rules->rate &&
	    next_paid_at(rules, client, now) > now + (u64)rules->rate_ms * NSEC_PER_MSEC)
		return CMF_CAUSE_RATE_LIMIT;
	return 0;
}

/*
 * Returns 0, or why to refuse a request that is arriving. Counts one that passes. Without
 * @has_room, its client must have been counted before.
 */
enum cmf_cause cmf_rules_admit(struct cmf_incoming *in, bool has_room)
{
	const struct cmf_client_key key = { .address = in->source };
	struct cmf_service *service = in->service;
	const struct cmf_rules *rules = service->rules;
	struct cmf_client *client;
	enum cmf_cause cause;

	lockdep_assert_held(&service->lock);
	in->rules_version = service->rules_version;
	if (!rules)
		return 0;
	if (request_is_denied(rules, in))
		return CMF_CAUSE_DENIED;
	if (!rules->per_client && !rules->rate)
		return 0;

	client = cmf_client_find(&service->limited, &key);
	if (!client && !has_room)
		return CMF_CAUSE_MODULE_FULL;
	cause = client ? check_limits(rules, client) : 0;
	if (cause)
		return cause;

	in->limited = client ? cmf_client_get(client) : cmf_client_add(&service->limited, &key);
	if (!in->limited)
		return CMF_CAUSE_NO_MEMORY;
	if (rules->rate)
		in->limited->paid_at = next_paid_at(rules, in->limited, ktime_get_ns());
	return 0;
}

/* What a request from @source would meet, if its GID made no difference. */
enum cmf_cause cmf_rules_try(struct cmf_service *service, const struct cmf_address *source)
{
	const struct cmf_client_key key = { .address = *source };
	struct cmf_client *client = cmf_client_find(&service->limited, &key);
	const struct cmf_rules *rules = service->rules;

	if (!rules)
		return 0;
	if (is_denied(rules, source, NULL, true))
		return CMF_CAUSE_DENIED;
	return client ? check_limits(rules, client) : 0;
}

/* Whether rules that are newer than a waiting request deny its client. */
bool cmf_rules_deny_since(const struct cmf_incoming *in)
{
	const struct cmf_service *service = in->service;

	lockdep_assert_held(&service->lock);
	return service->rules && in->rules_version != service->rules_version &&
	       request_is_denied(service->rules, in);
}
