# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The experiments. Contenders take turns, so that any drift hits them all alike."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from plan import (FEW_FILTERS, IN_FLIGHT, LISTENER_COUNTS, MANY_FILTERS, MASK_COUNTS, MOST_PORTS,
                  STORM_SIZE, WIRE_UPS)
from programs import MATCHES, PORT, Figures, Load, command, floor_loaded, run, serving
from sampling import copy_symbols, sample

CONNECTIONS = 960

Cases = dict[str, Callable[[], Figures]]


@dataclass
class Bench:
    address: str
    results: Path
    repeats: int
    profiling: bool

    def record(self, case: str, figures: Figures) -> None:
        print(f"  {case}:", *(f"{name}={value:.0f}" for name, value in figures.items()),
              file=sys.stderr, flush=True)
        with (self.results / "samples.json").open("a") as samples:
            print(json.dumps({"case": case, "figures": figures}), file=samples)

    def compare(self, cases: Cases, most_turns: int = 0, figure: str = "connection_cost") -> None:
        """Run the cases in turn. A profile is of the span that gives the named figure."""
        for _ in range(min(most_turns or self.repeats, self.repeats)):
            for case, action in cases.items():
                self.record(case, action())
        if self.profiling:
            copy_symbols(self.results)
            for case, action in cases.items():
                sample(self.results, case, figure, action)

    def program(self, name: str, *mode: str, **options: int) -> Callable[[], Figures]:
        return partial(run, command(name, *mode, address=self.address, port=PORT, **options))


def against(prefix: str, load: Load, *servers: str) -> Cases:
    return {f"{prefix}/{server}": partial(load.against, server) for server in servers}


def connection(bench: Bench) -> None:
    with floor_loaded():
        for in_flight in (1, IN_FLIGHT):
            load = Load(bench.address, CONNECTIONS, in_flight)
            bench.compare(against(f"connection/{in_flight}", load,
                                  "floor", "rdma_cm", "ours", "hangup"))


def queue_pairs(bench: Bench) -> None:
    load = Load(bench.address, CONNECTIONS, IN_FLIGHT, queue_pairs=True)
    bench.compare(against("queue-pairs", load, "rdma_cm", "listen", "run"))


def listener(bench: Bench) -> None:
    load = Load(bench.address, count=1, listeners=FEW_FILTERS)
    bench.compare(against("listener", load, "wildcard", "rdma_cm", "ours"), 3, "listener_cost")


def scale(bench: Bench) -> None:
    cases: Cases = {}
    for listeners in LISTENER_COUNTS:
        servers = ["rdma_cm", "matching"] if listeners <= MOST_PORTS else ["matching"]
        load = Load(bench.address, CONNECTIONS, listeners=listeners)
        cases |= against(f"scale/{listeners}", load, *servers)
    bench.compare(cases, 1)
    bench.compare({f"masks/{masks}":
                   bench.program("filter_server", "masks", listeners=masks, matches=MATCHES)
                   for masks in MASK_COUNTS}, 1, "explain_cost")


def filters(bench: Bench) -> None:
    bench.compare({f"filters/{shape}/{size}": bench.program("filter_server", shape, listeners=size)
                   for shape in ("plain", "crossing") for size in (FEW_FILTERS, MANY_FILTERS)},
                  1, "listener_cost")


def parked(bench: Bench) -> None:
    bench.compare(against("parked", Load(bench.address, count=100), "fresh", "parked"), 3)


def wire_up(bench: Bench) -> None:
    bench.compare({f"wire-up/{shape}/{name}":
                   bench.program("wire_up", shape, listeners=ranks, port_each=name == "rdma_cm")
                   for shape, ranks in WIRE_UPS.items() for name in ("rdma_cm", "ours")},
                  2, "wire_up_cost")


def rate(bench: Bench) -> None:
    bare = Load(bench.address, CONNECTIONS, IN_FLIGHT)
    whole = Load(bench.address, CONNECTIONS, IN_FLIGHT, queue_pairs=True)
    bench.compare(against("rate/bare", bare, "rdma_cm", "ours") |
                  against("rate/whole", whole, "rdma_cm", "listen"), 5)


def meet_peer() -> None:
    subprocess.run(["bash", "-c", "vm_barrier storm"], check=True)


def requests_resent() -> int:
    return int(Path("/sys/class/infiniband/rxe0/ports/1/cm_tx_retries/req").read_text())


def storm_server(bench: Bench) -> None:
    for server in ("rdma_cm", "ours"):
        with serving(Load(bench.address, STORM_SIZE).server_command(server, STORM_SIZE)):
            meet_peer()


def storm_client(bench: Bench) -> None:
    queue_size = Path("/sys/module/ib_core/parameters/recv_queue_size").read_text().strip()
    for server in ("rdma_cm", "ours"):
        meet_peer()
        before = requests_resent()
        figures = run(Load(bench.address, STORM_SIZE).client_command(server, "storm"))
        figures["resent"] = requests_resent() - before
        bench.record(f"storm/{queue_size}/{server}", figures)


EXPERIMENTS = {
    function.__name__.replace("_", "-"): function
    for function in (connection, queue_pairs, listener, scale, filters, parked, wire_up, rate,
                     storm_server, storm_client)
}
