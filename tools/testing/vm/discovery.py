# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Find the tests, and read what each needs from its "vm:" comment."""

import fnmatch
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from initramfs import FABRICS, Settings
from kernels import SOURCE

NEEDS_LINE = re.compile(r"^\s*(?:#|//|/?\*)\s*vm:(.*?)(?:\*/)?\s*$", re.MULTILINE)
KUNIT_CASE = re.compile(r"^\s*KUNIT_CASE\w*\(", re.MULTILINE)
KUNIT = "kunit"
SELFTESTS = SOURCE / "tools/testing/selftests"


class UsageError(Exception):
    pass


@dataclass(frozen=True)
class Needs:
    """Tests with equal needs share a boot."""

    append: str = ""
    memory: str = Settings.memory
    # 0 leaves it to the kernel's kind.
    cpus: int = 0
    pair: bool = False
    overlay: bool = False
    no_module: bool = False


@dataclass(frozen=True)
class Test:
    name: str
    # Relative to the source or the build tree, as tools/testing/vm/guest/run-tests expects.
    program: str
    needs: Needs = Needs()
    kernels: tuple[str, ...] = ("debug", "distribution")
    fabrics: tuple[str, ...] = tuple(FABRICS)
    host: bool = False
    timeout: int = 300
    case: str = ""
    # A target to build for the kernel first
    make: str = ""


def read_test(file: Path) -> Test:
    needs: dict[str, Any] = {}
    fields: dict[str, Any] = {}
    for word in " ".join(NEEDS_LINE.findall(file.read_text())).split():
        match word.partition("="):
            case ("pair" | "overlay" | "no-module" as flag, "", ""):
                needs[flag.replace("-", "_")] = True
            case ("append", "=", text):
                needs["append"] = f"{needs.get('append', '')} {text}".strip()
            case ("memory", "=", size):
                needs["memory"] = size
            case ("cpus", "=", count) if count.isdigit():
                needs["cpus"] = int(count)
            case ("host", "", ""):
                fields["host"] = True
            case ("kernels", "=", names) if re.fullmatch(
                    r"((debug|distribution|default|newest|\d+\.\d+)(,|$))+", names):
                fields["kernels"] = tuple(names.split(","))
            case ("fabric", "=", name) if name in FABRICS:
                fields["fabrics"] = (name,)
            case ("make", "=", target):
                fields["make"] = target
            case ("timeout", "=", seconds) if seconds.isdigit():
                fields["timeout"] = int(seconds)
            case _:
                raise UsageError(f"{file}: cannot understand the need '{word}'")
    # The virtual subnet does not reach beyond its guest.
    if needs.get("pair"):
        fields["fabrics"] = ("roce",)
    program = f"selftests/{file.stem}" if file.suffix == ".c" else str(file.relative_to(SOURCE))
    return Test(file.stem.removeprefix("test_"), program, Needs(**needs), **fields)


def kunit_case_count() -> int:
    return sum(len(KUNIT_CASE.findall(file.read_text()))
               for file in (SOURCE / "kunit").glob("*.c"))


def kunit_test(case: str) -> Test:
    # No selftest has these needs, so KUnit gets a boot to itself.
    append = "kunit.enable=1" + (f" kunit.filter_glob={case}" if case else "")
    return Test(KUNIT, KUNIT, Needs(append=append), kernels=("debug",), fabrics=("roce",),
                timeout=600, case=case)


def select(selections: list[str]) -> list[Test]:
    """Return the tests that [FOLDER/]NAME[:CASE] patterns choose, or all if there are none."""
    files = sorted(SELFTESTS.glob("*/test_*"))
    files = [file for file in files if file.suffix in (".c", ".sh")]
    chosen = []
    for selection in selections or ["*"]:
        name, _, case = selection.partition(":")
        stem = Path(name).name.removeprefix("test_").removesuffix(".c").removesuffix(".sh")
        pattern = f"{Path(name).parent.name or '*'}/test_{stem}"
        found = [kunit_test(case)] if fnmatch.fnmatch(KUNIT, name) else []
        found += [replace(read_test(file), case=case) for file in files
                  if file.with_suffix("").match(pattern)]
        if not found:
            names = " ".join(file.stem.removeprefix("test_") for file in files)
            raise UsageError(f"no test is called '{name}'; there are: {KUNIT} {names}")
        chosen += found
    return list(dict.fromkeys(chosen))
