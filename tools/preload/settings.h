/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The rules that this process was started with. No lock is needed. */
#ifndef PRELOAD_SETTINGS_H
#define PRELOAD_SETTINGS_H

#include "rule.h"

bool settings_active(void);
const struct rule *settings_find(uint16_t port);
const struct rule *settings_pinned(void);

/* NULL outside a job. The other two are for within one. */
const struct job_rule *settings_job(void);
bool settings_host_port(uint16_t port);
/* Tells "cmfilter run" that the job has made a connection. */
void settings_report_use(void);

#endif
