"""MuJoCo's flex, Rapier's FEM and pbatoolkit's vertex block descent, behind one interface.

Each takes a shot and a count of substeps, and yields the nodes of all bodies after each frame.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.geometry.tetrahedra.shape import boundary_of, volumes_of

FRAME = 1.0 / 24.0
DENSITY = 1000.0
_VBD_ITERATIONS = 10  # Its authors advise more substeps over more iterations.
_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
_CUBE = np.array([(0, 1, 2, 4), (3, 2, 1, 7), (5, 4, 7, 1), (6, 7, 4, 2), (1, 4, 7, 2)])


class Shot(NamedTuple):
    """Copies of one mesh of tetrahedra."""

    nodes: Array  # (bodies, n, 3).
    tetrahedra: Array
    young_modulus: float
    poisson_ratio: float
    pinned: Array  # Node numbers.
    walls: Array  # (n, 2, 3): each box's middle and half size.


def _mujoco(shot: Shot, substeps: int) -> Iterator[Array]:
    """With its `discrete` integrator, which takes elasticity implicitly."""
    import mujoco

    mujoco.set_mju_user_warning(lambda _: None)  # It would write them into a file.

    def text(values: Array) -> str:
        return " ".join(map(str, values.ravel()))

    mass = DENSITY * volumes_of(shot.nodes[0], shot.tetrahedra).sum()
    pins = f'<pin id="{text(shot.pinned)}"/>' if len(shot.pinned) else ""
    walls = (f'<geom type="box" pos="{text(at)}" size="{text(half)}"/>' for at, half in shot.walls)
    bodies = (
        f'<flexcomp name="b{i}" type="direct" dim="3" mass="{mass}" radius="0.002" '
        f'point="{text(nodes)}" element="{text(shot.tetrahedra)}">{pins}'
        f'<contact selfcollide="none" solref="{2.0 * FRAME / substeps} 1"/>'
        f'<elasticity young="{shot.young_modulus}" poisson="{shot.poisson_ratio}" damping="0.002"/>'
        "</flexcomp>"
        for i, nodes in enumerate(shot.nodes)
    )
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><size memory="1G"/><option timestep="{FRAME / substeps}" solver="CG" '
        'integrator="discrete" tolerance="1e-6"/>'
        f"<worldbody>{''.join(walls)}{''.join(bodies)}</worldbody></mujoco>"
    )
    data = mujoco.MjData(model)
    for _ in count():
        mujoco.mj_step(model, data, substeps)
        yield data.flexvert_xpos.reshape(shot.nodes.shape).copy()


def _rapier(shot: Shot, substeps: int) -> Iterator[Array]:
    import rapier3d as rapier

    world = rapier.PhysicsWorld(gravity=(0.0, 0.0, -9.81))
    world.integration_parameters.dt = FRAME / substeps
    for at, half in shot.walls.tolist():
        world.add_collider(rapier.Collider.cuboid(*half).translation(at))
    material = rapier.SoftBodyMaterial(
        young_modulus=shot.young_modulus,
        poisson_ratio=shot.poisson_ratio,
        elastic_damping_ratio=0.0,
    )
    volumes = volumes_of(shot.nodes[0], shot.tetrahedra)
    masses = np.bincount(shot.tetrahedra.ravel(), volumes.repeat(4)) * DENSITY / 4.0
    handles = [
        world.add_soft_body(
            rapier.SoftBodyBuilder(nodes.astype(np.float32))
            .cells(shot.tetrahedra.tolist())
            .surface(boundary_of(shot.tetrahedra).tolist())
            .masses(masses.tolist())
            .pinned_particles(shot.pinned.tolist())
            .material(material)
            .cell_model(rapier.SoftBodyCellModel.NEO_HOOKEAN)
            .solver(rapier.SoftBodySolver.FEM)
            .particle_radius(0.002)
        )
        for nodes in shot.nodes
    ]
    for _ in count():
        for _ in range(substeps):
            world.step()
        yield np.array([world.soft_bodies[each].particle_positions for each in handles])


def _vbd(shot: Shot, substeps: int) -> Iterator[Array]:
    """It has no colliders, so each wall is a body whose nodes are all held."""
    from pbatoolkit import pbat

    cube = np.where(volumes_of(1.0 * _CORNERS, _CUBE)[:, None] > 0.0, _CUBE, _CUBE[:, (1, 0, 2, 3)])
    parts = [(nodes, shot.tetrahedra) for nodes in shot.nodes]
    parts += [(at + half * _CORNERS, cube) for at, half in shot.walls]
    sizes = [len(nodes) for nodes, _ in parts]
    starts, free = np.cumsum([0, *sizes]), shot.nodes.size // 3
    tetrahedra = np.vstack([cells + starts[i] for i, (_, cells) in enumerate(parts)])
    faces, each = boundary_of(tetrahedra), np.ones(len(tetrahedra))
    shear = shot.young_modulus / (2.0 + 2.0 * shot.poisson_ratio)
    # Its stable neo-Hookean energy matches the linear one with lambda + mu for lambda.
    lame = shear / (1.0 - 2.0 * shot.poisson_ratio)
    data = (
        pbat.sim.vbd.Data()
        .with_volume_mesh(np.vstack([nodes for nodes, _ in parts]).T, tetrahedra.T)
        .with_surface_mesh(np.unique(faces), faces.T)
        .with_bodies(np.repeat(np.arange(len(parts)), sizes))
        .with_material(DENSITY * each, shear * each, lame * each)
        .with_dirichlet_vertices(np.append(shot.pinned, np.arange(free, starts[-1])))
        .construct()
    )
    integrator = pbat.sim.vbd.Integrator(data)
    for _ in count():
        integrator.step(FRAME, _VBD_ITERATIONS, substeps)
        yield np.array(integrator.x).T[:free].reshape(shot.nodes.shape)


# By the name of the module that each needs.
PEERS: dict[str, Callable[[Shot, int], Iterator[Array]]] = {
    "mujoco": _mujoco,
    "rapier3d": _rapier,
    "pbatoolkit": _vbd,
}
