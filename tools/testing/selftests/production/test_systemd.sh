#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The example units, as they are installed, under a systemd in namespaces of its own.
# vm: make=staged-tools
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

ECHO=cmfilter-example-echo
HOLD=cmfilter-example-hold
RPING=cmfilter-example-rping
CGROUP=/sys/fs/cgroup/test_systemd
# It has systemd's units, and "case", a link to where each unit leaves UNIT.log.
STATE=/run/vm/systemd

# Besides the examples there are only empty targets, so nothing of the host's starts.
write_units() {
	local target

	mkdir -p "$STATE"/{units/service.d,nothing}
	cp "$CMF_BUILD"/staged/usr/local/share/doc/cmfilter/examples/systemd/* "$STATE/units"
	for target in default basic sysinit; do
		echo '[Unit]' >"$STATE/units/$target.target"
	done
	printf '[Service]\nStandardOutput=append:%s\n' "$STATE/case/%N.log" \
		>"$STATE/units/service.d/log.conf"
}

# As a container's runtime would, keep it from the guest's console, settings and /run.
become_systemd() {
	set -e
	mount --bind "$CMF_BUILD/staged/usr/local" /usr/local
	mount --bind /dev/null /dev/console
	mount --bind -o ro /proc/sys /proc/sys
	umount /sys/fs/cgroup
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	mount -t tmpfs -o mode=755 run /mnt
	mount --mkdir --rbind /run/vm /mnt/vm
	mount --no-mtab --move /mnt /run
	exec env -i container=test SYSTEMD_UNIT_PATH="$1/units:/run/systemd/transient" \
		SYSTEMD_GENERATOR_PATH="$1/nothing" SYSTEMD_ENVIRONMENT_GENERATOR_PATH="$1/nothing" \
		/lib/systemd/systemd --log-target=kmsg --show-status=no
}

boot() {
	write_units
	mkdir "$CGROUP"
	(
		echo "$BASHPID" >"$CGROUP/cgroup.procs"
		export -f become_systemd
		exec unshare --pid --cgroup --mount-proc --fork bash -c "become_systemd $STATE"
	) 2>"$STATE/boot.log" &
	unshare=$!
}

halt() {
	pkill -KILL --parent "$unshare"
	wait "$unshare"
	find "$CGROUP" -depth -type d -delete
	rm -r "$STATE"
} 2>/dev/null

inside() {
	nsenter --target "$systemd" --mount --pid --cgroup \
		env PATH=/usr/local/bin:/usr/bin:/bin "$@"
}

systemctl() {
	inside systemctl "$@"
}

has_booted() {
	[[ -d /proc/$unshare ]] || fail "systemd has ended: $(<"$STATE/boot.log")"
	systemd=$(pgrep --parent "$unshare") && [[ -S /proc/$systemd/root/run/systemd/private ]]
}

setup() {
	ln -sfn "$PWD" "$STATE/case"
	wait_for has_booted
}

teardown() {
	systemctl stop 'cmfilter-*' && systemctl reset-failed
}

# parked_client: its request for "db" waits in the holder's queue
parked_client() {
	spawn client cmfilter connect "$VM_ADDR" --port "$PORT" --data 0:str=db
	wait_for is_listed " waiting=1 "
}

client_is_answered() {
	finish client
	assert has_line client.log 'reply="db"'
}

test_echo_answers_its_tag_and_no_other() {
	assert systemctl start "$ECHO@db"
	reaches db --data 0:str=db --message hello
	assert_contains "$stdout" hello

	assert_status 1 cmfilter connect "$VM_ADDR" --port "$PORT" --data 0:str=bd
	# A request that had been parked would have another cause.
	assert_json "$(cmfilter list --json)" '.[0].services[0].refused.no_match == 1'
}

test_a_request_waits_for_a_stopped_server() {
	assert systemctl start "$ECHO@db"
	assert systemctl stop "$ECHO@db"
	parked_client
	assert systemctl start "$ECHO@db"
	client_is_answered
}

test_the_recipe_restarts_the_holder_and_loses_no_request() {
	assert systemctl start "$HOLD@db"
	parked_client
	assert inside sh -ec "$(sed -n 's/^#   //p' "$STATE/units/$HOLD@.service")"
	assert has_line "$HOLD@db.log" ^holding 2
	assert systemctl start "$ECHO@db"
	client_is_answered
}

test_rping_starts_for_each_client() {
	local round

	assert systemctl start "$RPING@1" "$ECHO@db"
	for round in 1 2; do
		refute has_line "$RPING@1.log" ^started "$round"
		spawn client cmfilter run --port "$PORT" --data 52:be32=1 -- \
			rping -c -a "$VM_ADDR" -p "$PORT" -C 1 -v
		finish client
		assert has_line client.log '^ping data: rdma-ping-0'
		wait_for_line "$RPING@1.log" ^exited "$round"
	done
	reaches db --data 0:str=db
}

test_stopping_leaves_no_unit_failed() {
	assert systemctl start "$ECHO@db" "$RPING@1" "$RPING@2"
	# One rping is running, and the other is not.
	spawn client cmfilter run --port "$PORT" --data 52:be32=2 -- rping -c -a "$VM_ADDR" -p "$PORT" -v
	wait_for_line client.log '^ping data'
	kill -STOP "${pid[client]}"
	assert inside systemd-run --unit cmfilter-sleep --service-type notify \
		cmfilter hold --job 1 -- sleep 1000
	wait_for pgrep --cgroup /test_systemd/system.slice/cmfilter-sleep.service -x sleep

	assert systemctl stop 'cmfilter-*'
	assert_status 0 systemctl list-units --failed --no-legend
	assert_eq "$stdout" ""
	assert_contains "$(cmfilter)" "No services"
}

test_units_keep_out_of_another_users_service() {
	local unit

	spawn squatter "${AS_NOBODY[@]}" cmfilter listen --port "$PORT" --match 0:str=other
	await_ready squatter
	for unit in "$HOLD@db" "$ECHO@db" "$RPING@1"; do
		refute systemctl start "$unit"
		assert has_line "$unit.log" 'belongs to user nobody, who does not admit you'
		assert systemctl stop 'cmfilter-*'
	done
}

# is_told_to_allow NAME ARGUMENT...: these follow "systemd-run"
is_told_to_allow() {
	refute inside systemd-run --unit "cmfilter-$1" --service-type oneshot \
		-p TimeoutStartSec="$TAP_WAIT" -p DevicePolicy=closed "${@:2}"
	assert has_line "cmfilter-$1.log" '^cmfilter: .*DeviceAllow='
	refute has_line "cmfilter-$1.log" 'root|CAP_'
}

test_a_closed_device_policy_is_explained() {
	[[ -e /proc/sys/kernel/unprivileged_bpf_disabled ]] || skip "this kernel has no BPF"
	is_told_to_allow listen cmfilter listen --port "$PORT"
	is_told_to_allow bare cmfilter run --port "$PORT" -- rping -s -p "$PORT"
	# A unit that was written for the program alone
	is_told_to_allow run -p DeviceAllow=/dev/infiniband/rdma_cm \
		-p DeviceAllow=char-infiniband_verbs cmfilter run --port "$PORT" -- rping -s -p "$PORT"
}

: "${VM_DEVICE:?this starts systemd, and so is for a guest only}"
boot
trap halt EXIT
(tap_main)
