# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Show results as they arrive, and count them."""

import textwrap
import threading
import time
from collections import Counter
from pathlib import Path

from discovery import KUNIT, Test, kunit_case_count
from tap import Ktap, Result, Tap

LABELS = {"passed": "ok  ", "failed": "FAIL", "skipped": "skip"}
WORST_FIRST = ("failed", "skipped", "passed")


def printable(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1]
                   for char in text)


class Scoreboard:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []
        self.repeated_boots = 0
        self.start = time.monotonic()
        self.lock = threading.RLock()

    def say(self, place: str, text: str, details: list[str] | None = None) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self.start), 60)
        lines = [f"{minutes:2}:{seconds:02} {place:<9} {text}"]
        lines += [f"{'':21}{line}" for line in details or []]
        with self.lock:
            print(*map(printable, lines), sep="\n", flush=True)

    def record(self, place: str, result: Result, logs: Path) -> None:
        details = result.details
        if result.verdict == "passed" and not self.verbose:
            details = [line for line in details if line.startswith("# note: ")]
        with self.lock:
            self.counts[result.verdict] += 1
            if result.verdict == "failed":
                self.failures.append(f"{place} {result.name} (logs in {logs})")
            self.say(place, f"{LABELS[result.verdict]} {result.name}", details)

    def count_repeated_boot(self, place: str, reason: str) -> None:
        with self.lock:
            self.repeated_boots += 1
            self.say(place, reason)

    def conclude(self, omissions: dict[str, list[str]]) -> bool:
        for heading, names in omissions.items():
            print(textwrap.fill(f"{heading} ({len(names)}): {' '.join(names)}", 100,
                                subsequent_indent="    "))
        for failure in self.failures:
            print(f"FAILED: {printable(failure)}")
        print(", ".join(f"{self.counts[verdict]} {verdict}" for verdict in LABELS)
              + f"; tests left off a kernel or fabric: {sum(map(len, omissions.values()))}"
              + f"; boots repeated: {self.repeated_boots}")
        return bool(self.counts) and not self.failures


class Attempt:
    """One test in one place. In a pair, a case counts once and must pass in both guests."""

    def __init__(self, test: Test, place: str, board: Scoreboard, logs: Path) -> None:
        self.test = test
        self.place = place
        self.board = board
        self.logs = logs
        self.streams = [Tap(), Tap()] if test.needs.pair else [Tap()]
        if test.program == KUNIT:
            self.streams = [Ktap(None if test.case else kunit_case_count())]
        self.statuses: dict[int, int] = {}
        self.shown = 0

    def add(self, index: int, line: str) -> None:
        self.streams[index].add(line)
        if all(len(stream.results) > self.shown for stream in self.streams):
            self.show([stream.results[self.shown] for stream in self.streams])
            self.shown += 1

    def labelled(self, lines_by_guest: list[list[str]]) -> list[str]:
        return [f"[{index}] {line}" if self.test.needs.pair else line
                for index, lines in enumerate(lines_by_guest) for line in lines]

    def show(self, results: list[Result]) -> None:
        worst = min(results, key=lambda result: WORST_FIRST.index(result.verdict))
        details = self.labelled([result.details for result in results])
        merged = Result(f"{self.test.name}:{worst.name}", worst.verdict, details)
        self.board.record(self.place, merged, self.logs)

    def problems_of(self, index: int) -> list[str]:
        stream, status = self.streams[index], self.statuses.get(index)
        problems = list(stream.problems())
        if status is None:
            problems.append("it did not end")
        elif status and all(result.verdict != "failed" for result in stream.results):
            problems.append(f"it ended with status {status}")
        return problems

    def conclude(self, problems: list[str], evidence: list[str]) -> None:
        """Count one more failure if anything went wrong outside the cases."""
        problems = problems + self.labelled([self.problems_of(i) for i in range(len(self.streams))])
        if len({len(stream.results) for stream in self.streams}) > 1:
            problems.append("the two guests ran different numbers of cases")
        if problems:
            output = self.labelled([stream.unclaimed[-40:] for stream in self.streams])
            failure = Result(self.test.name, "failed", problems + output + evidence)
            self.board.record(self.place, failure, self.logs)
