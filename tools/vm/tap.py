# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Read test results in TAP, and in the kernel's KTAP."""

import re
from dataclasses import dataclass
from typing import Literal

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
