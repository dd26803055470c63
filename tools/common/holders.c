// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>

#include "address_kind.h"
#include "holders.h"
#include "message.h"
#include "names.h"
#include "util.h"

const struct cmf_member_info *next_member(struct members *all)
{
	if (all->next >= all->count) {
		all->count = cmf_list_members(all->fd, all->service_id, &all->cursor, all->batch,
					      ARRAY_SIZE(all->batch));
		all->next = 0;
	}
	return all->next < all->count ? &all->batch[all->next++] : NULL;
}

static bool has_filter(const struct cmf_member_info *member, const struct cmf_listen_args *args)
{
	const struct cmf_place *place = &args->place;
	struct cmf_filter filter = args->filter;

	if (place->device_name[0] && !strcmp(place->device_name, member->place.device_name))
		filter.device = member->filter.device;
	else if (place->device_name[0])
		return false;
	return !memcmp(&member->filter, &filter, sizeof(filter)) &&
	       member->place.interface == place->interface &&
	       member->place.port_num == place->port_num;
}

/* Returns the holder's process as a listing gives it, or -1. */
static pid_t find_holder(int fd, const struct cmf_listen_args *args)
{
	struct members all = { .fd = fd, .service_id = args->service_id };
	const struct cmf_member_info *member;

	while ((member = next_member(&all))) {
		if (member->flags & CMF_MEMBER_HOLDER && has_filter(member, args))
			return member->pid;
	}
	return -1;
}

const char *address_option(const struct cmf_address *address, char text[ADDRESS_OPTION_SIZE])
{
	struct cmf_address bare = *address;
	char words[CMF_ADDRESS_SIZE];

	bare.port = 0;
	snprintf(text, ADDRESS_OPTION_SIZE, "--addr %s%s", cmf_format_address(&bare, words),
		 is_wildcard(address) ? "/0" : "");
	return text;
}

/* Whether binding @address is what makes @member's filter out of @args, which it narrows. */
static bool is_bound(const struct cmf_member_info *member, struct cmf_listen_args *args,
		     struct cmf_address *address)
{
	unsigned int bits;

	if (has_filter(member, args) ||
	    cmf_filter_get_address(&member->filter, CMF_SIDE_LOCAL, address, &bits) ||
	    (bits && bits != (address->family == AF_INET ? 32 : 128)))
		return false;
	if (is_link_local(address))
		address->scope_id = member->place.interface;
	return !cmf_filter_add_address(&args->filter, CMF_SIDE_LOCAL, address, bits) &&
	       !cmf_place_add_address(&args->place, address) && has_filter(member, args);
}

void warn_about_unheld_servers(int fd, const struct cmf_listen_args *wide)
{
	struct members all = { .fd = fd, .service_id = wide->service_id };
	const struct cmf_member_info *member;
	char option[ADDRESS_OPTION_SIZE];

	while ((member = next_member(&all))) {
		struct cmf_listen_args narrow = *wide;
		struct cmf_address address;

		if (is_bound(member, &narrow, &address) && find_holder(fd, &narrow) < 0)
			warning("%s has a narrower filter, and needs a holder with %s",
				describe_process(member->pid), address_option(&address, option));
	}
}

void warn_about_wide_holder(int fd, const struct cmf_listen_args *server)
{
	struct members all = { .fd = fd, .service_id = server->service_id };
	struct cmf_cursor cursor = { .position = server->member };
	const struct cmf_member_info *member;
	char option[ADDRESS_OPTION_SIZE];
	struct cmf_member_info own;

	if (cmf_list_members(fd, server->service_id, &cursor, &own, 1) != 1 ||
	    find_holder(fd, server) >= 0)
		return;

	while ((member = next_member(&all))) {
		struct cmf_listen_args held = { .filter = member->filter, .place = member->place };
		struct cmf_address address;

		if (member->flags & CMF_MEMBER_HOLDER && is_bound(&own, &held, &address)) {
			warning("%s holds a wider filter; this server needs a holder with %s",
				describe_process(member->pid), address_option(&address, option));
			return;
		}
	}
}

bool filter_includes(const struct cmf_member_info *member, const struct cmf_listen_args *args)
{
	const struct cmf_filter *own = &member->filter, *part = &args->filter;
	const struct cmf_place *place = &args->place;

	for (size_t i = 0; i < CMF_MATCH_SIZE; i++)
		if (part->mask[i] & ~own->mask[i] ||
		    (own->value[i] & part->mask[i]) != part->value[i])
			return false;
	if ((place->interface && place->interface != member->place.interface) ||
	    (place->port_num && place->port_num != member->place.port_num))
		return false;
	if (place->device_name[0])
		return !strcmp(place->device_name, member->place.device_name);
	return !part->flags || (own->flags && own->device == part->device);
}

static bool differ(unsigned int one, unsigned int other)
{
	return one && other && one != other;
}

static bool overlap(const struct cmf_member_info *one, const struct cmf_member_info *other)
{
	for (size_t i = 0; i < CMF_MATCH_SIZE; i++)
		if ((one->filter.value[i] ^ other->filter.value[i]) & one->filter.mask[i] &
		    other->filter.mask[i])
			return false;
	return !(one->filter.flags && other->filter.flags &&
		 one->filter.device != other->filter.device) &&
	       !differ(one->place.interface, other->place.interface) &&
	       !differ(one->place.port_num, other->place.port_num);
}

/* The bits of its mask from byte @first on */
static int specificity(const struct cmf_member_info *member, size_t first, bool with_place)
{
	int bits = 0;

	for (size_t i = first; i < CMF_MATCH_SIZE; i++)
		bits += __builtin_popcount(member->filter.mask[i]);
	if (with_place)
		bits += !!member->filter.flags + !!member->place.interface +
			!!member->place.port_num;
	return bits;
}

static bool never_had_a_listener(const struct cmf_member_info *holder)
{
	return holder->flags & CMF_MEMBER_PARKED && !holder->listeners;
}

/*
 * Filters that overlap have masks that nest, so counting bits ranks them. A holder of other
 * data may well be waiting for another server, so that counts only once a client waits.
 */
static bool shadows(const struct cmf_member_info *holder, const struct cmf_member_info *server,
		    size_t data_offset)
{
	int more_data = specificity(holder, data_offset, false) -
			specificity(server, data_offset, false);

	if (!never_had_a_listener(holder) || server->flags & CMF_MEMBER_HOLDER ||
	    !overlap(holder, server))
		return false;
	if (more_data)
		return more_data > 0 && holder->waiting;
	return specificity(holder, 0, true) > specificity(server, 0, true);
}

bool warn_about_shadowing(int fd, const struct cmf_listen_args *joined)
{
	struct members all = { .fd = fd, .service_id = joined->service_id };
	struct cmf_cursor cursor = { .position = joined->member };
	size_t data_offset = cmf_data_offset(joined->service_id);
	const struct cmf_member_info *member;
	struct cmf_member_info own;
	bool holds;

	if (cmf_list_members(fd, joined->service_id, &cursor, &own, 1) != 1)
		return false;
	holds = own.flags & CMF_MEMBER_HOLDER;
	if (holds && !never_had_a_listener(&own))
		return false;

	while ((member = next_member(&all))) {
		if (shadows(holds ? &own : member, holds ? member : &own, data_offset)) {
			warning("%s has a %s specific filter, so %s; give both the same one",
				describe_process(member->pid), holds ? "less" : "more",
				holds ? "it never gets the requests that are held here" :
					"this server never gets the requests that it holds");
			return true;
		}
	}
	return false;
}
