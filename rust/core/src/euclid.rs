//! Squared Euclidean distances from differences, which keep their digits however far from the origin the rows lie.

use pulp::Simd;

use crate::matrix::RowReader;
use crate::reduce::sum_terms;
use crate::{Error, Matrix, lanes};

const TILE: usize = 4;
/// Above this, the squared distance between two rows could overflow.
const MAX_SQUARED_NORM: f32 = f32::MAX / 8.0;

/// For each point, its squared distances to the next rows of `reader`, one row a lane.
#[inline(always)]
pub(crate) fn squared_distances<S: Simd, const M: usize>(
    simd: S,
    points: [&[f32]; M],
    reader: &mut RowReader,
) -> [S::f32s; M] {
    let mut sums = [lanes::zero_square(simd); M];
    if S::F32_LANES < TILE {
        fill::<S, M, 1>(simd, points, reader, &mut sums);
    } else {
        fill::<S, M, TILE>(simd, points, reader, &mut sums);
    }
    let mut distances = [simd.splat_f32s(0.0); M];
    for m in 0..M {
        distances[m] = lanes::totals(simd, sums[m]);
    }
    distances
}

#[inline(always)]
fn fill<S: Simd, const M: usize, const N: usize>(
    simd: S,
    points: [&[f32]; M],
    reader: &mut RowReader,
    sums: &mut [lanes::Square<S>; M],
) {
    for group in 0..S::F32_LANES / N {
        let tile = squared_differences(simd, points, reader.take::<N>());
        for m in 0..M {
            sums[m][group * N..][..N].copy_from_slice(&tile[m]);
        }
    }
}

/// Sums lane by lane, which `lanes::totals` makes distances. A pair has the same bits in a tile of any shape.
#[inline(always)]
pub(crate) fn squared_differences<S: Simd, const M: usize, const N: usize>(
    simd: S,
    xs: [&[f32]; M],
    ys: [&[f32]; N],
) -> [[S::f32s; N]; M] {
    sum_terms(
        simd,
        xs,
        ys,
        #[inline(always)]
        |x, y, sum| {
            let difference = simd.sub_f32s(x, y);
            simd.mul_add_e_f32s(difference, difference, sum)
        },
    )
}

/// Also the check for NaN and infinity, which a sum keeps.
#[inline(always)]
pub(crate) fn squared_norms<S: Simd>(simd: S, matrix: Matrix) -> Result<Vec<f32>, Error> {
    let origin = vec![0.0; matrix.width];
    let mut norms = Vec::with_capacity(matrix.rows + S::F32_LANES);
    let mut reader = matrix.reader();
    while norms.len() < matrix.rows {
        norms.extend_from_slice(lanes::values::<S>(&squared_distances(simd, [&origin], &mut reader)));
    }
    norms.truncate(matrix.rows);
    match norms.iter().position(|norm| !(..=MAX_SQUARED_NORM).contains(norm)) {
        Some(row) => Err(Error::NotFinite { name: matrix.name, row: matrix.first_row + row }),
        None => Ok(norms),
    }
}
