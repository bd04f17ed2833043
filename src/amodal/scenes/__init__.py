"""Generated rooms and objects, and simulated scans of them."""

from amodal.scenes.datasets import Furniture, Source, Split, Truth, layout_of, open_data
from amodal.scenes.demo import demo_scene
from amodal.scenes.draw import KINDS, SceneSettings, draw_scene
from amodal.scenes.library import Library, find_meshes
from amodal.scenes.scene import Kind, Scene

__all__ = [
    "KINDS",
    "Furniture",
    "Kind",
    "Library",
    "Scene",
    "SceneSettings",
    "Source",
    "Split",
    "Truth",
    "demo_scene",
    "draw_scene",
    "find_meshes",
    "layout_of",
    "open_data",
]
