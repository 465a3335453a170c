"""A method as a value: its frozen parameters and fitted state, their version, and copies."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import xxhash
from pydantic import BaseModel, ConfigDict, Field

from graphkin_kernels.arrays import Array, all_finite
from graphkin_kernels.errors import (
    InvalidModel,
    InvalidParameter,
)
from graphkin_kernels.runtime.validation import validated

State = Mapping[str, Array]
Iterations = Annotated[int, Field(ge=0, le=100, strict=True, description="The depth")]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True, description="Fixes all random draws")]
Positive = Annotated[float, Field(gt=0, le=1e100)]


class Parameterised(BaseModel):
    """The part of `Method` that needs no graphs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: str

    added_parameters: ClassVar[Mapping[str, Any]] = {}
    """Each parameter gained since a release, with the JSON value that gives the earlier features.

    At that value it is no part of `feature_version`, and a stored model that lacks it is given it.
    So a method changes its features by gaining a parameter whose default is the new behaviour.
    A class's entries are added to those of its bases.
    """
    version: ClassVar[int] = 1
    """Part of `feature_version` and of model files."""

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        super().__pydantic_init_subclass__(**keywords)
        listed = [vars(base).get("added_parameters", {}) for base in reversed(cls.__mro__)]
        cls.added_parameters = {key: value for each in listed for key, value in each.items()}

    def _unused_parameters(self) -> dict[str, str]:
        """The parameters that the others leave without effect, each with what would give it one."""
        return {}

    def _check_state(self, state: State) -> None:
        """Raise ValueError unless compiled code can safely use this loaded, non-empty state."""
        raise ValueError("this method has no state")

    @cached_property
    def state(self) -> State:
        """The arrays learnt by `fit`; empty without it."""
        return {}

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """All parameters, defaults included, as JSON values."""
        return self.model_dump(mode="json")

    @cached_property
    def feature_version(self) -> str:
        """Equal for two methods only if their representations can be compared."""
        digest = xxhash.xxh3_128(repr((self.version, self._feature_parameters())).encode())
        for key, array in sorted(self.state.items()):
            digest.update(repr((key, array.dtype.str, array.shape)).encode() + array.tobytes())
        return f"{self.name}-{self.version}-{digest.hexdigest()}"

    def _feature_parameters(self) -> list[tuple[str, Any]]:
        left_out = [*self.added_parameters.items(), ("metric", self.parameters.get("metric"))]
        return sorted(item for item in self.parameters.items() if item not in left_out)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameterised) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[str, Any]:
        return self.feature_version, self.parameters.get("metric")

    def refuse_unused(self) -> Self:
        """Return this method, or raise if a parameter without effect is not at its default."""
        for key, cure in self._unused_parameters().items():
            if getattr(self, key) != type(self).model_fields[key].default:
                problem = "it has no effect with these parameters"
                raise InvalidParameter(key, problem, f"leave it out, or {cure}")
        return self

    def changed(self, **parameters: Any) -> Self:
        """A copy with other parameters and the same state, which must still suit them."""
        copy = self.model_validate(self.parameters | parameters)
        vars(copy)["state"] = self.state
        return copy

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy with other parameters, which are checked. It stays fitted if its features stay."""
        given = self.model_dump(mode="json", exclude_unset=True) | dict(update or {})
        copy = validated(type(self), given, "method").refuse_unused()
        if copy._feature_parameters() == self._feature_parameters():
            vars(copy)["state"] = self.state
        return copy

    def with_state(self, state: State) -> Self:
        """A copy with state that was saved earlier, checked because it may come from anywhere."""
        return self._holding(self._checked(state, self._check_state))

    def _checked(self, state: State, check: Callable[[State], None]) -> State:
        state = {key: np.array(array, order="C") for key, array in state.items()}
        try:
            if not all(map(all_finite, state.values())):
                raise ValueError("it holds numbers that are not finite")
            if state:
                check(state)
        except (ValueError, KeyError, TypeError, IndexError) as error:
            problem = f"does not suit {self.name} ({error})"
            raise InvalidModel("state", problem, "fit or export the model again") from error
        return state

    def _holding(self, state: State) -> Self:
        copy = self.changed()
        vars(copy)["state"] = state
        return copy


def expect(state: State, key: str, dtype: type[np.generic], *shape: int | None) -> tuple[int, ...]:
    """For `_check_state`: the shape of an array that must have this type and these known sizes."""
    array = state[key]
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"{key} has the wrong type or shape")
    return array.shape
