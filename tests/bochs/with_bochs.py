"""Runs a command in which the tests can call AVX-512 kernels on any x86-64 processor.

usage: with_bochs.py BOCHS LINUX_IMAGE COMMAND...

qemu has no AVX-512, so this boots Linux on a Sapphire Rapids that Bochs emulates. Bochs's serial
ports and network cards are slow, so the two sides talk through the guest's memory; see guest.c. The
harness connects to the socket that STRIDEGEN_X86_EMULATOR names, once for each library.
"""

import contextlib
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MARKER = "Mailbox."
MESSAGE_BYTES = 65000  # two mailboxes fit in one of Bochs's blocks of memory, of 128 KiB
HEADER = struct.Struct("<BH")  # the session and the size, after the byte that says "full"
GUEST_MIB = 1000
BOOT_SECONDS = 120

# Bochs reports FSRM with fast strings off, which breaks Linux's memmove. The options after that
# one only save time.
ISOLINUX = f"""default linux
label linux
kernel vmlinuz
append initrd=initrd console=ttyS0 quiet mem={GUEST_MIB}M nopat iomem=relaxed \
clearcpuid=fsrm acpi=off mitigations=off cryptomgr.notests init_on_alloc=0
"""

BOCHSRC = f"""megs: {GUEST_MIB + 24}
cpu: model=sapphire_rapids, ips=200000000
clock: sync=none
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
vga: update_freq=1
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.txt
log: /dev/null
"""


def make_boot_disc(folder: Path, linux: str) -> None:
    root, disc = folder / "root", folder / "disc"
    for each in (root / "dev", root / "lib64", root / "lib", disc):
        each.mkdir(parents=True)
    cc = ["cc", "-O1", "-Wall", "-Werror", f"-I{ROOT}/runtime/include", "-I/usr/include/dlpack"]
    cc += [f'-DMARKER="{MARKER}"', f"-DMESSAGE_BYTES={MESSAGE_BYTES}"]
    cc += [f"-DSHARED_ADDRESS={(GUEST_MIB + 8) << 20}"]
    subprocess.run([*cc, ROOT / "tests/bochs/guest.c", "-o", root / "init"], check=True)
    subprocess.run([*cc, ROOT / "tests/support/emulated.c", "-o", root / "emulated"], check=True)
    shutil.copy("/lib64/ld-linux-x86-64.so.2", root / "lib64")
    for library in ("libc.so.6", "libm.so.6"):
        shutil.copy(f"/lib/x86_64-linux-gnu/{library}", root / "lib")
    subprocess.run(
        ["bsdtar", "-cf", disc / "initrd", "--format", "newc", "-C", root, "."], check=True
    )
    shutil.copy(linux, disc / "vmlinuz")
    shutil.copy("/usr/lib/ISOLINUX/isolinux.bin", disc)
    shutil.copy("/usr/lib/syslinux/modules/bios/ldlinux.c32", disc)
    (disc / "isolinux.cfg").write_text(ISOLINUX)
    options = "boot=isolinux.bin,boot-type=no-emulation,boot-load-size=4,boot-info-table"
    iso = ["bsdtar", "-cf", f"{folder}/boot.iso", "--format", "iso9660", "--options", options]
    subprocess.run([*iso, "-C", disc, "."], check=True)


def start_bochs(program: str, folder: Path) -> subprocess.Popen[bytes]:
    (folder / "bochsrc").write_text(BOCHSRC)
    (folder / "console.txt").touch()
    with (folder / "bochs.txt").open("w") as log:
        return subprocess.Popen(
            [program, "-q", "-f", "bochsrc"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def wait_for_guest(bochs: subprocess.Popen[bytes], folder: Path) -> None:
    deadline = time.monotonic() + BOOT_SECONDS
    while MARKER not in (console := (folder / "console.txt").read_text()):
        if bochs.poll() is not None or "panic" in console or time.monotonic() > deadline:
            sys.exit(f"Bochs did not boot:\n{(folder / 'bochs.txt').read_text()}{console}")
        time.sleep(0.2)


class Mailboxes:
    """The host's side of guest.c's `Shared`, in the memory of Bochs's process."""

    def __init__(self, pid: int) -> None:
        self.memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)
        self.sending = threading.Lock()
        maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
        ranges = ([int(end, 16) for end in line.split()[0].split("-")] for line in maps)
        start, end = max(ranges, key=lambda each: each[1] - each[0])  # the guest's memory
        wanted = MARKER.encode() + bytes(64)
        pages = range(start, end, 4096)
        shared = next(at for at in pages if os.pread(self.memory, len(wanted), at) == wanted)
        self.to_guest = shared + len(MARKER)
        self.from_guest = self.to_guest + 1 + HEADER.size + MESSAGE_BYTES

    def wait(self, mailbox: int, is_full: bytes) -> None:
        while (flag := os.pread(self.memory, 1, mailbox)) != is_full:
            if not flag:
                raise RuntimeError("Bochs has ended")
            time.sleep(0.0003)

    def send(self, session: int, data: bytes) -> None:
        with self.sending:
            self.wait(self.to_guest, b"\0")
            os.pwrite(self.memory, HEADER.pack(session, len(data)) + data, self.to_guest + 1)
            os.pwrite(self.memory, b"\1", self.to_guest)

    def receive(self) -> tuple[int, bytes]:
        self.wait(self.from_guest, b"\1")
        session, size = HEADER.unpack(os.pread(self.memory, HEADER.size, self.from_guest + 1))
        data = os.pread(self.memory, size, self.from_guest + 1 + HEADER.size)
        os.pwrite(self.memory, b"\0", self.from_guest)
        return session, data


def serve(listener: socket.socket, mailboxes: Mailboxes) -> None:
    """Gives each connection a session of the guest, in daemon threads."""
    connections: dict[int, socket.socket] = {}
    senders: dict[int, threading.Thread] = {}

    def send(session: int, connection: socket.socket) -> None:
        with contextlib.suppress(ConnectionError):
            while data := connection.recv(MESSAGE_BYTES):
                mailboxes.send(session, data)
        mailboxes.send(session, b"")

    def receive() -> None:
        while True:
            session, data = mailboxes.receive()
            with contextlib.suppress(OSError):
                if data:
                    connections[session].sendall(data)
                else:
                    connections.pop(session).shutdown(socket.SHUT_RDWR)

    def accept() -> None:
        while True:
            connection, _ = listener.accept()
            busy = {*connections, *(each for each in senders if senders[each].is_alive())}
            session = min(set(range(256)) - busy)
            connections[session] = connection
            senders[session] = threading.Thread(
                target=send, args=(session, connection), daemon=True
            )
            senders[session].start()

    def abort(failure: threading.ExceptHookArgs) -> None:
        """Ends the process, as when Bochs has died, so that no connection waits forever."""
        threading.__excepthook__(failure)
        os.kill(os.getpid(), signal.SIGINT)

    threading.excepthook = abort
    for job in (receive, accept):
        threading.Thread(target=job, daemon=True).start()


def main(program: str, linux: str, *command: str) -> int:
    with tempfile.TemporaryDirectory(prefix="stridegen-bochs-") as name:
        folder = Path(name)
        make_boot_disc(folder, linux)
        bochs = start_bochs(program, folder)
        try:
            wait_for_guest(bochs, folder)
            path = str(folder / "socket")
            serve(socket.create_server(path, family=socket.AF_UNIX), Mailboxes(bochs.pid))
            return subprocess.call(command, env={**os.environ, "STRIDEGEN_X86_EMULATOR": path})
        finally:
            threading.excepthook = lambda _: None  # the threads will find Bochs gone
            bochs.kill()
            bochs.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
