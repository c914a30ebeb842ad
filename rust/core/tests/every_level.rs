//! Each kernel at each SIMD level of this processor, against float64, on sizes around every tile's edge.

use avedge_core::{
    Error, Level, Matrix, Search, Svms, Votes, align, backward_flow, chi2_distance, direction_histograms, fit_svms,
    nearest_codeword,
};

const WIDTHS: [usize; 10] = [0, 1, 3, 4, 8, 15, 16, 17, 39, 100];
const ROWS: [usize; 13] = [0, 1, 2, 3, 4, 5, 7, 9, 16, 17, 31, 33, 70];

/// A linear congruential generator: the same cases everywhere, with no dependency.
struct Random(u64);

impl Random {
    fn unit(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 40) as f32 / (1 << 24) as f32
    }

    fn table(&mut self, rows: usize, width: usize, shape: impl Fn(f32) -> f32) -> Table {
        Table { values: (0..rows * width).map(|_| shape(self.unit())).collect(), rows, width }
    }
}

#[derive(Clone)]
struct Table {
    values: Vec<f32>,
    rows: usize,
    width: usize,
}

impl Table {
    fn named(&self, name: &'static str) -> Matrix<'_> {
        Matrix::new(name, &self.values, self.rows, self.width)
    }

    /// `[i][j]` is the float64 sum of `term` over row `i` of this table and row `j` of the other.
    fn pairwise(&self, other: &Table, term: fn(f64, f64) -> f64) -> Vec<Vec<f64>> {
        let sum = |i, j| {
            let pairs = self.named("").row(i).iter().zip(other.named("").row(j));
            pairs.map(|(&x, &y)| term(x.into(), y.into())).sum()
        };
        (0..self.rows).map(|i| (0..other.rows).map(|j| sum(i, j)).collect()).collect()
    }
}

fn for_each_case(mut check: impl FnMut(Level, &mut Random, usize, usize, &str)) {
    for level in Level::available() {
        let mut random = Random(1);
        for rows in ROWS {
            for width in WIDTHS {
                check(level, &mut random, rows, width, &format!("{}, {rows} rows of {width}", level.name()));
            }
        }
    }
}

fn first_minimum(values: &[f64]) -> usize {
    (0..values.len()).min_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap()
}

#[test]
fn the_best_level_is_among_those_tested() {
    let names: Vec<_> = Level::available().into_iter().map(Level::name).collect();
    assert_eq!(names.last(), Some(&Level::best().name()));
    if cfg!(target_arch = "aarch64") {
        assert_eq!(names[..2], ["scalar", "neon"]);
    }
}

#[test]
fn nearest_is_float64s_even_far_from_the_origin() {
    for_each_case(|level, random, rows, width, case| {
        for (codewords, offset) in [(1, 0.0), (7, -0.5), (37, 0.0), (37, 20.0), (48, 1000.0)] {
            let descriptors = random.table(rows, width, |unit| unit + offset);
            let codebook = random.table(codewords, width, |unit| unit + offset);
            let found = nearest_codeword(level, descriptors.named("a"), codebook.named("b")).unwrap();
            assert_eq!(found.len(), rows, "{case}");
            for (code, distances) in found.into_iter().zip(descriptors.pairwise(&codebook, |x, y| (x - y).powi(2))) {
                assert!(distances[code as usize] <= distances[first_minimum(&distances)] * (1.0 + 1e-5), "{case}");
            }
        }
    });
}

#[test]
fn of_equal_codewords_the_first_wins_in_whichever_lane_it_lies() {
    for_each_case(|level, random, rows, width, case| {
        let descriptors = random.table(rows, width, |unit| unit);
        let distinct = random.table(7, width, |unit| unit);
        let repeated = Table { values: distinct.values.repeat(5), rows: 35, width };
        let search = |codebook: &Table| nearest_codeword(level, descriptors.named("a"), codebook.named("b")).unwrap();
        assert_eq!(search(&repeated), search(&distinct), "{case}");
    });
}

#[test]
fn the_screen_keeps_the_codeword_that_a_lone_row_gets() {
    let shapes: [fn(f32) -> f32; 4] =
        [|unit| unit, |unit| (unit - 0.5).signum(), |unit| (4.0 * unit - 2.0).powi(7), |unit| 1e-18 * unit];
    for level in Level::available() {
        for (width, shape) in [2, 21, 66].into_iter().flat_map(|width| shapes.map(|shape| (width, shape))) {
            let mut random = Random(2);
            let [descriptors, codebook] = [100, 150].map(|rows| random.table(rows, width, shape));
            let search = |values| {
                let rows = Matrix::new("a", values, <[f32]>::len(values) / width, width);
                nearest_codeword(level, rows, codebook.named("b")).unwrap()
            };
            let alone: Vec<_> = descriptors.values.chunks(width).flat_map(search).collect();
            assert_eq!(search(&descriptors.values), alone, "{}, width {width}", level.name());
        }
    }
}

#[test]
fn flow_finds_a_known_shift() {
    let wavy = |x: f32, y: f32| (128.0 + 60.0 * (0.5 * x + 0.1 * y).sin() + 60.0 * (0.45 * y - 0.2 * x).cos()) as u8;
    let pixel = |at: usize| {
        let (picture, y, x) = ((at / 1024) as f32, (at / 32 % 32) as f32, (at % 32) as f32);
        wavy(x - 1.25 * picture, y + 0.5 * picture)
    };
    for level in Level::available() {
        let flows = backward_flow(level, &(0..3 * 1024).map(pixel).collect::<Vec<_>>(), 32).unwrap();
        let shifts = flows.as_chunks::<2>().0;
        let right = shifts.iter().filter(|[x, y]| (x + 1.25).hypot(y - 0.5) < 0.2).count();
        assert!(shifts.len() == 2048 && right > 1600, "{}: {right}", level.name());
    }
}

#[test]
fn a_ramp_votes_for_its_own_direction() {
    for (level, eighth) in Level::available().into_iter().flat_map(|level| (0..8).map(move |eighth| (level, eighth))) {
        let (down, right) = ((eighth as f32 + 0.25) * std::f32::consts::FRAC_PI_4).sin_cos();
        let picture: Vec<_> = (0..36 * 36).map(|at| right * (at % 36) as f32 + down * (at / 36) as f32).collect();
        let cells = direction_histograms(level, &picture, 36, 18, Votes::Weighted(&[0.5; 36 * 36])).unwrap();
        for (bin, votes) in cells[(5 * 18 + 9) * 8..][..8].iter().enumerate() {
            let expected = [3.0, 1.0].get((bin + 8 - eighth) % 8).unwrap_or(&0.0);
            assert!((votes - expected).abs() < 1e-3, "{}, {eighth}: {votes} in bin {bin}", level.name());
        }
    }
}

#[test]
fn chi2_is_float64s() {
    for_each_case(|level, random, rows, width, case| {
        for (empty_share, scale) in [(0.0, 1.0), (0.8, 1e-20), (0.5, 1e25), (1.0, 1.0)] {
            let [x, y] = [3, rows].map(|rows| random.table(rows, width, |unit| (unit - empty_share).max(0.0) * scale));
            let expected = x.pairwise(&y, |x, y| if x + y > 0.0 { (x - y).powi(2) / (x + y) } else { 0.0 }).concat();
            let found = chi2_distance(level, x.named("a"), y.named("b")).unwrap();
            assert_eq!(found.len(), expected.len(), "{case}");
            for (found, expected) in found.into_iter().zip(expected) {
                assert!((f64::from(found) - expected).abs() <= 1e-5 * expected, "{case}: {found} for {expected}");
            }
        }
    });
}

/// The best mean gain through the columns `states` of `gains`.
fn best_path(gains: &[Vec<f64>], states: std::ops::Range<usize>, costs: [f32; 4]) -> f64 {
    let mut totals = vec![f64::NEG_INFINITY; states.len()];
    for (step, row) in gains.iter().enumerate() {
        let arrive = |state: usize| match (step, state) {
            (0, 0) => 0.0,
            _ => (0..=state.min(3)).map(|by| totals[state - by] - f64::from(costs[by])).fold(-f64::INFINITY, f64::max),
        };
        totals = (0..states.len()).map(|state| arrive(state) + row[states.start + state]).collect();
    }
    totals.last().map_or(f64::NEG_INFINITY, |total| total / gains.len() as f64)
}

#[test]
fn align_is_float64s() {
    let lengths = [1, 2, 0, 3, 13, 140, 5, 40, 90, 31, 4];
    for_each_case(|level, random, rows, width, case| {
        let track = random.table(rows, width, |unit| unit - 0.5);
        let templates = random.table(lengths.iter().sum(), width, |unit| unit - 0.5);
        let gains = track.pairwise(&templates, |x, y| x * y);
        for costs in [[0.3, 0.0, 0.1, 0.7], [f32::INFINITY, -0.1, 0.2, f32::INFINITY]] {
            let found = align(level, track.named("a"), templates.named("b"), &lengths, costs).unwrap();
            assert_eq!(found.len(), lengths.len(), "{case}");
            let mut first = 0;
            for (found, length) in found.into_iter().map(f64::from).zip(lengths) {
                let expected = best_path(&gains, first..first + length, costs);
                assert!(found == expected || (found - expected).abs() < 1e-5, "{case}: {found} for {expected}");
                first += length;
            }
        }
    });
}

#[test]
fn search_is_the_best_alignment_of_any_span() {
    let (lengths, costs, toll) = ([1, 2, 0, 3, 13, 5], [0.3, 0.0, 0.1, 0.7], 0.2);
    for_each_case(|level, random, rows, width, case| {
        let frames = random.table(rows, width, |unit| unit - 0.5);
        let templates = random.table(lengths.iter().sum(), width, |unit| unit - 0.5);
        let gains = frames.pairwise(&templates, |x, y| x * y);
        let mut search = Search::new(templates.named("b"), &lengths, costs, toll).unwrap();
        let found = search.push(level, frames.named("a")).unwrap();
        for (index, (score, length)) in found.scores.into_iter().zip(found.lengths).enumerate() {
            let (end, template) = (index / lengths.len() + 1, index % lengths.len());
            let first: usize = lengths[..template].iter().sum();
            let total = |start: usize| {
                let mean = best_path(&gains[start..end], first..first + lengths[template], costs);
                (mean - f64::from(toll)) * (end - start) as f64
            };
            let expected = (0..end).map(total).fold(f64::NEG_INFINITY, f64::max);
            let found = f64::from(score - toll) * length as f64;
            assert!(found == expected || (found - expected).abs() < 1e-4, "{case}: {found} for {expected}");
        }
    });
}

#[test]
fn a_value_that_is_not_finite_is_found_wherever_it_lies() {
    for_each_case(|level, random, rows, width, case| {
        if rows * width == 0 {
            return;
        }
        let good = random.table(19, width, |unit| unit.round());
        for value in [f32::NAN, -f32::NAN, f32::INFINITY] {
            let mut bad = random.table(rows, width, |unit| unit);
            let index = (random.unit() * bad.values.len() as f32) as usize;
            bad.values[index] = value;
            let error = Some(Error::NotFinite { name: "bad", row: index / width });
            for (a, b) in [(bad.named("bad"), good.named("good")), (good.named("good"), bad.named("bad"))] {
                assert_eq!(nearest_codeword(level, a, b).err(), error, "{case}");
                assert_eq!(chi2_distance(level, a, b).err(), error, "{case}");
                assert_eq!(align(level, a, b, &[b.rows()], [0.0; 4]).err(), error, "{case}");
            }
        }
    });
}

#[test]
fn svms_are_optimal_and_the_same_at_every_level() {
    for rows in ROWS.into_iter().skip(1) {
        let points = Random(1).table(rows, 4, |value| value);
        let gram: Vec<f64> =
            points.pairwise(&points, |x, y| (x - y).powi(2)).concat().iter().map(|d| (-d).exp()).collect();
        let classes: Vec<i64> = (0..rows as i64).map(|row| row % 3).collect();
        let c = 10.0;
        let fit = |level| {
            let mut coefficients = vec![0.0; 3 * rows];
            let svms = Svms { gram: &gram, classes: &classes, c, tolerance: 1e-6 };
            (fit_svms(level, svms, 3, &mut coefficients).unwrap(), coefficients)
        };
        let (intercepts, coefficients) = fit(Level::best());
        for level in Level::available() {
            assert_eq!(fit(level), (intercepts.clone(), coefficients.clone()), "{}, {rows} rows", level.name());
        }
        for (class, beta) in coefficients.chunks(rows).enumerate() {
            assert!(beta.iter().sum::<f64>().abs() < 1e-9);
            for (row, kernel) in gram.chunks(rows).enumerate() {
                let label = if classes[row] == class as i64 { 1.0 } else { -1.0 };
                let margin = label * (intercepts[class] + kernel.iter().zip(beta).map(|(k, b)| k * b).sum::<f64>());
                assert!(beta[row] == 0.0 || margin < 1.0 + 1e-5, "{rows} rows: a needless support vector");
                assert!(beta[row].abs() == c || margin > 1.0 - 1e-5, "{rows} rows: a row inside the margin");
            }
        }
    }
}
