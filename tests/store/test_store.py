"""The object store's guarantees, without the service around it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from obstore.store import LocalStore

from spectralift import Cube, Pair
from spectralift.store.cubes import Cubes, StoredCube
from spectralift.store.errors import Conflict, NotFound
from spectralift.store.index import Query
from spectralift.store.objects import Folder, Objects
from spectralift.store.records import new_id
from spectralift.store.registry import Registry
from tests.service.scenes import THE_CUBE

VALUES = np.arange(11 * 9 * 2, dtype=np.int16).reshape(11, 9, 2)
windows = st.builds(
    slice, st.none() | st.integers(-12, 12), st.none() | st.integers(-12, 12), st.integers(1, 5)
)


def fill(cubes, record, strips):
    cubes.begin(record.owner, record.id, record.job)
    for _, top, bottom in strips:
        cubes.put_strip(record.id, top, VALUES[top:bottom])


def record_of(job=None):
    return StoredCube(id=new_id(), owner="ann", job=job, shape=VALUES.shape, dtype="int16", tops=(0, 4, 5))


@pytest.fixture(scope="module", params=["mapped", "by ranges"])
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    cubes = Cubes(
        Folder(folder) if request.param == "mapped" else Objects(LocalStore(folder), LocalStore(folder))
    )
    record = record_of()
    fill(cubes, record, record.strips())
    return cubes.open(cubes.commit(record))


@given(rows=windows, columns=windows)
def test_any_window_of_a_stored_cube_equals_that_of_its_array(stored, rows, columns):
    np.testing.assert_array_equal(stored.data[rows, columns], VALUES[rows, columns], strict=True)


def test_a_cube_that_lacks_a_strip_is_not_published(tmp_path):
    cubes, record = Cubes(Folder(tmp_path)), record_of()
    fill(cubes, record, list(record.strips())[:2])
    with pytest.raises(Conflict):
        cubes.commit(record)
    assert cubes.page("ann", Query()).items == []


def test_a_retry_after_publishing_changes_nothing(tmp_path):
    cubes, record = Cubes(Folder(tmp_path)), record_of()
    published = []
    for attempt in (record, record_of().replace(id=record.id)):
        fill(cubes, attempt, attempt.strips())
        published.append(cubes.commit(attempt))
    assert published == [record.replace(stored_bytes=VALUES.nbytes)] * 2
    registry, id, pair = Registry(Folder(tmp_path)), new_id(), Pair.from_atoms(np.eye(3), np.eye(3)[:2])
    assert [registry.add("ann", each, pair, "name").version for each in (id, id, new_id())] == [1, 1, 2]


def test_a_sweep_takes_only_what_is_unpublished_idle_and_no_live_jobs(tmp_path):
    cubes = Cubes(Folder(tmp_path))
    upload, of_dead_job, of_live_job, published = (record_of(job) for job in (None, "dead", "live", None))
    for record in (upload, of_dead_job, of_live_job, published):
        fill(cubes, record, record.strips())
    cubes.commit(published)
    cubes.begin("ann", published.id)

    def left_after(idle_seconds):
        cubes.sweep(idle_seconds, lambda job: job == "live")
        return {path.name for path in (tmp_path / "data").iterdir()}

    assert len(left_after(60)) == 4
    assert left_after(0) == {of_live_job.id, published.id}
    assert len(cubes.objects.list("pending")) == 1


def test_ids_cannot_reach_other_paths_and_a_later_format_is_named(tmp_path):
    cubes = Cubes(Folder(tmp_path))
    id = cubes.add("ann", new_id(), Cube.from_array(THE_CUBE)).id
    with pytest.raises(NotFound):
        cubes.get("bob", f"../ann/{id}")
    path = tmp_path / "records" / "cube" / "ann" / f"{id}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 4}))
    with pytest.raises(Conflict, match="later release"):
        cubes.get("ann", id)


def test_lists_do_not_rely_on_the_order_of_a_listing(tmp_path):
    class Backwards:
        def __getattr__(self, name):
            return getattr(LocalStore(tmp_path), name)

        def list(self, prefix, **options):
            listing = LocalStore(tmp_path).list(prefix, **options).collect()
            return [sorted(listing, key=lambda entry: entry["path"], reverse=True)]

    ids = [Cubes(Folder(tmp_path)).add("ann", new_id(), Cube.from_array(THE_CUBE)).id for _ in range(5)]
    page = Cubes(Objects(Backwards(), Backwards())).page("ann", Query(cursor=ids[3]))
    assert [record.id for record in page.items] == ids[2::-1]
