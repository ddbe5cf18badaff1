//! One run of one job.

use std::collections::HashMap;

use slipher_catalog::{Catalog, CopyBatch, CopyJob, CopyOutcome, DatabaseId, Held, SeenFile, TableId, UserId};
use slipher_error::{Error, Result, SqlState, err};
use slipher_history::now;
use slipher_parser::quote_identifier;
use slipher_plan::{Authorization, CopyOptions, SourceFile};
use slipher_session::{Response, Session, Sessions};

pub const MAX_BATCH_FILES: usize = 1000;

pub struct Run<'a> {
    sessions: &'a Sessions,
    /// The version in which the job and its batches were read.
    catalog: Catalog,
    job: Held<CopyJob>,
    /// Whether each file that the job has seen failed when it was last tried.
    failed: HashMap<String, bool>,
    batches: usize,
}

#[derive(Default)]
pub struct Loaded {
    pub files: usize,
    pub rows: u64,
    pub failed_files: usize,
    pub first_failure: Option<Error>,
}

/// The database of a job's table, and the table's name in SQL.
pub fn table_of(catalog: &Catalog, job: &Held<CopyJob>) -> Option<(DatabaseId, String)> {
    let table = catalog.table(TableId(job.parent.0.0))?;
    let schema = catalog.schema(table.schema)?;
    Some((schema.database, format!("{}.{}", quote_identifier(&schema.name), quote_identifier(&table.layout.name))))
}

pub fn batch(files: &[SourceFile], outcome: CopyOutcome) -> CopyBatch {
    let seen =
        |file: &SourceFile| SeenFile { url: file.place.to_string(), bytes: file.bytes, version: file.version.clone() };
    CopyBatch { time: now(), outcome, files: files.iter().map(seen).collect() }
}

/// Whether the error comes of what a file holds, and so would come again.
fn is_fault_of_file(error: &Error) -> bool {
    let state = error.state();
    state == SqlState::DATATYPE_MISMATCH || ["0A", "22", "23", "54"].iter().any(|class| state.code().starts_with(class))
}

impl<'a> Run<'a> {
    pub fn new(sessions: &'a Sessions, catalog: Catalog, job: Held<CopyJob>) -> Result<Self> {
        let (mut failed, mut batches) = (HashMap::new(), 0);
        for batch in catalog.resources::<CopyBatch>(job.parent, &job.batch_prefix()) {
            let CopyBatch { files, outcome, .. } = batch?.value;
            failed.extend(files.into_iter().map(|file| (file.url, matches!(outcome, CopyOutcome::Failed { .. }))));
            batches += 1;
        }
        Ok(Self { sessions, catalog, job, failed, batches })
    }

    /// An empty file waits, as it may be about to be filled.
    pub async fn waiting_files(&self, with_failed: bool) -> Result<Vec<SourceFile>> {
        let CopyJob { url, owner, iam_role, region, .. } = &self.job.value;
        let authorization = iam_role.clone().map(Authorization::Role).unwrap_or_default();
        slipher_aws::access::require_roles(&self.catalog, UserId(*owner), url, &authorization)?;
        let options = CopyOptions { authorization, region: region.clone(), ..CopyOptions::default() };
        let mut files = self.sessions.services().files.files_at(url, &options).await?;
        // Two links may lead to one file.
        let mut listed = std::collections::HashSet::new();
        files.retain(|file| {
            let url = file.place.to_string();
            file.bytes > 0 && self.failed.get(&url).is_none_or(|failed| *failed && with_failed) && listed.insert(url)
        });
        Ok(files)
    }

    /// A batch that fails is halved until the bad files stand alone, so that they hold up no other.
    pub async fn load(&mut self, files: Vec<SourceFile>) -> Result<Loaded> {
        let mut loaded = Loaded::default();
        if files.is_empty() {
            return Ok(loaded);
        }
        let dropped = || err!(UNDEFINED_TABLE, "the table of copy job \"{}\" has been dropped", self.job.name);
        let (database, table) = table_of(&self.catalog, &self.job).ok_or_else(dropped)?;
        let exact_names = vec![("enable_case_sensitive_identifier".to_owned(), "on".to_owned())];
        let session = self.sessions.open_as(UserId(self.job.owner), database, exact_names).await?;
        let sql = format!("COPY {table} {}", self.job.clauses);
        let mut pending: Vec<_> = files.chunks(MAX_BATCH_FILES).rev().collect();
        while let Some(files) = pending.pop() {
            session.run("BEGIN", Vec::new()).await?;
            let outcome = match self.copy(&session, &sql, files).await {
                Ok(rows) => {
                    (loaded.files, loaded.rows) = (loaded.files + files.len(), loaded.rows + rows);
                    CopyOutcome::Loaded
                }
                Err(error) if !is_fault_of_file(&error) => return Err(error),
                Err(error) => {
                    session.run("ROLLBACK", Vec::new()).await?;
                    if files.len() > 1 {
                        let (first, second) = files.split_at(files.len() / 2);
                        pending.extend([second, first]);
                        continue;
                    }
                    session.run("BEGIN", Vec::new()).await?;
                    let message = error.message().to_owned();
                    loaded.failed_files += 1;
                    loaded.first_failure.get_or_insert(error);
                    CopyOutcome::Failed { message }
                }
            };
            self.commit(&session, batch(files, outcome)).await?;
        }
        Ok(loaded)
    }

    async fn copy(&self, session: &Session, sql: &str, files: &[SourceFile]) -> Result<u64> {
        let statement = session.parse(sql).await?.pop().ok_or_else(|| Error::internal("a copy job has no COPY"))?;
        let outcome = session.execute(&statement.for_job(self.job.id, files.to_vec()), Vec::new(), false).await?;
        Ok(if let Response::Command(tag) = outcome.response { tag.rows.unwrap_or(0) } else { 0 })
    }

    /// Conflicts if another run has got there first, or if the job has been changed or dropped.
    async fn commit(&mut self, session: &Session, batch: CopyBatch) -> Result<()> {
        let batch = self.catalog.create_resource(self.job.parent, &self.job.batch_name(self.batches), &batch)?;
        session.stage(vec![self.job.replace(&self.job.value), batch]).await?;
        session.run("COMMIT", Vec::new()).await?;
        self.batches += 1;
        Ok(())
    }
}
