#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Under a real subnet manager, which assigns the LIDs, partitions and service levels.
# vm: fabric=ib timeout=900
# shellcheck source=tools/testing/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"

OPENSM=/tmp/opensm
HOST_A=0x0256494200000001

configure_opensm() {
	mkdir -p "$OPENSM"
	cat >"$OPENSM/partitions" <<-END
		Default=0x7fff, ipoib : ALL=full;
		Storage=0x0002, ipoib : ALL=limited, $HOST_A=full;
	END
	# Job 5, and port 7471
	cat >"$OPENSM/qos" <<-END
		qos-levels
		qos-level
		name: DEFAULT
		sl: 0
		end-qos-level
		qos-level
		name: Urgent
		sl: 5
		end-qos-level
		end-qos-levels
		qos-match-rules
		qos-match-rule
		qos-class: 104
		qos-level-name: Urgent
		end-qos-match-rule
		end-qos-match-rules
		qos-ulps
		any, service-id 0x1002434d00000005 : 3
		any, service-id 0x0000000001061d2f : 2
		end-qos-ulps
	END
}

# In a session of its own, so that it outlives a case.
start_opensm() {
	OSM_CACHE_DIR=$OPENSM OSM_TMP_DIR=$OPENSM setsid --fork opensm --guid "$HOST_A" \
		--log_file "$OPENSM/log" --timeout 5000 \
		--Pconfig "$OPENSM/partitions" --qos --qos_policy_file "$OPENSM/qos" \
		&>"$OPENSM/output"
}

opensm_has_ended() {
	! pgrep --exact --runstates R,S,D opensm
}

bring_up() {
	modprobe ib_umad
	vm_device_del
	control self_managed 0
	subnet plug vib0 ib0
	subnet host b
	subnet host c
	[[ $(rdma link show vib0/1) == *" lid 0 "*"state INIT"* ]]

	configure_opensm
	start_opensm
	subnet up ib0 "$VM_ADDR/24" "$VM_ADDR6/64"
	on b subnet up ib0 192.0.2.2/24 2001:db8::2/64
	subnet partition ib0 8002 10.2.0.1/24
	on b subnet partition ib0 8002 10.2.0.2/24
	on c subnet partition ib0 8002
	on c subnet up ib0 192.0.2.3/24
	on c subnet up ib0.8002 10.2.0.3/24
}

test_its_partitions_decide_who_connects() {
	assert_contains "$(on b cat /sys/class/infiniband/b/ports/1/pkeys/1)" 0x0002
	rping_server b 0.0.0.0 7000
	start_on b job listen --job 7 --reply job
	start_on b datagram listen --port "$PORT" --udp --reply datagram
	assert_status 0 rping_client a 10.2.0.2 7000
	answers job a 10.2.0.2 --job 7
	answers datagram a 10.2.0.2 --port "$PORT" --udp

	on c ip neighbour replace 10.2.0.2 dev ib0.8002 \
		lladdr "$(on b cat /sys/class/net/ib0.8002/address)"
	run rping_client c 10.2.0.2 7000
	assert_contains "$stderr" RDMA_CM_EVENT_ROUTE_ERROR
	assert_status 1 on c cmfilter connect 10.2.0.2 --job 7 --timeout 2
	refute has_line job.log ^request 2
	answers job c 192.0.2.2 --job 7
}

# travels_at LEVEL ADDRESS OPTION...
travels_at() {
	control last_service_level 15
	answers server b "${@:2}"
	assert_eq "$(control last_service_level)" "$1"
}

test_a_rule_gives_a_job_its_service_level() {
	start favoured listen --job 5 --reply server
	start other listen --job 6 --reply server
	travels_at 3 "$VM_ADDR" --job 5
	travels_at 3 "$VM_ADDR6" --job 5
	travels_at 0 "$VM_ADDR" --job 6
	travels_at 5 "$VM_ADDR" --job 6 --tos 104
}

test_a_port_gets_the_level_that_rdma_cm_gets() {
	listener server
	assert_status 0 on b stock_client "$VM_ADDR" "$PORT" --message hello
	assert_eq "$(control last_service_level)" 2
	travels_at 2 "$VM_ADDR" --port "$PORT"
}

has_asked() {
	(($(control path_queries) >= $1))
}

test_connections_and_requests_outlast_its_restart() {
	listener server
	start job listen --job 5 --reply job
	spawn_on b steady stock_client "$VM_ADDR" "$PORT" --message hello --wait
	wait_for_line steady.log '^echo: hello'
	on b ip neighbour replace "$VM_ADDR" dev ib0 lladdr "$(</sys/class/net/ib0/address)"

	pkill -KILL --exact opensm
	wait_for opensm_has_ended
	control path_queries 0
	# No path is kept for this type of service.
	spawn_on b client cmfilter connect "$VM_ADDR" --job 5 --tos 8 --message hello --timeout 120
	wait_for has_asked 2
	refute has_ended client

	start_opensm
	finish client
	assert_eq "$(control last_service_level)" 3
	refute has_ended steady
	assert_status 0 on b stock_client "$VM_ADDR" "$PORT" --message hello
}

subnet_main bring_up
