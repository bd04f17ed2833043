import pytest
import torch

from amodal.cgca import load_model, model_file
from amodal.cgca.model_file import SHIPPED, read_tensors, write_tensors
from amodal.errors import InputError


@pytest.mark.parametrize("kept", [0, 5, 500, -1])
def test_a_file_cut_short_is_called_damaged(tmp_path, kept):
    (tmp_path / "mine").write_bytes(SHIPPED.read_bytes()[:kept])
    with pytest.raises(InputError, match="mine: damaged"):
        load_model(tmp_path / "mine")


@pytest.mark.parametrize("fault", ["missing", "not finite", "settings"])
def test_damaged_contents_are_refused(tmp_path, fault):
    weights, header = read_tensors(SHIPPED, "model")
    name, weight = weights.popitem()
    if fault != "missing":
        weights[name] = weight if fault == "settings" else torch.full_like(weight, torch.nan)
    if fault == "settings":
        header["settings"] = header["settings"][:-9]
    write_tensors(tmp_path / "mine", "model", weights, header)
    with pytest.raises(InputError, match=r"mine: the model's .* damaged"):
        load_model(tmp_path / "mine")


def test_a_newer_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        write_tensors(tmp_path / "mine", "model", *read_tensors(SHIPPED, "model"))
    with pytest.raises(InputError, match=r"is newer than .* upgrade amodal"):
        load_model(tmp_path / "mine")
