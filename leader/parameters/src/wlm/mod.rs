//! The value of `wlm_json_configuration`.

mod json;
mod rules;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use rules::{Action, Comparison, Metric, Predicate, Rule};
use slipher_plan::Priority;
use wildmatch::WildMatch;

/// Redshift's number for a queue.
pub type ServiceClass = u16;

pub const SUPERUSER_CLASS: ServiceClass = 5;
pub const SHORT_QUERY_CLASS: ServiceClass = 14;
pub const SHORT_QUERY_QUEUE: &str = "Short query queue";
/// Of all manual queues together, and so also the most that one query may take.
pub const MAX_SLOTS: u32 = 50;

#[derive(Clone, Debug, PartialEq)]
pub struct Configuration {
    pub automatic: bool,
    /// The superuser queue first, and the default queue last.
    pub queues: Vec<Queue>,
    /// With short query acceleration, how long a query may stay in its queue.
    pub short_limit: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    pub class: ServiceClass,
    pub name: String,
    pub is_default: bool,
    pub user_groups: Names,
    pub user_roles: Names,
    pub query_groups: Names,
    /// `None` if automatic WLM decides how many queries run.
    pub slots: Option<u32>,
    /// The part of all query memory that its slots divide.
    pub memory_percent: Option<f64>,
    pub timeout: Option<Duration>,
    pub priority: Priority,
    pub scales: bool,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names {
    pub names: Vec<String>,
    pub wildcards: bool,
}

/// What decides a query's queue.
#[derive(Clone, Debug, Default)]
pub struct Applicant {
    pub superuser: bool,
    pub groups: Vec<String>,
    pub roles: Vec<String>,
    pub query_group: String,
}

impl Configuration {
    /// The first queue that matches, or else the default one.
    pub fn route(&self, applicant: &Applicant) -> &Queue {
        if applicant.superuser && applicant.query_group.eq_ignore_ascii_case("superuser") {
            return &self.queues[0];
        }
        self.next_match(applicant, SUPERUSER_CLASS).unwrap_or(self.default_queue())
    }

    /// Where a query hops to from `class`, which is never the default queue.
    pub fn next_match(&self, applicant: &Applicant, class: ServiceClass) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.class > class && queue.matches(applicant))
    }

    /// The default queue stands in for one that has gone from the configuration.
    pub fn queue(&self, class: ServiceClass) -> &Queue {
        self.queues.iter().find(|queue| queue.class == class).unwrap_or(self.default_queue())
    }

    fn default_queue(&self) -> &Queue {
        &self.queues[self.queues.len() - 1]
    }
}

impl Queue {
    /// The fraction of all query memory that one of its slots stands for.
    pub fn slot_share(&self) -> Option<f64> {
        Some(self.memory_percent? / 100.0 / f64::from(self.slots?))
    }

    fn matches(&self, applicant: &Applicant) -> bool {
        self.query_groups.include(&applicant.query_group)
            || applicant.groups.iter().any(|group| self.user_groups.include(group))
            || applicant.roles.iter().any(|role| self.user_roles.include(role))
    }
}

impl Names {
    fn include(&self, name: &str) -> bool {
        self.names.iter().any(|listed| match self.wildcards {
            true => WildMatch::new_case_insensitive(listed).matches(name),
            false => listed.eq_ignore_ascii_case(name),
        })
    }
}
