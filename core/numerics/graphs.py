"""Graphs as arrays: adjacency lists, connected components and union-find."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, IndexTable, Indices
from ..jit import inline, kernel


class Lists(NamedTuple):
    """Lists in compressed (CSR) form. List i is items[starts[i]:starts[i + 1]]."""

    starts: Indices
    items: Indices


def lists_of(count: int, owners: Array, items: Array) -> Lists:
    """`count` lists, with each item in the list of its owner, in the order given."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=count))])
    return Lists(starts.astype(np.int32), items[np.argsort(owners, kind="stable")].astype(np.int32))


def owners_of(lists: Lists) -> Array:
    """For each item, the list that it is in."""
    return np.repeat(np.arange(len(lists.starts) - 1), np.diff(lists.starts))


def padded(lists: Lists, width: int, filler: int) -> IndexTable:
    """The lists as the rows of a table, each padded with `filler` or cut off at `width`."""
    entries = lists.starts[:-1, None] + np.arange(width)
    items = lists.items.take(entries, mode="clip")
    return np.where(entries < lists.starts[1:, None], items, np.int32(filler))


def neighbours_in(count: int, cells: Array) -> Lists:
    """For each vertex, in rising order, the others that are in a row of `cells` with it."""
    first, second = np.nonzero(~np.eye(cells.shape[1], dtype=bool))
    keys = np.unique(cells[:, first].astype(np.int64) * count + cells[:, second])
    return lists_of(count, keys // count, keys % count)


def edge_keys(tails: Array, heads: Array) -> Array:
    """A 64-bit key for each edge, which is the same in both directions."""
    return np.minimum(tails, heads).astype(np.int64) << 32 | np.maximum(tails, heads)


def cells_around(count: int, cells: Array) -> Lists:
    """For each vertex, the rows of `cells` that hold it."""
    return lists_of(count, cells.ravel(), np.arange(cells.size) // cells.shape[1])


def components(count: int, tails: Array, heads: Array) -> Indices:
    """The connected component of each vertex, numbered from 0 without gaps."""
    labels = np.arange(count, dtype=np.int32)
    _label(np.ascontiguousarray(tails, np.int32), np.ascontiguousarray(heads, np.int32), labels)
    return labels


def two_colouring(count: int, pairs: Array, differs: Flags) -> Flags:
    """A colour for each vertex, such that each of the (m, 2) pairs differs or agrees as it is told.

    A pair that contradicts those before it is ignored.
    """
    parents = np.arange(2 * count, dtype=np.int32)
    _join_colours(np.ascontiguousarray(pairs, np.int32), differs, parents)
    return parents[0::2] < parents[1::2]


def is_among(count: int, indices: Array) -> Flags:
    """For each of `count` vertices, whether it is in an array of any shape."""
    return np.bincount(indices.ravel(), minlength=count) > 0


def max_by_label(labels: Array, values: Array) -> Array:
    """For each value, the greatest of those that have its label."""
    maxima = np.full(labels.max(initial=0) + 1, -np.inf)
    np.maximum.at(maxima, labels, values)
    return maxima[labels]


def connected_parts(count: int, cells: Array) -> Indices:
    """The connected component of each vertex of a mesh, whose cells are rows of vertices."""
    return components(count, cells[:, :-1].ravel(), cells[:, 1:].ravel())


def levels_of(parents: Array) -> list[Array]:
    """The nodes of a forest, grouped by depth. Roots come first, and have the parent -1."""
    levels = [np.flatnonzero(parents < 0)]
    is_above = np.zeros(len(parents) + 1, bool)
    while len(levels[-1]):
        is_above[:] = False
        is_above[levels[-1]] = True
        levels.append(np.flatnonzero(is_above[parents]))
    return levels[:-1]


@inline
def has_item(lists: Lists, owner: int, item: int) -> bool:
    found = False
    for entry in range(lists.starts[owner], lists.starts[owner + 1]):
        found |= lists.items[entry] == item
    return found


@inline
def find_root(parents: Array, vertex: int) -> int:
    """The find of union-find, with path halving."""
    while parents[vertex] != vertex:
        parents[vertex] = parents[parents[vertex]]
        vertex = parents[vertex]
    return vertex


@kernel
def _label(tails: Indices, heads: Indices, parents: Indices) -> None:
    for edge in range(len(tails)):
        a, b = find_root(parents, tails[edge]), find_root(parents, heads[edge])
        parents[max(a, b)] = min(a, b)
    count = 0
    for vertex in range(len(parents)):  # A parent comes first, so it has its label already.
        if parents[vertex] == vertex:
            parents[vertex] = count
            count += 1
        else:
            parents[vertex] = parents[parents[vertex]]


@kernel
def _join_colours(pairs: IndexTable, differs: Flags, parents: Indices) -> None:
    """Union-find over each vertex v in each colour: 2 v and 2 v + 1. It leaves each one's root."""
    for index in range(len(pairs)):
        a, b = 2 * pairs[index, 0], 2 * pairs[index, 1] + differs[index]
        if find_root(parents, a) != find_root(parents, b ^ 1):
            for colour in range(2):
                one, other = find_root(parents, a ^ colour), find_root(parents, b ^ colour)
                parents[max(one, other)] = min(one, other)
    for vertex in range(len(parents)):
        parents[vertex] = parents[parents[vertex]]
