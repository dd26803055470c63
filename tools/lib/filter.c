// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Building filters from bytes and addresses, and reading addresses back. */
#include "internal.h"

#define IP_VERSION_OFFSET	offsetof(struct cmf_ip_header, ip_version)
#define IP_VERSION_MASK		0xf0

/* Add all of the bits to @filter, or none. */
static int merge(struct cmf_filter *filter, size_t start, const uint8_t *value,
		 const uint8_t *mask, size_t len)
{
	struct cmf_filter merged = *filter;

	for (size_t i = 0; i < len; i++) {
		uint8_t bits = mask ? mask[i] : 0xff;

		if (value[i] & ~bits)
			return -EINVAL;
		if ((value[i] ^ filter->value[start + i]) & bits & filter->mask[start + i])
			return -EEXIST;
		merged.value[start + i] |= value[i];
		merged.mask[start + i] |= bits;
	}
	*filter = merged;
	return 0;
}

/**
 * cmf_filter_add() - make a filter want some of the application's bytes
 * @filter: the filter, all zeroes at first; unchanged after a failure
 * @service_id: the service that it is for
 * @offset: where the bytes start, counted from the application's first
 * @value: the wanted bytes
 * @mask: the bits of them that count, or NULL for all
 * @len: the length of @value and @mask
 *
 * Bytes that a client does not send are zero, so a filter that wants only zeroes
 * also matches clients that send nothing.
 *
 * Return: 0, -ERANGE if the bytes go past the end, -EINVAL if @value has bits
 * outside @mask, or -EEXIST if the filter already wants those bits otherwise.
 */
int cmf_filter_add(struct cmf_filter *filter, uint64_t service_id, size_t offset,
		   const void *value, const void *mask, size_t len)
{
	size_t start = cmf_data_offset(service_id);
	size_t room = CMF_MATCH_SIZE - start;

	if (offset > room || len > room - offset)
		return -ERANGE;
	return merge(filter, start + offset, value, mask, len);
}

/* An IPv4 address takes the end of its field. */
static size_t address_offset(enum cmf_side side, size_t len)
{
	size_t field = side == CMF_SIDE_LOCAL ? offsetof(struct cmf_ip_header, destination) :
						offsetof(struct cmf_ip_header, source);

	return field + address_len(AF_INET6) - len;
}

/**
 * cmf_filter_add_address() - make a filter for a port want an address or a network
 * @filter: the filter, all zeroes at first; unchanged after a failure
 * @side: CMF_SIDE_LOCAL for the address connected to, CMF_SIDE_PEER for the client's
 * @address: the address; its port does not count, and its scope is for
 *           cmf_place_add_address(). An IPv4-mapped one counts as IPv4.
 * @prefix_bits: how many of its leading bits count; with 0 only the family does
 *
 * Return: 0, -EAFNOSUPPORT, -ERANGE if the prefix does not fit the address, or
 * -EEXIST if the filter already wants another address or family.
 */
int cmf_filter_add_address(struct cmf_filter *filter, enum cmf_side side,
			   const struct cmf_address *address, unsigned int prefix_bits)
{
	uint8_t value[CMF_IP_HEADER_SIZE] = {}, mask[CMF_IP_HEADER_SIZE] = {};
	struct cmf_address plain = *address;
	size_t len, start;

	if (cmf_unmap_address(&plain) &&
	    __builtin_sub_overflow(prefix_bits, MAPPED_PREFIX_BITS, &prefix_bits))
		return -ERANGE;
	len = address_len(plain.family);
	start = address_offset(side, len);
	if (!len)
		return -EAFNOSUPPORT;
	if (prefix_bits > len * 8)
		return -ERANGE;

	value[IP_VERSION_OFFSET] = (plain.family == AF_INET ? 4 : 6) << 4;
	mask[IP_VERSION_OFFSET] = IP_VERSION_MASK;
	for (unsigned int bit = 0; bit < prefix_bits; bit++)
		mask[start + bit / 8] |= 0x80 >> bit % 8;
	for (size_t i = 0; i < len; i++)
		value[start + i] = plain.bytes[i] & mask[start + i];
	return merge(filter, 0, value, mask, sizeof(value));
}

/**
 * cmf_place_add_address() - keep a filter to the link of a link-local address
 * @place: the filter's place, all zeroes at first; unchanged after a failure
 * @address: one given to cmf_filter_add_address(); without a scope it changes nothing
 *
 * The same link-local address may be on several links, and a request's bytes do not
 * tell them apart.
 *
 * Return: 0, or -EEXIST if the place already has another interface.
 */
int cmf_place_add_address(struct cmf_place *place, const struct cmf_address *address)
{
	if (!address->scope_id)
		return 0;
	if (place->interface && place->interface != address->scope_id)
		return -EEXIST;
	place->interface = address->scope_id;
	return 0;
}

/**
 * cmf_filter_get_address() - read back what cmf_filter_add_address() added
 * @filter: a filter for a port
 * @side: CMF_SIDE_LOCAL or CMF_SIDE_PEER
 * @address: out: the address
 * @prefix_bits: out: how many of its leading bits count; 0 if only the family does
 *
 * Return: 0, or -ENOENT if the filter wants no particular family.
 */
int cmf_filter_get_address(const struct cmf_filter *filter, enum cmf_side side,
			   struct cmf_address *address, unsigned int *prefix_bits)
{
	unsigned int version = filter->value[IP_VERSION_OFFSET] >> 4;
	unsigned int bit;
	size_t len, start;

	if ((filter->mask[IP_VERSION_OFFSET] & IP_VERSION_MASK) != IP_VERSION_MASK ||
	    (version != 4 && version != 6))
		return -ENOENT;

	*address = (struct cmf_address){ .family = version == 4 ? AF_INET : AF_INET6 };
	len = address_len(address->family);
	start = address_offset(side, len);
	for (bit = 0; bit < len * 8; bit++) {
		uint8_t mask = 0x80 >> bit % 8;

		if (!(filter->mask[start + bit / 8] & mask))
			break;
		address->bytes[bit / 8] |= filter->value[start + bit / 8] & mask;
	}
	*prefix_bits = bit;
	return 0;
}
