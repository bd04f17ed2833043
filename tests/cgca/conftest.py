"""A plain check that a mesh is sound."""

import numpy as np
import pytest
import trimesh


@pytest.fixture
def open_loops():
    return _open_loops


def _open_loops(mesh):
    """The boundaries of a mesh, which must be manifold and wound one way."""
    edges = np.asarray(mesh.faces)[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).astype(np.int64)
    forwards, backwards = edges @ [1 << 32, 1], edges @ [1, 1 << 32]
    assert len(np.unique(forwards)) == len(edges), "two faces run the same way along an edge"
    lone = edges[~np.isin(backwards, forwards)]
    assert len(np.unique(lone[:, 0])) == len(lone), "two boundaries touch at a vertex"
    return len(trimesh.graph.connected_components(lone)) if len(lone) else 0
