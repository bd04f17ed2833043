"""The weights that a run starts from."""

import torch

from amodal.cgca.model import Model
from amodal.cgca.model_file import load_model, shipped_model
from amodal.errors import InputError
from amodal.training.settings import TrainingSettings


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
    trained = earlier is not None and _build(earlier) == _build(model)
    if earlier and trained:
        model.load_state_dict(earlier.state_dict())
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


def _build(model: Model) -> tuple:
    """Models that agree in this can take each other's weights."""
    sizes = {name: value.shape for name, value in model.state_dict().items()}
    return model.settings.voxel, model.settings.autoencoder, sizes
