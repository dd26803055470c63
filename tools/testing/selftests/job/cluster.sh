#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# MPI jobs under a real Slurm, whose nodes are this guest and its peer if it has one.
# CMF_RANKS is the size of each job. They are too slow for "make test".

# shellcheck source=tools/testing/selftests/support/mpi.sh
. "${0%/*}/../support/mpi.sh"

TAP_WAIT=1500
NODES=$((${VM_PEER_ADDR:+1} + 1))
RANKS_HERE=$((CMF_RANKS / NODES))
SRUN=(srun --nodes "$NODES" --ntasks "$CMF_RANKS" --overcommit --chdir /tmp)

configure_slurm() {
	# srun tells each node to use the spool directory that it knows itself.
	local files=/run/slurm-test

	export SLURM_CONF=$PWD/slurm.conf
	rm -rf "$files"
	mkdir -p "$files"/{state,spool}
	# No cgroup is used, but the plugin for version 2 does not load without systemd.
	echo CgroupPlugin=cgroup/v1 >cgroup.conf
	cat >"$SLURM_CONF" <<-END
		ClusterName=guests
		SlurmctldHost=guest0
		SlurmUser=root
		AuthType=auth/none
		CredType=cred/none
		ProctrackType=proctrack/pgid
		StateSaveLocation=$files/state
		SlurmdSpoolDir=$files/spool
		MessageTimeout=100
		SlurmdTimeout=0
		ReturnToService=2
		MailProg=/bin/true
		NodeName=guest[0-$((NODES - 1))]
		PartitionName=all Nodes=ALL Default=YES
	END
}

barrier() {
	((NODES == 1)) || vm_barrier "$1"
}

nodes_are_idle() {
	[[ $(sinfo --noheader --format '%D %T') == "$NODES idle" ]]
}

setup() {
	configure_slurm
	((VM_INDEX)) || spawn slurmctld slurmctld -D
	spawn slurmd slurmd -D
	((VM_INDEX)) || wait_for nodes_are_idle
}

# on_cluster COMMAND...: it gets rank 0's command as its last argument
on_cluster() {
	local began=$SECONDS

	if ((VM_INDEX == 0)); then
		assert_status 0 "$@" "cd $PWD; $LOOK; grep MemAvailable /proc/meminfo >memory"
		assert_job "$CMF_RANKS" "$RANKS_HERE"
		assert_json "$(<listing)" '.[0].services[0].job == 1'
		note "$CMF_RANKS ranks on $NODES guests in $((SECONDS - began)) s; $(xargs <memory);" \
			"$(jq -c '.cache' listing)"
	fi
	barrier job_done
}

test_mpich() {
	need_mpich
	on_cluster "${SRUN[@]}" --mpi pmi2 cmfilter run --job auto -- "$MPICH_PROGRAM"
}

test_an_unused_job_says_so_once() {
	if ((VM_INDEX == 0)); then
		fails 0 "made no connection" "${SRUN[@]}" cmfilter run --job auto -- true
	fi
	barrier job_done
}

# Open MPI's own launcher, in an allocation
test_open_mpi() {
	on_cluster salloc --quiet --nodes "$NODES" cmfilter run --job auto -- \
		mpirun -n "$CMF_RANKS" --map-by "ppr:$RANKS_HERE:node" --wdir /tmp \
		"$OPEN_MPI_PROGRAM"
}

tap_main
