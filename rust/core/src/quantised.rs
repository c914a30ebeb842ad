//! Rows as bytes, each with a scale of its own and a bound on what the rounding can do to a dot product.
//!
//! With `x = x' + d` and `c = c' + e`, `|x.c - x'.c'| <= |d||c| + |x'||e|`. As `ab <= (a^2 / t + t b^2) / 2` for any
//! `t`, that is at most the sum of one `doubt` for each row, whatever their sizes; it is tight where they are alike.

use pulp::Simd;

use crate::product::for_each_square;
use crate::{Matrix, lanes};

/// The `t` above: about a row's rounding error over its length.
const USUAL_ERROR: f32 = 1.0 / 150.0;
/// Adding this rounds to a whole number, and leaves it in the low byte of the bits.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
/// Rows smaller than this are all in doubt, as their squares may underflow.
const LEAST_PEAK: f32 = 1e-15;
/// Rows up to this leave room for every sum of a few scores and doubts.
const MAX_SQUARED_NORM: f32 = 1e34;

/// What goes with the bytes of a vector's worth of rows, one row a lane.
#[derive(Clone, Copy)]
pub(crate) struct Facts<S: Simd> {
    pub scale: S::f32s,
    pub squared_norm: S::f32s,
    pub doubt: S::f32s,
}

impl<S: Simd> Facts<S> {
    /// Whether no row holds NaN, infinity or a huge value.
    #[inline(always)]
    pub fn usable(&self, simd: S) -> bool {
        simd.reduce_sum_f32s(self.squared_norm) <= MAX_SQUARED_NORM
    }
}

pub(crate) struct Quantiser<S: Simd> {
    /// Taken from every row. Distances stay as they were, and the bytes are spent on how rows differ.
    centre: Vec<f32>,
    columns: Vec<S::f32s>,
    pub quads: usize,
}

impl<S: Simd> Quantiser<S> {
    #[inline(always)]
    pub fn centred_on(simd: S, matrix: Matrix) -> Self {
        let mut centre = vec![0.0; matrix.width.next_multiple_of(lanes::MAX_LANES)];
        let sample = (0..matrix.rows).step_by(matrix.rows.div_ceil(32));
        let share = 1.0 / sample.len() as f32;
        for row in sample {
            for (mean, value) in centre.iter_mut().zip(matrix.row(row)) {
                *mean += share * value;
            }
        }
        Self { columns: vec![simd.splat_f32s(0.0); centre.len()], centre, quads: matrix.width.div_ceil(4) }
    }

    /// Calls `sink(index, column)` with the quads of the rows from `first`, whose bytes lie within `limit` of 0.
    #[inline(always)]
    pub fn quantise(
        &mut self,
        simd: S,
        matrix: Matrix,
        first: usize,
        limit: f32,
        mut sink: impl FnMut(usize, S::u32s),
    ) -> Facts<S> {
        let (columns, centre) = (&mut self.columns[..], &self.centre[..]);
        let mut peaks = [simd.splat_f32s(LEAST_PEAK); 4];
        for_each_square(
            simd,
            matrix,
            first,
            #[inline(always)]
            |first, square| {
                let (columns, centre) = (&mut columns[first..][..S::F32_LANES], &centre[first..][..S::F32_LANES]);
                for lane in 0..S::F32_LANES {
                    let centred = simd.sub_f32s(square[lane], simd.splat_f32s(centre[lane]));
                    peaks[lane % 4] = simd.max_f32s(peaks[lane % 4], simd.abs_f32s(centred));
                    columns[lane] = centred;
                }
            },
        );
        let peak = simd.max_f32s(simd.max_f32s(peaks[0], peaks[1]), simd.max_f32s(peaks[2], peaks[3]));
        let (gain, rounder) = (simd.div_f32s(simd.splat_f32s(limit), peak), simd.splat_f32s(ROUNDER));
        let mut norms = [simd.splat_f32s(0.0); 4];
        let mut errors = norms;
        for (index, four) in columns[..4 * self.quads].as_chunks::<4>().0.iter().enumerate() {
            let mut quad = simd.splat_u32s(0);
            for byte in 0..4 {
                let scaled = simd.mul_f32s(four[byte], gain);
                let rounded = simd.add_f32s(scaled, rounder);
                let error = simd.sub_f32s(scaled, simd.sub_f32s(rounded, rounder));
                errors[byte] = simd.mul_add_e_f32s(error, error, errors[byte]);
                norms[byte] = simd.mul_add_e_f32s(four[byte], four[byte], norms[byte]);
                let bits = simd.and_u32s(simd.transmute_u32s_f32s(rounded), simd.splat_u32s(0xff));
                quad = simd.or_u32s(quad, simd.wrapping_dyn_shl_u32s(bits, simd.splat_u32s(8 * byte as u32)));
            }
            sink(index, quad);
        }
        let scale = simd.mul_f32s(peak, simd.splat_f32s(1.0 / limit));
        let squared_norm = total(simd, norms);
        let squared_error = simd.mul_f32s(total(simd, errors), simd.mul_f32s(scale, scale));
        // The rest covers |x'| over |x|, and all float32 rounding: here, in the scores, and in the differences.
        let per_norm = USUAL_ERROR / 2.0 * 1.02 + 2.0 * (matrix.width + 16) as f32 * f32::EPSILON;
        let per_error = 1.02 / (2.0 * USUAL_ERROR);
        let doubt = simd.mul_add_e_f32s(squared_norm, simd.splat_f32s(per_norm), simd.splat_f32s(LEAST_PEAK.powi(2)));
        Facts { scale, squared_norm, doubt: simd.mul_add_e_f32s(squared_error, simd.splat_f32s(per_error), doubt) }
    }
}

#[inline(always)]
fn total<S: Simd>(simd: S, parts: [S::f32s; 4]) -> S::f32s {
    simd.add_f32s(simd.add_f32s(parts[0], parts[1]), simd.add_f32s(parts[2], parts[3]))
}
