//! The left-to-right Viterbi recursion, over many chains of states at once.
//!
//! It knows nothing of where gains come from. The chains lie end to end in one row, and a move from one chain into
//! the next costs infinity, so that a step is one loop that the compiler vectorises however short the chains are.

use crate::{Error, Matrix};

/// A step advances by 0 to `ADVANCES - 1` states.
pub const ADVANCES: usize = 4;
/// Unreachable states before the first, so that the loop needs no edge case.
pub(crate) const MARGIN: usize = ADVANCES - 1;

pub(crate) struct Viterbi<'a> {
    lengths: &'a [usize],
    /// `costs[advance][state]` is paid on entering `state` from `state - advance`.
    costs: [Vec<f32>; ADVANCES],
    /// The best total of a path that is now in each state, after the margin.
    totals: Vec<f32>,
    next: Vec<f32>,
    started: bool,
}

impl<'a> Viterbi<'a> {
    #[inline(always)]
    pub fn new(lengths: &'a [usize], step_costs: [f32; ADVANCES]) -> Self {
        let states = lengths.iter().sum();
        Self::with_costs(lengths, step_costs.map(|cost| vec![cost; states]))
    }

    #[inline(always)]
    pub fn with_costs(lengths: &'a [usize], mut costs: [Vec<f32>; ADVANCES]) -> Self {
        let states = costs[0].len();
        bar_moves_between_chains(lengths, &mut costs);
        let totals = vec![f32::NEG_INFINITY; MARGIN + states];
        Self { lengths, costs, next: totals.clone(), totals, started: false }
    }

    /// Takes one step in time, given what each state gains at it. Paths start in their chain's first state.
    #[inline(always)]
    pub fn step(&mut self, gains: &[f32]) {
        if !self.started {
            self.started = true;
            for chain in chains(self.lengths).filter(|chain| !chain.is_empty()) {
                self.totals[MARGIN + chain.start] = gains[chain.start];
            }
            return;
        }
        let states = gains.len();
        let next = &mut self.next[MARGIN..][..states];
        let totals: [_; ADVANCES] = std::array::from_fn(|advance| &self.totals[MARGIN - advance..][..states]);
        let costs: [_; ADVANCES] = std::array::from_fn(|advance| &self.costs[advance][..states]);
        for state in 0..states {
            let mut best = totals[0][state] - costs[0][state];
            for advance in 1..ADVANCES {
                let total = totals[advance][state] - costs[advance][state];
                best = if total > best { total } else { best };
            }
            next[state] = best + gains[state];
        }
        std::mem::swap(&mut self.totals, &mut self.next);
    }

    pub fn totals(&self) -> &[f32] {
        &self.totals[MARGIN..]
    }

    /// For paths that come into a chain from outside.
    pub fn totals_mut(&mut self) -> &mut [f32] {
        &mut self.totals[MARGIN..]
    }

    /// The state of its own chain from which `state` is best reached, and at what total, given the earlier totals.
    pub fn origin(&self, state: usize, earlier: &[f32]) -> (usize, f32) {
        (0..ADVANCES.min(state + 1))
            .map(|advance| (state - advance, earlier[state - advance] - self.costs[advance][state]))
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap_or((state, f32::NEG_INFINITY))
    }

    /// For each chain, the best total of a path that is now in its last state, or -inf if there is none.
    pub fn finals(&self) -> impl Iterator<Item = f32> {
        chains(self.lengths).map(|chain| chain.last().map_or(f32::NEG_INFINITY, |last| self.totals[MARGIN + last]))
    }
}

/// The state at each step of the best path through one chain, given `gains[step][state]`; empty if there is no path.
pub fn best_path(gains: Matrix, step_costs: [f32; ADVANCES]) -> Result<Vec<i64>, Error> {
    gains.check_finite()?;
    check_step_costs(step_costs)?;
    let lengths = [gains.width];
    let mut viterbi = Viterbi::new(&lengths, step_costs);
    let mut history = Vec::with_capacity(gains.rows * gains.width);
    for step in 0..gains.rows {
        viterbi.step(gains.row(step));
        history.extend_from_slice(viterbi.totals());
    }
    if !viterbi.finals().all(f32::is_finite) {
        return Ok(Vec::new());
    }
    let mut state = gains.width - 1;
    let mut path = vec![state as i64; gains.rows];
    for (place, totals) in path.iter_mut().zip(history.chunks(gains.width)).rev().skip(1) {
        state = viterbi.origin(state, totals).0;
        *place = state as i64;
    }
    Ok(path)
}

pub(crate) fn check_step_costs(step_costs: [f32; ADVANCES]) -> Result<(), Error> {
    match step_costs.into_iter().find(|&cost| cost.is_nan() || cost == f32::NEG_INFINITY) {
        Some(cost) => Err(Error::StepCost(cost)),
        None => Ok(()),
    }
}

pub(crate) fn check_lengths(lengths: &[usize], rows: usize) -> Result<(), Error> {
    let sum = lengths.iter().fold(0, |sum: usize, &length| sum.saturating_add(length));
    if sum == rows { Ok(()) } else { Err(Error::Lengths { sum, rows }) }
}

#[inline(always)]
pub(crate) fn bar_moves_between_chains(lengths: &[usize], costs: &mut [Vec<f32>; ADVANCES]) {
    for chain in chains(lengths) {
        for (advance, costs) in costs.iter_mut().enumerate() {
            costs[chain.clone()][..advance.min(chain.len())].fill(f32::INFINITY);
        }
    }
}

/// The states of each chain.
pub(crate) fn chains(lengths: &[usize]) -> impl Iterator<Item = std::ops::Range<usize>> {
    lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end - length..*end)
    })
}
