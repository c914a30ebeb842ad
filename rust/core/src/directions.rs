//! Histograms of the directions of a picture's gradients, cell by cell.

use std::f32::consts::TAU;

use pulp::{Simd, WithSimd};

use crate::{Error, Level};

pub const BINS: usize = 8;

/// What a gradient counts for, and how its direction is read.
#[derive(Clone, Copy)]
pub enum Votes<'a> {
    /// The root of its length, the same whichever side is darker.
    Edges,
    /// Its length times the pixel's weight.
    Weighted(&'a [f32]),
}

/// `[cells][cells][BINS]` for a square picture. Each pixel's vote is shared between the two nearest directions.
pub fn direction_histograms(
    level: Level,
    picture: &[f32],
    side: usize,
    cells: usize,
    votes: Votes,
) -> Result<Vec<f32>, Error> {
    let weights = if let Votes::Weighted(weights) = votes { weights } else { picture };
    if side < 2 || cells == 0 || !side.is_multiple_of(cells) || [picture.len(), weights.len()] != [side * side; 2] {
        return Err(Error::Picture("picture and weights must be one square, with a side that cells divides"));
    }
    Ok(level.run(Histograms { picture, side, cells, votes }))
}

struct Histograms<'a> {
    picture: &'a [f32],
    side: usize,
    cells: usize,
    votes: Votes<'a>,
}

impl WithSimd for Histograms<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Vec<f32> {
        let Self { picture, side, cells, votes } = self;
        let (span, line) = (side / cells, |y: usize| &picture[y * side..][..side]);
        let mut histograms = Vec::with_capacity(cells * cells * BINS);
        // For each cell of a row and each direction, its own shares and those that it passes to the next direction.
        let mut sums = vec![[[0.0; 2]; BINS]; cells];
        let (mut rights, mut downs) = (vec![0.0; side], vec![0.0; side]);
        let (mut bins, mut shares) = (vec![0; side], vec![[0.0; 2]; side]);
        for y in 0..side {
            // Central differences, which are 0 across the picture's edges.
            let (above, below) = if y == 0 || y == side - 1 { (y, y) } else { (y - 1, y + 1) };
            subtract(&line(y)[2..], line(y), &mut rights[1..]);
            subtract(line(below), line(above), &mut downs);
            let outputs = bins.iter_mut().zip(&mut shares).zip(rights.iter().zip(&downs));
            match votes {
                Votes::Edges => {
                    for ((bin, shares), (&right, &down)) in outputs {
                        (*bin, *shares) = share(2.0 * turns(right, down), (right * right + down * down).sqrt().sqrt());
                    }
                }
                Votes::Weighted(weights) => {
                    for (((bin, shares), (&right, &down)), weight) in outputs.zip(&weights[y * side..]) {
                        (*bin, *shares) = share(turns(right, down), weight * (right * right + down * down).sqrt());
                    }
                }
            }
            // Across the cells first, so that no addition waits for the one before.
            for offset in 0..span {
                for (sums, (bins, shares)) in
                    sums.iter_mut().zip(bins.chunks_exact(span).zip(shares.chunks_exact(span)))
                {
                    let (sum, [own, next]) = (&mut sums[bins[offset] as usize % BINS], shares[offset]);
                    *sum = [sum[0] + own, sum[1] + next];
                }
            }
            if (y + 1) % span == 0 {
                for sums in &mut sums {
                    let cell: [f32; BINS] = std::array::from_fn(|bin| sums[bin][0] + sums[(bin + BINS - 1) % BINS][1]);
                    histograms.extend_from_slice(&cell);
                    *sums = [[0.0; 2]; BINS];
                }
            }
        }
        histograms
    }
}

#[inline(always)]
fn subtract(a: &[f32], b: &[f32], differences: &mut [f32]) {
    for ((difference, a), b) in differences.iter_mut().zip(a).zip(b) {
        *difference = a - b;
    }
}

/// The direction as a share of the circle, to 2e-6, by a polynomial for the arc tangent, which vectorises.
#[inline(always)]
fn turns(right: f32, down: f32) -> f32 {
    let steep = down.abs() > right.abs();
    let (short, long) = if steep { (right.abs(), down.abs()) } else { (down.abs(), right.abs()) };
    let slope = short / (long + f32::MIN_POSITIVE);
    let terms = [0.999_866, -0.330_299_5, 0.180_141, -0.085_133, 0.020_835_1];
    let eighth = slope * terms.iter().rev().fold(0.0, |sum, term| sum * (slope * slope) + term / TAU);
    let quarter = if steep { 0.25 - eighth } else { eighth };
    let half = if right < 0.0 { 0.5 - quarter } else { quarter };
    if down < 0.0 { 1.0 - half } else { half }
}

/// The bin below a direction, in the low bits, and the shares of the vote for that bin and the next.
#[inline(always)]
fn share(turns: f32, vote: f32) -> (u32, [f32; 2]) {
    let position = turns * BINS as f32;
    let next = vote * (position - position.floor());
    ((position.floor() + (1 << 23) as f32).to_bits(), [vote - next, next])
}
