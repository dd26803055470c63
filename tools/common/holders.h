/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A server's filter includes the address that it binds, and a holder's only what its options
 * say. Whichever of the two comes second warns if that is all that keeps them apart.
 */
#ifndef COMMON_HOLDERS_H
#define COMMON_HOLDERS_H

#include <cmfilter.h>

#define ADDRESS_OPTION_SIZE (sizeof("--addr /0") + CMF_ADDRESS_SIZE)

/* The option that adds what binding @address does; a wildcard adds its family. */
const char *address_option(const struct cmf_address *address, char text[ADDRESS_OPTION_SIZE]);

/* @fd is any descriptor of the module. @wide lacks the server's address. */
void warn_about_unheld_servers(int fd, const struct cmf_listen_args *wide);
/* @server is what cmf_listen() has just filled in. */
void warn_about_wide_holder(int fd, const struct cmf_listen_args *server);

#endif
