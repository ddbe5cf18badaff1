//! Workload management: its queues, the queries in them, and what it has done.

mod configuration;
mod logs;
mod queries;

use crate::definition::Family;

pub(super) static FAMILY: Family = Family::new(
    "Workload management",
    &[
        &configuration::QUEUES,
        &configuration::CLASSIFICATION,
        &configuration::RULES,
        &configuration::QUEUE_STATE,
        &queries::STATE,
        &queries::WAITING,
        &queries::RUNNING,
        &queries::FINISHED,
        &logs::RULE_ACTIONS,
        &logs::SCALING_USAGE,
    ],
);
