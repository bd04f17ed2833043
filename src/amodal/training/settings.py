"""How a model is trained. The defaults suit a laptop."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from amodal.cgca.settings import ModelSettings, StrictSettings
from amodal.scenes import SceneSettings

Shape = tuple[PositiveInt, PositiveInt, PositiveInt]


class ScanSettings(StrictSettings):
    """Scans with no truth. They fill the part of each batch that starts no chains."""

    folder: str = ""
    units: str | float = "auto"
    up: str = "auto"


class DataSettings(StrictSettings):
    scenes: SceneSettings = SceneSettings()
    scans: ScanSettings = ScanSettings()
    units: str | float = "auto"  # of the data; "auto" is its layout's convention
    up: str = "auto"
    classes: tuple[str, ...] = ()
    generated_pieces: NonNegativeInt = 400
    # The share of meshes kept back for calibration.
    held_out: float = Field(default=0.0, ge=0, lt=1)
    # Batches take these window shapes in turn. Large ones teach the planner to do without edges.
    windows: tuple[Shape, ...] = Field(default=((48, 48, 40), (64, 64, 48)), min_length=1)
    batch_voxels: PositiveInt = 400_000
    chain_voxels: PositiveInt = 200_000  # the part of a batch that also starts chains
    echo: PositiveInt = 2  # batches cut from each set of scenes, mirrored and turned
    # Windows that are told what was seen empty.
    sensor_share: float = Field(default=0.4, ge=0, le=1)
    calibration_scenes: NonNegativeInt = 24  # completed after training, to fit the confidence
    workers: NonNegativeInt = 0


class LossSettings(StrictSettings):
    # "kl" is the paper's. Cross-entropy is its value at α = 1, and still teaches at α = 0.
    transition: Literal["kl", "cross-entropy"] = "cross-entropy"
    code_weight: NonNegativeFloat = 0.0005  # the paper's γ
    code_decay: NonNegativeFloat = 0.001  # the paper's β
    decoding_weight: NonNegativeFloat = 1.0  # of the surface decoded from the chain's own codes
    # Infused codes betray which cells are true, a hint that sampling lacks.
    infuse_codes: bool = False


class BufferSettings(StrictSettings):
    cohorts: PositiveInt = 6  # batches of running chains
    cells: PositiveInt | None = None  # a cohort takes no more chains than hold this many true cells
    every: PositiveInt = 1  # updates of the planner for each step of a cohort
    coverage: float = Field(default=0.95, gt=0, le=1)
    linger: NonNegativeInt = 10  # steps that a chain runs on after it reaches that coverage
    oldest: PositiveInt = 4  # the step at which a chain retires in any case


class OptimiserSettings(StrictSettings):
    adam_rate: PositiveFloat = 2e-3
    beta2: float = Field(default=0.98, gt=0, lt=1)  # Adam's
    muon_rate: NonNegativeFloat = 1e-3  # for the large matrices; 0 leaves them to Adam too
    # The share of both rates with which a trained model goes on. Small batches undo it at more.
    fine_tuning: PositiveFloat = 0.02
    planner_share: NonNegativeFloat = 1.0  # of both rates, for the planner; 0 freezes it
    weight_decay: NonNegativeFloat = 0.05  # Muon's
    clip: PositiveFloat = 0.5
    warm_up: float = Field(default=0.02, ge=0, le=1)  # shares of the budget
    cool_down: float = Field(default=0.6, ge=0, le=1)
    # An untrained plan calls every cell likely.
    planner_alone: float = Field(default=0.03, ge=0, le=1)


class ValidationSettings(StrictSettings):
    scenes: NonNegativeInt = 4
    times: PositiveInt = 4  # in a run, evenly spaced


class TrainingSettings(StrictSettings):
    # "transition" is all but the autoencoder, and "layout" the two dense networks alone.
    trains: Literal["all", "autoencoder", "transition", "layout"] = "all"
    model: ModelSettings = ModelSettings()
    data: DataSettings = DataSettings()
    loss: LossSettings = LossSettings()
    buffer: BufferSettings = BufferSettings()
    optimiser: OptimiserSettings = OptimiserSettings()
    validation: ValidationSettings = ValidationSettings()

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """These settings with some replaced, table by table."""
        return self.model_validate(merged(self.model_dump(), changes))

    @model_validator(mode="after")
    def _there_is_something_to_train(self) -> Self:
        if self.trains == "autoencoder" and not self.model.autoencoder.code:
            raise ValueError("the discrete GCA has no autoencoder to train")
        if self.trains == "layout" and not self.model.layout:
            raise ValueError("these settings have no layout network to train")
        if self.data.scans.folder and (not self.model.planner or self.trains == "autoencoder"):
            raise ValueError("scans with no truth teach the planner, and these settings train none")
        return self

    @model_validator(mode="after")
    def _windows_fit_the_planner(self) -> Self:
        stride = self.model.planner.stride if self.model.planner else 1
        if any(side % stride for window in self.data.windows for side in window):
            raise ValueError(f"the sides of data.windows must be multiples of {stride}")
        # On a 2×2×2 volume, torch's bfloat16 weight gradient on the CPU can come out as NaN.
        least = 3 * 2 ** len(self.model.planner.widths) if self.model.planner else 1
        if min(map(min, self.data.windows)) < least:
            raise ValueError(f"the sides of data.windows must be at least {least}")
        return self


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    both = dict(base)
    for key, value in changes.items():
        tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        both[key] = merged(base[key], value) if tables else value
    return both
