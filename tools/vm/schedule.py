# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Decide which test runs on which kernel, and account for the rest."""

from discovery import SELFTESTS, Test, select
from kernels import distribution_kernels

# The tests of each kernel
Schedule = dict[str, list[Test]]


def series(kernel: str) -> str:
    known = distribution_kernels()
    return {"oldest": known[0], "default": known[-1]}.get(kernel, kernel)


def can_run(test: Test, kernel: str) -> bool:
    kind = "debug" if kernel == "debug" else "distribution"
    return not test.host and bool({kind, series(kernel)} & set(map(series, test.kernels)))


def full_schedule(tests: list[Test], kernels: list[str]) -> Schedule:
    return {kernel: [test for test in tests if can_run(test, kernel)] for kernel in kernels}


def quick_schedule(tests: list[Test], kernels: list[str]) -> Schedule:
    """Follow tools/selftests/schedule. The kernels end with the default one."""
    schedule: Schedule = {kernel: [] for kernel in kernels}
    for line in (SELFTESTS / "schedule").read_text().splitlines():
        if words := line.partition("#")[0].split():
            kernel = series(words[0])
            schedule[kernel] += [test for test in select(words[1:]) if can_run(test, kernel)]
    for test in tests:
        if not test.host and test not in schedule["debug"]:
            possible = [kernel for kernel in kernels if can_run(test, kernel)]
            if possible:
                schedule[possible[-1]].append(test)
    return {kernel: list(dict.fromkeys(chosen)) for kernel, chosen in schedule.items()}


def left_out(tests: list[Test], schedule: Schedule) -> dict[str, list[str]]:
    """Name the tests that do not run whole on a kernel, under a heading for each reason."""
    names: dict[str, list[str]] = {}
    for kernel, chosen in schedule.items():
        for test in tests:
            if test.host or test in chosen:
                continue
            if not can_run(test, kernel):
                heading = f"Cannot run on {kernel}"
            elif any(other.name == test.name for other in chosen):
                heading = f"Only some cases on {kernel}"
            else:
                heading = f"Left off {kernel} to save time"
            names.setdefault(heading, []).append(test.name)
    return names
