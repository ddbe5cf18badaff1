//! The services, and where they are.

/// What tells one of AWS's services from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Service {
    /// For messages.
    pub name: &'static str,
    /// In its host's name and in signatures.
    pub id: &'static str,
    /// What follows `AWS_ENDPOINT_URL_`.
    pub variable: &'static str,
    /// What precedes an operation's name in `X-Amz-Target`.
    pub target: &'static str,
    pub content_type: &'static str,
}

impl Service {
    const JSON_1_0: &str = "application/x-amz-json-1.0";

    pub const DYNAMODB: Self =
        Self { content_type: Self::JSON_1_0, ..Self::json("DynamoDB", "dynamodb", "DYNAMODB", "DynamoDB_20120810") };
    pub const EMR: Self = Self::json("EMR", "elasticmapreduce", "EMR", "ElasticMapReduce");
    pub const GLUE: Self = Self::json("Glue", "glue", "GLUE", "AWSGlue");
    pub const KINESIS: Self = Self::json("Kinesis", "kinesis", "KINESIS", "Kinesis_20131202");
    pub const KMS: Self = Self::json("KMS", "kms", "KMS", "TrentService");
    pub const SECRETS_MANAGER: Self =
        Self::json("Secrets Manager", "secretsmanager", "SECRETS_MANAGER", "secretsmanager");
    pub(crate) const STS: Self =
        Self { content_type: "application/x-www-form-urlencoded", ..Self::json("STS", "sts", "STS", "") };

    const fn json(name: &'static str, id: &'static str, variable: &'static str, target: &'static str) -> Self {
        Self { name, id, variable, target, content_type: "application/x-amz-json-1.1" }
    }

    /// The endpoint that the environment gives it, or else Amazon's own.
    pub(crate) fn endpoint(self, region: &str) -> String {
        let own = variable(&format!("AWS_ENDPOINT_URL_{}", self.variable));
        own.or_else(|| variable("AWS_ENDPOINT_URL")).or_else(|| variable("AWS_ENDPOINT")).unwrap_or_else(|| {
            let country = if region.starts_with("cn-") { ".cn" } else { "" };
            format!("https://{}.{region}.amazonaws.com{country}", self.id)
        })
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
