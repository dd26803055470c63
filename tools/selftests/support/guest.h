/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The guest that the tests run in: addresses, devices and module parameters. */
#ifndef SELFTESTS_GUEST_H
#define SELFTESTS_GUEST_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include <cmfilter.h>

bool on_infiniband(void);
/* Skips the case on the other fabric. */
void need_roce(const char *why);
#define FIRST_DEVICE first_device_name()
const char *first_device_name(void);

/* Three addresses of the first device */
const char *guest_address(void);
const char *guest_second_address(void);
const char *guest_address6(void);
struct cmf_address parse_address(const char *host);

/* These differ from call to call, across all processes of the guest. */
uint16_t unique_port(void);
uint64_t unique_port_service(void);
uint64_t unique_job_service(void);
uint64_t unique_raw_service(void);
/* ib_cm takes a second use of a number as proof that the first has died. */
uint32_t fake_qp_num(void);

void run_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

uint32_t device_index(const char *name);

/* Each device that is plugged in gets an interface and an IP subnet of its own. */
struct rxe_device {
	char name[16];
	char netdev[16];
	char address[16];
	uint32_t index;
};

struct rxe_device first_device(void);
struct rxe_device plug_device(void);
/* rxe waits for its verbs contexts to be closed. On InfiniBand the interface goes too. */
void unplug_device(const struct rxe_device *device);
/* Creates the device again after unplug_device(). Its index changes. */
void replug_device(struct rxe_device *device);
void recreate_first_device(void);

struct in6_addr gid_of(const char *host);
/* Returns the index, or -1 while the device lacks that GID. */
int find_gid(struct ibv_context *context, const struct in6_addr *gid);
/* On RoCE, a device's GIDs follow its interface's addresses a moment late. */
void wait_for_gid(const struct rxe_device *device, const char *host, bool present);

void set_module_parameter(const char *name, unsigned int value);

/* Undoes plug_device() and set_module_parameter(). Give it to TEST_FIXTURE() twice. */
void restore_guest(void);

#endif
