//! Runs a COPY whose files are known, settles its bad rows, and logs it.

use std::sync::Arc;

use slipher_binder::{CopyInto, Modification};
use slipher_error::Result;
use slipher_history::{History, LoadError, LoadId, LoadRecord, LoadedFile, RunningQuery, now};
use slipher_plan::{FileFormat, FileSource, LoadReport, RejectedRow, Slots};
use slipher_sources::{Feed, Request, Staging};
use slipher_types::SqlType;

use super::{Scope, load_notices};

/// Logs a load when it is dropped, and so also one that fails or is cancelled.
struct Logged {
    history: History,
    record: LoadRecord,
}

impl Drop for Logged {
    fn drop(&mut self) {
        self.record.id.end = now();
        self.history.log(&self.record);
    }
}

impl Scope {
    pub(super) async fn copy(&mut self, copy: &CopyInto, slots: &mut Slots, record: &mut RunningQuery) -> Result<u64> {
        let (shared, feed) = (Arc::clone(&self.shared), self.feed.take());
        let job = if let Some(Feed::Job(job, _)) = feed { Some(job) } else { None };
        let lease = self.work.lease(&shared.services.catalog).await?;
        let gathered = slipher_sources::gather(Request {
            url: &copy.url,
            options: copy.options.clone(),
            columns: copy.column_names(),
            feed,
            catalog: &shared.services.catalog.current(),
            user: self.identity.user.id,
            files: &shared.services.files,
            store: &shared.services.store,
            lease,
        })
        .await;
        let (source, staging) = match gathered {
            Ok((source, staging)) => (Ok(source), Some(staging)),
            Err(error) => (Err(error), None),
        };
        let warnings = staging.iter().flat_map(Staging::warnings);
        self.notices.extend(warnings.map(|warning| crate::Notice::new(crate::Severity::Warning, warning)));
        self.load(copy, source, job, slots, record).await
    }

    /// Adds the rows within the transaction, and counts them. `source` is the outcome of listing the files, and `job` the
    /// id of the copy job that the load is for.
    pub(super) async fn load(
        &mut self,
        copy: &CopyInto,
        source: Result<FileSource>,
        job: Option<u64>,
        slots: &mut Slots,
        record: &mut RunningQuery,
    ) -> Result<u64> {
        let recent = Arc::clone(&self.identity.recent);
        {
            let mut recent = recent.lock();
            (recent.copy, recent.query, recent.copied_rows) = (Some(record.id()), Some(record.id()), 0);
        }
        let mut logged = self.begin_load(copy, job, record);
        let source = Arc::new(source?);
        (logged.record.files, logged.record.bytes) = (source.files.len() as u64, source.total_bytes);
        let insert = Modification::insert(copy.table.clone(), copy.rows(Arc::clone(&source)), copy.generated.clone());
        let (rows, _, profile) = self.run_modification(insert, slots, record).await?;

        let (mut report, limit) = (profile.take_load(), source.options.error_limit());
        let outcome = report.settle(limit);
        logged.record.errors = report.rejected_rows().min(limit);
        logged.record.id.end = now();
        logged.errors(&report, &source);
        outcome.map_err(load_notices::with_remedy)?;
        logged.files(&report, &source);
        (logged.record.rows, logged.record.is_completed) = (rows, true);
        self.notices.extend(load_notices::of(&copy.table.name, rows, &source, &report));
        recent.lock().copied_rows = rows;
        Ok(rows)
    }

    fn begin_load(&self, copy: &CopyInto, job: Option<u64>, record: &RunningQuery) -> Logged {
        let id = LoadId {
            query: record.id(),
            transaction: self.work.id.unwrap_or(record.id()),
            session: self.identity.session,
            user: self.identity.user.id.0,
            table: copy.table.id.0,
            job: job.unwrap_or(0),
            start: self.started,
            end: 0,
        };
        let record = LoadRecord {
            id,
            database: self.identity.database.name.clone(),
            table: copy.table.name.clone(),
            url: copy.url.clone(),
            format: match copy.options.format {
                FileFormat::Text | FileFormat::FixedWidth => "Text".into(),
                format => format!("{format:?}"),
            },
            ..LoadRecord::default()
        };
        Logged { history: self.shared.services.history.clone(), record }
    }
}

impl Logged {
    fn errors(&self, report: &LoadReport, source: &FileSource) {
        for row in &report.rejected {
            let RejectedRow { piece: (file, offset), line, code, .. } = *row;
            let (column_type, column_length) =
                row.column.as_ref().map(|(_, ty)| type_and_length(*ty)).unwrap_or_default();
            self.history.log(&LoadError {
                id: self.record.id.clone(),
                database: self.record.database.clone(),
                url: source.files[file].place.to_string(),
                slice: row.task as u32,
                line,
                column: row.column.as_ref().map(|(name, _)| name.clone()).unwrap_or_default(),
                column_type,
                column_length,
                position: row.position as u32,
                raw_line: row.raw_line.clone(),
                raw_value: row.raw_value.clone(),
                code,
                reason: row.reason.clone(),
                offset,
                is_partial: report.pieces.iter().any(|piece| piece.file == file && piece.bytes.start > 0),
            });
        }
    }

    fn files(&self, report: &LoadReport, source: &FileSource) {
        for piece in report.pieces.iter().filter(|_| !source.options.no_load) {
            let file = &source.files[piece.file];
            self.history.log(&LoadedFile {
                id: self.record.id.clone(),
                url: file.place.to_string(),
                format: self.record.format.clone(),
                slice: piece.task as u32,
                rows: piece.rows,
                errors: piece.rejected,
                offset: piece.bytes.start,
                is_partial: piece.bytes != (0..file.bytes),
            });
        }
    }
}

/// As Redshift's views spell them.
fn type_and_length(ty: SqlType) -> (String, String) {
    let name = match ty.plain() {
        SqlType::Char(bytes) => return ("char".into(), bytes.to_string()),
        SqlType::Varchar(bytes) => return ("varchar".into(), bytes.to_string()),
        SqlType::Varbyte(bytes) => return ("varbyte".into(), bytes.to_string()),
        SqlType::Decimal { precision, scale } => return ("numeric".into(), format!("{precision}, {scale}")),
        SqlType::Boolean => "bool",
        SqlType::SmallInt => "int2",
        SqlType::Integer => "int4",
        SqlType::BigInt => "int8",
        SqlType::Real => "float4",
        SqlType::Double => "float8",
        SqlType::Time => "time",
        SqlType::TimeTz => "timetz",
        SqlType::Timestamp => "timestamp",
        SqlType::TimestampTz => "timestamptz",
        other => &other.to_string(),
    };
    (name.into(), "0".into())
}
