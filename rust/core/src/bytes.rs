//! Dot products of bytes, the one thing that each instruction set does in a way of its own.
//!
//! A quad is four signed bytes in a `u32`. A column has a quad from each of several rows, one row a lane.
#![allow(unsafe_code)]

use pulp::Simd;

pub(crate) type Words<B> = <<B as Bytes>::Simd as Simd>::u32s;
pub(crate) type Floats<B> = <<B as Bytes>::Simd as Simd>::f32s;

pub(crate) trait WithBytes {
    type Output;
    fn with_bytes<B: Bytes>(self, bytes: B) -> Self::Output;
}

pub(crate) trait Bytes: Copy {
    type Simd: Simd;
    /// The largest byte that `add_products` takes in `quads`. Columns may reach 127.
    const LIMIT: f32 = 127.0;
    /// What `arrange` adds to each byte, where the instruction wants one side unsigned.
    const OFFSET: u8 = 0;

    fn simd(self) -> Self::Simd;

    /// Calls `op` in code that is compiled with these instructions.
    #[inline(always)]
    fn run<Op: WithBytes>(self, op: Op) -> Op::Output {
        struct Call<B, Op>(B, Op);
        impl<B: Bytes, Op: WithBytes> pulp::WithSimd for Call<B, Op> {
            type Output = Op::Output;
            #[inline(always)]
            fn with_simd<S: Simd>(self, _: S) -> Op::Output {
                self.1.with_bytes(self.0)
            }
        }
        self.simd().vectorize(Call(self, op))
    }

    /// A column as `add_products` takes it.
    #[inline(always)]
    fn arrange(self, column: Words<Self>) -> Words<Self> {
        self.simd().xor_u32s(column, self.simd().splat_u32s(u32::from_ne_bytes([Self::OFFSET; 4])))
    }

    /// Adds to each lane of `sums` the dot product of the column's quad with `quads[N]`.
    fn add_products<const N: usize>(self, sums: Words<Self>, column: Words<Self>, quads: &[u32; 4]) -> Words<Self>;

    /// Signed sums as floats.
    fn to_floats(self, sums: Words<Self>) -> Floats<Self>;
}

impl Bytes for pulp::Scalar {
    type Simd = Self;

    fn simd(self) -> Self {
        self
    }

    fn add_products<const N: usize>(self, sum: u32, column: u32, quads: &[u32; 4]) -> u32 {
        let pairs = column.to_ne_bytes().into_iter().zip(quads[N].to_ne_bytes());
        sum.wrapping_add_signed(pairs.map(|(a, b)| i32::from(a as i8) * i32::from(b as i8)).sum())
    }

    fn to_floats(self, sum: u32) -> f32 {
        sum as i32 as f32
    }
}

pub(crate) use arch::Dot;

#[cfg(target_arch = "x86_64")]
mod arch {
    use bytemuck::cast;
    use pulp::x86::{V3, V4};
    use pulp::{Simd, f32x8, f32x16, u32x8, u32x16};

    use super::{Bytes, WithBytes};

    impl Bytes for V3 {
        type Simd = Self;
        const LIMIT: f32 = 64.0; // two products must fit in 16 bits
        const OFFSET: u8 = 128;

        #[inline(always)]
        fn simd(self) -> Self {
            self
        }

        #[inline(always)]
        fn add_products<const N: usize>(self, sums: u32x8, column: u32x8, quads: &[u32; 4]) -> u32x8 {
            let pairs = self.avx2._mm256_maddubs_epi16(cast(column), cast(self.splat_u32s(quads[N])));
            self.add_u32s(sums, cast(self.avx2._mm256_madd_epi16(pairs, cast(self.splat_i16s(1)))))
        }

        #[inline(always)]
        fn to_floats(self, sums: u32x8) -> f32x8 {
            cast(self.avx._mm256_cvtepi32_ps(cast(sums)))
        }
    }

    impl Bytes for V4 {
        type Simd = Self;
        const LIMIT: f32 = V3::LIMIT;
        const OFFSET: u8 = 128;

        #[inline(always)]
        fn simd(self) -> Self {
            self
        }

        #[inline(always)]
        fn add_products<const N: usize>(self, sums: u32x16, column: u32x16, quads: &[u32; 4]) -> u32x16 {
            let pairs = self.avx512bw._mm512_maddubs_epi16(cast(column), cast(self.splat_u32s(quads[N])));
            self.add_u32s(sums, cast(self.avx512bw._mm512_madd_epi16(pairs, cast(self.splat_i16s(1)))))
        }

        #[inline(always)]
        fn to_floats(self, sums: u32x16) -> f32x16 {
            cast(self.avx512f._mm512_cvtepi32_ps(cast(sums)))
        }
    }

    /// Exists only where the processor has AVX-512 with VNNI.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Dot(V4);

    impl Dot {
        pub const NAME: &str = "avx512-vnni";

        pub fn try_new() -> Option<Self> {
            V4::try_new().filter(|_| is_x86_feature_detected!("avx512vnni")).map(Self)
        }
    }

    impl Bytes for Dot {
        type Simd = V4;
        const OFFSET: u8 = 128;

        #[inline(always)]
        fn simd(self) -> V4 {
            self.0
        }

        fn run<Op: WithBytes>(self, op: Op) -> Op::Output {
            #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vnni,bmi1,bmi2,lzcnt,popcnt")]
            fn enabled<Op: WithBytes>(dot: Dot, op: Op) -> Op::Output {
                op.with_bytes(dot)
            }
            // SAFETY: `try_new` found VNNI, and `V4` stands for the rest.
            unsafe { enabled(self, op) }
        }

        #[inline(always)]
        fn add_products<const N: usize>(self, sums: u32x16, column: u32x16, quads: &[u32; 4]) -> u32x16 {
            let quad = cast(self.0.splat_u32s(quads[N]));
            // SAFETY: `try_new` found the instruction, which touches only registers.
            cast(unsafe { std::arch::x86_64::_mm512_dpbusd_epi32(cast(sums), cast(column), quad) })
        }

        #[inline(always)]
        fn to_floats(self, sums: u32x16) -> f32x16 {
            self.0.to_floats(sums)
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::aarch64::{int8x16_t, int32x4_t};

    use pulp::aarch64::Neon;
    use pulp::{cast, f32x4, u32x4};

    use super::{Bytes, WithBytes};

    impl Bytes for Neon {
        type Simd = Self;

        #[inline(always)]
        fn simd(self) -> Self {
            self
        }

        /// The rows' first two bytes in the low half, and their last two in the high half.
        #[inline(always)]
        fn arrange(self, column: u32x4) -> u32x4 {
            let pairs: [u16; 8] = cast(column);
            cast([0, 2, 4, 6, 1, 3, 5, 7].map(|index| pairs[index]))
        }

        #[inline(always)]
        fn add_products<const N: usize>(self, sums: u32x4, column: u32x4, quads: &[u32; 4]) -> u32x4 {
            let (neon, column, pairs) = (self.neon, cast::<_, int8x16_t>(column), cast(*quads));
            let [first, last] = cast(match N {
                0 => [neon.vdupq_laneq_u16::<0>(pairs), neon.vdupq_laneq_u16::<1>(pairs)],
                1 => [neon.vdupq_laneq_u16::<2>(pairs), neon.vdupq_laneq_u16::<3>(pairs)],
                2 => [neon.vdupq_laneq_u16::<4>(pairs), neon.vdupq_laneq_u16::<5>(pairs)],
                _ => [neon.vdupq_laneq_u16::<6>(pairs), neon.vdupq_laneq_u16::<7>(pairs)],
            });
            let products = neon.vmull_s8(neon.vget_low_s8(column), neon.vget_low_s8(first));
            cast(neon.vpadalq_s16(cast(sums), neon.vmlal_high_s8(products, column, last)))
        }

        #[inline(always)]
        fn to_floats(self, sums: u32x4) -> f32x4 {
            cast(self.neon.vcvtq_f32_s32(cast(sums)))
        }
    }

    /// Exists only where the processor has the dot-product extension: a Pi 5, but no Pi 3 or 4.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Dot(Neon);

    impl Dot {
        pub const NAME: &str = "neon-dotprod";

        pub fn try_new() -> Option<Self> {
            Neon::try_new().filter(|_| std::arch::is_aarch64_feature_detected!("dotprod")).map(Self)
        }
    }

    /// Stable Rust has no intrinsic for this instruction.
    #[inline]
    #[target_feature(enable = "dotprod")]
    fn sdot<const N: usize>(mut sums: int32x4_t, column: int8x16_t, quads: int8x16_t) -> int32x4_t {
        // SAFETY: it touches only these registers.
        unsafe {
            std::arch::asm!(
                "sdot {sums:v}.4s, {column:v}.16b, {quads:v}.4b[{lane}]",
                sums = inout(vreg) sums, column = in(vreg) column, quads = in(vreg) quads, lane = const N,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums
    }

    impl Bytes for Dot {
        type Simd = Neon;

        #[inline(always)]
        fn simd(self) -> Neon {
            self.0
        }

        fn run<Op: WithBytes>(self, op: Op) -> Op::Output {
            #[target_feature(enable = "dotprod")]
            fn enabled<Op: WithBytes>(dot: Dot, op: Op) -> Op::Output {
                op.with_bytes(dot)
            }
            // SAFETY: `try_new` found the extension.
            unsafe { enabled(self, op) }
        }

        #[inline(always)]
        fn add_products<const N: usize>(self, sums: u32x4, column: u32x4, quads: &[u32; 4]) -> u32x4 {
            // SAFETY: `try_new` found the extension.
            cast(unsafe { sdot::<N>(cast(sums), cast(column), cast(*quads)) })
        }

        #[inline(always)]
        fn to_floats(self, sums: u32x4) -> f32x4 {
            self.0.to_floats(sums)
        }
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod arch {
    #[derive(Clone, Copy, Debug)]
    pub(crate) enum Dot {}

    impl Dot {
        pub const NAME: &str = "";

        pub fn try_new() -> Option<Self> {
            None
        }

        pub fn run<Op: super::WithBytes>(self, _: Op) -> Op::Output {
            match self {}
        }
    }
}
