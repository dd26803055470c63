# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Cases of frameworks.sh: tgtd serves the kernel's iSER initiator.

# shellcheck source=tools/testing/selftests/support/run.sh
. "${BASH_SOURCE[0]%/*}/../support/run.sh"

ISCSI_ROOT=$1
IQN=iqn.2001-04.com.example
DISK_MIB=8

set_up_iser() {
	[[ $VM_FABRIC == roce ]] || skip "the virtual subnet has no fast memory registration"
	modprobe -a ib_iser sd_mod || skip "this kernel has no iSER initiator"
	PORT=3260
	PATH+=:$ISCSI_ROOT/sbin:$ISCSI_ROOT/usr/sbin
	export LD_LIBRARY_PATH=$ISCSI_ROOT/usr/lib/x86_64-linux-gnu

	rm -rf /etc/iscsi
	mkdir /etc/iscsi
	echo "InitiatorName=$IQN:initiator" >/etc/iscsi/initiatorname.iscsi
	# Emulation can be too slow for the pings and the login. The rest are the defaults.
	cat >/etc/iscsi/iscsid.conf <<-END
		node.conn[0].timeo.noop_out_timeout = $TAP_WAIT
		node.conn[0].timeo.login_timeout = $TAP_WAIT
	END
	spawn iscsid iscsid --foreground
	wait_for iscsid_listens
	teardown() {
		timeout "$TAP_WAIT" iscsiadm --mode node --logoutall all
	}
}

iscsid_listens() {
	[[ $(ss -Hlx) == *@ISCSIADM_ABSTRACT_NAMESPACE* ]]
}

# start_tgtd N OPTION...: tgtdN, which has no target yet. Its TCP portal is not used.
start_tgtd() {
	start "tgtd$1" "${@:2}" -- tgtd --foreground --control-port "$1" \
		--iscsi "portal=127.0.0.1:$((PORT + $1))" --iser pool_sz_mb=128
	# It answers this from the loop that also takes requests.
	assert tgtadm --control-port "$1" --mode system --op show >/dev/null
}

# configure_tgtd N DISK: it serves the file diskDISK
configure_tgtd() {
	local tgtadm=(tgtadm --control-port "$1" --lld iser --tid "$2")

	truncate --size "${DISK_MIB}M" "disk$2"
	assert "${tgtadm[@]}" --mode target --op new --targetname "$IQN:disk$2"
	assert "${tgtadm[@]}" --mode logicalunit --op new --lun 1 --backing-store "$PWD/disk$2"
	assert "${tgtadm[@]}" --mode target --op bind --initiator-address ALL
	# Over iSER, unlike TCP, tgtd wants both the address and the name to be allowed.
	assert "${tgtadm[@]}" --mode target --op bind --initiator-name "$IQN:initiator"
}

# find_disk N: set $disk to the device of diskN
find_disk() {
	local name

	name=$(grep -lxF "$IQN:disk$1" /sys/class/iscsi_session/*/targetname) &&
		disk=$(compgen -G "${name%/*}/device/target*/*:1/block/*") &&
		disk=/dev/${disk##*/} && [[ -b $disk ]]
}

# log_in DISK ADDRESS
log_in() {
	local node=(iscsiadm --mode node --targetname "$IQN:disk$1" --portal "$2:$PORT" --interface iser)

	assert "${node[@]}" --op new
	assert "${node[@]}" --login
}

# dropped_by_tgtd N: how many logins had to be made again. tgtd ends a login when its last
# reply is acknowledged, and hangs up if the first command overtakes that. On a busy rxe
# this happens with rdma_cm too.
dropped_by_tgtd() {
	grep -c 'non-login pdu during login phase' "tgtd$1.log" || true
}

# write_passes N: overwrite diskN with new data again and again, reading each pass back,
# until "enough" exists. The file must then hold the last pass.
write_passes() {
	find_disk "$1"
	until [[ -e enough ]]; do
		head -c "${DISK_MIB}M" /dev/urandom >"written$1"
		dd if="written$1" of="$disk" bs=64k oflag=direct status=none || return
		dd if="$disk" bs=64k iflag=direct status=none | cmp - "written$1" || return
		echo verified
	done
	cmp "written$1" "disk$1"
}

# catch_in_a_write N DISK: leaves tgtdN stopped if it succeeds
catch_in_a_write() {
	local writes

	find_disk "$2"
	kill -STOP "${pid[tgtd$1]}"
	read -r _ writes <"/sys/block/${disk##*/}/inflight"
	((writes)) && return
	kill -CONT "${pid[tgtd$1]}"
	return 1
}

has_verified() {
	! has_ended "writer$1" || fail "the I/O to disk$1 has failed"
	has_line "writer$1.log" ^verified "$2"
}

# wait_for_another_pass DISK...
wait_for_another_pass() {
	local n

	for n; do
		wait_for has_verified "$n" $(($(wc -l <"writer$n.log") + 1))
	done
}

login_is_parked() {
	cmfilter list --port "$PORT" --json | jq -e 'any(.services[].members[]; .parked > 0)' >/dev/null
}

# Under this holder every tgtd starts paused, also after a crash.
hold_paused() {
	spawn holder cmfilter hold --port "$PORT" --addr 0.0.0.0/0 --for "${TAP_WAIT}s" --paused
	wait_for_line holder.log ^holding
}

# Unpaused, tgtd would answer "target not found". That ends a first login for good, and
# makes a session that is recovering try again.
serve_parked_login() {
	start_tgtd 1
	assert login_is_parked
	configure_tgtd 1 1
	assert cmfilter resume --port "$PORT"
}

test_tgtd_restarts_under_io() {
	local dropped=0

	set_up_iser
	hold_paused
	spawn login log_in 1 "$VM_ADDR"
	wait_for login_is_parked
	serve_parked_login
	finish login
	wait_for find_disk 1
	spawn writer1 write_passes 1

	for _ in 1 2; do
		wait_for_another_pass 1
		wait_for catch_in_a_write 1 1
		stop tgtd1 KILL
		dropped=$((dropped + $(dropped_by_tgtd 1)))
		wait_for login_is_parked
		serve_parked_login
	done

	wait_for_another_pass 1
	touch enough
	finish writer1
	refute has_line iscsid.log 'login rejected'
	assert_taken $((3 + dropped + $(dropped_by_tgtd 1)))
}

test_tgtd_twice_on_one_port() {
	local addresses=([1]="$VM_ADDR" [2]="$VM_ADDR2") n

	set_up_iser
	for n in 1 2; do
		start_tgtd "$n" --addr "${addresses[n]}"
		configure_tgtd "$n" "$n"
	done
	for n in 1 2; do
		log_in "$n" "${addresses[n]}"
		wait_for find_disk "$n"
		head -c "${DISK_MIB}M" /dev/urandom >"written$n"
		assert dd if="written$n" of="$disk" bs=64k oflag=direct status=none
	done
	for n in 1 2; do
		assert has_taken "tgtd$n" $((1 + $(dropped_by_tgtd "$n")))
		assert cmp "written$n" "disk$n"
	done
}

# has_taken_itself NAME COUNT: has_taken counts for all the sharers together
has_taken_itself() {
	cmfilter list --port "$PORT" --json | jq -e --argjson pid "${pid[$1]}" --argjson count "$2" \
		'any(.services[].members[]; .pid == $pid and .own_taken == $count)' >/dev/null
}

# start_sharer N: tgtdN, with all three disks
start_sharer() {
	local n

	start_tgtd "$1" --share "${SERVER_OPTIONS[@]}"
	for n in 1 2 3; do
		configure_tgtd "$1" "$n"
	done
	assert cmfilter resume --port "$PORT"
}

# serves N DISKS: tgtdN has a session for each of these disks, as in "1 2", and no other
serves() {
	[[ $(tgtadm --control-port "$1" --lld iser --mode target --op show |
		awk '/^Target/ { disk = $2 + 0 } /I_T nexus:/ { print disk }' | xargs) == "$2" ]]
}

# An initiator's source address is the portal's here, so there are two clients. The first
# has two sessions.
test_tgtd_roll_one_and_kill_one() {
	local first=1 second

	set_up_iser
	hold_paused
	start_sharer 1
	start_sharer 2
	log_in 1 "$VM_ADDR"
	log_in 2 "$VM_ADDR"
	log_in 3 "$VM_ADDR2"
	wait_for find_disk 1
	wait_for find_disk 3
	serves 1 "1 2" || first=2
	second=$((3 - first))
	assert serves "$first" "1 2"
	assert serves "$second" 3
	spawn writer1 write_passes 1
	spawn writer3 write_passes 3
	wait_for_another_pass 1 3

	# The roll. An initiator never leaves by itself, so the drain times out and names it.
	start_sharer 3
	assert_status 1 cmfilter drain --port "$PORT" --pid "${pid[tgtd$first]}" --timeout 1s
	assert_contains "$stdout$stderr" "$VM_ADDR"
	assert serves "$first" "1 2"
	wait_for catch_in_a_write "$first" 1
	stop "tgtd$first" KILL
	wait_for serves 3 "1 2"
	wait_for_another_pass 1 3
	assert has_taken_itself "tgtd$second" $((1 + $(dropped_by_tgtd "$second")))

	wait_for catch_in_a_write "$second" 3
	stop "tgtd$second" KILL
	wait_for serves 3 "1 2 3"
	wait_for_another_pass 1 3
	assert has_taken_itself tgtd3 $((3 + $(dropped_by_tgtd 3)))

	touch enough
	finish writer1
	finish writer3
	refute has_line iscsid.log 'login rejected'
}
