/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* For cmfilter explain: the filters that a request misses most narrowly. */
#ifndef CMFILTER_NEAREST_H
#define CMFILTER_NEAREST_H

#include <cmfilter.h>

/* Puts the list "nearest" into the current object of output.h. @request is as it was asked. */
void show_nearest(int module, const struct cmf_explain_args *request);

#endif
