//! Schedules, in UTC: cron's five fields, or AWS's `cron(minutes hours day month weekday year)`, where Sunday is 1.

use chrono::DateTime;
use croner::Cron;
use croner::parser::CronParser;
use slipher_error::{Result, err};
use slipher_history::now;
use slipher_metastore::crawler::Schedule;

const MAX_BYTES: usize = 1000;

fn parse(written: &str) -> Result<Cron> {
    let invalid = |cause: &dyn std::fmt::Display| {
        err!(INVALID_PARAMETER_VALUE, "the schedule is not valid: {cause}")
            .with_hint("Write five fields, such as '*/15 * * * *', or AWS's six, such as 'cron(0/15 * * * ? *)'.")
    };
    let (text, parser) = (written.trim().to_ascii_lowercase(), CronParser::builder().sloppy_ranges(true));
    let of_aws = text.strip_prefix("cron(").and_then(|rest| rest.strip_suffix(')'));
    let parsed = match (of_aws, of_aws.unwrap_or(&text).split_whitespace().count()) {
        _ if written.len() > MAX_BYTES => return Err(invalid(&format_args!("it is longer than {MAX_BYTES} bytes"))),
        (Some(fields), 6) => parser.alternative_weekdays(true).build().parse(&format!("0 {fields}")),
        (None, 5) => parser.build().parse(&text),
        (None, 1) if text.starts_with('@') => parser.build().parse(&text),
        (_, count) => return Err(invalid(&format_args!("it has {count} field(s)"))),
    };
    parsed.map_err(|cause| invalid(&cause))
}

/// One that starts now.
pub fn schedule(written: &str) -> Result<Schedule> {
    parse(written).map(|_| Schedule { cron: written.to_owned(), is_paused: false, since: now() })
}

/// The first of its times after `time`, if it has any left.
pub fn next(written: &str, time: i64) -> Option<i64> {
    let second = DateTime::from_timestamp(time / 1_000_000, 0)?;
    Some(parse(written).ok()?.find_next_occurrence(&second, false).ok()?.timestamp_micros())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_counts_weekdays_in_its_own_way() {
        let friday = DateTime::parse_from_rfc3339("2031-01-31T12:07:00.5Z").unwrap().timestamp_micros();
        let after = |cron| next(cron, friday).and_then(DateTime::from_timestamp_micros).map(|time| time.to_string());
        for (cron, expected) in [
            ("* * * * *", "2031-01-31 12:08:00 UTC"),
            ("cron(0/15 * * * ? *)", "2031-01-31 12:15:00 UTC"),
            ("0 8 * * 1", "2031-02-03 08:00:00 UTC"),
            ("cron(0 8 ? * 1 *)", "2031-02-02 08:00:00 UTC"),
            ("cron(0 8 ? * MON-FRI *)", "2031-02-03 08:00:00 UTC"),
            ("cron(0 0 L * ? 2032)", "2032-01-31 00:00:00 UTC"),
            ("@daily", "2031-02-01 00:00:00 UTC"),
        ] {
            assert_eq!(after(cron).as_deref(), Some(expected), "{cron}");
        }
        assert_eq!(after("cron(0 0 1 1 ? 2030)"), None);
    }
}
