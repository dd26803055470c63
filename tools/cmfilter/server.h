/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The event loop of cmfilter listen. */
#ifndef CMFILTER_SERVER_H
#define CMFILTER_SERVER_H

#include "options.h"

/* Returns after --count requests. Takes over @listener. */
void serve(const struct options *options, int listener);

#endif
