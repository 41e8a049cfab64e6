"""New shapes: generated ones, and those made from selected clouds and results."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ...runtime.bridge.protocol import Message
from ...runtime.errors import HyperFlowError
from .. import models
from ..assets import Asset, assets_in, collection_named, read_assets
from ..copies import Taken, put_together, templates_of
from ..job import Task
from ..materials import part_material
from ..scene_building import Source, add_object, add_shape_keys, home_beside, homes_in
from ..scene_reading import ObjectData, read_shape, selected_geometry
from ..settings import (
    GenerateOptions,
    MorphOptions,
    ResampleOptions,
    ShellOptions,
    SurfaceOptions,
    VariationOptions,
    model_name,
)
from .base import JobOperator, request

GRID_SPACING = 1.25  # in widths of the widest shape


def _grid(results: list[Message]) -> list[Vector]:
    columns = math.ceil(math.sqrt(len(results)))
    step = _spacing(results)
    return [Vector((index % columns * step, index // columns * step, 0)) for index in range(len(results))]


def _spacing(results: list[Message]) -> float:
    return GRID_SPACING * max(float(np.ptp(result.arrays["vertices"][:, :2], axis=0).max()) for result in results)


def _taken(assets: list[Asset], result: Message) -> list[Taken]:
    return [
        (assets[source], result.arrays[f"{index}.kept"], result.arrays[f"{index}.vertices"], Matrix(turn))
        for index, (source, turn) in enumerate(result.values["excerpts"])
    ]


class HYPERFLOW_OT_generate(GenerateOptions, JobOperator):
    """Make new shapes, in a grid at the 3D cursor"""

    bl_idname = "hyperflow.generate"
    bl_label = "Generate"
    settings_name = "generate"
    model: model_name(models.FIRST)

    def plan(self, context: Any) -> list[Task]:
        if self.model.lower() in ("", models.AUTO, models.ALL):
            raise HyperFlowError("Choose the model to generate with first.")
        options = {name: getattr(self, name) for name in ("count", "seed", "variety")} | models.for_worker(self.model)
        cursor = context.scene.cursor.location.copy()
        if not self.like:
            asked = request("generate", faces=self.resolution, quads=self.quads, real_size=self.real_size, **options)
            return [Task(asked, partial(self._add, cursor))]
        assets = [each for each in assets_in(context, collection_named(context, self.like)) if each.members]
        if not assets:
            raise HyperFlowError(f"{self.like} holds no meshes with faces.")
        asked = request(
            "generate_like", [each.data for each in assets], names=[each.name for each in assets], **options
        )
        return [Task(asked, partial(self._add_like, cursor, assets))]

    def _laid_out(self, cursor: Vector, results: list[Message]) -> Iterator[tuple[str, Message, Vector]]:
        places = _grid(results)
        corner = cursor - Vector(np.max(places, axis=0)) / 2
        for index, (result, place) in enumerate(zip(results, places, strict=True)):
            yield f"{models.title_of(self.model)} {self.seed}-{index + 1}", result, corner + place

    def _add_like(self, cursor: Vector, assets: list[Asset], context: Any, results: list[Message]) -> list[Any]:
        # Among the originals, they would be taken for originals the next time.
        originals = bpy.data.collections.get(self.like)
        barred = [originals, *originals.children_recursive] if originals else []
        home, made = next(each for each in homes_in(context) if each not in barred), []
        taken = [_taken(assets, result) for result in results]
        with templates_of(context, [asset for each in taken for asset, *_ in each]) as templates:
            for (name, _, place), pieces in zip(self._laid_out(cursor, results), taken, strict=True):
                try:
                    made.append(put_together(context, name, templates, pieces, home))
                    made[-1].location = place
                except HyperFlowError as error:
                    self.report({"WARNING"}, str(error))
        return made

    def _add(self, cursor: Vector, context: Any, results: list[Message]) -> list[Any]:
        title, made = models.title_of(self.model), []
        for name, result, place in self._laid_out(cursor, results):
            parts = [part_material(f"{title} {part.title()}") for part in result.values["parts"] if self.part_materials]
            made.append(add_object(context, name, result, place, None, parts))
            made[-1].data.hyperflow.model = Path(self.model).stem
        return made


class ShapeTool(JobOperator):
    """An operator on selected results and clouds, which are fitted first."""

    settings_name = "tools"

    def engine_options(self) -> dict[str, Any]:
        return {"faces": self.resolution or None, "quads": self.quads}

    def build(self, context: Any, original: Any, source: Source, results: list[Message]) -> list[Any]:
        raise NotImplementedError

    def models_for(self, subject: ObjectData) -> dict[str, Any]:
        return models.for_worker(self.model)

    def groups(self, context: Any) -> list[list[Any]]:
        return [[obj] for obj in selected_geometry(context)]

    def plan(self, context: Any) -> list[Task]:
        kind, tasks = self.bl_idname.rpartition("_OT_")[2], []
        for group in self.groups(context):
            source = Source.of(group[0])
            subjects = [read_shape(context, obj, source.location) for obj in group]
            asked = request(kind, subjects, **self.models_for(subjects[0]), **self.engine_options())
            tasks.append(Task(asked, partial(self._add, source), " and ".join(obj.name for obj in group)))
        return tasks

    def _add(self, source: Source, context: Any, results: list[Message]) -> list[Any]:
        original = source.find(context)
        return [] if original is None else self.build(context, original, source, results)


class HYPERFLOW_OT_morph(MorphOptions, SurfaceOptions, ShapeTool):
    """Make one mesh that turns from the active shape into the other selected ones, with one slider"""

    bl_idname = "hyperflow.morph"
    bl_label = "Morph"
    model: model_name(models.AUTO)

    def groups(self, context: Any) -> list[list[Any]]:
        selected = selected_geometry(context)
        if len(selected) < 2:
            raise HyperFlowError("Select at least two clouds or meshes to morph between.")
        return [selected]

    def engine_options(self) -> dict[str, Any]:
        return super().engine_options() | {"steps": self.steps, "in_place": self.in_place}

    def build(self, context: Any, original: Any, source: Source, results: list[Message]) -> list[Any]:
        obj = add_object(context, f"{source.name} Morph", results[0], source.location, original)
        add_shape_keys(obj, results[0].arrays["keys"], "morph", start=0.0)
        return [obj]


class HYPERFLOW_OT_grow(SurfaceOptions, ShapeTool):
    """Make a mesh that grows from a sphere into the selected shape, with one slider"""

    bl_idname = "hyperflow.grow"
    bl_label = "Grow"
    model: model_name(models.AUTO)

    def build(self, context: Any, original: Any, source: Source, results: list[Message]) -> list[Any]:
        obj = add_object(context, f"{source.name} Grow", results[0], source.location, original)
        add_shape_keys(obj, results[0].arrays["keys"], "grow", start=1.0)
        return [obj]


class HYPERFLOW_OT_variations(VariationOptions, SurfaceOptions, ShapeTool):
    """Make new shapes that resemble the selected one, in a grid beside it"""

    bl_idname = "hyperflow.variations"
    bl_label = "Variations"
    model: model_name(models.AUTO)

    def engine_options(self) -> dict[str, Any]:
        return super().engine_options() | {"count": self.count, "seed": self.seed, "strength": self.strength}

    def models_for(self, subject: ObjectData) -> dict[str, Any]:
        return (models.knowing if "faces" in subject.arrays else models.for_worker)(self.model)

    def build(self, context: Any, original: Any, source: Source, results: list[Message]) -> list[Any]:
        corner = source.location + Vector((_spacing(results), 0, 0))
        count, made = len(results[0].arrays["vertices"]), []
        own = [] if "stored" in results[0].arrays else read_assets(context, {original: [original]})
        own = [asset for asset in own if sum(each.count for each in asset.members) == count]
        with templates_of(context, own) as templates:
            for index, (result, place) in enumerate(zip(results, _grid(results), strict=True)):
                name = f"{source.name} Variation {index + 1}"
                if own:  # its vertices are the original's
                    whole = (own[0], np.arange(count), result.arrays["vertices"], Matrix.Identity(3))
                    made.append(put_together(context, name, templates, [whole], home_beside(context, original)))
                    made[-1].location = corner + place
                else:
                    made.append(add_object(context, name, result, corner + place, original))
        return made


class HYPERFLOW_OT_shells(ShellOptions, SurfaceOptions, ShapeTool):
    """Make nested surfaces just inside and outside the selected shape. None cuts another"""

    bl_idname = "hyperflow.shells"
    bl_label = "Shells"
    model: model_name(models.AUTO)

    def engine_options(self) -> dict[str, Any]:
        return super().engine_options() | {"shares": [(index + 0.5) / self.shells for index in range(self.shells)]}

    def build(self, context: Any, original: Any, source: Source, results: list[Message]) -> list[Any]:
        return [
            add_object(context, f"{source.name} Shell {share:.0%}", result, source.location, original)
            for share, result in zip(self.engine_options()["shares"], results, strict=True)
        ]


class HYPERFLOW_OT_resample(ResampleOptions, ShapeTool):
    """Make an even, clean point cloud of any size from the selected cloud or result"""

    bl_idname = "hyperflow.resample"
    bl_label = "Resample"
    model: model_name(models.AUTO)

    def engine_options(self) -> dict[str, Any]:
        return {"count": self.points}

    def build(self, context: Any, original: Any, source: Source, results: list[Message]) -> list[Any]:
        return [add_object(context, f"{source.name} Resampled", results[0], source.location, original)]
