"""Characters that fall, and measures of a fall that are taken from what Blender shows."""

import math
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Quaternion, Vector
from mathutils.bvhtree import BVHTree

from physbake.addon.blender import arrays
from physbake.addon.demo import props
from physbake.addon.kinds.ragdoll.reader import RagdollReader
from physbake.addon.read.context import BakeContext
from physbake.addon.read.stack import meshes_on
from physbake.core.geometry.capsules import capsule_volumes, moved_capsules
from physbake.tests.scenes.blender import characters, reset, shown

RIGGED = {path.stem: path for path in characters() if path.stem != "morph_sphere"}
NAMES = [*RIGGED, "rigify"]
GAITS = ("run", "Running_A", "Running", "Run")


@cache
def _rigify_folder():
    folder = tempfile.TemporaryDirectory()
    script = Path(__file__).parents[1] / "make_rigify.py"
    subprocess.run([sys.executable, script, folder.name], check=True, timeout=300)
    return folder


def rigify_file(name):
    return Path(_rigify_folder().name, f"{name}.blend")


def points_of(rig):
    """Of its meshes, or without any, of its bones."""
    meshes = [mesh for mesh in meshes_on(rig, bpy.context.scene) if mesh.data.polygons]
    return np.vstack([shown(mesh) for mesh in meshes]) if meshes else shown(rig)[:, 0]


class Character:
    """On an empty, which stands it on the origin and can carry it about."""

    def __init__(self, name, height=1.8, running=True):
        path = rigify_file("generated") if name == "rigify" else RIGGED[name]
        if path.suffix == ".blend":
            bpy.ops.wm.open_mainfile(filepath=str(path))
        else:
            reset()
            load = bpy.ops.import_anim.bvh if path.suffix == ".bvh" else bpy.ops.import_scene.gltf
            load(filepath=str(path))
        self.rig = rig = next(obj for obj in bpy.data.objects if obj.pose)
        gaits = [a for gait in GAITS for a in bpy.data.actions if a.name.startswith(gait)]
        if gaits and running:
            props.play_in_a_loop(rig, gaits[0])
        if not running:
            rig.animation_data_clear()
            for bone in rig.pose.bones:
                bone.matrix_basis.identity()
        scene = bpy.context.scene
        scene.frame_start = 2  # The capture's first frame is a calibration pose.
        scene.frame_set(2)

        rig.data.pose_position = "REST"
        rest = points_of(rig)
        rig.data.pose_position = "POSE"
        posed = points_of(rig)
        self.height = height or np.ptp(rest[:, 2])
        scale = self.height / np.ptp(rest[:, 2])
        self.carrier, stand = props.linked("Carrier", None), props.linked("Stand", None)
        stand.parent, stand.scale = self.carrier, (scale,) * 3
        ground = min(
            (scene.frame_set(frame), points_of(rig)[:, 2].min())[1] for frame in range(2, 14)
        )
        stand.location = -scale * Vector((*np.median(posed[:, :2], axis=0), ground))
        top = rig
        while top.parent:
            top = top.parent
        top.parent = stand
        self.pace = math.sqrt(self.height / 1.8)

    def fall(self, start, velocity, seconds, release=8, **settings):
        """It passes `start` on the release frame. All is for a height of 1.8 m."""
        scene = bpy.context.scene
        scene.frame_end = release + math.ceil(24 * seconds * self.pace)
        start, step = np.array(start) * self.pace**2, np.array(velocity) * self.pace / 24
        places = {frame: start + (frame - release) * step for frame in (0, release)}
        props.key(self.carrier, "location", places, "LINEAR")
        props.add_ragdoll(self.rig, release_frame=release, **settings)
        return self

    def floor(self):
        bpy.ops.mesh.primitive_plane_add(size=100.0 * self.height)
        props.add_kind(floor := bpy.context.object, "COLLIDER")
        return floor

    def stairs(self):
        flight = props.stairs(12, 0.18, 0.26, 4.0, 2.0)
        flight.scale = (self.pace**2,) * 3
        props.add_kind(flight, "COLLIDER")
        return flight


class Fall:
    """What the scene shows on each frame."""

    def __init__(self, rig, meshes=False):
        scene = bpy.context.scene
        readers = RagdollReader.of([rig], BakeContext(scene, []))
        self.doll = doll = readers[0].skeleton
        self.frames, poses, self.points = range(scene.frame_start, scene.frame_end + 1), [], []
        home = scene.frame_current
        for frame in self.frames:
            scene.frame_set(frame)
            placement = arrays.transform_of(rig.matrix_world)
            poses.append(
                arrays.transforms_of(rig.pose.bones, "matrix")[readers[0].rows] @ placement[:3]
            )
            poses[-1][:, 3] += placement[3]
            if meshes:
                self.points.append(points_of(rig).astype(np.float32))
        scene.frame_set(home)
        self.poses, self.rests = np.array(poses), doll.rests @ placement[:3]
        self.names = [bone.name for bone in doll.bones]
        self.joints = [i for i, part in enumerate(doll.parts) if part.settings.joint != "FIXED"]
        self.release = max(rig.physbake.ragdoll.release_frame - scene.frame_start, 0)

    def capsules(self):
        """(frames, n, 7), and their masses. Weightless ones only guard fingers."""
        parts = [(i, p) for i, p in enumerate(self.doll.parts) if p.settings.density]
        owners = np.concatenate([[i] * len(p.capsules) for i, p in parts]).astype(int)
        own = np.vstack([p.capsules for _, p in parts])
        world = np.array([moved_capsules(pose[owners], own) for pose in self.poses])
        densities = np.array([part.settings.density for part in self.doll.parts])
        return world, densities[owners] * capsule_volumes(world[0])

    def centre_of_mass(self):
        capsules, masses = self.capsules()
        return np.average((capsules[..., :3] + capsules[..., 3:6]) / 2, axis=1, weights=masses)

    def carrier_of(self, bone):
        bone = self.doll.parents[bone]
        return bone if bone < 0 or bone in self.joints else self.carrier_of(bone)

    def turns(self):
        """(frames, bones, 3, 3): each bone's rotation from its rest pose, as columns."""
        return _rotations(self.poses).swapaxes(-1, -2) @ _rotations(self.rests)

    def beyond_limits(self):
        """By bone: (frames, 3) degrees of bend, twist and side, as the manual defines them."""
        turns, found = self.turns(), {}
        for bone in self.joints:
            if (parent := self.carrier_of(bone)) < 0:
                continue
            part = self.doll.parts[bone].settings
            along, toward = np.array([part.direction, part.bend_toward]) @ self.rests[bone, :3]
            axes = _rotations(np.array([np.cross(along, toward), along]))
            ranges = [(part.bend_min, part.bend_max), (part.twist_min, part.twist_max)]
            ranges = np.array([*ranges, (part.side_min, part.side_max)])
            ranges[1:] *= part.joint == "BALL"
            middle = ranges.mean(axis=1)
            centre = Quaternion(Vector(middle * (1, 0, 1))).inverted()
            angles = []
            for turn in axes @ turns[:, parent].swapaxes(1, 2) @ turns[:, bone] @ axes.T:
                swing, twist = (centre @ Matrix(turn).to_quaternion()).to_swing_twist("Y")
                x, _, z = (swing if swing.w > 0 else -swing).to_exponential_map()
                angles.append((x, (twist - middle[1] + math.pi) % math.tau - math.pi, z))
            found[self.names[bone]] = np.degrees(np.abs(angles) - (ranges[:, 1] - middle))
        return found

    def stretch(self):
        """The most that the distance between a bone and its parent changes, after the release."""
        children = np.flatnonzero(self.doll.parents >= 0)
        heads = self.poses[self.release :, :, 3]
        lengths = np.linalg.norm(heads[:, children] - heads[:, self.doll.parents[children]], axis=2)
        return (abs(lengths - lengths[0]) / np.maximum(lengths[0], 0.05 * lengths.max())).max()

    def degrees_from(self, other):
        """(frames, bones)"""
        return _degrees(self.turns(), other.turns())

    def degrees_a_frame(self):
        return _degrees(self.turns()[1:], self.turns()[:-1])

    def steps(self):
        """How far the fastest end of a capsule moves to each frame from the one before."""
        ends = self.capsules()[0][..., :6].reshape(len(self.poses), -1, 3)
        return np.append(0.0, np.linalg.norm(np.diff(ends, axis=0), axis=2).max(axis=1))

    def sinking(self, stairs=None):
        """On each frame, of the deepest capsule, into the floor or the stairs."""
        capsules, _ = self.capsules()
        along = np.linspace(0.0, 1.0, 7 if stairs else 2)[:, None, None, None]
        points = capsules[..., :3] + along * (capsules[..., 3:6] - capsules[..., :3])
        return (capsules[..., 6] - _heights(points, stairs)).max(axis=(0, 2))

    def mesh_sinking(self, stairs=None):
        points = np.array(self.points)
        return -_heights(
            points[:, :: points.shape[1] // 1500 + 1] if stairs else points, stairs
        ).min(axis=1)


def _heights(points, stairs):
    if stairs is None:
        return points[..., 2]
    tree = BVHTree.FromPolygons(shown(stairs).tolist(), [p.vertices for p in stairs.data.polygons])
    heights = []
    for point in map(Vector, points.reshape(-1, 3)):
        distance = tree.find_nearest(point)[3]
        is_inside = point.z > 0.0 and tree.ray_cast(point, (0.0, 0.0, 1.0))[0]
        heights.append(min(-distance if is_inside else distance, point.z))
    return np.reshape(heights, points.shape[:-1])


def _rotations(transforms):
    x, y = transforms[..., 0, :], transforms[..., 1, :]
    axes = np.stack([np.cross(y, np.cross(x, y)), y, np.cross(x, y)], axis=-2)
    return axes / np.linalg.norm(axes, axis=-1, keepdims=True)


def _degrees(a, b):
    return np.degrees(np.arccos(np.clip(((a * b).sum(axis=(-1, -2)) - 1.0) / 2.0, -1.0, 1.0)))
