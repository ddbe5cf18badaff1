//! SHOW EXTERNAL TABLE, which gives the statement that would define the table again.

use itertools::Itertools;
use slipher_catalog::{ExternalColumn, Properties};
use slipher_error::Result;
use slipher_parser::quote_identifier;

use super::Place;
use crate::Action;
use crate::binder::Binder;

fn string(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

fn columns(columns: &[ExternalColumn]) -> String {
    // FLOAT would be read back with double precision.
    let sql_type = |ty: &str| {
        let words = ty.split_inclusive([',', '<', '>', ':']);
        let is_float = |word: &str| word.trim_end_matches([',', '>']) == "float";
        words.map(|word| if is_float(word) { word.replace("float", "real") } else { word.replace('`', "\"") }).join("")
    };
    columns.iter().map(|column| format!("{} {}", quote_identifier(&column.name), sql_type(&column.ty))).join(",\n    ")
}

fn pairs(clause: &str, pairs: &Properties) -> Option<String> {
    let list = pairs.iter().map(|(name, value)| format!("{}={}", string(name), string(value))).join(", ");
    (!pairs.is_empty()).then(|| format!("{clause} ({list})"))
}

impl Binder<'_> {
    pub(super) fn show_external_table(&self, place: &Place) -> Result<Action> {
        let table = self.existing_definition(place)?;
        let format = &table.storage.format;
        let name = place.name.schema.iter().chain([&table.name]).map(|part| quote_identifier(part)).join(".");
        let clauses = [
            Some(format!("CREATE EXTERNAL TABLE {name} (\n    {}\n)", columns(&table.columns))),
            (!table.partition_keys.is_empty()).then(|| format!("PARTITIONED BY ({})", columns(&table.partition_keys))),
            Some(format!("ROW FORMAT SERDE {}", string(&format.serde))),
            pairs("WITH SERDEPROPERTIES", &format.serde_properties),
            Some(format!("STORED AS INPUTFORMAT {}\nOUTPUTFORMAT {}", string(&format.input), string(&format.output))),
            Some(format!("LOCATION {}", string(&table.storage.location))),
            pairs("TABLE PROPERTIES", &table.properties),
        ];
        Ok(self.text_result("Show External Table DDL statement", clauses.into_iter().flatten().join("\n") + ";"))
    }
}
