//! Query monitoring rules.

use serde::Deserialize;
use serde_json::Value;
use slipher_error::{Error, Result};
use slipher_plan::Priority;

use super::json::{invalid, require};

const MAX_NAME_CHARACTERS: usize = 32;
const MAX_PREDICATES: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub name: String,
    /// All must hold.
    pub predicates: Vec<Predicate>,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Predicate {
    pub metric: Metric,
    pub comparison: Comparison,
    /// For a priority, its rank.
    pub value: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Comparison {
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "=")]
    Equal,
    #[serde(rename = ">")]
    Greater,
}

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Log,
    ChangePriority(Priority),
    Hop,
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    QueueTime,
    ExecutionTime,
    CpuTime,
    CpuUsage,
    StageTime,
    CpuSkew,
    IoSkew,
    ScanRows,
    ExternalRows,
    JoinRows,
    NestedLoopRows,
    ReturnedRows,
    SpilledMegabytes,
    Priority,
}

const METRICS: &[(Metric, &str)] = &[
    (Metric::QueueTime, "query_queue_time"),
    (Metric::ExecutionTime, "query_execution_time"),
    (Metric::CpuTime, "query_cpu_time"),
    (Metric::CpuUsage, "query_cpu_usage_percent"),
    (Metric::StageTime, "segment_execution_time"),
    (Metric::CpuSkew, "cpu_skew"),
    (Metric::IoSkew, "io_skew"),
    (Metric::ScanRows, "scan_row_count"),
    (Metric::ExternalRows, "spectrum_scan_row_count"),
    (Metric::JoinRows, "join_row_count"),
    (Metric::NestedLoopRows, "nested_loop_join_row_count"),
    (Metric::ReturnedRows, "return_row_count"),
    (Metric::SpilledMegabytes, "query_temp_blocks_to_disk"),
    (Metric::Priority, "query_priority"),
];

/// Redshift has these too.
const NOT_MEASURED: &[&str] = &["query_blocks_read", "spectrum_scan_size_mb"];

impl Metric {
    pub fn name(self) -> &'static str {
        METRICS.iter().find(|(metric, _)| *metric == self).map_or("", |(_, name)| name)
    }

    fn named(name: &str) -> Result<Self> {
        if NOT_MEASURED.contains(&name) {
            return Err(Error::not_supported(format_args!("the metric {name}")));
        }
        let found = METRICS.iter().find(|(_, known)| *known == name);
        found.map(|(metric, _)| *metric).ok_or_else(|| invalid(format_args!("there is no metric \"{name}\"")))
    }
}

impl Comparison {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Less => "<",
            Self::Equal => "=",
            Self::Greater => ">",
        }
    }
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::ChangePriority(_) => "change_query_priority",
            Self::Hop => "hop",
            Self::Abort => "abort",
        }
    }
}

impl Predicate {
    /// A time is equal to the whole seconds in it.
    pub fn holds(&self, measured: f64) -> bool {
        match self.comparison {
            Comparison::Less => measured < self.value,
            Comparison::Equal => measured == self.value || measured.trunc() == self.value,
            Comparison::Greater => measured > self.value,
        }
    }
}

#[derive(Clone, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "a rule")]
pub(super) struct RuleJson {
    rule_name: String,
    predicate: Vec<PredicateJson>,
    action: String,
    value: Option<String>,
}

#[derive(Clone, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, expecting = "a predicate")]
struct PredicateJson {
    metric_name: String,
    operator: Comparison,
    value: Value,
}

/// Only a superuser's call can make a query critical.
pub(super) fn priority(name: &str) -> Result<Priority> {
    let priority = Priority::named(name).filter(|priority| *priority != Priority::Critical);
    priority.ok_or_else(|| invalid(format_args!("priority \"{name}\" is not lowest, low, normal, high or highest")))
}

impl RuleJson {
    pub fn read(&self, automatic: bool) -> Result<Rule> {
        self.read_parts(automatic).map_err(|error| error.context(format_args!("rule \"{}\"", self.rule_name)))
    }

    fn read_parts(&self, automatic: bool) -> Result<Rule> {
        let name = &self.rule_name;
        require(
            (1..=MAX_NAME_CHARACTERS).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
            format_args!("its name must be 1 to {MAX_NAME_CHARACTERS} letters, digits or underscores"),
        )?;
        let count = self.predicate.len();
        require((1..=MAX_PREDICATES).contains(&count), format_args!("it must have 1 to {MAX_PREDICATES} predicates"))?;
        let predicates: Vec<_> = self.predicate.iter().map(PredicateJson::read).collect::<Result<_>>()?;
        let action = match (self.action.as_str(), self.value.as_deref().filter(|value| !value.is_empty())) {
            ("log", None) => Action::Log,
            ("abort", None) => Action::Abort,
            ("hop", None) if !automatic => Action::Hop,
            ("change_query_priority", Some(value)) if automatic => Action::ChangePriority(priority(value)?),
            _ if automatic => {
                return Err(invalid("its action must be log, abort, or change_query_priority with a value"));
            }
            _ => return Err(invalid("in a manual queue, its action must be log, hop or abort, with no value")),
        };
        let on_waiting = predicates.iter().any(|predicate| predicate.metric == Metric::QueueTime);
        require(!(action == Action::Hop && on_waiting), "a query cannot hop on account of query_queue_time")?;
        Ok(Rule { name: name.clone(), predicates, action })
    }
}

impl PredicateJson {
    fn read(&self) -> Result<Predicate> {
        let metric = Metric::named(&self.metric_name)?;
        let value = match &self.value {
            Value::String(name) if metric == Metric::Priority => Some(priority(name)?.rank().into()),
            _ if metric == Metric::Priority => None,
            Value::String(digits) => digits.parse().ok(),
            value => value.as_f64(),
        };
        let value = value.filter(|value| value.is_finite() && *value >= 0.0);
        let value = value.ok_or_else(|| invalid(format_args!("{} is no value of {}", self.value, self.metric_name)))?;
        Ok(Predicate { metric, comparison: self.operator, value })
    }
}
