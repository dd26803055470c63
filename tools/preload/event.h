/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Getting a channel's next event, from the device or from one of our descriptors. */
#ifndef PRELOAD_EVENT_H
#define PRELOAD_EVENT_H

#include "ucma.h"

/* Takes the lock itself. */
int event_get(struct command *command);

#endif
