# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Cases of frameworks.sh: tgtd serves the kernel's iSER initiator.

# shellcheck source=tools/selftests/support/run.sh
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

# configure_tgtd N: it serves the file diskN
configure_tgtd() {
	local tgtadm=(tgtadm --control-port "$1" --lld iser --tid 1)

	truncate --size "${DISK_MIB}M" "disk$1"
	assert "${tgtadm[@]}" --mode target --op new --targetname "$IQN:disk$1"
	assert "${tgtadm[@]}" --mode logicalunit --op new --lun 1 --backing-store "$PWD/disk$1"
	assert "${tgtadm[@]}" --mode target --op bind --initiator-address ALL
	# Over iSER, unlike TCP, tgtd wants both the address and the name to be allowed.
	assert "${tgtadm[@]}" --mode target --op bind --initiator-name "$IQN:initiator"
}

# find_disk N: set $disk to the device of tgtdN's target
find_disk() {
	local name

	name=$(grep -lxF "$IQN:disk$1" /sys/class/iscsi_session/*/targetname) &&
		disk=$(compgen -G "${name%/*}/device/target*/*:1/block/*") &&
		disk=/dev/${disk##*/} && [[ -b $disk ]]
}

# log_in N ADDRESS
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

# Overwrite the disk with new data again and again, reading each pass back, until "enough"
# exists. The last pass stays in "written".
write_passes() {
	until [[ -e enough ]]; do
		head -c "${DISK_MIB}M" /dev/urandom >written
		dd if=written of="$disk" bs=64k oflag=direct status=none || return
		dd if="$disk" bs=64k iflag=direct status=none | cmp - written || return
		echo verified
	done
}

# Leaves tgtd1 stopped if it succeeds.
catch_in_a_write() {
	local writes

	kill -STOP "${pid[tgtd1]}"
	read -r _ writes <"/sys/block/${disk##*/}/inflight"
	((writes)) && return
	kill -CONT "${pid[tgtd1]}"
	return 1
}

has_verified() {
	! has_ended writer || fail "the I/O has failed"
	has_line writer.log ^verified "$1"
}

wait_for_another_pass() {
	wait_for has_verified $(($(wc -l <writer.log) + 1))
}

login_is_parked() {
	cmfilter list --port "$PORT" --json | jq -e 'any(.services[].members[]; .parked > 0)' >/dev/null
}

# Unpaused, tgtd would answer "target not found". That ends a first login for good, and
# makes a session that is recovering try again.
serve_parked_login() {
	start_tgtd 1
	assert login_is_parked
	configure_tgtd 1
	assert cmfilter resume --port "$PORT"
}

test_tgtd_restarts_under_io() {
	local dropped=0

	set_up_iser
	spawn holder cmfilter hold --port "$PORT" --addr 0.0.0.0/0 --for "${TAP_WAIT}s" --paused
	wait_for_line holder.log ^holding
	spawn login log_in 1 "$VM_ADDR"
	wait_for login_is_parked
	serve_parked_login
	finish login
	wait_for find_disk 1
	spawn writer write_passes

	for _ in 1 2; do
		wait_for_another_pass
		wait_for catch_in_a_write
		stop tgtd1 KILL
		dropped=$((dropped + $(dropped_by_tgtd 1)))
		wait_for login_is_parked
		assert cmfilter pause --port "$PORT"
		serve_parked_login
	done

	wait_for_another_pass
	touch enough
	finish writer
	assert cmp written disk1
	refute has_line iscsid.log 'login rejected'
	assert_taken $((3 + dropped + $(dropped_by_tgtd 1)))
}

test_tgtd_twice_on_one_port() {
	local addresses=([1]="$VM_ADDR" [2]="$VM_ADDR2") n

	set_up_iser
	for n in 1 2; do
		start_tgtd "$n" --addr "${addresses[n]}"
		configure_tgtd "$n"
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
