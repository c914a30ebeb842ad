//! What a kernel refuses. Arguments are named as the Python functions name them.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    Widths { names: [&'static str; 2], widths: [usize; 2] },
    NotFinite { name: &'static str, row: usize },
    Negative { name: &'static str, row: usize },
    EmptyCodebook,
    Gamma(f32),
    Lengths { sum: usize, rows: usize },
    StepCost(f32),
    Toll(f32),
    Overflow,
    Svm(&'static str),
    Network(&'static str),
    Picture(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Widths { names: [a, b], widths: [m, n] } => {
                write!(f, "{a} and {b} must have the same number of columns, not {m} and {n}")
            }
            Self::NotFinite { name, row } => {
                write!(f, "row {row} of {name} holds NaN, infinity or a value too large for float32 arithmetic")
            }
            Self::Negative { name, row } => {
                write!(f, "row {row} of {name} holds a negative value, which a histogram cannot")
            }
            Self::EmptyCodebook => write!(f, "codebook has no rows, so no codeword is nearest"),
            Self::Gamma(gamma) => write!(f, "gamma must be positive and finite, not {gamma}"),
            Self::Lengths { sum, rows } => write!(f, "lengths add up to {sum}, but templates has {rows} rows"),
            Self::StepCost(cost) => write!(f, "step_costs must be finite, or +inf to forbid an advance, not {cost}"),
            Self::Toll(toll) => write!(f, "toll must be finite, not {toll}"),
            Self::Svm(problem) | Self::Network(problem) | Self::Picture(problem) => write!(f, "{problem}"),
            Self::Overflow => write!(f, "the products of track and templates are too large for float32"),
        }
    }
}

impl std::error::Error for Error {}
