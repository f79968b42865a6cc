"""What every settings model shares."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator


class Settings(BaseModel):
    """Frozen settings that refuse an unknown key and suggest the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                nearest = get_close_matches(key, cls.model_fields, n=1, cutoff=0.5)
                known = f"the keys here are {', '.join(cls.model_fields)}"
                advice = f"did you mean {nearest[0]!r}?" if nearest else known
                raise ValueError(f"unknown key {key!r}; {advice}")
        return values


def anchored(path: Path, info: ValidationInfo) -> Path:
    """`path`, relative to the folder of the configuration file."""
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


RelativePath = Annotated[Path, AfterValidator(anchored)]
AtLeastTwo = Annotated[int, Field(strict=True, ge=2, le=100_000)]
