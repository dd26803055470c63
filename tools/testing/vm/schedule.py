# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Decide which test runs on which kernel and fabric, and account for the rest."""

from typing import NamedTuple

from discovery import SELFTESTS, Test, select
from initramfs import Settings
from kernels import distribution_kernels


class Place(NamedTuple):
    kernel: str
    fabric: str = Settings.fabric

    def __str__(self) -> str:
        kernel = self.kernel.rpartition("/")[2]
        return kernel if self.fabric == Settings.fabric else f"{kernel}/{self.fabric}"


Schedule = dict[Place, list[Test]]


def series(kernel: str) -> str:
    known = distribution_kernels()
    return {"oldest": known[0], "middle": known[1], "default": known[-1]}.get(kernel, kernel)


def can_run(test: Test, place: Place) -> bool:
    kind = "debug" if place.kernel == "debug" else "distribution"
    return (not test.host and place.fabric in test.fabrics
            and bool({kind, series(place.kernel)} & set(map(series, test.kernels))))


def full_schedule(tests: list[Test], places: list[Place]) -> Schedule:
    return {place: [test for test in tests if can_run(test, place)] for place in places}


def quick_schedule(tests: list[Test], places: list[Place]) -> Schedule:
    """Follow tools/testing/selftests/schedule. Each fabric's places end with the default kernel."""
    schedule: Schedule = {place: [] for place in places}
    for line in (SELFTESTS / "schedule").read_text().splitlines():
        if words := line.partition("#")[0].split():
            kernel, *fabric = words[0].split("/")
            place = Place(series(kernel), *fabric)
            schedule[place] += [test for test in select(words[1:]) if can_run(test, place)]
    for test in tests:
        fabric_places = [place for place in places if place.fabric == test.fabrics[0]]
        possible = [place for place in fabric_places if can_run(test, place)]
        if possible and test not in schedule[Place("debug", test.fabrics[0])]:
            schedule[possible[-1]].append(test)
    return {place: list(dict.fromkeys(chosen)) for place, chosen in schedule.items()}


def left_out(tests: list[Test], schedule: Schedule) -> dict[str, list[str]]:
    """Name the tests that do not run whole in a place, under a heading for each reason."""
    names: dict[str, list[str]] = {}
    for place, chosen in schedule.items():
        for test in tests:
            if test.host or test in chosen:
                continue
            if place.fabric not in test.fabrics:
                heading = f"Not for the fabric {place.fabric}"
            elif not can_run(test, place):
                heading = f"Cannot run on {place}"
            elif any(other.name == test.name for other in chosen):
                heading = f"Only some cases on {place}"
            else:
                heading = f"Left off {place} to save time"
            if test.name not in names.setdefault(heading, []):
                names[heading].append(test.name)
    return names
