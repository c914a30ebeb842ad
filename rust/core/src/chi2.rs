//! The chi-squared distance between histograms, and its exponential kernel.

use pulp::{Simd, WithSimd};

use crate::reduce::sum_terms;
use crate::{Error, Level, Matrix};

const TILE: usize = 4;
/// Above this, the sum of two bins could overflow.
const MAX_BIN: f32 = f32::MAX / 2.0;
/// Above this, the product of three bins could.
const MAX_PAIRED_BIN: f32 = 1e12;
/// Added to each total of two bins, so that the product of two totals is never 0.
const PAIR_FLOOR: f32 = 1e-13;

/// `sum((x - y)^2 / (x + y))` over the bins that are not both zero, as a row-major `x.rows` by `y.rows` matrix.
pub fn chi2_distance(level: Level, x: Matrix, y: Matrix) -> Result<Vec<f32>, Error> {
    x.check_width(y)?;
    level.run(Distances { x, y })
}

/// `exp(-gamma * chi2_distance)`.
pub fn chi2_kernel(level: Level, x: Matrix, y: Matrix, gamma: f32) -> Result<Vec<f32>, Error> {
    if !(gamma > 0.0 && gamma.is_finite()) {
        return Err(Error::Gamma(gamma));
    }
    let mut values = chi2_distance(level, x, y)?;
    values.iter_mut().for_each(|value| *value = (-gamma * *value).exp());
    Ok(values)
}

struct Distances<'a> {
    x: Matrix<'a>,
    y: Matrix<'a>,
}

impl WithSimd for Distances<'_> {
    type Output = Result<Vec<f32>, Error>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { x, y } = self;
        let moderate_x = is_moderate(x)?;
        let mut distances = vec![0.0; x.rows * y.rows];
        let symmetric = std::ptr::eq(x.values, y.values) && x.rows == y.rows;
        let mut reader = y.reader();
        for first in (0..y.rows).step_by(TILE) {
            let tile = reader.take();
            let columns = TILE.min(y.rows - first);
            // Checked afterwards, while it is in the cache: most tiles pass, and the others are done again.
            for moderate in [moderate_x, false] {
                for row in if symmetric { first } else { 0 }..x.rows {
                    let sums = tile_distances(simd, x.row(row), tile, moderate);
                    distances[row * y.rows + first..][..columns].copy_from_slice(&sums[..columns]);
                    if symmetric {
                        (0..columns).for_each(|column| distances[(first + column) * y.rows + row] = sums[column]);
                    }
                }
                if is_moderate(y.slice(first..first + columns))? || !moderate {
                    break;
                }
            }
        }
        Ok(distances)
    }
}

#[inline(always)]
fn tile_distances<S: Simd>(simd: S, histogram: &[f32], tile: [&[f32]; TILE], moderate: bool) -> [f32; TILE] {
    let mut distances = if moderate { totals(simd, by_pairs(simd, histogram, tile)) } else { [0.0; TILE] };
    let least_trusted = 4e6 * PAIR_FLOOR * histogram.len() as f32;
    if distances.iter().any(|&distance| distance < least_trusted) {
        for (distance, exact) in distances.iter_mut().zip(totals(simd, by_bins(simd, histogram, tile))) {
            *distance = if *distance < least_trusted { exact } else { *distance };
        }
    }
    distances
}

/// Two bins share a division, which is many times slower than a product: `a / b + c / d = (ad + cb) / bd`.
///
/// The floor and underflow put each bin out by at most four times `PAIR_FLOOR`.
#[inline(always)]
fn by_pairs<S: Simd>(simd: S, histogram: &[f32], tile: [&[f32]; TILE]) -> [S::f32s; TILE] {
    let paired = histogram.len() / (2 * S::F32_LANES) * (2 * S::F32_LANES);
    let mut sums = by_bins(simd, &histogram[paired..], tile.map(|row| &row[paired..]));
    let xs = S::as_simd_f32s(&histogram[..paired]).0.as_chunks::<2>().0;
    let ys = tile.map(|row| &S::as_simd_f32s(&row[..paired]).0.as_chunks::<2>().0[..xs.len()]);
    let floor = simd.splat_f32s(PAIR_FLOOR);
    for k in 0..xs.len() {
        let [x0, x1] = xs[k];
        for n in 0..TILE {
            let [y0, y1] = ys[n][k];
            let (d0, d1) = (simd.sub_f32s(x0, y0), simd.sub_f32s(x1, y1));
            let (t0, t1) = (simd.add_f32s(simd.add_f32s(x0, floor), y0), simd.add_f32s(simd.add_f32s(x1, floor), y1));
            let above = simd.mul_add_e_f32s(simd.mul_f32s(d0, d0), t1, simd.mul_f32s(simd.mul_f32s(d1, d1), t0));
            sums[n] = simd.add_f32s(sums[n], simd.div_f32s(above, simd.mul_f32s(t0, t1)));
        }
    }
    sums
}

#[inline(always)]
fn by_bins<S: Simd>(simd: S, histogram: &[f32], tile: [&[f32]; TILE]) -> [S::f32s; TILE] {
    // Turns the 0 / 0 of an empty bin into 0 without a branch, and is lost in rounding beside any bin that matters.
    let tiny = simd.splat_f32s(f32::MIN_POSITIVE);
    let [sums] = sum_terms(
        simd,
        [histogram],
        tile,
        #[inline(always)]
        |x, y, sum| {
            let difference = simd.sub_f32s(x, y);
            let total = simd.add_f32s(simd.add_f32s(x, tiny), y);
            simd.mul_add_e_f32s(difference, simd.div_f32s(difference, total), sum)
        },
    );
    sums
}

#[inline(always)]
fn totals<S: Simd>(simd: S, sums: [S::f32s; TILE]) -> [f32; TILE] {
    let mut distances = [0.0; TILE];
    for (distance, sum) in distances.iter_mut().zip(sums) {
        *distance = simd.reduce_sum_f32s(sum);
    }
    distances
}

/// Whether `by_pairs` can take these bins; an error if nothing can.
#[inline(always)]
fn is_moderate(histograms: Matrix) -> Result<bool, Error> {
    // As integers, negative numbers and NaN lie above every valid bin. So does -0.0, which `check_bins` lets pass.
    let moderate = histograms.values.iter().fold(0, |top, value| value.to_bits().max(top)) <= MAX_PAIRED_BIN.to_bits();
    if !moderate {
        check_bins(histograms)?;
    }
    Ok(moderate)
}

#[cold]
fn check_bins(histograms: Matrix) -> Result<(), Error> {
    let name = histograms.name;
    if let Some(row) = histograms.find_row(|value| value.is_nan() || value > MAX_BIN) {
        return Err(Error::NotFinite { name, row });
    }
    histograms.find_row(|value| value < 0.0).map_or(Ok(()), |row| Err(Error::Negative { name, row }))
}
