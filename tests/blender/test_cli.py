import gzip
import io
import os
import subprocess
import sys
import time
from contextlib import redirect_stderr

import bpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageSequence

from physbake.addon.batch.assignments import assign
from physbake.addon.cli import main, terminal
from physbake.addon.cli.arguments import DEMOS
from physbake.addon.demo import rendering
from physbake.addon.demo.scenes import SCENES
from physbake.addon.write.bakes import bakes_of
from physbake.core.errors import BakeError
from physbake.core.steps import Progress
from physbake.tests.playing import shown_points
from physbake.tests.scenes.blender import bake, motion, tail, tube

FLOWING = ("splash", "drink", "honey", "heaps", "plume")
# test_mage.py, test_world.py and test_damage.py bake these.
BAKED_ELSEWHERE = ("mage", "stairs", "stunt", "banner")
TEN = ",".join("0123456789")


@pytest.fixture
def shot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tube(tail("Rig.001"), "Body.001")
    path = tmp_path / "my shöt.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=False)
    return path


def opened(path):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return bpy.data.objects


def test_bake_writes_a_copy_and_leaves_the_input(shot, tmp_path):
    original = shot.read_bytes()
    changes = ['Rig.001.bones["b2"].jiggle.damping=0.5', "Body.001.skin.layers[0].frequency=2"]
    changes += ["scene.quality=final"]
    flags = [word for change in changes for word in ("--set", change)]
    assert main(["bake", shot.name, "-o", "a/b", "--frames", "3:9", *flags]) == 0
    assert shot.read_bytes() == original and os.listdir("a/b") == [shot.name]
    objects = opened(tmp_path / "a/b" / shot.name)
    assert objects["Rig.001"].pose.bones["b2"].physbake.jiggle.damping == 0.5
    assert objects["Body.001"].physbake.skin.layers[0].frequency == 2.0
    assert objects["Body.001"].data.shape_keys.key_blocks[-1].name == "physbake 0009"
    assert bpy.context.scene.physbake.quality == "FINAL"


def test_in_place_and_another_scene(shot):
    rig = bpy.data.objects["Rig.001"]
    bpy.data.scenes.new("Other").collection.objects.link(rig)
    bpy.ops.wm.save_as_mainfile(filepath=str(shot), copy=True)
    files = set(os.listdir())
    assert main(["bake", str(shot), "--in-place", "--scene", "Other"]) == 0
    objects = opened(shot)
    assert bakes_of(objects["Rig.001"]) and not bakes_of(objects["Body.001"])
    assert set(os.listdir()) == files


def test_relative_paths_still_lead_to_their_files(shot, tmp_path):
    opened(shot)
    image = bpy.data.images.new("Fur", 1, 1)
    image.source, image.filepath, image.use_fake_user = "FILE", "//fur.png", True
    bpy.ops.wm.save_mainfile()
    assert main(["bake", str(shot), "-o", "out"]) == 0
    opened(tmp_path / "out" / shot.name)
    found = bpy.path.abspath(bpy.data.images["Fur"].filepath)
    assert os.path.normpath(found) == str(tmp_path / "fur.png")


@pytest.mark.parametrize(
    "words",
    [
        "",
        "melt",
        "bake a.blend",
        "bake a.blend -o .",
        "bake a.blend --in-place --set A.soft.density=1,2",
        "bake a.blend -o out --report a.blend",
        "bake a.blend -o out --part 3/2",
        "bake a.blend -o out --timeout nan",
        "bake a.blend -o out --jobs 2 --scheduler tcp://127.0.0.1:1",
        "bake a/x.blend out/a/x.blend -o out",
        f"check a.blend --set A.x={TEN} --set A.y={TEN} --set A.z={TEN} --set A.w=1,2",
        "bake a.blend -o out --frames 9:1",
        "bake a.blend -o out --threads 0",
        "bake a.blend -o out --set nonsense",
        "demo unicorn",
    ],
)
def test_a_wrong_call_has_status_two(words, capfd):
    assert main(words.split()) == 2
    assert "error:" in capfd.readouterr().err


def test_each_bad_file_gets_one_line_and_the_rest_are_baked(shot, tmp_path, capfd):
    whole = shot.read_bytes()
    bad = {"empty": b"", "text": b"hello", "zipped": gzip.compress(whole)[:2000]}
    bad |= {f"cut{share}": whole[: len(whole) * share // 100] for share in (1, 50, 99)}
    for name, content in bad.items():
        (tmp_path / f"{name}.blend").write_bytes(content)
    names = [f"{name}.blend" for name in (*bad, "missing")]
    capfd.readouterr()
    assert main(["bake", *names, shot.name, "-o", "out"]) == 1
    said, complaints = capfd.readouterr()
    assert [line.split('"')[1] for line in complaints.splitlines()] == names
    assert said.splitlines()[-1].startswith("1 done, 7 failed") and os.listdir("out") == [shot.name]
    causes = ["is empty", "not a .blend", *["cut short"] * 4, "no such file"]
    assert all(cause in line for cause, line in zip(causes, complaints.splitlines(), strict=True))


def test_an_output_that_cannot_be_written_leaves_nothing_behind(shot, tmp_path, capfd):
    (tmp_path / "out" / shot.name).mkdir(parents=True)
    assert main(["bake", shot.name, "-o", "out"]) == 1
    assert "cannot be written" in capfd.readouterr().err and os.listdir("out") == [shot.name]


def test_a_files_scripts_run_only_when_trusted(shot, tmp_path, capfd):
    text = bpy.data.texts.new("script.py")
    text.write("open('ran', 'w').close()")
    text.use_module = True
    bpy.ops.wm.save_as_mainfile(filepath=str(shot), copy=True)
    assert main(["bake", shot.name, "-o", "out"]) == 0
    assert not (tmp_path / "ran").exists() and "--trust-scripts" in capfd.readouterr().err
    assert main(["bake", shot.name, "-o", "out", "--trust-scripts"]) == 0
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Nobody.skin.enabled=1", "no such object"),
        ("Body.001.skin.layers[7].damping=1", "no such setting"),
        ("Body.001.__class__.x=1", "no such setting"),
        ("Body.001.skin.layers[0].frequency=-1", "a number from 0.01 to 100"),
        ("Body.001.skin.layers[0].frequency=nan", "a number from"),
        ("scene.frame_end=1.5", "a whole number"),
        ("scene.quality=best", "draft, normal, final"),
        ("Rig.001.colliders=Nothing", "a collection"),
    ],
)
def test_a_bad_assignment_says_what_would_fit(shot, text, message):
    with pytest.raises(BakeError, match=message):
        assign(bpy.context.scene, text)


names = st.text("aB.0=[]\"'\\ し", min_size=1, max_size=8)


@settings(max_examples=40)
@given(names, names, names)
def test_any_names_can_be_assigned_to(rig_name, bone_name, group_name):
    rig = bpy.context.object.parent if bpy.context.object else tube(tail()).parent
    body, bone = rig.children[0], rig.pose.bones[1]
    rig.name, bone.name, bone.physbake.jiggle.damping = rig_name, bone_name, 0.0
    assign(bpy.context.scene, f"{rig_name}.{bone.path_from_id()}.jiggle.damping=0.75")
    assign(bpy.context.scene, f"Body.skin.layers.Jiggle.weight_group={group_name}")
    assert bone.physbake.jiggle.damping == 0.75
    assert body.physbake.skin.layers[0].weight_group == group_name


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(shot):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "physbake", "bake", shot.name, "-o", "out"]
    subprocess.run(command, stderr=theirs, check=True, timeout=300)
    os.close(theirs)  # Or reading would wait for ever, if nothing was written.
    assert b"\r[" in os.read(ours, 4096)


@pytest.mark.parametrize(
    "name", [name for name in DEMOS if name not in (*FLOWING, *BAKED_ELSEWHERE)]
)
def test_every_demo_scene_bakes_to_a_visible_effect(name):
    SCENES[name]()
    meshes = [obj for obj in bpy.context.visible_objects if obj.type in {"MESH", "CURVES"}]
    plain = [motion(obj) for obj in meshes]
    bpy.ops.physbake.bake()
    assert max(abs(motion(obj) - was).max() for obj, was in zip(meshes, plain, strict=True)) > 0.05


@pytest.mark.parametrize("name", FLOWING)
def test_a_flowing_demo_begins_to_flow(name):
    SCENES[name]()
    bpy.context.scene.frame_end = 4
    assert not bake()
    first = next(obj.physbake.result for obj in bpy.data.objects if obj.physbake.result)
    shapes = [(bpy.context.scene.frame_set(frame), shown_points(first))[1] for frame in (1, 4)]
    assert len(shapes[1]) and not np.array_equal(*shapes)


def test_the_demo_writes_a_baked_file_and_a_gif_of_before_and_after(tmp_path, monkeypatch):
    def shorter(mage=SCENES["mage"]):
        mage()
        bpy.context.scene.frame_end = 12

    monkeypatch.setitem(SCENES, "mage", shorter)
    assert main(["demo", "-o", str(tmp_path)]) == 0
    assert sorted(os.listdir(tmp_path)) == ["mage.blend", "mage.gif"]
    assert sum(bool(bakes_of(obj)) for obj in opened(tmp_path / "mage.blend")) == 2
    with Image.open(tmp_path / "mage.gif") as picture:
        assert picture.n_frames == bpy.context.scene.frame_end
        picture.seek(picture.n_frames // 2)
        before, after = np.hsplit(np.array(picture.convert("RGB"), int)[40:], 2)
    assert 0.001 < (abs(before - after).max(axis=2) > 60).mean() < 0.2


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 130), st.sampled_from([1, 2, 40, 200]))
def test_a_gif_decodes_to_its_frames(tmp_path, seed, width, colours):
    random = np.random.default_rng(seed)
    frames = random.integers(256, size=(colours, 3), dtype=np.uint8)[
        random.integers(colours, size=(3, 70, width))
    ]
    frames[:, 0, 0] = np.array([0, 128, 255])[:, None]  # Equal frames would be stored as one.
    rendering.save_gif(frames, tmp_path / "a.gif", 24)
    with Image.open(tmp_path / "a.gif") as picture:
        decoded = [np.array(each.convert("RGB"), int) for each in ImageSequence.Iterator(picture)]
    assert abs(np.array(decoded) - frames).max() <= 4


def test_a_terminal_gets_a_progress_bar_that_leaves_nothing_behind_and_a_log_gets_none(capsys):
    def steps():
        for fraction in (0.25, 0.5):
            time.sleep(0.11)  # It redraws ten times a second.
            yield Progress("Baking", fraction, None)

    terminal.show_progress(steps(), "shot")
    assert capsys.readouterr().err == ""

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    with redirect_stderr(Terminal()) as screen:
        terminal.show_progress(steps(), "a\x1b[2Jb")
    *_, drawn, wiped, _ = screen.getvalue().split("\r")
    assert drawn == "[############            ] Baking 50%  a\\x1b[2Jb"
    assert wiped.isspace()
