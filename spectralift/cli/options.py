"""Options that several commands share, and options made from parameter models."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import Field, create_model

from spectralift.cubes.options import ExportOptions, ReadOptions
from spectralift.methods import CODERS
from spectralift.models import Model
from spectralift.reconstruction.options import OTHER_CUBES, Options
from spectralift.reconstruction.outputs import BY_OPTION, OUTPUTS

Values = dict[str, Any]
"""The fields of a model that the user gave. The model's owner validates them."""

Url = Annotated[
    str | None,
    typer.Option(
        envvar="SPECTRALIFT_URL",
        help="Work through the service at this address. Its key, if it needs one, is SPECTRALIFT_API_KEY.",
    ),
]
ServiceUrl = Annotated[
    str | None,
    typer.Option(help="The service's address. By default SPECTRALIFT_URL, or http://127.0.0.1:8000."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the outcome as JSON.")]
Method = Annotated[str, typer.Option(metavar="|".join(CODERS), help="The reconstruction method.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


@dataclass(frozen=True)
class Group:
    """One option for each field of a model, or of a table of methods' models."""

    title: str
    models: type[Model] | Mapping[str, type[Model]]
    flags: Mapping[str, str] = field(default_factory=dict)
    """The flags of fields whose own names would clash or mislead."""
    twin: str = ""
    """A prefix for a second set of a group's flags. The help names the prefix and does not repeat them."""
    without: tuple[str, ...] = ()
    """Fields that the command takes in another way."""

    def schemas(self) -> dict[str, dict[str, Any]]:
        """Each field's JSON schema. Its description names the methods that take it, unless all do."""
        models = self.models if isinstance(self.models, Mapping) else {"": self.models}
        fields = {method: model.model_json_schema()["properties"] for method, model in models.items()}
        merged = {name: dict(schema) for own in fields.values() for name, schema in own.items()}
        merged = {name: schema for name, schema in merged.items() if name not in self.without}
        for name, schema in merged.items():
            defaults = {method: own[name].get("default") for method, own in fields.items() if name in own}
            notes = [" ".join(schema.get("description", "").split())]
            if len(defaults) < len(models):
                notes.append(f"For {', '.join(defaults)}.")
            if len(set(map(str, defaults.values()))) > 1:
                notes.append(f"Default: {', '.join(f'{v} ({method})' for method, v in defaults.items())}.")
            elif schema.get("default") is not None:
                notes.append(f"Default: {schema['default']}.")
            schema["description"] = " ".join(notes)
        return merged


READING = Group("How to read the input", ReadOptions)
REFERENCE = Group("", ReadOptions, twin="reference-")
COARSE = Group("", ReadOptions, twin="coarse-")
WRITING = Group("What to write", ExportOptions, {"bands": "--output-bands", "scale": "--output-scale"})
REQUEST = Group(
    "What to reconstruct",
    Options,
    {"bands": "--output-bands"},
    without=(*BY_OPTION, *OTHER_CUBES, "calibration"),
)
_FILES: dict[str, Any] = {
    option: (str | None, Field(None, description=" ".join(OUTPUTS[name].summary for name in names)))
    for option, names in BY_OPTION.items()
}
BESIDE = Group(
    "Files or folders for other outputs. `--expected-error bands`, or `bands=FILE`, gives one for each band",
    create_model("Beside", __base__=Model, **_FILES),
)
RESULT_WRITING = replace(WRITING, without=tuple(Options.model_fields))
METHOD_PARAMS = Group("The method's parameters", CODERS.models)


def pass_down(context: typer.Context, **given: Any) -> None:
    """Let options typed before a subcommand count for it, as in `jobs --url URL cancel ID`."""
    context.default_map = {context.invoked_subcommand or "": given}


def with_options(**groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Turn each named argument of a command into a group of options, and hand it their `Values`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        fields = {
            f"{argument}_{name}": (argument, name, schema)
            for argument, group in groups.items()
            for name, schema in group.schemas().items()
        }

        @functools.wraps(command)
        def run(**given: Any) -> None:
            values: dict[str, Values] = {argument: {} for argument in groups}
            for key, (argument, name, schema) in fields.items():
                if (text := given.pop(key)) is not None:
                    values[argument][name] = _split(_or_its_file(text, name), schema)
            command(**given, **values)

        made = [_option(key, groups[group], name, schema) for key, (group, name, schema) in fields.items()]
        run.__signature__ = inspect.Signature([*own, *made])  # type: ignore[attr-defined]
        return run

    return decorate


def _or_its_file(text: str, name: str) -> str:
    """Wavelengths often come as a text file of numbers beside the cubes."""
    if name == "wavelengths" and len(text) < 256 and Path(text).is_file():
        return Path(text).read_text("utf-8-sig", errors="replace").strip()
    return text


def _split(text: str, schema: Mapping[str, Any]) -> str | list[str]:
    """Commas separate a list's items. The model turns words into numbers."""
    listed = "," in text and any(form.get("type") == "array" for form in _forms(schema))
    return text.strip("[](), ").split(",") if listed else text


def _forms(schema: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [form for part in schema["anyOf"] for form in _forms(part)] if "anyOf" in schema else [schema]


def _option(key: str, group: Group, name: str, schema: Mapping[str, Any]) -> inspect.Parameter:
    words = {"array": "LIST", "integer": "N", "number": "X", "string": "TEXT", "boolean": "true|false"}
    shown = [
        "|".join(map(str, form["enum"]))
        if "enum" in form
        else form.get("const") or words.get(form.get("type", ""))
        for form in _forms(schema)
    ]
    option = typer.Option(
        group.flags.get(name, f"--{group.twin}{name.replace('_', '-')}"),
        hidden=bool(group.twin),
        metavar="|".join(dict.fromkeys(filter(None, shown))) or "JSON",
        help=schema["description"],
        rich_help_panel=group.title,
    )
    annotation = Annotated[str | None, option]
    return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
