//! A JSON object of a request. Members are taken out as they are understood, so that any that is left can be refused.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use slipher_error::{Error, Result, err};

#[derive(Default, Deserialize)]
pub struct Members(Map<String, Value>);

impl Members {
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        // serde's message may quote the value, which may be a password.
        let value = serde_json::from_value(self.0.remove(name).unwrap_or_default());
        value.map_err(|_| err!(INVALID_PARAMETER_VALUE, "{name} has a value of the wrong type"))
    }

    pub fn required<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        self.take(name)?.ok_or_else(|| err!(INVALID_PARAMETER_VALUE, "{name} is required"))
    }

    /// Sets `place` if the member is there.
    pub fn update<T: DeserializeOwned>(&mut self, name: &str, place: &mut T) -> Result<()> {
        if let Some(value) = self.take(name)? {
            *place = value;
        }
        Ok(())
    }

    /// For a member that may have one value alone.
    pub fn only(&mut self, name: &str, allowed: Value) -> Result<()> {
        match self.take::<Value>(name)? {
            Some(value) if value != allowed => Err(Error::not_supported(format_args!("{name} other than {allowed}"))),
            _ => Ok(()),
        }
    }

    /// For a feature that may be named only to turn it off.
    pub fn disabled(&mut self, name: &str, is_on_by_default: bool) -> Result<()> {
        let Some(mut feature) = self.take::<Self>(name)? else { return Ok(()) };
        if feature.take("Enabled")?.unwrap_or(is_on_by_default) { Err(Error::not_supported(name)) } else { Ok(()) }
    }

    pub fn finish(&self) -> Result<()> {
        self.0.keys().next().map_or(Ok(()), |name| Err(Error::not_supported(name)))
    }
}

impl FromIterator<(String, Value)> for Members {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(members: I) -> Self {
        Self(Map::from_iter(members))
    }
}
