//! Dot products of a few rows with many, blocked for registers.
//!
//! The few rows are transposed so that each has a lane of its own. The many are read in place, a value at a time, so
//! a set of templates is never copied, and no sum crosses lanes.

use pulp::Simd;

use crate::{Matrix, lanes};

/// Up to `V` vectors' worth of rows, stored by column. Spare lanes repeat the last row.
pub(crate) struct Panel<S: Simd, const V: usize> {
    columns: Vec<[S::f32s; V]>,
    pub rows: usize,
}

impl<S: Simd, const V: usize> Panel<S, V> {
    pub const ROWS: usize = V * S::F32_LANES;

    #[inline(always)]
    pub fn new(simd: S, few: Matrix) -> Self {
        debug_assert!((1..=Self::ROWS).contains(&few.rows));
        let mut columns = vec![[simd.splat_f32s(0.0); V]; few.width.next_multiple_of(S::F32_LANES)];
        for v in 0..V {
            for_each_square(
                simd,
                few,
                v * S::F32_LANES,
                #[inline(always)]
                |first, square| {
                    for (column, &vector) in columns[first..][..S::F32_LANES].iter_mut().zip(square) {
                        column[v] = vector;
                    }
                },
            );
        }
        Self { columns, rows: few.rows }
    }

    /// Calls `sink(index, products)` for each row of `many`, in order.
    #[inline(always)]
    pub fn multiply(&self, simd: S, many: Matrix, sink: impl FnMut(usize, [S::f32s; V])) {
        if S::REGISTER_COUNT >= 32 {
            self.multiply_by_tiles::<8>(simd, many, sink)
        } else {
            self.multiply_by_tiles::<6>(simd, many, sink)
        }
    }

    #[inline(always)]
    fn multiply_by_tiles<const N: usize>(&self, simd: S, many: Matrix, mut sink: impl FnMut(usize, [S::f32s; V])) {
        let columns = &self.columns[..many.width];
        let mut reader = many.reader();
        for first in (0..many.rows).step_by(N) {
            let tile = reader.take::<N>();
            let mut sums = [[simd.splat_f32s(0.0); V]; N];
            for k in 0..many.width {
                for n in 0..N {
                    let value = simd.splat_f32s(tile[n][k]);
                    for v in 0..V {
                        sums[n][v] = simd.mul_add_e_f32s(columns[k][v], value, sums[n][v]);
                    }
                }
            }
            for (n, products) in sums.into_iter().enumerate() {
                if first + n < many.rows {
                    sink(first + n, products);
                }
            }
        }
    }
}

/// Calls `sink(first_column, columns)` for each square in a vector's worth of rows from `first`. Spare lanes repeat the
/// last row, and columns of zeros fill the last square.
#[inline(always)]
pub(crate) fn for_each_square<S: Simd>(simd: S, matrix: Matrix, first: usize, mut sink: impl FnMut(usize, &[S::f32s])) {
    let whole = matrix.width / S::F32_LANES;
    let first = first.min(matrix.rows - 1);
    let rows: [_; lanes::MAX_LANES] = matrix.slice(first..matrix.rows).reader().take();
    let mut square = lanes::zero_square(simd);
    for block in 0..whole {
        for lane in 0..S::F32_LANES {
            square[lane] = S::as_simd_f32s(&rows[lane][..matrix.width]).0[block];
        }
        sink(block * S::F32_LANES, &lanes::transpose(simd, square)[..S::F32_LANES]);
    }
    if matrix.width > whole * S::F32_LANES {
        for lane in 0..S::F32_LANES {
            square[lane] = simd.partial_load_f32s(&rows[lane][whole * S::F32_LANES..matrix.width]);
        }
        sink(whole * S::F32_LANES, &lanes::transpose(simd, square)[..S::F32_LANES]);
    }
}
