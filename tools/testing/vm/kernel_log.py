# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Judge a guest by its kernel log, which also carries the guest's reports."""

import re
import sys
from itertools import takewhile

PREFIX = re.compile(r"<(\d+)>(?:\[ *[\d.]+\] ?)?")
LOGLEVEL_CRIT = 2
FAULT = re.compile(
    r"BUG[: ]|WARNING:|UBSAN:|Oops|kernel BUG|Kernel panic|general protection fault"
    r"|INFO: (task|trying|possible)|rcu: INFO:|watchdog: BUG|refcount_t:|unreferenced object"
    r"|list_(add|del) (corruption|double)|kmemleak: \d+ new suspected|Out of memory"
    r"|-+\[ cut here \]"
)
# A bad page, an oops, a warning or a soft lockup, even if nothing was printed.
FAULT_TAINTS = 1 << 5 | 1 << 7 | 1 << 9 | 1 << 14
# What guest/main must report, and what it means if it does not.
MILESTONES = (
    ("ready", "the guest was never ready"),
    ("stopping", "the guest stopped before the command ended"),
    ("unloaded", "the module did not unload"),
    ("tainted", "the guest stopped early"),
    ("exit", "the guest did not report an exit status"),
)
EXCERPT_LINES = 120
ALL_STAGES = range(sys.maxsize)


class KernelLog:
    """A log in stages: 0 is the boot, and each "vm: test" line starts the next."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.stage = 0
        self.panic = ""
        self.faults: dict[int, list[int]] = {}
        self.reports: dict[str, str] = {}

    def add(self, line: str) -> str:
        """Take a line from the console, and return it without level and time."""
        prefix = PREFIX.match(line)
        text = line[prefix.end():] if prefix else line
        critical = prefix is not None and int(prefix[1]) % 8 <= LOGLEVEL_CRIT
        if text.startswith("vm: "):
            name, _, value = text.removeprefix("vm: ").partition(" ")
            self.reports[name] = value
            if name == "test":
                self.stage += 1
        elif critical or FAULT.match(text):
            self.faults.setdefault(self.stage, []).append(len(self.lines))
        if text.startswith("Kernel panic"):
            self.panic = text
        self.lines.append(text)
        return text

    def faults_in(self, stages: range) -> list[int]:
        return [line for stage, lines in self.faults.items() if stage in stages for line in lines]

    def problems(self, stages: range) -> list[str]:
        """Say what went wrong in these stages. The last answers for the guest's end."""
        faults = [self.lines[line] for line in self.faults_in(stages)]
        faults.sort(key=lambda text: "cut here" in text)
        found = [f"the kernel log is not clean: {text}" for text in faults[:1]]
        return found + (self.problems_at_end() if self.stage in stages else [])

    def problems_at_end(self) -> list[str]:
        for report, problem in MILESTONES:
            if report not in self.reports:
                return [problem]
        if int(self.reports["tainted"]) & FAULT_TAINTS and not self.faults:
            return [f"a fault tainted the kernel ({self.reports['tainted']})"]
        if self.reports["exit"] != "0":
            return [f"the command ended with status {self.reports['exit']}"]
        return []

    def excerpt(self, stages: range) -> list[str]:
        """Return the first fault or the dump of a hang, else the last words of a dead guest."""
        starts = self.faults_in(stages)
        if self.stage in stages:
            starts += [i for i, line in enumerate(self.lines) if line.startswith("sysrq: Show")]
        if starts:
            lines = self.lines[min(starts):][:EXCERPT_LINES]
            return list(takewhile(lambda line: not line.startswith("vm: "), lines))
        return self.lines[-15:] if self.stage in stages and "exit" not in self.reports else []
