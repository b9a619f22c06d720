"""Turning the command line's options into a list of tasks."""

import os
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from .inputs import inputs_of, numbered_if_clashing
from .tasks import Result, Task
from .wedge import Variation, variations_of

MAX_TASKS = 100_000  # The limit on files times variations. It catches a mistaken pattern or wedge.


def tasks_of(options: Namespace) -> list[Task]:
    """A task for each file and variation in this `--part`. Invalid options raise ValueError."""
    folder = getattr(options, "output", None)
    inputs, variations = inputs_of(options.files, folder), variations_of(options.set)
    if (count := len(inputs) * len(variations)) > MAX_TASKS:
        raise ValueError(f"that is {count:,} bakes, and the most is {MAX_TASKS:,}")
    pairs = [(each, variation) for each in inputs for variation in variations]
    tasks = [_task(each.path, variation, options) for each, variation in pairs]
    if options.command == "bake":
        if folder:
            names = [variation.name_for(each.name) for each, variation in pairs]
            outputs = [os.path.abspath(folder / name) for name in numbered_if_clashing(names)]
        elif len(variations) > 1:
            raise ValueError("several values for --set need -o DIR")
        else:
            outputs = [task.input for task in tasks]
        tasks = [_baking(*pair, options) for pair in zip(tasks, outputs, strict=True)]
        _check_outputs(tasks, options.in_place)
    number, parts = options.part
    # A contact sheet needs all the variations of its file, so they stay in one part.
    run = len(variations) if getattr(options, "sheet", False) else 1
    return [task for index, task in enumerate(tasks) if index // run % parts == number - 1]


def sheets_of(tasks: list[Task], results: list[Result]) -> list[Task]:
    """A contact sheet's task for each input that has at least one baked variation."""
    baked = defaultdict(list)
    for task, result in zip(tasks, results, strict=True):
        if result.status in {"done", "skipped"}:
            baked[task.input].append(task)
    places = [
        Path(own[0].output).with_name(f"{Path(file).stem}.png") for file, own in baked.items()
    ]
    return [
        replace(
            own[0],
            action="sheet",
            name=f"{own[0].input} (sheet)",
            output=str(place.with_suffix(".sheet.png")),
            variation={},
            rows=[[Variation([], each.variation).label, each.output] for each in own],
        )
        for own, place in zip(baked.values(), numbered_if_clashing(places), strict=True)
    ]


def _task(file: Path, variation: Variation, options: Namespace) -> Task:
    return Task(
        options.command,
        f"{file} [{variation.label}]" if variation.values else str(file),
        os.path.abspath(file),
        variation=variation.values,
        assignments=variation.assignments,
        scene=options.scene,
        frames=options.frames and list(options.frames),
        trusts_scripts=options.trust_scripts,
        threads=options.threads,
        timeout=options.timeout,
    )


def _baking(task: Task, output: str, options: Namespace) -> Task:
    return replace(
        task,
        output=output,
        clips=options.clips,
        exports=options.export,
        engine=options.engine,
        resumes=options.resume,
        overwrites=options.overwrite,
        measures=options.report is not None,
        checkpoint_seconds=options.checkpoint,
    )


def _check_outputs(tasks: list[Task], in_place: bool) -> None:
    inputs = {os.path.realpath(task.input): task for task in tasks}
    for task in tasks:
        replaced = inputs.get(os.path.realpath(task.output))
        if replaced and not in_place:
            raise ValueError(
                f'"{replaced.name}" would be replaced: choose another folder, or add --in-place'
            )
        if replaced and (replaced.input != task.input or task.variation):
            raise ValueError(f'"{replaced.name}" would be replaced by a bake of "{task.name}"')
