//! Numbers as people read them.

use std::time::Duration;

/// A number with its noun, such as "1 block" or "2 blocks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A number that may be large, such as `950`, `12k` or `1.2M`.
pub fn quantity(number: u64) -> String {
    let (scaled, suffix): (f64, &str) = match number {
        ..1_000 => return number.to_string(),
        1_000..999_500 => (number as f64 / 1e3, "k"),
        999_500..999_500_000 => (number as f64 / 1e6, "M"),
        _ => (number as f64 / 1e9, "G"),
    };
    let decimals: usize = usize::from(scaled < 9.95);
    format!("{scaled:.decimals$}{suffix}")
}

/// A length of time, such as `0.4 s`, `35 s`, `4 min` or `2 h 5 min`.
pub fn duration(time: Duration) -> String {
    let seconds: f64 = time.as_secs_f64();
    let minutes: u64 = (seconds / 60.0).round() as u64;
    if seconds < 9.95 {
        format!("{seconds:.1} s")
    } else if seconds < 119.5 {
        format!("{seconds:.0} s")
    } else if minutes < 60 {
        format!("{minutes} min")
    } else {
        format!("{} h {} min", minutes / 60, minutes % 60)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_rounded_to_what_a_reader_needs() {
        assert_eq!(
            [999, 1_234, 45_678, 999_499, 999_999, 1_234_567].map(quantity),
            ["999", "1.2k", "46k", "999k", "1.0M", "1.2M"]
        );
        assert_eq!(
            [0.44, 35.2, 238.0, 3590.0, 7500.0].map(|s| duration(Duration::from_secs_f64(s))),
            ["0.4 s", "35 s", "4 min", "1 h 0 min", "2 h 5 min"]
        );
    }
}
