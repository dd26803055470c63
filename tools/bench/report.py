# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Turn samples into tables and a plot."""

import json
import math
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from plan import (FEW_FILTERS, IN_FLIGHT, LISTENER_COUNTS, MANY_FILTERS, MASK_COUNTS, MILLION,
                  MPI_RANKS, PATH_RANKS, PATH_WAYS, RECEIVE_QUEUE_SIZES, SHARERS, STORM_SIZE,
                  WAYS, WIRE_UPS)

Row = list[str]


class Samples:
    def __init__(self, file: Path) -> None:
        self.values: dict[tuple[str, str], list[float]] = defaultdict(list)
        for line in file.read_text().splitlines():
            sample = json.loads(line)
            for figure, value in sample["figures"].items():
                self.values[sample["case"], figure].append(value)

    def of(self, case: str, figure: str = "connection_cost") -> list[float]:
        return self.values[case, figure]

    def median(self, case: str, figure: str = "connection_cost") -> float:
        return statistics.median(self.of(case, figure))


def ratio(mine: float, other: float) -> float:
    return mine / other if other else math.inf


def spread(ours: list[float], theirs: list[float]) -> str:
    """The range of the ratio over the turns."""
    ratios = [ratio(mine, other) for mine, other in zip(ours, theirs, strict=True)]
    return f"{min(ratios):.2f}-{max(ratios):.2f}" if len(ratios) > 1 else "one run"


def compare(title: str, ours: list[float], theirs: list[float]) -> Row:
    mine, other = statistics.median(ours), statistics.median(theirs)
    return [title, f"{mine:,.0f}", f"{other:,.0f}", f"{ratio(mine, other):.2f}",
            spread(ours, theirs)]


def connection(samples: Samples) -> Iterator[Row]:
    for in_flight, title in ((1, "one at a time"), (IN_FLIGHT, f"{IN_FLIGHT} in flight")):
        floor = samples.median(f"connection/{in_flight}/floor")
        ours, hangup, theirs = (
            [cost - floor for cost in samples.of(f"connection/{in_flight}/{server}")]
            for server in ("ours", "hangup", "rdma_cm"))
        yield compare(f"Above the floor of {floor:,.0f}, {title}", ours, theirs)
        yield compare("The same, ours reading no events", hangup, theirs)


def queue_pairs(samples: Samples) -> Iterator[Row]:
    for server in ("listen", "run"):
        yield compare(f"Whole connection, cmfilter {server}", samples.of(f"queue-pairs/{server}"),
                      samples.of("queue-pairs/rdma_cm"))


def listener(samples: Samples) -> Iterator[Row]:
    for server, binding in (("wildcard", "on all addresses"), ("rdma_cm", "on one address")):
        for title, figure in ((f"One more listener, rdma_cm's {binding}", "cost"),
                              ("Its kernel memory, in bytes", "memory")):
            yield compare(title, samples.of("listener/ours", f"listener_{figure}"),
                          samples.of(f"listener/{server}", f"listener_{figure}"))


def cost_of_one_mask(samples: Samples) -> float:
    fewest, most = (samples.median(f"masks/{masks}", "explain_cost")
                    for masks in (MASK_COUNTS[0], MASK_COUNTS[-1]))
    return (most - fewest) / (MASK_COUNTS[-1] - MASK_COUNTS[0])


def match_cost(samples: Samples, case: str) -> float:
    """Take off the system call around the match, which would flatter any ratio."""
    call = samples.median("masks/1", "explain_cost") - cost_of_one_mask(samples)
    return samples.median(case, "explain_cost") - call


def scale(samples: Samples) -> Iterator[Row]:
    most = max(count for count in LISTENER_COUNTS if samples.of(f"scale/{count}/matching"))
    yield ["Listeners behind one service ID", f"{most:,}", "1", "", "one run"]
    many, one = ([match_cost(samples, f"scale/{count}/matching")] for count in (MILLION, 1))
    yield compare(f"Match among {MILLION:,} filters, against 1", many, one)


def filters(samples: Samples) -> Iterator[Row]:
    for shape, title in (("plain", "one mask"), ("crossing", "four crossing masks")):
        many, few = ([size * cost
                      for cost in samples.of(f"filters/{shape}/{size}", "listener_cost")]
                     for size in (MANY_FILTERS, FEW_FILTERS))
        yield compare(f"{MANY_FILTERS:,} filters against {FEW_FILTERS:,}, {title}", many, few)


def parked(samples: Samples) -> Iterator[Row]:
    yield compare("Parked request, against a fresh one", samples.of("parked/parked", "latency"),
                  samples.of("parked/fresh", "latency"))


def wire_up(samples: Samples) -> Iterator[Row]:
    for shape, title in (("all", "all to all"), ("ring", "in a ring")):
        theirs, ours, run = (samples.of(f"wire-up/{shape}/{way}", "wire_up_cost") for way in WAYS)
        yield compare(f"Wiring up {WIRE_UPS[shape]:,} ranks {title}", ours, theirs)
        yield compare("rdma_cm's program under cmfilter run --job", run, theirs)


def sharers(samples: Samples) -> Iterator[Row]:
    for count in SHARERS[1:]:
        case = f"sharers/{count}"
        yield compare(f"A connection with {count} sharers, against 1", samples.of(case),
                      samples.of("sharers/1"))
        yield compare("Requests that the busiest took, against the idlest",
                      samples.of(case, "most_taken"), samples.of(case, "fewest_taken"))


def mpi(samples: Samples) -> Iterator[Row]:
    yield compare(f"Open MPI's first all-to-all, {MPI_RANKS} ranks, run --job",
                  *(samples.of(f"mpi/{way}", "all_to_all_cost") for way in ("run", "rdma_cm")))


COSTS = {
    function.__name__.replace("_", "-"): function
    for function in (connection, queue_pairs, listener, scale, filters, parked, sharers, wire_up,
                     mpi)
}


def mask_table(samples: Samples, unit: str) -> list[Row]:
    return [["Distinct masks, all tried", f"One match, in {unit}"]] + [
        [str(masks), f"{match_cost(samples, f'masks/{masks}'):,.0f}"] for masks in MASK_COUNTS]


def rate_table(samples: Samples, unit: str) -> list[Row]:
    rows = [["Connections a second", "Ours", "rdma_cm", "Ratio", "Range"]]
    for title, kind, server in (("Without queue pairs", "bare", "ours"),
                                ("With queue pairs, cmfilter listen", "whole", "listen")):
        ours, theirs = ([1e9 / cost for cost in samples.of(f"rate/{kind}/{name}")]
                        for name in (server, "rdma_cm"))
        rows.append(compare(title, ours, theirs))
    return rows


def storm_table(samples: Samples, unit: str) -> list[Row]:
    rows = [[f"Storm of {STORM_SIZE:,} requests", "Server", "Requests resent", "Seconds"]]
    for size in RECEIVE_QUEUE_SIZES:
        for server in ("ours", "rdma_cm"):
            case = f"storm/{size}/{server}"
            rows.append([f"ib_core.recv_queue_size={size}", server,
                         f"{samples.median(case, 'resent'):,.0f}",
                         f"{samples.median(case, 'storm_ns') / 1e9:.1f}"])
    return rows


def path_table(samples: Samples, unit: str) -> list[Row]:
    titles = {"run": "run --job", "ibacm": "ibacm, first job", "ibacm-warm": "ibacm, later job"}
    rows = [["Way", "Ranks", "Path queries", "Seconds", "Ratio", "CM messages resent"]]
    for way in PATH_WAYS:
        for ranks in PATH_RANKS:
            queries, time, resent = (samples.median(f"paths/{ranks}/{way}", figure)
                                     for figure in ("queries", "wire_up_ns", "resent"))
            stock = samples.median(f"paths/{ranks}/rdma_cm", "wire_up_ns")
            rows.append([titles.get(way, way), str(ranks), f"{queries:,.0f}", f"{time / 1e9:.3f}",
                         f"{time / stock:.2f}", f"{resent:,.0f}"])
    return rows


OTHER_TABLES = {"scale": mask_table, "paths": path_table, "rate": rate_table, "storm": storm_table}


def lay_out(rows: list[Row]) -> str:
    """A simple table of reStructuredText, with numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["=" * width for width in widths]
    return "".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + "\n"
        for row in (rule, rows[0], rule, *rows[1:], rule))


def tables(samples: Samples, experiments: list[str], unit: str) -> str:
    heading = [f"Cost in {unit}", "Ours", "Against", "Ratio", "Range"]
    rows = [row for name in experiments if name in COSTS for row in COSTS[name](samples)]
    found = [[heading, *rows]] if rows else []
    found += [OTHER_TABLES[name](samples, unit) for name in experiments if name in OTHER_TABLES]
    return "\n".join(map(lay_out, found))


def plot(samples: Samples, directory: Path, unit: str) -> None:
    with (directory / "listeners.dat").open("w") as data:
        for count in LISTENER_COUNTS:
            points = [samples.of(f"scale/{count}/{server}", figure)
                      for figure in ("listener_cost", "connection_cost")
                      for server in ("matching", "rdma_cm")]
            print(count, *(values[0] if values else "NaN" for values in points), file=data)
    subprocess.run(["gnuplot", "-e", f"unit = '{unit}'", Path(__file__).with_name("listeners.gp")],
                   cwd=directory, check=True)
