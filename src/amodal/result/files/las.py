"""A surface's vertices as LAS 1.4 points.

The standard's flag for synthetic points is on all but an input's own, since even an observed
vertex was never measured.
"""

import io

import laspy
import numpy as np

from amodal.result.original import Original
from amodal.result.surface import Surface
from amodal.scan.crs import WKT_RECORD

EXTRAS = {"confidence": "f4", "observed": "u1"}


def encode(
    surface: Surface, crs: tuple[tuple[int, bytes], ...], decimals: int, compress: bool
) -> bytes:
    original = surface.original
    measured = 0 if original is None else len(original.points)
    if original is not None and (cloud := _input_file(original, surface.vertices)) is not None:
        added = _points(cloud.header, surface, slice(measured, None), measured=0)
        records = np.concatenate([cloud.points.array, added.points.array])
        cloud.points = laspy.PackedPointRecord(records, cloud.header.point_format)
    else:
        cloud = _points(_header(surface.vertices, crs, decimals), surface, slice(None), measured)
    packed = io.BytesIO()  # the compressor would hide a full disk behind an error of its own
    cloud.write(packed, do_compress=compress)
    return packed.getvalue()


def _header(
    vertices: np.ndarray, crs: tuple[tuple[int, bytes], ...], decimals: int
) -> laspy.LasHeader:
    # GeoTIFF keys are allowed only with the older point formats, and WKT goes with the newer.
    records = dict(crs)
    geotiff = bool(records) and WKT_RECORD not in records
    header = laspy.LasHeader(version="1.4", point_format=2 if geotiff else 7)
    header.global_encoding.wkt = not geotiff
    header.generating_software = "amodal"
    header.vlrs.extend(laspy.VLR("LASF_Projection", key, "", data) for key, data in records.items())
    header.add_extra_dims([laspy.ExtraBytesParams(*extra) for extra in EXTRAS.items()])
    header.offsets = vertices.mean(axis=0).round()
    step = 10.0**-decimals
    while not _fits(vertices, header.offsets, step):
        step *= 10
    header.scales = np.full(3, step)
    return header


def _fits(vertices: np.ndarray, offsets: np.ndarray, scales: np.ndarray | float) -> bool:
    return bool((np.abs(vertices - offsets) < scales * (2**31 - 1)).all())


def _input_file(original: Original, vertices: np.ndarray) -> laspy.LasData | None:
    """With every field as it was, unless the scan was moved after it was read."""
    if original.las is None:
        return None
    cloud = laspy.read(io.BytesIO(original.las.tobytes()))
    is_same = all(map(np.all, map(np.isin, original.points.T, cloud.xyz.T)))
    if not is_same or not _fits(vertices, cloud.header.offsets, cloud.header.scales):
        return None
    # A cloud-optimised file's index would no longer be true.
    for records in (cloud.header.vlrs, cloud.header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    for name, kind in EXTRAS.items():
        if name not in cloud.point_format.dimension_names:
            cloud.add_extra_dim(laspy.ExtraBytesParams(name, kind))
            cloud[name][:] = 1
    return cloud


def _points(header: laspy.LasHeader, surface: Surface, rows: slice, measured: int) -> laspy.LasData:
    """Some of the vertices, of which the first `measured` are the input's own."""
    vertices = surface.vertices[rows]
    cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(vertices), header=header))
    cloud.x, cloud.y, cloud.z = vertices.T
    if "red" in header.point_format.dimension_names:
        cloud.red, cloud.green, cloud.blue = surface.colors[rows].T.astype(np.uint16) * 257
    cloud.return_number = cloud.number_of_returns = np.ones(len(vertices), np.uint8)
    cloud.synthetic = np.arange(len(vertices)) >= measured
    cloud.confidence, cloud.observed = surface.confidence[rows], surface.observed[rows]
    return cloud
