// SPDX-License-Identifier: GPL-2.0
/* A guard: it sets a service's rules, and keeps the service open without being a member. */
#include <linux/mm.h>

#include "listen.h"

static int check_args(const struct cmf_guard_args *args)
{
	const struct cmf_address *address = &args->address;
	size_t len = address->family == AF_INET ? sizeof(struct in_addr) : sizeof(address->bytes);

	if ((args->flags & ~(CMF_GUARD_OWNER | CMF_GUARD_LIFT)) || args->reserved)
		return -EINVAL;
	if (args->flags & CMF_GUARD_OWNER ? !uid_valid(make_kuid(current_user_ns(), args->owner)) :
					    args->owner)
		return -EINVAL;
	if ((args->flags & CMF_GUARD_LIFT) && (args->count || args->per_client || args->rate))
		return -EINVAL;

	if (!memchr_inv(address, 0, sizeof(*address)))
		return 0;
	if (!cmf_id_is_ip(args->service_id) || address->port || address->scope_id ||
	    (address->family != AF_INET && address->family != AF_INET6) ||
	    !memchr_inv(address->bytes, 0, len) ||
	    memchr_inv(address->bytes + len, 0, sizeof(address->bytes) - len))
		return -EINVAL;
	return 0;
}

/* It listens where it has a claim, so that its refusals count before any server has come. */
static int guard_bind(struct cmf_guard *guard)
{
	struct cmf_key value = {}, mask = {};
	struct cmf_ip_header *header = (void *)value.data, *wanted = (void *)mask.data;
	bool v4 = guard->claim.family == AF_INET;
	size_t skip = v4 ? CMF_WIRE_IPV4_OFFSET : 0;

	if (!guard->has_claim)
		return 0;
	if (guard->claim.family) {
		header->ip_version = (v4 ? 4 : 6) << 4;
		wanted->ip_version = 0xf0;
		cmf_address_to_wire(&guard->claim, header->destination);
		memset(wanted->destination + skip, U8_MAX, sizeof(wanted->destination) - skip);
	}
	guard->bind_addr = cmf_service_bind(guard->service, &value, &mask, INVALID_GID);
	return PTR_ERR_OR_ZERO(guard->bind_addr);
}

static void guard_unbind(struct cmf_guard *guard)
{
	if (guard->has_claim)
		cmf_service_unbind(guard->service, guard->bind_addr, INVALID_GID);
}

static void guard_close(struct cmf_guard *guard)
{
	cmf_service_close(guard->service, guard->has_claim ? &guard->claim : NULL);
}

struct cmf_guard *cmf_guard_create(const struct cmf_guard_args *args, struct net *net)
{
	struct cmf_rules *rules;
	struct cmf_guard *guard;
	int ret;

	ret = check_args(args);
	if (ret)
		return ERR_PTR(ret);
	rules = cmf_rules_create(args);
	if (IS_ERR(rules))
		return ERR_CAST(rules);

	guard = kzalloc(sizeof(*guard), GFP_KERNEL_ACCOUNT);
	ret = guard ? cmf_service_open_guard(guard, args, net) : -ENOMEM;
	if (ret)
		goto free;
	ret = guard_bind(guard);
	if (ret)
		goto close;

	if (args->flags & CMF_GUARD_LIFT) {
		kvfree(rules);
		rules = NULL;
	}
	ret = cmf_rules_replace(guard->service, rules);
	if (ret)
		goto unbind;
	return guard;

unbind:
	guard_unbind(guard);
close:
	guard_close(guard);
free:
	kfree(guard);
	kvfree(rules);
	return ERR_PTR(ret);
}

void cmf_guard_destroy(struct cmf_guard *guard)
{
	guard_unbind(guard);
	guard_close(guard);
	kfree(guard);
}
