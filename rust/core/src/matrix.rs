//! A borrowed matrix, and the checks that kernels share.

use std::ops::Range;

use crate::Error;

/// A row-major view of float32 values, with the name by which errors call it.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(crate) name: &'static str,
    pub(crate) values: &'a [f32],
    pub(crate) rows: usize,
    pub(crate) width: usize,
    /// Where a slice starts in the whole.
    pub(crate) first_row: usize,
}

impl<'a> Matrix<'a> {
    /// # Panics
    /// If there are not `rows * width` values.
    pub fn new(name: &'static str, values: &'a [f32], rows: usize, width: usize) -> Self {
        assert_eq!(Some(values.len()), rows.checked_mul(width));
        Self { name, values, rows, width, first_row: 0 }
    }

    pub fn values(self) -> &'a [f32] {
        self.values
    }

    pub fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn row(self, index: usize) -> &'a [f32] {
        &self.values[index * self.width..][..self.width]
    }

    #[inline(always)]
    pub(crate) fn reader(self) -> RowReader<'a> {
        RowReader { rest: self.values, last: &self.values[self.values.len().saturating_sub(self.width)..] }
    }

    #[inline(always)]
    pub(crate) fn slice(self, rows: Range<usize>) -> Self {
        let values = &self.values[rows.start * self.width..rows.end * self.width];
        Self { values, rows: rows.len(), first_row: self.first_row + rows.start, ..self }
    }

    /// Slices of `rows` rows; the last may have fewer.
    #[inline(always)]
    pub(crate) fn chunks(self, rows: usize) -> impl Iterator<Item = Self> {
        (0..self.rows).step_by(rows).map(move |first| self.slice(first..self.rows.min(first + rows)))
    }

    pub(crate) fn check_width(self, other: Self) -> Result<(), Error> {
        if self.width == other.width {
            return Ok(());
        }
        Err(Error::Widths { names: [self.name, other.name], widths: [self.width, other.width] })
    }

    /// The first row with a value that is `wrong`. Slow: kernels call it once they know that there is one.
    #[cold]
    pub(crate) fn find_row(self, wrong: fn(f32) -> bool) -> Option<usize> {
        self.values.iter().position(|&value| wrong(value)).map(|index| self.first_row + index / self.width)
    }

    #[cold]
    pub(crate) fn check_finite(self) -> Result<(), Error> {
        self.find_row(|value| !value.is_finite()).map_or(Ok(()), |row| Err(Error::NotFinite { name: self.name, row }))
    }
}

/// Hands out rows in order. Past the end the last row repeats, so that tiles need no edge case.
pub(crate) struct RowReader<'a> {
    rest: &'a [f32],
    last: &'a [f32],
}

impl<'a> RowReader<'a> {
    #[inline(always)]
    pub fn take<const N: usize>(&mut self) -> [&'a [f32]; N] {
        let mut tile = [self.last; N];
        for row in &mut tile {
            if let Some(split) = self.rest.split_at_checked(self.last.len()) {
                (*row, self.rest) = split;
            }
        }
        tile
    }
}
