# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The experiments' names and sizes, for the side that measures and the side that reports."""

ON_ROCE = ["queue-pairs", "listener", "scale", "sharers", "wire-up", "cmtime"]
ON_INFINIBAND = ["balance", "paths", "storms"]
ALL = [*ON_ROCE, *ON_INFINIBAND]

LISTENER_COUNTS = (1, 10_000, 1_000_000)
MOST_MASKS = 64
SHARERS = (1, 64, 256)
# Sharers, and their clients, which is also the number of prefixes. One alone has no guard.
BALANCED = {1: 10_000, 256: 10_000, 2560: 100_000}
WIRE_UPS = {"all": 64, "ring": 1024}
# On two hosts
PATH_RANKS = (8, 64, 128)
STORM_STARTS = 10
STORM_RANKS = (128, 256)
LOSSY_RANKS = 64
LOSE_ONE_IN = 100
CLIENTS = 64
CMTIME_CONNECTIONS = 500
METHODS = ("rdma_cm", "ours", "run")
PATH_METHODS = (*METHODS, "ibacm")
