//! The leader's work on external tables: changing their definitions, and finding the files that a query reads.
//!
//! Files are listed anew for every statement, and only in the partitions that its conditions allow.

mod define;
mod estimate;
mod partitions;
mod scans;
mod write;

pub use define::define;
pub use scans::Scans;
use slipher_catalog::ExternalSchema;
use slipher_error::{Result, bail};
pub use write::Writing;

/// A location as COPY would spell it, if the schema may reach it. Hadoop has more names for the same schemes.
pub fn reachable(schema: &ExternalSchema, location: &str) -> Result<String> {
    let (scheme, rest) = location.split_once(':').unwrap_or_default();
    match scheme.to_ascii_lowercase().as_str() {
        "s3" | "s3a" | "s3n" if rest.starts_with("//") => Ok(format!("s3:{rest}")),
        "file" if !schema.reaches_local_files => {
            bail!(
                INSUFFICIENT_PRIVILEGE,
                "permission denied for \"{location}\": the schema's creator could not use file:///"
            )
        }
        "file" if rest.starts_with("///") => Ok(format!("file:{rest}")),
        "file" if rest.starts_with('/') && !rest.starts_with("//") => Ok(format!("file://{rest}")),
        _ => bail!(INVALID_PARAMETER_VALUE, "the location of an external table must start with s3:// or file:///"),
    }
}
