//! Cuts a square out of a picture, through an affine map.

use pulp::{Simd, WithSimd};

use crate::{Error, Level};

/// Places are rounded to this part of a pixel, so that all arithmetic is in small whole numbers.
const PARTS: i32 = 32;
/// Each term of the map is first rounded to this finer part.
const FINE: f64 = 1024.0;
const MAX_SIDE: usize = 1 << 14;

/// `side` by `side` pixels, interpolated linearly. `map` takes `[x, y, 1]` in the cut to x and to y in the picture.
/// Past the picture, its edge goes on if it is to `extend`, and otherwise all is 0.
pub fn warp(
    level: Level,
    picture: &[u8],
    width: usize,
    map: [[f64; 3]; 2],
    side: usize,
    extend: bool,
) -> Result<Vec<u8>, Error> {
    if picture.is_empty() || !picture.len().is_multiple_of(width) || width.max(picture.len() / width) > MAX_SIDE {
        return Err(Error::Picture("picture must have 1 to 16,384 pixels a side"));
    }
    if side > MAX_SIDE || !map.iter().all(|[x, y, at]| (x.abs() + y.abs()) * side as f64 + at.abs() < 1e6) {
        return Err(Error::Picture("the cut must have up to 16,384 pixels a side, and lie within a million of 0"));
    }
    Ok(level.run(Warp { picture, width, map, side, extend }))
}

struct Warp<'a> {
    picture: &'a [u8],
    width: usize,
    map: [[f64; 3]; 2],
    side: usize,
    extend: bool,
}

/// The two pixels that a place lies between, along one axis, and their weights.
#[derive(Clone, Copy)]
struct Between([usize; 2], [u16; 2]);

impl Warp<'_> {
    #[inline(always)]
    fn between(&self, fine: i32, length: usize) -> Between {
        let place = (fine + FINE as i32 / PARTS / 2).div_euclid(FINE as i32 / PARTS);
        let (pixels, part) = ([0, 1].map(|next| place.div_euclid(PARTS) + next), place.rem_euclid(PARTS) as u16);
        let counts = pixels.map(|pixel| u16::from(self.extend || (0..length as i32).contains(&pixel)));
        let weights = [counts[0] * (PARTS as u16 - part), counts[1] * part];
        Between(pixels.map(|pixel| pixel.clamp(0, length as i32 - 1) as usize), weights)
    }
}

impl WithSimd for Warp<'_> {
    type Output = Vec<u8>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Vec<u8> {
        let Self { picture, width, map, side, .. } = self;
        let (height, fine) = (picture.len() / width, |place: f64| (place * FINE).round_ties_even() as i32);
        let line = |y: usize| &picture[y * width..][..width];
        let alongs: Vec<_> = (0..side).map(|x| map.map(|terms| fine(terms[0] * x as f64))).collect();
        let starts = (0..side).map(|y| map.map(|terms| fine(terms[1] * y as f64 + terms[2])));
        let mut cut = vec![0; side * side];
        let rows = cut.chunks_exact_mut(side.max(1)).zip(starts);
        if map[0][1] == 0.0 && map[1][0] == 0.0 {
            // From a steady camera: two whole lines are blended at once, and every row reads the same columns.
            let columns: Vec<_> = alongs.iter().map(|along| self.between(fine(map[0][2]) + along[0], width)).collect();
            let mut blended = vec![0; width];
            for (row, start) in rows {
                let Between([upper, lower], shares) = self.between(start[1], height);
                for ((value, &upper), &lower) in blended.iter_mut().zip(line(upper)).zip(line(lower)) {
                    *value = shares[0] * u16::from(upper) + shares[1] * u16::from(lower);
                }
                for (pixel, &Between(xs, weights)) in row.iter_mut().zip(&columns) {
                    *pixel = mix([blended[xs[0]], blended[xs[1]]], weights);
                }
            }
        } else {
            for (row, start) in rows {
                for (pixel, along) in row.iter_mut().zip(&alongs) {
                    let Between(xs, weights) = self.between(start[0] + along[0], width);
                    let Between(ys, shares) = self.between(start[1] + along[1], height);
                    let value = |x: usize, row: usize| shares[row] * u16::from(picture[ys[row] * width + x]);
                    *pixel = mix([value(xs[0], 0) + value(xs[0], 1), value(xs[1], 0) + value(xs[1], 1)], weights);
                }
            }
        }
        cut
    }
}

#[inline(always)]
fn mix(values: [u16; 2], weights: [u16; 2]) -> u8 {
    let (whole, term) = ((PARTS * PARTS) as u32, |at: usize| u32::from(values[at]) * u32::from(weights[at]));
    ((term(0) + term(1) + whole / 2) / whole) as u8
}
