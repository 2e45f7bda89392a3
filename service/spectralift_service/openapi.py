"""OpenAPI for the bodies that routes read themselves, as streams."""

from typing import Any

from fastapi import FastAPI

from spectralift.models import Model
from spectralift_service.problems import Problem

_REFERENCE = "#/components/schemas/{model}"
FILE = {"type": "string", "format": "binary"}
_PARTS = {
    "file": "The file.",
    "header": "An ENVI header, when `file` is its data.",
    "mask": "A cloud mask: an image of the cube's size, not zero where pixels are to be left out.",
}


def json_body(model: type[Model]) -> dict[str, Any]:
    return {"application/json": {"schema": model.model_json_schema(ref_template=_REFERENCE)}}


def raw_body() -> dict[str, Any]:
    return {"application/octet-stream": {"schema": FILE}}


def form_body(parts: tuple[str, ...], fields: type[Model] | None = None) -> dict[str, Any]:
    schema = fields.model_json_schema(ref_template=_REFERENCE) if fields else {}
    files = {part: FILE | {"description": _PARTS[part]} for part in parts}
    form = {
        "type": "object",
        "properties": files | schema.get("properties", {}),
        "required": ["file", *schema.get("required", ())],
        "$defs": schema.get("$defs", {}),
    }
    return {"multipart/form-data": {"schema": form}}


def takes(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


def add_schemas(app: FastAPI) -> None:
    """Move the models nested in those bodies to where their references point, and add the problem's."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        schemas = document["components"]["schemas"]
        schemas["Problem"] = Problem.model_json_schema()
        for operation in (operation for path in document["paths"].values() for operation in path.values()):
            for body in operation.get("requestBody", {}).get("content", {}).values():
                schemas |= body["schema"].pop("$defs", {})
            operation["responses"]["400"] = {
                "description": "The request is not valid HTTP, or its URL is too long."
            }
        _plain_arrays(schemas)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _plain_arrays(schema: Any) -> None:
    """Describe a tuple of like items, such as a shape, as an array: few tools read `prefixItems`."""
    if isinstance(schema, dict):
        places = schema.get("prefixItems")
        if places and all(place == places[0] for place in places):
            schema["items"] = schema.pop("prefixItems")[0]
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        _plain_arrays(part)
