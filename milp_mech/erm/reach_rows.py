"""Rows that hold a variable at the dual norm of the weights: exactly, or for l2 within a known share.

`reach >= |v|*` alone would let the model promise moves that nobody can afford, so each norm needs a
disjunction. Every v[j] lies in [-1, 1].
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

from pyomo.core import Binary, Block, Constraint, ConstraintList, Var, VarList

from milp_mech.erm.cost import Norm

# Each fold halves the angle within which a Euclidean length is estimated.
FOLDS = 7
# Orthants double with each feature, so only this many signs are fixed in turn.
SIGNS_FIXED = 3


def add_reach(block: Block, norm: Norm, v: Sequence[Any], reach: Any) -> float:
    """Add the rows, and return the share by which the true norm may exceed `reach`.

    `block.faces` lists sets of rows that divide the directions between them.
    """
    if norm == "l1" or len(v) == 1:
        _add_largest(block, v, reach)
        return 0.0
    sizes = _Sizes(block)
    lengths = list(map(sizes.of, v))
    signs = list(block.sign.values())[:SIGNS_FIXED]
    block.faces = list(product(*([sign == 0, sign == 1] for sign in signs)))
    if norm == "linf":
        block.total = Constraint(expr=sum(lengths) == reach)
        return 0.0
    while len(lengths) > 1:
        lengths = [*lengths[2:], _folded_length(sizes, *lengths[:2])]
    block.total = Constraint(expr=lengths[0] == reach)
    return math.cos(math.pi / 2 ** (FOLDS + 1)) ** -math.ceil(math.log2(len(v))) - 1


def _add_largest(block: Block, v: Sequence[Any], reach: Any) -> None:
    """The reach is the largest |v[j]|: v lies on one face of a cube.

    within   s v[j] <= reach
    on_face  s v[j] >= reach - 2 (1 - face[j, s])
    one_face sum face = 1
    """
    faces = [(j, side) for j in range(len(v)) for side in (0, 1)]
    signed = {(j, side): v[j] if side else -v[j] for j, side in faces}
    block.face = Var(faces, within=Binary)
    block.within = Constraint(faces, rule=lambda b, *face: signed[face] <= reach)
    block.on_face = Constraint(faces, rule=lambda b, *face: signed[face] >= reach - 2 * (1 - b.face[face]))
    block.one_face = Constraint(expr=sum(block.face.values()) == 1)
    block.faces = [[face == 1] for face in block.face.values()]


class _Sizes:
    """Exact absolute values: e = up - down, with a binary that lets only one of them be positive."""

    def __init__(self, block: Block) -> None:
        block.part, block.sign, block.split = VarList(bounds=(0, 1)), VarList(within=Binary), ConstraintList()
        self.block = block

    def of(self, expression: Any, limit: float = 1.0) -> Any:
        block = self.block
        up, down, sign = block.part.add(), block.part.add(), block.sign.add()
        for row in (expression == up - down, up <= limit * sign, down <= limit * (1 - sign)):
            block.split.add(row)
        return up + down


def _folded_length(sizes: _Sizes, along: Any, across: Any) -> Any:
    """Nearly the length of a vector in the first quadrant (Ben-Tal and Nemirovski's construction).

    Turning it by half its range of angles and reflecting it keeps its length and halves that range.
    """
    for fold in range(FOLDS):
        angle = math.pi / 2 ** (fold + 2)
        cos, sin = math.cos(angle), math.sin(angle)
        turned = sizes.block.part.add()
        sizes.block.split.add(turned == cos * along + sin * across)
        if fold < FOLDS - 1:
            across = sizes.of(cos * across - sin * along, min(1.01 * sin, 1.0))
        along = turned
    return along
