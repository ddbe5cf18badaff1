//! Who runs and who waits, as a state machine with no clock or socket in it.
//!
//! - At each site, a manual queue never grants more slots than it has. The automatic queues share one limit of queries and
//!   one of estimated memory.
//! - Queries are served in [`waiting_order`], and none overtakes one that wants the same slots, so a large one never starves.

mod groups;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

pub(crate) use groups::{Group, GroupPlan, ScalingPolicy};
use serde::{Deserialize, Serialize};
use slipher_parameters::wlm::{Configuration, SHORT_QUERY_CLASS, ServiceClass};
use slipher_plan::Priority;

/// A step of priority is worth this much waiting, so a query of low priority is served in the end.
const MICROS_PER_PRIORITY: i64 = 30_000_000;

pub(crate) type Ticket = u64;

/// The main cluster, or a scaling group.
pub(crate) type Site = Option<u32>;

/// What a query asks for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub class: ServiceClass,
    pub slots: u32,
    pub priority: Priority,
    pub bytes: u64,
    pub entered: i64,
    /// Whether short query acceleration may take it.
    pub is_short: bool,
    /// Where it is running already.
    pub pinned: Option<Site>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grant {
    /// The claim's, or that of short queries.
    pub class: ServiceClass,
    pub site: Site,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    /// Gives up what the ticket has, and is answered when the claim is granted.
    Wait(Claim),
    /// Is answered at once. If it is refused, the ticket keeps what it has.
    Try(Claim),
    /// For a query that runs whether or not there is room. It has no answer.
    Hold(Claim, Grant),
    Prioritise(Priority),
}

/// `None` refuses a [`Message::Try`].
pub(crate) type Answer = (Ticket, Option<Grant>);

/// What one site can run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    pub bytes: u64,
    /// Of one node.
    pub threads: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { bytes: u64::MAX, threads: 1 }
    }
}

impl Capacity {
    /// One query can keep every core busy, so more than a few at once only add to the memory in use.
    fn queries(self) -> usize {
        (self.threads / 2).clamp(5, 20)
    }

    /// An estimate may be far too high, and a query that is short of memory spills, so none counts for over a third.
    fn share_of(self, claim: &Claim) -> u64 {
        claim.bytes.min(self.bytes / 3)
    }
}

/// Slots that queries compete for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pool {
    Manual { class: ServiceClass, slots: u32 },
    Automatic,
    Short,
}

/// The lowest is served first.
pub fn waiting_order(priority: Priority, entered: i64) -> i64 {
    if priority == Priority::Critical { 0 } else { entered - i64::from(priority.rank()) * MICROS_PER_PRIORITY }
}

pub(crate) struct Queues {
    pub configuration: Arc<Configuration>,
    pub capacity: Capacity,
    /// While it is false, nothing is granted.
    pub is_open: bool,
    groups: BTreeMap<u32, Group>,
    waiting: HashMap<Ticket, Claim>,
    running: HashMap<Ticket, (Claim, Grant)>,
}

impl Queues {
    pub fn new(configuration: Arc<Configuration>, capacity: Capacity) -> Self {
        let (groups, waiting, running) = Default::default();
        Self { configuration, capacity, is_open: true, groups, waiting, running }
    }

    pub fn receive(&mut self, ticket: Ticket, message: Message) -> Vec<Answer> {
        let mut answers = Vec::new();
        match message {
            Message::Wait(claim) => {
                self.running.remove(&ticket);
                self.waiting.insert(ticket, claim);
            }
            Message::Try(claim) => {
                let (pool, site) = (self.pool(claim.class), claim.pinned.flatten());
                let is_wanted = self.waiting.values().any(|other| self.pool(other.class) == pool);
                let grant = (!is_wanted && self.fits(&claim, pool, site)).then_some(Grant { class: claim.class, site });
                self.running.extend(grant.map(|grant| (ticket, (claim, grant))));
                answers.push((ticket, grant));
            }
            Message::Hold(claim, grant) => drop(self.running.insert(ticket, (claim, grant))),
            Message::Prioritise(priority) => {
                let running = self.running.get_mut(&ticket).map(|(claim, _)| claim);
                running.or(self.waiting.get_mut(&ticket)).into_iter().for_each(|claim| claim.priority = priority);
            }
        }
        answers.extend(self.dispatch());
        answers
    }

    pub fn leave(&mut self, ticket: Ticket) -> Vec<Answer> {
        self.waiting.remove(&ticket);
        self.running.remove(&ticket);
        self.dispatch()
    }

    /// Grants all that there is room for.
    pub fn dispatch(&mut self) -> Vec<Answer> {
        let place = |(ticket, claim): (&Ticket, &Claim)| (waiting_order(claim.priority, claim.entered), *ticket);
        let mut line: Vec<_> = self.waiting.iter().filter(|_| self.is_open).map(place).collect();
        line.sort_unstable();
        let (mut blocked, mut answers) = (HashSet::new(), Vec::new());
        for (_, ticket) in line {
            let claim = &self.waiting[&ticket];
            let grant = self.choices(claim).find(|grant| {
                let pool = self.pool(grant.class);
                let is_free = !blocked.contains(&(pool, grant.site)) && self.fits(claim, pool, grant.site);
                blocked.extend((!is_free).then_some((pool, grant.site)));
                is_free
            });
            if let Some(grant) = grant {
                self.running.extend(self.waiting.remove(&ticket).map(|claim| (ticket, (claim, grant))));
                grant.site.and_then(|id| self.groups.get_mut(&id)).into_iter().for_each(|group| group.queries += 1);
                answers.push((ticket, Some(grant)));
            }
        }
        answers
    }

    /// Where a query may run, the best first.
    fn choices(&self, claim: &Claim) -> impl Iterator<Item = Grant> {
        let class = claim.class;
        let accelerated = claim.is_short && self.configuration.short_limit.is_some();
        let scales = self.scales(claim);
        let groups = self.groups.iter().filter(move |(_, group)| scales && group.takes_work);
        [Grant { class, site: claim.pinned.flatten() }]
            .into_iter()
            .chain(accelerated.then_some(Grant { class: SHORT_QUERY_CLASS, site: None }))
            .chain(groups.map(move |(id, _)| Grant { class, site: Some(*id) }))
    }

    fn scales(&self, claim: &Claim) -> bool {
        claim.pinned.is_none() && self.configuration.queue(claim.class).scales
    }

    fn pool(&self, class: ServiceClass) -> Pool {
        let queue = self.configuration.queue(class);
        match queue.slots {
            _ if class == SHORT_QUERY_CLASS => Pool::Short,
            Some(slots) => Pool::Manual { class: queue.class, slots },
            None => Pool::Automatic,
        }
    }

    fn fits(&self, claim: &Claim, pool: Pool, site: Site) -> bool {
        let here = self.running.values().filter(|(_, grant)| grant.site == site && self.pool(grant.class) == pool);
        let rivals = here.map(|(claim, _)| claim);
        match pool {
            // The queue may have shrunk since the claim was made.
            Pool::Manual { slots, .. } => {
                rivals.map(|rival| rival.slots).sum::<u32>() + claim.slots.min(slots) <= slots
            }
            Pool::Short => rivals.count() < self.capacity.queries(),
            Pool::Automatic if claim.priority == Priority::Critical => true,
            // Those of lower priority give way on the cores, but not in memory.
            Pool::Automatic => {
                let bytes = rivals.clone().chain([claim]).map(|claim| self.capacity.share_of(claim));
                bytes.fold(0, u64::saturating_add) <= self.capacity.bytes
                    && rivals.filter(|rival| rival.priority >= claim.priority).count() < self.capacity.queries()
            }
        }
    }
}
