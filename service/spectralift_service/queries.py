"""Refuse query parameters that a route does not take. FastAPI would pass over a misspelt one in silence."""

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query

from spectralift.errors import InvalidInput


async def refuse_unknown_parameters(request: Request) -> None:
    if not request.query_params:
        return
    known = [
        parameter.alias
        for parameter in get_flat_params(request.scope["route"].dependant)
        if isinstance(parameter.field_info, Query) or not hasattr(parameter.field_info, "in_")
    ]
    for name in request.query_params:
        if name not in known:
            takes = f"Its parameters are {', '.join(known)}." if known else "It takes none."
            raise InvalidInput(
                f"This call has no query parameter {name[:80]!r}. {takes}",
                "invalid_parameter",
                field=name[:80],
            )
