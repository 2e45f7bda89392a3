from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from spectralift.cubes.factored import Factored
from spectralift.cubes.options import Area, ReadOptions, Window
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.store.cubes import StoredCube
from spectralift.store.errors import Conflict, NotFound, StorageFull
from spectralift.store.index import CubeQuery
from spectralift.store.records import CubeRecord, Page
from spectralift.store.tickets import LINK_SECONDS
from spectralift_service import housekeeping
from spectralift_service.addresses import Address
from spectralift_service.bodies import Upload, receive, scratch
from spectralift_service.context import Context, IdempotencyKey, Owner, Parts
from spectralift_service.downloads import BINARY, cube_response, send_coefficients
from spectralift_service.openapi import form_body, json_body, raw_body, takes
from spectralift_service.problems import TooLarge, documented
from spectralift_service.schemas import (
    AddressUpload,
    CubeUploadQuery,
    DownloadQuery,
    Link,
    LinkQuery,
    Spectrum,
)
from spectralift_service.uploads import FetchUpload, StoreUpload

router = APIRouter(prefix="/cubes", tags=["cubes"])
links = APIRouter(tags=["cubes"])
PARTS = ("file", "header", "mask")


async def store_upload(
    context: Parts, owner: str, key: str | None, upload: Upload, query: CubeUploadQuery
) -> StoredCube:
    """Check an upload and store it. The form's fields add to the query's options."""
    named = {"filename": query.filename or upload.filenames.get("file") or None}
    query = query.parse(dict(query) | named | upload.fields)
    options, area = (
        {name: getattr(query, name) for name in kind.model_fields} for kind in (ReadOptions, Area)
    )
    stores = context.stores

    def identify() -> tuple[str, StoredCube | None]:
        id = stores.tickets.id_for(owner, "cube", key, key and upload.fingerprint(), options, area)
        return id, stores.cubes.find(owner, id) if key else None

    id, earlier = await run_in_threadpool(identify)
    task = StoreUpload(
        owner=owner,
        id=id,
        files=upload.files,
        filename=query.filename,
        mask_name=upload.filenames.get("mask"),
        options=options,
        area=area,
    )
    if isinstance(query, AddressUpload):
        files = {part: upload.files["file"].with_name(part) for part in query.urls}
        task = FetchUpload(**dict(task) | {"files": files, "urls": query.urls})
    return earlier or await context.pool.call(task)


@router.post(
    "",
    status_code=201,
    responses=documented(TooLarge, StorageFull),
    openapi_extra=takes(raw_body() | form_body(PARTS) | json_body(AddressUpload)),
)
async def upload_cube(
    request: Request,
    response: Response,
    context: Context,
    owner: Owner,
    query: Annotated[CubeUploadQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> CubeRecord:
    """Store a file, or with `{"url": …}` the file at an address. The format is told from the content."""
    async with scratch(context, owner) as room:
        upload = await receive(request, room, PARTS)
        if (body := await run_in_threadpool(upload.json)) is not None:
            query = AddressUpload.parse(query.model_dump(exclude_none=True) | body)
            upload.filenames = {part: Address.parse(url).name for part, url in query.urls.items()}
        record = await store_upload(context, owner, idempotency_key, upload, query)
    response.headers["location"] = f"/v1/cubes/{record.id}"
    return record


@router.get("", response_model=Page[CubeRecord])
def list_cubes(context: Context, owner: Owner, query: Annotated[CubeQuery, Query()]) -> object:
    return dict(context.stores.cubes.page(owner, query))


@router.get("/{id}")
def get_cube(context: Context, owner: Owner, id: str) -> CubeRecord:
    return context.stores.cubes.get(owner, id)


@router.delete("/{id}", status_code=204, responses=documented(Conflict))
def delete_cube(context: Context, owner: Owner, id: str) -> None:
    """Refused while a waiting or running job needs the cube."""
    housekeeping.delete(context, context.stores.cubes, owner, id)


@router.get("/{id}/data", response_class=Response, responses=BINARY | documented(StorageFull))
def download_cube(
    context: Context, owner: Owner, id: str, query: Annotated[DownloadQuery, Query()]
) -> Response:
    """The stored values. An `npy` is (rows, columns, bands), and has NaN at no-data if it holds floats."""
    return cube_response(context, context.stores.cubes.get(owner, id), query)


class Basis(Model):
    rows: list[list[float | None]]
    """A spectrum for each coefficient; null in a band that has no values."""
    nonnegative: bool
    """Whether values below zero are raised to zero after the product."""
    root: bool
    """Whether the values are then the square roots, as the errors by band are."""


class CoefficientsQuery(Model):
    window: Window | None = None
    """The part to send, in pixels: top, left, height, width."""


def _factored(
    context: Parts, owner: str, id: str, window: Window | None = None
) -> tuple[Factored, tuple[int, int]]:
    cube = cut(context.stores.cubes.open(context.stores.cubes.get(owner, id)), window)
    if not isinstance(cube.data, Factored):
        raise NotFound("This cube is stored as spectra, and has no basis. Download its data.", "no_basis")
    return cube.data, cube.shape[:2]


@router.get("/{id}/basis")
def get_basis(context: Context, owner: Owner, id: str) -> Basis:
    """Of a result that is stored as coefficients. Its spectra are the coefficients times these rows."""
    data, _ = _factored(context, owner, id)
    return Basis(
        rows=np.where(np.isnan(data.basis), np.array(None), data.basis).tolist(),
        nonnegative=data.nonnegative,
        root=data.root,
    )


@router.get("/{id}/coefficients", response_class=Response, responses=BINARY)
async def download_coefficients(
    request: Request, context: Context, owner: Owner, id: str, query: Annotated[CoefficientsQuery, Query()]
) -> Response:
    """An `npy` of one record a pixel. Its coefficients are `leading`, and then any `rest` times `step`."""
    data, size = await run_in_threadpool(_factored, context, owner, id, query.window)
    return await send_coefficients(data, size, request.headers, f"{id}-{query.window}")


@router.post("/{id}/link")
def link_to_cube(context: Context, owner: Owner, id: str) -> Link:
    """A short-lived address for a browser's download, which cannot carry a key."""
    token = context.stores.tickets.link(owner, context.stores.cubes.get(owner, id).id)
    return Link(url=f"/download?token={token}", expires_seconds=LINK_SECONDS)


@links.get("/download", response_class=Response, responses=BINARY | documented(StorageFull))
def download_by_link(context: Context, query: Annotated[LinkQuery, Query()]) -> Response:
    return cube_response(
        context, context.stores.cubes.get(*context.stores.tickets.follow(query.token)), query
    )


@router.get("/{id}/spectrum")
def get_spectrum(
    context: Context,
    owner: Owner,
    id: str,
    row: Annotated[int, Query(ge=0)],
    column: Annotated[int, Query(ge=0)],
) -> Spectrum:
    """One pixel's values. Rows and columns count from 0."""
    record = context.stores.cubes.get(owner, id)
    rows, columns, _ = record.shape
    if row >= rows or column >= columns:
        raise InvalidInput(
            f"The cube has rows 0 to {rows - 1} and columns 0 to {columns - 1}.", "invalid_parameter"
        )
    values = context.stores.cubes.open(record).values(slice(row, row + 1), slice(column, column + 1))[0, 0]
    return Spectrum(
        row=row,
        column=column,
        values=[float(value) if np.isfinite(value) else None for value in values],
        wavelengths=record.wavelengths,
        band_names=record.band_names,
    )
