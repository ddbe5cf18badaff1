//! The roles that the configuration maps to credentials.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use object_store::aws::AwsCredential;
use serde::Deserialize;
use slipher_error::{Error, Result, err};

use crate::identity::keys;

static MAPPED: OnceLock<HashMap<String, MappedRole>> = OnceLock::new();

pub(crate) struct MappedRole {
    pub keys: Arc<AwsCredential>,
    pub endpoint: Option<String>,
    pub region: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    endpoint: Option<String>,
    region: Option<String>,
}

/// Reads a TOML file with a table for each ARN. The first call in a process holds for all of its nodes.
pub fn map_roles(file: &Path) -> Result<()> {
    let in_file = |error: Error| error.context(file.display());
    let text = std::fs::read_to_string(file).map_err(|cause| in_file(cause.into()))?;
    // The library's message would quote a line, which may hold a key.
    let entries: HashMap<String, Entry> = toml::from_str(&text).map_err(|cause: toml::de::Error| {
        let line = text[..cause.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        in_file(err!(CONFIG_FILE_ERROR, "line {line} is not valid")).with_hint(
            "Each [\"arn\"] takes access_key_id, secret_access_key and optionally session_token, endpoint and region.",
        )
    })?;
    let mut roles = HashMap::new();
    for (arn, Entry { access_key_id, secret_access_key, session_token, endpoint, region }) in entries {
        let keys = keys(&access_key_id, &secret_access_key, session_token.as_deref()).map_err(in_file)?;
        roles.insert(arn, MappedRole { keys, endpoint, region });
    }
    MAPPED.get_or_init(|| roles);
    Ok(())
}

pub(crate) fn mapped(arn: &str) -> Option<&'static MappedRole> {
    MAPPED.get()?.get(arn)
}
