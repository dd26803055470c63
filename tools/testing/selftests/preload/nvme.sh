#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# SPDK's nvmf_tgt serves the kernel's NVMe host, for "make test-nvme".
# The arguments are a built tree of SPDK, and a directory with nvme-cli unpacked in it.

# shellcheck source=tools/testing/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

SPDK=$1
NVME_ROOT=$2
PORT=4420
TAP_WAIT=120
NQN=nqn.2001-04.com.example
UUID=5ca1ab1e-0000-4000-8000-00000000000
DISK_MIB=2
# Host N comes from this address and uses disk N. Every target serves all the disks.
HOSTS=([1]="$VM_ADDR" [2]="$VM_ADDR2" [3]="$VM_ADDR")
QUEUES=3

setup() {
	[[ $VM_FABRIC == roce ]] || skip "the virtual subnet has no fast memory registration"
	modprobe nvme_rdma || skip "this kernel has no NVMe host for RDMA"
	PATH+=:$NVME_ROOT/usr/sbin
	export LD_LIBRARY_PATH=$SPDK/build/lib:$NVME_ROOT/usr/lib/x86_64-linux-gnu
	truncate --size "${DISK_MIB}M" disk{1..3}
}

teardown() {
	timeout "$TAP_WAIT" nvme disconnect-all
}

# configuration N PORT: for target N, whose controller IDs are N01 to N99. A host
# drops a disk whose UUID or NGUID is not the same on its next target.
configuration() {
	jq -n --argjson n "$1" --arg port "$2" --arg address "$VM_ADDR" --arg nqn "$NQN" \
		--arg uuid "$UUID" '
	def call(method; params): {method: method, params: params};
	def disks: "1", "2", "3";
	{subsystems: [
		{subsystem: "iobuf", config: [
			call("iobuf_set_options"; {small_pool_count: 1024, large_pool_count: 128})]},
		{subsystem: "bdev", config: [
			call("bdev_set_options"; {bdev_io_pool_size: 1024, bdev_auto_examine: false}),
			call("bdev_aio_create"; "disk" + disks | {name: ., filename: ., block_size: 4096})]},
		{subsystem: "nvmf", config: [
			call("nvmf_create_transport"; {trtype: "RDMA", max_queue_depth: 32,
				max_srq_depth: 256, num_shared_buffers: 64, buf_cache_size: 16}),
			call("nvmf_create_subsystem"; {nqn: "\($nqn):disk\(disks)", allow_any_host: true,
				min_cntlid: ($n * 100 + 1), max_cntlid: ($n * 100 + 99)}),
			call("nvmf_subsystem_add_ns"; disks | {nqn: "\($nqn):disk\(.)",
				namespace: {bdev_name: "disk\(.)", uuid: ($uuid + .),
					nguid: ($uuid + . | gsub("-"; ""))}}),
			call("nvmf_subsystem_add_listener"; {nqn: "\($nqn):disk\(disks)", listen_address:
				{trtype: "RDMA", adrfam: "IPv4", traddr: $address, trsvcid: $port}})]}]}'
}

# spawn_target N PORT [WRAPPER...]: it polls, so it must yield the processor to the hosts
spawn_target() {
	configuration "$1" "$2" >"target$1.json"
	spawn "target$1" "${@:3}" nice -n 10 "$SPDK/build/bin/nvmf_tgt" --no-huge --mem-size 192 \
		--no-pci --disable-cpumask-locks --num-trace-entries 0 \
		--rpc-socket "$PWD/target$1.socket" --json "target$1.json"
}

is_serving() {
	! has_ended "target$1" || fail "target$1 has ended"
	has_line "target$1.log" 'Target Listening'
}

spawn_sharer() {
	spawn_target "$1" "$PORT" cmfilter run --port "$PORT" --share "${SERVER_OPTIONS[@]}" --
}

# connect N [OPTION...]: host N, with an admin queue and one each for reads and writes
connect() {
	nvme connect --transport rdma --traddr "$VM_ADDR" --trsvcid "$PORT" --nqn "$NQN:disk$1" \
		--host-traddr "${HOSTS[$1]}" --hostnqn "$NQN:host$1" --hostid "$UUID$1" \
		--nr-io-queues 1 --nr-write-queues 1 --reconnect-delay 1 "${@:2}"
}

# find_disk N: set $controller to host N's directory in sysfs, and $disk to its device
find_disk() {
	controller=$(grep -lxF "$NQN:disk$1" /sys/class/nvme/*/subsysnqn) &&
		controller=${controller%/*} && disk=$(compgen -G "$controller/nvme*n1") &&
		[[ ${disk##*/} =~ ^nvme[0-9]+ ]] && disk=/dev/${BASH_REMATCH[0]}n1 && [[ -b $disk ]]
}

is_in_state() {
	find_disk "$1" && [[ $(<"$controller/state") == "$2" ]]
}

# is_on HOST TARGET
is_on() {
	is_in_state "$1" live && (($(<"$controller/cntlid") / 100 == $2))
}

# fio_pass NUMBER FILE [OPTION...]: each block holds its offset and the number of the
# pass, so neither a lost write nor a misplaced one can verify.
fio_pass() {
	fio --name=pass --thread --filename="$2" --rw=randwrite --bs=16k --verify=pattern \
		--verify_pattern="\"pass $1\"%o" --verify_fatal=1 --verify_state_save=0 \
		--output-format=terse "${@:3}" >/dev/null
}

# write_passes N: overwrite disk N and read it back, until "enough" exists
write_passes() {
	local pass=0

	find_disk "$1"
	until [[ -e enough ]]; do
		fio_pass $((++pass)) "$disk" --direct=1 --ioengine=libaio --iodepth=8 || return
		echo verified
	done
	fio_pass "$pass" "disk$1" --verify_only
}

has_verified() {
	! has_ended "writer$1" || fail "host $1's I/O has failed"
	has_line "writer$1.log" ^verified "$2"
}

wait_for_another_pass() {
	local host

	for host in 1 2; do
		wait_for has_verified "$host" $(($(wc -l <"writer$host.log") + 1))
	done
}

# catch_in_a_write HOST TARGET: leaves the target stopped if it succeeds
catch_in_a_write() {
	local writes

	find_disk "$1"
	kill -STOP "${pid[target$2]}"
	read -r _ writes < <(cat "$controller"/nvme*n1/inflight)
	((writes)) && return
	kill -CONT "${pid[target$2]}"
	return 1
}

# has_taken_itself NAME COUNT: has_taken counts for all the sharers together
has_taken_itself() {
	cmfilter list --port "$PORT" --json | jq -e --argjson pid "${pid[$1]}" --argjson count "$2" \
		'any(.services[].members[]; .pid == $pid and .own_taken == $count)' >/dev/null
}

test_roll_one_and_kill_one() {
	local first second

	spawn_sharer 1
	spawn_sharer 2
	wait_for is_serving 1
	wait_for is_serving 2
	assert connect 1
	assert connect 2
	wait_for find_disk 1
	first=$(($(<"$controller/cntlid") / 100))
	second=$((3 - first))
	wait_for is_on 2 "$second"
	assert has_taken_itself target1 "$QUEUES"
	assert has_taken_itself target2 "$QUEUES"
	# The roll's replacement. Under emulation it would start very slowly beside the writers.
	spawn_sharer 3
	wait_for is_serving 3
	spawn writer1 write_passes 1
	spawn writer2 write_passes 2
	wait_for_another_pass

	# The roll. A host never leaves by itself, so the drain times out and names it.
	assert_status 1 cmfilter drain --port "$PORT" --pid "${pid[target$first]}" --timeout 1s
	assert_contains "$stdout$stderr" "${HOSTS[1]}"
	assert is_on 1 "$first"
	wait_for catch_in_a_write 1 "$first"
	kill -TERM "${pid[target$first]}"
	kill -CONT "${pid[target$first]}"
	finish "target$first"
	wait_for_another_pass
	assert is_on 1 3
	assert has_taken_itself target3 "$QUEUES"
	assert has_taken_itself "target$second" "$QUEUES"

	wait_for catch_in_a_write 2 "$second"
	stop "target$second" KILL
	wait_for_another_pass
	assert is_on 2 3
	assert has_taken_itself target3 $((2 * QUEUES))

	touch enough
	finish writer1
	finish writer2
	refute grep -E 'Connect Invalid|I/O error' <(dmesg)
	note "$(wc -l <writer1.log) and $(wc -l <writer2.log) passes verified"
}

# timed STATUS COMMAND...: it must end with that status. Prints its milliseconds last.
timed() {
	local began=${EPOCHREALTIME/./}

	assert_status "$@"
	echo $(((${EPOCHREALTIME/./} - began) / 1000))
}

# Without a holder, the attempt ends at once. With one, all three hosts wait.
all_have_asked() {
	has_ended attempt || cmfilter list --port "$PORT" --json 2>/dev/null |
		jq -e 'any(.services[].members[]; .parked >= 3)' >/dev/null
}

# outage [WRAPPER...]: a target dies for good. Sets ${took[]}, in milliseconds, for a read
# to fail, for a disconnect, and for a connect to a healthy target on another port.
outage() {
	local name

	spawn_target 1 "$PORT" "$@"
	spawn_target 2 $((PORT + 1))
	wait_for is_serving 1
	wait_for is_serving 2
	assert connect 1 --ctrl-loss-tmo 4
	assert connect 2
	wait_for find_disk 2
	wait_for find_disk 1

	stop target1 KILL
	spawn read timed 1 dd if="$disk" of=/dev/null bs=4k count=1 iflag=direct
	wait_for is_in_state 2 connecting
	# The kernel makes one new controller at a time, so this delays the other connect.
	spawn attempt timed 1 connect 3
	wait_for all_have_asked
	spawn disconnect timed 0 nvme disconnect --nqn "$NQN:disk2"
	PORT=$((PORT + 1)) spawn connect timed 0 connect 3
	finish attempt
	declare -gA took
	for name in read disconnect connect; do
		finish "$name"
		took[$name]=$(<"$name.log")
	done
	refute find_disk 2
	note "a read failed after ${took[read]} ms, a disconnect took ${took[disconnect]} ms," \
		"and a connect elsewhere ${took[connect]} ms"
}

# assert_outage_within SECONDS
assert_outage_within() {
	local name

	for name in "${!took[@]}"; do
		((took[$name] < $1 * 1000)) || fail "the $name took more than $1 s"
	done
}

test_dead_target_on_rdma_cm() {
	outage
	assert_outage_within 15
}

test_dead_target_behind_a_holder() {
	spawn holder cmfilter hold --port "$PORT" --addr "$VM_ADDR"
	wait_for_line holder.log ^holding
	outage cmfilter run --port "$PORT" --
	# The default hold time is 10 s.
	assert_outage_within 25
}

tap_main
