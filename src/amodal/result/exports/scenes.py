"""Bodies as MuJoCo's MJCF, and as URDF."""

import hashlib
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from amodal.result.exports.bodies import Body
from amodal.result.exports.convex import hull_of

LOOKS, COLLIDES = "2", "3"  # MuJoCo's viewers show the first of these groups and hide the second
UPPER = (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)  # of an inertia matrix: xx, yy, zz, xy, xz, yz


def mjcf(bodies: list[Body], from_scan: np.ndarray) -> bytes:
    """One file, with its meshes in it."""
    root = Element("mujoco", model="amodal")
    SubElement(root, "compiler", angle="radian")
    _ask_for_several_contacts(root)
    SubElement(SubElement(root, "custom"), "numeric", name="from_scan", data=_text(from_scan, 17))
    assets, world = SubElement(root, "asset"), SubElement(root, "worldbody")
    SubElement(world, "light", directional="true", dir="0.3 0.2 -1", castshadow="false")
    for body in bodies:
        node = SubElement(world, "body", name=body.name, pos=_text(body.position))
        if body.mass:
            SubElement(node, "freejoint", name=body.name)
            mass, inertia = _text(body.mass), _text(body.inertia[UPPER])
            SubElement(node, "inertial", pos="0 0 0", mass=mass, fullinertia=inertia)
        if len(body.looks.faces) > 3:
            vertex, face = _text(body.looks.vertices), _text(body.looks.faces)
            SubElement(assets, "mesh", name=body.name, inertia="shell", vertex=vertex, face=face)
            ghost = {"contype": "0", "conaffinity": "0", "rgba": _text([*body.color, 1], 3)}
            SubElement(node, "geom", ghost, type="mesh", mesh=body.name, group=LOOKS)
        for box in body.boxes:
            pose = {"pos": _text(box.centre), "axisangle": _text([0, 0, 1, box.yaw])}
            SubElement(node, "geom", pose, type="box", size=_text(box.size / 2), group=COLLIDES)
        for number, part in enumerate(body.parts):
            name = f"{body.name}_part_{number}"
            SubElement(assets, "mesh", name=name, vertex=_text(part))
            SubElement(node, "geom", type="mesh", mesh=name, group=COLLIDES)
    return _document(root)


def urdf(bodies: list[Body], from_scan: np.ndarray, path: Path) -> tuple[bytes, dict[str, bytes]]:
    """The file, and its meshes by their names in `mesh_folder`."""
    root, meshes = Element("robot", name="amodal"), {}
    extension = SubElement(root, "mujoco", from_scan=_text(from_scan, 17))
    SubElement(extension, "compiler", strippath="false", fusestatic="false")
    _ask_for_several_contacts(extension)
    SubElement(root, "link", name="world")

    def add_mesh(parent: Element, shape: trimesh.Trimesh) -> None:
        data = trimesh.exchange.stl.export_stl(shape)
        # Named by content, so that an earlier file has all its meshes until it is replaced.
        name = hashlib.sha256(ascii(path.name).encode() + data).hexdigest()[:16] + ".stl"
        meshes[name] = data
        where = f"{mesh_folder(path).name}/{name}"
        SubElement(SubElement(parent, "geometry"), "mesh", filename=where)

    for body in bodies:
        link = SubElement(root, "link", name=body.name)
        joint = SubElement(root, "joint", name=body.name, type="floating" if body.mass else "fixed")
        SubElement(joint, "parent", link="world")
        SubElement(joint, "child", link=body.name)
        SubElement(joint, "origin", xyz=_text(body.position))
        if body.mass:
            inertial = SubElement(link, "inertial")
            SubElement(inertial, "mass", value=_text(body.mass))
            names = "ixx", "iyy", "izz", "ixy", "ixz", "iyz"
            SubElement(
                inertial, "inertia", dict(zip(names, map(_text, body.inertia[UPPER]), strict=True))
            )
        if len(body.looks.faces):
            visual = SubElement(link, "visual")
            add_mesh(visual, trimesh.Trimesh(body.looks.vertices, body.looks.faces, process=False))
            material = SubElement(visual, "material", name=body.name)
            SubElement(material, "color", rgba=_text([*body.color, 1], 3))
        for box in body.boxes:
            collision = SubElement(link, "collision")
            SubElement(collision, "origin", xyz=_text(box.centre), rpy=_text([0, 0, box.yaw]))
            SubElement(SubElement(collision, "geometry"), "box", size=_text(box.size))
        for part in body.parts:
            add_mesh(SubElement(link, "collision"), _hull_mesh(part))
    return _document(root), meshes


def mesh_folder(path: Path) -> Path:
    """Its name has no letter that XML cannot hold, or that a reader would take for a URI's."""
    stem = "".join(letter if letter.isalnum() or letter in "-." else "_" for letter in path.stem)
    return path.with_name(f"{stem}_meshes")


def _hull_mesh(part: np.ndarray) -> trimesh.Trimesh:
    hull = hull_of(part)
    a, b, c = part[hull.simplices.T]
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) < 0
    faces = np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)
    return trimesh.Trimesh(part, faces, process=False)


def _ask_for_several_contacts(parent: Element) -> None:
    """With one contact for each pair of parts, a flat base would rock and creep."""
    SubElement(SubElement(parent, "option"), "flag", multiccd="enable")


def _text(values: ArrayLike, digits: int = 7) -> str:
    return " ".join(f"{value:.{digits}g}" for value in np.ravel(values).tolist())


def _document(root: Element) -> bytes:
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True) + b"\n"
