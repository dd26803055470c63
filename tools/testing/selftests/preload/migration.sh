# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Cases of frameworks.sh: QEMU's live migration over RDMA.

# shellcheck source=tools/testing/selftests/support/run.sh
. "${BASH_SOURCE[0]%/*}/../support/run.sh"

QEMU=(qemu-system-x86_64 -accel 'tcg,tb-size=16' -m 16M -nodefaults -no-user-config -nic none
	-display none)
# Where a machine has its random data: clear of what the firmware writes
PATTERN_AT=$((4 << 20))
PATTERN_BYTES=$((1 << 20))

# monitor_of NAME: set $monitor to the options that "tell NAME" needs
monitor_of() {
	mkfifo "$1.in"
	: >"$1.out"
	monitor=(-chardev "pipe,id=monitor,path=$1" -mon 'monitor,mode=readline')
}

# tell NAME COMMAND: its answer goes to NAME.out
tell() {
	echo "$2" 1<>"$1.in"
}

# says NAME COMMAND REGEX
says() {
	! has_ended "$1" || fail "$1 has ended"
	has_line "$1.out" "$3" && return
	tell "$1" "$2"
	return 1
}

test_qemu_migrates_to_two_on_one_port() {
	local monitor n

	for n in 1 2; do
		monitor_of "destination$n"
		start "destination$n" --match "52:be32=$n" -- \
			"${QEMU[@]}" "${monitor[@]}" -incoming "rdma:$VM_ADDR:$PORT"
	done
	for n in 2 1; do
		head -c "$PATTERN_BYTES" /dev/urandom >"sent$n"
		monitor_of "source$n"
		spawn "source$n" cmfilter run --port "$PORT" --data "52:be32=$n" -- \
			"${QEMU[@]}" "${monitor[@]}" -device "loader,file=sent$n,addr=$PATTERN_AT,force-raw=on"
		wait_for says "source$n" 'info status' 'status: running'
		assert has_taken "destination$n" 0
		tell "source$n" "migrate -d rdma:$VM_ADDR:$PORT"
		wait_for says "source$n" 'info migrate' 'Migration status: (completed|failed)'
		assert has_line "source$n.out" 'Migration status: completed'
		wait_for says "destination$n" 'info status' 'status: running'

		tell "destination$n" "pmemsave $PATTERN_AT $PATTERN_BYTES \"arrived$n\""
		tell "destination$n" quit
		tell "source$n" quit
		finish "destination$n"
		finish "source$n"
		assert cmp "sent$n" "arrived$n"
	done
}
