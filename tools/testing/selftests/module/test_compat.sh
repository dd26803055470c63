#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# vm: cpus=1
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

test_a_32_bit_program_can_use_every_ioctl() {
	assert_status 0 timeout "$TAP_WAIT" client32 "$VM_ADDR"
	assert_eq "$stdout" "done with 32-bit pointers"
}

tap_main
