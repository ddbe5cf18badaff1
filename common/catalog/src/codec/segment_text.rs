//! A segment's record within a resource: its message, in Base64. JSON itself has no bytes and no NaN.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

use super::Stored;
use crate::Segment;

pub fn serialize<S: Serializer>(segment: &Arc<Segment>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(segment.store().encode_to_vec()))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Segment>, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
    Stored::load(Message::decode(&bytes[..]).map_err(D::Error::custom)?).map_err(D::Error::custom)
}
