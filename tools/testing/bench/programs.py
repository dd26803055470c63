# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Start the benchmark's programs, and collect the figures that they print."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ["CMF_BUILD"])
CMFILTER = str(BUILD / "bin/cmfilter")
# A port for each of rdma_cm's listeners follows PORT, all below the ephemeral range.
PORT = 2500
MATCHES = 50_000

Command = list[str]
Figures = dict[str, float]


class BenchError(Exception):
    """A program failed, so there is no figure."""


def command(program: str, *words: str, **options: int | str) -> Command:
    """Build a command line. True stands for an option without a value."""
    line = [program if "/" in program else str(BUILD / "bench" / program), *words]
    for name, value in options.items():
        if value is not False:
            line += ["--" + name.replace("_", "-")] + ([] if value is True else [str(value)])
    return line


def in_job(line: Command, job: int) -> Command:
    return [*command(CMFILTER, "run", job=job), "--", *line]


def figures_in(output: str) -> Figures:
    lines = (line.split() for line in output.splitlines())
    return {words[0]: float(words[1]) for words in lines if len(words) == 2}


def check(line: Command, status: int) -> None:
    if status:
        raise BenchError(f"{' '.join(line)} ended with status {status}")


def run(line: Command) -> Figures:
    done = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=False)
    check(line, done.returncode)
    return figures_in(done.stdout)


@contextlib.contextmanager
def serving(line: Command) -> Iterator[Figures]:
    """Start a server. It must end by itself, having seen all the connections it expects."""
    figures: Figures = {}
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            while not (text := server.stdout.readline()).startswith("listening"):
                if not text:
                    raise BenchError(f"{' '.join(line)} did not start to listen")
                figures |= figures_in(text)
            yield figures
            figures |= figures_in(server.stdout.read())
            check(line, server.wait())
        finally:
            server.kill()


@dataclass
class Load:
    """What the client asks of a server."""

    address: str
    count: int
    in_flight: int = 1
    listeners: int = 1
    queue_pairs: bool = False
    sharers: int = 1
    clients: int = 0

    def server_command(self, server: str, count: int) -> Command:
        options: dict[str, int | str] = {"address": self.address, "port": PORT, "count": count}
        stock = options | {"listeners": self.listeners, "port_each": True,
                           "queue_pairs": self.queue_pairs}
        return {
            "rdma_cm": command("rdma_cm_server", **stock),
            "wildcard": command("rdma_cm_server", "wildcard", **stock),
            "ours": command("filter_server", listeners=self.listeners, **options),
            "matching": command("filter_server", listeners=self.listeners, matches=MATCHES,
                                **options),
            "sharing": command("filter_server", "share", listeners=self.sharers,
                               clients=self.clients or False, **options),
            "listen": command(CMFILTER, "listen", port=PORT, match="0:str=0000", reply="0000",
                              count=count, quiet=True),
            "run": command(CMFILTER, "run", port=PORT, match="0:str=0000")
            + ["--", *command("rdma_cm_server", **stock)],
        }[server]

    def against(self, server: str) -> Figures:
        # The client adds one round to warm up, and one connection at the end.
        total = self.clients + self.in_flight + self.count + 1
        with serving(self.server_command(server, total)) as figures:
            if server == "run":
                # Undiverted, it would serve the port just as well.
                subprocess.run(command(CMFILTER, "list", port=PORT), stdout=subprocess.DEVNULL,
                               check=True)
            figures |= run(command(
                "client", address=self.address, port=PORT, count=self.count,
                in_flight=self.in_flight, listeners=self.listeners, queue_pairs=self.queue_pairs,
                port_each=server in ("rdma_cm", "wildcard"), clients=self.clients or False))
        return figures
