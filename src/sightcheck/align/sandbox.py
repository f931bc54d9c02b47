"""Run a model's Python under bubblewrap: no network, nothing writable, limits on time and memory."""

import errno
import platform
import shutil
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from sightcheck.errors import UsageError

MOST_OUTPUT = 1_000_000
SYSTEM = ("/usr", "/lib", "/lib64", "/bin", "/etc/ld.so.cache")
ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
FORBIDDEN = {
    # The audit number, then: clone, clone3, unshare, memfd_create, shmget, msgget, and fork and vfork.
    "x86_64": (0xC000003E, (56, 435, 272, 319, 29, 68, 57, 58)),
    "aarch64": (0xC00000B7, (220, 435, 97, 279, 194, 186)),
}

# Runs inside, first. Without capabilities, nothing can raise a limit again.
PRELUDE = """
import resource, sys
for limit, most in (("AS", {memory}), ("CPU", {seconds}), ("FSIZE", {output}), ("CORE", 0)):
    resource.setrlimit(getattr(resource, "RLIMIT_" + limit), (most, most))
sys.path.append({packages!r})
exec(compile(sys.stdin.read(), "operator.py", "exec"), {{"__name__": "__main__"}})
"""


class SandboxError(Exception):
    """The code failed, or ran past a limit."""


@dataclass(frozen=True)
class Sandbox:
    seconds: int = 120
    memory: int = 2 * 1024**3

    def check(self) -> None:
        """Raises UsageError unless code really runs in here. There is no weaker way to fall back on."""
        try:
            with tempfile.TemporaryDirectory() as empty:
                self.run("import numpy", Path(empty))
        except SandboxError as error:
            raise UsageError(
                f"Operators run only under bubblewrap, and it does not work here: {error}. "
                "Install it (apt-get install bubblewrap), or leave out --operators."
            ) from None

    def run(self, code: str, media: Path) -> str:
        """What the code prints. It sees the interpreter, its packages, and `media` as /media."""
        if (bwrap := shutil.which("bwrap")) is None:
            raise SandboxError("bwrap is not installed")
        python, packages = Path(sys.executable).resolve(), Path(np.__file__).parents[1]
        prelude = PRELUDE.format(packages=str(packages), output=MOST_OUTPUT, **vars(self))
        shown = (
            *SYSTEM,
            str(python),
            *(str(Path(sys.base_prefix) / n) for n in ("lib", "lib64")),
            str(packages),
        )
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors, _no_processes() as rules:
            command = [
                *(bwrap, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent"),
                *("--new-session", "--clearenv", "--seccomp", str(rules.fileno())),
                *(word for name in ONE_THREAD for word in ("--setenv", name, "1")),
                *(word for path in shown for word in ("--ro-bind-try", path, path)),
                *("--ro-bind", str(media), "/media", "--dev-bind", "/dev/null", "/dev/null"),
                *("--remount-ro", "/", "--chdir", "/media", str(python), "-I", "-S", "-c", prelude),
            ]
            try:
                status = subprocess.run(
                    command,
                    input=code.encode(),
                    stdout=output,
                    stderr=errors,
                    timeout=self.seconds,
                    pass_fds=[rules.fileno()],
                ).returncode
            except subprocess.TimeoutExpired:
                raise SandboxError(f"it took over {self.seconds} s") from None
            printed = errors if status else output
            printed.seek(0)
            text = printed.read().decode(errors="replace")
        if status:
            raise SandboxError((text.strip().splitlines() or [f"it ended with status {status}"])[-1][:300])
        return text


def _no_processes() -> IO[bytes]:
    """A seccomp filter. Limits hold for one process, so it may start no other, nor keep memory elsewhere."""
    if (machine := platform.machine()) not in FORBIDDEN:
        raise SandboxError(f"its filter is not written for {machine}")
    architecture, calls = FORBIDDEN[machine]
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    allow, refuse = 0x7FFF0000, 0x00050000 | errno.EPERM
    program = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), (give, 0, 0, refuse), (load, 0, 0, 0)]
    program += [(if_at_least, 0, 1, 0x40000000), (give, 0, 0, refuse)]  # x32 numbers its calls from here
    for call in calls:
        program += [(if_equal, 0, 1, call), (give, 0, 0, refuse)]
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(b"".join(struct.pack("HBBI", *step) for step in [*program, (give, 0, 0, allow)]))
    file.seek(0)
    return file
