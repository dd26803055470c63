# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Sourced on the host and in each guest. Reports go to files, whoever ignores the exit status.
reports=${VM_RESULTS:-$CMF_BUILD/logs}/reports
mkdir -p "$reports"
chmod 1777 "$reports"

# The preload comes before the sanitizer's library, which then acts as its C library.
export ASAN_OPTIONS=log_path=$reports/asan:verify_asan_link_order=0
# Programs end with rdma-core's objects open. Longer stacks would hide the preload's leaks too.
printf 'leak:%s\n' /librdmacm /libibverbs >"$reports.leaks"
export LSAN_OPTIONS=suppressions=$reports.leaks:print_suppressions=0:malloc_context_size=2
export UBSAN_OPTIONS=log_path=$reports/ubsan:print_stacktrace=1
# Only the kernel orders this after the making of its id in another thread. It calls no code of ours.
echo race:rdma_ack_cm_event >"$reports.races"
export TSAN_OPTIONS=log_path=$reports/tsan:suppressions=$reports.races
