"""Algorithm 2's ADMM, with a block in each lane, laid out as in `kernels.blocks`.

It minimises ½‖Y − DG‖² + μ‖GRᵀ‖₁ with V1 = G at penalty b and V2 = V1Rᵀ at penalty STIFFNESS·b. Each
multiplier is kept added to its variable, as P = G − U1 and Q = V2 + U2, which halves the state:

    (a)  V1 = (P + STIFFNESS·QR)(I + STIFFNESS·RᵀR)⁻¹
    (b)  G  = (DᵀD + bI)⁻¹(DᵀY + b(2·V1 − P))
    (c)  V2 = soft(2·V1Rᵀ − Q, μ / (STIFFNESS·b))
    (d)  P += RELAXATION·(G − V1),  Q += RELAXATION·(V2 − V1Rᵀ)

`block_tv_numpy` has the same steps in plain NumPy.
"""

from spectralift.kernels.compile import kernel
from spectralift.kernels.pursuit import Floats, Indices
from spectralift.kernels.simd import LANES, any_lane, load, maximum, minimum, splat, store, where

STIFFNESS = 3.0
RELAXATION = 1.7


@kernel
def smooth_blocks(
    solvers: Floats,
    means: Floats,
    counts: Floats,
    penalty: float,
    smoothness: float,
    iterations: int,
    offsets: Indices,
    weights: Floats,
    space: Floats,
) -> None:
    """Turn `weights` from (DᵀD + bI)⁻¹DᵀY into the smoothed codes, starting from the codes of the `means`.

    `penalty` is b and `smoothness` μ. `means` is (groups, sparsity, LANES) and `counts` (groups, LANES).
    `space` (5, longest count + 1, sparsity, LANES) is working space.
    """
    groups, sparsity, length, _ = solvers.shape
    codes, jumps, smooth = space[0], space[1], space[2]  # P, Q and V1
    pivots, carried = space[3], space[4]
    limit = splat(smoothness / (STIFFNESS * penalty))
    row, tail = sparsity * LANES, (length - sparsity) * LANES
    for group in range(groups):
        first, solver = offsets[group], group * sparsity * length * LANES + tail
        size, count = (offsets[group + 1] - first) // row, load(counts, group * LANES)
        used = 0
        while used < row and any_lane(load(solvers, solver + used * length + used) > 0):
            used += LANES

        # The pivots of (a), which is tridiagonal. A lane's links end with its block, so the rest of the lane
        # has no effect on it.
        pivot = before = splat(0)
        for place in range(size):
            link = where(count > place + 1, STIFFNESS, 0)
            pivot = 1 / (1 + before + link - before * before * pivot)
            store(pivots, place * LANES, pivot)
            before = link
            for slot in range(0, used, LANES):
                store(codes, place * used + slot, load(means, group * row + slot))
                store(jumps, place * used + slot, splat(0))

        for _ in range(iterations):
            for slot in range(0, used, LANES):
                store(carried, slot, splat(0))
                store(smooth, size * used + slot, splat(0))
            for place in range(size):  # (a): eliminate forwards.
                link, pivot = where(count > place + 1, STIFFNESS, 0), load(pivots, place * LANES)
                for slot in range(0, used, LANES):
                    at = place * used + slot
                    jump = load(jumps, at)
                    value = (load(codes, at) - link * jump + load(carried, slot)) * pivot
                    store(smooth, at, value)
                    store(carried, slot, link * (value + jump))

            for place in range(size - 1, -1, -1):
                share = where(count > place + 1, STIFFNESS, 0) * load(pivots, place * LANES)
                for slot in range(0, used, LANES):
                    at = place * used + slot
                    after, jump = load(smooth, at + used), load(jumps, at)
                    value = load(smooth, at) + share * after  # (a): substitute backwards.
                    store(smooth, at, value)
                    store(carried, slot, (value + value - load(codes, at)) * penalty)
                    gap = after - value - jump
                    clipped = minimum(maximum(gap + after - value, 0 - limit), limit)  # (c)
                    store(jumps, at, jump + RELAXATION * (gap - clipped))  # (d)
                for slot in range(0, used, LANES):
                    at = place * used + slot
                    change = load(weights, first + place * row + slot) - load(smooth, at)  # (b), less V1
                    for other in range(0, used, LANES):
                        change += load(solvers, solver + slot * length + other) * load(carried, other)
                    store(codes, at, load(codes, at) + RELAXATION * change)  # (d)

        for place in range(size):
            for slot in range(0, used, LANES):
                store(weights, first + place * row + slot, load(smooth, place * used + slot))
