import numpy as np
import pytest

from amodal.errors import InputError
from amodal.scan import read
from amodal.scan.formats import rows

CLEAN = "1.5,-2.25,3\n4.5,5.125,6.5\n-7.5,8,9.75\n"
POINTS = [[1.5, -2.25, 3], [4.5, 5.125, 6.5], [-7.5, 8, 9.75]]
LINES = CLEAN.splitlines()


def each(form, header=""):
    return header + "".join(
        form.format(*line.split(","), n=n) + "\n" for n, line in enumerate(LINES)
    )


SAME = {
    "semicolons": each("{};{};{}"),
    "tabs": each("{}\t{}\t{}"),
    "pipes": each("{}|{}|{}"),
    "padded": each("  {}   {} \t{} "),
    "comma and space": each("{}, {}, {}"),
    "trailing separator": each("{},{},{},"),
    "empty first column": each(",{},{},{}", ",x,y,z\n"),
    "decimal commas": each("{};{};{}").replace(".", ","),
    "decimal commas and spaces": each("{} {} {}").replace(".", ","),
    "quoted decimal commas": each('"{}","{}","{}"').replace(".", ","),
    "title rows": 'Site 12, floor 3\n\n"Scanned 2024-05-17",,\nX,Y,Z\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "comments": "# made by hand\n" + CLEAN.replace("\n", "\n# 1,2,3\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "columns by name": each("7.5,{2},{0},{1}", "time,Z,X,Y\n"),
    "survey": each("10{n},{1},{0},{2},top of kerb", "Point,Northing,Easting,Elevation,Note\n"),
    "numbered rows": each("{n},{},{},{},wall"),
    "R's row names": each('"{n}",{},{},{}', '"x","y","z"\n'),
    "longer names": each("{},{},{},7", "X_utm,Y_utm,Z_utm,class\n"),
    "names with spaces": each("{} {} {} 7", "//X Y Z Scalar field\n"),
    "pandas labels": each("{n},{},{},{}", ",0,1,2\n"),
    "repeated header": "x,y,z\n" + CLEAN.replace("\n", "\nx,y,z\n", 1),
    "count line": "3\n" + CLEAN,
    "latin-1 title": ("Büro\n" + CLEAN).encode("latin-1"),
}


@pytest.mark.parametrize("form", SAME)
def test_reads_the_same_as_a_clean_file(saved, form):
    assert read(saved("scan.csv", SAME[form])).points.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1.5,2.5", "line 4 .* has 2 values"),
        (CLEAN + "1,5,2,5,3,5\n", "line 4 .* has 6 values"),
        (CLEAN + "Total,3,points\n", "line 4 .*'Total'"),
        ("1.5,2.5,3.o\n" + CLEAN, "line 1 .*'3.o'"),
        (each("{};{};{}") + "1,234;2.5;3\n", "mixes decimal points and commas"),
        ("1.234,5;2.345,5;3,5\n" * 3, "thousands separators"),
        ("289 818,50\t4 320 980,59\t170,58\n" * 3, "thousands separators"),
        ("1,05,2,50,3,25\n" * 3, "both decimals and columns"),
        ("x,y,z\n" + "1,5,2,5,3,25\n" * 3, "both decimals and columns"),
        ("z,x,y\n" + each("{},{},{},1.5,2.5"), "names 3 columns"),
        ("lat,lon,height\n" + CLEAN, "latitudes"),
        ("a,b,c,d\n" + each("0.5,{},{},{}"), "which columns"),
        ("x (m),y (m),z (ft)\n" + CLEAN, "different units"),
        ("5\n" + CLEAN, "cut short"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        ("x,y,z\n", "three plain numbers"),
    ],
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(saved, text, message):
    with pytest.raises(InputError, match=rf"scan\.csv: .*{message}"):
        read(saved("scan.csv", text))


def test_missing_and_infinite_values_are_dropped_and_counted(saved):
    scan = read(saved("scan.csv", "1,,2\n" + CLEAN + "inf,1,2\n1,NaN,2\n#DIV/0!,1,2\n"))
    assert scan.points.tolist() == POINTS and scan.source.non_finite == 4


@pytest.mark.parametrize(
    "header", ["X (mm),Y (mm),Z (mm)", "x_mm,y_mm,z_mm", "# Units: millimetres"]
)
def test_units_in_the_header(saved, header):
    assert read(saved("scan.csv", f"{header}\n{CLEAN}")).source.units == 0.001


@pytest.mark.parametrize(
    "extra", ["90 100 110", "-900 90 100 110", "7 90 100 110", "90 100 110 255"]
)
def test_colours_are_found_beside_an_intensity_or_alpha(saved, extra):
    scan = read(saved("scan.pts", each("{} {} {} " + extra)))
    assert scan.colors.tolist() == [[90, 100, 110]] * 3 and scan.normals is None


def test_the_blocks_of_a_pts_file_and_chunks_join_up(saved, monkeypatch):
    monkeypatch.setattr(rows, "TEXT_LINES", 2)
    scan = read(saved("scan.pts", each("{} {} {} 0 -1 0", "3\n") * 2))
    assert scan.points.tolist() == POINTS * 2
    np.testing.assert_array_equal(scan.normals, [[0, -1, 0]] * 6)
