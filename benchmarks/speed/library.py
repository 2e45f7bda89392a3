"""The rows that call the library."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import spams

import spectralift
from benchmarks.cave import add_noise, tiled
from benchmarks.papers.protocol import SNRS, deviation, learn, mean_psnr, product
from benchmarks.papers.training import our_atoms
from benchmarks.speed.workload import Row, Workload
from spectralift.kernels.threads import thread_count
from spectralift.pairs.pair import Pair


def peers(work: Workload) -> Iterator[Row]:
    yield Row("spams.omp", work.spams_omp_seconds, "the peer for coding")
    matrix = np.ones((work.clean.shape[2], len(work.pair.high_atoms)), np.float32)
    yield work.against_omp("cube @ matrix, the floor", lambda: work.clean.reshape(-1, len(matrix)) @ matrix)


def _method(method: str, snr: int | None, work: Workload, **params: Any) -> Iterator[Row]:
    cube = add_noise(work.clean, snr) if snr else work.clean
    task = partial(spectralift.reconstruct, cube, work.pair, method, **params)
    task()
    yield work.against_omp(", ".join([method, *params.values(), f"{snr} dB" if snr else "clean"]), task)


def _unit_atoms(pair: Pair) -> np.ndarray:
    return np.asfortranarray(pair.low_atoms / np.linalg.norm(pair.low_atoms, axis=0))


def lasso(work: Workload) -> Iterator[Row]:
    """On every tenth row, since the peer is slow. Both get the same λ."""
    cube = add_noise(work.clean, 20)[::10].copy()
    noise, atoms = deviation(work.clean, 20), _unit_atoms(work.pair)
    task = partial(spectralift.reconstruct, cube, work.pair, "lasso", noise=noise)
    task()
    signals = cube.reshape(-1, len(atoms)).T
    peer = work.best(lambda: spams.lasso(signals, D=atoms, lambda1=noise, numThreads=thread_count()))
    seconds = work.best(task)
    yield Row("lasso, 20 dB, 100,000 pixels", seconds, f"{peer / seconds:.1f}× as fast as spams.lasso")


def many_bands(work: Workload) -> Iterator[Row]:
    """Denoising 400×300 pixels of Jasper Ridge, with 1,024 of its own spectra as the atoms of both sides."""
    scene = spectralift.read(work.data / "remote/jasper_ridge.h5").values()
    spectra = scene.reshape(-1, scene.shape[2])
    chosen = spectra[np.random.default_rng(0).choice(len(spectra), 1024, replace=False)].T
    pair, cube = Pair.from_atoms(chosen, chosen), add_noise(tiled([scene], 400, 300), 30)
    task = partial(spectralift.reconstruct, cube, pair, "omp", noise=0)
    task()
    signals, atoms = cube.reshape(-1, len(chosen)).T, _unit_atoms(pair)
    peer = work.best(lambda: spams.omp(signals, atoms, L=6, eps=0, lambda1=0, numThreads=thread_count()))
    seconds = work.best(task)
    yield Row(f"omp, {len(chosen)} bands", seconds, f"{peer / seconds:.1f}× as fast as spams.omp")


def algorithm_1(work: Workload) -> Iterator[Row]:
    our_atoms(work.patches[:2])
    (pair, seconds), (peer_pair, peer_seconds) = work.learn(our_atoms), work.spams_training
    yield Row(f"spams.trainDL ({_block_tv_scores(work, peer_pair)})", peer_seconds, "the peer for training")
    ratio = f"{peer_seconds / seconds:.1f}× as fast as spams.trainDL"
    yield Row(f"Algorithm 1 ({_block_tv_scores(work, pair)})", seconds, ratio)


def _block_tv_scores(work: Workload, pair: Pair) -> str:
    scores = (mean_psnr(product("block-tv"), pair, work.test_scenes, snr) for snr in SNRS)
    return "block-tv PSNR " + ", ".join(f"{score:.1f}" for score in scores)


def learners(work: Workload) -> Iterator[Row]:
    for method in ("ksvd", "core-1", "core-2"):
        learn(work.patches[:2], None, method, atoms=16)
        seconds = work.best(partial(learn, work.patches, None, method))
        yield Row(method, seconds, f"{work.spams_training[1] / seconds:.1f}× as fast as spams.trainDL")


def training(work: Workload) -> Iterator[Row]:
    seconds = work.training[1]
    yield Row(
        "The whole default training", seconds, f"{seconds / work.spams_training[1]:.2f}× spams.trainDL's time"
    )


ROWS: dict[str, Callable[[Workload], Iterator[Row]]] = {
    "peers": peers,
    "omp": partial(_method, "omp", None),
    "block": partial(_method, "block", None),
    # On clean input μ is 0, and block-tv would be timed without its ADMM.
    "block-tv": partial(_method, "block-tv", 20),
    "adaptive": partial(_method, "block-tv", 20, block_size="adaptive"),
    "lasso": lasso,
    "sunsal-tv": partial(_method, "sunsal-tv", 20),
    "many-bands": many_bands,
    "linear": partial(_method, "linear", None),
    "auto-clean": partial(_method, "auto", None),
    "auto-noisy": partial(_method, "auto", 15),
    "algorithm-1": algorithm_1,
    "learners": learners,
    "training": training,
}
