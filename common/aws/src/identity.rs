//! Whose credentials an authorization clause names.

use std::sync::Arc;

use object_store::aws::AwsCredential;
use slipher_error::{Error, Result, bail, err};
use slipher_plan::{Authorization, Secret};

const MAX_CHAINED_ROLES: usize = 10;

pub(crate) enum Identity {
    Server,
    /// ARNs, of which each is assumed with the credentials of the one before.
    Roles(Vec<String>),
    Keys(Arc<AwsCredential>),
}

impl Identity {
    pub fn of(authorization: &Authorization) -> Result<Self> {
        match authorization {
            Authorization::Server => Ok(Self::Server),
            Authorization::Role(roles) => Self::roles(roles),
            Authorization::Keys { access_key_id, secret_access_key, session_token } => {
                let token = session_token.as_ref().map(Secret::expose);
                keys(access_key_id.expose(), secret_access_key.expose(), token).map(Self::Keys)
            }
            Authorization::Credentials(text) => match items(text.expose())? {
                [Some(roles), None, None, None, _] => Self::roles(roles),
                [None, Some(id), Some(secret), token, _] => keys(id, secret, token).map(Self::Keys),
                _ => Err(malformed()),
            },
        }
    }

    fn roles(text: &str) -> Result<Self> {
        if text.eq_ignore_ascii_case("default") {
            return Ok(Self::Server);
        }
        let chain: Vec<_> = text.split(',').map(|arn| arn.trim().to_owned()).collect();
        if chain.len() > MAX_CHAINED_ROLES {
            bail!(PROGRAM_LIMIT_EXCEEDED, "at most {MAX_CHAINED_ROLES} roles can be chained");
        }
        Ok(Self::Roles(chain))
    }
}

/// The `master_symmetric_key` of a CREDENTIALS clause.
pub fn master_key_in(authorization: &Authorization) -> Result<Option<Secret>> {
    let Authorization::Credentials(text) = authorization else { return Ok(None) };
    let [.., key] = items(text.expose())?;
    Ok(key.map(|key| key.to_owned().into()))
}

/// The id and the token become parts of headers.
pub(crate) fn keys(id: &str, secret: &str, token: Option<&str>) -> Result<Arc<AwsCredential>> {
    if id.is_empty() || !id.chars().chain(token.unwrap_or_default().chars()).all(|c| c.is_ascii_graphic()) {
        bail!(INVALID_PARAMETER_VALUE, "an access key's id and token hold only visible ASCII characters");
    }
    Ok(Arc::new(AwsCredential { key_id: id.into(), secret_key: secret.into(), token: token.map(Into::into) }))
}

fn items(text: &str) -> Result<[Option<&str>; 5]> {
    const NAMES: [&str; 5] =
        ["aws_iam_role", "aws_access_key_id", "aws_secret_access_key", "token", "master_symmetric_key"];
    let mut values = [None; NAMES.len()];
    for item in text.split(';').filter(|item| !item.trim().is_empty()) {
        let (name, value) = item.split_once('=').ok_or_else(malformed)?;
        let position = NAMES.iter().position(|known| known.eq_ignore_ascii_case(name.trim()));
        values[position.ok_or_else(malformed)?] = Some(value.trim());
    }
    Ok(values)
}

/// Quotes none of the text.
fn malformed() -> Error {
    err!(INVALID_PARAMETER_VALUE, "the text of CREDENTIALS is not valid").with_hint(
        "Write 'aws_iam_role=<arn>' or 'aws_access_key_id=<id>;aws_secret_access_key=<key>[;token=<token>]'.",
    )
}
