"""The sizes and schedules of a model. The defaults are those of the shipped one."""

from typing import Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

REACH_CELL = 4  # voxels: the step in which a planner's reach is measured


class StrictSettings(BaseModel):
    """Frozen, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class AutoencoderSettings(StrictSettings):
    code: NonNegativeInt = 16  # the paper's K; 0 is the discrete GCA, whose cells are cubes
    # What is decoded: the vector to the surface, or one of the paper's two distances.
    field: Literal["vector", "signed", "unsigned"] = "vector"
    activation: Literal["relu", "sine"] = "relu"  # of the decoder's MLP
    width: PositiveInt = 32
    blocks: PositiveInt = 1
    levels: PositiveInt = 1  # grids that the decoder interpolates
    features: PositiveInt = 16  # the paper's L


class UNetSettings(StrictSettings):
    """Channels and residual blocks of each level, finest first."""

    widths: tuple[PositiveInt, ...] = Field(min_length=1)
    blocks: tuple[PositiveInt, ...]

    @model_validator(mode="after")
    def _one_of_each_a_level(self) -> Self:
        if len(self.widths) != len(self.blocks):
            raise ValueError("widths and blocks need one entry for each level")
        return self


class PlannerSettings(UNetSettings):
    widths: tuple[PositiveInt, ...] = Field(default=(48, 96, 128), min_length=1)
    blocks: tuple[PositiveInt, ...] = (1, 2, 4)
    reach: PositiveInt = 24  # voxels from the scan, beyond which nothing is judged
    # Less likely cells are closed to the chain.
    least_chance: float = Field(default=0.08, gt=0, lt=1)

    @property
    def stride(self) -> int:
        """The sides of a planned volume are multiples of this."""
        return max(2 ** len(self.widths), REACH_CELL)


class LayoutSettings(StrictSettings):
    """The coarse chain's network. Most of it has the sizes of the planner's coarser half."""

    width: PositiveInt = 32  # of its own layers
    # The range of the state's signal-to-noise ratio, in training.
    least_snr: PositiveFloat = 0.003
    most_snr: PositiveFloat = 25.0
    # Sampling. A briefly trained network grows false parts at a temperature of 1, in the last steps
    # and in rooms, so the chain runs cool, leaves single cells to the sparse one, and skips rooms.
    steps: PositiveInt = 6
    last_snr: PositiveFloat = 0.5
    temperature: PositiveFloat = 0.6
    in_rooms: bool = False


class TransitionSettings(UNetSettings):
    # The published network has its own sizes, and takes only its inputs' from the first width.
    network: Literal["light", "published"] = "light"
    widths: tuple[PositiveInt, ...] = Field(default=(32, 64, 96), min_length=1)
    blocks: tuple[PositiveInt, ...] = (1, 1, 2)
    radius: PositiveInt = 2  # of the L1 neighbourhood; a planner's likely cells replace it
    conditioned: bool = True  # every step reads the scan
    reads_infusion: bool = True  # α is an input, so it sets the variety of samples


class ChainSettings(StrictSettings):
    steps: PositiveInt = 1  # the paper's T; a planner's draw is the first
    mode_steps: NonNegativeInt = 2  # the paper's T'
    infusion_start: float = Field(default=0.2, ge=0, le=1)
    infusion_rate: float = Field(default=0.2, ge=0)
    # Sampling mixes in no truth, but a model that reads α can be told that it did.
    # The share of the scheduled α that random states get.
    variety: float = Field(default=0.55, ge=0, le=1)
    mode_trust: float = Field(default=0.3, ge=0, le=1)  # the α that mode-seeking states get
    mode_chance: float = Field(default=0.43, gt=0, lt=1)  # mode seeking keeps likelier cells
    sigma_start: PositiveFloat = 0.1
    sigma_decay: float = Field(default=0.01, ge=0)

    def infusion(self, step: int) -> float:
        """α: how much of the truth training mixes into this step's draw."""
        return min(self.infusion_start + self.infusion_rate * step, 1.0)

    def sigma(self, step: int) -> float:
        """The standard deviation of this step's latent codes."""
        return self.sigma_start * 10 ** (-self.sigma_decay * step)


class ModelSettings(StrictSettings):
    voxel: PositiveFloat = 0.05  # metres
    # A model of lone objects, as the paper has them, learns them all at this length in metres.
    object_side: PositiveFloat | None = None
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    planner: PlannerSettings | None = PlannerSettings()
    # Only a planner of three levels has one.
    layout: LayoutSettings | None = Field(default=LayoutSettings(), validate_default=True)
    transition: TransitionSettings = TransitionSettings()
    chain: ChainSettings = ChainSettings()

    @field_validator("planner", "layout", mode="before")
    @classmethod
    def _false_is_none(cls, value: object) -> object:
        return None if value is False else value  # TOML has no null

    @field_validator("layout")
    @classmethod
    def _layouts_need_a_planner(cls, value: object, info: ValidationInfo) -> object:
        planner = info.data.get("planner")
        return value if planner and len(planner.widths) == 3 else None

    @model_validator(mode="after")
    def _plans_are_read(self) -> Self:
        if self.planner and not self.transition.conditioned:
            raise ValueError("a planner needs transition.conditioned")
        return self
