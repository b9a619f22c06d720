"""Compile every kernel, and link the libraries of the named platforms: `build.py [PLATFORM ...]`.

numba turns each kernel into bitcode, LLVM turns that into an object file for each target, and Zig's
toolchain links those. Both kinds of file are kept in build/kernels, under a hash of all that they
depend on, so an edit compiles only the kernels that it reaches.
"""

import filecmp
import hashlib
import itertools
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path

import llvmlite
import numba
from llvmlite import binding

from ... import core
from ...core import disk, jit
from ...core.jit import compiler, library
from ...core.jit.digest import digest_of
from ...core.threads import core_count
from . import entry
from .targets import OPTIMISED_FOR, PLATFORMS, Target

STORE = Path(__file__).resolve().parents[2] / "build" / "kernels"
_ZIG = (sys.executable, "-m", "ziglang")
# Unless these are taken from Microsoft's runtime, Zig links plain and slower ones of its own.
_WINDOWS_IMPORTS = "exp fmod log log2 memcpy memmove memset"

# A helper's symbol spells out its arguments' types, and LLVM names the blocks of an inlined helper
# after it. By default it cannot read its own output back once such a name is over 1,024 characters.
binding.set_option("physbake", "-non-global-value-max-name-size=1048576")


def build(platforms: Iterable[str]) -> list[Path]:
    """Bring the platforms' libraries up to date, and return their paths."""
    if library.this_platform() != "linux-x64":
        sys.exit("Kernels are compiled ahead on Linux on x86-64. Elsewhere they compile when used.")
    targets = [target for platform in platforms for target in PLATFORMS[platform]]
    STORE.mkdir(parents=True, exist_ok=True)
    library.FOLDER.mkdir(exist_ok=True)
    os.environ.update(NUMBA_CPU_NAME=OPTIMISED_FOR, NUMBA_CPU_FEATURES="")
    # The kernels of one package share their helpers, which each process must compile for itself.
    packages = itertools.groupby(_kernels(), lambda name: name.split("__")[:2])
    batches = sorted((list(names) for _, names in packages), key=len, reverse=True)
    with ProcessPoolExecutor(core_count(), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_compile, batches, itertools.repeat(targets)))
        return list(pool.map(_link, targets))


@cache
def _kernels() -> dict[str, jit.Kernel]:
    for module in pkgutil.walk_packages(core.__path__, f"{core.__name__}."):
        import_module(module.name)
    named = ((library.symbol_of(each.function), each) for each in jit.kernels)
    return dict(sorted(named))


def _compile(names: list[str], targets: list[Target]) -> None:
    for name in names:
        if not (bitcode := _stored(name)).exists():
            _write(bitcode, entry.bitcode_of(_kernels()[name]))
        for target in targets:
            if not (object_file := _stored(name, target)).exists():
                _write(object_file, _object_code(bitcode.read_bytes(), name, target))


def _object_code(bitcode: bytes, name: str, target: Target) -> bytes:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(target.triple).create_target_machine(
        target.cpu, opt=3, reloc="pic", codemodel="default"
    )
    module = binding.parse_bitcode(bitcode)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    if "windows" in target.triple:
        module.get_function(name).storage_class = "dllexport"
    return machine.emit_object(module)


def _link(target: Target) -> Path:
    signatures = (compiler.numba_signature(each.function) for each in _kernels().values())
    slots = max(sum(map(entry.slot_count, (*each.args, each.return_type))) for each in signatures)
    command = [*_ZIG, "cc", f"--target={target.linker_triple}"]
    options = ["-shared", "-O2", "-s", "-Wall", "-Werror", f"-DMAX_SLOTS={slots}", "-lm"]
    inputs = [library.FOLDER.with_name("call.c"), *(_stored(name, target) for name in _kernels())]
    path = library.path_of(target.name)
    key = _hash((command, options, inputs, inputs[0].read_bytes(), _WINDOWS_IMPORTS))
    if not (linked := STORE / key / f"{target.name}{path.suffix}").exists():
        with tempfile.TemporaryDirectory(dir=STORE) as folder:
            if "windows" in target.triple:
                inputs.append(_windows_runtime(target, Path(folder)))
            subprocess.run([*command, *options, *inputs, "-o", linked.name], cwd=folder, check=True)
            linked.parent.mkdir(exist_ok=True)
            Path(folder, linked.name).replace(linked)
    if not (path.exists() and filecmp.cmp(linked, path, shallow=False)):
        _write(path, linked.read_bytes())
    for stale in set(library.FOLDER.glob(f"{target.name}.*")) - {path}:
        stale.unlink()
    return path


def _windows_runtime(target: Target, folder: Path) -> Path:
    """An import library for _WINDOWS_IMPORTS."""
    listing, imports = folder / "runtime.def", folder / "runtime.lib"
    listing.write_text(f"LIBRARY ucrtbase.dll EXPORTS {_WINDOWS_IMPORTS}")
    machine = "arm64" if target.triple.startswith("aarch64") else "i386:x86-64"
    subprocess.run([*_ZIG, "dlltool", "-m", machine, "-d", listing, "-l", imports], check=True)
    return imports


def _stored(name: str, target: Target | None = None) -> Path:
    """The file of a kernel's object code for a target, or else of its bitcode."""
    kernel = _kernels()[name]
    tools = (numba.__version__, llvmlite.__version__, Path(entry.__file__).read_bytes())
    options = (OPTIMISED_FOR, compiler.OPTIONS | kernel.options, target)
    code = (name, digest_of(kernel.function), compiler.numba_signature(kernel.function))
    return STORE / f"{_hash((tools, options, code))}.{'o' if target else 'bc'}"


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


def _write(path: Path, content: bytes) -> None:
    with disk.atomic_write(path) as temporary:
        temporary.write_bytes(content)


if __name__ == "__main__":
    build(sys.argv[1:] or [library.this_platform()])
