//! The names of objects: prefixes with `!{namespace:value}` expressions, and what follows them.

use std::iter::Peekable;
use std::str::Chars;

use chrono::DateTime;
use chrono_tz::Tz;
use slipher_delivery_state::{Compression, Settings};
use slipher_error::{Result, bail, err};

use crate::jq::Keys;
use crate::partition::Stage;

const MAX_PREFIX_BYTES: usize = 512;
/// What file systems and MinIO allow.
const MAX_SEGMENT_BYTES: usize = 255;
const HOUR_FOLDERS: &str = "!{timestamp:yyyy/MM/dd/HH/}";
const ERROR_TYPE: &str = "!{firehose:error-output-type}";
const RANDOM_CHARS: usize = 11;

#[derive(Clone)]
enum Part {
    Text(String),
    Key(String),
    ErrorType,
}

/// The names of one delivery. Each template starts with its text up to the first expression.
#[derive(Clone)]
pub struct Layout {
    prefix: Vec<Part>,
    error_prefix: Vec<Part>,
    stem: String,
    extension: String,
}

impl Layout {
    /// `id` is a UUID, and `oldest` the arrival of the first record.
    pub fn new(stream: &str, version: u64, settings: &Settings, id: &str, oldest: i64) -> Result<Self> {
        let zone = settings.time_zone.as_deref().unwrap_or("UTC");
        let zone: Tz = zone.parse().map_err(|_| err!(INVALID_PARAMETER_VALUE, "unknown time zone \"{zone}\""))?;
        let time = DateTime::from_timestamp_micros(oldest).unwrap_or_default().with_timezone(&zone);
        let (prefix, error_prefix) = templates(settings)?;
        let by_compression = match settings.compression {
            Compression::None => "",
            Compression::Gzip => ".gz",
            Compression::Snappy => ".snappy",
            Compression::HadoopSnappy => ".hsnappy",
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "!-_.*'()".contains(c);
        if settings.extension.as_ref().is_some_and(|text| !text.starts_with('.') || !text.chars().all(is_plain)) {
            bail!(INVALID_PARAMETER_VALUE, "a file extension starts with a dot, and has letters, digits and !-_.*'()");
        }
        Ok(Self {
            prefix: parse(&prefix, &time, id)?,
            error_prefix: parse(&error_prefix, &time, id)?,
            stem: format!("{stream}-{version}-{}-{id}", time.format("%Y-%m-%d-%H-%M-%S")),
            extension: settings.extension.as_deref().unwrap_or(by_compression).to_owned(),
        })
    }

    /// Whether the names are usable when the keys are.
    pub fn check(&self) -> Result<()> {
        let key = |part: &Part| if let Part::Key(name) = part { Some((name.clone(), "0".to_owned())) } else { None };
        let name = self.object_name(&self.prefix.iter().filter_map(key).collect());
        name.map_err(|cause| err!(INVALID_PARAMETER_VALUE, "{cause}"))?;
        self.error_name(Stage::Partitioning).map(drop)
    }

    /// What every object's name starts with, in any delivery.
    pub fn fixed_prefix(&self) -> &str {
        fixed(&self.prefix)
    }

    pub fn fixed_error_prefix(&self) -> &str {
        fixed(&self.error_prefix)
    }

    /// The fixed prefixes below which these settings can write.
    pub fn written_prefixes(&self, settings: &Settings) -> Vec<&str> {
        let objects = settings.table.is_none().then(|| self.fixed_prefix());
        objects.into_iter().chain([self.fixed_error_prefix()]).collect()
    }

    pub fn object_name(&self, keys: &Keys) -> Result<String, String> {
        expand(&self.prefix, keys, "", &format!("{}{}", self.stem, self.extension))
    }

    pub fn error_name(&self, stage: Stage) -> Result<String> {
        let name = expand(&self.error_prefix, &Keys::new(), stage.output_type(), &format!("{}-errors", self.stem));
        name.map_err(|cause| err!(INVALID_PARAMETER_VALUE, "{cause}"))
    }
}

fn fixed(parts: &[Part]) -> &str {
    if let Some(Part::Text(text)) = parts.first() { text } else { "" }
}

/// The prefix and the error prefix, checked, and with what Firehose appends to them.
fn templates(Settings { prefix, error_prefix, query, .. }: &Settings) -> Result<(String, String)> {
    let (has_expressions, has_keys) = (|text: &str| text.contains("!{"), |text: &str| text.contains("!{partitionKey"));
    let mistakes = [
        (has_expressions(prefix) && error_prefix.is_empty(), "a prefix with expressions needs an error prefix"),
        (prefix.contains(ERROR_TYPE), "only the error prefix may use !{firehose:error-output-type}"),
        (has_keys(error_prefix), "the error prefix may not use partition keys"),
        (
            has_expressions(error_prefix) && !error_prefix.contains(ERROR_TYPE),
            "an error prefix with expressions must use !{firehose:error-output-type}",
        ),
        (has_keys(prefix) && query.is_none(), "partition keys need dynamic partitioning with a jq query"),
        (!has_keys(prefix) && query.is_some(), "dynamic partitioning needs !{partitionKeyFromQuery:key} in the prefix"),
    ];
    if let Some((_, mistake)) = mistakes.iter().find(|(is_made, _)| *is_made) {
        bail!(INVALID_PARAMETER_VALUE, "{mistake}");
    }
    let hours = if query.is_some() || prefix.contains("!{timestamp:") { "" } else { HOUR_FOLDERS };
    let errors = match error_prefix.as_str() {
        "" => format!("{prefix}{ERROR_TYPE}/{HOUR_FOLDERS}"),
        written if has_expressions(written) => written.to_owned(),
        written => format!("{written}{ERROR_TYPE}/{HOUR_FOLDERS}"),
    };
    Ok((format!("{prefix}{hours}"), errors))
}

fn parse(template: &str, time: &DateTime<Tz>, id: &str) -> Result<Vec<Part>> {
    let mut pieces = template.split("!{");
    let mut parts = vec![Part::Text(pieces.next().unwrap_or_default().to_owned())];
    for piece in pieces {
        let unclosed = || err!(INVALID_PARAMETER_VALUE, "an expression in a prefix lacks its closing brace");
        let (expression, text) = piece.split_once('}').ok_or_else(unclosed)?;
        parts.push(match expression.split_once(':') {
            Some(("partitionKeyFromQuery", key)) if !key.is_empty() => Part::Key(key.to_owned()),
            Some(("timestamp", pattern)) => Part::Text(spell_time(pattern, time)?),
            Some(("firehose", "error-output-type")) => Part::ErrorType,
            Some(("firehose", "random-string")) => Part::Text(id.chars().take(RANDOM_CHARS).collect()),
            _ => bail!(FEATURE_NOT_SUPPORTED, "the expression !{{{expression}}} is not supported"),
        });
        parts.push(Part::Text(text.to_owned()));
    }
    Ok(parts)
}

/// By a pattern of Java's DateTimeFormatter.
fn spell_time(pattern: &str, time: &DateTime<Tz>) -> Result<String> {
    let (mut chars, mut text): (Peekable<Chars>, _) = (pattern.chars().peekable(), String::new());
    while let Some(next) = chars.next() {
        match next {
            '\'' if chars.next_if_eq(&'\'').is_some() => text.push('\''),
            '\'' => text.extend(chars.by_ref().take_while(|c| *c != '\'')),
            letter if letter.is_ascii_alphabetic() => {
                let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&letter)).count();
                let Some(format) = time_format(letter, count) else {
                    let field = letter.to_string().repeat(count);
                    bail!(FEATURE_NOT_SUPPORTED, "\"{field}\" in a timestamp pattern is not supported");
                };
                text += &time.format(format).to_string();
            }
            other => text.push(other),
        }
    }
    Ok(text)
}

fn time_format(letter: char, count: usize) -> Option<&'static str> {
    let by_count: &[_] = match letter {
        'y' | 'u' => &["%Y", "%y", "%Y", "%Y"],
        'M' => &["%-m", "%m", "%b", "%B"],
        'd' => &["%-d", "%d"],
        'D' if count != 2 => &["%-j", "", "%j"],
        'E' => &["%a", "%a", "%a", "%A"],
        'H' => &["%-H", "%H"],
        'h' => &["%-I", "%I"],
        'a' => &["%p"],
        'm' => &["%-M", "%M"],
        's' => &["%-S", "%S"],
        _ => &[],
    };
    by_count.get(count - 1).copied()
}

fn expand(parts: &[Part], keys: &Keys, error_type: &str, file: &str) -> Result<String, String> {
    let mut name = String::new();
    for part in parts {
        match part {
            Part::Text(text) => name += text,
            Part::ErrorType => name += error_type,
            Part::Key(key) => {
                let value = keys.get(key).filter(|value| !value.is_empty());
                let value = value.ok_or_else(|| format!("the partition key \"{key}\" is null, empty or no scalar"))?;
                // In a `column=value` folder, readers undo these escapes.
                match name.rsplit('/').next().is_some_and(|folder| folder.contains('=')) {
                    true => name += &value.replace('%', "%25").replace('/', "%2F"),
                    false => name += value,
                }
            }
        }
    }
    if name.len() > MAX_PREFIX_BYTES {
        return Err(format!("the prefix is longer than {MAX_PREFIX_BYTES} bytes"));
    }
    name += file;
    let is_bad = |step: &str| {
        matches!(step, "" | "." | "..") || step.len() > MAX_SEGMENT_BYTES || step.contains(char::is_control)
    };
    match name.split('/').find(|step| is_bad(step)) {
        Some(step) => Err(format!("the prefix has {step:?}, which cannot name a folder or a file")),
        None => Ok(name),
    }
}
