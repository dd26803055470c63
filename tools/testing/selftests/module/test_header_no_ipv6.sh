#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Without IPv6 the kernel has no routing table to hold an IPv6 header against.
# vm: append=ipv6.disable=1

if [[ -e /proc/sys/net/ipv6 ]]; then
	echo "IPv6 is not disabled" >&2
	exit 1
fi
CMF_CASE=${CMF_CASE:-*ipv4*} exec "$CMF_BUILD/selftests/test_header"
