# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Judge a guest by its kernel log, which also carries the guest's reports."""

import re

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


class KernelLog:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.faults: list[int] = []
        self.reports: dict[str, str] = {}

    def add(self, line: str) -> str:
        """Take a line from the console, and return it without level and time."""
        prefix = PREFIX.match(line)
        text = line[prefix.end():] if prefix else line
        critical = prefix is not None and int(prefix[1]) % 8 <= LOGLEVEL_CRIT
        if text.startswith("vm: "):
            name, _, value = text.removeprefix("vm: ").partition(" ")
            self.reports[name] = value
        elif critical or FAULT.match(text):
            self.faults.append(len(self.lines))
        self.lines.append(text)
        return text

    def problems(self) -> list[str]:
        """Say what is wrong, apart from the command's exit status."""
        found = []
        if self.faults:
            found.append(f"the kernel log is not clean: {self.headline(self.faults)}")
        elif int(self.reports.get("tainted", 0)) & FAULT_TAINTS:
            found.append(f"a fault tainted the kernel ({self.reports['tainted']})")

        if "ready" not in self.reports:
            found.append("the guest was never ready")
        elif "stopping" not in self.reports:
            found.append("the guest stopped before the command ended")
        elif "unloaded" not in self.reports:
            found.append("the module did not unload")
        elif "exit" not in self.reports:
            found.append("the guest did not report an exit status")
        return found

    def headline(self, faults: list[int]) -> str:
        """Pick the line that best names the first of these faults."""
        lines = [self.lines[index] for index in faults]
        return next((line for line in lines if "cut here" not in line), lines[0])

    def excerpt(self) -> list[str]:
        """Return the first fault, else the blocked tasks, else the last lines."""
        dumps = [i for i, line in enumerate(self.lines) if line.startswith("sysrq: Show")]
        starts = self.faults + dumps
        return self.lines[min(starts):][:120] if starts else self.lines[-15:]
