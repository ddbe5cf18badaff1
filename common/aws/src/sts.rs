//! Assuming a role.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use serde::Deserialize;
use slipher_error::{Error, Result, err};
use tokio::sync::Mutex;

use crate::Client;
use crate::identity::keys;

/// Half of the hour for which they are asked.
const RENEW_AFTER: Duration = Duration::from_secs(1800);

/// A role's temporary credentials, fetched at their first use.
pub(crate) struct AssumedRole {
    sts: Client,
    arn: String,
    held: Mutex<Option<(Instant, Arc<AwsCredential>)>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    assume_role_result: Assumed,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Assumed {
    credentials: Temporary,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Temporary {
    access_key_id: String,
    secret_access_key: String,
    session_token: String,
}

impl AssumedRole {
    pub fn new(sts: Client, arn: &str) -> Self {
        Self { sts, arn: arn.to_owned(), held: Mutex::default() }
    }

    async fn assume(&self) -> Result<Arc<AwsCredential>> {
        let form = [
            ("Action", "AssumeRole"),
            ("Version", "2011-06-15"),
            ("RoleArn", &self.arn),
            ("RoleSessionName", "slipher"),
            ("DurationSeconds", "3600"),
        ];
        let body = serde_urlencoded::to_string(form).map_err(Error::internal)?;
        let answer = self.sts.send("AssumeRole", body.into()).await?;
        let answer: Answer =
            quick_xml::de::from_reader(&answer[..]).map_err(|_| err!(IO_ERROR, "STS answered with no credentials"))?;
        let Temporary { access_key_id, secret_access_key, session_token } = answer.assume_role_result.credentials;
        keys(&access_key_id, &secret_access_key, Some(&session_token))
    }
}

#[async_trait]
impl CredentialProvider for AssumedRole {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut held = self.held.lock().await;
        if let Some((_, keys)) = held.as_ref().filter(|(since, _)| since.elapsed() < RENEW_AFTER) {
            return Ok(Arc::clone(keys));
        }
        let keys = self.assume().await.map_err(|error| object_store::Error::Generic {
            store: "STS",
            source: Box::new(error.context(format_args!("could not assume the role \"{}\"", self.arn))),
        })?;
        *held = Some((Instant::now(), Arc::clone(&keys)));
        Ok(keys)
    }
}

impl fmt::Debug for AssumedRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AssumedRole({})", self.arn)
    }
}
