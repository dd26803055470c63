# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The experiments' names and sizes, for the side that measures and the side that reports."""

# Instructions are counted for these. "rate" and "storm" need a real clock.
COUNTED = ["connection", "queue-pairs", "listener", "scale", "filters", "parked", "sharers",
           "wire-up", "mpi"]
ALL = [*COUNTED, "paths", "rate", "storm"]

IN_FLIGHT = 64
MILLION = 1_000_000
# The client is on the same host, and needs the ports above these.
MOST_PORTS = 30_000
LISTENER_COUNTS = (1, 100, 1000, 10_000, MOST_PORTS, MILLION)
FEW_FILTERS = 10_000
MANY_FILTERS = 10 * FEW_FILTERS
MASK_COUNTS = (1, 4, 16, 64)
WIRE_UPS = {"all": 64, "ring": 1024}
SHARERS = (1, 64, 256)
MPI_RANKS = 16
# On two hosts, whose subnet administrator takes this long over each path query
PATH_RANKS = (8, 16, 32, 64, 128)
QUERY_MICROSECONDS = 1000
WAYS = ("rdma_cm", "ours", "run")
PATH_WAYS = (*WAYS, "ibacm", "ibacm-warm")
STORM_SIZE = 4096
# ib_core's least, default and most
RECEIVE_QUEUE_SIZES = (64, 512, 8192)
