use std::path::PathBuf;
use std::process::ExitStatus;
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, getpgid, kill_process};
use tempfile::TempDir;
use tokio_postgres::Config;

use crate::ports::Ports;
use crate::process::{Log, ProcessGroup};
use crate::{Client, Minio, PATIENCE, eventually};

pub const ADMIN: &str = "admin";
pub const PASSWORD: &str = "Test-password-1";

/// The binary under test: `TEST_BINARY`, or else the one that was built beside the tests.
pub fn slipher() -> PathBuf {
    let beside_tests =
        || env::current_exe().expect("the test's path").ancestors().nth(2).expect("a target folder").join("slipher");
    let path = env::var_os("TEST_BINARY").map_or_else(beside_tests, PathBuf::from);
    assert!(path.exists(), "{} is missing: run `cargo build --bin slipher` first", path.display());
    path
}

#[derive(Clone)]
pub struct ClusterBuilder {
    leaders: u16,
    memory: String,
    args: Vec<String>,
    env: Vec<(String, String)>,
    allowed_errors: Vec<String>,
}

impl ClusterBuilder {
    /// Runs this many compute nodes, each as a process.
    pub fn compute(self, nodes: u16) -> Self {
        self.arg("--compute", nodes)
    }

    pub fn leaders(self, leaders: u16) -> Self {
        Self { leaders, ..self }
    }

    pub fn memory(self, size: &str) -> Self {
        Self { memory: size.to_owned(), ..self }
    }

    /// Points the server's own AWS credentials and endpoint at MinIO.
    pub fn with_s3(mut self, minio: &Minio) -> Self {
        self.env.extend(minio.aws_variables());
        self
    }

    /// Keeps the tables in MinIO.
    pub fn store_in(self, minio: &Minio) -> Self {
        self.with_s3(minio).arg("--store", minio.url(&format!("store-{:x}", rand::random::<u64>())))
    }

    pub fn arg(mut self, flag: &str, value: impl ToString) -> Self {
        self.args.extend([flag.to_owned(), value.to_string()]);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Lets the log hold ERROR lines that contain `text`.
    pub fn allow_error(mut self, text: &str) -> Self {
        self.allowed_errors.push(text.to_owned());
        self
    }

    /// Returns once every leader takes clients.
    pub async fn start(self) -> Cluster {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let mut cluster =
            Cluster { process: None, options: self, ports: Ports::reserve(), log: Log::default(), folder };
        fs::create_dir(cluster.file_root()).expect("a folder for files");
        cluster.restart().await;
        cluster
    }
}

/// A running `slipher start`. Dropping it fails the test if its log holds a panic or an ERROR line.
pub struct Cluster {
    process: Option<ProcessGroup>,
    options: ClusterBuilder,
    ports: Ports,
    log: Log,
    folder: TempDir,
}

impl Cluster {
    pub fn builder() -> ClusterBuilder {
        let env = [("SLIPHER_ADMIN_PASSWORD", PASSWORD), ("AWS_EC2_METADATA_DISABLED", "true")];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        ClusterBuilder { leaders: 1, memory: "2GB".to_owned(), args: Vec::new(), env, allowed_errors: Vec::new() }
    }

    /// One process, with its tables in a folder.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    pub fn port(&self, leader: u16) -> u16 {
        self.ports.base + 100 * leader
    }

    pub fn flight_port(&self, leader: u16) -> u16 {
        self.port(leader) + 1
    }

    pub fn http_port(&self, leader: u16) -> u16 {
        self.port(leader) + 2
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// The folder that `file:///` URLs may name.
    pub fn file_root(&self) -> PathBuf {
        self.folder.path().join("files")
    }

    /// Writes a file below the file root, and gives its URL.
    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.file_root().join(name);
        fs::create_dir_all(path.parent().expect("a parent")).and_then(|()| fs::write(&path, contents)).expect(name);
        format!("file://{}", path.display())
    }

    /// How `admin` reaches database `dev` through a leader.
    pub fn config(&self, leader: u16) -> Config {
        let mut config = Config::new();
        config
            .host("127.0.0.1")
            .port(self.port(leader))
            .user(ADMIN)
            .password(PASSWORD)
            .dbname("dev")
            .connect_timeout(PATIENCE);
        config
    }

    pub async fn connect(&self) -> Client {
        self.connect_to(0).await
    }

    pub async fn connect_to(&self, leader: u16) -> Client {
        Client::connect(&self.config(leader)).await.expect("a connection")
    }

    /// Ends every process at once, with `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Ends one node, by its `pid` in `sys_nodes`, with `kill -9`.
    pub fn kill_node(&self, pid: i32) {
        self.signal_node(pid, Signal::KILL);
    }

    /// Unlike one that is killed, it is not replaced.
    pub fn freeze_node(&self, pid: i32) {
        self.signal_node(pid, Signal::STOP);
    }

    fn signal_node(&self, pid: i32, signal: Signal) {
        let pid = Pid::from_raw(pid).expect("a process id");
        assert_eq!(getpgid(Some(pid)).ok(), self.process.as_ref().map(ProcessGroup::pid), "not a node of this cluster");
        kill_process(pid, signal).expect("the node is running");
    }

    /// Asks for a clean shutdown, and waits for it.
    pub async fn stop(&mut self) -> ExitStatus {
        let mut process = self.process.take().expect("a running cluster");
        process.signal(Signal::TERM);
        eventually("the cluster to stop", async || process.exit_status()).await
    }

    /// Kills the cluster if it is running, and starts it with the same data and ports.
    pub async fn restart(&mut self) {
        self.kill();
        let mut process = ProcessGroup::spawn(slipher(), &self.arguments(), &self.options.env, &self.log);
        for leader in 0..self.options.leaders {
            let config = self.config(leader);
            eventually("the cluster to take clients", async || {
                assert_eq!(process.exit_status(), None, "the cluster ended while it was starting");
                tokio::time::timeout(PATIENCE, Client::connect(&config)).await.ok()?.ok()
            })
            .await;
        }
        self.process = Some(process);
    }

    fn arguments(&self) -> Vec<String> {
        let options = self
            .options
            .clone()
            .arg("--data-dir", self.data_dir().display())
            .arg("--file-root", self.file_root().display())
            .arg("--port", self.port(0))
            .arg("--flight-port", self.flight_port(0))
            .arg("--http-port", self.http_port(0))
            .arg("--leaders", self.options.leaders)
            .arg("--memory", &self.options.memory);
        ["start".to_owned()].into_iter().chain(options.args).collect()
    }

    /// What all nodes have written, over all restarts.
    pub fn log(&self) -> String {
        self.log.lock().join("\n")
    }

    fn is_alarming(&self, line: &str) -> bool {
        let is_error = line.split_whitespace().take(3).any(|word| word == "ERROR");
        line.contains("panicked") || (is_error && !self.options.allowed_errors.iter().any(|text| line.contains(text)))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        const LINES_SHOWN: usize = 40;
        self.kill();
        let log = self.log.lock();
        let first_alarm = log.iter().position(|line| self.is_alarming(line));
        let shown = &log[first_alarm.unwrap_or(log.len().saturating_sub(LINES_SHOWN))..];
        let shown = shown[..shown.len().min(LINES_SHOWN)].join("\n");
        if thread::panicking() {
            eprintln!("From the cluster's log:\n{shown}");
        } else {
            assert!(first_alarm.is_none(), "the cluster logged a panic or an error:\n{shown}");
        }
    }
}
