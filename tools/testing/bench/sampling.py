# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Show where a metered span's cost goes, by sampling it with perf's timer."""

import bisect
import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

# A prime number of nanoseconds, so that sampling does not fall into step with a loop.
PERIOD = 60013
TOP = 500


def copy_symbols(results: Path) -> None:
    """Naming functions is left until after the run, since it is slow in a guest."""
    (results / "kallsyms").unlink(missing_ok=True)
    (results / "kallsyms").write_bytes(Path("/proc/kallsyms").read_bytes())


def sample(results: Path, case: str, figure: str, action: Callable[[], object]) -> None:
    """Repeat action under perf, which the meter switches on for the figure's span."""
    with tempfile.TemporaryDirectory() as directory:
        for name in ("control", "ack"):
            os.mkfifo(f"{directory}/{name}")
        with subprocess.Popen(
                ["perf", "record", "--quiet", "--all-cpus", "-g", "--kernel-callchains",
                 "--no-buildid", "--no-bpf-event", "--event", "cpu-clock:I", "--count", str(PERIOD),
                 "--mmap-pages", "32M", "--delay", "-1", "--output", f"{directory}/data",
                 "--control", f"fifo:{directory}/control,{directory}/ack"]) as perf:
            os.environ.update(BENCH_PERF=directory, BENCH_PERF_FIGURE=figure)
            try:
                action()
            finally:
                del os.environ["BENCH_PERF"]
                perf.send_signal(signal.SIGINT)
        stem = f"{case.replace('/', '+')}.{figure}"
        shutil.copyfile(f"{directory}/data", results / f"{stem}.perf")
        (results / f"{stem}.symbols").hardlink_to(results / "kallsyms")


class Symbols:
    def __init__(self, kallsyms: Path) -> None:
        fields = (line.split() for line in kallsyms.read_text().splitlines())
        self.table = sorted((int(address, 16), name) for address, kind, name, *_ in fields
                            if kind in "tTW")

    def name(self, address: str) -> str:
        index = bisect.bisect(self.table, int(address, 16), key=lambda symbol: symbol[0])
        return self.table[index - 1][1] if index else "[userspace]"


def summarise(samples: list[str], symbols: Symbols, cost: float) -> str:
    """A sample is a line with the task's name, and one for each frame from the innermost."""
    tasks: Counter[str] = Counter()
    own: Counter[str] = Counter()
    inclusive: Counter[str] = Counter()
    for text in samples:
        task, *frames = text.strip().splitlines()
        functions = [symbols.name(frame) for frame in frames] or ["[userspace]"]
        tasks["kworker" if task.startswith("kworker") else task.strip()] += 1
        own.update(functions[:1])
        inclusive.update(set(functions))

    lines = [f"{cost:,.0f} for each operation, shared out over {len(samples)} samples"]
    for title, counts in (("Tasks", tasks), ("Functions, with what they call", inclusive),
                          ("Functions alone", own)):
        lines += ["", title]
        lines += [f"{cost * count / len(samples):12,.0f}  {name}"
                  for name, count in counts.most_common(TOP)]
    return "\n".join(lines) + "\n"


def write_profiles(results: Path, cost_of: Callable[[str, str], float]) -> None:
    """Sampling adds to the cost, so what is shared out is the cost of the plain runs."""
    for data in results.glob("*.perf"):
        case, figure = data.stem.replace("+", "/").split(".")
        script = subprocess.check_output(
            ["perf", "script", "--force", "--input", data, "--fields", "comm,ip"], text=True)
        samples = [text for text in script.split("\n\n") if text.strip()]
        symbols = data.with_suffix(".symbols")
        (results / f"{case.replace('/', '-')}.profile").write_text(
            summarise(samples, Symbols(symbols), cost_of(case, figure)))
        symbols.unlink()
        data.unlink()
