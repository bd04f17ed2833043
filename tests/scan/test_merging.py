import laspy
import numpy as np
import pyproj
import pytest

import amodal


def survey(path, code, wording):
    geotiff = wording == "geotiff"
    header = laspy.LasHeader(version="1.4", point_format=3 if geotiff else 6)
    if geotiff:
        header.add_crs(pyproj.CRS(code))
    elif code is not None:
        text = pyproj.CRS(code).to_wkt(wording) if wording else code
        header.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", text.encode() + b"\0"))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = np.random.default_rng(0).uniform(0, 9, (3, 50))
    cloud.write(path)
    return amodal.read(path)


@pytest.mark.parametrize(
    "other",
    [
        ("EPSG:25832", "WKT1_GDAL"),
        ("EPSG:25832", "WKT1_ESRI"),
        ("EPSG:25832+7837", "WKT2_2019"),
        ("", None),
        (None, None),
    ],
)
def test_one_system_in_other_words_is_merged(tmp_path, other):
    first = survey(tmp_path / "a.las", "EPSG:25832", "geotiff")
    merged = amodal.merge([first, survey(tmp_path / "b.las", *other)])
    assert len(merged.points) == 100 and merged.source.crs == first.source.crs


@pytest.mark.parametrize(
    ("one", "other", "named"),
    [
        (("EPSG:25832", "geotiff"), ("EPSG:25833", "geotiff"), "zone 32N.*zone 33N"),
        (("EPSG:25832", "geotiff"), ("EPSG:25833", "WKT1_ESRI"), "zone 32N.*zone 33N"),
        (("EPSG:25832+7837", "WKT1_GDAL"), ("EPSG:25832+5709", "WKT2_2019"), "DHHN2016.*NAP"),
        (('PROJCS["pit"', None), ('PROJCS["yard"', None), "of its own"),
    ],
)
def test_different_systems_are_refused(tmp_path, one, other, named):
    scans = survey(tmp_path / "a.las", *one), survey(tmp_path / "b.las", *other)
    with pytest.raises(amodal.InputError, match=f"different coordinate systems.*{named}"):
        amodal.merge(scans)


def test_the_flying_pixels_of_all_frames_are_counted_in_one_note():
    depth = np.repeat([[1000] * 80 + [1500] + [2000] * 79], 120, axis=0)
    frames = [amodal.Scan.from_depth(depth, (150, 150, 79.5, 59.5)) for _ in range(10)]
    assumed, flying, *_ = amodal.merge(frames).source.notes
    assert assumed == frames[0].source.notes[0] and flying.startswith("1,200 flying pixels")
