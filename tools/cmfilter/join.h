/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Joining a service. These return only on success, and otherwise say what is in the way. */
#ifndef CMFILTER_JOIN_H
#define CMFILTER_JOIN_H

#include <cmfilter.h>

int must_open_module(void);
int must_listen(struct cmf_listen_args *args, int open_flags);
int must_hold(struct cmf_listen_args *args);

#endif
