//! Signed calls in AWS's JSON protocols.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http::{StatusCode, Uri};
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::HttpRequestBody;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use slipher_error::{Error, Result, SqlState, err};
use slipher_storage::s3_error;

use crate::Service;

const ATTEMPTS: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(30);

const THROTTLED: &[&str] = &[
    "LimitExceededException",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
];

/// The messages that come with these may repeat the request's keys and headers.
const BAD_CREDENTIALS: &[&str] = &[
    "ExpiredToken",
    "ExpiredTokenException",
    "IncompleteSignature",
    "IncompleteSignatureException",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];

/// One service, with one account's credentials. Cheap to clone.
#[derive(Clone)]
pub struct Client {
    service: Service,
    endpoint: Uri,
    region: String,
    credentials: AwsCredentialProvider,
}

/// A call that failed. `?` makes an [`Error`] of it.
#[derive(Debug)]
pub struct Fault {
    /// The service's name for it, such as `ResourceNotFoundException`. Empty if the service gave none.
    pub code: String,
    pub error: Error,
    is_transient: bool,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { code: String::new(), error, is_transient: false }
    }
}

#[derive(Default, Deserialize)]
struct Refusal {
    #[serde(default, rename = "__type", alias = "Code")]
    code: String,
    #[serde(default, alias = "Message")]
    message: String,
}

#[derive(Deserialize)]
struct XmlRefusal {
    #[serde(rename = "Error")]
    error: Refusal,
}

impl Client {
    pub(crate) fn new(
        service: Service,
        endpoint: &str,
        region: &str,
        credentials: AwsCredentialProvider,
    ) -> Result<Self> {
        let url = reqwest::Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint = url.and_then(|url| url.as_str().parse().ok());
        let endpoint = endpoint.ok_or_else(|| err!(CONFIG_FILE_ERROR, "the endpoint of {} is no URL", service.name))?;
        Ok(Self { service, endpoint, region: region.to_owned(), credentials })
    }

    /// Whether calls go to Amazon's own service.
    pub fn is_aws(&self) -> bool {
        self.endpoint.host().is_some_and(|host| host.contains(".amazonaws.com"))
    }

    /// Throttling, the service's own failures and lost connections are retried for some seconds, so the operation may be
    /// carried out more than once. What is missing is 42704, what exists already 42710, and a refusal 42501.
    pub async fn call<T: DeserializeOwned>(&self, operation: &str, request: &impl Serialize) -> Result<T, Fault> {
        let answer = self.send(operation, serde_json::to_vec(request).map_err(Error::internal)?.into()).await?;
        serde_json::from_slice(if answer.is_empty() { b"{}" } else { &answer[..] }).map_err(|cause| {
            // The library's message may quote the answer, which may be a secret.
            let (name, column) = (self.service.name, cause.column());
            err!(IO_ERROR, "{name}'s answer to {operation} cannot be read, near byte {column}").into()
        })
    }

    pub(crate) async fn send(&self, operation: &str, body: Bytes) -> Result<Bytes, Fault> {
        let mut attempt = 1;
        loop {
            match self.send_once(operation, body.clone()).await {
                Err(fault) if fault.is_transient && attempt < ATTEMPTS => {}
                outcome => return outcome,
            }
            let pause = (FIRST_PAUSE * (1 << attempt)).mul_f64(rand::random_range(0.5..1.0));
            tokio::time::sleep(pause).await;
            attempt += 1;
        }
    }

    async fn send_once(&self, operation: &str, body: Bytes) -> Result<Bytes, Fault> {
        let Service { name, id, target, content_type, .. } = self.service;
        let mut request = http::Request::post(&self.endpoint).header("content-type", content_type);
        if !target.is_empty() {
            request = request.header("x-amz-target", format!("{target}.{operation}"));
        }
        let mut request = request.body(HttpRequestBody::from(body.clone())).map_err(Error::internal)?;
        let keys = self.credentials.get_credential().await.map_err(s3_error)?;
        AwsAuthorizer::new(&keys, id, &self.region).authorize(&mut request, None);

        let lost = |cause: reqwest::Error| Fault {
            is_transient: true,
            ..err!(IO_ERROR, "{name} could not be reached: {}", describe_failure(cause)).into()
        };
        let request = http_client()?.post(self.endpoint.to_string()).headers(request.into_parts().0.headers).body(body);
        let response = request.send().await.map_err(lost)?;
        let status = response.status();
        let answer = response.bytes().await.map_err(lost)?;
        if status.is_success() { Ok(answer) } else { Err(self.fault(operation, status, &answer)) }
    }

    fn fault(&self, operation: &str, status: StatusCode, answer: &[u8]) -> Fault {
        let from_xml = || quick_xml::de::from_reader(answer).ok().map(|xml: XmlRefusal| xml.error);
        let Refusal { code, message } = serde_json::from_slice(answer).ok().or_else(from_xml).unwrap_or_default();
        // The whole form is `namespace#Code:detail`.
        let code = code.split(':').next().and_then(|code| code.rsplit('#').next()).unwrap_or_default();
        let (is_throttled, is_unknown) = (THROTTLED.contains(&code), BAD_CREDENTIALS.contains(&code));
        let state = match code {
            _ if is_unknown || code.starts_with("AccessDenied") => SqlState::INSUFFICIENT_PRIVILEGE,
            _ if is_throttled => SqlState::INSUFFICIENT_RESOURCES,
            _ if code.contains("NotFound") => SqlState::UNDEFINED_OBJECT,
            _ if code.contains("AlreadyExists") => SqlState::DUPLICATE_OBJECT,
            _ if status == StatusCode::FORBIDDEN => SqlState::INSUFFICIENT_PRIVILEGE,
            _ => SqlState::IO_ERROR,
        };
        let cause = match code {
            "" => format!("status {status}"),
            code if is_unknown || message.is_empty() => code.to_owned(),
            code => format!("{code}: {message}"),
        };
        Fault {
            code: code.to_owned(),
            error: Error::new(state, format!("{} answered {operation} with {cause}", self.service.name)),
            is_transient: is_throttled || status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
        }
    }
}

/// The process's client for other HTTP services than S3. It follows no redirect.
pub fn http_client() -> Result<reqwest::Client> {
    static CLIENT: OnceLock<Result<reqwest::Client>> = OnceLock::new();
    let build = || {
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let built = builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).build();
        built.map_err(|cause| err!(CONFIG_FILE_ERROR, "no HTTP client can be made: {}", describe_failure(cause)))
    };
    CLIENT.get_or_init(build).clone()
}

/// The root cause, such as "Connection refused", without the URL.
pub fn describe_failure(failure: reqwest::Error) -> String {
    let failure = failure.without_url();
    let causes = std::iter::successors(Some(&failure as &dyn std::error::Error), |cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
