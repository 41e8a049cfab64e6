"""Compare the sphere topology's quad cage with Blender's QuadriFlow, at one count, on the default meshes of scans."""

import argparse
import time
from pathlib import Path

import bpy
import igl
import numpy as np

import hyperflow
from hyperflow.geometry.meshes.triangles import as_triangles, sample_by_area

QUADS, SAMPLES = 6144, 20_000


def apart(quads: hyperflow.Mesh, full: hyperflow.Mesh) -> list[float]:
    """The mean distance from the full mesh to the quads, and back, in thousandths of its longest side."""
    found = []
    for source, target in ((full, quads), (quads, full)):
        points = sample_by_area(source.vertices, as_triangles(source.faces), SAMPLES, np.random.default_rng(0))[0]
        squares = igl.point_mesh_squared_distance(points, target.vertices, as_triangles(target.faces))[0]
        found.append(1000 * np.sqrt(squares).mean() / np.ptp(full.vertices, axis=0).max())
    return found


def by_quadriflow(full: hyperflow.Mesh) -> tuple[hyperflow.Mesh, float]:
    data, scale = bpy.data.meshes.new("Scan"), 1000.0  # it refuses a mesh with edges shorter than 0.0001
    data.from_pydata((scale * full.vertices).tolist(), [], full.faces.tolist())
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new("Scan", data))
    bpy.context.view_layer.objects.active, start = obj, time.perf_counter()
    bpy.ops.object.quadriflow_remesh(target_faces=QUADS, use_mesh_symmetry=False)
    seconds, faces = time.perf_counter() - start, np.array([each.vertices[:] for each in obj.data.polygons])
    if faces.shape[1] != 4:
        raise RuntimeError("QuadriFlow refused the mesh.")
    return hyperflow.Mesh(
        vertices=np.array([each.co for each in obj.data.vertices], float) / scale, faces=faces
    ), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="+", type=Path, metavar="SCAN")
    scans = parser.parse_args().scans
    hyperflow.mesh(hyperflow.read_scan(scans[0]), topology="sphere", quality="preview")
    print("| scan | by | quads | to the quads | from them | seconds, from the points |\n|---|---|---|---|---|---|")
    for path in scans:
        scan, start = hyperflow.read_scan(path), time.perf_counter()
        full, meshing = hyperflow.mesh(scan), time.perf_counter() - start
        cage = hyperflow.mesh(scan, topology="sphere", faces=QUADS, quads=True)
        ours, (rival, seconds) = time.perf_counter() - start - meshing, by_quadriflow(full)
        for name, quads, taken in (("cage", cage, ours), ("QuadriFlow", rival, meshing + seconds)):
            print(
                "| {} | {} | {} | {:.2f} | {:.2f} | {:.1f} |".format(
                    path.stem, name, len(quads.faces), *apart(quads, full), taken
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()
