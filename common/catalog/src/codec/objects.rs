use std::collections::BTreeMap;

use slipher_error::Result;
use slipher_proto::catalog as pb;
use slipher_types::SqlType;
use slipher_types::postgres::CatalogType;

use super::{Stored, load_all, load_field, malformed, narrow, store_all, variant};
use crate::{
    Column, ColumnId, Constraint, ConstraintKind, Database, DatabaseId, DistStyle, Encoding, Schema, SchemaId, Table,
    TableId, TableLayout, UserId, View,
};

impl Stored for SqlType {
    type Message = pb::SqlType;

    fn store(&self) -> pb::SqlType {
        use pb::sql_type::Kind;
        let (kind, size, scale) = match *self {
            Self::Decimal { precision, scale } => (Kind::Decimal, precision.into(), scale.into()),
            Self::Char(length) => (Kind::Char, length.into(), 0),
            Self::Varchar(length) => (Kind::Varchar, length.into(), 0),
            Self::CaselessChar(length) => (Kind::CaselessChar, length.into(), 0),
            Self::CaselessVarchar(length) => (Kind::CaselessVarchar, length.into(), 0),
            Self::Varbyte(length) => (Kind::Varbyte, length, 0),
            Self::Catalog(ty) => (Kind::Catalog, ty.oid(), 0),
            Self::Super => (Kind::Super, 0, 0),
            Self::HllSketch => (Kind::HllSketch, 0, 0),
            Self::TimeTz => (Kind::TimeTz, 0, 0),
            Self::Boolean => (Kind::Boolean, 0, 0),
            Self::SmallInt => (Kind::SmallInt, 0, 0),
            Self::Integer => (Kind::Integer, 0, 0),
            Self::BigInt => (Kind::BigInt, 0, 0),
            Self::Real => (Kind::Real, 0, 0),
            Self::Double => (Kind::Double, 0, 0),
            Self::Date => (Kind::Date, 0, 0),
            Self::Time => (Kind::Time, 0, 0),
            Self::Timestamp => (Kind::Timestamp, 0, 0),
            Self::TimestampTz => (Kind::TimestampTz, 0, 0),
            Self::IntervalYearToMonth => (Kind::IntervalYearToMonth, 0, 0),
            Self::IntervalDayToSecond => (Kind::IntervalDayToSecond, 0, 0),
        };
        pb::SqlType { kind: kind.into(), size, scale }
    }

    fn load(ty: pb::SqlType) -> Result<Self> {
        use pb::sql_type::Kind;
        Ok(match ty.kind() {
            Kind::Decimal => Self::decimal(narrow(ty.size)?, narrow(ty.scale)?),
            Kind::Char => Self::Char(narrow(ty.size)?),
            Kind::Varchar => Self::Varchar(narrow(ty.size)?),
            Kind::CaselessChar => Self::CaselessChar(narrow(ty.size)?),
            Kind::CaselessVarchar => Self::CaselessVarchar(narrow(ty.size)?),
            Kind::Varbyte => Self::Varbyte(ty.size),
            Kind::Catalog => {
                Self::Catalog(CatalogType::from_oid(ty.size).ok_or_else(|| malformed("a type is unknown"))?)
            }
            Kind::Super => Self::Super,
            Kind::HllSketch => Self::HllSketch,
            Kind::TimeTz => Self::TimeTz,
            Kind::Boolean => Self::Boolean,
            Kind::SmallInt => Self::SmallInt,
            Kind::Integer => Self::Integer,
            Kind::BigInt => Self::BigInt,
            Kind::Real => Self::Real,
            Kind::Double => Self::Double,
            Kind::Date => Self::Date,
            Kind::Time => Self::Time,
            Kind::Timestamp => Self::Timestamp,
            Kind::TimestampTz => Self::TimestampTz,
            Kind::IntervalYearToMonth => Self::IntervalYearToMonth,
            Kind::IntervalDayToSecond => Self::IntervalDayToSecond,
            Kind::Unspecified => return Err(malformed("a type is unknown")),
        })
    }
}

impl Stored for Column {
    type Message = pb::Column;

    fn store(&self) -> pb::Column {
        pb::Column {
            id: self.id.store(),
            name: self.name.clone(),
            sql_type: Some(self.ty.store()),
            not_null: self.not_null,
            encoding: self.encoding.name().to_owned(),
            fill: Some(self.fill.store()),
        }
    }

    fn load(column: pb::Column) -> Result<Self> {
        let pb::Column { id, name, sql_type, not_null, encoding, fill } = column;
        let encoding = Encoding::named(&encoding).ok_or_else(|| malformed("an encoding is unknown"))?;
        Ok(Self {
            id: ColumnId::load(id)?,
            name,
            ty: load_field(sql_type)?,
            not_null,
            encoding,
            fill: load_field(fill)?,
        })
    }
}

impl Stored for TableLayout {
    type Message = pb::TableLayout;

    fn store(&self) -> pb::TableLayout {
        use pb::table_layout::DistStyle as Style;
        let (style, dist_key) = match self.dist_style {
            DistStyle::Auto => (Style::Auto, 0),
            DistStyle::Even => (Style::Even, 0),
            DistStyle::Key(column) => (Style::Key, column.store()),
            DistStyle::All => (Style::All, 0),
        };
        pb::TableLayout {
            id: self.id.0,
            name: self.name.clone(),
            columns: store_all(&self.columns),
            dist_style: style.into(),
            dist_key,
            sort_key: store_all(&self.sort_key),
            interleaved: self.interleaved,
        }
    }

    fn load(layout: pb::TableLayout) -> Result<Self> {
        use pb::table_layout::DistStyle as Style;
        Ok(Self {
            id: TableId(layout.id),
            name: layout.name,
            columns: load_all(layout.columns)?,
            dist_style: match variant(layout.dist_style)? {
                Style::Auto => DistStyle::Auto,
                Style::Even => DistStyle::Even,
                Style::Key => DistStyle::Key(ColumnId::load(layout.dist_key)?),
                Style::All => DistStyle::All,
            },
            sort_key: load_all(layout.sort_key)?,
            interleaved: layout.interleaved,
        })
    }
}

impl Stored for Database {
    type Message = pb::Database;

    fn store(&self) -> pb::Database {
        pb::Database {
            serializable: self.serializable,
            caseless: self.caseless,
            id: self.id.0,
            name: self.name.clone(),
            owner: self.owner.0,
        }
    }

    fn load(pb::Database { serializable, caseless, id, name, owner }: pb::Database) -> Result<Self> {
        Ok(Self { serializable, caseless, id: DatabaseId(id), name, owner: UserId(owner) })
    }
}

impl Stored for Schema {
    type Message = pb::Schema;

    fn store(&self) -> pb::Schema {
        let Self { id, database, name, owner } = self;
        pb::Schema { id: id.0, database: database.0, name: name.clone(), owner: owner.0 }
    }

    fn load(pb::Schema { id, database, name, owner }: pb::Schema) -> Result<Self> {
        Ok(Self { id: SchemaId(id), database: DatabaseId(database), name, owner: UserId(owner) })
    }
}

impl Stored for Constraint {
    type Message = pb::Constraint;

    fn store(&self) -> pb::Constraint {
        use pb::constraint::Kind;
        let (kind, referenced_table, referenced_columns) = match &self.kind {
            ConstraintKind::PrimaryKey => (Kind::PrimaryKey, 0, Vec::new()),
            ConstraintKind::Unique => (Kind::Unique, 0, Vec::new()),
            ConstraintKind::ForeignKey { table, columns } => (Kind::ForeignKey, table.0, store_all(columns)),
        };
        let (name, columns) = (self.name.clone(), store_all(&self.columns));
        pb::Constraint { id: self.id, name, kind: kind.into(), columns, referenced_table, referenced_columns }
    }

    fn load(constraint: pb::Constraint) -> Result<Self> {
        use pb::constraint::Kind;
        let kind = match constraint.kind() {
            Kind::PrimaryKey => ConstraintKind::PrimaryKey,
            Kind::Unique => ConstraintKind::Unique,
            Kind::ForeignKey => ConstraintKind::ForeignKey {
                table: TableId(constraint.referenced_table),
                columns: load_all(constraint.referenced_columns)?,
            },
            Kind::Unspecified => return Err(malformed("a constraint is unknown")),
        };
        Ok(Self { id: constraint.id, name: constraint.name, columns: load_all(constraint.columns)?, kind })
    }
}

impl Stored for BTreeMap<ColumnId, String> {
    type Message = Vec<pb::ColumnText>;

    fn store(&self) -> Vec<pb::ColumnText> {
        self.iter().map(|(column, text)| pb::ColumnText { column: column.store(), text: text.clone() }).collect()
    }

    fn load(texts: Vec<pb::ColumnText>) -> Result<Self> {
        texts.into_iter().map(|pb::ColumnText { column, text }| Ok((ColumnId::load(column)?, text))).collect()
    }
}

impl Stored for BTreeMap<ColumnId, crate::Identity> {
    type Message = Vec<pb::Identity>;

    fn store(&self) -> Vec<pb::Identity> {
        let store = |(column, &crate::Identity { seed, step, by_default })| pb::Identity {
            column: ColumnId::store(column),
            seed,
            step,
            by_default,
        };
        self.iter().map(store).collect()
    }

    fn load(identities: Vec<pb::Identity>) -> Result<Self> {
        let load = |pb::Identity { column, seed, step, by_default }| {
            Ok((ColumnId::load(column)?, crate::Identity { seed, step, by_default }))
        };
        identities.into_iter().map(load).collect()
    }
}

impl Stored for Table {
    type Message = pb::Table;

    fn store(&self) -> pb::Table {
        pb::Table {
            layout: Some(self.layout.store()),
            schema: self.schema.0,
            owner: self.owner.0,
            defaults: self.defaults.store(),
            next_column: self.next_column,
            design: self.design,
            materialized: self.materialized.as_ref().map(Stored::store),
            constraints: store_all(&self.constraints),
            identities: self.identities.store(),
        }
    }

    fn load(table: pb::Table) -> Result<Self> {
        Ok(Self {
            layout: load_field(table.layout)?,
            schema: SchemaId(table.schema),
            owner: UserId(table.owner),
            defaults: Stored::load(table.defaults)?,
            next_column: table.next_column,
            design: table.design,
            materialized: table.materialized.map(Stored::load).transpose()?,
            constraints: load_all(table.constraints)?,
            identities: Stored::load(table.identities)?,
        })
    }
}

impl Stored for View {
    type Message = pb::View;

    fn store(&self) -> pb::View {
        pb::View {
            id: self.id.0,
            schema: self.schema.0,
            name: self.name.clone(),
            owner: self.owner.0,
            query: Some(self.query.store()),
            columns: store_all(&self.columns),
            late_binding: self.late_binding.clone().map(|names| pb::view::LateBinding { names }),
        }
    }

    fn load(view: pb::View) -> Result<Self> {
        Ok(Self {
            id: TableId(view.id),
            schema: SchemaId(view.schema),
            name: view.name,
            owner: UserId(view.owner),
            query: load_field(view.query)?,
            columns: load_all(view.columns)?,
            late_binding: view.late_binding.map(|late| late.names),
        })
    }
}
