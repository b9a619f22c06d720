"""The cache of compiled kernels on disk. If it is damaged or unwritable, kernels just compile.

Each kernel has one file: a checksum, and then numba's serialisation of the machine code. numba's
own cache is not used, since it trusts its files and misses edits to the functions that a kernel
calls.
"""

import hashlib
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import compiler, serialize
from numba.core.caching import NullCache

from .. import disk
from ..errors import BakeError
from .digest import digest_of

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):
    """The cache of one numba dispatcher, which has one signature."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError, RuntimeError):  # The latter is raised without a home folder.
            stored = self._path(signature, context.codegen()).read_bytes()
            checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        assert not result.library.has_dynamic_globals, "its code holds addresses of this process"
        payload = serialize.dumps(result._reduce())
        with suppress(OSError, RuntimeError, BakeError):
            path = self._path(signature, result.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            with disk.atomic_write(path) as temporary:
                temporary.write_bytes(hashlib.sha256(payload).digest() + payload)

    def _path(self, signature: Any, codegen: Any) -> Path:
        """The file's name is a hash of everything that the machine code depends on."""
        tools = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__)
        code = (digest_of(self._function), signature, self._options)
        key = repr((tools, codegen.magic_tuple(), code))
        return disk.user_cache() / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"
