//! Running UNLOAD, and writing a query's rows to files for other statements.

use slipher_binder::UnloadTo;
use slipher_error::Result;
use slipher_history::{History, RunningQuery, UnloadEvent, UnloadOrigin, UnloadedFile, now};
use slipher_plan::{Operator, Plan, Slots, TextLayout, UnloadFormat, UnloadOptions};
use slipher_unload::{Unloading, WrittenFile};

use super::Scope;
use crate::{Notice, Severity};

/// Logs an UNLOAD when it is dropped, and so even one that is cancelled.
struct Logged {
    history: History,
    event: UnloadEvent,
}

impl Drop for Logged {
    fn drop(&mut self) {
        self.event.origin.end = now();
        self.history.log(&self.event);
    }
}

impl Scope {
    /// Writes `rows`, whose columns have these `names`, to files that start with `url`. No transaction undoes that.
    pub(super) async fn write_files(
        &mut self,
        UnloadTo { rows, names, url, options }: UnloadTo,
        slots: &mut Slots,
        record: &mut RunningQuery,
    ) -> Result<Vec<WrittenFile>> {
        let types: Vec<_> = rows.fields().iter().map(|field| field.ty).collect();
        let unloading = Unloading::begin(&self.shared.services.files, &url, names, &types, options).await?;
        let bound = Plan::then(rows, Operator::WriteFiles(Box::new(unloading.operator().clone())));
        let planned = self.plan(bound, slots).await?;
        unloading.finish(self.start(planned, record)).await
    }

    /// Gives the number of rows.
    pub(super) async fn unload(
        &mut self,
        unload: UnloadTo,
        slots: &mut Slots,
        record: &mut RunningQuery,
    ) -> Result<u64> {
        let recent = self.identity.recent.clone();
        recent.lock().unload = Some(record.id());
        recent.lock().unloaded_rows = 0;
        let mut logged = Logged { history: self.shared.services.history.clone(), event: self.event(&unload, record) };
        let written = self.write_files(unload, slots, record).await;
        logged.event.error = written.as_ref().err().map(|error| error.message().to_owned());
        let (files, Logged { history, event }) = (written?, &mut logged);
        event.origin.end = now();
        let mut ambiguous = 0;
        for WrittenFile { url, slice, rows, bytes, ambiguous_values, .. } in files {
            history.log(&UnloadedFile { origin: event.origin.clone(), url, slice: slice as u32, rows, bytes });
            (event.rows, event.bytes, event.files) = (event.rows + rows, event.bytes + bytes, event.files + 1);
            ambiguous += ambiguous_values;
        }
        if ambiguous > 0 {
            let message = format!(
                "{ambiguous} value(s) hold a delimiter, a quote or a line ending, or spell NULL, so the files will be \
                 misread: use CSV or ESCAPE, or another NULL AS"
            );
            self.notices.push(Notice::new(Severity::Warning, message));
        }
        let message = format!("UNLOAD completed, {} record(s) unloaded successfully.", event.rows);
        self.notices.push(Notice::new(Severity::Info, message));
        record.add_rows(event.rows);
        recent.lock().unloaded_rows = event.rows;
        Ok(event.rows)
    }

    fn event(&self, unload: &UnloadTo, record: &RunningQuery) -> UnloadEvent {
        let (format, compression) = describe(&unload.options);
        let origin = UnloadOrigin {
            user: self.identity.user.id.0,
            query: record.id(),
            transaction: self.work.id.unwrap_or_default(),
            session: self.identity.session,
            start: self.started,
            end: 0,
            format: format.to_owned(),
        };
        UnloadEvent {
            origin,
            database: self.identity.database.name.clone(),
            compression,
            location: self.shared.services.files.writable(&unload.url).map(|_| unload.url.clone()).unwrap_or_default(),
            error: Some("the statement was cancelled".to_owned()),
            ..UnloadEvent::default()
        }
    }
}

/// The format and the compression.
fn describe(options: &UnloadOptions) -> (&'static str, String) {
    let UnloadFormat::Text(text, compression) = &options.format else { return ("parquet", "snappy".to_owned()) };
    let format = match text.layout {
        TextLayout::Csv { .. } => "csv",
        TextLayout::Json => "json",
        _ => "text",
    };
    (format, compression.map_or("uncompressed".to_owned(), |compression| format!("{compression:?}").to_lowercase()))
}
