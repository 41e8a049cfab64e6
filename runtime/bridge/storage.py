"""A result as text, to keep in a .blend file. It is a safetensors file in base64, so loading never runs code."""

import base64
import json
from dataclasses import asdict, replace
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ..errors import HyperFlowError
from ..geometry.placement import Placement
from ..meshing.flow.deferring import flow_for
from ..meshing.options import Options
from ..results.parts import PartMap, body_names, parts_from
from ..results.shape import DeferredShape, Detail, Mesh, Shape

STORAGE_VERSION = 5
OPTIONAL = {"directions": np.float32, "colours": np.uint8, "distances": np.float32}
DETAIL = {"directions": np.float32, "faces": np.int32, "points": np.float32, "colours": np.uint8}


def to_text(mesh: Mesh) -> bytes:
    shape = mesh.shape
    if shape is None:
        raise HyperFlowError("Only a mesh that HyperFlow made can be stored.")
    header: dict[str, Any] = {"format": STORAGE_VERSION}
    header["model"] = PureWindowsPath(shape.model).name  # without the user's folders, whichever slashes they have
    if isinstance(shape, DeferredShape) and not shape.is_fitted:  # it can be fitted to the stored surface
        arrays = {"offset": mesh.vertices[0]}
    else:
        header |= {"fingerprint": shape.fingerprint, "field_width": shape.field_width, "scale": shape.placement.scale}
        header["parts"] = [asdict(part) for part in shape.parts]
        arrays = {name: getattr(shape, name) for name in ("latent", "weights", "frames")}
        arrays |= {"rotation": shape.placement.rotation, "offset": shape.placement.offset}
    arrays |= {
        "vertices": (mesh.vertices - arrays["offset"]).astype(np.float32),
        "faces": mesh.faces.astype(np.int32),
    }
    arrays |= {
        name: value.astype(kind) for name, kind in OPTIONAL.items() if (value := getattr(mesh, name)) is not None
    }
    if detail := shape.detail:
        header["webs"] = detail.webs
        if not np.array_equal(detail.faces, mesh.faces):  # otherwise the mesh itself is the detail
            arrays |= {
                f"detail_{name}": value.astype(kind)
                for name, kind in DETAIL.items()
                if (value := getattr(detail, name)) is not None
            }
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if mesh.parts:
        arrays |= {"bodies": mesh.parts.bodies.astype(np.uint8), "origins": mesh.parts.directions.astype(np.float16)}
    return base64.b64encode(
        safetensors.numpy.save({name: np.ascontiguousarray(value) for name, value in arrays.items()})
    )


def _detail(arrays: dict[str, np.ndarray], webs: int) -> Detail:
    directions, points = arrays["directions"].astype(float), arrays["points"].astype(float)
    return Detail(directions, arrays["faces"].astype(np.int64), points, arrays.get("colours"), webs)


def from_text(content: bytes) -> Mesh:
    try:
        arrays = safetensors.numpy.load(base64.b64decode(content))
        header = json.loads(arrays["header"].tobytes())
        if header["format"] > STORAGE_VERSION:
            raise HyperFlowError(
                f"This result comes from a newer HyperFlow (format {header['format']}): please update."
            )
        vertices, faces = arrays["vertices"] + arrays["offset"], arrays["faces"].astype(np.int64)
        parts, part_map = parts_from(header.get("parts", ())), None  # format 1 had none
        if "bodies" in arrays:
            part_map = PartMap(body_names(parts), arrays["bodies"].astype(np.int64), arrays["origins"].astype(float))
        if "fingerprint" in header:
            flow = (arrays["latent"], arrays["weights"], arrays["frames"], header["field_width"])
            placement = Placement(arrays["rotation"], header["scale"], arrays["offset"])
            shape = Shape(header["model"], header["fingerprint"], *flow, placement, parts)
            if "webs" in header:
                kept = {
                    name.removeprefix("detail_"): each for name, each in arrays.items() if name.startswith("detail_")
                }
                shape = replace(
                    shape, detail=_detail(kept or arrays | {"points": placement.undo(vertices)}, header["webs"])
                )
        else:
            shape = flow_for((vertices, faces), Options())
        return Mesh(
            vertices=vertices,
            faces=faces,
            shape=shape,
            parts=part_map,
            **{name: arrays.get(name) for name in OPTIONAL},
        )
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise HyperFlowError("The HyperFlow data in this result is damaged: mesh its cloud again.") from error
