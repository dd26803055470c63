# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Run tests with equal needs in one boot, and blame each fault on the test that caused it."""

import re
from dataclasses import asdict
from pathlib import Path

from discovery import KUNIT, Test
from guests import Run
from initramfs import Settings
from kernel_log import ALL_STAGES
from kernels import Kernel
from schedule import Place
from scoreboard import Attempt, Scoreboard
from tap import Result

# From guest/run-tests. A test's last line may lack its newline.
MARKER = re.compile(r"(.*)\x1evm: (begin|end) (\d+)")


class Batch:
    def __init__(self, kernel: Kernel, fabric: str, tests: list[Test], board: Scoreboard,
                 logs: Path) -> None:
        self.place = str(Place(kernel.name, fabric))
        self.board = board
        self.logs = logs
        self.attempts = [Attempt(test, self.place, board, logs) for test in tests]
        self.current: dict[int, Attempt] = {}
        self.begun = 0
        self.stray: list[str] = []

        needs = asdict(tests[0].needs)
        command = ["/run/vm/src/tools/vm/guest/run-tests"]
        command += [f"{test.program}:{test.case}" for test in tests]
        settings = Settings(kernel, command, logs, fabric,
                            load_module=not needs.pop("no_module"), **needs)
        self.run = Run(settings, self.on_output, self.on_log)

    def on_output(self, index: int, line: str) -> None:
        marker = MARKER.fullmatch(line)
        if not marker:
            if index in self.current:
                self.current[index].add(index, line)
            else:
                self.stray.append(line)
        elif marker[2] == "begin":
            self.begun = max(self.begun, int(marker[3]) + 1)
            self.current[index] = self.attempts[int(marker[3])]
            self.run.allow(self.current[index].test.timeout)
        else:
            if marker[1]:
                self.current[index].add(index, marker[1])
            self.current[index].statuses[index] = int(marker[3])
            self.run.allow(Settings.timeout)

    def on_log(self, index: int, line: str) -> None:
        if self.attempts[0].test.program == KUNIT:
            self.attempts[0].add(index, line)

    def execute(self) -> list[Test]:
        """Return the tests that need a fresh boot, because another broke this one."""
        self.board.say(self.place, "boot for " + " ".join(a.test.name for a in self.attempts))
        self.run.execute(lambda reason: self.board.count_repeated_boot(self.place, reason))

        boot = range(1) if self.begun else ALL_STAGES
        if problems := self.run.problems(boot):
            failure = Result("boot", "failed", problems + self.stray + self.run.evidence(boot))
            self.board.record(self.place, failure, self.logs)
        for stage, attempt in enumerate(self.attempts[:self.begun], start=1):
            stages = ALL_STAGES[stage:] if stage == self.begun else range(stage, stage + 1)
            attempt.conclude(self.run.problems(stages), self.run.evidence(stages))
        if not self.begun and not problems:
            self.attempts[0].conclude(["it never began"], self.stray)
        return [attempt.test for attempt in self.attempts[self.begun:]] if self.begun else []
