"""Every option that a message names exists in each interface that can show the message."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import typer

import spectralift
from spectralift.cli.app import make_app
from spectralift.models import Model
from spectralift.settings import Settings
from spectralift_service.app import create_app

ROOT = Path(__file__).parents[2]
NAMED = re.compile(r"`([a-z][a-z_]*)`|(?<![\w?&;.=-])([a-z][a-z_]+)=(?=\S|$)|(?<![\w-])(--[a-z][a-z-]+)")
NO_OPTIONS = {"gdal_translate", "--data-binary", "wavelength", "starter", "code"}
"""Other programs and their flags, a table's column, a pair's name, and a field of every error."""
SHOWN_BY = {
    r"spectralift/(cli|serving|examples)/": ["command line"],
    r"service/|worker/|spectralift/store/": ["HTTP"],
    r"spectralift/(client/|archives/|cubes/cube|formats/xarrays|reconstruction/in_process)": ["library"],
    r"spectralift/": ["library", "command line", "HTTP"],
}
"""The first pattern that fits a source file gives the interfaces that its messages reach."""


def named_in(source):
    """The options in a module's sentences. Docstrings are none."""
    nodes = list(ast.walk(ast.parse(source)))
    notes = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and id(node) not in notes)
    sentences = [text for text in texts if isinstance(text, str) and " " in text and "<" not in text]
    return {"".join(groups) for sentence in sentences for groups in NAMED.findall(sentence)} - NO_OPTIONS


def words_of(schema):
    """The fields, parameters and allowed values anywhere in a JSON schema or an OpenAPI document."""
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        yield from map(str, schema.get("enum", ()))
        yield from [schema["name"]] if "in" in schema else []
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from words_of(part)


def flags_of(command):
    for parameter in command.params:
        choices = re.findall(r"[a-z]\w*", parameter.metavar or "")
        yield from (*parameter.opts, *parameter.secondary_opts, *choices)
    for name, inner in getattr(command, "commands", {}).items():
        yield from (name, *flags_of(inner))


def subclasses(model):
    return [each for child in model.__subclasses__() for each in (child, *subclasses(child))]


@pytest.fixture(scope="module")
def interfaces(tmp_path_factory):
    flags = set(flags_of(typer.main.get_command(make_app(""))))
    public = [getattr(spectralift, name) for name in spectralift.__all__]
    public += [method for each in public if inspect.isclass(each) for _, method in inspect.getmembers(each)]
    functions = [each for each in public if inspect.isfunction(each)]
    library = {name for each in functions for name in (each.__name__, *inspect.signature(each).parameters)}
    # Functions take a model's fields as keywords. What describes a cube or a job is no option.
    for model in subclasses(Model):
        if re.search("(Options|Params|Request|Spec)$", model.__name__):
            library |= set(words_of(model.model_json_schema() | {"$defs": None}))
    document = create_app(Settings(data_dir=tmp_path_factory.mktemp("advice"))).openapi()
    requests = [
        operation.get(key, {})
        for path in document["paths"].values()
        for operation in path.values()
        for key in ("parameters", "requestBody")
    ]
    schemas = document["components"]["schemas"]
    for _ in range(4):
        requests += [schemas[name] for name in set(re.findall(r"schemas/([\w-]+)", str(requests)))]
    return {
        "library": library,
        "command line": flags | {flag.lstrip("-").replace("-", "_") for flag in flags},
        "HTTP": set(words_of(requests)),
    }


def test_every_option_that_a_message_names_exists_where_it_is_shown(interfaces):
    checked, unknown = set(), []
    for file in (file for top in ("spectralift", "service", "worker") for file in (ROOT / top).rglob("*.py")):
        path = file.relative_to(ROOT).as_posix()
        shown_by = next(names for start, names in SHOWN_BY.items() if re.match(start, path))
        for option in named_in(file.read_text()):
            checked.add(option)
            asked = ["command line"] if option.startswith("--") else shown_by
            unknown += [f"{path}: {option} ({name})" for name in asked if option not in interfaces[name]]
    assert not unknown, "\n".join(unknown)
    assert {"variable", "band_names", "clouds", "--output"} <= checked


def test_an_option_that_only_a_record_has_would_be_caught(interfaces):
    assert named_in('raise InvalidInput("Give `cloud_share`, or bad_bands=3.")') == {
        "cloud_share",
        "bad_bands",
    }
    assert [name for name, words in interfaces.items() if "cloud_share" in words] == []
