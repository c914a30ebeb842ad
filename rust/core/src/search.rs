//! Subsequence DTW: scores every template at every frame of an endless stream, with a state that does not grow.

use pulp::{Simd, WithSimd};

use crate::viterbi::{ADVANCES, MARGIN, bar_moves_between_chains, chains, check_lengths, check_step_costs};
use crate::{Error, Level, Matrix, lanes};

/// Frames that are multiplied with a template row while it is in registers.
const TILE: usize = 4;

/// The best path into each state, after the margin.
#[derive(Clone)]
struct Paths {
    totals: Vec<f32>,
    /// In frames. As floats they share the totals' vectors, and stop growing instead of overflowing.
    lengths: Vec<f32>,
}

/// A path may start at any frame in a template's first state. At each frame it gains the dot product with its state,
/// less `toll` and the cost of its advance. The toll is what makes a path start where the likeness does.
pub struct Search {
    templates: Vec<f32>,
    width: usize,
    lengths: Vec<usize>,
    toll: f32,
    /// `costs[advance][state]` is paid on entering `state` from `state - advance`.
    costs: [Vec<f32>; ADVANCES],
    /// The total with which a new path enters each state: 0 for a first one, and -inf for the others.
    entries: Vec<f32>,
    paths: Paths,
    next: Paths,
}

/// For each frame and then each template, the best path that ends there.
pub struct Matches {
    /// Its mean gain before the toll, or -inf if there is no path yet.
    pub scores: Vec<f32>,
    pub lengths: Vec<i64>,
}

impl Search {
    /// The templates lie end to end.
    pub fn new(templates: Matrix, lengths: &[usize], step_costs: [f32; ADVANCES], toll: f32) -> Result<Self, Error> {
        let states = templates.rows;
        check_lengths(lengths, states)?;
        templates.check_finite()?;
        check_step_costs(step_costs)?;
        if !toll.is_finite() {
            return Err(Error::Toll(toll));
        }
        let (mut costs, mut entries) = (step_costs.map(|cost| vec![cost; states]), vec![f32::NEG_INFINITY; states]);
        for chain in chains(lengths).filter(|chain| !chain.is_empty()) {
            entries[chain.start] = 0.0;
        }
        bar_moves_between_chains(lengths, &mut costs);
        let paths = Paths { totals: vec![f32::NEG_INFINITY; MARGIN + states], lengths: vec![0.0; MARGIN + states] };
        let (templates, width, lengths) = (templates.values.to_vec(), templates.width, lengths.to_vec());
        Ok(Self { templates, width, lengths, toll, costs, entries, next: paths.clone(), paths })
    }

    pub fn templates(&self) -> usize {
        self.lengths.len()
    }

    /// Takes the next frames. The result does not depend on how a stream is divided among calls.
    pub fn push(&mut self, level: Level, frames: Matrix) -> Result<Matches, Error> {
        frames.check_width(Matrix::new("templates", &self.templates, self.entries.len(), self.width))?;
        frames.check_finite()?;
        Ok(level.run(Push { search: self, frames }))
    }

    /// For each template, the path with the best total in any of its states, at the last frame.
    pub fn under_way(&self) -> Matches {
        let (totals, lengths) = (&self.paths.totals[MARGIN..], &self.paths.lengths[MARGIN..]);
        let best = chains(&self.lengths).map(|chain| chain.max_by(|&a, &b| totals[a].total_cmp(&totals[b])));
        let (scores, lengths) = best
            .map(|state| state.map_or((f32::NEG_INFINITY, 0.0), |s| (totals[s], lengths[s])))
            .map(|(total, length)| (total / length + self.toll, length as i64))
            .unzip();
        Matches { scores, lengths }
    }

    #[inline(always)]
    fn step(&mut self, gains: &[f32], matches: &mut Matches) {
        let states = gains.len();
        let totals: [_; ADVANCES] = std::array::from_fn(|advance| &self.paths.totals[MARGIN - advance..][..states]);
        let lengths: [_; ADVANCES] = std::array::from_fn(|advance| &self.paths.lengths[MARGIN - advance..][..states]);
        let costs: [_; ADVANCES] = std::array::from_fn(|advance| &self.costs[advance][..states]);
        let next_totals = &mut self.next.totals[MARGIN..][..states];
        let next_lengths = &mut self.next.lengths[MARGIN..][..states];
        let entries = &self.entries[..states];
        for state in 0..states {
            let (mut best, mut length) = (entries[state], 0.0);
            for advance in 0..ADVANCES {
                let (total, own) = (totals[advance][state] - costs[advance][state], lengths[advance][state]);
                length = if total > best { own } else { length };
                best = if total > best { total } else { best };
            }
            next_totals[state] = best + gains[state] - self.toll;
            next_lengths[state] = length + 1.0;
        }
        for chain in chains(&self.lengths) {
            let (total, length) = chain.last().map_or((f32::NEG_INFINITY, 1.0), |s| (next_totals[s], next_lengths[s]));
            matches.scores.push(total / length + self.toll);
            matches.lengths.push(length as i64);
        }
        std::mem::swap(&mut self.paths, &mut self.next);
    }
}

struct Push<'a> {
    search: &'a mut Search,
    frames: Matrix<'a>,
}

impl WithSimd for Push<'_> {
    type Output = Matches;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Matches {
        let Self { search, frames } = self;
        let (states, width, size) = (search.entries.len(), search.width, frames.rows * search.lengths.len());
        let mut matches = Matches { scores: Vec::with_capacity(size), lengths: Vec::with_capacity(size) };
        let mut gains = vec![0.0; TILE * states];
        for tile in frames.chunks(TILE) {
            let rows = tile.reader().take::<TILE>().map(S::as_simd_f32s);
            for state in 0..states {
                let (vectors, rest) = S::as_simd_f32s(&search.templates[state * width..][..width]);
                let mut sums = [simd.splat_f32s(0.0); TILE];
                for (index, &vector) in vectors.iter().enumerate() {
                    for row in 0..TILE {
                        sums[row] = simd.mul_add_e_f32s(rows[row].0[index], vector, sums[row]);
                    }
                }
                for row in 0..TILE * usize::from(!rest.is_empty()) {
                    sums[row] = simd.mul_add_e_f32s(lanes::load(simd, rows[row].1), lanes::load(simd, rest), sums[row]);
                }
                for (row, total) in lanes::four_totals(simd, sums).into_iter().enumerate() {
                    gains[row * states + state] = total;
                }
            }
            for row in 0..tile.rows {
                search.step(&gains[row * states..][..states], &mut matches);
            }
        }
        matches
    }
}
