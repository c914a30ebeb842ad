//! Optical flow by dense inverse search (Kroeger, Timofte, Dai and Van Gool, 2016), without its variational step.
//!
//! Patches are 8 pixels square. Each picture is kept folded, with a pixel beside the one four rows below it, so that a
//! patch is four runs of 16 floats: whole vectors at every level.

use pulp::{Simd, WithSimd};

use crate::{Error, Level, lanes};

const PATCH: usize = 8;
const HALF: usize = PATCH / 2;
const RUN: usize = 2 * PATCH;
/// Steps of gradient descent for each patch in each of the two sweeps.
const DESCENTS: usize = 4;
/// Patches take guesses from neighbours only within one of this many bands, which keeps a bad guess from spreading.
const BANDS: usize = 8;

type Shift = [f32; 2];

/// For each square picture after the first, where each of its pixels was in the one before: `[x, y]` shifts.
pub fn backward_flow(level: Level, pictures: &[u8], side: usize) -> Result<Vec<f32>, Error> {
    if side < 2 * PATCH || !side.is_multiple_of(PATCH) || !pictures.len().is_multiple_of(side * side) {
        return Err(Error::Picture("pictures must be square, with a side of 16 or more that 8 divides"));
    }
    Ok(level.run(Flows { pictures, side }))
}

struct Flows<'a> {
    pictures: &'a [u8],
    side: usize,
}

impl WithSimd for Flows<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self { pictures, side } = self;
        let mut flows = Vec::with_capacity(2 * pictures.len());
        let (mut coarse, mut fine) = (Search::new(side / 2), Search::new(side));
        let mut halved = vec![0; side * side / 4];
        for (index, picture) in pictures.chunks_exact(side * side).enumerate() {
            halve(picture, side, &mut halved);
            coarse.show(&halved);
            fine.show(picture);
            if index > 0 {
                coarse.shifts.fill([0.0; 2]);
                coarse.run(simd);
                fine.start_from(&coarse);
                fine.run(simd);
                flows.extend_from_slice(fine.dense.as_flattened());
            }
        }
        flows
    }
}

#[inline(always)]
fn halve(picture: &[u8], side: usize, halved: &mut [u8]) {
    for (rows, halved) in picture.chunks_exact(2 * side).zip(halved.chunks_exact_mut(side / 2)) {
        let (upper, lower) = (rows[..side].as_chunks::<2>().0, rows[side..].as_chunks::<2>().0);
        for ((pixel, a), b) in halved.iter_mut().zip(upper).zip(lower) {
            *pixel = ((u16::from(a[0]) + u16::from(a[1]) + u16::from(b[0]) + u16::from(b[1]) + 2) / 4) as u8;
        }
    }
}

/// A square of values with a margin of `PATCH` all round, folded.
#[derive(Clone)]
struct Plane {
    values: Vec<f32>,
    stride: usize,
}

impl Plane {
    fn new(side: usize) -> Self {
        let stride = 2 * (side + 2 * PATCH);
        Self { values: vec![0.0; stride * stride / 2], stride }
    }

    /// Takes the values of a square with the same margin.
    #[inline(always)]
    fn fold(&mut self, plain: &[f32]) {
        let width = self.stride / 2;
        let rows = plain.chunks_exact(width).zip(plain[HALF * width..].chunks_exact(width));
        for (folded, (upper, lower)) in self.values.chunks_exact_mut(self.stride).zip(rows) {
            for ((pair, &upper), &lower) in folded.as_chunks_mut::<2>().0.iter_mut().zip(upper).zip(lower) {
                *pair = [upper, lower];
            }
        }
    }

    /// Where the patch with this corner starts. The margin counts.
    #[inline(always)]
    fn index(&self, x: usize, y: usize) -> usize {
        y * self.stride + 2 * x
    }

    #[inline(always)]
    fn runs<const ROWS: usize, const LENGTH: usize>(&self, index: usize) -> [&[f32; LENGTH]; ROWS] {
        let values = &self.values[index..][..(ROWS - 1) * self.stride + LENGTH];
        let mut runs = [values.first_chunk().unwrap(); ROWS];
        for row in 1..ROWS {
            runs[row] = values[row * self.stride..].first_chunk().unwrap();
        }
        runs
    }
}

/// A patch of the newer picture, and what each step of its descent needs.
#[derive(Clone, Copy)]
struct Patch {
    corner: Shift,
    values: [[f32; RUN]; HALF],
    gradients: [[[f32; RUN]; HALF]; 2],
    gradient_sums: Shift,
    /// xx, xy and yy of the inverse of the structure tensor.
    inverse: [f32; 3],
}

/// How a patch differs from the older picture at some shift, once their means are made the same.
#[derive(Clone, Copy)]
struct Misfit {
    shift: Shift,
    squares: f32,
    slope: Shift,
}

impl Misfit {
    #[inline(always)]
    fn step(self, patch: &Patch) -> Shift {
        let ([xx, xy, yy], [x, y], [right, down]) = (patch.inverse, self.shift, self.slope);
        [x - (xx * right + xy * down), y - (xy * right + yy * down)]
    }
}

struct Descent {
    /// The patch, within its band.
    at: usize,
    start: Shift,
    last: Misfit,
    helping: bool,
}

impl Descent {
    /// A patch that has run further than its own size stays where it began.
    #[inline(always)]
    fn end(&self, patch: &Patch) -> Shift {
        let shift = self.last.step(patch);
        let (right, down) = (shift[0] - self.start[0], shift[1] - self.start[1]);
        if right * right + down * down <= (PATCH * PATCH) as f32 { shift } else { self.start }
    }
}

/// The search at one size of picture.
struct Search {
    side: usize,
    /// Patches along a side. Each overlaps the next by half.
    count: usize,
    plain: [Vec<f32>; 2],
    older: Plane,
    newer: Plane,
    gradients: [Plane; 2],
    patches: Vec<Patch>,
    shifts: Vec<Shift>,
    /// Of the weights, and of the weighted shifts.
    sums: [Plane; 3],
    dense: Vec<Shift>,
}

impl Search {
    fn new(side: usize) -> Self {
        let (count, plane) = (side / HALF - 1, Plane::new(side));
        Self {
            side,
            count,
            plain: [(); 2].map(|()| vec![0.0; (side + 2 * PATCH).pow(2)]),
            older: plane.clone(),
            newer: plane.clone(),
            gradients: [(); 2].map(|()| plane.clone()),
            patches: Vec::new(),
            shifts: vec![[0.0; 2]; count * count],
            sums: [(); 3].map(|()| plane.clone()),
            dense: vec![[0.0; 2]; side * side],
        }
    }

    /// Makes `picture` the newer one.
    #[inline(always)]
    fn show(&mut self, picture: &[u8]) {
        let (side, width, [plain, gradient]) = (self.side, self.side + 2 * PATCH, &mut self.plain);
        for (y, row) in plain.chunks_exact_mut(width).enumerate() {
            let pixels = &picture[y.saturating_sub(PATCH).min(side - 1) * side..][..side];
            row[..PATCH].fill(pixels[0].into());
            row[PATCH + side..][..PATCH].fill(pixels[side - 1].into());
            row[PATCH..].iter_mut().zip(pixels).for_each(|(value, &pixel)| *value = pixel.into());
        }
        std::mem::swap(&mut self.older, &mut self.newer);
        self.newer.fold(plain);

        // Sobel's filter, with the picture mirrored at its edges. Its gain of 8 damps the descent.
        let (first, last) = (PATCH, PATCH + side - 1);
        for row in plain.chunks_exact_mut(width) {
            (row[first - 1], row[last + 1]) = (row[first + 1], row[last - 1]);
        }
        plain.copy_within((first + 1) * width..(first + 2) * width, (first - 1) * width);
        plain.copy_within((last - 1) * width..last * width, (last + 1) * width);
        let (start, length) = (first * width, side * width);
        for (plane, (along, across)) in self.gradients.iter_mut().zip([(1, width), (width, 1)]) {
            let [a, b, c] = [start - across, start, start + across].map(|at| &plain[at + along..][..length]);
            let [d, e, f] = [start - across, start, start + across].map(|at| &plain[at - along..][..length]);
            let values = &mut gradient[start..][..length];
            for i in 0..length {
                values[i] = (a[i] - d[i]) + 2.0 * (b[i] - e[i]) + (c[i] - f[i]);
            }
            plane.fold(gradient);
        }
    }

    /// Each patch starts from the flow at its centre in the picture of half the size.
    #[inline(always)]
    fn start_from(&mut self, coarse: &Self) {
        for (row, shifts) in self.shifts.chunks_exact_mut(self.count).enumerate() {
            let (upper, lower) = coarse.dense[(2 * row + 1) * coarse.side..].split_at(coarse.side);
            for (column, shift) in shifts.iter_mut().enumerate() {
                for axis in 0..2 {
                    let between = |row: &[Shift]| 0.25 * row[2 * column + 1][axis] + 0.75 * row[2 * column + 2][axis];
                    shift[axis] = 2.0 * (0.25 * between(upper) + 0.75 * between(lower));
                }
            }
        }
    }

    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S) {
        self.sums.iter_mut().for_each(|plane| plane.values.fill(0.0));
        let (count, band_rows) = (self.count, self.count.div_ceil(BANDS));
        let mut descents = Vec::with_capacity(band_rows);
        for first_row in (0..count).step_by(band_rows) {
            let rows = band_rows.min(count - first_row);
            self.patches.clear();
            for row in first_row..first_row + rows {
                for column in 0..count {
                    let patch = self.patch(simd, column, row);
                    self.patches.push(patch);
                }
            }
            // A patch needs only those before it in its row and its column, so a diagonal's go down together.
            for backwards in [false, true] {
                for diagonal in 0..count + rows - 1 {
                    descents.clear();
                    for row in diagonal.saturating_sub(count - 1)..rows.min(diagonal + 1) {
                        let forwards = row * count + diagonal - row;
                        let at = if backwards { rows * count - 1 - forwards } else { forwards };
                        let shifts = &self.shifts[first_row * count..];
                        let mut best = self.misfit(simd, &self.patches[at], shifts[at]);
                        for (there, apart) in [(diagonal > row, 1), (row > 0, count)] {
                            if there {
                                let guess = shifts[if backwards { at + apart } else { at - apart }];
                                let other = self.misfit(simd, &self.patches[at], guess);
                                best = std::hint::select_unpredictable(other.squares < best.squares, other, best);
                            }
                        }
                        descents.push(Descent { at, start: best.shift, last: best, helping: true });
                    }
                    for descent in self.descend(simd, &mut descents) {
                        self.shifts[first_row * count + descent.at] = descent.end(&self.patches[descent.at]);
                    }
                }
            }
            for at in 0..rows * count {
                self.vote(simd, at, self.shifts[first_row * count + at]);
            }
        }
        for (y, row) in self.dense.chunks_exact_mut(self.side).enumerate() {
            // A pixel has votes as the upper of its own pair, and as the lower of the pair four rows up.
            let pairs = |plane: usize, y: usize| {
                self.sums[plane].values[self.older.index(PATCH, y)..][..2 * row.len()].as_chunks::<2>().0
            };
            let [own, above] = [y + PATCH, y + HALF].map(|y| [pairs(0, y), pairs(1, y), pairs(2, y)]);
            for x in 0..row.len() {
                let share = 1.0 / (own[0][x][0] + above[0][x][1]);
                row[x] = [share * (own[1][x][0] + above[1][x][1]), share * (own[2][x][0] + above[2][x][1])];
            }
        }
    }

    #[inline(always)]
    fn patch<S: Simd>(&self, simd: S, column: usize, row: usize) -> Patch {
        let (x, y) = (PATCH + HALF * column, PATCH + HALF * row);
        let index = self.newer.index(x, y);
        let values = self.newer.runs(index).map(|run| *run);
        let gradients = [self.gradients[0].runs(index).map(|run| *run), self.gradients[1].runs(index).map(|run| *run)];
        let mut sums = [simd.splat_f32s(0.0); 5];
        let [rights, downs] = gradients.each_ref().map(|runs| S::as_simd_f32s(runs.as_flattened()).0);
        for (&right, &down) in rights.iter().zip(downs) {
            sums = [
                simd.add_f32s(sums[0], right),
                simd.add_f32s(sums[1], down),
                simd.mul_add_e_f32s(right, right, sums[2]),
                simd.mul_add_e_f32s(right, down, sums[3]),
                simd.mul_add_e_f32s(down, down, sums[4]),
            ];
        }
        let [right, down, xx, xy] = lanes::four_totals(simd, [sums[0], sums[1], sums[2], sums[3]]);
        let yy = simd.reduce_sum_f32s(sums[4]);
        let determinant = xx * yy - xy * xy;
        let share = 1.0 / if determinant.abs() < 1e-3 { 1e-3 } else { determinant };
        let inverse = [yy * share, -xy * share, xx * share];
        Patch { corner: [x as f32, y as f32], values, gradients, gradient_sums: [right, down], inverse }
    }

    /// Calls `sink(row, place, differences)` for each vector of the shifted older picture less the patch.
    #[inline(always)]
    fn compare<S: Simd>(
        simd: S,
        older: &Plane,
        patch: &Patch,
        shift: Shift,
        mut sink: impl FnMut(usize, usize, S::f32s),
    ) {
        let furthest = (older.stride / 2 - PATCH - 1) as f32;
        let [x, y] = [0, 1].map(|axis| (patch.corner[axis] + shift[axis]).max(1.0).min(furthest));
        let (right, down) = (x - x.floor(), y - y.floor());
        let weights = [(1.0 - right) * (1.0 - down), right * (1.0 - down), (1.0 - right) * down, right * down];
        let runs = older.runs::<{ HALF + 1 }, { RUN + 2 }>(older.index(x as i32 as usize, y as i32 as usize));
        for row in 0..HALF {
            for place in (0..RUN).step_by(S::F32_LANES) {
                let mut difference = simd.neg_f32s(lanes::load(simd, &patch.values[row][place..]));
                for corner in 0..4 {
                    let values = lanes::load(simd, &runs[row + corner / 2][place + 2 * (corner % 2)..]);
                    difference = simd.mul_add_e_f32s(simd.splat_f32s(weights[corner]), values, difference);
                }
                sink(row, place, difference);
            }
        }
    }

    #[inline(always)]
    fn misfit<S: Simd>(&self, simd: S, patch: &Patch, shift: Shift) -> Misfit {
        let mut sums = [simd.splat_f32s(0.0); 4];
        Self::compare(
            simd,
            &self.older,
            patch,
            shift,
            #[inline(always)]
            |row, place, difference| {
                sums = [
                    simd.add_f32s(sums[0], difference),
                    simd.mul_add_e_f32s(difference, difference, sums[1]),
                    simd.mul_add_e_f32s(difference, lanes::load(simd, &patch.gradients[0][row][place..]), sums[2]),
                    simd.mul_add_e_f32s(difference, lanes::load(simd, &patch.gradients[1][row][place..]), sums[3]),
                ]
            },
        );
        let [sum, squares, right, down] = lanes::four_totals(simd, sums);
        let mean = sum / (PATCH * PATCH) as f32;
        let slope = [right - mean * patch.gradient_sums[0], down - mean * patch.gradient_sums[1]];
        Misfit { shift, squares: squares - mean * sum, slope }
    }

    /// Gauss-Newton steps while they help. The patches take turns, so that none waits for its own last step.
    #[inline(always)]
    fn descend<'a, S: Simd>(&self, simd: S, descents: &'a mut [Descent]) -> &'a [Descent] {
        for _ in 1..DESCENTS {
            for descent in descents.iter_mut().filter(|descent| descent.helping) {
                let patch = &self.patches[descent.at];
                let misfit = self.misfit(simd, patch, descent.last.step(patch));
                (descent.helping, descent.last) = (misfit.squares < descent.last.squares, misfit);
            }
        }
        descents
    }

    /// A patch's shift counts for each of its pixels by how well it explains that pixel.
    #[inline(always)]
    fn vote<S: Simd>(&mut self, simd: S, at: usize, shift: Shift) {
        let (patch, one) = (&self.patches[at], simd.splat_f32s(1.0));
        let mut weights = [[0.0; RUN]; HALF];
        Self::compare(
            simd,
            &self.older,
            patch,
            shift,
            #[inline(always)]
            |row, place, difference| {
                let weight = simd.div_f32s(one, simd.max_f32s(one, simd.abs_f32s(difference)));
                S::as_mut_simd_f32s(&mut weights[row][place..]).0[0] = weight;
            },
        );
        let index = self.older.index(patch.corner[0] as usize, patch.corner[1] as usize);
        for (plane, value) in self.sums.iter_mut().zip([1.0, shift[0], shift[1]]) {
            for row in 0..HALF {
                let sums = S::as_mut_simd_f32s(&mut plane.values[index + row * plane.stride..][..RUN]).0;
                for (sum, &weight) in sums.iter_mut().zip(S::as_simd_f32s(&weights[row]).0) {
                    *sum = simd.mul_add_e_f32s(weight, simd.splat_f32s(value), *sum);
                }
            }
        }
    }
}
