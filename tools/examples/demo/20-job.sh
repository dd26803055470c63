#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A program that uses libcmfilter: see tools/examples/ring.c.
set -euo pipefail

cat <<'END'

== A whole job on one service ID, with the library ==

Four ranks each listen for their own number, and connect in a ring with no
exchange of ports. Round it they add up 1 to 4, and then 1,000 to 4,000.

$ mpirun -n 4 ring
END
mpirun --allow-run-as-root --oversubscribe -n 4 "$CMF_BUILD/examples/ring"
