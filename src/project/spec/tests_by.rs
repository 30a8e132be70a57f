//! Who writes a block's tests.

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// The seat that writes the tests which a block must pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TestsBy {
    /// The worker writes the tests along with the code.
    #[default]
    Worker,
    /// A tester writes them from the spec, in a phase before the build.
    Tester,
}

impl std::str::FromStr for TestsBy {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        let mut seats = [Self::Worker, Self::Tester].into_iter();
        seats
            .find(|seat| seat.to_string().eq_ignore_ascii_case(word))
            .ok_or_else(|| Error::invalid("the tests are written by the `worker` or the `tester`"))
    }
}
