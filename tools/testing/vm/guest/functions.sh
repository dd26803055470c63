# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Functions that every bash script in a guest inherits.

# Create the guest's RDMA device. An IPoIB interface comes and goes with its adapter.
vm_device_add() {
	if [[ $VM_FABRIC == ib ]]; then
		subnet plug "$VM_DEVICE" "$VM_NETDEV" "$VM_ADDR/24" "$VM_ADDR2/24" "$VM_ADDR6/64"
	else
		rdma link add "$VM_DEVICE" type rxe netdev "$VM_NETDEV"
	fi
}

vm_device_del() {
	rdma link delete "$VM_DEVICE"
}

vm_device_recreate() {
	vm_device_del && vm_device_add
}

vm_device_restore() {
	[[ -e /sys/class/infiniband/$VM_DEVICE ]] || vm_device_add
}

# vm_sleep SECONDS: without the cost of starting a program
vm_sleep() {
	# In a subshell: bash 5.2's "read -t" can leave SIGCHLD blocked on a slow machine.
	(read -r -t "$1" <>/run/vm/silence) || true
}

# vm_log TEXT: write a line to the kernel log
vm_log() {
	echo "<5>vm: $*" >/dev/kmsg
}

# Killed processes need a moment to let go of the module.
vm_module_unload() {
	local deadline=$((SECONDS + 30)) directory=/sys/module/ib_cm_filter holder users

	[[ -d $directory ]] || return 0
	for holder in "$directory"/holders/*; do
		[[ ! -e $holder ]] || rmmod "${holder##*/}" || return
	done
	while read -r users <"$directory/refcnt" && ((users && SECONDS < deadline)); do
		vm_sleep 0.1
	done
	rmmod ib_cm_filter
}

# vm_barrier NAME
# Wait until the other guest of a pair has reached NAME as often as this one.
# Fails if the peer has ended instead. It does not use the link between them.
vm_barrier() {
	local name=$VM_SYNC/${VM_SCOPE:-run}.$1 peer=$((1 - VM_INDEX)) round=0
	local began=$SECONDS interval=0.05

	while [[ -e $name.$round.$VM_INDEX ]]; do
		round=$((round + 1))
	done
	: >"$name.$round.$VM_INDEX"
	until [[ -e $name.$round.$peer ]]; do
		if [[ -e $VM_SYNC/${VM_SCOPE:-run}.ended.0.$peer && ! -e $name.$round.$peer ]]; then
			echo "the other guest ended before it reached '$1'" >&2
			return 1
		fi
		((SECONDS - began < 20)) || interval=1
		vm_sleep "$interval"
	done
}

export -f vm_device_add vm_device_del vm_device_recreate vm_device_restore
export -f vm_sleep vm_log vm_module_unload vm_barrier
