# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Guest kernels, and this project's files built for them."""

import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

VM = Path(__file__).resolve().parent
SOURCE = VM.parents[2]
BUILD = Path(os.environ.get("CMF_BUILD", SOURCE / "build")).resolve()
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def output_of(*command: str | Path) -> str:
    environment = os.environ | {"PATH": f"{os.environ['PATH']}:{SYSTEM_PATH}"}
    return subprocess.check_output(command, text=True, env=environment).strip()


@functools.cache
def distribution_kernels() -> list[str]:
    return output_of(VM / "kernel", "--list").split()


def new_log_directory(prefix: str) -> Path:
    """Create a directory for one run's logs, and delete those more than a day old."""
    parent = BUILD / "logs"
    parent.mkdir(parents=True, exist_ok=True)
    for old in parent.iterdir():
        if old.stat().st_mtime < time.time() - 24 * 3600:
            shutil.rmtree(old, ignore_errors=True)
    directory = Path(tempfile.mkdtemp(prefix=time.strftime(f"{prefix}-%H%M%S-"), dir=parent))
    directory.chmod(0o755)
    return directory


def make(*arguments: str) -> None:
    """Build quietly, with the variables but not the job server of a calling make."""
    variables = os.environ.get("MAKEFLAGS", "").partition("-- ")[2]
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    subprocess.run(
        ["make", "-s", jobs, "-C", str(SOURCE), f"O={BUILD}", "KBUILD_QUIET=-s", *arguments],
        env=os.environ | {"MAKEFLAGS": f"-- {variables}"}, stdout=2, check=True)


class Kernel:
    def __init__(self, name: str) -> None:
        self.name = name
        self.directory = Path(output_of(VM / "kernel", name)).resolve()
        self.release = (self.directory / "release").read_text().strip()
        # The host's programs are of no use on another architecture.
        foreign = self.directory / "architecture"
        self.architecture = foreign.read_text().strip() if foreign.exists() else "x86_64"
        self.root = self.directory if foreign.exists() else None
        self.module_directory = BUILD / "module" / self.release

    def build_module(self, *more_targets: str) -> None:
        make("module", *more_targets, f"K={self.name}", "KDIR=")

    def files_to_load(self, *modules: str) -> list[Path]:
        """Return the files of these modules and of what they need, in loading order."""
        plan = output_of("modprobe", "-C", "/dev/null", "-d", self.directory, "-S", self.release,
                         "--show-depends", "-a", *modules)
        files = [line.removeprefix("insmod ").strip() for line in plan.splitlines()
                 if line.startswith("insmod ")]
        return [Path(file) for file in dict.fromkeys(files)]

    def modprobe_rules(self) -> str:
        """Teach modprobe the build tree's modules, which spares a slow depmod."""
        rules = ""
        for file in sorted([*self.module_directory.rglob("*.ko"),
                            *(BUILD / "subnet" / self.release).glob("*.ko")]):
            name = file.stem.replace("-", "_")
            needs = output_of("modinfo", "-F", "depends", file).replace(",", " ")
            load = f"insmod /run/vm/build/{file.relative_to(BUILD)} $CMDLINE_OPTS"
            if needs:
                load = f"modprobe -a {needs} && {load}"
            rules += f"install {name} [ -d /sys/module/{name} ] || {{ {load}; }}\n"
            rules += f"remove {name} [ ! -d /sys/module/{name} ] || rmmod {name}\n"
        return rules
