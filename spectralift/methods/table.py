"""What a table of methods holds, and how a user's choice is checked against it."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, Literal, TypeVar

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from spectralift.errors import InvalidInput
from spectralift.models import Model

P = TypeVar("P", bound=Model)


class CommonParams(Model):
    """Every method takes these, so that one set serves all. One that a method has no use for does nothing."""

    sparsity: PositiveInt | None = None
    block_size: PositiveInt | Literal["adaptive"] = 1
    atoms: PositiveInt = 1
    seed: NonNegativeInt = 0
    coherence_weight: NonNegativeFloat = 0.0


def common_params(values: Mapping[str, Any]) -> CommonParams:
    return CommonParams.parse(
        {name: values[name] for name in values.keys() & CommonParams.model_fields.keys()}
    )


@dataclass(frozen=True)
class Method(Generic[P]):
    module: str
    """The module of this package whose `prepare` sets the method up. It is imported on first use."""
    params: type[P]
    summary: str

    def prepare(self, *arguments: Any) -> Any:
        return import_module(f"spectralift.{self.module}").prepare(*arguments)


class Methods(dict[str, Method[P]]):
    """Methods by name."""

    def __init__(self, kind: str, methods: Mapping[str, Method[P]]) -> None:
        super().__init__(methods)
        self._kind = kind

    def __missing__(self, name: str) -> Method[P]:
        raise InvalidInput(
            f"There is no {self._kind} {name!r}. Use one of {', '.join(self)}.", "unknown_method"
        )

    def parse(self, name: str, values: Mapping[str, Any]) -> P:
        """The method's parameters from a user's values, or `InvalidInput` that names each wrong one."""
        model = self[name].params
        idle = CommonParams.model_fields.keys() - model.model_fields.keys()
        common_params({key: values[key] for key in idle & values.keys()})
        return model.parse({key: value for key, value in values.items() if key not in idle})

    @property
    def models(self) -> dict[str, type[P]]:
        return {name: method.params for name, method in self.items()}

    def schemas(self) -> dict[str, dict[str, Any]]:
        """Each method's parameters as a JSON schema, which its summary describes."""
        return {
            name: method.params.model_json_schema() | {"description": method.summary}
            for name, method in self.items()
        }
