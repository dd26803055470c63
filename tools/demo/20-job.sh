#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A parallel job on one service ID: see Documentation/native-jobs.rst.
set -euo pipefail

cat <<'END'

== A whole job on one service ID ==

Four ranks each listen for their own number, and connect all to all with no
exchange of ports. They add up 1 to 4, fork a helper, receive 42 by multicast,
and add again with that factor.

$ mpirun -n 4 job
END
mpirun --allow-run-as-root --oversubscribe -n 4 "$CMF_BUILD/examples/job"
