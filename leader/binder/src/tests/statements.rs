use slipher_catalog::{ColumnId, DistStyle};
use slipher_plan::{Authorization, FileFormat};
use slipher_types::SqlType;

use super::*;

#[test]
fn a_table_gets_its_design() {
    let sql = "create table v (a text encode lzo, b numeric primary key distkey, c char references v) sortkey (c, 1)";
    let Action::Change { changes, .. } = Fixture::new().bind(sql).unwrap().action else { panic!("not DDL") };
    let [Change::CreateTable(table)] = &changes[..] else { panic!("not a table") };
    let columns: Vec<_> = table.layout.columns.iter().map(|column| (column.ty, column.not_null)).collect();
    assert_eq!(columns, [(SqlType::Varchar(256), false), (SqlType::decimal(18, 0), true), (SqlType::Char(1), false)]);
    assert_eq!(table.layout.dist_style, DistStyle::Key(ColumnId(2)));
    assert_eq!(table.layout.sort_key, [ColumnId(3), ColumnId(1)]);
    assert_eq!(table.constraints[1].referenced_table(), Some(table.layout.id));
}

#[test]
fn bad_definitions_are_refused() {
    let mut fixture = Fixture::new();
    fixture.refuses("42P16", &["create table v (a int) diststyle key", "create table v (a int distkey) diststyle all"]);
    fixture.refuses(
        "42701",
        &["create table v (a int, \"A\" int)", "create table v as select 1, 2", "insert into t (a, a) values (1, 2)"],
    );
    fixture.refuses("42703", &["create table v (a int) distkey (b)", "create table v (a int default b)"]);
    fixture.refuses(
        "22023",
        &["create table v (a decimal(39))", "create table v (a char(5000))", "create user w password 'short'"],
    );
    fixture.refuses(
        "42601",
        &["insert into u values (1, null, 2)", "insert into u (a, d) select 1", "insert into u values (1), (1, null)"],
    );
    fixture.refuses("42804", &["insert into u (d) select true"]);
    fixture.refuses("42809", &["drop view t", "create view v as select 1 x; insert into v values (1)"]);
    fixture.run("create table if not exists t (z int); drop table if exists nothing, no.such").unwrap();
    assert_eq!(fixture.names("select * from t"), ["a", "b", "c"]);
}

#[test]
fn a_view_keeps_its_meaning() {
    let mut fixture = Fixture::new();
    fixture.run("create view v as with u as (select \"B\" from t) select * from u; create schema admin").unwrap();
    fixture.run("create table t (other int); create table u (other int)").unwrap();
    fixture.case_sensitive = true;
    assert_eq!(fixture.names("select * from t"), ["other"]);
    assert_eq!(fixture.names("select * from v"), ["b"]);
    fixture.refuses("2BP01", &["drop table public.t"]);
    fixture.refuses("42P16", &["create or replace view public.v as select 1 as b"]);
    fixture.run("drop table public.t cascade").unwrap();
    fixture.refuses("42P01", &["select * from v"]);
}

#[test]
fn statements_list_the_privileges_that_they_need() {
    let mut fixture = Fixture::new();
    fixture.run("create user ann password 'Abcdefg1'; create schema s; create table s.v (a int)").unwrap();
    fixture.user = fixture.draft.catalog().user_named("ann").unwrap().id;
    fixture
        .run("create table own (a int); insert into own select a from own; alter user ann password 'Abcdefg2'")
        .unwrap();
    fixture.run("copy own from 's3://b/k' access_key_id 'a' secret_access_key 'b'").unwrap();
    fixture.refuses(
        "42501",
        &[
            "select (select 1 from t)",
            "explain select * from t",
            "insert into t values (1)",
            "create view v as select * from t",
            "create table s.w (a int)",
            "drop table t",
            "create schema z",
            "create database z",
            "alter user ann createuser",
            "alter user admin password 'Abcdefg1'",
            "copy own from 's3://b/k'",
            "copy own from 's3://b/k' credentials 'aws_iam_role=r'",
            "copy own from 'file:///k' access_key_id 'a' secret_access_key 'b'",
        ],
    );
}

#[test]
fn copy_takes_its_options_in_any_order() {
    let mut fixture = Fixture::new();
    let sql = "copy t (c, a) from 's3://b/k' ignoreheader as 1 null as 'x' iam_role default format as csv quote '%' compupdate off";
    let Action::Copy(copy) = fixture.bind(sql).unwrap().action else { panic!("not a COPY") };
    let options = &copy.options;
    assert_eq!((options.format, options.ignore_header, options.null_as.as_deref()), (FileFormat::Csv, 1, Some("x")));
    assert_eq!((&options.authorization, copy.read.len(), copy.row.len()), (&Authorization::Server, 2, 3));
    fixture.refuses("0A000", &["copy t from 's3://b/k' shapefile"]);
    fixture.refuses(
        "42601",
        &["copy t from 's3://b/k' csv parquet", "copy t from 's3://b/k' delimiter", "copy t from 's3://b/k' gzip gzip"],
    );
}
