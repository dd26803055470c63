# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Run one guest, or a pair, under QEMU."""

import contextlib
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import initramfs
from initramfs import Settings
from kernel_log import ALL_STAGES, KernelLog

KERNEL_ARGUMENTS = (
    "console=ttyS0,115200 console_msg_format=syslog loglevel=5 printk.devkmsg=on panic=-1 "
    "oops=panic sysrq_always_enabled no_timer_check cryptomgr.notests dummy.numdummies=0 "
    # QEMU translates a program anew for each address at which it is loaded.
    "norandmaps"
)
# Each has two serial ports, which Linux calls ttyS0 and ttyS1.
BOARDS = {
    "x86_64": "-serial chardev:console -serial chardev:output",
    "aarch64": "-machine virt -cpu cortex-a72 "
               "-device pci-serial,chardev=console -device pci-serial,chardev=output",
}
# QEMU's escape for a serial break, which makes the next letter a SysRq key.
SYSRQ = b"\x01b"
SYSRQ_BLOCKED_TASKS = b"w"
SYSRQ_BUSY_PROCESSORS = b"l"
DUMP_SECONDS = 3
MOST_BOOTS = 3

LineHandler = Callable[[int, str], None]

# Only the main thread sees an interrupt. This passes it on to runs in the others.
cancelled = threading.Event()


def run_program(main: Callable[[], int], *expected_errors: type[Exception]) -> None:
    """Exit with main's status, stopping the guests on a signal and sparing users tracebacks."""
    errors: tuple[type[Exception], ...] = (OSError, *expected_errors)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{sys.argv[0]}: {Path(error.cmd[0]).name} failed")
    except errors as error:
        sys.exit(f"{sys.argv[0]}: {error}")


def option_value(path: Path) -> str:
    return str(path).replace(",", ",,")


def machine_options(settings: Settings) -> list[str]:
    cpus = 1 if settings.icount else settings.cpus
    if settings.kvm:
        accelerator = "-accel kvm -cpu host"
    elif settings.icount:
        accelerator = "-accel tcg -icount shift=0,sleep=off"
    else:
        accelerator = "-accel tcg,thread=multi"
    # Without ACPI, Linux finds one processor in each socket.
    return [*accelerator.split(), "-smp", f"{cpus},sockets={cpus}", "-m", settings.memory,
            *"-nodefaults -no-user-config -nic none -display none -no-reboot".split()]


def boot_options(settings: Settings, initrd: Path) -> list[str]:
    overlay = "vm_overlay=yes" if settings.needs_overlay else ""
    share = "local,security_model=none,multidevs=remap"
    return [
        "-kernel", str(settings.kernel.directory / "vmlinuz"), "-initrd", str(initrd),
        "-append", f"{KERNEL_ARGUMENTS} {overlay} {settings.append}",
        "-virtfs", f"{share},mount_tag=host,path=/,readonly=on",
        "-virtfs", f"{share},mount_tag=shared,path={option_value(settings.results)}",
    ]


def link_options(index: int, link: socket.socket) -> list[str]:
    return ["-netdev", f"socket,id=link,fd={link.fileno()}", "-device",
            f"virtio-net-pci,netdev=link,romfile=,mac=02:00:00:00:00:0{index + 1}"]


class SerialPort:
    """The host's end of a serial port, read line by line and copied to a file."""

    def __init__(self, copy: Path, handle: Callable[[str], None]) -> None:
        self.host_end, self.guest_end = socket.socketpair()
        self.copy = copy.open("wb", buffering=0)
        self.handle = handle
        self.partial = b""

    def read(self) -> bool:
        """Pass on the lines that have arrived. Return False at the end."""
        try:
            data = self.host_end.recv(65536)
        except ConnectionResetError:
            data = b""
        self.copy.write(data)
        *lines, self.partial = (self.partial + data).split(b"\n")
        if not data and self.partial:
            lines.append(self.partial)
        for line in lines:
            self.handle(line.decode(errors="backslashreplace").rstrip("\r"))
        return bool(data)

    def close(self) -> None:
        self.host_end.close()
        self.copy.close()


class Guest:
    def __init__(self, settings: Settings, index: int, initrd: Path,
                 link: socket.socket | None, on_output: LineHandler, on_log: LineHandler) -> None:
        self.log = KernelLog()
        self.console = SerialPort(settings.results / f"kernel{index}.log",
                                  lambda line: on_log(index, self.log.add(line)))
        self.output = SerialPort(settings.results / f"output{index}.log",
                                 lambda line: on_output(index, line))
        passed = [self.console.guest_end, self.output.guest_end] + ([link] if link else [])
        output = "stdio,signal=off" if settings.interactive else f"socket,fd={passed[1].fileno()}"
        architecture = settings.kernel.architecture
        self.process = subprocess.Popen(
            # QEMU must not outlive this program, however that ends.
            ["setpriv", "--pdeathsig", "KILL", f"qemu-system-{architecture}",
             *machine_options(settings), *boot_options(settings, initrd),
             *(link_options(index, link) if link else []),
             "-chardev", f"socket,fd={passed[0].fileno()},id=console,mux=on",
             "-chardev", f"{output},id=output",
             *BOARDS[architecture].split()],
            stdin=None if settings.interactive else subprocess.DEVNULL,
            start_new_session=not settings.interactive,
            pass_fds=[end.fileno() for end in passed])
        for end in passed:
            end.close()

    def sysrq(self, key: bytes) -> None:
        with contextlib.suppress(OSError):
            self.console.host_end.sendall(SYSRQ + key)

    def stop(self) -> None:
        # SIGTERM lets QEMU restore the terminal.
        self.process.terminate()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.console.close()
        self.output.close()


class Run:
    """One boot of a guest or a pair. A handler may move the deadline."""

    def __init__(self, settings: Settings, on_output: LineHandler,
                 on_log: LineHandler = lambda index, line: None) -> None:
        self.settings = settings
        self.handlers = (on_output, on_log)
        self.guests: list[Guest] = []
        self.deadline = float("inf")
        self.timed_out = False

    def allow(self, seconds: float) -> None:
        if not self.timed_out:
            self.deadline = time.monotonic() + seconds if seconds else float("inf")

    def execute(self, on_repeat: Callable[[str], None]) -> None:
        """On a busy host the emulator can trip a booting kernel, which is no fault of ours."""
        self.boot()
        for failed in range(1, MOST_BOOTS):
            logs = [guest.log for guest in self.guests]
            panics = [log.panic for log in logs if log.panic]
            if not panics or any("loading" in log.reports for log in logs):
                return
            on_repeat(f"booting again, after a panic before the module was loaded: {panics[0]}")
            for index in range(len(logs)):
                file = self.settings.results / f"kernel{index}.log"
                file.rename(file.with_suffix(f".panic{failed}.log"))
            self.guests, self.timed_out = [], False
            self.boot()

    def boot(self) -> None:
        sync = self.settings.results / ".sync"
        shutil.rmtree(sync, ignore_errors=True)
        sync.mkdir(parents=True)
        (sync / "hosts").write_text(initramfs.hosts_file())
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, sync, ignore_errors=True)
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cmf-vm-")))
            links = socket.socketpair() if self.settings.pair else [None]
            for index, link in enumerate(links):
                initrd = initramfs.write(self.settings, index, scratch)
                self.guests.append(Guest(self.settings, index, initrd, link, *self.handlers))
                cleanup.callback(self.guests[-1].stop)
            self.allow(self.settings.timeout)
            self.watch()

    def watch(self) -> None:
        with selectors.DefaultSelector() as ports:
            for guest in self.guests:
                for port in (guest.console, guest.output):
                    ports.register(port.host_end, selectors.EVENT_READ, port)
            self.relay(ports, lambda: self.deadline)
            if not ports.get_map() or self.lost_a_guest():
                return
            self.timed_out = True
            for key in (SYSRQ_BLOCKED_TASKS, SYSRQ_BUSY_PROCESSORS):
                for guest in self.guests:
                    guest.sysrq(key)
                end = time.monotonic() + DUMP_SECONDS
                self.relay(ports, lambda: end)

    def relay(self, ports: selectors.BaseSelector, deadline: Callable[[], float]) -> None:
        while ports.get_map() and time.monotonic() < deadline():
            if cancelled.is_set():
                raise KeyboardInterrupt
            ready = ports.select(0.5)
            for key, _ in ready:
                if not key.data.read():
                    ports.unregister(key.fileobj)
            if not ready and self.lost_a_guest():
                return

    def lost_a_guest(self) -> bool:
        """The survivor of a pair would wait for the other for ever."""
        return any(guest.process.poll() is not None and "exit" not in guest.log.reports
                   for guest in self.guests)

    def label(self, index: int) -> str:
        return f"[{index}] " if self.settings.pair else ""

    def problems(self, stages: range = ALL_STAGES) -> list[str]:
        """Say what went wrong. A run has passed only if there is nothing."""
        is_last = max(guest.log.stage for guest in self.guests) in stages
        found = ["timed out"] if self.timed_out and is_last else []
        return found + [self.label(index) + problem for index, guest in enumerate(self.guests)
                        for problem in guest.log.problems(stages)]

    def evidence(self, stages: range = ALL_STAGES) -> list[str]:
        """Return the parts of the kernel logs that explain the problems."""
        return [self.label(index) + line for index, guest in enumerate(self.guests)
                for line in guest.log.excerpt(stages)]
