//! ALTER CLUSTER SET.

use slipher_error::Result;
use slipher_session::{Caller, Done, check_default};

pub(crate) fn set(name: &str, value: Option<&str>, caller: &Caller) -> Result<Done> {
    match slipher_parameters::find(name) {
        Some(parameter) => value.map_or(Ok(()), |value| parameter.check(value))?,
        None => check_default(name, value)?,
    }
    let change = slipher_parameters::change(&caller.catalog, name, value)?;
    Ok(change.map(Done::from).unwrap_or_default())
}
