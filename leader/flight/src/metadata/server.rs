//! What the server says of itself: its features and its types.

use arrow_flight::sql::metadata::{
    SqlInfoData, SqlInfoDataBuilder, XdbcTypeInfo, XdbcTypeInfoData, XdbcTypeInfoDataBuilder,
};
use arrow_flight::sql::{
    Nullable, Searchable, SqlInfo, SqlSupportedCaseSensitivity, SqlSupportedTransaction, XdbcDataType,
};
use slipher_error::{Error, Result};
use slipher_metadata::{TYPES, precision, type_name};
use slipher_types::SqlType;

pub fn sql_info() -> Result<SqlInfoData> {
    use SqlInfo::*;
    let mut info = SqlInfoDataBuilder::new();
    let texts = [
        (FlightSqlServerName, "Slipher"),
        (FlightSqlServerVersion, env!("CARGO_PKG_VERSION")),
        (FlightSqlServerArrowVersion, arrow::ARROW_VERSION),
        (SqlIdentifierQuoteChar, "\""),
        (SqlSearchStringEscape, "\\"),
        (SqlExtraNameCharacters, "$"),
        (SqlCatalogTerm, "database"),
        (SqlSchemaTerm, "schema"),
        (SqlProcedureTerm, "procedure"),
    ];
    texts.into_iter().for_each(|(name, text)| info.append(name, text));
    let present = [
        FlightSqlServerSql,
        FlightSqlServerCancel,
        FlightSqlServerBulkIngestion,
        FlightSqlServerIngestTransactionsSupported,
        SqlDdlCatalog,
        SqlDdlSchema,
        SqlDdlTable,
        SqlCatalogAtStart,
        SqlSupportsColumnAliasing,
        SqlNullPlusNullIsNull,
        SqlSupportsTableCorrelationNames,
        SqlSupportsExpressionsInOrderBy,
        SqlSupportsOrderByUnrelated,
        SqlSupportsLikeEscapeClause,
        SqlSupportsNonNullableColumns,
        SqlCorrelatedSubqueriesSupported,
        SqlStoredProceduresSupported,
        SqlTransactionsSupported,
        SqlBatchUpdatesSupported,
    ];
    present.into_iter().for_each(|name| info.append(name, true));
    let absent = [
        FlightSqlServerReadOnly,
        FlightSqlServerSubstrait,
        SqlAllTablesAreSelectable,
        SqlSelectForUpdateSupported,
        SqlDataDefinitionCausesTransactionCommit,
        SqlDataDefinitionsInTransactionsIgnored,
        SqlSavepointsSupported,
        SqlNamedParametersSupported,
    ];
    absent.into_iter().for_each(|name| info.append(name, false));
    info.append(FlightSqlServerTransaction, SqlSupportedTransaction::Transaction as i32);
    info.append(SqlIdentifierCase, SqlSupportedCaseSensitivity::SqlCaseSensitivityLowercase as i32);
    info.append(SqlQuotedIdentifierCase, SqlSupportedCaseSensitivity::SqlCaseSensitivityLowercase as i32);
    info.append(SqlNullOrdering, arrow_flight::sql::SqlNullOrdering::SqlNullsSortedHigh as i32);
    for name in [SqlMaxColumnNameLength, SqlMaxTableNameLength, SqlDbSchemaNameLength, SqlMaxCatalogNameLength] {
        info.append(name, 127_i64);
    }
    info.append(SqlMaxStatementLength, slipher_parser::MAX_STATEMENT_BYTES as i64);
    info.build().map_err(Error::internal)
}

pub fn type_info() -> Result<XdbcTypeInfoData> {
    let mut types = XdbcTypeInfoDataBuilder::new();
    TYPES.into_iter().for_each(|ty| types.append(described(ty)));
    types.build().map_err(Error::internal)
}

fn described(ty: SqlType) -> XdbcTypeInfo {
    let (data_type, parameters): (_, &[&str]) = match ty {
        SqlType::Boolean => (XdbcDataType::XdbcBit, &[]),
        SqlType::SmallInt => (XdbcDataType::XdbcSmallint, &[]),
        SqlType::Integer => (XdbcDataType::XdbcInteger, &[]),
        SqlType::BigInt => (XdbcDataType::XdbcBigint, &[]),
        SqlType::Decimal { .. } => (XdbcDataType::XdbcDecimal, &["precision", "scale"]),
        SqlType::Real => (XdbcDataType::XdbcReal, &[]),
        SqlType::Double => (XdbcDataType::XdbcDouble, &[]),
        SqlType::Char(_) => (XdbcDataType::XdbcChar, &["length"]),
        SqlType::Varchar(_) => (XdbcDataType::XdbcVarchar, &["length"]),
        SqlType::Varbyte(_) => (XdbcDataType::XdbcVarbinary, &["length"]),
        SqlType::Date => (XdbcDataType::XdbcDate, &[]),
        SqlType::Time | SqlType::TimeTz => (XdbcDataType::XdbcTime, &[]),
        SqlType::Timestamp | SqlType::TimestampTz => (XdbcDataType::XdbcTimestamp, &[]),
        SqlType::IntervalYearToMonth | SqlType::IntervalDayToSecond => (XdbcDataType::XdbcInterval, &[]),
        _ => (XdbcDataType::XdbcLongvarchar, &[]),
    };
    let quote = (!ty.is_numeric() && ty != SqlType::Boolean).then(|| "'".to_owned());
    let is_decimal = matches!(ty, SqlType::Decimal { .. });
    XdbcTypeInfo {
        type_name: type_name(ty).into(),
        data_type,
        sql_data_type: data_type,
        column_size: Some(precision(ty)).filter(|size| *size > 0),
        literal_prefix: quote.clone(),
        literal_suffix: quote,
        create_params: (!parameters.is_empty()).then(|| parameters.iter().map(|name| (*name).into()).collect()),
        nullable: Nullable::NullabilityNullable,
        case_sensitive: ty.is_text(),
        searchable: if ty.is_text() { Searchable::Full } else { Searchable::Basic },
        unsigned_attribute: ty.is_numeric().then_some(false),
        minimum_scale: is_decimal.then_some(0),
        maximum_scale: is_decimal.then_some(SqlType::MAX_SCALE.into()),
        num_prec_radix: ty.is_numeric().then_some(10),
        ..XdbcTypeInfo::default()
    }
}
