import pytest
import trimesh


@pytest.fixture
def meshes(tmp_path):
    folder = tmp_path / "meshes"
    folder.mkdir()
    for index in range(3):
        trimesh.creation.box([0.5, 0.4 + 0.1 * index, 0.6]).export(folder / f"{index}.ply")
    return folder
