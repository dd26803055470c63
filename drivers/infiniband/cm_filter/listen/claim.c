// SPDX-License-Identifier: GPL-2.0
/*
 * The local addresses of a port that are one service's. An address without a family stands for
 * all of them, and for the whole of any other service ID. The registry admits a claim only if it
 * meets none of another service, and is locked for that. Claims end without it.
 */
#include "compat.h"
#include "listen.h"

struct cmf_claim {
	struct rb_node node;
	struct cmf_address address;
	unsigned int users;
};

#define to_claim(rb_node) rb_entry_safe(rb_node, struct cmf_claim, node)

/* Zeroes stand for another adapter's address, which only a wildcard may get. */
struct cmf_address cmf_header_destination(const u8 *data)
{
	const struct cmf_ip_header *header = (const void *)data;
	unsigned int ip_version = header->ip_version >> 4;
	struct cmf_address address = {};

	if (ip_version == 4 || ip_version == 6)
		cmf_address_from_wire(&address, ip_version == 4, header->destination);
	if (!memchr_inv(address.bytes, 0, sizeof(address.bytes)))
		address.family = 0;
	return address;
}

/* What a filter with these bytes claims. */
struct cmf_address cmf_filter_claim(u64 service_id, const u8 *value, const u8 *mask)
{
	const struct cmf_ip_header *wanted = (const void *)mask;
	struct cmf_address address = cmf_header_destination(value);
	size_t skip = address.family == AF_INET ? CMF_WIRE_IPV4_OFFSET : 0;

	if (!cmf_id_is_ip(service_id) || wanted->ip_version >> 4 != 0xf ||
	    memchr_inv(wanted->destination + skip, U8_MAX, sizeof(wanted->destination) - skip))
		return (struct cmf_address){};
	return address;
}

static int compare_address(const void *address, const struct rb_node *node)
{
	return memcmp(address, &rb_entry(node, struct cmf_claim, node)->address,
		      sizeof(struct cmf_address));
}

static bool claim_less(struct rb_node *node, const struct rb_node *other)
{
	return compare_address(&to_claim(node)->address, other) < 0;
}

static struct cmf_claim *find_claim(struct cmf_service *service, const struct cmf_address *address)
{
	lockdep_assert_held(&service->claims_lock);
	return to_claim(rb_find_first(address, &service->claims, compare_address));
}

/* Whether a request to @address is the service's. */
bool cmf_service_claims(struct cmf_service *service, const struct cmf_address *address)
{
	bool claims;

	spin_lock(&service->claims_lock);
	claims = service->nr_whole_claims || find_claim(service, address);
	spin_unlock(&service->claims_lock);
	return claims;
}

/* Whether a claim to @address would meet one of the service's. */
bool cmf_claim_meets(struct cmf_service *service, const struct cmf_address *address)
{
	return !cmf_id_is_ip(service->id) || cmf_service_claims(service, address) ||
	       (!address->family && !RB_EMPTY_ROOT(&service->claims));
}

/* Under registry_lock, so nobody adds the address while it is allocated. */
int cmf_claim_get(struct cmf_service *service, const struct cmf_address *address)
{
	struct cmf_claim *claim;

	spin_lock(&service->claims_lock);
	claim = find_claim(service, address);
	if (claim)
		claim->users++;
	service->nr_whole_claims += !address->family;
	spin_unlock(&service->claims_lock);
	if (claim || !address->family)
		return 0;

	claim = kzalloc(sizeof(*claim), GFP_KERNEL_ACCOUNT);
	if (!claim)
		return -ENOMEM;
	claim->address = *address;
	claim->users = 1;
	spin_lock(&service->claims_lock);
	rb_add(&claim->node, &service->claims, claim_less);
	spin_unlock(&service->claims_lock);
	return 0;
}

void cmf_claim_put(struct cmf_service *service, const struct cmf_address *address)
{
	struct cmf_claim *claim;

	spin_lock(&service->claims_lock);
	claim = find_claim(service, address);
	if (!claim) {
		service->nr_whole_claims--;
	} else if (!--claim->users) {
		rb_erase(&claim->node, &service->claims);
		kfree(claim);
	}
	spin_unlock(&service->claims_lock);
}
