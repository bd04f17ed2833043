"""The weights that a run starts from."""

import torch

from amodal.cgca.model import Model
from amodal.cgca.model_file import load_model, shipped_model
from amodal.errors import InputError
from amodal.training.settings import TrainingSettings

_WITH_LAYOUT = ("layout.", "calibration.")  # the weights that a layout network adds or changes


def begin(
    settings: TrainingSettings, start: str | None, autoencoder: str | None, seed: int
) -> tuple[Model, TrainingSettings, bool]:
    """A model, the settings to train it with, and whether it has been trained before."""
    donor = load_model(autoencoder) if autoencoder else None
    if donor:
        if settings.trains == "autoencoder":
            raise InputError("--autoencoder is left as it is, and these settings train only that")
        sizes = donor.settings.autoencoder.model_dump()
        settings = settings.changed({"trains": "transition", "model": {"autoencoder": sizes}})
        start = start or "none"  # the shipped chain knows only its own codes
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = Model(settings.model)
    earlier = None if start == "none" else load_model(start) if start else shipped_model()
    trained = earlier is not None and _fits(earlier, model)
    if earlier and trained:
        model.load_state_dict(model.state_dict() | _transferable(earlier, model))
        if model.planner and model.layout and not earlier.layout:
            model.layout.copy_from(model.planner)
        rates = settings.optimiser
        lowered = {"adam_rate": rates.adam_rate, "muon_rate": rates.muon_rate}
        lowered = {name: rates.fine_tuning * rate for name, rate in lowered.items()}
        settings = settings.changed({"optimiser": lowered})
    elif earlier and start:
        raise InputError(f"{start}: its sizes are not those of the settings; give its --config")
    if donor:
        model.encoder, model.decoder = donor.encoder, donor.decoder
    elif settings.trains == "transition" and not trained:
        raise InputError('trains = "transition" needs --autoencoder or --start')
    return model, settings, trained


def _fits(earlier: Model, model: Model) -> bool:
    """Whether `model` can go on from the other's weights. Either may lack a layout network."""
    optional = () if earlier.layout and model.layout else _WITH_LAYOUT

    def build(one: Model) -> tuple:
        weights = one.state_dict().items()
        sizes = {name: value.shape for name, value in weights if not name.startswith(optional)}
        return one.settings.voxel, one.settings.autoencoder, sizes

    return build(earlier) == build(model)


def _transferable(earlier: Model, model: Model) -> dict[str, torch.Tensor]:
    differing = _WITH_LAYOUT if bool(earlier.layout) != bool(model.layout) else ()
    weights = earlier.state_dict().items()
    return {name: value for name, value in weights if not name.startswith(differing)}
