"""Serialising the core's objects: a zip file of one JSON tree and the bytes of its arrays.

Unlike a pickle, such a file can name no function, import nothing and run no constructor. It can
only fill in the attributes of the core's classes. See docs/formats.md.
"""

import io
import json
import sys
import zipfile
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array

VERSION = 1  # Of the file format. A file of any other version is refused.
_TREE, _ARRAYS = "tree.json", "arrays.bin"
_BUFFER = 1 << 18  # In bytes. Most arrays are tiny, and a write to a zip file is slow.
_PLAIN = frozenset({type(None), bool, int, float, str})
_PREFIX = f"{__package__}."
# These are stored by value, and lose their identity.
_BY_VALUE: dict[str, Any] = {"tuple": tuple, "frozenset": frozenset, "set": set}


class UnreadableError(Exception):
    """The file is missing, damaged, or of another format."""


def write(path: Path, value: Any) -> None:
    encoder = _Encoder()
    tree = {"version": VERSION, "value": encoder.encode(value)}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_TREE, json.dumps(tree, check_circular=False))
        with io.BufferedWriter(archive.open(_ARRAYS, "w", force_zip64=True), _BUFFER) as stream:
            for array in encoder.arrays:
                stream.write(array.ravel().view(np.uint8).data)


def read(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_ARRAYS) as stream:
            tree = json.loads(archive.read(_TREE))
            if tree["version"] != VERSION:
                raise ValueError("it is of another version")
            return _Decoder(stream, path.stat().st_size).decode(tree["value"])
    except Exception as error:  # Damage can surface as nearly anything, in zipfile or in numpy.
        raise UnreadableError(f"{path}: {error}") from error


class _Encoder:
    """Turns a value into a tree. A node is plain JSON, or a list of a type's name and content.

    Mutable objects are numbered in the order in which they are found, so that an object that is
    referred to twice is restored as one object.
    """

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if id(value) in self._numbers:
            return ["again", self._numbers[id(value)]]
        if kind is np.ndarray:
            self._numbers[id(value)] = len(self._numbers)
            return ["array", *self._array(value)]
        if callable(value) and not kind.__module__.startswith(_PREFIX):  # A reader supplies it.
            return None
        if isinstance(value, np.generic):
            return ["scalar", *self._array(np.asarray(value))]
        if kind is slice:
            return ["slice", self._each((value.start, value.stop, value.step))]
        if kind in _BY_VALUE.values():
            return [kind.__name__, self._each(value)]
        if isinstance(value, tuple):
            return ["record", _name_of(kind), self._each(value)]
        self._numbers[id(value)] = len(self._numbers)
        if kind is list:
            return ["list", self._each(value)]
        if kind is deque:
            return ["deque", value.maxlen, self._each(value)]
        if kind is dict:
            return ["dict", [(self._key(key), self.encode(each)) for key, each in value.items()]]
        name, members = _name_of(kind), value.__getstate__() or {}
        return ["object", name, {key: self.encode(each) for key, each in members.items()}]

    def _key(self, key: Any) -> Any:
        """Each frame of an animation has the same channels, which are pairs of names."""
        if type(key) is tuple and len(key) == 2 and type(key[0]) is type(key[1]) is str:
            return ("tuple", key)
        return self.encode(key)

    def _each(self, values: Any) -> list[Any]:
        return [each if type(each) in _PLAIN else self.encode(each) for each in values]

    def _array(self, array: Array) -> list[Any]:
        if array.flags.c_contiguous:
            self.arrays.append(array)
            return [_layout_of(array.dtype), array.shape, list(range(array.ndim))]
        # The order of the axes in memory is kept, since the rounding of numpy's sums depends on it.
        axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        self.arrays.append(array.transpose(axes))
        return [_layout_of(array.dtype), self.arrays[-1].shape, np.argsort(axes).tolist()]


class _Decoder:
    """Rebuilds the value that `_Encoder` described. No array may be over `max_bytes`."""

    def __init__(self, stream: Any, max_bytes: int) -> None:
        self._stream, self._max_bytes = stream, max_bytes
        self._objects: list[Any] = []

    def decode(self, node: Any) -> Any:
        match node:
            case ["scalar", *array]:
                return self._array(*array)[()]
            case ["slice", parts]:
                return slice(*self._each(parts))
            case [str(name), items] if name in _BY_VALUE:
                return _BY_VALUE[name](self._each(items))
            case ["record", name, items]:
                return tuple.__new__(_class_named(name), self._each(items))
            case ["again", number]:
                return self._objects[number]
            case ["array", *array]:
                return self._register(self._array(*array))
            case ["list", items]:
                (value := self._register([])).extend(self._each(items))
            case ["deque", length, items]:
                (value := self._register(deque(maxlen=length))).extend(self._each(items))
            case ["dict", pairs]:
                (value := self._register({})).update(map(self._each, pairs))
            case ["object", name, members]:
                value = self._register(object.__new__(_class_named(name)))
                vars(value).update({key: self.decode(each) for key, each in members.items()})
            case list() | dict():
                raise ValueError("it holds something unknown")
            case _:
                return node
        return value

    def _register(self, value: Any) -> Any:
        self._objects.append(value)
        return value

    def _each(self, nodes: list[Any]) -> list[Any]:
        return [self.decode(each) for each in nodes]

    def _array(self, layout: Any, shape: list[int], axes: list[int]) -> Array:
        dtype = _dtype_of(layout)
        size = dtype.itemsize * int(np.prod(shape, dtype=object))
        if dtype.hasobject or not 0 <= size <= self._max_bytes:
            raise ValueError("an array is not one of ours")
        array = np.empty(shape, dtype)
        if self._stream.readinto(array.reshape(-1).view(np.uint8).data) != size:
            raise ValueError("it is cut short")
        return array.transpose(axes)


def _name_of(kind: type) -> str:
    if not kind.__module__.startswith(_PREFIX):
        raise TypeError(f"a snapshot cannot hold a {kind.__qualname__}")
    return f"{kind.__module__.removeprefix(_PREFIX)}:{kind.__name__}"


def _class_named(name: str) -> Any:
    module, _, own = name.partition(":")
    kind = vars(sys.modules[_PREFIX + module])[own]
    if not isinstance(kind, type) or _name_of(kind) != name:
        raise ValueError(f"{name} is not a class of the core")
    return kind


def _layout_of(dtype: Any) -> Any:
    """Describe a dtype. numpy's own form drops the "aligned" flag, which kernels depend on."""
    if dtype.subdtype:
        return [_layout_of(dtype.base), dtype.shape]
    if not dtype.names:
        return dtype.str
    return {
        "names": dtype.names,
        "formats": [_layout_of(dtype[name]) for name in dtype.names],
        "offsets": [dtype.fields[name][1] for name in dtype.names],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def _dtype_of(layout: Any) -> Any:
    if isinstance(layout, list):
        return np.dtype((_dtype_of(layout[0]), tuple(layout[1])))
    if isinstance(layout, dict):
        layout = layout | {"formats": list(map(_dtype_of, layout["formats"]))}
    return np.dtype(layout)
