"""The sidebar and the menu entries."""

import textwrap
from typing import Any, ClassVar

import bpy

from ..runtime.bridge.builds import has_usable_card, this_machines_build
from ..runtime.checkpoints.card import Card
from ..runtime.files.classes import CLASSES as LIDAR_CLASSES
from . import models
from .installation import chosen_python, preferences, private_python
from .operators.aligning import ALIGNED, COMPARED, comparison_lines
from .operators.base import current_job
from .operators.results import scan_to_bake
from .scene_reading import checksum

CHARACTER_WIDTH = 7.2


def draw_text(layout: Any, context: Any, text: str, icon: str = "NONE") -> None:
    width = context.region.width / (context.preferences.system.ui_scale or 1) - (45 if icon == "NONE" else 65)
    column = layout.column(align=True)
    for index, line in enumerate(textwrap.wrap(text, max(16, int(width / CHARACTER_WIDTH)))):
        column.label(text=line, icon="BLANK1" if index and icon != "NONE" else icon)


def draw_job(layout: Any) -> bool:
    if job := current_job():
        row = layout.row(align=True)
        row.progress(factor=job.progress, text=f"{job.label} {job.progress:.0%}")
        row.operator("hyperflow.cancel", text="", icon="X")
    return job is not None


def draw_install(layout: Any, context: Any, again: bool = False) -> None:
    if has_usable_card():
        layout.prop(preferences(), "for_card")
        draw_text(layout, context, "The card is for training your own models. Meshing runs almost all on the CPU.")
    build = this_machines_build(preferences().for_card)
    download = f"a download of about {build.download_megabytes:,} MB" if build.download_megabytes else "no download"
    draw_text(layout, context, f"HyperFlow runs on {build.name}: {download}, {build.disk_megabytes:,} MB on disk.")
    if build.download_megabytes and not bpy.app.online_access:
        layout.prop(context.preferences.system, "use_online_access", text="Allow Online Access")
    layout.operator("hyperflow.install_runtime", text="Install Again" if again else "Install Runtime", icon="IMPORT")


def _draw_terms(layout: Any, context: Any, model: str) -> None:
    path = models.available().get(model)
    card = models.card_of(path) if path else None
    if isinstance(card, Card):
        draw_text(layout, context, f"Data: {card.terms}", "CHECKMARK" if card.commercial_use else "INFO")
    elif card:
        draw_text(layout, context, card, "ERROR")


def _split_column(layout: Any) -> Any:
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    return column


def _has_runtime() -> bool:
    return bool(chosen_python()) or private_python().exists()


class SidebarPanel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "HyperFlow"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return _has_runtime()

    def properties(self, owner: Any, *names: str, layout: Any = None) -> None:
        column = _split_column(layout or self.layout)
        for name in names:
            column.prop(owner, name)


class HYPERFLOW_PT_mesh(SidebarPanel):
    bl_label = "Mesh a Cloud"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return True

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.hyperflow.mesh
        busy = draw_job(layout)
        if not _has_runtime():
            if not busy:
                draw_install(layout, context)
            return
        button = layout.row()
        button.scale_y = 1.5
        button.operator("hyperflow.mesh", icon="MESH_ICOSPHERE")
        self.properties(settings, "quality", "surface", "subject", "remove_ground", "merge", "upright")
        layout.operator("hyperflow.import_cloud", icon="IMPORT")
        header, body = layout.panel("hyperflow_places", default_closed=True)
        header.label(text="Buildings and Land")
        if body:
            self.properties(settings, "detail", "fill", layout=body)
            body.label(text="Keep only these classes:")
            boxes = body.grid_flow(columns=2, align=True)
            for name in LIDAR_CLASSES:
                boxes.prop_enum(
                    settings, "classes", name, icon="CHECKBOX_HLT" if name in settings.classes else "CHECKBOX_DEHLT"
                )
        header, body = layout.panel("hyperflow_more", default_closed=True)
        header.label(text="More")
        if body:
            quads = ["quads", "multiresolution"] if settings.topology == "sphere" else []
            _split_column(body).prop_search(settings, "box", context.scene, "objects")
            self.properties(settings, "smoothing", "split", "size", "resolution", "method", "mirror", layout=body)
            self.properties(settings, "trim", "distances", "topology", *quads, "fit", "model", layout=body)
            _draw_terms(body, context, settings.model)
            body.prop(preferences(), "commercial_only", text="Commercial Use Only")


class HYPERFLOW_PT_align(SidebarPanel):
    bl_label = "Align and Measure"

    def draw(self, context: Any) -> None:
        layout = self.layout
        layout.operator("hyperflow.align", icon="SNAP_ON")
        self.properties(context.scene.hyperflow.mesh, "find_scale")
        for obj in context.selected_objects:
            if (found := obj.get(ALIGNED)) and found["placed"]:
                draw_text(layout, context, f"{obj.name}: overlap {found['overlap']:.0%}, error {found['error']:.3g}")
            elif found:
                draw_text(layout, context, f"{obj.name} did not surely fit", "ERROR")
        row = layout.row()
        row.operator("hyperflow.compare", text="Compare")
        row.operator("hyperflow.set_distance")
        for line in comparison_lines(context.active_object) if COMPARED in (context.active_object or ()) else ():
            draw_text(layout, context, line)


def printing_lines(obj: Any) -> list[str]:
    """Whether a result is ready to print."""
    data = obj.data.hyperflow
    if not data.pieces or data.checksum != checksum(obj.data):
        return []
    volume = data.volume * abs(obj.matrix_world.determinant())
    pieces, size = (
        f"{data.pieces:,} piece{'s' * (data.pieces > 1)}",
        " x ".join(f"{side:.3g}" for side in obj.dimensions),
    )
    if not volume:
        return [f"Open, {pieces}: not ready to print", f"Size {size}"]
    return [f"Closed, {pieces}: ready to print", f"Size {size}, volume {volume:.3g}"]


class HYPERFLOW_PT_asset(SidebarPanel):
    bl_label = "Game Asset"

    def draw(self, context: Any) -> None:
        self.properties(context.scene.hyperflow.mesh, "faces", "texture_size", "cage")
        self.layout.operator("hyperflow.game_asset", icon="TEXTURE")
        if scan_to_bake(context):
            self.properties(context.scene.hyperflow.tools, "texture_size")
            self.layout.operator("hyperflow.bake", text="Bake onto Active")


class HYPERFLOW_PT_result(SidebarPanel):
    bl_label = "Result"

    @classmethod
    def poll(cls, context: Any) -> bool:
        obj = context.active_object
        return bool(obj and obj.type == "MESH" and obj.data.hyperflow.is_property_set("faces"))

    def draw(self, context: Any) -> None:
        layout, obj = self.layout, context.active_object
        data = obj.data.hyperflow
        for slider in {"morph", "grow"} & set(obj.keys()):
            layout.prop(obj, f'["{slider}"]', text=slider.title(), slider=True)
        if data.model:
            layout.label(text=f"Model: {models.title_of(data.model)}")
            _draw_terms(layout, context, data.model)
        if data.cloud or data.method:
            layout.label(text=f"{(data.surface or 'solid').title()}, fit error {data.fit_error:.3g}")
        if data.method:
            draw_text(layout, context, f"{data.guessed:.0%} guessed. By {data.method}, because {data.reason}.")
        if data.webs:
            layout.label(text=f"Handles spanned by a web: {data.webs}")
        for line in printing_lines(obj):
            draw_text(layout, context, line)
        if data.is_property_set("stored"):
            self.properties(data, "faces", *(["quads"] if data.sphere else []))
            layout.operator("hyperflow.remesh")
            if obj.data.color_attributes:
                self.properties(context.scene.hyperflow.tools, "texture_size")
                layout.operator("hyperflow.bake", text="Bake Colours")


class HYPERFLOW_PT_generate(SidebarPanel):
    bl_label = "Generate"
    bl_options: ClassVar[set[str]] = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        settings = context.scene.hyperflow.generate
        self.layout.template_icon_view(settings, "model", show_labels=True, scale=6, scale_popup=5)
        self.properties(settings, "model")
        _split_column(self.layout).prop_search(settings, "like", bpy.data, "collections")
        self.properties(settings, "count", "seed", "variety")
        _draw_terms(self.layout, context, settings.model)
        self.layout.operator("hyperflow.generate", icon="ADD")
        header, body = self.layout.panel("hyperflow_generate_more", default_closed=True)
        header.label(text="More")
        if body:
            body.active = not settings.like
            self.properties(settings, "resolution", "quads", "real_size", "part_materials", layout=body)


class HYPERFLOW_PT_train(SidebarPanel):
    bl_label = "Train a Model"
    bl_options: ClassVar[set[str]] = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        settings = context.scene.hyperflow.train
        _split_column(self.layout).prop_search(settings, "collection", bpy.data, "collections")
        self.properties(settings, "minutes", "commercial_use")
        if not draw_job(self.layout):
            self.layout.operator("hyperflow.train", icon="PLAY")
        self.layout.operator("hyperflow.export_training", icon="EXPORT").collection = settings.collection


class HYPERFLOW_PT_tools(SidebarPanel):
    bl_label = "Shape Tools"
    bl_options: ClassVar[set[str]] = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        settings = context.scene.hyperflow.tools
        self.properties(settings, "resolution", "quads")
        for operator, names in TOOLS.items():
            box = self.layout.box()
            box.operator(operator)
            self.properties(settings, *names, layout=box)


TOOLS = {
    "hyperflow.morph": ("steps", "in_place"),
    "hyperflow.grow": (),
    "hyperflow.variations": ("count", "strength", "seed"),
    "hyperflow.shells": ("shells",),
    "hyperflow.resample": ("points",),
}


class HYPERFLOW_MT_tools(bpy.types.Menu):
    bl_label = "HyperFlow"

    def draw(self, context: Any) -> None:
        self.layout.operator_context = "INVOKE_DEFAULT"
        for operator in (
            "hyperflow.align",
            "hyperflow.compare",
            "hyperflow.set_distance",
            "hyperflow.game_asset",
            "hyperflow.generate",
            *TOOLS,
        ):
            self.layout.operator(operator)


def object_menu(menu: Any, context: Any) -> None:
    menu.layout.separator()
    menu.layout.operator_context = "INVOKE_DEFAULT"
    menu.layout.operator("hyperflow.mesh")
    menu.layout.menu(HYPERFLOW_MT_tools.__name__)


def import_menu(menu: Any, context: Any) -> None:
    menu.layout.operator("hyperflow.import_cloud", text="Point Cloud (.ply, .las, .e57, .pcd, .xyz, ...)")


CLASSES = (
    HYPERFLOW_PT_mesh,
    HYPERFLOW_PT_result,
    HYPERFLOW_PT_align,
    HYPERFLOW_PT_asset,
    HYPERFLOW_PT_generate,
    HYPERFLOW_PT_train,
    HYPERFLOW_PT_tools,
    HYPERFLOW_MT_tools,
)
