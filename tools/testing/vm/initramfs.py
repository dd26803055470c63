# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a guest is told: its initramfs, with the settings of one run."""

import lzma
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from kernel_log import FAULT_TAINTS
from kernels import BUILD, SOURCE, SYSTEM_PATH, VM, Kernel

# The guest has its own, empty, copies of these.
PRIVATE_DIRECTORIES = ("/tmp", "/var/tmp", "/run", "/dev/shm")


@dataclass(frozen=True)
class Fabric:
    device: str
    netdev: str
    # What to build for the kernel, besides the module
    targets: tuple[str, ...] = ()


FABRICS = {"roce": Fabric("rxe0", "d0"), "ib": Fabric("vib0", "ib0", ("subnet",))}


@dataclass
class Settings:
    kernel: Kernel
    command: list[str]
    results: Path
    fabric: str = "roce"
    append: str = ""
    memory: str = "2G"
    cpus: int = 2
    timeout: float = 300
    icount: bool = False
    kvm: bool = False
    overlay: bool = False
    load_module: bool = True
    interactive: bool = False
    pair: bool = False
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def needs_overlay(self) -> bool:
        return self.overlay or self.kernel.root is not None


def identity(prefix: str, index: int) -> dict[str, str]:
    """Name a guest, with addresses from the ranges reserved for documentation."""
    return {
        f"{prefix}_HOSTNAME": f"guest{index}",
        f"{prefix}_ADDR": f"192.0.2.{index + 1}",
        f"{prefix}_ADDR2": f"198.51.100.{index + 1}",
        f"{prefix}_ADDR6": f"2001:db8::{index + 1}",
    }


def environment_script(settings: Settings, index: int) -> str:
    fabric = FABRICS[settings.fabric]
    exported = identity("VM", index) | {
        "PATH": "/run/vm/build/bin:/run/vm/build/selftests/helpers:/run/vm/bin:" + SYSTEM_PATH,
        "HOME": "/run/vm/home",
        "TERM": os.environ.get("TERM", "dumb") if settings.interactive else "dumb",
        "CMF_SRC": "/run/vm/src",
        "CMF_BUILD": "/run/vm/build",
        "VM_FAULT_TAINTS": str(FAULT_TAINTS),
        "VM_INDEX": str(index),
        "VM_NETDEV": "eth0" if settings.pair else fabric.netdev,
        "VM_DEVICE": fabric.device,
        "VM_FABRIC": settings.fabric,
        "VM_KERNEL": settings.kernel.name,
        "VM_KERNEL_DIR": str(settings.kernel.directory),
        "VM_RELEASE": settings.kernel.release,
        "VM_RESULTS": "/run/vm/shared",
        "VM_SYNC": "/run/vm/shared/.sync",
    }
    if settings.pair:
        exported |= identity("VM_PEER", 1 - index)
    columns, rows = shutil.get_terminal_size()
    private = {
        "VM_DIRECTORY": os.getcwd(),
        "VM_OVERLAY": "yes" if settings.overlay else "",
        "VM_LOAD_MODULE": "yes" if settings.load_module else "",
        "VM_INTERACTIVE": f"rows {rows} cols {columns}" if settings.interactive else "",
    }
    lines = [f"export {name}={shlex.quote(value)}"
             for name, value in (exported | settings.environment).items()]
    lines += [f"{name}={shlex.quote(value)}" for name, value in private.items()]
    return "\n".join([*lines, f"VM_COMMAND=({shlex.join(settings.command)})", ""])


def binds(settings: Settings) -> str:
    """List what the guest mounts from the host, over its own directories."""
    wanted = [str(SOURCE), str(BUILD), str(settings.kernel.directory), os.getcwd()]
    wanted += [word for word in settings.command if os.path.exists(word)]
    hidden: list[Path] = []
    for path in sorted({Path(os.path.abspath(word)) for word in wanted}):
        is_private = any(Path(top) in path.parents for top in PRIVATE_DIRECTORIES)
        is_hidden = is_private or settings.kernel.root
        if is_hidden and not any(path.is_relative_to(other) for other in hidden):
            hidden.append(path)
    pairs = [(path.resolve(), str(path)) for path in hidden]
    # Ordinary users can reach these even if the checkout is in a private home.
    pairs += [(SOURCE, "/run/vm/src"), (BUILD, "/run/vm/build")]
    if os.path.isfile("/etc/hosts") and not os.path.islink("/etc/hosts"):
        pairs += [(settings.results / ".sync/hosts", "/etc/hosts")]
    return "".join(f"{source}\t{target}\n" for source, target in pairs)


def hosts_file() -> str:
    guests = [identity("VM", index) for index in (0, 1)]
    lines = [f"{guest['VM_ADDR']} {guest['VM_HOSTNAME']}\n" for guest in guests]
    return "127.0.0.1 localhost\n::1 localhost\n" + "".join(lines)


def boot_modules(settings: Settings) -> dict[str, bytes]:
    """Return the modules that mount the root, named so that they sort in loading order."""
    names = ["virtio_pci", "9pnet_virtio", "9p"]
    names += ["overlay"] if settings.needs_overlay else []
    modules = {}
    for position, file in enumerate(settings.kernel.files_to_load(*names)):
        content = file.read_bytes()
        if file.suffix == ".xz":
            content = lzma.decompress(content)
        modules[f"modules/{position:02}.ko"] = content
    return modules


def write(settings: Settings, index: int, directory: Path) -> Path:
    """Create the initramfs of one guest under directory, and return its path."""
    kernel_directory = shlex.quote(str(settings.kernel.directory))
    guest_root = settings.kernel.root or Path("/")
    modprobe = (f"#!/bin/sh\nexport PATH=/run/vm/bin:{SYSTEM_PATH}\n"
                f'exec /sbin/modprobe -d {kernel_directory} "$@"\n')
    files = boot_modules(settings) | {
        "init": (VM / "guest/init").read_bytes(),
        "bin/busybox": (guest_root / "bin/busybox").read_bytes(),
        "root-path": os.fsencode(guest_root),
        "settings/bin/modprobe": modprobe.encode(),
        "settings/bin/subnet": (SOURCE / "tools/testing/subnet/subnet").read_bytes(),
        "settings/binds": os.fsencode(binds(settings)),
        "settings/build-tree.conf": settings.kernel.modprobe_rules().encode(),
        "settings/environment": os.fsencode(environment_script(settings, index)),
    }
    root = directory / f"root{index}"
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
        (root / name).chmod(0o755)
    for applet in ("cat", "cp", "insmod", "ln", "mkdir", "mount", "switch_root"):
        (root / "bin" / applet).symlink_to("busybox")

    archive = directory / f"initramfs{index}"
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", str(archive)],
                   cwd=root, input=names, text=True, check=True)
    return archive
