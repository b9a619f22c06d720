"""The solver that the world sees for one cloth."""

from ....model.cloth import Cloth
from ..solver import DeformableSolver
from .body import ClothBody
from .proxy_body import ProxyClothBody


def _body_of(cloth: Cloth) -> ClothBody:
    return ProxyClothBody(cloth, cloth.proxy_mesh) if cloth.proxy_mesh else ClothBody(cloth)


class ClothSolver(DeformableSolver):
    body_class = staticmethod(_body_of)
