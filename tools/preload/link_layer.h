/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Telling RoCE from InfiniBand, without a verbs library. */
#ifndef PRELOAD_LINK_LAYER_H
#define PRELOAD_LINK_LAYER_H

#include <stdbool.h>

#include <cmfilter.h>

/* @fd is any descriptor of the module. */
bool is_roce(int fd, const struct cmf_route *route);

#endif
