//! `avedge._core`: the kernels on C-contiguous arrays, without the GIL. `avedge.kernels` converts the rest.

use avedge_core::{ADVANCES, BINS, Error, Level, Matrix, Network, Svms, Votes};
use numpy::ndarray::Array2;
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArray3, PyArray4, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyReadonlyArray3, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

type Rows<'py> = PyReadonlyArray2<'py, f32>;
type Matches<'py> = (Bound<'py, PyArray2<f32>>, Bound<'py, PyArray2<i64>>);
type Machines<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<f64>>);

fn matrix<'a>(name: &'static str, array: &'a Rows<'_>) -> PyResult<Matrix<'a>> {
    // `as_slice` alone would take Fortran order too.
    match array.as_slice() {
        Ok(values) if array.is_c_contiguous() => Ok(Matrix::new(name, values, array.shape()[0], array.shape()[1])),
        _ => Err(PyTypeError::new_err(format!("{name} must be aligned and C-contiguous"))),
    }
}

fn counts(name: &str, array: &PyReadonlyArray1<'_, i64>) -> PyResult<Vec<usize>> {
    let counts: Result<_, _> = array.as_slice()?.iter().map(|&count| usize::try_from(count)).collect();
    counts.map_err(|_| PyValueError::new_err(format!("{name} must not be negative")))
}

fn without_gil<T: Send>(py: Python<'_>, kernel: impl FnOnce(Level) -> Result<T, Error> + Send) -> PyResult<T> {
    py.detach(|| kernel(Level::best())).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn pairwise<'py>(
    x: Rows<'py>,
    y: Rows<'py>,
    kernel: impl FnOnce(Level, Matrix, Matrix) -> Result<Vec<f32>, Error> + Send,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let py = x.py();
    let (x, y) = (matrix("X", &x)?, matrix("Y", &y)?);
    let values = without_gil(py, |level| kernel(level, x, y))?;
    Ok(Array2::from_shape_vec((x.rows(), y.rows()), values).expect("one value a pair").into_pyarray(py))
}

#[pyfunction]
fn nearest_codeword<'py>(
    py: Python<'py>,
    descriptors: Rows<'py>,
    codebook: Rows<'py>,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (descriptors, codebook) = (matrix("descriptors", &descriptors)?, matrix("codebook", &codebook)?);
    Ok(without_gil(py, |level| avedge_core::nearest_codeword(level, descriptors, codebook))?.into_pyarray(py))
}

#[pyfunction]
fn chi2_distance<'py>(x: Rows<'py>, y: Rows<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
    pairwise(x, y, avedge_core::chi2_distance)
}

#[pyfunction]
fn chi2_kernel<'py>(x: Rows<'py>, y: Rows<'py>, gamma: f32) -> PyResult<Bound<'py, PyArray2<f32>>> {
    pairwise(x, y, |level, x, y| avedge_core::chi2_kernel(level, x, y, gamma))
}

#[pyfunction]
fn align<'py>(
    py: Python<'py>,
    track: Rows<'py>,
    templates: Rows<'py>,
    lengths: PyReadonlyArray1<'py, i64>,
    step_costs: [f32; ADVANCES],
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    let (track, templates) = (matrix("track", &track)?, matrix("templates", &templates)?);
    let lengths = counts("lengths", &lengths)?;
    Ok(without_gil(py, |level| avedge_core::align(level, track, templates, &lengths, step_costs))?.into_pyarray(py))
}

#[pyfunction]
fn best_path<'py>(gains: Rows<'py>, step_costs: [f32; ADVANCES]) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (py, gains) = (gains.py(), matrix("gains", &gains)?);
    Ok(without_gil(py, |_| avedge_core::best_path(gains, step_costs))?.into_pyarray(py))
}

#[pyclass(module = "avedge._core")]
struct Search(avedge_core::Search);

#[pymethods]
impl Search {
    #[new]
    fn new(
        templates: Rows<'_>,
        lengths: PyReadonlyArray1<'_, i64>,
        step_costs: [f32; ADVANCES],
        toll: f32,
    ) -> PyResult<Self> {
        let (py, templates, lengths) = (templates.py(), matrix("templates", &templates)?, counts("lengths", &lengths)?);
        without_gil(py, |_| avedge_core::Search::new(templates, &lengths, step_costs, toll)).map(Self)
    }

    fn push<'py>(&mut self, frames: Rows<'py>) -> PyResult<Matches<'py>> {
        let (py, frames) = (frames.py(), matrix("frames", &frames)?);
        let shape = [frames.rows(), self.0.templates()];
        let found = without_gil(py, |level| self.0.push(level, frames))?;
        Ok((found.scores.into_pyarray(py).reshape(shape)?, found.lengths.into_pyarray(py).reshape(shape)?))
    }

    fn under_way<'py>(&self, py: Python<'py>) -> (Bound<'py, PyArray1<f32>>, Bound<'py, PyArray1<i64>>) {
        let found = self.0.under_way();
        (found.scores.into_pyarray(py), found.lengths.into_pyarray(py))
    }
}

#[pyfunction]
fn decode<'py>(
    gains: Rows<'py>,
    lengths: PyReadonlyArray1<'py, i64>,
    columns: PyReadonlyArray1<'py, i64>,
    state_costs: Rows<'py>,
    link_costs: Rows<'py>,
) -> PyResult<(Bound<'py, PyArray1<i64>>, f32)> {
    let (py, gains) = (gains.py(), matrix("gains", &gains)?);
    let network = Network {
        lengths: &counts("lengths", &lengths)?,
        columns: &counts("columns", &columns)?,
        state_costs: matrix("state_costs", &state_costs)?,
        link_costs: matrix("link_costs", &link_costs)?,
    };
    let (path, total) = without_gil(py, |_| avedge_core::decode(gains, network))?;
    Ok((path.into_pyarray(py), total))
}

#[pyfunction]
fn fit_svms<'py>(
    gram: PyReadonlyArray2<'py, f64>,
    classes: PyReadonlyArray1<'py, i64>,
    start: PyReadonlyArray2<'py, f64>,
    c: f64,
    tolerance: f64,
) -> PyResult<Machines<'py>> {
    let (py, shape) = (gram.py(), start.as_array().dim());
    let svms = Svms { gram: gram.as_slice()?, classes: classes.as_slice()?, c, tolerance };
    let mut coefficients: Vec<f64> = start.as_array().iter().copied().collect();
    let intercepts = without_gil(py, |level| avedge_core::fit_svms(level, svms, shape.0, &mut coefficients))?;
    let coefficients = Array2::from_shape_vec(shape, coefficients).expect("the shape of start");
    Ok((coefficients.into_pyarray(py), intercepts.into_pyarray(py)))
}

#[pyfunction]
fn backward_flow<'py>(pictures: PyReadonlyArray3<'py, u8>) -> PyResult<Bound<'py, PyArray4<f32>>> {
    let (py, (count, side, width)) = (pictures.py(), pictures.as_array().dim());
    if side != width || !pictures.is_c_contiguous() {
        return Err(PyValueError::new_err("pictures must be square and C-contiguous"));
    }
    let pixels = pictures.as_slice()?;
    let flows = without_gil(py, |level| avedge_core::backward_flow(level, pixels, side))?;
    flows.into_pyarray(py).reshape([count.saturating_sub(1), side, side, 2])
}

#[pyfunction]
fn direction_histograms<'py>(
    picture: Rows<'py>,
    cells: usize,
    weights: Option<Rows<'py>>,
) -> PyResult<Bound<'py, PyArray3<f32>>> {
    let (py, picture) = (picture.py(), matrix("picture", &picture)?);
    let votes = match &weights {
        Some(weights) => Votes::Weighted(matrix("weights", weights)?.values()),
        None => Votes::Edges,
    };
    let run = |level| avedge_core::direction_histograms(level, picture.values(), picture.rows(), cells, votes);
    without_gil(py, run)?.into_pyarray(py).reshape([cells, cells, BINS])
}

#[pyfunction]
fn simd_level() -> &'static str {
    Level::best().name()
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        Search, align, backward_flow, best_path, chi2_distance, chi2_kernel, decode, direction_histograms, fit_svms,
        nearest_codeword, simd_level,
    };
}
