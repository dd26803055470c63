# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Read test results in TAP and in the kernel's KTAP, show them, and count them."""

import re
import textwrap
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from discovery import KUNIT, Test, kunit_case_count

LABELS = {"passed": "ok  ", "failed": "FAIL", "skipped": "skip"}
WORST_FIRST = ("failed", "skipped", "passed")
PLAN = re.compile(r"1\.\.(\d+)\s*(#.*)?")
RESULT = re.compile(r"(not )?ok (\d+)(?: -)? ?(.*?)(?: *# *(?i:SKIP)\S* *(.*))?")

Verdict = Literal["passed", "failed", "skipped"]


@dataclass
class Result:
    name: str
    verdict: Verdict
    details: list[str]


class Tap:
    def __init__(self) -> None:
        self.planned: int | None = None
        self.results: list[Result] = []
        self.unclaimed: list[str] = []
        self.errors: list[str] = []

    def add(self, line: str) -> None:
        if plan := PLAN.fullmatch(line):
            if self.planned is not None:
                self.errors.append("it printed two plans")
            self.planned = int(plan[1])
        elif result := RESULT.fullmatch(line):
            if int(result[2]) != len(self.results) + 1:
                self.errors.append(f"result {result[2]} is out of sequence")
            self.record(result)
        else:
            if line.startswith("Bail out!"):
                self.errors.append(line)
            self.unclaimed.append(line)

    def record(self, result: re.Match[str], prefix: str = "") -> None:
        """The lines since the last result belong to this one."""
        name = prefix + (result[3] or result[2])
        if result[1]:
            self.results.append(Result(name, "failed", self.unclaimed))
        elif result[4] is not None:
            self.results.append(Result(name, "skipped", [result[4]]))
        else:
            self.results.append(Result(name, "passed", self.unclaimed))
        self.unclaimed = []

    def problems(self) -> list[str]:
        if self.planned is None:
            return [*self.errors, "it printed no plan"]
        if self.planned != len(self.results):
            return [*self.errors, f"it planned {self.planned} cases and ran {len(self.results)}"]
        return self.errors if self.results else [*self.errors, "it ran no cases"]


class Ktap(Tap):
    """KUnit's suites in a kernel log, flattened to their cases."""

    def __init__(self, expected: int | None) -> None:
        super().__init__()
        self.expected = expected
        self.suite = ""

    def add(self, line: str) -> None:
        in_suite = line.removeprefix("    ")
        if in_suite == line:
            result = RESULT.fullmatch(line)
            if result and result[1] and all(case.verdict != "failed" for case in self.results):
                self.errors.append(f"suite {result[3]} failed")
        elif in_suite.startswith("# Subtest: "):
            self.suite = in_suite.removeprefix("# Subtest: ")
        elif plan := PLAN.fullmatch(in_suite):
            self.planned = (self.planned or 0) + int(plan[1])
        elif result := RESULT.fullmatch(in_suite):
            self.record(result, f"{self.suite}.")
        else:
            self.unclaimed.append(in_suite)

    def problems(self) -> list[str]:
        found = super().problems()
        if self.expected not in (None, len(self.results)):
            found = [*found, f"the sources hold {self.expected} cases, but {len(self.results)} ran"]
        return found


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
