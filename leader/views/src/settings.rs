//! The settings under which a view was made. AUTO REFRESH has no session to take them from.

use serde::{Deserialize, Serialize};
use slipher_catalog::Resource;

/// Names and values.
#[derive(Default, Serialize, Deserialize)]
pub struct ViewSettings(pub Vec<(String, String)>);

impl ViewSettings {
    /// Those that bear on what a stored query gives.
    pub const NAMES: [&str; 5] = [
        "timezone",
        "extra_float_digits",
        "cast_super_null_on_error",
        "navigate_super_null_on_error",
        "json_parse_dedup_attributes",
    ];
}

impl Resource for ViewSettings {
    const KIND: &'static str = "settings of a materialized view";
}
