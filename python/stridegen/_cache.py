"""The disk cache of compiled objects: one file for each key, which starts with a checksum.

It only ever saves time. A failure to read or write it is a miss, and never an error.
"""

import contextlib
import hashlib
import os
import re
import stat
import time

MAX_BYTES = 256 << 20
BLOCK_BYTES = 4096  # the least that an entry takes on disk
CHECKSUM_BYTES = 32
# Only files with such names are ever deleted, so the folder may hold others.
OWN_FILE = re.compile(r"[0-9a-f]{64}\.(kernels|[0-9a-f]{16}\.part)")


def folder() -> str:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    default = os.path.join(caches, "stridegen", "objects")
    return os.path.expanduser(os.environ.get("STRIDEGEN_CACHE") or default)


def checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read(key: str) -> bytes | None:
    path = os.path.join(folder(), f"{key}.kernels")
    try:
        status = os.stat(path)
        # An entry is machine code, so in a shared folder those of other users do not count.
        if not stat.S_ISREG(status.st_mode) or status.st_uid not in (os.geteuid(), 0):
            return None
        with open(path, "rb") as file:
            expected, code = file.read(CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum(key, code) != expected:
        return None
    with contextlib.suppress(OSError):
        mark_as_used(path)
    return code


def write(key: str, code: bytes) -> None:
    """A rename publishes the entry, so a reader sees all of it or none, whoever else writes."""
    cache = folder()
    draft = os.path.join(cache, f"{key}.{os.urandom(8).hex()}.part")
    try:
        os.makedirs(cache, mode=0o700, exist_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644), "wb") as file:
            file.write(checksum(key, code) + code)
        mark_as_used(draft)
        os.replace(draft, os.path.join(cache, f"{key}.kernels"))
        evict(cache)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def mark_as_used(path: str) -> None:
    now = time.time_ns()  # finer than the clock that the file system would use
    os.utime(path, ns=(now, now))


def evict(cache: str) -> None:
    """Deletes the least recently used files that pass the limit, abandoned drafts among them."""
    files = []
    for name in filter(OWN_FILE.fullmatch, os.listdir(cache)):
        with contextlib.suppress(OSError):  # another process may be evicting too
            status = os.stat(os.path.join(cache, name))
            files.append((status.st_mtime_ns, max(status.st_size, BLOCK_BYTES), name))
    total = 0
    for _, size, name in sorted(files, reverse=True):
        total += size
        if total > MAX_BYTES:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(cache, name))
