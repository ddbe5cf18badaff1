//! Keeps one child running, and replaces it whenever it ends.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::child::{Orders, Report};
use crate::nodes::SHUTDOWN_TIMEOUT;

/// A child that ends sooner than this after its start is replaced after a pause, which doubles each time.
const SHORT_LIFE: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub enum News {
    /// From the leader with this index.
    Report(u16, Report),
    /// Says which child, and how. It is replaced regardless.
    Ended(String),
}

/// What a child is told.
pub enum Role {
    /// Its index, and its orders once there are any.
    Leader(u16, watch::Receiver<Option<Orders>>),
    /// Its share of memory.
    Compute(watch::Receiver<usize>),
}

pub struct Keeper {
    pub name: String,
    pub command: Box<dyn Fn() -> Result<Command>>,
    pub role: Role,
    pub news: mpsc::UnboundedSender<News>,
    /// Asks the child to end, which may take as long as it drains.
    pub dismissed: CancellationToken,
    /// After this it has little time left.
    pub shutdown: CancellationToken,
}

impl Keeper {
    /// Returns when the child has ended on request, with an error if it did not do so cleanly.
    pub async fn run(self) -> Result<()> {
        let mut pause = Duration::ZERO;
        while self.dismissed.run_until_cancelled(sleep(pause)).await.is_some() {
            let started = Instant::now();
            let how = match (self.command)().and_then(|mut command| command.spawn().context("it cannot be run")) {
                Ok(mut child) => {
                    // Held apart, as waiting for a process would close it.
                    let (mut lifeline, output) = (child.stdin.take(), child.stdout.take());
                    tokio::select! {
                        biased;
                        () = self.dismissed.cancelled() => return self.stop(child).await,
                        status = child.wait() => status?.to_string(),
                        never = self.converse(&mut lifeline, output) => never,
                    }
                }
                Err(error) => format!("{error:#}"),
            };
            tracing::warn!(node = self.name, status = how, "a node has ended");
            self.news.send(News::Ended(format!("{} could not start ({how})", self.name))).ok();
            let is_short = started.elapsed() < SHORT_LIFE;
            pause = if is_short { (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE) } else { Duration::ZERO };
        }
        Ok(())
    }

    /// Never returns. A broken pipe means that the child has ended, which its exit status tells better.
    async fn converse(&self, lifeline: &mut Option<ChildStdin>, output: Option<ChildStdout>) -> String {
        match (&self.role, lifeline, output) {
            (Role::Leader(index, orders), Some(lifeline), Some(output)) => {
                drop(tokio::try_join!(give_orders(orders.clone(), lifeline), self.take_reports(*index, output)));
            }
            (Role::Compute(shares), Some(lifeline), _) => drop(give_shares(shares.clone(), lifeline).await),
            _ => {}
        }
        std::future::pending().await
    }

    async fn take_reports(&self, leader: u16, output: ChildStdout) -> Result<()> {
        let mut lines = BufReader::new(output).lines();
        while let Some(line) = lines.next_line().await? {
            self.news.send(News::Report(leader, serde_json::from_str(&line)?)).ok();
        }
        Ok(())
    }

    async fn stop(&self, mut child: Child) -> Result<()> {
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, Signal::TERM)?;
            // One that is frozen would never see the signal.
            kill_process(pid, Signal::CONT)?;
        }
        self.shutdown.run_until_cancelled(child.wait()).await;
        let Ok(status) = timeout(2 * SHUTDOWN_TIMEOUT, child.wait()).await else {
            child.kill().await?;
            bail!("{} did not stop, and was killed", self.name);
        };
        // One that is still starting has no handler for the signal yet, and no exit code.
        ensure!(status?.code().is_none_or(|code| code == 0), "{} did not stop cleanly", self.name);
        Ok(())
    }
}

async fn give_orders(mut orders: watch::Receiver<Option<Orders>>, lifeline: &mut ChildStdin) -> Result<()> {
    let orders = orders.wait_for(Option::is_some).await?.clone();
    Ok(lifeline.write_all(format!("{}\n", serde_json::to_string(&orders)?).as_bytes()).await?)
}

async fn give_shares(mut shares: watch::Receiver<usize>, lifeline: &mut ChildStdin) -> Result<()> {
    loop {
        let bytes = *shares.borrow_and_update();
        lifeline.write_all(format!("{bytes}\n").as_bytes()).await?;
        shares.changed().await?;
    }
}
