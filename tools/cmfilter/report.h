/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The lines that cmfilter listen prints about its connections. */
#ifndef CMFILTER_REPORT_H
#define CMFILTER_REPORT_H

#include <cmfilter.h>

void report_request(uint64_t id, const struct cmf_request *request, const char *device);
void report_event(uint64_t id, const struct cmf_event *event);
/* This side has refused the request. */
void report_rejection(uint64_t id, const char *reply);

#endif
