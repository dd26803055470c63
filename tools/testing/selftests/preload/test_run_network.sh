#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# "cmfilter run" on VLANs and bonds, and with addresses and devices that come and go.
# vm: fabric=roce

# shellcheck source=tools/testing/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

MOVING=198.51.100.1

teardown() {
	ip -force -batch - 2>/dev/null <<<"$(printf 'link delete %s\n' v11 v12 bond0 one two)"
	wait_for has_one_device
}

has_one_device() {
	local devices=(/sys/class/infiniband/*)

	((${#devices[@]} == 1))
}

# has_gid DEVICE INTERFACE END: how the GID of an address on that interface ends
has_gid() {
	local port=/sys/class/infiniband/$1/ports/1 index gid interface

	for index in {0..15}; do
		read -r gid <"$port/gids/$index" && [[ $gid == *"$3" ]] &&
			read -r interface <"$port/gid_attrs/ndevs/$index" &&
			[[ $interface == "$2" ]] && return
	done 2>/dev/null
	return 1
}

test_link_local_address_keeps_its_scope() {
	local id

	for id in 11 12; do
		ip -batch - <<-END
			link add v$id up link $VM_NETDEV type vlan id $id
			address add fe80::77/64 dev v$id nodad
		END
		wait_for has_gid rxe0 "v$id" :0077
	done
	same_trace scopes
	assert_match "$stock" $'%v12: RDMA_CM_EVENT_REJECTED\n.*%v12 arrives'

	start server --addr fe80::77%v11 -- rdma_server -s :: -p "$PORT"
	refute rdma_client -s fe80::77%v12 -p "$PORT"
	assert rdma_client -s fe80::77%v11 -p "$PORT"
}

fail_over() {
	local next=one

	[[ $(</sys/class/net/bond0/bonding/active_slave) != one ]] || next=two
	echo "$next" >/sys/class/net/bond0/bonding/active_slave
}

test_failover_reaches_accepted_connections() {
	modprobe bonding max_bonds=0
	ip -batch - <<-END
		link add bond0 type bond mode active-backup fail_over_mac active
		link add one master bond0 type dummy
		link add two master bond0 type dummy
		link set bond0 up
		address add $MOVING/24 dev bond0
	END
	rdma link add rxe1 type rxe netdev bond0
	wait_for has_gid rxe1 bond0 c633:6401
	same_trace_across fail_over failover "$MOVING"
}

# move_address FROM TO: between interfaces whose devices have the same names
move_address() {
	ip -batch - <<-END
		address flush dev $1
		address add $MOVING/24 dev $2
	END
	wait_for has_gid "$2" "$2" c633:6401
}

move_and_return() {
	move_address one two
	touch moved
	wait_for_line "$1.log" ^done
	rm moved
	move_address two one
}

test_bound_listener_stays_on_its_device() {
	local link

	for link in one two; do
		ip link add "$link" up type dummy
		rdma link add "$link" type rxe netdev "$link"
	done
	move_address two one
	same_trace_across move_and_return moved_address "$MOVING"
	refute has_line stock.log arrives 2
}

# The guests' kernels have no iWARP driver, so sysfs only claims one.
# shellcheck disable=SC2016 # for the inner shell
test_iwarp_devices_are_not_left_out_silently() {
	echo "4: RNIC" >iwarp
	assert_status 0 unshare --mount sh -c 'mount --bind iwarp "$0/node_type" && exec "$@"' \
		"/sys/class/infiniband/$VM_DEVICE" \
		cmfilter run --port "$PORT" -- cm_trace listen_twice 0.0.0.0 "$PORT"
	assert_contains "$stderr" "no requests from iWARP"
}

test_device_is_found_again_by_its_name() {
	start server --dev rxe0 -- bash -c "vm_device_recreate && exec rdma_server -p $PORT"
	wait_for has_gid rxe0 "$VM_NETDEV" ffff:c000:0201
	assert_contains "$(cmfilter list --port "$PORT")" "--dev rxe0"
	assert rdma_client -s "$VM_ADDR" -p "$PORT"
}

tap_main
