#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A real MPI job on one service ID: see Documentation/jobs.rst.
set -euo pipefail
# shellcheck source=tools/examples/mpi/settings.sh
. "$CMF_SRC/tools/examples/mpi/settings.sh"

cat <<'END'

== An unmodified MPI job on one service ID ==

Debian's Open MPI runs four ranks, which check an all-to-all and an all-reduce.
In between, rank 0 runs "cmfilter list": every rank's port is on one service.

$ cmfilter run --job 4711 -- mpirun -n 4 collectives 'cmfilter list'
END
cmfilter run --job 4711 -- mpirun -n 4 "$CMF_BUILD/examples/collectives" 'cmfilter list'
