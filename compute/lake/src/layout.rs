//! What a table's SerDe and properties mean to the readers. Properties that are not named here describe the table, and
//! change no result.

use std::collections::HashMap;

use slipher_catalog::{ExternalSchema, ExternalTable, Properties, StorageFormat};
use slipher_error::{Error, Result, bail, err};
use slipher_load::{Handling, Inferred, Tolerance};
use slipher_plan::{Authorization, Compression, CopyOptions, FileFormat, TextEncoding};

/// With this property, each file is read in the format and by the header that it is found to have.
pub const DETECT_LAYOUT: &str = "detect_layout";
/// With this one, Parquet and ORC columns of any type may be strings, and decimals may be doubles.
pub const WIDEN_TYPES: &str = "widen_types";

/// Properties that would change which rows a table has, with the one value that is supported. Any other value of the
/// first three marks a table whose log, not its folder, lists its files.
const FIXED: [(&str, &[&str]); 7] = [
    ("table_type", &["hive", "external_table"]),
    ("spark.sql.sources.provider", &["hive", "parquet", "orc", "avro", "json", "csv"]),
    ("transactional", &["false"]),
    ("skip.footer.line.count", &["0"]),
    ("line.delim", &["\n", "\\n", "\r\n", "10"]),
    ("case.insensitive", &["true"]),
    ("dots.in.keys", &["false"]),
];

/// The ends of the names of Hive's input formats that read every file of a folder in full.
const INPUT_FORMATS: [&str; 5] = [
    ".TextInputFormat",
    ".MapredParquetInputFormat",
    ".OrcInputFormat",
    ".AvroContainerInputFormat",
    ".LzoTextInputFormat",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// Its compression is for the files whose names tell none.
    pub options: CopyOptions,
    pub by_position: bool,
    /// Whether each file has a layout of its own, which [`Layout::found_in`] gives.
    pub varies: bool,
    pub tolerance: Tolerance,
    /// RegexSerDe's, with a group for each column.
    pub pattern: Option<String>,
    /// What the files call each column.
    pub names: Vec<String>,
}

/// Those with which a schema's files are reached.
pub fn access_options(schema: &ExternalSchema) -> CopyOptions {
    let authorization = schema.iam_role.clone().map_or(Authorization::Server, Authorization::Role);
    CopyOptions { authorization, region: schema.region.clone(), ..CopyOptions::default() }
}

/// The SerDe's properties, and the table's, which win. Their names are in lower case.
struct Settings(Properties);

impl Settings {
    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    fn word(&self, name: &str) -> Option<String> {
        self.0.get(name).map(|value| value.to_ascii_lowercase())
    }

    fn is_on(&self, name: &str) -> bool {
        self.word(name).is_some_and(|value| value == "true")
    }

    /// `own` is the value that mends rather than handles, such as TRUNCATE. `None` stands for that one.
    fn handling(&self, name: &str, own: &str, disabled: Option<Handling>) -> Result<Option<Handling>> {
        Ok(match self.word(name).as_deref() {
            None if self.is_on("data_cleansing_enabled") => Some(Handling::SetToNull),
            None | Some("disabled") => disabled,
            Some("fail") => Some(Handling::Fail),
            Some("set_to_null") => Some(Handling::SetToNull),
            Some("drop_row") => Some(Handling::DropRow),
            Some(value) if value == own && !own.is_empty() => None,
            Some(value) => bail!(INVALID_PARAMETER_VALUE, "the table property {name} cannot be '{value}'"),
        })
    }
}

impl Layout {
    pub fn of(schema: &ExternalSchema, table: &ExternalTable, format: &StorageFormat) -> Result<Self> {
        let properties = format.serde_properties.iter().chain(&table.properties);
        let settings = Settings(properties.map(|(name, value)| (name.to_ascii_lowercase(), value.clone())).collect());
        refuse_unread(format, &settings)?;
        let name = |name: &String| settings.text(&format!("mapping.{name}")).unwrap_or_else(|| name.clone());
        let mut layout = Self {
            options: access_options(schema),
            by_position: false,
            varies: settings.is_on(DETECT_LAYOUT),
            tolerance: Tolerance::default(),
            pattern: None,
            names: table.columns.iter().map(|column| name(&column.name)).collect(),
        };
        layout.set_format(&format.serde, &settings)?;
        layout.set_tolerance(&settings)?;
        if !matches!(layout.options.format, FileFormat::Parquet | FileFormat::Orc | FileFormat::Avro) {
            layout.set_text_options(&settings)?;
        }
        Ok(layout)
    }

    /// That of one file, with the position of each column in it. A column that it lacks lies beyond its last.
    pub fn found_in(&self, Inferred { options: found, columns, .. }: Inferred) -> (Self, Vec<usize>) {
        let by_position = found.format == FileFormat::Csv;
        let options = CopyOptions {
            serialize_to_json: matches!(found.format, FileFormat::Parquet | FileFormat::Orc),
            fill_record: by_position,
            null_as: self.options.null_as.clone().filter(|_| by_position),
            replacement: self.options.replacement.clone(),
            truncate_columns: self.options.truncate_columns,
            ..found
        };
        let fields: HashMap<_, _> =
            columns.iter().enumerate().map(|(at, (name, _))| (name.to_lowercase(), at)).collect();
        let position =
            |(at, name): (usize, &String)| fields.get(&name.to_lowercase()).map_or(columns.len() + at, |at| *at);
        let positions = self.names.iter().enumerate().map(position).collect();
        (Self { options, by_position, varies: false, pattern: None, ..self.clone() }, positions)
    }

    fn set_format(&mut self, serde: &str, settings: &Settings) -> Result<()> {
        let options = &mut self.options;
        match serde.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "parquethiveserde" => {
                (options.format, options.serialize_to_json) = (FileFormat::Parquet, true);
                self.by_position = settings.is_on("parquet.column.index.access");
            }
            "orcserde" => {
                (options.format, options.serialize_to_json) = (FileFormat::Orc, true);
                self.by_position = settings.word("orc.schema.resolution").is_some_and(|way| way != "name");
            }
            "avroserde" => options.format = FileFormat::Avro,
            "jsonserde" => {
                options.format = FileFormat::Json;
                options.strip_outer_array = settings.is_on("strip.outer.array");
                self.tolerance.skips_malformed_rows = settings.is_on("ignore.malformed.json");
            }
            "lazysimpleserde" => {
                let code =
                    |delimiter: String| delimiter.parse::<u8>().map_or(delimiter, |code| char::from(code).into());
                let delimiter = settings.text("field.delim").or(settings.text("serialization.format"));
                options.delimiter = Some(delimiter.map_or_else(|| "\u{1}".into(), code));
                options.escape = is_escaped(settings.text("escape.delim"))?;
            }
            "opencsvserde" => {
                let quote = settings.text("quotechar").unwrap_or_else(|| "\"".into());
                options.delimiter = Some(settings.text("separatorchar").unwrap_or_else(|| ",".into()));
                match is_escaped(settings.text("escapechar").filter(|escape| *escape != quote))? {
                    true if quote == "\"" => (options.escape, options.remove_quotes) = (true, true),
                    true => return Err(Error::not_supported("escapeChar together with another quoteChar than \"")),
                    false => (options.format, options.quote) = (FileFormat::Csv, Some(quote)),
                }
            }
            "regexserde" => {
                let missing = || err!(INVALID_PARAMETER_VALUE, "RegexSerDe needs the property input.regex");
                let flags = if settings.is_on("input.regex.case.insensitive") { "(?i)" } else { "" };
                self.pattern = Some(flags.to_owned() + &settings.text("input.regex").ok_or_else(missing)?);
            }
            _ => return Err(Error::not_supported(format_args!("the SerDe \"{serde}\""))),
        }
        Ok(())
    }

    fn set_text_options(&mut self, settings: &Settings) -> Result<()> {
        let options = &mut self.options;
        let header = settings.text("skip.header.line.count").map_or(Ok(0), |lines| lines.parse());
        options.ignore_header =
            header.map_err(|_| err!(INVALID_PARAMETER_VALUE, "skip.header.line.count must be a whole number"))?;
        options.compression = match settings.word("compression_type").as_deref() {
            None | Some("none") => None,
            Some("gzip") => Some(Compression::Gzip),
            Some("bzip2") => Some(Compression::Bzip2),
            Some("zstd") => Some(Compression::Zstd),
            Some(other) => return Err(Error::not_supported(format_args!("text that is compressed as {other}"))),
        };
        options.encoding =
            match settings.word("serialization.encoding").map(|name| name.replace(['-', '_'], "")).as_deref() {
                None | Some("utf8") => TextEncoding::Utf8,
                Some("utf16") => TextEncoding::Utf16,
                Some("utf16le") => TextEncoding::Utf16Le,
                Some("utf16be") => TextEncoding::Utf16Be,
                Some("iso88591" | "latin1") => TextEncoding::Iso88591,
                Some(other) => return Err(Error::not_supported(format_args!("the encoding {other}"))),
            };
        if options.format != FileFormat::Json {
            self.by_position = true;
            options.null_as = settings.text("serialization.null.format");
            // These two keep the rows from depending on which columns are read.
            options.ignore_blank_lines = self.names.len() > 1;
            options.fill_record = true;
        }
        Ok(())
    }

    fn set_tolerance(&mut self, settings: &Settings) -> Result<()> {
        let (tolerance, fail) = (&mut self.tolerance, Some(Handling::Fail));
        match settings.handling("invalid_char_handling", "replace", fail)? {
            Some(handling) => tolerance.invalid_characters = handling,
            None => self.options.replacement = settings.text("replacement_char").or(Some("?".into())),
        }
        match settings.handling("surplus_char_handling", "truncate", None)? {
            Some(handling) => tolerance.surplus_characters = handling,
            None => self.options.truncate_columns = true,
        }
        // It has no work, as a binary column takes the longest value that a file may hold.
        settings.handling("surplus_bytes_handling", "truncate", None)?;
        tolerance.overflows = settings.handling("numeric_overflow_handling", "", fail)?.unwrap_or_default();
        tolerance.widens_types = settings.is_on(WIDEN_TYPES);
        let fills = Some(Handling::SetToNull);
        tolerance.field_counts = settings.handling("column_count_mismatch_handling", "", fills)?.unwrap_or_default();
        tolerance.reads_any_text = settings.text("column_count_mismatch_handling").is_some();
        Ok(())
    }
}

fn is_escaped(escape: Option<String>) -> Result<bool> {
    match escape.as_deref() {
        None => Ok(false),
        Some("\\") => Ok(true),
        Some(_) => Err(Error::not_supported("another escape character than the backslash")),
    }
}

fn refuse_unread(format: &StorageFormat, settings: &Settings) -> Result<()> {
    for (name, supported) in FIXED {
        if let Some(value) = settings.word(name).filter(|value| !supported.contains(&value.as_str())) {
            return Err(Error::not_supported(format_args!("an external table with {name} = '{value}'")));
        }
    }
    if !format.input.is_empty() && !INPUT_FORMATS.iter().any(|end| format.input.ends_with(end)) {
        return Err(Error::not_supported(format_args!("the input format \"{}\"", format.input)));
    }
    Ok(())
}
