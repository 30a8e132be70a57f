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
    /// All three checks are made, and the first two can refuse the delivery.
    Required,
    /// Only the old tests must hold.
    Refactor,
    /// All three checks are made and shown, and none refuses the delivery.
    Report,
    #[default]
    None,
}

impl ProofLevel {
    pub fn can_refuse(self) -> bool {
        matches!(self, Self::Required | Self::Refactor)
    }
}

impl std::str::FromStr for ProofLevel {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        let found = <Self as strum::VariantArray>::VARIANTS
            .iter()
            .find(|level| level.to_string().eq_ignore_ascii_case(word));
        found.copied().ok_or_else(|| {
            Error::invalid("the level of proof is `required`, `refactor`, `report` or `none`")
        })
    }
}
