#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Two guests on a link that loses, copies, delays and reorders. The faults are made at
# the receiver, because rxe takes a failed send for a broken queue pair.
#
# A long run sets CMF_CONNECTIONS, CMF_SEED (for the plans; netem has its own dice) and
# CMF_KEEP_MRA=1. The quick one also loses every "please wait" message, each of which
# would stretch a connection's retries from 5 to 66 seconds.
#
# vm: pair timeout=600
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

: "${CMF_CONNECTIONS:=42}" "${CMF_SEED:=1}" "${CMF_KEEP_MRA:=}"
STAYING=8
# The attribute of a CM message follows IP, UDP, two transport headers and 16 bytes.
MRA_MATCH="match u16 0x0011 0xffff at 64"

setup() {
	ulimit -n $((CMF_CONNECTIONS + 1024))
	tc qdisc add dev "$VM_NETDEV" ingress
}

teardown() {
	tc qdisc del dev "$VM_NETDEV" ingress
	[[ ! -e /sys/class/net/damage ]] || ip link delete damage
}

# on_arrival PRIORITY MATCH ACTION
on_arrival() {
	tc -batch - <<<"filter add dev $VM_NETDEV ingress protocol ip prio $1 u32 $2 action $3"
}

damage_link() {
	modprobe ifb numifbs=0
	ip link add damage up type ifb
	tc qdisc add dev damage root netem limit 100000 loss 20% duplicate 20% \
		delay 100ms 100ms reorder 20%
	[[ $CMF_KEEP_MRA ]] || on_arrival 1 "$MRA_MATCH" drop
	on_arrival 2 "match u32 0 0" "mirred egress redirect dev damage"
}

cut_link() {
	on_arrival 1 "match ip protocol 17 0xff" drop
}

mend_link() {
	tc filter del dev "$VM_NETDEV" ingress
}

# dropped_by DEVICE: the packets that the last of its qdiscs has dropped
dropped_by() {
	[[ $(tc -s qdisc show dev "$1") =~ .*dropped\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

has_dropped() {
	(($(dropped_by "$1") >= $2))
}

# serve NAME PORT
serve() {
	spawn "$1" planned_peer serve "$2"
	wait_for_line "$1.log" listening
}

# Each guest gets both ends of some connections, on PORT.
start_staying() {
	serve staying_server "$1"
	vm_barrier serving
	spawn staying_client planned_peer connect "$1" "$VM_PEER_ADDR" "$STAYING" stay
}

wait_until_staying() {
	wait_for_line staying_server.log ^established "$STAYING"
	wait_for_line staying_client.log ^established "$STAYING"
	vm_barrier established
}

kill_staying() {
	stop staying_server KILL
	stop staying_client KILL
}

expect_staying_disconnected() {
	wait_for_line staying_server.log '^ended .* disconnected$' "$STAYING"
	wait_for_line staying_client.log '^ended .* disconnected$' "$STAYING"
}

has_ended_all() {
	(($(grep -c ^ended "$1") >= CMF_CONNECTIONS))
}

compare_with_peer() {
	local ours=$VM_RESULTS/client-outcomes.$VM_INDEX

	grep ^ended client.log | sort >"$ours"
	vm_barrier reported
	assert_eq "$(grep ^taken server.log | sort | uniq --repeated)" ""
	assert diff "$VM_RESULTS/client-outcomes.$((1 - VM_INDEX))" <(grep ^ended server.log | sort)
	refute grep unplanned "$ours"
}

test_both_ends_agree_and_nothing_is_delivered_twice() {
	local copies=/sys/class/infiniband/rxe0/ports/1/cm_rx_duplicates/req
	local TAP_WAIT=$((CMF_KEEP_MRA ? 1200 : 200))

	damage_link
	serve server 7000
	start_staying 7001
	spawn client planned_peer connect 7000 "$VM_PEER_ADDR" "$CMF_CONNECTIONS" \
		$((CMF_SEED + VM_INDEX))

	wait_until_staying
	if ((VM_INDEX == 0)); then
		kill_staying
	else
		expect_staying_disconnected
	fi

	finish client
	wait_for has_ended_all server.log
	vm_barrier finished
	compare_with_peer
	assert has_dropped damage 1
	note "seed $CMF_SEED: $CMF_CONNECTIONS connections each way; here $(dropped_by damage)" \
		"packets were lost and ib_cm saw $(<"$copies") requests again"
}

# The first guest's processes die while the second hears nothing.
kill_unheard() {
	start_staying "$1"
	wait_until_staying
	((VM_INDEX == 0)) || cut_link
	vm_barrier cut
	if ((VM_INDEX == 0)); then
		kill_staying
	else
		wait_for has_dropped "$VM_NETDEV" $((2 * STAYING))
	fi
	vm_barrier killed
}

test_a_killed_process_is_missed_once_the_link_is_back() {
	kill_unheard 7002
	if ((VM_INDEX == 1)); then
		refute has_line staying_client.log ^ended
		mend_link
		expect_staying_disconnected
	fi
	vm_barrier heard
}

# Each guest has one end of each kind.
test_a_killed_rank_of_a_job_is_missed_too() {
	spawn server cmfilter run --job 1 -- cm_trace stay_as_server 0.0.0.0 7004
	spawn client cmfilter run --job 1 -- cm_trace stay_as_client "$VM_PEER_ADDR" 7004
	wait_for_line server.log ^waiting
	wait_for_line client.log ^waiting
	vm_barrier established
	((VM_INDEX == 0)) || cut_link
	vm_barrier cut
	if ((VM_INDEX == 0)); then
		stop server KILL
		stop client KILL
	else
		wait_for has_dropped "$VM_NETDEV" 2
		refute has_ended server
		mend_link
		finish server
		finish client
	fi
	vm_barrier heard
}

# The disconnects would be repeated for 74 seconds. They must stop long before that.
test_unanswered_disconnects_do_not_hold_the_module() {
	kill_unheard 7003
	if ((VM_INDEX == 0)); then
		spawn unload rmmod ib_cm_filter
		TAP_WAIT=40 finish unload
		modprobe ib_cm_filter
	fi
	vm_barrier unloaded
}

tap_main
