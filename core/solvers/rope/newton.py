"""Solving one step of an island, by Newton's method on moves and tensions together."""

from ...arrays import Indices, Table
from ...jit import inline
from ...numerics import chain
from ...numerics.vectors import add_to, dot, load, norm, sub
from .contacts import add_contact, add_coupling, is_coupling, surprise, take_change, update_push
from .forces import assemble, greatest_tension, least_tension
from .records import Contacts, Ropes, System

MOST_TURNS = 16
FAILED = MOST_TURNS + 1
_TRUSTED = 0.5  # The most that a segment changes in a turn, as a share of its length.
_SOLVED = 3e-3  # Likewise. The error in length that is left is half its square.
_TOUCHING = 3e-3  # In thicknesses.
_GOOD_ENOUGH = 10.0  # Times those two, once the turns are used up.
_HALVINGS = 12
_MOST_SEARCHES = 40
_SEARCHED = 1e-4


@inline
def solve_step(ropes: Ropes, members: Indices, contacts: Contacts, system: System) -> int:
    """Returns the turns that it took, or FAILED."""
    strands, error = ropes.strands, 0.0
    for turn in range(1, FAILED):
        for number in members:
            assemble(ropes, strands[number], system)
        is_coupled = False
        for index in range(len(contacts)):
            add_contact(ropes, contacts[index], system)
            is_coupled |= is_coupling(contacts[index])
        for number in members:
            chain.factor(system.rows[strands[number].first : strands[number].stop])
        _solve_bands(ropes, members, system, system.force, system.change)
        if is_coupled:
            _solve_coupled(ropes, members, contacts, system)

        largest = _largest_change(ropes, members, system.change)
        if not largest < 1e100:
            return FAILED
        share = _best_share(ropes, members, contacts, system, min(_TRUSTED / largest, 1.0))
        has_switched = _apply_change(ropes, members, system.change, share)
        error = largest / _SOLVED
        for index in range(len(contacts)):
            error = max(error, update_push(contacts[index], share) / _TOUCHING)
        if error < 1.0 and not has_switched:
            return turn
    return MOST_TURNS if error < _GOOD_ENOUGH else FAILED


@inline
def _best_share(
    ropes: Ropes, members: Indices, contacts: Contacts, system: System, most: float
) -> float:
    """Of the change: where the energy is least, as contacts close, open and stick on the way.

    Whole changes can open and close the same contacts for ever.
    """
    if not len(contacts):
        return most
    descent = 0.0
    for number in members:
        for node in range(ropes.strands[number].first, ropes.strands[number].stop):
            force, change = system.force[node], system.change[node]
            descent += dot(load(force), load(change)) - force[3] * change[3]
    for index in range(len(contacts)):
        take_change(contacts[index], system.change)
    low, high, share = 0.0, most, most
    for _ in range(_HALVINGS):
        slope = (share - 1.0) * descent
        for index in range(len(contacts)):
            slope += surprise(contacts[index], share)
        if abs(slope) <= 0.1 * descent or (slope < 0.0 and share == most):
            return share
        low, high = (share, high) if slope < 0.0 else (low, share)
        share = 0.5 * (low + high)
    return high


@inline
def _solve_bands(
    ropes: Ropes, members: Indices, system: System, given: Table, found: Table
) -> None:
    for number in members:
        first, stop = ropes.strands[number].first, ropes.strands[number].stop
        chain.solve(system.rows[first:stop], given[first:stop], found[first:stop])


@inline
def _solve_coupled(ropes: Ropes, members: Indices, contacts: Contacts, system: System) -> None:
    """Conjugate gradients, preconditioned by the bands, for contacts between ropes.

    The bands turn `estimate` into `force`, so their product with `search` needs no matrix.
    """
    strands, (_, _, change, force, estimate, search, response) = ropes.strands, system
    for number in members:
        for node in range(strands[number].first, strands[number].stop):
            for column in range(4):
                force[node, column] = search[node, column] = response[node, column] = 0.0
    add_coupling(contacts, change, -1.0, force)
    enough = previous = 0.0
    for _ in range(_MOST_SEARCHES):
        _solve_bands(ropes, members, system, force, estimate)
        size = _dot(ropes, members, force, estimate)
        if size <= enough:
            return
        enough, kept = enough or _SEARCHED * size, size / previous if previous else 0.0
        _combine(ropes, members, search, kept, estimate, 1.0)
        _combine(ropes, members, response, kept, force, 1.0)
        curvature = _dot(ropes, members, search, response)
        curvature += add_coupling(contacts, search, 0.0, force)
        if curvature <= 0.0:
            return
        stride, previous = size / curvature, size
        _combine(ropes, members, change, 1.0, search, stride)
        _combine(ropes, members, force, 1.0, response, -stride)
        add_coupling(contacts, search, -stride, force)


@inline
def _dot(ropes: Ropes, members: Indices, a: Table, b: Table) -> float:
    total = 0.0
    for number in members:
        for node in range(ropes.strands[number].first, ropes.strands[number].stop):
            total += dot(load(a[node]), load(b[node]))
    return total


@inline
def _combine(ropes: Ropes, members: Indices, a: Table, s: float, b: Table, t: float) -> None:
    """a = a s + b t."""
    for number in members:
        first, stop = ropes.strands[number].first, ropes.strands[number].stop
        for node in range(first, stop):
            for column in range(4):
                a[node, column] = s * a[node, column] + t * b[node, column]


@inline
def _largest_change(ropes: Ropes, members: Indices, change: Table) -> float:
    """Of any segment, as a share of its length. It is NaN if any is."""
    largest = total = 0.0
    for number in members:
        strand = ropes.strands[number]
        for index in range(strand.first, strand.stop - 1):
            node = ropes.nodes[index]
            if not node.is_gap:
                size = norm(sub(load(change[index + 1]), load(change[index])))
                largest, total = (
                    max(largest, size / (node.share * strand.next_length)),
                    total + size,
                )
    return largest + 0.0 * total


@inline
def _apply_change(ropes: Ropes, members: Indices, change: Table, share: float) -> bool:
    """Returns whether a segment has begun or ceased to give way."""
    has_switched = False
    for number in members:
        strand = ropes.strands[number]
        most = greatest_tension(strand)
        for index in range(strand.first, strand.stop):
            node = ropes.nodes[index]
            add_to(node.move, load(change[index]), share)
            if not node.is_gap:
                old, new = node.pull, node.pull + share * change[index, 3]
                node.pull, has_switched = new, has_switched or (old > most) != (new > most)
                if min(old, new) < 0.0:
                    least = least_tension(ropes, strand, index)
                    has_switched |= (old < least) != (new < least)
    return has_switched
