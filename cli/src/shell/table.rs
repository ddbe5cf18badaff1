//! Prints rows as an aligned table.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

/// Rows are held until this many have come, to find the columns' widths. Later rows may widen a column.
const PAGE_ROWS: usize = 10_000;

pub struct Table {
    columns: Vec<Column>,
    page: Vec<Vec<String>>,
    rows: usize,
}

struct Column {
    name: String,
    width: usize,
    /// Numbers are aligned to the right.
    numeric: bool,
}

impl Table {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let columns = names.map(|name| Column { name: name.to_owned(), width: width(name), numeric: true }).collect();
        Self { columns, page: Vec::new(), rows: 0 }
    }

    pub fn push(&mut self, row: Vec<String>, out: &mut impl Write) -> io::Result<()> {
        if self.page.len() == PAGE_ROWS {
            self.write_page(out)?;
        }
        for (column, cell) in self.columns.iter_mut().zip(&row) {
            column.width = column.width.max(width(cell));
            column.numeric &= cell.is_empty() || cell.parse::<f64>().is_ok();
        }
        self.page.push(row);
        Ok(())
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.write_page(out)?;
        writeln!(out, "({} {})\n", self.rows, if self.rows == 1 { "row" } else { "rows" })
    }

    fn write_page(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.rows == 0 {
            self.write_row(self.columns.iter().map(|column| &column.name), out)?;
            let rules: Vec<_> = self.columns.iter().map(|column| "-".repeat(column.width + 2)).collect();
            writeln!(out, "{}", rules.join("+"))?;
        }
        for row in std::mem::take(&mut self.page) {
            self.write_row(row.iter(), out)?;
            self.rows += 1;
        }
        Ok(())
    }

    /// A row takes as many lines as its tallest cell.
    fn write_row<'a>(&self, cells: impl Iterator<Item = &'a String>, out: &mut impl Write) -> io::Result<()> {
        let mut cells: Vec<_> = cells.map(|cell| cell.lines().peekable()).collect();
        loop {
            let align = |(column, line): (&Column, Option<&str>)| {
                let line = line.unwrap_or_default();
                if column.numeric { pad(line, column.width) + line } else { line.to_owned() + &pad(line, column.width) }
            };
            let lines: Vec<_> = self.columns.iter().zip(cells.iter_mut().map(Iterator::next)).map(align).collect();
            writeln!(out, " {}", lines.join(" | ").trim_end())?;
            if cells.iter_mut().all(|cell| cell.peek().is_none()) {
                return Ok(());
            }
        }
    }
}

/// The terminal's columns that the longest line takes.
pub fn width(text: &str) -> usize {
    text.lines().map(UnicodeWidthStr::width).max().unwrap_or(0)
}

/// The blanks that bring `text` to a width.
pub fn pad(text: &str, to: usize) -> String {
    " ".repeat(to.saturating_sub(width(text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aligns_text_left_and_numbers_right() {
        let mut out = Vec::new();
        let mut table = Table::new(["city", "n"].into_iter());
        for row in [["Tromsø", "7"], ["Rio", "120"], ["Oslo", ""], ["東京\nJapan", "9"]] {
            table.push(row.map(str::to_owned).into(), &mut out).unwrap();
        }
        table.finish(&mut out).unwrap();
        let expected = " city   |   n\n--------+-----\n Tromsø |   7\n Rio    | 120\n Oslo   |\n 東京   |   9\n Japan  |\n(4 rows)\n\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
