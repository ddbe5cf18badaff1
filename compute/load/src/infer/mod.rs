//! Works out a file's format and columns from its content.

mod delimited;
mod json;
mod shape;

use std::io::Read;
use std::sync::Arc;

pub use shape::Shape;
use slipher_error::{Result, bail};
use slipher_plan::{Compression, CopyOptions, FieldMapping, FileFormat, TextEncoding};

use crate::files::{BYTE_ORDER_MARK, Input};
use crate::format::Format;
use crate::pieces::Sizes;
use crate::text::Cutter;
use crate::{Matching, columnar, stream};

/// The start of a file's text, which settles its format.
const HEAD_BYTES: u64 = 64 << 10;
const MAX_COLUMNS: usize = 1600;

#[derive(Clone, Debug, PartialEq)]
pub struct Inferred {
    /// Those that read the file: its format, compression, encoding, delimiter and header.
    pub options: CopyOptions,
    /// In the file's order, with names as the file spells them, no two alike in any case. Text without a header has
    /// `col0`, `col1` and so on.
    pub columns: Vec<(String, Shape)>,
}

/// Blocks while it reads. Types hold every value in about the first `sample_bytes` of text or JSON; if there is more,
/// fractions are DOUBLE PRECISION. Parquet, ORC and Avro state their own.
pub fn infer(input: &Arc<Input>, sample_bytes: u64) -> Result<Inferred> {
    let inferred = examine(input, sample_bytes).and_then(|inferred| match inferred.columns.len() {
        0 => bail!(BAD_COPY_FILE_FORMAT, "it has no columns"),
        1..=MAX_COLUMNS => Ok(inferred),
        _ => bail!(PROGRAM_LIMIT_EXCEEDED, "it has more than {MAX_COLUMNS} columns"),
    });
    inferred.map_err(|error| error.context(format_args!("\"{}\"", input.file.place)))
}

fn examine(input: &Arc<Input>, sample_bytes: u64) -> Result<Inferred> {
    let mut options = CopyOptions::default();
    let start = head(input, &options)?;
    if let Some(format) = columnar::format_of(input, &start)? {
        options.format = format;
        let fields = columnar::fields(input, format)?;
        let columns = fields.iter().map(|field| (field.name().clone(), Shape::of_arrow(field.data_type())));
        return Ok(Inferred { options, columns: with_distinct_names(columns) });
    }
    options.compression = stream::compression_of(&start);
    let start = if options.compression.is_some() { head(input, &options)? } else { start };
    if start.starts_with(stream::avro::MAGIC) {
        (options.format, options.mapping) = (FileFormat::Avro, FieldMapping::IgnoreCase);
        let columns = stream::avro::columns(whole(input, &options)?)?;
        return Ok(Inferred { options, columns: with_distinct_names(columns) });
    }
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = start[..] {
        options.encoding = TextEncoding::Utf16;
    }
    let start = head(input, &options)?;
    let start = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start);
    let columns = match start.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(2).collect::<Vec<_>>()[..]
    {
        [] => bail!(BAD_COPY_FILE_FORMAT, "it is empty"),
        [first @ b'{', b'"' | b'}'] | [first @ b'[', b'{'] => {
            (options.format, options.mapping) = (FileFormat::Json, FieldMapping::IgnoreCase);
            options.strip_outer_array = first == b'[';
            json::columns(&mut Sample::new(input, &options, sample_bytes)?)?
        }
        _ => delimited::columns(input, start, &mut options, sample_bytes)?,
    };
    Ok(Inferred { options, columns: with_distinct_names(columns) })
}

fn whole(input: &Arc<Input>, options: &CopyOptions) -> Result<Box<dyn Read>> {
    stream::decoded(Box::new(input.reader(0..input.file.bytes)), options.compression, options.encoding)
}

fn head(input: &Arc<Input>, options: &CopyOptions) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    whole(input, options)?.take(HEAD_BYTES).read_to_end(&mut start).map_err(stream::unreadable)?;
    Ok(start)
}

/// A file's first rows, after its header.
struct Sample {
    cutter: Cutter,
    wanted_bytes: u64,
    is_whole_file: bool,
}

impl Sample {
    fn new(input: &Arc<Input>, options: &CopyOptions, wanted_bytes: u64) -> Result<Self> {
        let Format::Text(format) = Format::new(options, &[], &Matching::Names)? else {
            bail!(INTERNAL_ERROR, "only text is sampled");
        };
        let mut cutter = format.open(input, 0..input.file.bytes, &[], Sizes::LONG_ROWS)?;
        cutter.skip_header(options.ignore_header)?;
        Ok(Self { cutter, wanted_bytes: wanted_bytes.max(1), is_whole_file: false })
    }

    fn next_rows(&mut self) -> Result<Option<Vec<u8>>> {
        let text = self.cutter.next_part(true)?.map(|(text, _)| text);
        self.is_whole_file = text.is_none();
        let text = text.filter(|_| self.wanted_bytes > 0);
        self.wanted_bytes = self.wanted_bytes.saturating_sub(text.as_ref().map_or(0, Vec::len) as u64);
        Ok(text)
    }
}

fn with_distinct_names(columns: impl IntoIterator<Item = (String, Shape)>) -> Vec<(String, Shape)> {
    let mut taken = std::collections::HashSet::new();
    let rename = |(position, (name, shape)): (usize, (String, Shape))| {
        let mut name = if name.trim().is_empty() { format!("col{position}") } else { name };
        while !taken.insert(name.to_lowercase()) {
            name = format!("{name}_{position}");
        }
        (name, shape)
    };
    columns.into_iter().enumerate().map(rename).collect()
}

impl Inferred {
    /// The options as COPY takes them, such as `CSV DELIMITER ';' IGNOREHEADER 1 GZIP`.
    pub fn clauses(&self) -> String {
        let options = &self.options;
        let format = match options.format {
            FileFormat::Json => "JSON 'auto ignorecase'",
            FileFormat::Avro => "AVRO 'auto ignorecase'",
            FileFormat::Parquet => "PARQUET SERIALIZETOJSON",
            FileFormat::Orc => "ORC SERIALIZETOJSON",
            _ => "CSV",
        };
        let compression = options.compression.map(|compression| match compression {
            Compression::Gzip => "GZIP",
            Compression::Bzip2 => "BZIP2",
            Compression::Lzop => "LZOP",
            Compression::Zstd => "ZSTD",
        });
        let clauses = [
            Some(format.to_owned()),
            options.delimiter.as_ref().map(|delimiter| format!("DELIMITER '{delimiter}'")),
            (options.ignore_header > 0).then(|| format!("IGNOREHEADER {}", options.ignore_header)),
            options.ignore_blank_lines.then(|| "IGNOREBLANKLINES".into()),
            options.strip_outer_array.then(|| "STRIP_OUTER_ARRAY".into()),
            (options.encoding == TextEncoding::Utf16).then(|| "ENCODING UTF16".into()),
            compression.map(Into::into),
        ];
        clauses.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
