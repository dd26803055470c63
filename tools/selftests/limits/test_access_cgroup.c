// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The kernel memory behind a descriptor is charged to the cgroup that asked for it.
 * The sizes are those of one kernel.
 *
 * vm: cpus=1 kernels=debug
 */
#include <sys/stat.h>

#include "limits/meters.h"
#include "limits/raw_peer.h"
#include "support/selftest.h"

#define CGROUPS		"/sys/fs/cgroup"
#define DESCRIPTORS	48
/* A blank descriptor costs about 600 bytes on this kernel. */
#define LEAST_BYTES	1024

static uint64_t service;
static int listener;
static char cgroup[64];

static void enter_cgroup(const char *directory)
{
	char path[128];

	snprintf(path, sizeof(path), "%s/cgroup.procs", directory);
	write_text(path, "0");
}

static void enter_new_cgroup(void)
{
	snprintf(cgroup, sizeof(cgroup), CGROUPS "/cmf-selftests-%d", unique_port());
	write_text(CGROUPS "/cgroup.subtree_control", "+memory");
	ck_assert_int_eq(mkdir(cgroup, 0700), 0);
	enter_cgroup(cgroup);
}

static void leave_cgroup(void)
{
	enter_cgroup(CGROUPS);
	ck_assert_int_eq(rmdir(cgroup), 0);
}

static long charged_kernel_bytes(void)
{
	char path[128];

	snprintf(path, sizeof(path), "%s/memory.stat", cgroup);
	return read_named_number(path, "slab_unreclaimable ");
}

static void make_listener(unsigned int number)
{
	listen_to_rank(service, number);
}

static void make_service(unsigned int number __attribute__((unused)))
{
	listen_to_all(unique_job_service());
}

static void make_outgoing(unsigned int number __attribute__((unused)))
{
	resolve_with(resolve_args(service, guest_address()));
}

static void make_incoming(unsigned int number __attribute__((unused)))
{
	take(listener);
}

static void (*const makers[])(unsigned int number) = {
	make_listener,
	make_service,
	make_outgoing,
	make_incoming,
};

TEST_LOOP(what_is_behind_a_descriptor_is_charged, ARRAY_SIZE(makers))
{
	service = unique_port_service();
	listener = listen_to_all(service);
	if (makers[_i] == make_incoming) {
		struct raw_peer peer = raw_peer_local();
		struct raw_request request = raw_request(&peer, service, 0);

		raw_flood(&peer, &request, DESCRIPTORS);
	}

	enter_new_cgroup();
	for (unsigned int number = 0; number < DESCRIPTORS; number++)
		makers[_i](number);
	/* The statistics lag by up to two seconds. */
	wait_until(charged_kernel_bytes() >= DESCRIPTORS * LEAST_BYTES);
	leave_cgroup();
}
