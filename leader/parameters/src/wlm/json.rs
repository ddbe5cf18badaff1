//! Reading the JSON, and refusing whatever in it could not take effect.

use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;
use slipher_error::{Error, Result, err};

use super::rules::{RuleJson, priority};
use super::{Configuration, MAX_SLOTS, Names, Queue, SUPERUSER_CLASS};

const MAX_CHARACTERS: usize = 8000;
const MAX_QUEUES: usize = 8;
const MAX_RULES: usize = 25;
const MAX_NAME_BYTES: usize = 64;
const DEFAULT_SLOTS: u32 = 5;
const FIRST_MANUAL_CLASS: u16 = 6;
const FIRST_AUTOMATIC_CLASS: u16 = 100;
/// What a `max_execution_time` of 0 means for short query acceleration.
const USUAL_SHORT_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, expecting = "a queue")]
struct QueueJson {
    name: Option<String>,
    queue_type: Option<QueueType>,
    auto_wlm: Option<bool>,
    user_group: Vec<String>,
    user_group_wild_card: u8,
    user_role: Vec<String>,
    user_role_wild_card: u8,
    query_group: Vec<String>,
    query_group_wild_card: u8,
    concurrency_scaling: Option<Scaling>,
    rules: Vec<RuleJson>,
    query_concurrency: Option<u32>,
    memory_percent_to_use: Option<f64>,
    max_execution_time: Option<u32>,
    priority: Option<String>,
    short_query_queue: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum QueueType {
    Manual,
    Auto,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Scaling {
    Off,
    Auto,
}

pub(super) fn invalid(problem: impl std::fmt::Display) -> Error {
    err!(INVALID_PARAMETER_VALUE, "{problem}")
}

pub(super) fn require(holds: bool, otherwise: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(otherwise)) }
}

impl Configuration {
    pub fn parse(text: &str) -> Result<Self> {
        require(text.chars().count() <= MAX_CHARACTERS, format_args!("it is over {MAX_CHARACTERS} characters long"))?;
        let elements: Vec<QueueJson> = serde_json::from_str(text).map_err(invalid)?;
        let acceleration = elements.iter().rfind(|element| element.short_query_queue.is_some());
        let listed: Vec<_> = elements.iter().filter(|element| !element.is_only_acceleration()).collect();
        require((1..=MAX_QUEUES).contains(&listed.len()), format_args!("it must have 1 to {MAX_QUEUES} queues"))?;

        let automatic = listed.iter().any(|queue| queue.auto_wlm == Some(true) || queue.is(QueueType::Auto));
        let superuser = Queue {
            class: SUPERUSER_CLASS,
            name: "Service class for super user".into(),
            slots: Some(1),
            ..Queue::default()
        };
        let mut queues = vec![superuser];
        for (at, queue) in listed.iter().enumerate() {
            let queue = queue.read(at, listed.len(), automatic);
            queues.push(queue.map_err(|error| error.context(format_args!("queue {}", at + 1)))?);
        }
        check_totals(&mut queues[1..])?;
        let short_limit = acceleration.map_or(Ok(automatic.then_some(USUAL_SHORT_LIMIT)), QueueJson::short_limit)?;
        Ok(Self { automatic, queues, short_limit })
    }
}

/// Also divides the memory equally among manual queues that ask for none.
fn check_totals(queues: &mut [Queue]) -> Result<()> {
    let slots: u32 = queues.iter().filter_map(|queue| queue.slots).sum();
    require(slots <= MAX_SLOTS, format_args!("query_concurrency adds up to {slots}, and the limit is {MAX_SLOTS}"))?;
    let rules = || queues.iter().flat_map(|queue| &queue.rules).map(|rule| &rule.name);
    require(rules().count() <= MAX_RULES, format_args!("it has more than {MAX_RULES} rules"))?;
    if let Some(name) = rules().duplicates().chain(queues.iter().map(|queue| &queue.name).duplicates()).next() {
        return Err(invalid(format_args!("the name \"{name}\" is used twice")));
    }
    let percents: Vec<f64> = queues.iter().filter_map(|queue| queue.memory_percent).collect();
    require(percents.iter().sum::<f64>() <= 100.001, "memory_percent_to_use adds up to more than 100")?;
    require([0, queues.len()].contains(&percents.len()), "memory_percent_to_use must be on all queues or on none")?;
    let equal = 100.0 / queues.len() as f64;
    for queue in queues.iter_mut().filter(|queue| queue.slots.is_some()) {
        queue.memory_percent.get_or_insert(equal);
    }
    Ok(())
}

impl QueueJson {
    fn is(&self, kind: QueueType) -> bool {
        self.queue_type == Some(kind)
    }

    fn is_only_acceleration(&self) -> bool {
        self.short_query_queue.is_some()
            && Self { short_query_queue: None, max_execution_time: None, ..self.clone() } == Self::default()
    }

    fn short_limit(&self) -> Result<Option<Duration>> {
        let limit = match self.max_execution_time.filter(|_| self.is_only_acceleration()) {
            None | Some(0) => USUAL_SHORT_LIMIT,
            Some(millis @ 1000..=20_000) => Duration::from_millis(millis.into()),
            Some(_) => return Err(invalid("max_execution_time of the short query queue must be 0, or 1000 to 20000")),
        };
        Ok((self.short_query_queue == Some(true)).then_some(limit))
    }

    fn read(&self, at: usize, count: usize, automatic: bool) -> Result<Queue> {
        let is_default = at + 1 == count;
        let has_groups = [&self.user_group, &self.user_role, &self.query_group].iter().any(|list| !list.is_empty());
        require(!(is_default && has_groups), "the last queue is the default one, and can have no groups or roles")?;
        let timeout = self.max_execution_time.filter(|millis| *millis > 0);
        if automatic {
            require(!self.is(QueueType::Manual), "manual and automatic queues cannot be mixed")?;
            require(
                self.query_concurrency.is_none() && self.memory_percent_to_use.is_none() && timeout.is_none(),
                "query_concurrency, memory_percent_to_use and max_execution_time are for manual queues",
            )?;
        } else {
            require(self.priority.is_none(), "priority is for automatic queues, which \"auto_wlm\": true makes")?;
        }
        let slots = self.query_concurrency.unwrap_or(DEFAULT_SLOTS);
        require((1..=MAX_SLOTS).contains(&slots), format_args!("query_concurrency must be from 1 to {MAX_SLOTS}"))?;
        require(self.memory_percent_to_use.is_none_or(|part| part > 0.0), "memory_percent_to_use must be above 0")?;
        let unnamed = || if is_default { "Default queue".into() } else { format!("Queue {}", at + 1) };
        let name = self.name.clone().unwrap_or_else(unnamed);
        require(name.len() <= MAX_NAME_BYTES, format_args!("its name is over {MAX_NAME_BYTES} bytes long"))?;
        Ok(Queue {
            class: at as u16 + if automatic { FIRST_AUTOMATIC_CLASS } else { FIRST_MANUAL_CLASS },
            name,
            is_default,
            user_groups: names(&self.user_group, self.user_group_wild_card)?,
            user_roles: names(&self.user_role, self.user_role_wild_card)?,
            query_groups: names(&self.query_group, self.query_group_wild_card)?,
            slots: (!automatic).then_some(slots),
            memory_percent: self.memory_percent_to_use,
            timeout: timeout.map(|millis| Duration::from_millis(millis.into())),
            priority: self.priority.as_deref().map(priority).transpose()?.unwrap_or_default(),
            scales: self.concurrency_scaling == Some(Scaling::Auto),
            rules: self.rules.iter().map(|rule| rule.read(automatic)).collect::<Result<_>>()?,
        })
    }
}

fn names(names: &[String], wild_card: u8) -> Result<Names> {
    require(wild_card <= 1, "a wild card option must be 0 or 1")?;
    Ok(Names { names: names.to_vec(), wildcards: wild_card == 1 })
}
