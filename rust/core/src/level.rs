//! The choice of SIMD instructions at run time.

use pulp::{Arch, WithSimd};

use crate::bytes::{self, Bytes, WithBytes};

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    arch: Arch,
    /// The instruction that multiplies bytes and sums them in fours.
    dot: Option<bytes::Dot>,
}

impl Level {
    /// The fastest one.
    pub fn best() -> Self {
        Self { arch: Arch::new(), dot: bytes::Dot::try_new() }
    }

    /// All of them, slowest first.
    pub fn available() -> Vec<Self> {
        let arches = [
            Some(Arch::Scalar),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Arch::V3),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Arch::V4),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Arch::Neon),
        ];
        let plain = arches.into_iter().flatten().map(|arch| Self { arch, dot: None });
        plain.chain(Some(Self::best()).filter(|best| best.dot.is_some())).collect()
    }

    pub fn name(self) -> &'static str {
        match self.arch {
            _ if self.dot.is_some() => bytes::Dot::NAME,
            #[cfg(target_arch = "x86_64")]
            Arch::V3(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Arch::V4(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Arch::Neon(_) => "neon",
            _ => "scalar",
        }
    }

    pub(crate) fn run<Op: WithSimd>(self, op: Op) -> Op::Output {
        self.arch.dispatch(op)
    }

    pub(crate) fn run_with_bytes<Op: WithBytes>(self, op: Op) -> Op::Output {
        match (self.dot, self.arch) {
            (Some(dot), _) => dot.run(op),
            #[cfg(target_arch = "x86_64")]
            (_, Arch::V3(simd)) => simd.run(op),
            #[cfg(target_arch = "x86_64")]
            (_, Arch::V4(simd)) => simd.run(op),
            #[cfg(target_arch = "aarch64")]
            (_, Arch::Neon(simd)) => simd.run(op),
            _ => pulp::Scalar.run(op),
        }
    }
}
