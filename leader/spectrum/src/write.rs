//! INSERT into an external table, and CREATE EXTERNAL TABLE AS.
//!
//! The nodes write files under names that start with `_`, which no reader sees. Once all are written, the leader gives
//! them their real names and tells the data catalog. So a query that fails adds no row.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use slipher_binder::UnloadTo;
use slipher_catalog::{ExternalSchema, ExternalTable, Partition, Storage, StorageFormat};
use slipher_error::{Error, Result, bail, err};
use slipher_lake::{Layout, access_options};
use slipher_load::{FileAccess, Opener};
use slipher_metastore::DataCatalog;
use slipher_plan::{
    ExistingFiles, FileFormat, FilePlace, Plan, TextEncoding, TextFormat, TextLayout, UnloadCompression, UnloadFormat,
    UnloadOptions,
};
use slipher_unload::{Mover, WrittenFile};

use crate::define::check_table;
use crate::partitions::Partitions;
use crate::reachable;

const CONCURRENT_MOVES: usize = 16;

pub struct Writing<'a> {
    pub catalog: &'a dyn DataCatalog,
    pub access: &'a FileAccess,
    pub schema: &'a ExternalSchema,
    pub table: Arc<ExternalTable>,
    /// Whether the table is yet to be made.
    pub creates: bool,
}

impl Writing<'_> {
    /// What the nodes are to do with `rows`.
    pub async fn begin(&self, rows: Plan) -> Result<UnloadTo> {
        let (schema, table) = (self.schema, &self.table);
        check_table(schema, table)?;
        let (folder, opener) = (self.folder(&table.storage)?, Opener::new(&access_options(schema))?);
        if self.creates
            && let Some(file) = self.first_file(&table.storage, &opener).await?
        {
            bail!(DUPLICATE_OBJECT, "the location is not empty: \"{file}\" exists");
        }
        if table.partition_keys.is_empty() {
            self.require_folder(&table.storage, &opener).await?;
        }
        let layout = Layout::of(schema, table, &table.storage.format)?;
        let keys = table.partition_keys.iter().map(|key| key.name.clone());
        let names = layout.names.iter().cloned().chain(keys).collect();
        Ok(UnloadTo { rows, names, url: folder, options: unload_options(table, &layout)? })
    }

    /// Gives the number of rows.
    pub async fn finish(&self, files: Vec<WrittenFile>, options: &UnloadOptions) -> Result<u64> {
        let mover = Mover::new(&self.access.writable(&self.folder(&self.table.storage)?)?, options)?;
        let mut moves = Vec::new();
        let published = self.publish(&files, &mover, &mut moves).await;
        let hidden = files.iter().filter(|file| published.is_err() || file.rows == 0);
        let hidden = hidden.filter_map(|file| self.access.writable(&file.url).ok());
        let shown = moves.into_iter().map(|(_, to)| to).filter(|_| published.is_err());
        for place in hidden.chain(shown).collect::<Vec<_>>() {
            // Each file is at only one of its two places.
            mover.remove(&place).await.unwrap_or_default();
        }
        published.map(|()| files.iter().map(|file| file.rows).sum())
    }

    async fn publish(
        &self,
        files: &[WrittenFile],
        mover: &Mover,
        moves: &mut Vec<(FilePlace, FilePlace)>,
    ) -> Result<()> {
        let (database, table) = (&self.schema.database, &self.table);
        if files.iter().any(|file| file.ambiguous_values > 0) {
            let error = err!(DATA_EXCEPTION, "a value holds the table's delimiter or a line ending, or spells NULL");
            return Err(error.with_hint("Use Parquet or JSON, ESCAPED BY '\\\\' or another serialization.null.format."));
        }
        let has_partitions = !self.creates && !table.partition_keys.is_empty();
        let known = if has_partitions { self.catalog.partitions(database, &table.name).await? } else { Vec::new() };
        let known =
            Partitions::new(table, known)?.all.into_iter().map(|(partition, values)| (values, partition.storage));
        let (mut storages, mut added, types) = (known.collect::<HashMap<_, _>>(), Vec::new(), table.key_types()?);
        let (opener, mut checked) = (Opener::new(&access_options(self.schema))?, HashSet::new());
        for file in files.iter().filter(|file| file.rows > 0) {
            let values = file.partition.iter().map(|value| value.as_deref().unwrap_or(Partition::NULL)).zip(&types);
            let values = values.map(|(value, ty)| Partition::value(value, *ty)).collect::<Result<Vec<_>>>()?;
            let spelt = table.spell_partition(&values)?;
            let storage = storages.entry(values).or_insert_with(|| {
                let storage = Storage { location: table.partition_location(&spelt), ..table.storage.clone() };
                added.push(Partition { values: spelt.clone(), storage: storage.clone() });
                storage
            });
            let name = file.name[file.folder.len()..].trim_start_matches('_');
            let to = self.access.writable(&(self.folder(storage)? + name))?;
            if checked.insert(spelt.clone()) {
                self.require_folder(storage, &opener).await?;
            }
            if !mover.reaches(&to) || !self.reads_as_table(&storage.format)? {
                let what = format!("INSERT into partition {spelt:?}, whose bucket or format is not the table's,");
                return Err(Error::not_supported(what));
            }
            moves.push((self.access.writable(&file.url)?, to));
        }
        let renames: Vec<_> = moves.iter().map(|(from, to)| mover.rename(from, to)).collect();
        // All are awaited, so that none is still under way when a failure removes the files.
        let renamed: Vec<_> = stream::iter(renames).buffer_unordered(CONCURRENT_MOVES).collect().await;
        renamed.into_iter().collect::<Result<()>>()?;
        if self.creates {
            self.catalog.create_table(database, table).await?;
        }
        match table.partition_keys.is_empty() || added.is_empty() {
            true => Ok(()),
            false => self.catalog.add_partitions(database, table, &added, true).await,
        }
    }

    async fn first_file(&self, storage: &Storage, opener: &Opener) -> Result<Option<String>> {
        let listed = self.access.files_of_tables(vec![reachable(self.schema, &storage.location)?], opener).await?;
        Ok(listed.iter().flatten().next().map(|file| file.place.to_string()))
    }

    /// A folder of the same name would hide a manifest or a single file, and with it the rows that are there.
    async fn require_folder(&self, storage: &Storage, opener: &Opener) -> Result<()> {
        if !storage.location.ends_with('/')
            && let Some(file) = self.first_file(storage, opener).await?
            && !file.starts_with(&self.access.writable(&self.folder(storage)?)?.to_string())
        {
            return Err(Error::not_supported("INSERT into a location that is a manifest or a file"));
        }
        Ok(())
    }

    /// Whether a partition of this format reads back what is written in the table's.
    fn reads_as_table(&self, format: &StorageFormat) -> Result<bool> {
        let own = &self.table.storage.format;
        let layout = |format| Layout::of(self.schema, &self.table, format);
        Ok(format == own || format.serde.is_empty() || layout(format)? == layout(own)?)
    }

    fn folder(&self, storage: &Storage) -> Result<String> {
        Ok(format!("{}/", reachable(self.schema, &storage.location)?.trim_end_matches('/')))
    }
}

fn unload_options(table: &ExternalTable, layout: &Layout) -> Result<UnloadOptions> {
    let property = |name: &str| table.properties.get(name).map(|value| value.to_ascii_lowercase());
    let megabytes = match property("write.maxfilesize.mb").map(|size| size.parse::<u64>()) {
        None => u64::from(u32::MAX),
        Some(Ok(megabytes @ 5..=6200)) => megabytes,
        Some(_) => bail!(INVALID_PARAMETER_VALUE, "write.maxfilesize.mb must be a whole number from 5 to 6200"),
    };
    let format = match (layout.options.format, property("compression_type").as_deref()) {
        (FileFormat::Parquet, None | Some("snappy" | "none")) => {
            UnloadFormat::Parquet { row_group_bytes: UnloadOptions::ROW_GROUP_BYTES }
        }
        (FileFormat::Parquet, Some(other)) => {
            return Err(Error::not_supported(format_args!("writing Parquet as {other}")));
        }
        (_, compression) => UnloadFormat::Text(text_format(layout)?, text_compression(compression)?),
    };
    let is_nested = table.columns.iter().any(|column| column.parsed_type().is_ok_and(|ty| ty.is_nested()));
    if is_nested && layout.options.format != FileFormat::Json {
        return Err(Error::not_supported("writing nested columns in another format than JSON"));
    }
    Ok(UnloadOptions {
        authorization: layout.options.authorization.clone(),
        region: layout.options.region.clone(),
        partition_by: (table.columns.len()..table.all_columns().count()).collect(),
        parallel: !matches!(property("write.parallel").as_deref(), Some("off" | "false")),
        max_file_bytes: Mover::MAX_FILE_BYTES.min(megabytes << 20),
        file_stem: format!("_{}_", uuid::Uuid::new_v4().simple()),
        existing: ExistingFiles::Overwrite,
        ..UnloadOptions::new(format)
    })
}

fn text_compression(name: Option<&str>) -> Result<Option<UnloadCompression>> {
    Ok(match name {
        None | Some("none") => None,
        Some("gzip") => Some(UnloadCompression::Gzip),
        Some("bzip2") => Some(UnloadCompression::Bzip2),
        Some("zstd") => Some(UnloadCompression::Zstd),
        Some(other) => return Err(Error::not_supported(format_args!("writing text as {other}"))),
    })
}

/// One that the table's own reader reads back.
fn text_format(Layout { options, pattern, .. }: &Layout) -> Result<TextFormat> {
    let refusal = || Error::not_supported("writing this format, or with these properties,");
    let byte = |text: &Option<String>| match text.as_deref().map(str::as_bytes) {
        Some(&[byte]) => Ok(byte),
        Some(b"\\t") => Ok(b'\t'),
        _ => Err(refusal()),
    };
    let headers = u64::from(options.format != FileFormat::Json);
    if pattern.is_some() || options.ignore_header > headers || options.encoding != TextEncoding::Utf8 {
        return Err(refusal());
    }
    let layout = match options.format {
        FileFormat::Json if !options.strip_outer_array => TextLayout::Json,
        FileFormat::Csv => {
            let quote = byte(&options.quote)?;
            TextLayout::Csv { delimiter: byte(&options.delimiter)?, quote, escape: quote, always_quote: false }
        }
        FileFormat::Text => {
            let (add_quotes, escape) = (options.remove_quotes, options.escape);
            TextLayout::Delimited { delimiter: byte(&options.delimiter)?, add_quotes, escape }
        }
        _ => return Err(refusal()),
    };
    let null = options.null_as.clone().unwrap_or_else(|| "\\N".into());
    Ok(TextFormat { layout, null, header: options.ignore_header == 1 })
}
