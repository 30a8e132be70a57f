//! How much a block's tests have to prove.

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// Which of the proof's three checks are made on a delivery, and whether they can refuse it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProofLevel {
    /// All three checks are made. Only the old tests must hold: work that no test needs is recorded
    /// as unproven. This is the level of a project that sets none.
    Auto,
    /// All three checks are made, and the first two can refuse the delivery.
    Required,
    /// Only the old tests must hold.
    Refactor,
    /// All three checks are made and shown, and none refuses the delivery.
    Report,
    /// No check is made. A stored proof that names no level has this one.
    #[default]
    None,
}

impl ProofLevel {
    /// Whether a delivery is refused if the old tests do not hold, or a new test file is not run.
    pub fn can_refuse(self) -> bool {
        matches!(self, Self::Auto | Self::Required | Self::Refactor)
    }

    /// Whether the new tests must pass twice, and work with a suspect test or a special case is
    /// sent back once.
    pub fn questions_the_worker(self) -> bool {
        matches!(self, Self::Auto | Self::Required)
    }
}

impl std::str::FromStr for ProofLevel {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        let found = <Self as strum::VariantArray>::VARIANTS
            .iter()
            .find(|level| level.to_string().eq_ignore_ascii_case(word));
        found.copied().ok_or_else(|| {
            Error::invalid(
                "the level of proof is `auto`, `required`, `refactor`, `report` or `none`",
            )
        })
    }
}
