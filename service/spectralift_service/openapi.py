"""OpenAPI for the bodies that routes read themselves, as streams."""

from typing import Any

from fastapi import FastAPI

from spectralift.models import Model
from spectralift_service.problems import Problem

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary"}
_SCHEMAS = {"text/plain": {"type": "string"}, "text/csv": {"type": "string"}, "text/event-stream": {}}
_PARTS = {
    "file": "The file.",
    "header": "An ENVI header, when `file` is its data.",
    "mask": "A cloud mask: an image of the cube's size, not zero where pixels are to be left out.",
}


def json_body(model: type[Model]) -> dict[str, Any]:
    return {"application/json": {"schema": model.model_json_schema(ref_template=_REFERENCE)}}


def raw_body() -> dict[str, Any]:
    return {"application/octet-stream": {"schema": _FILE}}


def form_body(parts: tuple[str, ...], fields: type[Model] | None = None) -> dict[str, Any]:
    schema = fields.model_json_schema(ref_template=_REFERENCE) if fields else {}
    files = {part: _FILE | {"description": _PARTS[part]} for part in parts}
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
    """Move the models nested in those bodies to where their references point, and complete the answers."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        schemas = document["components"]["schemas"]
        schemas["Problem"] = Problem.model_json_schema()
        for operation in (operation for path in document["paths"].values() for operation in path.values()):
            for body in operation.get("requestBody", {}).get("content", {}).values():
                schemas |= body["schema"].pop("$defs", {})
            for answer in operation["responses"].values():
                # A generator takes the first type that it knows, and drops an answer that has no schema.
                content = answer.get("content", {})
                for kind in sorted(content, key=lambda kind: kind != "application/json"):
                    content[kind] = {"schema": _SCHEMAS.get(kind, _FILE)} | content.pop(kind)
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
