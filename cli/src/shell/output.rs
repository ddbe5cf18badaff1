//! Prints a result in the format that was asked for. All but a table are printed row by row.

use std::io::{self, Write};

use clap::ValueEnum;
use slipher_types::postgres::oid;
use slipher_types::text::write_csv_field;

use super::table::{Table, pad, width};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// Aligned columns
    Table,
    /// A line for each value
    Expanded,
    /// With a header. NULL is empty, and an empty string is ""
    Csv,
    /// An array with an object for each row
    Json,
}

impl Format {
    /// Otherwise nothing but rows goes to the standard output.
    pub fn is_for_people(self) -> bool {
        matches!(self, Self::Table | Self::Expanded)
    }
}

pub struct Printer {
    format: Format,
    names: Vec<String>,
    /// Their OIDs.
    types: Vec<u32>,
    table: Table,
    rows: usize,
}

impl Printer {
    pub fn start(format: Format, names: Vec<String>, types: Vec<u32>, out: &mut impl Write) -> io::Result<Self> {
        if format == Format::Csv {
            write_csv(names.iter().map(|name| Some(name.as_str())), out)?;
        }
        Ok(Self { format, table: Table::new(names.iter().map(String::as_str)), names, types, rows: 0 })
    }

    pub fn push(&mut self, row: &[Option<&str>], out: &mut impl Write) -> io::Result<()> {
        self.rows += 1;
        match self.format {
            Format::Table => self.table.push(row.iter().map(|cell| cell.unwrap_or_default().to_owned()).collect(), out),
            Format::Expanded => self.write_expanded(row, out),
            Format::Csv => write_csv(row.iter().copied(), out),
            Format::Json => self.write_json(row, out),
        }
    }

    pub fn finish(self, out: &mut impl Write) -> io::Result<()> {
        match self.format {
            Format::Table => self.table.finish(out),
            Format::Expanded => writeln!(out, "({} {})\n", self.rows, if self.rows == 1 { "row" } else { "rows" }),
            Format::Csv => Ok(()),
            Format::Json => writeln!(out, "{}", if self.rows == 0 { "[]" } else { "\n]" }),
        }
    }

    fn write_expanded(&self, row: &[Option<&str>], out: &mut impl Write) -> io::Result<()> {
        let widest = self.names.iter().map(|name| width(name)).max().unwrap_or(0);
        writeln!(out, "-[ ROW {} ]-", self.rows)?;
        let line = |(name, cell): (&String, &Option<&str>)| {
            writeln!(out, "{name}{} | {}", pad(name, widest), cell.unwrap_or_default())
        };
        self.names.iter().zip(row).try_for_each(line)
    }

    fn write_json(&self, row: &[Option<&str>], out: &mut impl Write) -> io::Result<()> {
        out.write_all(if self.rows == 1 { b"[\n  {" } else { b",\n  {" })?;
        for (at, (name, cell)) in self.names.iter().zip(row).enumerate() {
            write!(out, "{}{}: ", if at == 0 { "" } else { ", " }, serde_json::to_string(name)?)?;
            match (*cell, self.types.get(at).copied().unwrap_or(oid::TEXT)) {
                (Some(text), oid::BOOL) => write!(out, "{}", text == "t")?,
                // Numbers keep all their digits. JSON has no NaN or infinity, so those are strings.
                (Some(text), oid::INT2 | oid::INT4 | oid::INT8 | oid::NUMERIC | oid::SUPER) => write!(out, "{text}")?,
                (Some(text), oid::FLOAT4 | oid::FLOAT8) if text.parse().is_ok_and(f64::is_finite) => {
                    write!(out, "{text}")?
                }
                (cell, _) => serde_json::to_writer(&mut *out, &cell)?,
            }
        }
        out.write_all(b"}")
    }
}

fn write_csv<'a>(row: impl Iterator<Item = Option<&'a str>>, out: &mut impl Write) -> io::Result<()> {
    let mut line = Vec::new();
    for (at, cell) in row.enumerate() {
        line.extend((at > 0).then_some(b','));
        cell.inspect(|text| write_csv_field(&mut line, text.as_bytes()));
    }
    line.push(b'\n');
    out.write_all(&line)
}
