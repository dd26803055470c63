#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The ring example, once through.
# vm: cpus=1
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"
# shellcheck source=tools/testing/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

teardown() {
	[[ ! /etc/hosts -ef hosts ]] || umount /etc/hosts
}

test_all_ranks_under_slurm() {
	start_job 700.3 3
	finish_job 700.3 3
	assert has_line 700.3.1.log 'listening: job 700, step 3$'
	assert_ring 700.3 3
}

test_hosts_with_both_families() {
	printf '%s both\n' "$VM_ADDR6" "$VM_ADDR" >hosts
	mount --bind hosts /etc/hosts
	start_job 701 2 --hosts both,"$VM_ADDR"
	finish_job 701 2
}

tap_main
