/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The rules that this process was started with. No lock is needed. */
#ifndef PRELOAD_SETTINGS_H
#define PRELOAD_SETTINGS_H

#include "rule.h"

bool settings_active(void);
const struct rule *settings_find(uint16_t port);
const struct rule *settings_pinned(void);

#endif
