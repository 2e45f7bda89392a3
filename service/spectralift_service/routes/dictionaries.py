"""In a path, a pair's name or `name@version` may stand for its id."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from spectralift.errors import InvalidInput
from spectralift.store.errors import Conflict, StorageFull
from spectralift.store.index import AssetQuery
from spectralift.store.records import DictionaryRecord, Page, name_from_file
from spectralift_service import housekeeping
from spectralift_service.bodies import receive, scratch
from spectralift_service.context import Context, IdempotencyKey, Owner
from spectralift_service.filenames import attachment
from spectralift_service.openapi import form_body, raw_body, takes
from spectralift_service.problems import TooLarge, documented
from spectralift_service.schemas import Atoms, ImportQuery
from spectralift_service.tasks import ImportPair, ReadAtoms

router = APIRouter(prefix="/dictionaries", tags=["dictionaries"])
_NPZ = "application/octet-stream"


@router.post(
    "",
    status_code=201,
    responses=documented(TooLarge, StorageFull),
    openapi_extra=takes(raw_body() | form_body(("file",), ImportQuery)),
)
async def import_dictionary(
    request: Request,
    response: Response,
    context: Context,
    owner: Owner,
    query: Annotated[ImportQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> DictionaryRecord:
    """Store an exported pair, or a bare `.npz` of `high_atoms` (P, K) and `low_atoms` (M, K)."""
    async with scratch(context, owner) as room:
        upload = await receive(request, room)
        query, key = ImportQuery.parse(dict(query) | upload.fields), idempotency_key
        filename = query.filename or upload.filenames.get("file", "")
        # Programs give a form's file such names as "upload" and "blob".
        name = query.name or (name_from_file(filename) if query.filename or "." in filename else None)
        id = await run_in_threadpool(
            lambda: context.stores.tickets.id_for(
                owner, "dictionary", key, key and upload.fingerprint(), name
            )
        )
        record = await context.pool.call(ImportPair(owner=owner, id=id, path=upload.files["file"], name=name))
    response.headers["location"] = f"/v1/dictionaries/{id}"
    return record


@router.get("", response_model=Page[DictionaryRecord])
def list_dictionaries(context: Context, owner: Owner, query: Annotated[AssetQuery, Query()]) -> object:
    return dict(context.stores.registry.page(owner, query))


@router.get("/{id}")
def get_dictionary(context: Context, owner: Owner, id: str) -> DictionaryRecord:
    """By id, name (the newest version) or `name@version`."""
    return context.stores.registry.resolve(owner, id)


@router.delete("/{id}", status_code=204, responses=documented(Conflict))
def delete_dictionary(context: Context, owner: Owner, id: str) -> None:
    """Deletes one version. Refused while a waiting or running job needs it."""
    registry = context.stores.registry
    if registry.exists(owner, id):
        return housekeeping.delete(context, registry, owner, id)
    record = registry.resolve(owner, id)
    # Repeating the call would otherwise delete one version after another.
    if id == record.name and sum(1 for _ in registry.named(owner, id)) > 1:
        raise InvalidInput("This name has several versions. Give name@version or an id.", "version_needed")
    housekeeping.delete(context, registry, owner, record.id)


@router.get("/{id}/data", response_class=Response, responses={200: {"content": {_NPZ: {}}}})
def download_dictionary(context: Context, owner: Owner, id: str) -> Response:
    """The pair's `.npz`, for `spectralift.Pair.load` or for import elsewhere."""
    record = context.stores.registry.resolve(owner, id)
    headers = attachment(record.title, record.id, ".npz")
    return Response(context.stores.registry.file(record.id), headers=headers, media_type=_NPZ)


@router.get("/{id}/atoms")
async def get_atoms(
    context: Context,
    owner: Owner,
    id: str,
    start: Annotated[int, Query(ge=0, le=1 << 20)] = 0,
    count: Annotated[int, Query(ge=1, le=1024)] = 64,
) -> Atoms:
    """Some of the pair's atoms, for plotting."""
    record = await run_in_threadpool(context.stores.registry.resolve, owner, id)
    return await context.pool.call(ReadAtoms(id=record.id, start=start, count=count))
