//! Moving values between the lanes of vectors, at any vector width.

use pulp::Simd;

/// The most lanes that any level has.
pub(crate) const MAX_LANES: usize = 16;

/// As many vectors as a vector has lanes. Narrower levels leave the rest unused.
pub(crate) type Square<S> = [<S as Simd>::f32s; MAX_LANES];

#[inline(always)]
pub(crate) fn zero_square<S: Simd>(simd: S) -> Square<S> {
    [simd.splat_f32s(0.0); MAX_LANES]
}

/// The values in some vectors.
#[inline(always)]
pub(crate) fn values<S: Simd>(vectors: &[S::f32s]) -> &[f32] {
    bytemuck::cast_slice(vectors)
}

/// The first values, padded with zeros if they are too few.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    // A partial load is slow on NEON and AVX2 even when it fills the vector.
    match S::as_simd_f32s(values).0.first() {
        Some(&vector) => vector,
        None => simd.partial_load_f32s(values),
    }
}

/// 0, 1, 2 and so on.
#[inline(always)]
pub(crate) fn numbers<S: Simd>() -> S::u32s {
    const NUMBERS: [u32; MAX_LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    S::as_simd_u32s(&NUMBERS).0[0]
}

/// Lane `i` of the result is the total of `square[i]`: far cheaper than totalling each vector by itself.
///
/// Every lane adds in the same order, so equal vectors have equal totals.
#[inline(always)]
pub(crate) fn totals<S: Simd>(simd: S, mut square: Square<S>) -> S::f32s {
    add_pairs::<S, 1>(simd, &mut square);
    add_pairs::<S, 2>(simd, &mut square);
    add_pairs::<S, 4>(simd, &mut square);
    add_pairs::<S, 8>(simd, &mut square);
    square[0]
}

/// The total of each of four vectors, likewise.
#[inline(always)]
pub(crate) fn four_totals<S: Simd>(simd: S, vectors: [S::f32s; 4]) -> [f32; 4] {
    if S::F32_LANES < 4 {
        return vectors.map(|vector| simd.reduce_sum_f32s(vector));
    }
    let [(a, b), (c, d)] =
        [exchange::<S, 1>(simd, vectors[0], vectors[1]), exchange::<S, 1>(simd, vectors[2], vectors[3])];
    let (evens, odds) = exchange::<S, 2>(simd, simd.add_f32s(a, b), simd.add_f32s(c, d));
    let mut sums = simd.add_f32s(evens, odds);
    for run in [8, 4] {
        if run < S::F32_LANES {
            sums = simd.add_f32s(sums, simd.rotate_left_f32s(sums, run));
        }
    }
    std::array::from_fn(|index| values::<S>(&[sums])[index])
}

#[inline(always)]
pub(crate) fn transpose<S: Simd>(simd: S, mut square: Square<S>) -> Square<S> {
    exchange_pairs::<S, 1>(simd, &mut square);
    exchange_pairs::<S, 2>(simd, &mut square);
    exchange_pairs::<S, 4>(simd, &mut square);
    exchange_pairs::<S, 8>(simd, &mut square);
    square
}

#[inline(always)]
fn add_pairs<S: Simd, const RUN: usize>(simd: S, square: &mut Square<S>) {
    for pair in 0..S::F32_LANES / (2 * RUN) {
        let (evens, odds) = exchange::<S, RUN>(simd, square[2 * pair], square[2 * pair + 1]);
        square[pair] = simd.add_f32s(evens, odds);
    }
}

#[inline(always)]
fn exchange_pairs<S: Simd, const RUN: usize>(simd: S, square: &mut Square<S>) {
    for group in 0..S::F32_LANES / (2 * RUN) {
        for offset in 0..RUN {
            let a = 2 * RUN * group + offset;
            (square[a], square[a + RUN]) = exchange::<S, RUN>(simd, square[a], square[a + RUN]);
        }
    }
}

/// Swaps the odd runs of `RUN` lanes in `a` with the even ones in `b`. With `RUN` constant this compiles to shuffles.
#[inline(always)]
fn exchange<S: Simd, const RUN: usize>(simd: S, a: S::f32s, b: S::f32s) -> (S::f32s, S::f32s) {
    let even = simd.equal_u32s(simd.and_u32s(numbers::<S>(), simd.splat_u32s(RUN as u32)), simd.splat_u32s(0));
    (
        simd.select_f32s(even, a, simd.rotate_right_f32s(b, RUN)),
        simd.select_f32s(even, simd.rotate_left_f32s(a, RUN), b),
    )
}
