# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The experiments. Contenders take turns, so that any drift hits them all alike."""

import contextlib
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from plan import (FEW_FILTERS, IN_FLIGHT, LISTENER_COUNTS, MANY_FILTERS, MASK_COUNTS, MOST_PORTS,
                  MPI_RANKS, PATH_RANKS, PATH_WAYS, QUERY_MICROSECONDS, SHARERS, STORM_SIZE,
                  WAYS, WIRE_UPS)
from programs import (MATCHES, PORT, BenchError, Command, Figures, Load, command, floor_loaded,
                      in_job, run, serving)
from sampling import copy_symbols, sample

CONNECTIONS = 960
FAR_ADDRESS = "192.0.2.2"
ON_NEAR_HOST: Command = []
ON_FAR_HOST = ["ip", "netns", "exec", "far"]
SUBNET = Path("/sys/kernel/debug/ib_subnet")
IBACM = Path("/run/ibacm-unix.sock")
FAR_IBACM = Path("/run/ibacm-far.sock")
MPI_SETTINGS = Path(__file__).resolve().parent.parent / "examples/mpi/settings.sh"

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


def sharers(bench: Bench) -> None:
    bench.compare({f"sharers/{count}":
                   partial(Load(bench.address, CONNECTIONS, sharers=count).against, "sharing")
                   for count in SHARERS}, 5)


# Each wire-up is a job of its own, so that none finds a path that another has asked for.
FIRST_PORTS = itertools.count(PORT)


def wire_up_command(bench: Bench, way: str, shape: str, ranks: int, **more: str) -> Command:
    port = next(FIRST_PORTS)
    line = command("wire_up", shape, address=bench.address, port=port, listeners=ranks,
                   port_each=way != "ours", **more)
    return in_job(line, port) if way == "run" else line


def wire_up(bench: Bench) -> None:
    def once(way: str, shape: str) -> Figures:
        return run(wire_up_command(bench, way, shape, WIRE_UPS[shape]))

    bench.compare({f"wire-up/{shape}/{way}": partial(once, way, shape)
                   for shape in WIRE_UPS for way in WAYS}, 2, "wire_up_cost")


def mpi(bench: Bench) -> None:
    line = ["bash", "-c", f'. {MPI_SETTINGS} && exec "$@"', "-", "mpirun", "-n", str(MPI_RANKS),
            *command("first_all_to_all")]
    bench.compare({"mpi/rdma_cm": partial(run, line), "mpi/run": partial(run, in_job(line, 1))},
                  3, "all_to_all_cost")


def messages_resent() -> int:
    counters = ["sh", "-c", "cat /sys/class/infiniband/*/ports/1/cm_tx_retries/re[qp]"]
    return sum(int(count) for host in (ON_FAR_HOST, ON_NEAR_HOST)
               for count in subprocess.check_output([*host, *counters]).split())


@contextlib.contextmanager
def ibacm_running() -> Iterator[None]:
    """One on each host, knowing no path yet. The hosts share their files, so the sockets move."""
    subprocess.run(["modprobe", "ib_umad"], check=True)
    with contextlib.ExitStack() as stack:
        for host, socket in ((ON_FAR_HOST, FAR_IBACM), (ON_NEAR_HOST, IBACM)):
            files = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (files / "options").write_text(
                f"server_mode unix\nlog_file {files}/log\nlock_file {files}/lock\n")
            (files / "addresses").touch()
            daemon = stack.enter_context(subprocess.Popen(
                [*host, "ibacm", "-P", "-O", f"{files}/options", "-A", f"{files}/addresses"]))
            stack.callback(daemon.kill)
            while not IBACM.exists():
                if daemon.poll() is not None:
                    raise BenchError("ibacm did not start")
                time.sleep(1)
            # It does not tell when it has joined the subnet, so the caller checks that it was used.
            time.sleep(10)
            stack.callback(IBACM.rename(socket).unlink)
        (SUBNET / "watch_all").write_text("1")
        stack.callback((SUBNET / "watch_all").write_text, "0")
        yield


def paths(bench: Bench) -> None:
    def measure(way: str, ranks: int) -> Figures:
        (SUBNET / "path_queries").write_text("0")
        before = messages_resent()
        figures = run(wire_up_command(bench, way, "all", ranks, far_address=FAR_ADDRESS))
        figures["resent"] = messages_resent() - before
        figures["queries"] = int((SUBNET / "path_queries").read_text())
        # Lets repeated queries and the disconnects drain. The clock skips idle time.
        time.sleep(30)
        return figures

    def once(way: str, ranks: int) -> Figures:
        if not way.startswith("ibacm"):
            return measure(way, ranks)
        with ibacm_running():
            if way == "ibacm-warm":
                measure(way, PATH_RANKS[0])
            figures = measure(way, ranks)
        if figures["queries"] >= ranks:
            raise BenchError("the ranks did not get their paths from ibacm")
        return figures

    subprocess.run(["subnet", "host", "far", f"{FAR_ADDRESS}/24"], check=True)
    # IPoIB asks for paths of its own at first.
    once("rdma_cm", PATH_RANKS[0])
    (SUBNET / "work_us").write_text(str(QUERY_MICROSECONDS))
    bench.compare({f"paths/{ranks}/{way}": partial(once, way, ranks)
                   for ranks in PATH_RANKS for way in PATH_WAYS}, 1, "wire_up_cost")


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
    for function in (connection, queue_pairs, listener, scale, filters, parked, sharers, wire_up,
                     mpi, paths, rate, storm_server, storm_client)
}
