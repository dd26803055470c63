#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The last release and today's code, mixed as an upgrade leaves them.
# That release needs Linux 6.1.
# vm: make=released kernels=6.1,default,debug fabric=roce timeout=900
# shellcheck source=tools/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

OLD=$CMF_BUILD/released/build
PRELOAD=libcmfilter-preload.so

setup() {
	[[ -d $OLD ]] || skip "this copy of the sources has no git history"
}

teardown() {
	[[ -z ${has_old_module:-} ]] || { kill_all && vm_module_unload && modprobe ib_cm_filter; }
}

kill_all() {
	((${#pid[@]} == 0)) || kill -KILL "${pid[@]}" 2>/dev/null || true
}

use_old_module() {
	vm_module_unload
	has_old_module=yes
	insmod "$OLD/module/$VM_RELEASE/drivers/infiniband/cm_filter/ib_cm_filter.ko"
}

# use_old_programs LIBRARY-TREE PRELOAD-TREE: "run" takes the preload beside its library
use_old_programs() {
	mkdir lib
	cp "$1/lib/libcmfilter.so.1" "$2/lib/$PRELOAD" lib
	export LD_LIBRARY_PATH=$PWD/lib PATH=$OLD/bin:$OLD/examples:$PATH
	assert_contains "$(ldd "$(type -P cmfilter)")" "=> $PWD/lib/libcmfilter.so.1"
}

# check_command [DEVICE]: whichever cmfilter is on the PATH must do these
check_command() {
	start holder hold --port "$PORT" --match 0:str=late
	listener db --match 0:str=db --dev "${1:-rxe0}"
	listener rest --addr "$VM_ADDR"
	reaches db --data 0:str=db --message hello
	assert_contains "$stdout" 'echo message="hello"'
	reaches rest
	spawn early cmfilter connect "$VM_ADDR" --port "$PORT" --data 0:str=late
	wait_for is_listed 'waiting=1 '
	listener late --match 0:str=late
	finish early
	assert is_listed 'arrived=3 taken=3'
	assert_status 0 cmfilter explain --port "$PORT" --data 0:str=db --dev rxe0
	assert_contains "$stdout" '--match 0:str=db'
}

is_listed() {
	[[ $(cmfilter list --port "$PORT") == *"$1"* ]]
}

# The server is a child of the program that "run" started, and inherits its settings.
check_preload() {
	listener rest
	spawn server cmfilter run --port "$PORT" --match 52:be32=1 --from "$VM_ADDR/24" -- \
		bash -c "ucmatose -p $PORT; exit"
	wait_for is_listed 52:be32=1
	assert cmfilter run --port "$PORT" --data 52:be32=1 -- ucmatose -p "$PORT" -s "$VM_ADDR"
	finish server
	refute has_line rest.log ^request
}

test_old_command_on_new_library() {
	use_old_programs "$CMF_BUILD" "$OLD"
	check_command
}

test_old_command_on_old_library() {
	use_old_programs "$OLD" "$OLD"
	check_command
}

test_old_examples_on_new_library() {
	use_old_programs "$CMF_BUILD" "$OLD"
	spawn server echo_server "$PORT" 0:str=db
	await_ready server
	assert_status 0 echo_client "$VM_ADDR" "$PORT" hello 0:str=db
	assert_eq "$stdout" 'echo: hello'
	spawn rank0 env PMI_RANK=0 PMI_SIZE=2 job --job 7
	assert env PMI_RANK=1 PMI_SIZE=2 job --job 7
	finish rank0
}

test_old_selftests_on_new_library() {
	local program

	use_old_programs "$CMF_BUILD" "$OLD"
	for program in "$OLD"/selftests/test_*; do
		CMF_CASE='' CMF_BUILD=$OLD assert_status 0 "$program"
	done
}

test_old_preload_on_new_library() {
	use_old_programs "$CMF_BUILD" "$OLD"
	check_preload
}

test_new_preload_reads_the_old_settings() {
	use_old_programs "$CMF_BUILD" "$CMF_BUILD"
	check_preload
}

test_new_command_on_old_module() {
	use_old_module
	check_command rxe0/1
}

test_new_preload_on_old_module() {
	use_old_module
	check_preload
}

test_old_module_refuses_a_scope_in_plain_words() {
	local command

	use_old_module
	for command in listen hold; do
		fails 1 older timeout "$TAP_WAIT" \
			cmfilter "$command" --port "$PORT" --addr "fe80::77%$VM_NETDEV"
	done
}

tap_main
