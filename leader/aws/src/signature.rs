//! Signature Version 4, checked by signing the request again.

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use subtle::ConstantTimeEq;

use crate::Fault;

/// How far a client's clock may be from ours, and so how long a request can be sent again.
const MAX_SKEW: TimeDelta = TimeDelta::minutes(5);
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";

/// What a request says of its own signature.
pub struct Claim {
    pub key_id: String,
    pub service: String,
    /// Any is accepted.
    region: String,
    time: DateTime<Utc>,
    signed_headers: Vec<String>,
    signature: String,
}

impl Claim {
    pub fn of(headers: &HeaderMap) -> Result<Self, Fault> {
        let Some(authorization) = headers.get(AUTHORIZATION) else {
            let message = "the request is not signed. CREATE ACCESS KEY makes a key to sign it with";
            return Err(Fault::new("MissingAuthenticationTokenException", message).with_status(StatusCode::FORBIDDEN));
        };
        let parsed = || Self::parse(authorization.to_str().ok()?, headers.get("x-amz-date")?.to_str().ok()?);
        parsed().ok_or_else(|| {
            let message = "the request needs X-Amz-Date, and an AWS4-HMAC-SHA256 Authorization that signs its Host";
            Fault::new("IncompleteSignatureException", message)
        })
    }

    fn parse(authorization: &str, time: &str) -> Option<Self> {
        let fields = authorization.strip_prefix("AWS4-HMAC-SHA256 ")?;
        let field = |name| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
        let [key_id, _day, region, service, "aws4_request"] = field("Credential=")?.split('/').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let signed_headers: Vec<_> = field("SignedHeaders=")?.split(';').map(str::to_owned).collect();
        signed_headers.iter().find(|name| *name == "host")?;
        Some(Self {
            key_id: key_id.into(),
            service: service.into(),
            region: region.into(),
            time: NaiveDateTime::parse_from_str(time, TIME_FORMAT).ok()?.and_utc(),
            signed_headers,
            signature: field("Signature=")?.into(),
        })
    }

    pub fn check_time(&self, now: DateTime<Utc>) -> Result<(), Fault> {
        if (self.time - now).abs() <= MAX_SKEW {
            return Ok(());
        }
        // AWS's clients correct their clocks when they see these words.
        let problem = if self.time < now { "Signature expired" } else { "Signature not yet current" };
        let (time, now, minutes) = (self.time.format(TIME_FORMAT), now.format(TIME_FORMAT), MAX_SKEW.num_minutes());
        Err(invalid(format!("{problem}: {time} is more than {minutes} minutes from the server's time, {now}")))
    }

    /// Gives the headers that the signature covers.
    pub fn verify(&self, secret: &str, head: &Parts, body: &[u8]) -> Result<HeaderMap, Fault> {
        let signed = head.headers.iter().filter(|(name, _)| self.signed_headers.iter().any(|own| own == name.as_str()));
        let signed: HeaderMap = signed.map(|(name, value)| (name.clone(), value.clone())).collect();
        match self.signature_of(secret, head, &signed, body) {
            Some(expected) if expected.as_bytes().ct_eq(self.signature.as_bytes()).into() => Ok(signed),
            _ => Err(invalid("the request's signature does not match. Check the secret access key".into())),
        }
    }

    fn signature_of(&self, secret: &str, head: &Parts, signed: &HeaderMap, body: &[u8]) -> Option<String> {
        // HTTP/2 has the host in the URI. The library panics if neither has one.
        if !signed.contains_key(HOST) && head.uri.authority().is_none() {
            return None;
        }
        let texts = signed.iter().map(|(name, value)| Some((name.as_str(), str::from_utf8(value.as_bytes()).ok()?)));
        let headers = texts.collect::<Option<Vec<_>>>()?.into_iter();
        let request =
            SignableRequest::new(head.method.as_str(), head.uri.to_string(), headers, SignableBody::Bytes(body));

        let identity = Credentials::new(&self.key_id, secret, None, None, "access key").into();
        let mut settings = SigningSettings::default();
        settings.excluded_headers = None;
        let parameters = SigningParams::builder().identity(&identity).region(&self.region).name(&self.service);
        let parameters = parameters.time(self.time.into()).settings(settings).build().ok()?;
        Some(sign(request.ok()?, &parameters.into()).ok()?.signature().to_owned())
    }
}

fn invalid(message: String) -> Fault {
    Fault::new("InvalidSignatureException", message)
}
