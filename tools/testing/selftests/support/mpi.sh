# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Running the MPI example under "cmfilter run --job".
# shellcheck disable=SC2034,SC2154 # for those who source this, and from tap.sh

# shellcheck source=tools/testing/selftests/support/cli.sh
. "${BASH_SOURCE[0]%/*}/cli.sh"
# shellcheck source=tools/examples/mpi/settings.sh
. "$CMF_SRC/tools/examples/mpi/settings.sh"

MPICH_EXEC=$CMF_BUILD/mpich/bin/mpiexec
MPICH_PROGRAM=$CMF_BUILD/examples/collectives-mpich
OPEN_MPI_PROGRAM=$CMF_BUILD/examples/collectives
# For rank 0 to run while all are connected
LOOK='cmfilter list --json >listing; rdma resource show cm_id >ids'

need_mpich() {
	[[ -e $MPICH_PROGRAM ]] || skip "needs micromamba, to get MPICH from conda-forge"
}

# assert_job RANKS RANKS_HERE: after a run with $LOOK
assert_job() {
	local right="$1 ranks: the all-to-all is right, and the all-reduce gives $(($1 * ($1 + 1) / 2))"

	assert_contains "$stdout" "$right"
	refute grep cmfilter: <<<"$stderr"
	# rdma_cm binds and resolves, and does no more.
	assert grep -q ADDR_RESOLVED ids
	refute grep -vE 'state ADDR_(BOUND|RESOLVED) ' ids
	assert_json "$(<listing)" ".[0].services | length == 1 and .[0].taken >= $2 * ($2 - 1) / 2"
	assert_json "$(<listing)" ".[0].services[0].members | map(select(.job_use == \"listening\")) |
		[map(.pid), map(.job_address)] | all(unique | length == $2)"
}
