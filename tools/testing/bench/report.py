# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Turn samples into tables."""

import json
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from plan import (BALANCED, CLIENTS, LISTENER_COUNTS, LOSE_ONE_IN, LOSSY_RANKS, METHODS,
                  MOST_MASKS, PATH_METHODS, PATH_RANKS, SHARERS, STORM_RANKS, WIRE_UPS)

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
    """The range of the ratio over the repeats."""
    ratios = [ratio(mine, other) for mine, other in zip(ours, theirs, strict=True)]
    return f"{min(ratios):.2f}-{max(ratios):.2f}" if len(ratios) > 1 else "one run"


def compare(title: str, ours: list[float], theirs: list[float]) -> Row:
    mine, other = statistics.median(ours), statistics.median(theirs)
    return [title, f"{mine:,.0f}", f"{other:,.0f}", f"{ratio(mine, other):.2f}",
            spread(ours, theirs)]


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


def match_cost(samples: Samples, case: str) -> list[float]:
    """Take off the system call around the match, which would flatter any ratio."""
    one, most = (samples.median(f"masks/{masks}", "explain_cost") for masks in (1, MOST_MASKS))
    call = one - (most - one) / (MOST_MASKS - 1)
    return [samples.median(case, "explain_cost") - call]


def scale(samples: Samples) -> Iterator[Row]:
    one, some, most = LISTENER_COUNTS
    yield compare(f"A connection among {most:,} listeners, against {one}",
                  *(samples.of(f"scale/{count}") for count in (most, one)))
    yield compare(f"One more listener of {most:,}, against of {some:,}",
                  *(samples.of(f"scale/{count}", "listener_cost") for count in (most, some)))
    yield compare(f"Match among {most:,} filters, against {one}",
                  *(match_cost(samples, f"scale/{count}") for count in (most, one)))
    yield compare(f"Match that tries {MOST_MASKS} masks, against 1",
                  *(match_cost(samples, f"masks/{count}") for count in (MOST_MASKS, 1)))


def wire_up(samples: Samples) -> Iterator[Row]:
    for shape, title in (("all", "all to all"), ("ring", "in a ring")):
        theirs, ours, run = (samples.of(f"wire-up/{shape}/{method}", "wire_up_cost")
                             for method in METHODS)
        yield compare(f"Wiring up {WIRE_UPS[shape]:,} ranks {title}", ours, theirs)
        yield compare("rdma_cm's program under cmfilter run --job", run, theirs)


def sharers(samples: Samples) -> Iterator[Row]:
    for count in SHARERS[1:]:
        case = f"sharers/{count}"
        yield compare(f"A connection with {count} sharers, against 1", samples.of(case),
                      samples.of("sharers/1"))
        yield compare("Requests that the busiest took, against the idlest",
                      samples.of(case, "most_taken"), samples.of(case, "fewest_taken"))


def cmtime(samples: Samples) -> Iterator[Row]:
    yield compare("A connection of cmtime, under run --job", samples.of("cmtime/run"),
                  samples.of("cmtime/rdma_cm"))


def balance(samples: Samples) -> Iterator[Row]:
    lone, *groups = BALANCED
    for servers in groups:
        for title, figure in (
                (f"{servers:,} sharers, {BALANCED[servers]:,} clients and prefixes, against 1",
                 "connection_cost"),
                ("A client's first connection", "client_cost"),
                ("Kernel memory of a connected client, in bytes", "client_memory")):
            yield compare(title, samples.of(f"balance/{servers}", figure),
                          samples.of(f"balance/{lone}", figure))


COSTS = {"queue-pairs": queue_pairs, "listener": listener, "scale": scale, "sharers": sharers,
         "wire-up": wire_up, "cmtime": cmtime, "balance": balance}


def path_table(samples: Samples) -> list[Row]:
    titles = {"run": "run --job"}
    rows = [["Method", "Ranks", "Path queries", "Seconds", "Ratio", "CM messages resent"]]
    for method in PATH_METHODS:
        for ranks in PATH_RANKS:
            queries, time, resent = (samples.median(f"paths/{ranks}/{method}", figure)
                                     for figure in ("queries", "wire_up_ns", "resent"))
            stock = samples.median(f"paths/{ranks}/rdma_cm", "wire_up_ns")
            rows.append([titles.get(method, method), str(ranks), f"{queries:,.0f}",
                         f"{time / 1e9:.3f}", f"{time / stock:.2f}", f"{resent:,.0f}"])
    return rows


def storm_table(samples: Samples) -> list[Row]:
    def start(title: str, case: str, ranks: int) -> Row:
        queries, time, resent = (max(samples.of(case, figure))
                                 for figure in ("queries", "wire_up_ns", "resent"))
        return [title, f"{queries:,.0f}", f"{time / 1e9:.3f}",
                f"{time / 1e3 / (ranks * (ranks - 1) / 2):,.0f}", f"{resent:,.0f}"]

    rows = [["Storm", "Path queries", "Seconds", "Microseconds each", "Resent"]]
    for ranks in STORM_RANKS:
        starts = len(samples.of(f"storms/{ranks}", "resent"))
        rows.append(start(f"{ranks} ranks, run --job, the worst of {starts}", f"storms/{ranks}",
                          ranks))
    for method, title in (("rdma_cm", "rdma_cm"), ("run", "run --job")):
        rows.append(start(f"{LOSSY_RANKS} ranks, 1 in {LOSE_ONE_IN} lost, {title}",
                          f"lossy/{method}", LOSSY_RANKS))
    for method, title in (("rdma_cm", "rdma_cm"), ("run", "run --port")):
        rows.append([f"{CLIENTS} clients of a stock server, {title}",
                     f"{samples.median(f'clients/{method}', 'queries'):,.0f}", "", "", ""])
    return rows


def lay_out(rows: list[Row]) -> str:
    """A simple table of reStructuredText, with numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["=" * width for width in widths]
    return "".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() + "\n"
        for row in (rule, rows[0], rule, *rows[1:], rule))


def tables(samples: Samples, experiments: list[str], unit: str) -> str:
    heading = [f"Cost in {unit}", "Ours", "Against", "Ratio", "Range"]
    rows = [row for name in experiments if name in COSTS for row in COSTS[name](samples)]
    found = [[heading, *rows]] if rows else []
    if "paths" in experiments:
        found.append(path_table(samples))
    if "storms" in experiments:
        found.append(storm_table(samples))
    return "\n".join(map(lay_out, found))
