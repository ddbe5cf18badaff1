//! Time limits and monitoring rules, and the hops that they lead to.

use std::time::Duration;

use slipher_error::{Error, Result, err};
use slipher_history::now;
use slipher_parameters::wlm::{Action, Configuration, Metric, Queue, Rule, SHORT_QUERY_CLASS, ServiceClass};
use tokio::time::Instant;

use super::metrics::Metrics;
use super::{Governor, QueryKind};
use crate::RuleAction;
use crate::queues::{Claim, Grant, Message};

/// A query that was taken for light counts like any other after this long.
const LIGHT_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Waiting,
    Running,
    /// About to pass on so many more rows.
    Returning(u64),
    Finished,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    GoOn,
    /// In the queue of its claim.
    Restart,
}

/// How an attempt to change queues ended.
#[derive(Clone, Copy, PartialEq)]
enum Hop {
    Reassigned,
    Restarted,
    /// The other queue is full, and rows have been returned.
    Stayed,
}

impl Hop {
    fn next(self) -> Next {
        if self == Self::Restarted { Next::Restart } else { Next::GoOn }
    }
}

impl Governor {
    /// What is due as time passes, for a query that runs.
    pub(super) async fn review(&mut self) -> Result<Next> {
        let (configuration, ran) = (self.shared.configuration()?, self.since.elapsed());
        if !self.seat.is_taken() && ran > LIGHT_TIME {
            self.seat.send(Message::Hold(self.claim.clone(), self.grant));
            self.set_holding(true);
        }
        if self.grant.class == SHORT_QUERY_CLASS {
            if configuration.short_limit.is_none_or(|limit| ran > limit) {
                return Ok(self.move_to(self.claim.class, &configuration).await?.next());
            }
        } else if let Some(limit) = configuration.queue(self.claim.class).timeout
            && ran > limit
            && self.request.kind != QueryKind::Load
            && self.returned.is_none()
        {
            let next = self
                .next_queue(&configuration)
                .ok_or_else(|| self.cancelled(format_args!("timeout of {} ms", limit.as_millis())))?;
            return Ok(self.move_to(next, &configuration).await?.next());
        }
        self.apply_rules(Phase::Running).await
    }

    /// Of the rules that hold for the first time, the strongest takes effect.
    pub(super) async fn apply_rules(&mut self, phase: Phase) -> Result<Next> {
        let configuration = self.shared.configuration()?;
        let queue = configuration.queue(self.claim.class);
        let mut triggered = self.triggered(queue, phase);
        triggered.sort_by_key(|(action, _)| *action);
        self.fired.extend(triggered.iter().map(|(_, rule)| rule.name.clone()));
        let Some((action, rule)) = triggered.pop() else { return Ok(Next::GoOn) };
        for (weaker, rule) in triggered {
            self.log(queue, rule, if weaker == action && action == Action::Log { "log" } else { "none" });
        }
        let (outcome, logged) = match (action, self.next_queue(&configuration)) {
            (Action::Log, _) => (Ok(Next::GoOn), action.name()),
            (Action::ChangePriority(priority), _) => {
                self.steering.prioritise(priority);
                (Ok(Next::GoOn), action.name())
            }
            (Action::Hop, Some(next)) => match self.move_to(next, &configuration).await? {
                Hop::Reassigned => (Ok(Next::GoOn), "hop(reassign)"),
                Hop::Restarted => (Ok(Next::Restart), "hop(restart)"),
                Hop::Stayed => (Ok(Next::GoOn), "none"),
            },
            (Action::Hop | Action::Abort, _) => {
                let cause = format_args!("{} action of query monitoring rule \"{}\"", action.name(), rule.name);
                (Err(self.cancelled(cause)), "abort")
            }
        };
        self.log(queue, rule, logged);
        outcome
    }

    /// Each with the action that it can have on this query.
    fn triggered<'a>(&self, queue: &'a Queue, phase: Phase) -> Vec<(Action, &'a Rule)> {
        if queue.rules.is_empty() {
            return Vec::new();
        }
        let (waiting, ran) = match phase {
            Phase::Waiting => (self.since.elapsed(), Duration::ZERO),
            _ => (Duration::ZERO, self.since.elapsed()),
        };
        let metrics = Metrics {
            counters: &self.counters,
            tasks: self.steering.progress(),
            waited: self.waited + waiting,
            ran,
            returned: self.returned.unwrap_or(0) + if let Phase::Returning(rows) = phase { rows } else { 0 },
            priority: self.claim.priority,
        };
        let holds = |rule: &&Rule| {
            let is_due = phase != Phase::Waiting || rule.predicates.iter().any(|test| test.metric == Metric::QueueTime);
            is_due
                && !self.fired.contains(&rule.name)
                && rule.predicates.iter().all(|test| test.holds(metrics.get(test.metric)))
        };
        let possible = |rule: &'a Rule| match (rule.action, self.request.kind) {
            (Action::Hop | Action::Abort, QueryKind::Load) | (Action::Hop, QueryKind::Write) => (Action::Log, rule),
            (Action::Hop | Action::ChangePriority(_), _) if phase == Phase::Finished => (Action::Log, rule),
            (action, _) => (action, rule),
        };
        queue.rules.iter().filter(holds).map(possible).collect()
    }

    fn next_queue(&self, configuration: &Configuration) -> Option<ServiceClass> {
        let may_hop = matches!(self.request.kind, QueryKind::Read | QueryKind::CreateTableAs);
        configuration.next_match(&self.applicant, self.claim.class).filter(|_| may_hop).map(|queue| queue.class)
    }

    async fn move_to(&mut self, class: ServiceClass, configuration: &Configuration) -> Result<Hop> {
        let site = self.grant.site;
        // One that short query acceleration gives back keeps its place in its own queue.
        let entered = if class == self.claim.class { self.claim.entered } else { now() };
        let claim = Claim { class, entered, is_short: false, pinned: Some(site), ..self.claim.clone() };
        self.seat.send(Message::Try(claim.clone()));
        let hop = match self.seat.answer().await? {
            Some(_) => Hop::Reassigned,
            None if self.returned.is_none() => Hop::Restarted,
            None if self.grant.class != SHORT_QUERY_CLASS => return Ok(Hop::Stayed),
            None => {
                self.seat.send(Message::Hold(claim.clone(), Grant { class, site }));
                Hop::Reassigned
            }
        };
        (self.claim, self.grant, self.since) = (claim, Grant { class, site }, Instant::now());
        self.note_visit(configuration);
        if hop == Hop::Reassigned {
            self.note_start();
        }
        Ok(hop)
    }

    fn cancelled(&self, cause: impl std::fmt::Display) -> Error {
        err!(QUERY_CANCELED, "Query ({}) cancelled by WLM {cause}", self.request.query)
    }

    fn log(&self, queue: &Queue, rule: &Rule, action: &str) {
        self.shared.history.log(&RuleAction {
            time: now(),
            user_id: self.request.user.0,
            query: self.request.query,
            class: queue.class,
            queue: queue.name.clone(),
            rule: rule.name.clone(),
            action: action.into(),
            new_priority: if let Action::ChangePriority(priority) = rule.action { Some(priority) } else { None },
        });
    }
}
