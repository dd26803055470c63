// SPDX-License-Identifier: GPL-2.0
/* Who may open a service, and who may join it. The caller is judged. */
#include <linux/capability.h>
#include <linux/cred.h>
#include <net/sock.h>

#include "access.h"
#include "service_id.h"

/* No range is known to be free of kernel services, so only two are open to all. */
bool cmf_may_use_service_id(u64 id)
{
	if (cmf_service_id_is_job(id) ||
	    (cmf_service_id_is_port(id) && cmf_service_id_port(id) >= PROT_SOCK))
		return true;
	return capable(CAP_NET_BIND_SERVICE);
}

/*
 * On a device of the host's, from another namespace. A container's root may usually bind low
 * ports, and must not thereby take the IDs of IPoIB or SRP from the host.
 */
bool cmf_may_share_service_id(u64 id)
{
	return cmf_service_id_is_job(id) || cmf_service_id_is_port(id) || capable(CAP_NET_ADMIN);
}

static bool in_granted_group(const struct cmf_access *access)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(access->grants); i++)
		if (access->grants[i].holders && in_egroup_p(access->grants[i].group))
			return true;
	return false;
}

/* Only the owner decides who else gets in, so a group's member cannot pass that on. */
bool cmf_may_join(const struct cmf_access *access, bool names_group)
{
	return uid_eq(access->owner, current_euid()) ||
	       (!names_group && in_granted_group(access)) || capable(CAP_NET_ADMIN);
}

/* The group's slot, else a free one, else NULL. */
static struct cmf_grant *slot_for(struct cmf_access *access, kgid_t group)
{
	struct cmf_grant *unused = NULL;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(access->grants); i++) {
		struct cmf_grant *grant = &access->grants[i];

		if (!grant->holders)
			unused = grant;
		else if (gid_eq(grant->group, group))
			return grant;
	}
	return unused;
}

int cmf_access_grant(struct cmf_access *access, kgid_t group)
{
	struct cmf_grant *grant = slot_for(access, group);

	if (!grant)
		return -ETOOMANYREFS;
	grant->group = group;
	grant->holders++;
	return 0;
}

/* Undoes one grant that succeeded. */
void cmf_access_revoke(struct cmf_access *access, kgid_t group)
{
	slot_for(access, group)->holders--;
}
