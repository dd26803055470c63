#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The guest's part of "make test-podman": a real runtime, with the CDI file and a few devices.
# shellcheck source=tools/testing/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"

TAP_WAIT=300
POD=10.7.1.1
CDI=(--device cmfilter/device=all)
# The nodes that an RDMA plugin of Kubernetes passes in. The guest's /usr stands for an image.
PODMAN=(podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none run --rm
	--device /dev/infiniband/rdma_cm --device /dev/infiniband/uverbs0 --ulimit memlock=-1
	--volume /usr:/usr:ro --volume /etc/libibverbs.d:/etc/libibverbs.d:ro
	--volume "$CMF_BUILD:/opt:ro" --env PATH=/opt/bin:/usr/bin)
IMAGE=(--rootfs /tmp/image)

pings() {
	assert_status 0 "$@" -c -p "$PORT" -C 1 -v
	assert_contains "$stdout" 'ping data'
}

test_without_the_device_the_message_names_it() {
	fails 1 '/dev/infiniband/cm_filter is missing' \
		"${PODMAN[@]}" --network host "${IMAGE[@]}" cmfilter list
	run "${PODMAN[@]}" --network host "${IMAGE[@]}" cmfilter run --port "$PORT" -- rping -s -p "$PORT"
	assert_contains "$stderr" '/dev/infiniband/cm_filter is missing'
}

test_a_container_shares_a_port_with_the_host() {
	listener host --match 0:str=host
	spawn server "${PODMAN[@]}" "${CDI[@]}" --network host "${IMAGE[@]}" \
		cmfilter run --port "$PORT" --match 0:u8=0 -- rping -s -p "$PORT"
	wait_for is_listed rping
	reaches host --data 0:str=host
	pings rping -a "$VM_ADDR"
	finish server
}

rank_listens() {
	[[ $(on pod cmfilter list --job 7 2>&1) == *rping* ]]
}

test_a_pod_runs_a_rank_and_cannot_take_a_port() {
	local pod=("${PODMAN[@]}" "${CDI[@]}" --network ns:/run/netns/pod "${IMAGE[@]}")

	ip netns add pod
	ip link add link "$VM_NETDEV" name net0 type ipoib
	ip link set net0 netns pod
	on pod subnet up net0 "$POD/24"
	ip address add 10.7.1.2/24 dev "$VM_NETDEV"
	fails 1 trust_containers "${pod[@]}" cmfilter listen --port "$PORT"

	spawn server "${pod[@]}" cmfilter run --job 7 -- rping -s -p "$PORT"
	wait_for rank_listens
	pings cmfilter run --job 7 -- rping -a "$POD"
	finish server
}

install -D -m 644 -t /etc/cdi "$CMF_SRC/tools/packaging/cmfilter.yaml"
mkdir -p /tmp/image/etc
ln -s usr/{bin,lib,lib64} /tmp/image
tap_main
