#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Network namespaces with an interface on one of the host's devices: a macvlan, or IPoIB's child.
# vm: timeout=600
# shellcheck source=tools/testing/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"

RED=10.7.1.1
BLUE=10.7.2.1
SECOND=10.7.9.1
STAND_INS=77
TRUST=/sys/module/ib_cm_filter/parameters/trust_containers

set_mode() {
	rdma system set netns "$1" 2>/dev/null
}

teardown() {
	kill -KILL "${pid[@]}" 2>/dev/null
	wait 2>/dev/null
	# An IPoIB child would return to the host, and put it in that partition.
	ip -all netns exec sh -c 'ip link delete net0; ip link delete late' &>/dev/null
	ip -all netns delete
	ip link delete group "$STAND_INS" 2>/dev/null
	[[ ! -e /sys/class/infiniband/second ]] || rdma link delete second
	[[ ! -e /sys/class/net/second0 ]] || ip link delete second0
	[[ ! -d /sys/module/g_ether ]] || modprobe -r g_ether dummy_hcd
	echo N >"$TRUST"
	[[ ! -v exclusive ]] || wait_for set_mode shared
}

# Its own user namespace owns it, as in a rootless container.
add_rootless_namespace() {
	spawn "root_of_$1" unshare --map-root-user --net sh -c 'echo ready && exec sleep infinity'
	wait_for_line "root_of_$1.log" ^ready
	ip netns attach "$1" "${pid[root_of_$1]}"
}

# add_interface NAMESPACE PARENT PARTITION: it is called net0, and has no address yet
add_interface() {
	[[ -e /run/netns/$1 ]] || ip netns add "$1"
	if [[ $VM_FABRIC == ib ]]; then
		control "$VM_DEVICE/1/pkeys" 0xffff,0x8001,0x8002
		ip link add link "$2" name "$1" type ipoib pkey "$3"
	else
		ip link add link "$2" name "$1" type macvlan mode bridge
	fi
	ip link set "$1" netns "$1" name net0
}

has_gid() {
	[[ $(on "$1" ibv_devinfo -v) == *"::ffff:$2,"* ]]
}

add_address() {
	local index

	if [[ $VM_FABRIC == ib ]]; then
		on "$1" subnet up net0 "$2/24"
	else
		ip -n "$1" -batch - <<<$'link set lo up\nlink set net0 up\n'"address add $2/24 dev net0"
		# rxe looks for every route in the initial namespace, by the interface's index.
		index=$(on "$1" cat /sys/class/net/net0/ifindex)
		ip link add "for-$1" index "$index" group "$STAND_INS" up type dummy
		ip route add local "$2" dev "for-$1"
		wait_for has_gid "$1" "$2"
	fi
}

# container NAME ADDRESS PARTITION [PARENT]
container() {
	add_interface "$1" "${4:-$VM_NETDEV}" "$3"
	add_address "$1" "$2"
}

# The host has no address on it, not even a link-local one.
add_second_device() {
	if [[ $VM_FABRIC == ib ]]; then
		subnet plug second second0
	else
		ip link add second0 type dummy
		rdma link add second type rxe netdev second0
	fi
	ip link set second0 addrgenmode none
	ip link set second0 up
}

# listens_on NAMESPACE DEVICES
listens_on() {
	[[ $(on "$1" cmfilter list --port "$PORT" --json |
		jq -r '[.services[0].devices[] | select(.error == null).name] | join(" ")') == "$2" ]]
}

shows_error() {
	[[ $(on "$1" cmfilter list) == *error=* ]]
}

test_each_namespace_has_the_port_and_the_job() {
	local name service

	container red "$RED" 0x8001
	container blue "$BLUE" 0x8002
	for service in "--port=$PORT" --job=7; do
		for name in a red blue; do
			start_on "$name" "$name$service" listen "$service" --reply "$name"
		done
		answers red red "$RED" "$service"
		answers blue blue "$BLUE" "$service"
		answers a a "$VM_ADDR" "$service"

		stop "a$service"
		stop "red$service"
		is_rejected a "$VM_ADDR" "$service"
		is_rejected red "$RED" "$service"
		answers blue blue "$BLUE" "$service"
	done
	assert_json "$(on blue cmfilter list --json)" '[.[0].services[].arrived] == [2, 2]'
}

test_nothing_of_one_is_seen_in_another() {
	local name

	container red "$RED" 0x8001
	container blue "$BLUE" 0x8002
	for name in a red blue; do
		spawn_on "$name" "monitor_$name" cmfilter monitor
		wait_for_line "monitor_$name.log" ^monitoring
	done
	listener host
	echo Y >"$TRUST"
	spawn_on blue blue "${AS_NOBODY[@]}" cmfilter listen --port "$PORT"
	await_ready blue
	start_on red red hold --port "$PORT" --match 0:str=secret

	is_rejected red "$RED" --port "$PORT" --data 0:str=wrong
	spawn_on red client cmfilter connect "$RED" --port "$PORT" --data 0:str=secret
	wait_for_line monitor_red.log '^arrived .* data=736563726574$'
	assert_contains "$(on red cmfilter connections)" requesting
	assert_json "$(on red cmfilter list --port "$PORT" --json)" \
		'.[0].services[0] | .owner == "root" and .refusals[0].data == "77726f6e67"'

	for name in a blue; do
		assert_json "$(on "$name" cmfilter list --port "$PORT" --json)" \
			'.[0].services[0] | .arrived == 0 and .refusals == [] and .filters == 1'
		assert_json "$(on "$name" cmfilter metrics --json)" '.[0] | .services == 1 and .waiting == 0'
		assert_eq "$(on "$name" cmfilter connections)" ""
		refute grep -E 'secret|^arrived|^refused' "monitor_$name.log"
	done
	assert_json "$(on blue cmfilter metrics --json)" '.[0].arrived == 0'
	assert_contains "$(on blue cmfilter list)" owner=nobody
}

test_a_holder_starts_an_unmodified_server() {
	container red "$RED" 0x8001
	start_on red holder hold --port "$PORT" --addr "$RED" --on-demand -- \
		cmfilter run --port "$PORT" -- rping -s -a "$RED" -p "$PORT"
	assert_status 0 rping_client red "$RED" "$PORT"
}

test_a_datagram_request_finds_its_namespace() {
	container red "$RED" 0x8001
	listener host --udp
	start_on red red listen --port "$PORT" --udp --reply red
	answers red red "$RED" --port "$PORT" --udp
	answers host a "$VM_ADDR" --port "$PORT" --udp
}

test_a_service_follows_its_namespaces_addresses() {
	add_interface red "$VM_NETDEV" 0x8001
	start_on red red listen --port "$PORT" --addr "$RED" --reply red
	assert has_line red.log "no RDMA device has an address"
	assert listens_on red ""

	add_address red "$RED"
	wait_for listens_on red "$VM_DEVICE"
	answers red red "$RED" --port "$PORT"

	ip -n red address delete "$RED/24" dev net0
	wait_for listens_on red ""
	rping_server a "$VM_ADDR" "$PORT"
	assert_status 0 rping_client a "$VM_ADDR" "$PORT"
}

test_an_interface_in_a_vrf_counts() {
	modprobe -q vrf || skip "this kernel has no VRF"
	add_interface red "$VM_NETDEV" 0x8001
	ip -n red -batch - <<<$'link add vrf0 up type vrf table 10\nlink set net0 master vrf0'
	add_address red "$RED"
	start_on red holder hold --port "$PORT" --addr "$RED"
	assert listens_on red "$VM_DEVICE"
}

# address_on_master_counts KIND [OPTION...]
address_on_master_counts() {
	[[ $VM_FABRIC == ib ]] || skip "on RoCE the kernel's GID table names the interface"
	add_interface red "$VM_NETDEV" 0x8001
	ip -n red link add both type "$@"
	ip -n red link set net0 master both
	ip -n red address add "$RED/24" dev both
	start_on red holder hold --port "$PORT" --addr "$RED"
	assert listens_on red "$VM_DEVICE"
}

test_a_bonds_address_counts() {
	modprobe -q bonding max_bonds=0 || skip "this kernel has no bonding"
	address_on_master_counts bond mode active-backup
}

test_a_teams_address_counts() {
	modprobe -q team || skip "this kernel has no team"
	address_on_master_counts team
}

test_a_tun_device_does_not_pass_for_ipoib() {
	modprobe -q tun || skip "this kernel has no tun"
	ip netns add red
	ip -n red tuntap add fake mode tun
	assert on red python3 -S - <<-'END'
		import fcntl, os, struct
		TUNSETIFF, TUNSETLINK, TUN_NO_PI, ARPHRD_INFINIBAND = 0x400454CA, 0x400454CD, 0x1001, 32
		tun = os.open("/dev/net/tun", os.O_RDWR)
		fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"fake", TUN_NO_PI))
		fcntl.ioctl(tun, TUNSETLINK, ARPHRD_INFINIBAND)
	END
	assert_contains "$(ip -n red link show fake)" link/infiniband
	fails 1 "no RDMA device serves it" on red cmfilter hold --port "$PORT" -- true
}

test_the_host_leaves_alone_a_device_that_it_cannot_use() {
	add_second_device
	container red "$RED" 0xffff second0
	start holder hold --port "$PORT"
	assert listens_on a "$VM_DEVICE"
	rping_server red "$RED" "$PORT"
	assert_status 0 rping_client red "$RED" "$PORT"
}

test_filters_decide_on_devices_too() {
	add_second_device
	ip address add "$SECOND/24" dev second0
	container red "$RED" 0xffff second0
	listener by_device --dev "$VM_DEVICE"
	listener by_address --dev "$VM_DEVICE" --addr "$VM_ADDR2"
	start holder hold --port "$PORT" --match 0:u8=1 --addr "$VM_ADDR"
	assert listens_on a "$VM_DEVICE"

	listener anywhere --match 0:u8=2
	assert listens_on a "$VM_DEVICE second"
	stop anywhere
	rping_server red "$RED" "$PORT"
	assert_status 0 rping_client red "$RED" "$PORT"

	fails 1 "something outside" cmfilter listen --port "$PORT" --match 0:u8=2
	reaches by_device
}

test_beyond_16_destinations_a_service_listens_everywhere() {
	local host

	add_second_device
	ip address add "$SECOND/24" dev second0
	for host in {1..16}; do
		start "holder$host" hold --port "$PORT" --addr "192.0.2.$host"
	done
	assert listens_on a "$VM_DEVICE"
	start last hold --port "$PORT" --addr 192.0.2.17
	assert listens_on a "$VM_DEVICE second"
	stop last
	assert listens_on a "$VM_DEVICE"
}

# On InfiniBand both are in one partition, where a job's request could be for either.
test_neighbours_share_a_port_and_a_job_only_where_requests_tell_them_apart() {
	container red "$RED" 0x8001
	container blue "$BLUE" 0x8001
	start_on red red listen --port "$PORT" --reply red
	start_on blue blue listen --port "$PORT" --reply blue
	answers red red "$RED" --port "$PORT"
	answers blue blue "$BLUE" --port "$PORT"

	start_on red job listen --job 7 --reply red
	if [[ $VM_FABRIC == ib ]]; then
		fails 1 "another network namespace" on blue cmfilter hold --job 7 -- true
	else
		assert on blue cmfilter hold --job 7 -- true
	fi
	answers red red "$RED" --job 7
}

job_listens_in() {
	[[ $(on "$1" cmfilter list --job 7) == *"listening 0.0.0.0"* ]]
}

# The header of "run --job" names the address, so a wildcard listener gets only its own pod's.
test_two_pods_of_a_partition_run_ranks_of_one_job() {
	local call=(cmfilter run --job 7 --wait 0 -- cm_trace send_ab)

	[[ $VM_FABRIC == ib ]] || skip "Soft-RoCE routes only in the initial namespace"
	container red "$RED" 0x8001
	container blue "$BLUE" 0x8001
	ip -n red route add default dev net0
	ip -n blue route add default dev net0
	spawn_on red red cmfilter run --job 7 -- cm_trace accept_all 0.0.0.0 7001
	wait_for job_listens_in red
	assert_status 1 on red "${call[@]}" "$BLUE" 7001
	assert_contains "$stdout" "REJECTED status=8"
	spawn_on blue blue cmfilter run --job 7 -- cm_trace accept_all 0.0.0.0 7002
	wait_for job_listens_in blue

	assert on red "${call[@]}" "$BLUE" 7002
	assert_status 1 on blue "${call[@]}" "$RED" 7002
	assert_contains "$stdout" "REJECTED status=8"

	# A listener that knows no such header must not make its pod claim everything.
	start_on blue stranger listen --job 7
	assert on blue "${call[@]}" "$RED" 7001
}

test_a_job_that_becomes_ambiguous_goes_to_neither() {
	[[ $VM_FABRIC == ib ]] || skip "on RoCE every request names an address"
	container red "$RED" 0x8001
	container blue "$BLUE" 0x8002
	start_on red red listen --job 7
	start_on blue blue listen --job 7
	ip link add link "$VM_NETDEV" name late type ipoib pkey 0x8002
	ip link set late netns red
	is_rejected blue "$BLUE" --job 7
	refute grep ^request red.log blue.log
}

test_a_rootless_container_cannot_cut_off_the_hosts_job() {
	[[ $VM_FABRIC == ib ]] || skip "on RoCE every request names an address"
	add_rootless_namespace red
	container red "$RED" 0x8001
	start_on red red listen --job 7 --reply red
	start host listen --job 7 --reply host
	answers red red "$RED" --job 7

	ip -n red link set net0 broadcast "$(<"/sys/class/net/$VM_NETDEV/broadcast")"
	answers host a "$VM_ADDR" --job 7
}

test_a_service_gets_a_device_once_a_stock_server_lets_go() {
	rping_server a "$VM_ADDR" "$PORT"
	add_interface red "$VM_NETDEV" 0x8001
	start_on red red listen --port "$PORT" --addr "$RED" --reply red
	add_address red "$RED"
	wait_for shows_error red
	stop "rping$PORT" KILL
	wait_for listens_on red "$VM_DEVICE"
	answers red red "$RED" --port "$PORT"
}

# may_hold yes|no SERVICE COMMAND...: in the container that COMMAND enters
may_hold() {
	if [[ $1 == yes ]]; then
		assert_status 0 "${@:3}" cmfilter hold "$2" -- true
	else
		fails 1 CAP_NET_ADMIN "${@:3}" cmfilter hold "$2" -- true
	fi
}

test_a_container_needs_a_capability_or_trust_to_take_an_id_from_the_host() {
	local raw=--sid=0x1000000000000048 its_root=(on red setpriv --bounding-set -net_admin)
	local rootless trusted

	container red "$RED" 0x8001
	add_rootless_namespace blue
	container blue "$BLUE" 0x8002
	rootless=(nsenter --target "${pid[root_of_blue]}" --user --net --preserve-credentials)

	for trusted in no yes; do
		may_hold "$trusted" "--port=$PORT" "${its_root[@]}"
		may_hold "$trusted" "--port=$PORT" "${rootless[@]}"
		may_hold "$trusted" --job=7 "${rootless[@]}"
		may_hold yes --job=7 on red "${AS_NOBODY[@]}"
		may_hold no "$raw" "${its_root[@]}"
		echo Y >"$TRUST"
	done
	may_hold yes "$raw" on red
	may_hold yes "$raw" setpriv --bounding-set -net_admin
}

test_a_containers_user_cannot_keep_a_port_from_the_hosts_stock_server() {
	container red "$RED" 0x8001
	spawn_on red user "${AS_NOBODY[@]}" cmfilter listen --port "$PORT"
	wait_for_line user.log '^listening|^cmfilter: '
	rping_server a "$VM_ADDR" "$PORT"
	assert_status 0 rping_client a "$VM_ADDR" "$PORT"
	finish user 1
}

# Like an adapter's, a USB gadget's interface has a parent device. This one is plugged into nothing.
# Its link-local address is the default GID, so adding it changes no GID.
test_a_rootless_containers_adapter_counts_once_it_has_its_link_local_address() {
	[[ $VM_FABRIC == roce ]] || skip "IPoIB's addresses are always followed"
	modprobe -qa dummy_hcd g_ether || skip "this kernel has no USB gadgets"
	add_rootless_namespace red
	ip link set usb0 netns red name net0 address 02:00:00:00:00:07
	ip -n red -batch - <<<$'link set net0 addrgenmode none\nlink set net0 up'
	on red rdma link add second type rxe netdev net0
	start_on red holder hold --port "$PORT"
	assert listens_on red ""
	ip -n red address add fe80::ff:fe00:7/64 dev net0 nodad
	wait_for listens_on red second
}

test_in_exclusive_mode_an_interface_is_not_enough() {
	exclusive=yes
	wait_for set_mode exclusive
	add_interface red "$VM_NETDEV" 0x8001
	ip -n red -batch - <<<$'link set net0 up\n'"address add $RED/24 dev net0"
	run on red timeout 60 rping -s -a "$RED" -p "$PORT"
	assert_contains "$stderr" "No RDMA devices"
	fails 1 "no RDMA device serves it" on red cmfilter listen --port "$PORT"
	listener host
	reaches host
}

tap_main
