//! The nearest codeword by Euclidean distance.
//!
//! Differences in float32 decide. Where rows are many, a screen in 8 bits first rules out all but a few codewords for
//! each, and never the one that differences would pick.

use pulp::Simd;

use crate::bytes::{Bytes, WithBytes};
use crate::euclid::{squared_differences, squared_distances, squared_norms};
use crate::screen::{Pair, Screen};
use crate::{Error, Level, Matrix, lanes};

/// For each descriptor, the index of its nearest codeword; of equal codewords, the first.
pub fn nearest_codeword(level: Level, descriptors: Matrix, codebook: Matrix) -> Result<Vec<i64>, Error> {
    descriptors.check_width(codebook)?;
    if codebook.rows == 0 {
        return Err(Error::EmptyCodebook);
    }
    if descriptors.rows == 0 {
        codebook.check_finite()?;
    }
    level.run_with_bytes(Search { descriptors, codebook, nearest: vec![0; descriptors.rows], undecided: Vec::new() })
}

struct Search<'a> {
    descriptors: Matrix<'a>,
    codebook: Matrix<'a>,
    nearest: Vec<i64>,
    /// The rows that are left to compare with every codeword.
    undecided: Vec<usize>,
}

impl WithBytes for Search<'_> {
    type Output = Result<Vec<i64>, Error>;

    #[inline(always)]
    fn with_bytes<B: Bytes>(mut self, bytes: B) -> Self::Output {
        let simd = bytes.simd();
        let worthwhile = worth_screening(self.descriptors, B::Simd::F32_LANES);
        let screen = if worthwhile { Screen::new(bytes, self.codebook) } else { None };
        if let Some(mut screen) = screen {
            for few in self.descriptors.chunks(Screen::<B>::ROWS) {
                let pairs = screen.sift(few, &mut self.nearest, &mut self.undecided);
                self.recheck(simd, few, pairs);
            }
        } else {
            self.undecided.extend(0..self.descriptors.rows);
        }

        let mut finite = true;
        for rows in std::mem::take(&mut self.undecided).chunks(if B::Simd::REGISTER_COUNT >= 32 { 4 } else { 2 }) {
            finite &= match *rows {
                [a, b, c, d] => self.decide(simd, [a, b, c, d]),
                [a, b, c] => self.decide(simd, [a, b, c]),
                [a, b] => self.decide(simd, [a, b]),
                _ => self.decide(simd, [rows[0]]),
            };
        }
        if !finite {
            squared_norms(simd, self.codebook)?;
            squared_norms(simd, self.descriptors)?;
        }
        Ok(self.nearest)
    }
}

impl Search<'_> {
    /// Gives each row that has pairs the nearest of their codewords.
    #[inline(always)]
    fn recheck<S: Simd>(&mut self, simd: S, few: Matrix, pairs: &[Pair]) {
        // Distances are not negative, so as integers they keep their order, and the codeword below breaks ties.
        let mut best = [u64::MAX; 4 * lanes::MAX_LANES];
        let mut sums = lanes::zero_square(simd);
        for batch in pairs.chunks(S::F32_LANES) {
            for (sum, pair) in sums.iter_mut().zip(batch) {
                let (row, codeword) = (few.row(pair.row as usize), self.codebook.row(pair.code as usize));
                [[*sum]] = squared_differences(simd, [row], [codeword]);
            }
            for (distance, pair) in lanes::values::<S>(&[lanes::totals(simd, sums)]).iter().zip(batch) {
                let best = &mut best[pair.row as usize];
                *best = (*best).min(u64::from(distance.to_bits()) << 32 | u64::from(pair.code));
            }
        }
        for (nearest, best) in self.nearest[few.first_row..][..few.rows].iter_mut().zip(best) {
            *nearest = if best == u64::MAX { *nearest } else { (best as u32).into() };
        }
    }

    /// Searches by differences, and returns whether every distance was finite.
    #[inline(always)]
    fn decide<S: Simd, const M: usize>(&mut self, simd: S, rows: [usize; M]) -> bool {
        let points = rows.map(|row| self.descriptors.row(row));
        let zero = simd.splat_f32s(0.0);
        let mut zero_if_finite = zero;
        let mut best = [simd.splat_f32s(f32::INFINITY); M];
        let mut winners = [simd.splat_u32s(0); M];
        let mut reader = self.codebook.reader();
        for first in (0..self.codebook.rows).step_by(S::F32_LANES) {
            let codes = simd.add_u32s(simd.splat_u32s(first as u32), lanes::numbers::<S>());
            let distances = squared_distances(simd, points, &mut reader);
            for m in 0..M {
                winners[m] = simd.select_u32s(simd.less_than_f32s(distances[m], best[m]), codes, winners[m]);
                best[m] = simd.min_f32s(best[m], distances[m]);
                zero_if_finite = simd.mul_add_e_f32s(distances[m], zero, zero_if_finite);
            }
        }
        // Lanes past the codebook's end repeat its last row, and lose to it here.
        for m in 0..M {
            let tied = simd.equal_f32s(best[m], simd.splat_f32s(simd.reduce_min_f32s(best[m])));
            let codes = [simd.select_u32s(tied, winners[m], simd.splat_u32s(u32::MAX))];
            self.nearest[rows[m]] = bytemuck::cast_slice(&codes).iter().copied().fold(u32::MAX, u32::min).into();
        }
        simd.reduce_sum_f32s(zero_if_finite) == 0.0
    }
}

/// Whether quantising the codebook takes less than the differences that it saves.
fn worth_screening(descriptors: Matrix, lanes: usize) -> bool {
    // Rough measured costs for a codeword, in cycles.
    let vectors = descriptors.width.div_ceil(lanes);
    descriptors.rows * (vectors + 8) > 20 * vectors + 3
}
