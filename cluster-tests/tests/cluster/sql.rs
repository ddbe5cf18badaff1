//! Runs the sqllogictest files in `cluster-tests/sql`, on one node, on three, and on separate hosts.
//!
//! Each file gets a database of its own and uses the simple protocol. Values are the server's text, with `NULL` and
//! `(empty)`. `statement error (22003)` checks a SQLSTATE, and XX000 fails the test wherever it comes up. Records can
//! be limited with `onlyif one_node` or `onlyif three_nodes`. With `control substitution on`, `${FILE_ROOT}` is a
//! folder that `file://` URLs may name.
//!
//! `SLT=join` runs only the files whose names contain `join`, and `SLT_DIR` names another folder of files.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use async_trait::async_trait;
use parking_lot::Mutex;
use slipher_cluster_tests::{ADMIN, Client, Cluster, PASSWORD, PATIENCE, slipher};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Record, Runner};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Config, SimpleQueryMessage, SimpleQueryRow};

#[tokio::test]
async fn on_one_node() {
    let cluster = Cluster::start().await;
    run_files(&[cluster.config(0)], &cluster.file_root(), "one_node").await;
}

#[tokio::test]
async fn on_three_nodes() {
    let cluster = Cluster::builder().compute(3).start().await;
    run_files(&[cluster.config(0)], &cluster.file_root(), "three_nodes").await;
}

/// Only a process inside the hosts' network can reach them, so this has `hosts.py` run it again there.
#[tokio::test]
async fn on_separate_hosts() {
    if let (Ok(leaders), Ok(file_root)) = (env::var("TEST_LEADERS"), env::var("TEST_FILE_ROOT")) {
        let config = |host| Config::new().host(host).port(5439).user(ADMIN).password(PASSWORD).dbname("dev").clone();
        return run_files(&Vec::from_iter(leaders.split(',').map(config)), file_root.as_ref(), "three_nodes").await;
    }
    let status = Command::new(slipher_cluster_tests::installed("py/bin/python"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/clients/hosts.py"))
        .arg(env::current_exe().unwrap())
        .args(["--exact", "sql::on_separate_hosts"])
        .env("TEST_BINARY", slipher())
        .status();
    assert!(status.unwrap().success());
}

fn files() -> Vec<PathBuf> {
    let folder = env::var("SLT_DIR").unwrap_or_else(|_| concat!(env!("CARGO_MANIFEST_DIR"), "/sql").to_owned());
    let filter = env::var("SLT").unwrap_or_default();
    let is_wanted = |name: &str| name.ends_with(".slt") && name.contains(&filter);
    let entries = fs::read_dir(&folder).unwrap().map(Result::unwrap);
    let mut files: Vec<_> =
        entries.filter(|entry| is_wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    assert!(!files.is_empty(), "no .slt file in {folder} has \"{filter}\" in its name");
    files.sort();
    files
}

type Failures = Arc<Mutex<Vec<String>>>;

/// The leaders take the files in turn.
async fn run_files(leaders: &[Config], file_root: &Path, label: &str) {
    let (admin, failures) = (Client::connect(&leaders[0]).await.unwrap(), Failures::default());
    for (number, file) in files().iter().enumerate() {
        let database = format!("slt_{number}");
        admin.run(&format!("create database {database}")).await;
        run_file(leaders[number % leaders.len()].clone().dbname(database), file_root, file, label, &failures).await;
    }
    let failures = failures.lock();
    assert!(failures.is_empty(), "{} records failed:\n\n{}", failures.len(), failures.join("\n"));
}

/// Goes on after a record fails, so that one run shows all that is wrong.
async fn run_file(config: &Config, file_root: &Path, file: &Path, label: &str, failures: &Failures) {
    let mut runner = Runner::new(|| async {
        Ok(Connection { client: Client::connect(config).await?, failures: Arc::clone(failures) })
    });
    runner.add_label(label);
    runner.set_var("FILE_ROOT".to_owned(), file_root.display().to_string());
    let records = sqllogictest::parse_file(file).unwrap_or_else(|error| panic!("{error}"));
    for record in records.into_iter().take_while(|record| !matches!(record, Record::Halt { .. })) {
        if let Err(error) = runner.run_async(record).await {
            failures.lock().push(error.display(false).to_string());
        }
    }
}

struct Connection {
    client: Client,
    failures: Failures,
}

/// An error that displays the server's message, which tokio-postgres's own does not.
#[derive(Debug)]
struct ServerError(tokio_postgres::Error);

impl std::error::Error for ServerError {}

impl From<tokio_postgres::Error> for ServerError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self(error)
    }
}

impl std::fmt::Display for ServerError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0.as_db_error() {
            Some(error) => write!(f, "{}: {}", error.code().code(), error.message()),
            None => write!(f, "{:?}", self.0),
        }
    }
}

fn values(row: &SimpleQueryRow) -> Vec<String> {
    let shown = |at| row.get(at).map_or("NULL", |text| if text.is_empty() { "(empty)" } else { text });
    (0..row.len()).map(|at| shown(at).to_owned()).collect()
}

#[async_trait]
impl AsyncDB for Connection {
    type Error = ServerError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, ServerError> {
        let answer = tokio::time::timeout(PATIENCE, self.client.simple_query(sql))
            .await
            .unwrap_or_else(|_| panic!("no answer to {sql}"));
        let messages = answer.map_err(ServerError).inspect_err(|error| {
            if error.0.code().is_none_or(|state| *state == SqlState::INTERNAL_ERROR) {
                self.failures.lock().push(format!("a bug, whatever the record expects: {error}\n[SQL] {sql}\n"));
            }
        })?;
        let (mut columns, mut rows, mut count) = (None, Vec::new(), 0);
        for message in messages {
            match message {
                SimpleQueryMessage::RowDescription(description) => columns = Some(description.len()),
                SimpleQueryMessage::Row(row) => rows.push(values(&row)),
                SimpleQueryMessage::CommandComplete(affected) => count = affected,
                _ => {}
            }
        }
        Ok(match columns {
            Some(columns) => DBOutput::Rows { types: vec![DefaultColumnType::Any; columns], rows },
            None => DBOutput::StatementComplete(count),
        })
    }

    async fn shutdown(&mut self) {}

    async fn sleep(duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    fn error_sql_state(error: &ServerError) -> Option<String> {
        error.0.code().map(|state| state.code().to_owned())
    }
}
