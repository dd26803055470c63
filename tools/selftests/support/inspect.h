/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the module reports about its services. */
#ifndef SELFTESTS_INSPECT_H
#define SELFTESTS_INSPECT_H

#include <stdbool.h>
#include <stdint.h>

#include <cmfilter.h>

/* An ioctl's result, or its negative errno */
int try_ioctl(int fd, unsigned long command, void *args);
/* The same on a blank endpoint */
int ask_module(unsigned long command, void *args);

struct cmf_list_args list_args(uint64_t service, void *records, size_t record_size, size_t count);
/* These return how many records there are, which must fit. */
size_t list_members(uint64_t service, struct cmf_member_info *members, size_t room);
size_t list_devices(uint64_t service, struct cmf_device_info *devices, size_t room);
size_t list_refusals(uint64_t service, struct cmf_refusal refusals[CMF_MAX_REFUSALS]);

bool service_exists(uint64_t service);
struct cmf_service_info service_info(uint64_t service);

struct cmf_cache_info cache_info(void);

/* Counters change a moment after the peer has been answered. */
void wait_for_waiting(uint64_t service, unsigned int count);
void wait_for_refused(uint64_t service, enum cmf_cause cause, unsigned int count);

#endif
