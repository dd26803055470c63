#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Building against kernels that no guest has: Linux 5.10's headers, with features taken out.
# vm: host timeout=600
# shellcheck source=tools/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

setup() {
	local kernel

	kernel=$("$CMF_SRC/tools/vm/kernel" 5.10)
	headers=$(echo "$kernel"/usr/src/linux-headers-*-common/include)
	driver=$PWD/build/module/$(<"$kernel/release")/drivers/infiniband/cm_filter
	# Headers in OFED's place come before the kernel's.
	mkdir -p ofed/include/{linux,rdma}
	touch ofed/Module.symvers ofed/include/linux/compat-2.6.h
}

# edit HEADER SED-SCRIPT
edit() {
	sed -E "$2" "$headers/$1" >"ofed/include/$1"
	refute cmp -s "$headers/$1" "ofed/include/$1"
}

build() {
	make -s -C "$CMF_SRC" O="$PWD/build" K=5.10 OFED_DIR="$PWD/ofed" KBUILD_QUIET=-s "$@" module
}

test_what_an_enterprise_kernel_may_lack_is_replaced() {
	edit rdma/ib_cm.h '/struct rdma_ucm_ece\s/d'
	edit rdma/ib_verbs.h 's/int \(\*add\)/void (*add)/'
	edit linux/moduleparam.h 's/param_set_uint_minmax/absent_minmax/'
	edit linux/fs.h 's/compat_ptr_ioctl/absent_ioctl/'
	build MODULE_FLAGS='KCFLAGS="-Werror -O1 -g0"'
	assert_eq "$(cut -d ' ' -f 2 "$driver/probed.h" | xargs)" \
		'CMF_HAVE_CM_LISTEN_MASK CMF_HAVE_VOID_CLIENT_ADD'
}

test_a_kernel_that_cannot_work_gets_one_message() {
	edit rdma/ib_cache.h 's/rdma_read_gid_attr_ndev_rcu/absent/'
	assert_status 2 build
	assert_match "$stderr" '^ib_cm_filter cannot work with this kernel.*rdma_read_gid_attr_ndev_rcu'
	assert_eq "$(grep -c error: <<<"$stderr")" 1
}

test_a_wrong_ofed_directory_is_named() {
	rm ofed/Module.symvers
	assert_status 2 build
	assert_contains "$stderr" "OFED_DIR=$PWD/ofed must be"
}

tap_main
