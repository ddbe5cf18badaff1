//! The table that reads a group of files.

use std::collections::{BTreeMap, HashMap, HashSet};

use slipher_catalog::{ExternalColumn, ExternalTable, ExternalType, Storage, StorageFormat};
use slipher_error::{Error, Result, bail, err};
use slipher_lake::{DETECT_LAYOUT, WIDEN_TYPES, compression_by_name};
use slipher_load::Shape;
use slipher_plan::{FileFormat, TextEncoding};
use slipher_types::SqlType;

use super::File;
use super::grouping::Group;
use super::memory::{Dialect, Survey};
use super::partitions::Partitioning;

const MAX_COLUMNS: usize = 1600;
const HEADER_LINES: &str = "skip.header.line.count";
const CLASSIFICATION: &str = "classification";

pub struct Definition<'a> {
    pub location: String,
    /// The location of each partition.
    pub partitions: BTreeMap<Vec<String>, String>,
    keys: Vec<String>,
    /// What the files call each column, in the order in which they first do.
    fields: Vec<(String, Shape)>,
    files: Vec<&'a File>,
}

impl<'a> Definition<'a> {
    pub fn of(group: &Group<'a>, remarks: &mut Vec<String>) -> Result<Self> {
        check_formats(&group.files)?;
        check_headers(&group.files, remarks)?;
        let Partitioning { keys, locations } = Partitioning::of(group, remarks)?;
        let (mut fields, mut places) = (Vec::<(String, Shape)>::new(), HashMap::new());
        for file in &group.files {
            for (name, shape) in &file.survey.columns {
                let place = *places.entry(name).or_insert(fields.len());
                if place == fields.len() {
                    fields.push((name.clone(), Shape::Unknown));
                }
                fields[place].1.merge(shape.clone());
            }
            if fields.len() + keys.len() > MAX_COLUMNS {
                bail!(TOO_MANY_COLUMNS, "with \"{}\", the table has more than {MAX_COLUMNS} columns", file.url);
            }
        }
        Ok(Self { location: group.location.clone(), partitions: locations, keys, fields, files: group.files.clone() })
    }

    /// The next version of `before`, whose columns keep their order. With `only_adds`, they keep everything.
    pub fn table(&self, before: &ExternalTable, only_adds: bool) -> Result<ExternalTable> {
        let (mut table, dialect) = (before.clone(), &self.files[0].survey.dialect);
        let fields = self.set_columns(&mut table, only_adds);
        let key = |name: &String| {
            let declared = before.partition_keys.iter().find(|key| key.name == *name).filter(|_| only_adds);
            declared.cloned().unwrap_or_else(|| ExternalColumn { name: name.clone(), ty: "string".into() })
        };
        table.partition_keys = self.keys.iter().map(key).collect();
        table.storage = Storage { location: self.location.clone(), format: storage_format(dialect)? };
        let is_usual = |file: &&File| is_read_as_declared(file, dialect, &fields);
        let properties = [
            (CLASSIFICATION, Some(classification(dialect.format).to_owned())),
            (HEADER_LINES, (dialect.header_lines > 0).then(|| dialect.header_lines.to_string())),
            (DETECT_LAYOUT, (!self.files.iter().all(is_usual)).then(|| "true".to_owned())),
            (WIDEN_TYPES, Some("true".to_owned())),
        ];
        for (name, value) in properties {
            table.properties.remove(name);
            table.properties.extend(value.map(|value| (name.to_owned(), value)));
        }
        table.properties.entry("surplus_char_handling".into()).or_insert_with(|| "FAIL".into());
        Ok(table)
    }

    /// Gives what the files call each of the columns.
    fn set_columns(&self, table: &mut ExternalTable, only_adds: bool) -> Vec<String> {
        let field_of = |table: &ExternalTable, column: &ExternalColumn| {
            table.properties.get(&format!("mapping.{}", column.name)).unwrap_or(&column.name).to_lowercase()
        };
        let mut unplaced: HashMap<_, _> = self.fields.iter().map(|(name, shape)| (name, shape)).collect();
        let mut columns = Vec::new();
        for column in &table.columns {
            let field = field_of(table, column);
            match unplaced.remove(&field) {
                _ if only_adds => columns.push((field, column.clone())),
                Some(shape) => columns.push((field, column_of(&column.name, shape))),
                None => {}
            }
        }
        let added = self.fields.iter().filter(|(name, _)| unplaced.contains_key(name));
        columns.extend(added.map(|(name, shape)| (name.clone(), column_of(name, shape))));
        // A field with a key's name need not have its value, so it stays, under another name.
        let mut taken: HashSet<_> = self.keys.iter().cloned().collect();
        for (field, column) in &mut columns {
            while !taken.insert(column.name.clone()) {
                column.name += "_in_file";
            }
            if column.name != *field {
                table.properties.insert(format!("mapping.{}", column.name), field.clone());
            }
        }
        let (fields, columns) = columns.into_iter().unzip();
        table.columns = columns;
        fields
    }
}

/// Almost anything reads as delimited text, so such a file among others is taken for a damaged one.
fn check_formats(files: &[&File]) -> Result<()> {
    let first = |is_text: bool| files.iter().find(|file| (file.survey.dialect.format == FileFormat::Csv) == is_text);
    let Some((text, other)) = first(true).zip(first(false)) else { return Ok(()) };
    let format = classification(other.survey.dialect.format);
    Err(err!(BAD_COPY_FILE_FORMAT, "\"{}\" cannot be read as {format}, which \"{}\" is", text.url, other.url))
}

/// Headers are guessed. A wrong guess loses a row, and gives its file columns that no other has.
fn check_headers(files: &[&File], remarks: &mut Vec<String>) -> Result<()> {
    let (mut names, mut doubted) = (HashSet::new(), None);
    for file in files.iter().filter(|file| file.survey.dialect.format == FileFormat::Csv) {
        let Survey { dialect, columns, .. } = &*file.survey;
        if !names.is_empty() && !columns.iter().any(|(name, _)| names.contains(name)) {
            let (own, other) = (&file.url, &files[0].url);
            let error = err!(BAD_COPY_FILE_FORMAT, "\"{own}\" and \"{other}\" have no column name in common");
            return Err(error.with_hint("Give every file a header, or define the table with CREATE EXTERNAL TABLE."));
        }
        names.extend(columns.iter().map(|(name, _)| name));
        let has_only_words = columns.iter().all(|(_, shape)| shape.sql_type().is_text());
        if dialect.header_lines > 1 || dialect.header_lines == 1 && has_only_words {
            doubted.get_or_insert((&file.url, dialect.header_lines));
        }
    }
    remarks.extend(doubted.map(|(url, lines)| format!("\"{url}\" is taken to start with {lines} line(s) of header")));
    Ok(())
}

/// Whether a table of this dialect, whose columns are these fields, reads the file without examining it first.
fn is_read_as_declared(file: &File, dialect: &Dialect, fields: &[String]) -> bool {
    let survey = &file.survey;
    let is_in_order = || survey.columns.iter().map(|(name, _)| name).eq(fields.iter().take(survey.columns.len()));
    survey.dialect == *dialect
        && compression_by_name(dialect.format, &file.url).is_ok_and(|named| named == survey.compression)
        && (dialect.format != FileFormat::Csv || is_in_order())
}

fn classification(format: FileFormat) -> &'static str {
    match format {
        FileFormat::Json => "json",
        FileFormat::Parquet => "parquet",
        FileFormat::Orc => "orc",
        FileFormat::Avro => "avro",
        _ => "csv",
    }
}

fn storage_format(dialect: &Dialect) -> Result<StorageFormat> {
    let (stored_as, serde) = match dialect.format {
        FileFormat::Json => ("TEXTFILE".into(), Some(StorageFormat::JSON_SERDE)),
        FileFormat::Csv => ("TEXTFILE".into(), Some(StorageFormat::CSV_SERDE)),
        format => (classification(format).to_ascii_uppercase(), None),
    };
    let format = StorageFormat::stored_as(&stored_as).ok_or_else(|| Error::internal("a format has no classes"))?;
    let properties = [
        ("separatorChar", dialect.delimiter.as_deref()),
        ("strip.outer.array", dialect.is_outer_array.then_some("true")),
        ("serialization.encoding", (dialect.encoding == TextEncoding::Utf16).then_some("UTF-16")),
    ];
    let serde_properties =
        properties.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
    Ok(StorageFormat { serde: serde.map_or(format.serde.clone(), Into::into), serde_properties, ..format })
}

fn column_of(name: &str, shape: &Shape) -> ExternalColumn {
    ExternalColumn { name: name.to_owned(), ty: type_of(shape).to_string() }
}

fn type_of(shape: &Shape) -> ExternalType {
    let can_be_spelt = |(name, _): &(String, Shape)| !name.is_empty() && !name.contains('`');
    match shape {
        Shape::Array(element) => ExternalType::Array(Box::new(type_of(element))),
        Shape::Map(key, value) if key.sql_type() != SqlType::Super => {
            ExternalType::Map(key.sql_type(), Box::new(type_of(value)))
        }
        Shape::Struct(members) if !members.is_empty() && members.iter().all(can_be_spelt) => {
            ExternalType::Struct(members.iter().map(|(name, shape)| (name.clone(), type_of(shape))).collect())
        }
        _ if shape.sql_type() == SqlType::VARCHAR_MAX => ExternalType::String,
        _ => ExternalType::Scalar(shape.sql_type()),
    }
}
