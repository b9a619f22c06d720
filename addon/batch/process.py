"""A worker process, from outside. Whatever happens to it becomes the result of its task."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from ...core import disk
from ...core.steps import Progress
from .tasks import Result, Task

MARK = "physbake>"  # It begins each message, since Blender prints to the same stream at its start.
UNTIMED = {"Starting", "Compiling"}  # No file is to blame for these.
_ROOT_PACKAGE = __name__.rsplit(".", 3)[0]
_PARTING_SECONDS = 5.0
_NEARLY_FULL = 1 << 20

# It loads the very code that is running here, whether that is an extension or a package.
_BOOT = """
import bpy, importlib, importlib.util, sys
name, start = {name!a}, {start!a}
if name not in sys.modules and name.startswith("bl_ext."):
    bpy.ops.preferences.addon_enable(module=name)
elif name not in sys.modules:
    spec = importlib.util.spec_from_file_location(name, start)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
sys.modules[name].register()
importlib.import_module(name + ".addon.batch.worker").serve()
"""

Watcher = Callable[[Progress], None]


class Worker:
    """It starts with its first task, and again after a crash. One thread gives it tasks."""

    def __init__(self, threads: int) -> None:
        """threads: its share of the cores."""
        self._threads = threads
        self._child: _Child | None = None
        self._starting = threading.Lock()
        self._is_killed = False

    def run(self, task: Task, watcher: Watcher | None = None) -> Result:
        started = time.monotonic()
        try:
            with self._starting:
                if self._is_killed:
                    return Result("pending")
                if not (self._child and self._child.process.poll() is None):
                    self._child = _Child(task.threads or self._threads)
        except OSError as error:
            return Result("failed", f"no worker could be started ({error.strerror}).")
        answer = self._child.ask(task, task.threads or self._threads, watcher)
        if isinstance(answer, Result):
            # Neither a file's scripts nor a fault of ours may reach the next file.
            if task.trusts_scripts or answer.traceback:
                self.close()
            return answer
        if task.output:
            output = Path(task.output)
            with suppress(OSError):  # Some of Blender's exporters abort when it is.
                if shutil.disk_usage(output.parent).free < _NEARLY_FULL:
                    answer = f'"{output.parent}" is full, and so {answer}'
            for path in (output, *(output.with_suffix(f".{each}") for each in task.exports)):
                disk.remove_temporaries(path)
        return Result("failed", answer, seconds=time.monotonic() - started)

    def close(self) -> None:
        if self._child:
            self._child.end(_PARTING_SECONDS)

    def kill(self) -> None:
        """For good, from any thread."""
        with self._starting:
            self._is_killed = True
        if self._child:
            self._child.process.kill()
            self._child.process.wait()


class _Child:
    def __init__(self, threads: int) -> None:
        pipe = subprocess.PIPE
        limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        self.process = subprocess.Popen(
            _command(threads), stdin=pipe, stdout=pipe, stderr=pipe, env=limits | dict(os.environ)
        )
        self._messages: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._last_words: deque[str] = deque(maxlen=1)
        self._listeners = [
            threading.Thread(target=self._listen, args=[stream], daemon=True)
            for stream in (self.process.stdout, self.process.stderr)
        ]
        for listener in self._listeners:
            listener.start()

    def ask(self, task: Task, threads: int, watcher: Watcher | None) -> Result | str:
        """A text says why no result came. The process has then ended."""
        assert self.process.stdin
        with suppress(OSError):  # It has died already, which the next message tells.
            line = json.dumps(asdict(task) | {"threads": threads})
            self.process.stdin.write(f"{line}\n".encode())
            self.process.stdin.flush()
        left, doing = task.timeout, "Starting"
        while True:
            asked = time.monotonic()
            try:
                if left is not None and left <= 0.0:
                    raise queue.Empty
                message = self._messages.get(timeout=None if doing in UNTIMED else left)
            except queue.Empty:
                self.end(0.0)
                return f"it took longer than {task.timeout:g} s. Raise --timeout, and run it again."
            if message is None:
                return self._cause_of_death(has_begun=doing != "Starting")
            if "result" in message:
                return Result(**message["result"])
            if left is not None and doing not in UNTIMED:
                left -= time.monotonic() - asked
            progress = Progress(*message["progress"])
            doing = progress.task
            if watcher:
                watcher(progress)

    def end(self, patience: float) -> None:
        """It leaves when its input closes."""
        assert self.process.stdin
        if patience:
            with suppress(OSError, subprocess.TimeoutExpired):
                self.process.stdin.close()
                self.process.wait(patience)
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()

    def _listen(self, stream: IO[bytes]) -> None:
        with stream:
            for raw in stream:
                line = raw.decode(errors="replace").strip()
                if stream is self.process.stdout and MARK in line and raw.endswith(b"\n"):
                    self._messages.put(json.loads(line.partition(MARK)[2]))
                elif line and stream is self.process.stderr:
                    self._last_words.append(line)
        if stream is self.process.stdout:
            self._messages.put(None)

    def _cause_of_death(self, has_begun: bool) -> str:
        self.end(_PARTING_SECONDS)
        self._listeners[1].join(1.0)
        status = self.process.returncode
        how = signal.strsignal(-status) if status < 0 else f"status {status}"
        if not has_begun:
            return f"no worker could be started ({next(iter(self._last_words), how)})."
        if status == -9:
            return "its worker was killed, as when memory runs out. Try fewer --jobs."
        return f"Blender crashed on it ({how}). Check that it opens and plays in Blender."


def _command(threads: int) -> list[str]:
    start = Path(__file__).parents[2] / "__init__.py"
    boot = _BOOT.format(name=_ROOT_PACKAGE, start=str(start))
    if "bpy" in sys.modules and (blender := sys.modules["bpy"].app.binary_path):
        flags = ["--threads", str(min(threads, 1024)), "--python-exit-code", "1"]
        return [blender, "--background", *flags, "--python-expr", boot]
    # -P: a Python file that lies among the shots must not be imported.
    return [sys.executable, "-P", *["-S"] * sys.flags.no_site, "-c", boot]
