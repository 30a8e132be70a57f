//! What agent turns cost.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// What some agent turns have cost together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub turns: u64,
    /// Input, cached and output tokens together.
    pub tokens: u64,
    /// Millionths of a US dollar, from the programs that report a cost.
    pub microdollars: u64,
}

impl Usage {
    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    /// The larger of the two, in each measure.
    pub fn at_least(self, other: Self) -> Self {
        self.combine(other, u64::max)
    }

    /// What has been added since `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    /// Applies `each` to the two values of every measure.
    fn combine(self, other: Self, each: fn(u64, u64) -> u64) -> Self {
        Self {
            turns: each(self.turns, other.turns),
            tokens: each(self.tokens, other.tokens),
            microdollars: each(self.microdollars, other.microdollars),
        }
    }

    pub fn dollars(&self) -> f64 {
        self.microdollars as f64 / 1e6
    }

    /// Converts dollars to the nearest millionth.
    pub fn microdollars_in(dollars: f64) -> u64 {
        (dollars * 1e6).round() as u64
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        *self = self.combine(more, u64::saturating_add);
    }
}

impl Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::text::count(self.turns as usize, "agent turn"))?;
        if self.tokens > 0 {
            write!(f, ", {} tokens", crate::text::quantity(self.tokens))?;
        }
        if self.microdollars > 0 {
            let decimals = if self.microdollars < 100_000 { 4 } else { 2 };
            write!(f, ", ${:.decimals$}", self.dollars())?;
        }
        Ok(())
    }
}
