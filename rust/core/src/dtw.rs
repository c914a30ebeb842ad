//! Alignment of one track with many templates: dot products fed to the Viterbi recursion, a block at a time.

use pulp::{Simd, WithSimd};

use crate::product::Panel;
use crate::viterbi::{ADVANCES, Viterbi, check_lengths, check_step_costs};
use crate::{Error, Level, Matrix, lanes};

/// Templates are taken together until they have this many steps: enough to fill vectors, few enough to stay in cache.
const BATCH_STEPS: usize = 128;

/// For each template, the best mean gain of a path from its first step to its last, or -inf if there is no path.
///
/// Each step of `track` is matched to one template step and gains their dot product. Between two steps the path
/// advances by 0 to 3 template steps and pays `step_costs[advance]`. The templates lie end to end in `templates`.
pub fn align(
    level: Level,
    track: Matrix,
    templates: Matrix,
    lengths: &[usize],
    step_costs: [f32; ADVANCES],
) -> Result<Vec<f32>, Error> {
    track.check_width(templates)?;
    check_lengths(lengths, templates.rows)?;
    check_step_costs(step_costs)?;
    let scores = level.run(Alignment { track, templates, lengths, step_costs });
    // Bad values show in the products, which saves a pass over the templates, unless there were no products.
    if scores.is_none() || track.rows == 0 || templates.rows == 0 {
        track.check_finite()?;
        templates.check_finite()?;
    }
    scores.ok_or(Error::Overflow)
}

struct Alignment<'a> {
    track: Matrix<'a>,
    templates: Matrix<'a>,
    lengths: &'a [usize],
    step_costs: [f32; ADVANCES],
}

impl WithSimd for Alignment<'_> {
    /// `None` if a product is not finite.
    type Output = Option<Vec<f32>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { track, templates, mut lengths, step_costs } = self;
        let (mut wide, mut narrow) = (Vec::new(), None);
        for steps in track.chunks(Panel::<S, 2>::ROWS) {
            if steps.rows > Panel::<S, 1>::ROWS {
                wide.push(Panel::<S, 2>::new(simd, steps));
            } else {
                narrow = Some(Panel::<S, 1>::new(simd, steps));
            }
        }

        let mut scores = Vec::with_capacity(lengths.len());
        let mut scratch = Scratch { by_state: Vec::new(), by_step: Vec::new() };
        let mut first = 0;
        while !lengths.is_empty() {
            let batch_lengths = take_batch(&mut lengths);
            let batch = templates.slice(first..first + batch_lengths.iter().sum::<usize>());
            first += batch.rows;
            let mut viterbi = Viterbi::new(batch_lengths, step_costs);
            for panel in &wide {
                scratch.feed(simd, panel, batch, &mut viterbi)?;
            }
            if let Some(panel) = &narrow {
                scratch.feed(simd, panel, batch, &mut viterbi)?;
            }
            scores.extend(viterbi.finals().map(|total| total / track.rows as f32));
        }
        Some(scores)
    }
}

/// The gains of one panel of track steps with one batch of templates.
struct Scratch<S: Simd> {
    /// As the product gives them: a lane for each track step.
    by_state: Vec<[lanes::Square<S>; 2]>,
    /// As the recursion takes them: a row for each track step.
    by_step: Vec<S::f32s>,
}

impl<S: Simd> Scratch<S> {
    /// Takes `viterbi` through the panel's steps. `None` if a gain is not finite.
    #[inline(always)]
    fn feed<const V: usize>(
        &mut self,
        simd: S,
        panel: &Panel<S, V>,
        batch: Matrix,
        viterbi: &mut Viterbi,
    ) -> Option<()> {
        let zero = simd.splat_f32s(0.0);
        let squares = batch.rows.div_ceil(S::F32_LANES);
        self.by_state.resize(squares, [lanes::zero_square(simd); 2]);
        self.by_step.resize(squares * Panel::<S, 2>::ROWS, zero);
        let (by_state, by_step) = (&mut self.by_state[..], &mut self.by_step[..]);

        let mut zero_if_finite = [zero; V];
        panel.multiply(
            simd,
            batch,
            #[inline(always)]
            |state, products| {
                for v in 0..V {
                    by_state[state / S::F32_LANES][v][state % S::F32_LANES] = products[v];
                    zero_if_finite[v] = simd.mul_add_e_f32s(products[v], zero, zero_if_finite[v]);
                }
            },
        );
        for (column, pair) in by_state.iter().enumerate() {
            for v in 0..V {
                let square = lanes::transpose(simd, pair[v]);
                for lane in 0..S::F32_LANES {
                    by_step[(v * S::F32_LANES + lane) * squares + column] = square[lane];
                }
            }
        }
        for step in 0..panel.rows {
            viterbi.step(&lanes::values::<S>(&by_step[step * squares..])[..batch.rows]);
        }
        lanes::values::<S>(&zero_if_finite).iter().all(|&value| value == 0.0).then_some(())
    }
}

fn take_batch<'a>(lengths: &mut &'a [usize]) -> &'a [usize] {
    let (mut count, mut steps) = (0, 0);
    while count < lengths.len() && steps < BATCH_STEPS {
        steps += lengths[count];
        count += 1;
    }
    let batch;
    (batch, *lengths) = lengths.split_at(count);
    batch
}
