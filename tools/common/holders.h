/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A server's filter includes the address that it binds, and a holder's only what its options
 * say. Whichever of the two comes second warns if they have missed each other.
 */
#ifndef COMMON_HOLDERS_H
#define COMMON_HOLDERS_H

#include <stdbool.h>

#include <cmfilter.h>

#define ADDRESS_OPTION_SIZE (sizeof("--addr /0") + CMF_ADDRESS_SIZE)

/* A walk through a service's members. At its end, @count is 0 or a negative errno. */
struct members {
	int fd;
	uint64_t service_id;
	struct cmf_cursor cursor;
	int count, next;
	struct cmf_member_info batch[16];
};

const struct cmf_member_info *next_member(struct members *all);
/* Whether @member's filter asks for all that the filter of @args does. */
bool filter_includes(const struct cmf_member_info *member, const struct cmf_listen_args *args);

/* The option that adds what binding @address does; a wildcard adds its family. */
const char *address_option(const struct cmf_address *address, char text[ADDRESS_OPTION_SIZE]);

/* @fd is any descriptor of the module. @wide lacks the server's address. */
void warn_about_unheld_servers(int fd, const struct cmf_listen_args *wide);
/* @server is what cmf_listen() has just filled in. */
void warn_about_wide_holder(int fd, const struct cmf_listen_args *server);
/* For a listener or a holder that has joined. Returns whether it has warned. */
bool warn_about_shadowing(int fd, const struct cmf_listen_args *joined);

#endif
