/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* This host's RDMA devices, as they were when first asked for, or when a later one was. */
#ifndef CMFILTER_DEVICES_H
#define CMFILTER_DEVICES_H

#include <stdbool.h>

#include <cmfilter.h>

bool has_devices(void);
/* For a service that listens nowhere */
void warn_about_no_device(void);
struct ibv_device *find_device_by_name(const char *name);
bool device_has_port(const struct ibv_device *device, unsigned int port);
/* Lasts until the next call */
const char *device_name(uint32_t index);
/* For a device that is absent: ends the program unless a filter waits for its return. */
void check_device_is_awaited(const struct cmf_place *place);

#endif
