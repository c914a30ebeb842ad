//! The hot loops of avedge. Each is written once over [`pulp::Simd`] and runs at the [`Level`] that it is given.
//!
//! Everything below a `with_simd` is `#[inline(always)]`, closures too: code that is not inlined into it is
//! compiled without the level's instructions.

mod bytes;
mod chi2;
mod directions;
mod dtw;
mod error;
mod euclid;
mod flow;
mod lanes;
mod level;
mod matrix;
mod nearest;
mod network;
mod product;
mod quantised;
mod reduce;
mod screen;
mod search;
mod svm;
mod viterbi;

pub use chi2::{chi2_distance, chi2_kernel};
pub use directions::{BINS, Votes, direction_histograms};
pub use dtw::align;
pub use error::Error;
pub use flow::backward_flow;
pub use level::Level;
pub use matrix::Matrix;
pub use nearest::nearest_codeword;
pub use network::{Network, decode};
pub use search::{Matches, Search};
pub use svm::{Svms, fit_svms};
pub use viterbi::{ADVANCES, best_path};
