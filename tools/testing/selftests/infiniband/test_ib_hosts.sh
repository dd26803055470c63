#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Every kind of service among three hosts, in three partitions.
# vm: fabric=ib timeout=900
# shellcheck source=tools/testing/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"
# shellcheck source=tools/testing/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

# All are full members of partition 1. Of partition 2, only host a is.
# Each keeps them at other indexes, so that a wrong index shows.
add_partitions() {
	local hosts=(a b c) number

	control vib0/1/pkeys 0xffff,0x8001,0x8002
	control b/1/pkeys 0xffff,0x0002,0,0x8001
	control c/1/pkeys 0xffff,0,0x8001,0,0x0002
	for number in 1 2 3; do
		on "${hosts[number - 1]}" subnet partition ib0 8001 "10.1.0.$number/24" "fd01::$number/64"
		on "${hosts[number - 1]}" subnet partition ib0 8002 "10.2.0.$number/24" "fd02::$number/64"
	done
}

# serves_everywhere HOST NUMBER CLIENT OPTION...: at each of that host's addresses
serves_everywhere() {
	local address

	start_on "$1" server listen "${@:4}" --match 0:str=db --reply server
	for address in {192.0.2.,2001:db8::,10.1.0.,fd01::,10.2.0.,fd02::}"$2"; do
		answers server "$3" "$address" "${@:4}" --data 0:str=db
	done
	is_rejected "$3" "10.2.0.$2" "${@:4}" --data 0:str=other
}

test_a_port_serves_a_limited_client() {
	serves_everywhere a 1 b --port "$PORT"
	assert has_line server.log "peer=10.2.0.2:[0-9]+ local=10.2.0.1:$PORT device=vib0"
}

test_a_job_on_a_limited_member_serves_a_full_one() {
	serves_everywhere b 2 a --job 7
	assert has_line server.log "peer=gid:fe80::256:4942:0:1 .*device=b"
}

test_datagrams_reach_a_limited_member() {
	serves_everywhere c 3 a --port "$PORT" --udp
}

test_stock_clients_and_servers_do_the_same() {
	rping_server b :: 7000
	start_on b ours listen --port "$PORT"
	for address in 10.1.0.2 fd02::2; do
		assert_status 0 rping_client a "$address" 7000
		assert_status 0 stock_client "$address" "$PORT" --message hello
	done
}

test_two_limited_members_have_no_path() {
	local hardware

	# They cannot hear each other's ARP either.
	hardware=$(on c cat /sys/class/net/ib0.8002/address)
	on b ip neighbour replace 10.2.0.3 lladdr "$hardware" dev ib0.8002
	rping_server c 0.0.0.0 7000
	start_on c server listen --job 7 --reply server

	run rping_client b 10.2.0.3 7000
	assert_contains "$stderr" RDMA_CM_EVENT_ROUTE_ERROR
	assert_status 1 on b cmfilter connect 10.2.0.3 --job 7 --timeout 2
	refute has_line server.log ^request
	answers server b 10.1.0.3 --job 7
}

test_each_host_has_its_own_services() {
	local host

	for host in a b; do
		start_on "$host" "$host" listen --job 7 --reply "$host"
	done
	answers a c "$VM_ADDR" --job 7
	answers b c 192.0.2.2 --job 7
	is_rejected a 192.0.2.3 --job 7
}

test_a_link_local_address_names_its_partition() {
	start server listen --port "$PORT" --addr fe80::%ib0.8001/64 --reply server
	answers server b fe80::256:4942:0:1%ib0.8001 --port "$PORT"
	is_rejected b fe80::256:4942:0:1%ib0 --port "$PORT"
}

has_waiting() {
	[[ $(on b cmfilter list) == *"waiting=$1 "* ]]
}

test_a_holder_keeps_requests_for_a_late_listener() {
	start_on b holder hold --port "$PORT"
	spawn ours cmfilter connect fd02::2 --port "$PORT" --message hello
	spawn_on c stock stock_client 10.1.0.2 "$PORT" --message hello
	wait_for has_waiting 2
	start_on b server listen --port "$PORT"
	finish ours
	finish stock
}

has_listeners() {
	[[ $(on b cmfilter list | grep -c ' listener ') == "$1" ]]
}

test_unmodified_servers_share_a_port() {
	local tag addresses=(10.2.0.2 fd01::2)

	for tag in 0 1; do
		spawn_on b "server$tag" cmfilter run --port "$PORT" --match "52:be32=1$tag" -- \
			rping -s -a "${addresses[tag]}" -p "$PORT" -C 2 -v
	done
	wait_for has_listeners 2
	for tag in 1 0; do
		assert_status 0 cmfilter run --port "$PORT" --data "52:be32=1$tag" -- \
			timeout 60 rping -c -a "${addresses[tag]}" -p "$PORT" -C 2 -V
		wait_for has_ended "server$tag"
		assert has_line "server$tag.log" "rdma-ping-1"
	done
}

# run_job NUMBER ADDRESS-PREFIX: a rank on each host, and a second on the last
run_job() {
	local hosts=(a b c c) rank

	for rank in 3 1 0 2; do
		SLURM_JOB_ID=$1 SLURM_STEP_ID=0 SLURM_PROCID=$rank SLURM_NTASKS=4 \
			spawn_on "${hosts[rank]}" "$1.$rank" "$JOB" --hosts "${2}1,${2}2,${2}3,${2}3"
	done
	finish_job "$1" 4
}

test_the_job_example_runs_over_ipv4() {
	run_job 830 192.0.2.
}

test_the_job_example_runs_in_a_partition_over_ipv6() {
	run_job 831 fd01::
}

subnet_main add_host_b add_host_c add_partitions
