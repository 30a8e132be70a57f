//! Lets an argument take one of the variants of an enum that knows nothing of clap.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

/// Makes a parser that takes the name of any variant of `T`, and lists those names in the help.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Copy + Into<&'static str> + Send + Sync + 'static,
{
    let names = T::VARIANTS.iter().map(|&variant| variant.into());
    PossibleValuesParser::new(names).try_map(|name| {
        T::VARIANTS
            .iter()
            .copied()
            .find(|&variant| variant.into() == name)
            .ok_or("no such value")
    })
}
