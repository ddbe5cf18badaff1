//! Every cluster parameter. A new one is a `static` here, and a line of [`ALL`].

use std::time::Duration;

use crate::{AnyParameter, Parameter, integer, wlm};

pub static ALL: &[&dyn AnyParameter] = &[&crate::hosts::ALLOWED_HOSTS, &SCALING_IDLE_TIME, &MAX_SCALING_GROUPS, &WLM];

pub static SCALING_IDLE_TIME: Parameter<Duration> = Parameter {
    name: "concurrency_scaling_idle_seconds",
    default: "15",
    doc: "How long a concurrency scaling group goes without a query before it stops.",
    parse: |text| integer(text, 1..=86_400).map(Duration::from_secs),
};

pub static MAX_SCALING_GROUPS: Parameter<u64> = Parameter {
    name: "max_concurrency_scaling_clusters",
    default: "1",
    doc: "The most concurrency scaling groups that may run at once, from 0 to 10.",
    parse: |text| integer(text, 0..=10),
};

pub static WLM: Parameter<wlm::Configuration> = Parameter {
    name: "wlm_json_configuration",
    default: r#"[{"auto_wlm":true}]"#,
    doc: "The queues of workload management, and their monitoring rules.",
    parse: wlm::Configuration::parse,
};
