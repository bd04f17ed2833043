import laspy
import numpy as np
import pyproj
import pytest
from scipy.spatial.transform import Rotation

import amodal
from amodal.errors import InputError
from amodal.scan import Scan, level, limits, read

SIZE = (5.0, 3.6, 2.6)
MAP = np.array([600_000.0, 4_100_000.0, 50.0])
US_FOOT = 1200 / 3937


def geokeys(**keys):
    entries = [(int(key[1:]), 0, 1, value) for key, value in keys.items()]
    return 34735, np.array([(1, 1, 0, len(entries)), *entries], "<u2").tobytes()


def wkt(name, version="WKT1_GDAL"):
    return 2112, pyproj.CRS(name).to_wkt(version).encode() + b"\0"


@pytest.fixture
def survey(tmp_path):
    def write(points, *records, point_format=6, name="survey.laz", **fields):
        header = laspy.LasHeader(version="1.4", point_format=point_format)
        header.scales, header.offsets = [0.0001] * 3, points[0].round()
        header.vlrs.extend(laspy.VLR("LASF_Projection", key, "", data) for key, data in records)
        cloud = laspy.LasData(header)
        cloud.x, cloud.y, cloud.z = points.T
        for field, values in fields.items():
            cloud[field] = values
        cloud.write(tmp_path / name)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("point_format", [2, 6])
def test_marked_points_are_left_out_and_counted(survey, monkeypatch, name, point_format):
    monkeypatch.setattr(limits, "CHUNK_POINTS", 8)  # some chunks hold nothing else
    rows = np.arange(100)
    path = survey(
        np.column_stack([rows, rows % 7, rows % 3]).astype(float),
        point_format=point_format,
        name=name,
        withheld=rows < 10,
        classification=np.select([rows < 20, rows < 25], [7, 18], 2),
        synthetic=(rows >= 20) & (rows < 45),
    )
    scan = read(path)
    np.testing.assert_allclose(scan.points[:, 0], rows[45:])
    assert "10 withheld, 15 noise, 20 synthetic" in scan.source.notes[0]


def test_a_cloud_may_be_all_synthetic_but_not_all_withheld(survey, room):
    points = room(density=2)
    every, first = np.ones(len(points), bool), np.arange(len(points)) == 0
    assert len(read(survey(points, synthetic=every, withheld=first)).points) == len(points) - 1
    with pytest.raises(InputError, match=f"{len(points)} withheld"):
        read(survey(points, withheld=every))


@pytest.mark.parametrize(
    ("records", "across", "upward"),
    [
        ([geokeys(k1024=1, k3072=2263)], US_FOOT, US_FOOT),
        ([geokeys(k3072=2222)], 0.3048, 0.3048),
        ([geokeys(k3072=32633, k3076=9002)], 0.3048, 0.3048),
        ([geokeys(k3072=32633, k4099=9002)], 1, 0.3048),
        ([geokeys(k3072=32633, k4096=6360)], 1, US_FOOT),
        ([geokeys(k3072=2263, k4096=5703)], US_FOOT, 1),
        ([geokeys(k3072=2263, k4096=5703, k4099=9003)], US_FOOT, US_FOOT),
        ([geokeys(k1024=1, k3072=32767, k3076=9003, k4096=5103)], US_FOOT, US_FOOT),
        ([(2112, b"\0"), geokeys(k3072=2263)], US_FOOT, US_FOOT),
        ([wkt("EPSG:26910+6360")], 1, US_FOOT),
        ([wkt("EPSG:2263+5703", "WKT2_2019")], US_FOOT, 1),
        ([wkt("EPSG:2263+6360", "WKT1_ESRI")], US_FOOT, US_FOOT),
    ],
)
def test_each_axis_has_the_unit_of_its_coordinate_system(survey, room, records, across, upward):
    scan = read(survey(room(noise=0) / (across, across, upward) + MAP, *records))
    levelled = level(scan)
    np.testing.assert_allclose(levelled.findings.extent, SIZE, atol=0.005)
    frame, kept = levelled.frame, levelled.points
    np.testing.assert_allclose(frame.to_level(frame.to_scan(kept)), kept, atol=1e-6)
    np.testing.assert_allclose(frame.to_scan(kept).max(0), scan.points.max(0), rtol=0, atol=1e-6)
    np.testing.assert_allclose(frame.directions_to_scan([0, 0, 1]), (0, 0, 1))


def test_a_result_keeps_heights_in_their_own_unit(survey, tmp_path):
    directions = np.random.default_rng(0).normal(size=(500, 3))
    ball = 0.1 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    path = survey(ball / (1, 1, 0.3048) + MAP, geokeys(k3072=32633, k4099=9002))
    amodal.complete(path, samples=0).save(tmp_path / "out")
    vertices = amodal.load(tmp_path / "out").best.vertices
    radii = np.linalg.norm((vertices - MAP) * (1, 1, 0.3048), axis=1)
    np.testing.assert_allclose(radii, 0.1, atol=0.005)


def test_a_region_and_the_units_option_with_heights_in_feet(survey, room):
    scan = read(survey(room(noise=0) / (1, 1, 0.3048) + MAP, geokeys(k3072=32633, k4099=9002)))
    lower = level(scan, region=[MAP - 1, MAP + np.array([9, 9, 5])])
    assert lower.findings.extent[2] == pytest.approx(5 * 0.3048, abs=0.01)
    assert level(scan, units="m").findings.extent[2] == pytest.approx(2.6 / 0.3048, abs=0.01)


@pytest.mark.parametrize(
    "record", [geokeys(k1024=2), geokeys(k3072=4326), wkt(4326), wkt(4979, "WKT2_2019")]
)
def test_degrees_are_refused(survey, room, record):
    with pytest.raises(InputError, match="degrees"):
        read(survey(room(density=2), record))


@pytest.mark.parametrize(
    "records", [[wkt(4978)], [wkt(4978, "WKT2_2019")], [geokeys(k1024=3, k2048=4978)], []]
)
def test_geocentric_up_is_away_from_the_earth(survey, room, records):
    latitude, longitude = -33.9, 151.2
    place = pyproj.Transformer.from_crs(4979, 4978).transform(latitude, longitude, 40)
    turn = Rotation.from_euler("yz", [90 - latitude, longitude], degrees=True)
    found = level(read(survey(turn.apply(room(noise=0)) + place, *records))).findings
    np.testing.assert_allclose(found.up, turn.apply([0, 0, 1]), atol=1e-5)
    np.testing.assert_allclose(found.extent, SIZE, atol=0.005)


def test_a_northing_as_long_as_the_earths_radius_is_not_geocentric(room):
    assert level(Scan(room() + np.array([400_000, 6_365_000, 900]))).findings.up == (0, 0, 1)


@pytest.mark.parametrize("record", [(2112, b"\0"), (2112, b"''\0"), geokeys()])
def test_an_empty_coordinate_system_says_nothing_of_up(survey, room, record):
    y_up = room()[:, [1, 2, 0]]
    assert level(read(survey(y_up, record))).findings.up == (0, 1, 0)


def test_a_y_up_northing_as_long_as_the_earths_radius_is_not_geocentric(room):
    points = room()[:, [1, 2, 0]] + np.array([400_000, 40, -6_345_000])
    assert level(Scan(points)).findings.up == (0, 1, 0)


def test_map_coordinates_under_a_geographic_system_are_no_degrees(survey, room):
    found = level(read(survey(room(noise=0) + MAP, wkt(4326)))).findings
    np.testing.assert_allclose(found.extent, SIZE, atol=0.005)


def test_a_unit_may_have_an_exponent(survey, room):
    record = 2112, b'LOCAL_CS["site",UNIT["foot",3.048E-01]]'
    assert read(survey(room(density=2), record)).source.units == 0.3048


def test_an_empty_wkt_record_is_not_passed_on_beside_geotiff_keys(survey, room):
    scan = read(survey(room(density=2) + MAP, (2112, b"\0"), geokeys(k3072=32633)))
    assert [key for key, _ in scan.source.crs] == [34735]
