#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Real MPI jobs on one service ID. cluster.sh has larger ones, under Slurm.
# vm: make=mpi-examples timeout=600

# shellcheck source=tools/testing/selftests/support/mpi.sh
. "${0%/*}/../support/mpi.sh"

RANKS=6

test_mpich() {
	need_mpich
	assert_status 0 "$MPICH_EXEC" -n "$RANKS" cmfilter run --job auto -- "$MPICH_PROGRAM" "$LOOK"
	assert_job "$RANKS" "$RANKS"
}

test_open_mpi() {
	assert_status 0 cmfilter run --job 4711 -- mpirun -n "$RANKS" "$OPEN_MPI_PROGRAM" "$LOOK"
	assert_job "$RANKS" "$RANKS"
}

tap_main
