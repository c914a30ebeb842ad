//! Rules out codewords by dot products in 8 bits.
//!
//! The nearest codeword has the least score `|c|^2 / 2 - x.c`. The bytes give each score within known doubts, and a
//! codeword is out if the least that its score can be is above the most that another's can.

use bytemuck::cast_slice;
use pulp::Simd;

use crate::bytes::{Bytes, Floats, Words};
use crate::quantised::Quantiser;
use crate::{Matrix, lanes};

/// Codewords are taken four at a time, and their verdicts kept as the bits of a word.
const TILE: usize = 4;
const WORD: usize = 32;
/// Wider rows could overflow the sums.
const MAX_WIDTH: usize = 1 << 15;

/// A row of the few that were sifted, and a codeword that may be its nearest.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pair {
    pub row: u32,
    pub code: u32,
}

/// For four codewords.
#[derive(Clone, Copy, Default)]
struct Tile {
    /// Cancels `Bytes::OFFSET`.
    starts: [u32; TILE],
    negated_scales: [f32; TILE],
    /// `|c|^2 / 2` less the doubt.
    floors: [f32; TILE],
    /// Twice the doubt.
    spans: [f32; TILE],
}

impl Tile {
    /// The least that codeword `n` can score for each row. It lowers `bars` to the most that it can.
    #[inline(always)]
    fn least_scores<B: Bytes, const V: usize>(
        &self,
        bytes: B,
        n: usize,
        sums: [Words<B>; V],
        row_scales: [Floats<B>; V],
        bars: &mut [Floats<B>; V],
    ) -> [Floats<B>; V] {
        let (simd, mut scores) = (bytes.simd(), row_scales);
        let (scale, floor) = (simd.splat_f32s(self.negated_scales[n]), simd.splat_f32s(self.floors[n]));
        for v in 0..V {
            scores[v] = simd.mul_add_e_f32s(simd.mul_f32s(bytes.to_floats(sums[v]), row_scales[v]), scale, floor);
            bars[v] = simd.min_f32s(bars[v], simd.add_f32s(scores[v], simd.splat_f32s(self.spans[n])));
        }
        scores
    }
}

pub(crate) struct Screen<B: Bytes> {
    bytes: B,
    quantiser: Quantiser<B::Simd>,
    codewords: usize,
    tiles: Vec<Tile>,
    /// By tile, then by quad.
    quads: Vec<[u32; TILE]>,
    // Scratch, for the few rows.
    columns: Vec<Words<B>>,
    least_scores: Vec<Floats<B>>,
    verdicts: Vec<Words<B>>,
    hopeful_words: Vec<u32>,
    pairs: Vec<Pair>,
}

impl<B: Bytes> Screen<B> {
    const LANES: usize = B::Simd::F32_LANES;
    /// The most that `sift` takes.
    pub const ROWS: usize = Self::LANES * if B::Simd::REGISTER_COUNT >= 32 { 4 } else { 2 };

    /// `None` for a codebook that differences must search.
    #[inline(always)]
    pub fn new(bytes: B, codebook: Matrix) -> Option<Self> {
        if !(1..=MAX_WIDTH).contains(&codebook.width) {
            return None;
        }
        let simd = bytes.simd();
        let mut quantiser = Quantiser::centred_on(simd, codebook);
        let depth = quantiser.quads;
        let mut tiles = vec![Tile::default(); codebook.rows.next_multiple_of(WORD) / TILE];
        let mut quads = vec![[0; TILE]; tiles.len() * depth];
        for first in (0..codebook.rows).step_by(Self::LANES) {
            let (tile, place, run) = (first / TILE, first % TILE, Self::LANES.min(TILE));
            let (own, mut offsets) = (&mut quads[tile * depth..], simd.splat_u32s(0));
            let facts = quantiser.quantise(
                simd,
                codebook,
                first,
                B::LIMIT,
                #[inline(always)]
                |index, column| {
                    for (part, words) in cast_slice::<_, u32>(&[column]).chunks_exact(run).enumerate() {
                        own[part * depth + index][place..][..run].copy_from_slice(words);
                    }
                    if B::OFFSET != 0 {
                        offsets = bytes.add_products::<0>(offsets, bytes.arrange(column), &[0x0101_0101; 4]);
                    }
                },
            );
            if !facts.usable(simd) {
                return None;
            }
            let byte_sums = simd.sub_u32s(offsets, simd.splat_u32s(4 * depth as u32 * u32::from(B::OFFSET)));
            let starts = simd.mul_u32s(byte_sums, simd.splat_u32s(u32::from(B::OFFSET).wrapping_neg()));
            let floors = simd.sub_f32s(simd.mul_f32s(facts.squared_norm, simd.splat_f32s(0.5)), facts.doubt);
            let floats = [simd.neg_f32s(facts.scale), floors, simd.add_f32s(facts.doubt, facts.doubt)];
            for (part, tile) in tiles[tile..][..Self::LANES / run].iter_mut().enumerate() {
                tile.starts[place..][..run].copy_from_slice(&cast_slice(&[starts])[part * run..][..run]);
                for (to, from) in [&mut tile.negated_scales, &mut tile.floors, &mut tile.spans].into_iter().zip(floats)
                {
                    to[place..][..run].copy_from_slice(&cast_slice(&[from])[part * run..][..run]);
                }
            }
        }
        for spare in codebook.rows..tiles.len() * TILE {
            tiles[spare / TILE].floors[spare % TILE] = f32::INFINITY;
        }
        Some(Self {
            bytes,
            quantiser,
            codewords: codebook.rows,
            tiles,
            quads,
            columns: Vec::new(),
            least_scores: Vec::new(),
            verdicts: Vec::new(),
            hopeful_words: Vec::new(),
            pairs: Vec::new(),
        })
    }

    /// Sets `nearest` for the rows with one codeword left, and returns the pairs for those with a few. Rows with too
    /// many, or with values that bytes cannot stand for, go to `undecided`.
    #[inline(always)]
    pub fn sift(&mut self, few: Matrix, nearest: &mut [i64], undecided: &mut Vec<usize>) -> &[Pair] {
        let usable = match few.rows.div_ceil(Self::LANES) {
            1 => self.judge::<1>(few),
            2 => self.judge::<2>(few),
            _ => self.judge::<4>(few),
        };
        if !usable {
            undecided.extend(few.first_row..few.first_row + few.rows);
            return &[];
        }
        // Which words have a bit set cannot be predicted, so they are gathered without branching on it.
        let verdicts: &[u32] = cast_slice(&self.verdicts);
        let stride = verdicts.len() / (self.tiles.len() * TILE / WORD);
        self.hopeful_words.resize(verdicts.len() + 1, 0);
        let (hopeful_words, mut count) = (&mut self.hopeful_words[..], 0);
        for (word, verdicts) in verdicts.chunks_exact(stride).enumerate() {
            for (row, &bits) in verdicts[..few.rows].iter().enumerate() {
                hopeful_words[count] = (word * stride + row) as u32;
                count += usize::from(bits != 0);
            }
        }
        let mut left = [0; 4 * lanes::MAX_LANES];
        for &index in &hopeful_words[..count] {
            left[index as usize & (stride - 1)] += verdicts[index as usize].count_ones() as usize;
        }
        // Pairs are slower than whole tiles of differences.
        let most = 8 + self.codewords / 4;
        undecided.extend((0..few.rows).filter(|&row| left[row] > most).map(|row| few.first_row + row));
        self.pairs.resize(left.iter().sum::<usize>() + 1, Pair::default());
        let (pairs, mut kept) = (&mut self.pairs[..], 0);
        for &index in &hopeful_words[..count] {
            let (word, row) = (index >> stride.trailing_zeros(), index as usize & (stride - 1));
            let mut bits = verdicts[index as usize];
            while bits != 0 {
                let code = word * WORD as u32 + bits.trailing_zeros();
                nearest[few.first_row + row] = code.into();
                pairs[kept] = Pair { row: row as u32, code };
                kept += usize::from(left[row].wrapping_sub(2) <= most - 2);
                bits &= bits - 1;
            }
        }
        &self.pairs[..kept]
    }

    /// Fills `verdicts`, by word and then by row, with a bit for each codeword that is not out.
    #[inline(always)]
    fn judge<const V: usize>(&mut self, few: Matrix) -> bool {
        let (bytes, simd, depth) = (self.bytes, self.bytes.simd(), self.quantiser.quads);
        self.columns.resize(depth * V, simd.splat_u32s(0));
        self.least_scores.resize(self.tiles.len() * TILE * V, simd.splat_f32s(0.0));
        self.verdicts.resize(self.tiles.len() * TILE / WORD * V, simd.splat_u32s(0));
        let columns = self.columns.as_chunks_mut::<V>().0;
        let least_scores = self.least_scores.as_chunks_mut::<V>().0;

        let (mut scales, mut doubts) = ([simd.splat_f32s(0.0); V], [simd.splat_f32s(0.0); V]);
        for v in 0..V {
            let facts = self.quantiser.quantise(
                simd,
                few,
                v * Self::LANES,
                127.0,
                #[inline(always)]
                |index, column| columns[index][v] = bytes.arrange(column),
            );
            if !facts.usable(simd) {
                return false;
            }
            (scales[v], doubts[v]) = (facts.scale, facts.doubt);
        }

        let mut bars = [simd.splat_f32s(f32::INFINITY); V];
        let tiles = self.tiles.iter().zip(self.quads.chunks_exact(depth));
        for ((tile, quads), scores) in tiles.zip(least_scores.as_chunks_mut::<TILE>().0) {
            let sums = products(bytes, columns, quads, tile.starts);
            // Spelled out, or the sums would leave their registers for the sake of a loop.
            scores[0] = tile.least_scores(bytes, 0, sums[0], scales, &mut bars);
            scores[1] = tile.least_scores(bytes, 1, sums[1], scales, &mut bars);
            scores[2] = tile.least_scores(bytes, 2, sums[2], scales, &mut bars);
            scores[3] = tile.least_scores(bytes, 3, sums[3], scales, &mut bars);
        }
        for v in 0..V {
            bars[v] = simd.mul_add_e_f32s(doubts[v], simd.splat_f32s(2.0), bars[v]);
        }
        let verdicts = self.verdicts.as_chunks_mut::<V>().0;
        for (scores, verdicts) in least_scores.as_chunks::<WORD>().0.iter().zip(verdicts) {
            let mut bits = [simd.splat_u32s(0); V];
            for bit in 0..WORD {
                for v in 0..V {
                    let hopeful = simd.less_than_or_equal_f32s(scores[bit][v], bars[v]);
                    bits[v] = simd.select_u32s(hopeful, simd.or_u32s(bits[v], simd.splat_u32s(1 << bit)), bits[v]);
                }
            }
            *verdicts = bits;
        }
        true
    }
}

/// Of each of four codewords with each row.
#[inline(always)]
fn products<B: Bytes, const V: usize>(
    bytes: B,
    columns: &[[Words<B>; V]],
    quads: &[[u32; TILE]],
    starts: [u32; TILE],
) -> [[Words<B>; V]; TILE] {
    let mut sums = [[bytes.simd().splat_u32s(0); V]; TILE];
    for n in 0..TILE {
        sums[n] = [bytes.simd().splat_u32s(if B::OFFSET == 0 { 0 } else { starts[n] }); V];
    }
    for (column, quads) in columns.iter().zip(quads) {
        for v in 0..V {
            sums[0][v] = bytes.add_products::<0>(sums[0][v], column[v], quads);
            sums[1][v] = bytes.add_products::<1>(sums[1][v], column[v], quads);
            sums[2][v] = bytes.add_products::<2>(sums[2][v], column[v], quads);
            sums[3][v] = bytes.add_products::<3>(sums[3][v], column[v], quads);
        }
    }
    sums
}
