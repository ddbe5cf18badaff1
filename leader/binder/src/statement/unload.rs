//! UNLOAD and its options.

use std::ops::RangeInclusive;

use itertools::Itertools;
use slipher_catalog::Privilege;
use slipher_error::{Result, bail, err};
use slipher_parser::{CopyArgument, Unload};
use slipher_plan::{
    Encryption, ExistingFiles, ManifestDetail, Plan, TextFormat, TextLayout, UnloadCompression, UnloadFormat,
    UnloadOptions,
};

use super::transfer::Options;
use crate::Action;
use crate::binder::Binder;

const FILE_BYTES: RangeInclusive<u64> = 5 << 20..=UnloadOptions::MAX_FILE_BYTES;
const ROW_GROUP_BYTES: RangeInclusive<u64> = UnloadOptions::ROW_GROUP_BYTES..=128 << 20;
const MAX_FIXED_WIDTH: usize = 4 << 20;

/// An UNLOAD whose destination is yet to be checked.
#[derive(Debug)]
pub struct UnloadTo {
    pub rows: Plan,
    /// Of the fields of `rows`.
    pub names: Vec<String>,
    pub url: String,
    pub options: UnloadOptions,
}

#[derive(Clone, Copy)]
enum Format {
    Csv,
    Json,
    Parquet,
}

impl<'a> Binder<'a> {
    pub(super) fn unload(&mut self, unload: &'a Unload) -> Result<Action> {
        let relation = self.whole_query(&unload.query)?;
        let names: Vec<_> = relation.columns.into_iter().map(|column| column.name).collect();
        let position = |name| {
            let name = self.fold(name);
            match names.iter().positions(|known| *known == name).at_most_one() {
                Ok(Some(at)) => Ok(at),
                Ok(None) => bail!(UNDEFINED_COLUMN, "the partition column \"{name}\" is not in the query's result"),
                Err(_) => bail!(AMBIGUOUS_COLUMN, "the partition column \"{name}\" is ambiguous"),
            }
        };
        let partition_by = unload.partition_by.iter().map(position).collect::<Result<_>>()?;
        let mut written = Options(unload.options.clone());
        let options = unload_options(&mut written, &names, partition_by)?;
        written.finish("UNLOAD", &unload.options)?;
        self.require_roles(Privilege::AssumeRoleToUnload, &unload.url, &options.authorization)?;
        Ok(Action::Unload(Box::new(UnloadTo { rows: relation.plan, names, url: unload.url.clone(), options })))
    }
}

fn unload_options(written: &mut Options, names: &[String], partition_by: Vec<usize>) -> Result<UnloadOptions> {
    let include_partition_columns = written.flag("PARTITION")? && written.flag("INCLUDE")?;
    if let Some(at) = partition_by.iter().duplicates().next() {
        bail!(DUPLICATE_COLUMN, "the partition column \"{}\" is given more than once", names[*at]);
    }
    let stored = names.iter().enumerate().filter(|(at, _)| include_partition_columns || !partition_by.contains(at));
    let stored: Vec<_> = stored.map(|(_, name)| name).collect();
    if stored.is_empty() {
        let error = err!(INVALID_COLUMN_REFERENCE, "PARTITION BY leaves no column for the files");
        return Err(error.with_hint("Add INCLUDE to keep the partition columns in them."));
    }
    let authorization = written.authorization()?;
    let parallel = written.take("PARALLEL", "ON or OFF", |argument| match argument {
        None => Some(true),
        Some(CopyArgument::Word(word)) if word == "ON" || word == "TRUE" => Some(true),
        Some(CopyArgument::Word(word)) if word == "OFF" || word == "FALSE" => Some(false),
        Some(_) => None,
    })?;
    let manifest = match written.flag("MANIFEST")? {
        true if written.flag("VERBOSE")? => Some(ManifestDetail::Verbose),
        wanted => wanted.then_some(ManifestDetail::Plain),
    };
    let existing = [("ALLOWOVERWRITE", ExistingFiles::Overwrite), ("CLEANPATH", ExistingFiles::Clean)];
    Ok(UnloadOptions {
        encryption: encryption(written, &authorization)?,
        authorization,
        region: written.text("REGION")?,
        format: format(written, &stored)?,
        partition_by,
        include_partition_columns,
        parallel: parallel.unwrap_or(true),
        max_file_bytes: size(written, "MAXFILESIZE", FILE_BYTES, "5 MB to 6.2 GB")?.unwrap_or(*FILE_BYTES.end()),
        file_stem: String::new(),
        extension: written.text("EXTENSION")?.map(|written| extension(&written)).transpose()?,
        manifest,
        existing: written.choice(&existing)?.unwrap_or(ExistingFiles::Refuse),
    })
}

fn encryption(written: &mut Options, authorization: &slipher_plan::Authorization) -> Result<Option<Encryption>> {
    let kms_key = written.text("KMS_KEY_ID")?;
    if kms_key.is_some() && !written.has("ENCRYPTED") {
        bail!(SYNTAX_ERROR, "KMS_KEY_ID must be given with ENCRYPTED");
    }
    match (kms_key, written.master_key(authorization)?) {
        (Some(_), Some(_)) => bail!(SYNTAX_ERROR, "KMS_KEY_ID and MASTER_SYMMETRIC_KEY cannot be given together"),
        (kms_key, master_key) => Ok(kms_key.map(Encryption::Kms).or(master_key.map(Encryption::MasterKey))),
    }
}

fn format(written: &mut Options, names: &[&String]) -> Result<UnloadFormat> {
    let format = written.choice(&[("CSV", Format::Csv), ("JSON", Format::Json), ("PARQUET", Format::Parquet)])?;
    if let (Some(Format::Json | Format::Parquet), Some(name)) = (format, names.iter().duplicates().next()) {
        return Err(err!(DUPLICATE_COLUMN, "two columns are named \"{name}\"").with_hint("Give each a name with AS."));
    }
    let layout = match format {
        Some(Format::Parquet) => {
            written.refuse("ADDQUOTES BZIP2 DELIMITER ESCAPE FIXEDWIDTH GZIP HEADER NULL ZSTD", "PARQUET")?;
            let bytes = size(written, "ROWGROUPSIZE", ROW_GROUP_BYTES, "32 MB to 128 MB")?;
            return Ok(UnloadFormat::Parquet { row_group_bytes: bytes.unwrap_or(UnloadOptions::ROW_GROUP_BYTES) });
        }
        Some(Format::Json) => {
            written.refuse("ADDQUOTES DELIMITER ESCAPE FIXEDWIDTH HEADER NULL", "JSON")?;
            TextLayout::Json
        }
        Some(Format::Csv) => {
            written.refuse("ADDQUOTES ESCAPE FIXEDWIDTH", "CSV")?;
            let delimiter = delimiter(written, b',', b"\"")?;
            TextLayout::Csv { delimiter, quote: b'"', escape: b'"', always_quote: false }
        }
        None if let Some(widths) = written.text("FIXEDWIDTH")? => {
            written.refuse("ADDQUOTES DELIMITER ESCAPE HEADER", "FIXEDWIDTH")?;
            TextLayout::FixedWidth(fixed_widths(&widths, names.len())?)
        }
        None => {
            let (add_quotes, escape) = (written.flag("ADDQUOTES")?, written.flag("ESCAPE")?);
            let marks: Vec<_> = add_quotes.then_some(b'"').into_iter().chain(escape.then_some(b'\\')).collect();
            TextLayout::Delimited { delimiter: delimiter(written, b'|', &marks)?, add_quotes, escape }
        }
    };
    written.refuse("ROWGROUPSIZE", "any format but PARQUET")?;
    let compressions =
        [("BZIP2", UnloadCompression::Bzip2), ("GZIP", UnloadCompression::Gzip), ("ZSTD", UnloadCompression::Zstd)];
    let text = TextFormat { layout, null: written.text("NULL")?.unwrap_or_default(), header: written.flag("HEADER")? };
    Ok(UnloadFormat::Text(text, written.choice(&compressions)?))
}

/// It must differ from the format's other `marks`.
fn delimiter(written: &mut Options, default: u8, marks: &[u8]) -> Result<u8> {
    let delimiter = written.character("DELIMITER")?.unwrap_or(default);
    if marks.contains(&delimiter) {
        bail!(INVALID_PARAMETER_VALUE, "DELIMITER cannot be the quote or the escape character");
    }
    Ok(delimiter)
}

fn size(written: &mut Options, name: &str, allowed: RangeInclusive<u64>, spelt: &str) -> Result<Option<u64>> {
    match written.number(name)? {
        Some(bytes) if !allowed.contains(&bytes) => bail!(INVALID_PARAMETER_VALUE, "{name} must be from {spelt}"),
        bytes => Ok(bytes),
    }
}

fn extension(written: &str) -> Result<String> {
    let extension = written.strip_prefix('.').unwrap_or(written);
    if extension.is_empty() || extension.contains(|c: char| c == '/' || c.is_control()) {
        bail!(INVALID_PARAMETER_VALUE, "EXTENSION must be the end of a file's name, such as 'csv.gz'");
    }
    Ok(extension.to_owned())
}

fn fixed_widths(list: &str, columns: usize) -> Result<Vec<usize>> {
    let width = |item: &str| item.rsplit_once(':')?.1.trim().parse().ok().filter(|width| *width > 0);
    match list.split(',').map(width).collect::<Option<Vec<usize>>>() {
        Some(widths)
            if widths.iter().any(|width| *width > MAX_FIXED_WIDTH)
                || widths.iter().sum::<usize>() > MAX_FIXED_WIDTH =>
        {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a row of FIXEDWIDTH has at most {MAX_FIXED_WIDTH} bytes")
        }
        Some(widths) if widths.len() == columns => Ok(widths),
        _ => bail!(INVALID_PARAMETER_VALUE, "FIXEDWIDTH takes label:width for each of the {columns} columns"),
    }
}
