//! The list of the files that were written, in the form that COPY and Redshift's clients read.

use serde_json::{Value, json};
use slipher_plan::{ManifestDetail, UnloadFormat};
use slipher_types::SqlType;

use crate::{FileWriter, WrittenFile};

pub const NAME: &str = "manifest";

pub fn text(writer: &FileWriter, files: &[WrittenFile], detail: ManifestDetail) -> String {
    let has_header = matches!(&writer.write.options.format, UnloadFormat::Text(format, _) if format.header);
    let lines = |file: &WrittenFile| file.rows + u64::from(has_header);
    let entry = |file: &WrittenFile| match detail {
        ManifestDetail::Plain => json!({"url": file.url, "meta": {"content_length": file.bytes}}),
        ManifestDetail::Verbose => {
            json!({"url": file.url, "meta": {"content_length": file.bytes, "record_count": lines(file)}})
        }
    };
    let mut manifest = json!({"entries": files.iter().map(entry).collect::<Value>()});
    if detail == ManifestDetail::Verbose {
        let element = |(name, ty): (&String, &SqlType)| json!({"name": name, "type": description(*ty)});
        let (bytes, lines): (u64, u64) = (files.iter().map(|file| file.bytes).sum(), files.iter().map(lines).sum());
        manifest["schema"] =
            json!({"elements": writer.names.iter().zip(&writer.types).map(element).collect::<Value>()});
        manifest["meta"] = json!({"content_length": bytes, "record_count": lines});
        manifest["author"] = json!({"name": "Slipher", "version": env!("CARGO_PKG_VERSION")});
    }
    format!("{manifest:#}\n")
}

fn description(ty: SqlType) -> Value {
    let name = ty.to_string();
    let base = name.split('(').next();
    match ty.plain() {
        SqlType::Decimal { precision, scale } => json!({"base": base, "precision": precision, "scale": scale}),
        SqlType::Char(bytes) | SqlType::Varchar(bytes) => json!({"base": base, "byte_length": bytes}),
        _ => json!({"base": base}),
    }
}
