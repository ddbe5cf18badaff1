//! ColumnMetadata.

use serde_json::{Value, json};
use slipher_metadata::{precision, type_name};
use slipher_session::ResultColumn;
use slipher_types::SqlType;

/// Of a column that may be NULL and belongs to no table.
fn metadata(name: &str, ty: SqlType) -> Value {
    json!({
        "name": name,
        "label": name,
        "typeName": type_name(ty),
        "precision": precision(ty),
        "scale": slipher_metadata::scale(ty),
        "length": 0,
        "nullable": 1,
        "isSigned": ty.is_numeric(),
        "isCurrency": false,
        "isCaseSensitive": ty.is_text() && !ty.is_caseless() || ty == SqlType::Super,
        "schemaName": "",
        "tableName": "",
    })
}

pub fn of_result(ResultColumn { name, ty, origin }: &ResultColumn) -> Value {
    let Some(origin) = origin else { return metadata(name, *ty) };
    let own =
        json!({ "nullable": i32::from(!origin.not_null), "schemaName": origin.schema, "tableName": origin.table });
    crate::target::merged(metadata(name, *ty), own)
}

pub fn of_table(column: &slipher_metadata::Column) -> Value {
    let own = json!({
        "length": precision(column.ty),
        "nullable": i32::from(column.nullable),
        "columnDefault": column.default,
        "schemaName": column.schema,
        "tableName": column.table,
    });
    crate::target::merged(metadata(&column.name, column.ty), own)
}
