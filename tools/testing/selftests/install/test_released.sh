#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Users' programs survive an upgrade, and an upgrade that is half done gets one clear line.
# vm: make=released kernels=default fabric=roce timeout=900
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

LAST=$CMF_BUILD/released/last
REBUILT=$CMF_BUILD/released/rebuilt
OLDER='the loaded module is older than'

setup() {
	[[ -d $LAST ]] || skip "this copy of the sources has no git history"
	export LD_LIBRARY_PATH=$CMF_BUILD/lib
}

teardown() {
	[[ -z ${has_old_module:-} ]] || { vm_module_unload && modprobe ib_cm_filter; }
}

use_old_module() {
	vm_module_unload
	has_old_module=yes
	insmod "$LAST/module/$VM_RELEASE/drivers/infiniband/cm_filter/ib_cm_filter.ko"
}

# check_programs EXAMPLES TEST-PROGRAM...
check_programs() {
	local program

	assert_contains "$(ldd "$1/echo_server")" "=> $CMF_BUILD/lib/libcmfilter.so.1"
	spawn server "$1/echo_server" "$PORT" 0:str=db
	await_ready server
	assert_status 0 "$1/echo_client" "$VM_ADDR" "$PORT" hello 0:str=db
	assert_eq "$stdout" 'echo: hello'
	stop server

	spawn rank0 env PMI_RANK=0 PMI_SIZE=2 "$1/job" --job 7
	assert env PMI_RANK=1 PMI_SIZE=2 "$1/job" --job 7
	finish rank0

	for program in "${@:2}"; do
		CMF_CASE='' CMF_BUILD=$LAST assert_status 0 "$program"
		assert_contains "$stdout" $'\nok 1 '
	done
}

test_the_last_releases_programs_run_as_they_are() {
	check_programs "$LAST/examples" "$LAST"/selftests/test_*
}

test_the_first_releases_programs_run_once_rebuilt() {
	check_programs "$REBUILT" "$REBUILT/test_listing"
}

test_the_command_names_an_old_module() {
	local command

	use_old_module
	for command in list monitor {listen,hold,explain,"connect $VM_ADDR"}" --port $PORT" \
		"listen --port $PORT --owner nobody" "run "{--port\ $PORT,--job\ 7}" -- touch ran"; do
		# shellcheck disable=SC2086 # several words
		fails 1 "$OLDER" timeout "$TAP_WAIT" cmfilter $command
	done
	refute test -e ran
}

# As when a job that "run" has started outlives the module that it began with
test_the_preload_names_an_old_module() {
	local options

	for options in "--port $PORT" '--job 7'; do
		# shellcheck disable=SC2086 # several words
		cmfilter run $options -- printenv | grep -E '^(CMFILTER_|LD_PRELOAD)' >"settings${options% *}"
	done
	use_old_module
	for options in settings--{port,job}; do
		mapfile -t settings <"$options"
		run timeout "$TAP_WAIT" env "${settings[@]}" rping -s -p "$PORT"
		assert test "$status" -ne 0 -a "$status" -ne 124
		assert_match "$(grep ^cmfilter: <<<"$stderr")" "^[ -~]*${OLDER}[ -~]*\$"
	done
}

# That module would let it join a stranger's service.
test_a_users_server_does_not_listen_on_an_old_module() {
	use_old_module
	assert_status 1 timeout "$TAP_WAIT" "$LAST/examples/echo_server" "$PORT"
	assert_contains "$stderr" 'Protocol not available'
}

# "run" takes the preload that lies beside its library.
test_the_preload_names_an_old_command() {
	cp "$LAST/lib/libcmfilter.so.1" "$CMF_BUILD/lib/libcmfilter-preload.so" .
	LD_LIBRARY_PATH=$PWD
	fails 1 'another version' "$LAST/bin/cmfilter" run --port "$PORT" -- touch ran
	SLURM_PROCID=1 fails 1 'another version' "$LAST/bin/cmfilter" run --job 7 -- touch ran
	refute test -e ran
}

tap_main
