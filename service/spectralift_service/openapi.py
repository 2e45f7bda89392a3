"""OpenAPI for the bodies that routes read themselves, as streams."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from spectralift.models import Model
from spectralift_service.problems import Problem
from spectralift_service.schemas import ReconstructionRequest, TrainingRequest

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary"}
_PARTS = {
    "file": "The file.",
    "header": "An ENVI header, when `file` is its data.",
    "mask": "A cloud mask: an image of the cube's size, not zero where pixels are to be left out.",
}


def json_body(model: type[Model]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}


def raw_body() -> dict[str, Any]:
    return {"application/octet-stream": {"schema": _FILE}}


def form_body(parts: tuple[str, ...], fields: type[Model] | None = None) -> dict[str, Any]:
    schema = fields.model_json_schema() if fields else {}
    files = {part: _FILE | {"description": _PARTS[part]} for part in parts}
    form = {
        "type": "object",
        "properties": files | schema.get("properties", {}),
        "required": ["file", *schema.get("required", ())],
    }
    return {"multipart/form-data": {"schema": form}}


def takes(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


def add_schemas(app: FastAPI) -> None:
    """Add the models that are only referred to, the first time that the document is asked for."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        schemas = document["components"]["schemas"]
        if "Problem" not in schemas:
            models = [(model, "validation") for model in (Problem, TrainingRequest, ReconstructionRequest)]
            schemas |= models_json_schema(models, ref_template=_REFERENCE)[1]["$defs"]  # type: ignore[arg-type]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
