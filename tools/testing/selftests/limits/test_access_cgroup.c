// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The kernel memory behind a descriptor is charged to the cgroup that asked for it.
 * The sizes are those of one kernel.
 *
 * vm: cpus=1 kernels=debug
 */
#include "limits/callers.h"
#include "limits/meters.h"
#include "limits/raw_peer.h"
#include "support/selftest.h"

#define DESCRIPTORS	48
/* A blank descriptor costs about 600 bytes on this kernel. */
#define LEAST_BYTES	1024

enum object { LISTENER, SERVICE, OUTGOING, INCOMING, OBJECTS };

TEST_LOOP(what_is_behind_a_descriptor_is_charged, OBJECTS)
{
	uint64_t service = unique_port_service();
	int listener = listen_to_all(service);
	struct raw_peer peer = raw_peer_local();
	const char *cgroup = add_cgroup();

	if (_i == INCOMING)
		raw_fill(&peer, service, DESCRIPTORS);
	write_text(CGROUPS "/cgroup.subtree_control", "+memory");
	enter_cgroup(cgroup);
	for (unsigned int rank = 0; rank < DESCRIPTORS; rank++) {
		if (_i == LISTENER)
			listen_to_rank(service, rank);
		else if (_i == SERVICE)
			listen_to_all(unique_job_service());
		else if (_i == OUTGOING)
			resolve_with(resolve_args(service, guest_address()));
		else
			take(listener);
	}
	/* The statistics lag by up to two seconds. */
	wait_until(read_named_number(path_in(cgroup, "memory.stat"), "slab_unreclaimable ") >=
		   DESCRIPTORS * LEAST_BYTES);
	enter_cgroup(CGROUPS);
	ck_assert_int_eq(rmdir(cgroup), 0);
}
