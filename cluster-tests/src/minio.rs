use std::fs;

use object_store::ObjectStoreExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::ports::Ports;
use crate::process::{Log, ProcessGroup};
use crate::{eventually, installed};

/// A MinIO server with one bucket.
pub struct Minio {
    _process: ProcessGroup,
    ports: Ports,
    _folder: TempDir,
}

impl Minio {
    pub const BUCKET: &str = "test";
    /// Both the access key and the secret key.
    pub const KEY: &str = "testtest";

    pub async fn start() -> Self {
        let (folder, ports, log) = (tempfile::tempdir().expect("a temporary folder"), Ports::reserve(), Log::default());
        let path = |name: &str| folder.path().join(name).display().to_string();
        // MinIO takes each folder on its drive for a bucket.
        fs::create_dir_all(folder.path().join("drive").join(Self::BUCKET)).expect("a folder for the bucket");
        let address = format!("127.0.0.1:{}", ports.base);
        let args = ["server", &path("drive"), "--address", &address, "--certs-dir", &path("certs"), "--quiet"];
        let env = variables(&[
            ("MINIO_ROOT_USER", Self::KEY),
            ("MINIO_ROOT_PASSWORD", Self::KEY),
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
            ("MINIO_CALLHOME_ENABLE", "off"),
        ]);
        let mut process = ProcessGroup::spawn(installed("minio/bin/minio"), &args.map(str::to_owned), &env, &log);
        eventually("MinIO to listen", async || {
            assert_eq!(process.exit_status(), None, "MinIO ended: {:?}", log.lock());
            TcpStream::connect(&address).await.ok()
        })
        .await;
        let minio = Self { _process: process, ports, _folder: folder };
        let (client, probe) = (minio.client(), "ready".into());
        eventually("MinIO to take writes", async || client.put(&probe, "".into()).await.ok()).await;
        client.delete(&probe).await.expect("MinIO deletes");
        minio
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports.base)
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", Self::BUCKET)
    }

    /// The variables that point an AWS client at this server.
    pub fn aws_variables(&self) -> Vec<(String, String)> {
        variables(&[
            ("AWS_ENDPOINT_URL", &self.endpoint()),
            ("AWS_ACCESS_KEY_ID", Self::KEY),
            ("AWS_SECRET_ACCESS_KEY", Self::KEY),
            ("AWS_DEFAULT_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ])
    }

    pub fn client(&self) -> AmazonS3 {
        let builder =
            AmazonS3Builder::new().with_endpoint(self.endpoint()).with_allow_http(true).with_bucket_name(Self::BUCKET);
        builder.with_access_key_id(Self::KEY).with_secret_access_key(Self::KEY).build().expect("a valid configuration")
    }

    /// Writes an object, and gives its URL.
    pub async fn put(&self, key: &str, contents: impl Into<Vec<u8>>) -> String {
        self.client().put(&key.into(), contents.into().into()).await.expect(key);
        self.url(key)
    }
}

fn variables(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}
