//! A result's rows, stored as the pages that clients fetch: each is the JSON text of a `Records` member.

use futures::TryStreamExt;
use slipher_error::{Error, Result, bail};
use slipher_session::RowStream;
use slipher_types::{SqlType, Style, Value, text};
use slipher_vector::Vector;

use crate::archive::Archive;
use crate::id::StatementId;
use crate::record::{ResultFormat, ResultSet};

/// A page ends with the row that reaches this size.
const PAGE_BYTES: usize = 1 << 20;
const MAX_RESULT_BYTES: usize = 500 << 20;

/// Gives the number of rows too. There is always a page.
pub async fn store(
    mut stream: RowStream,
    format: ResultFormat,
    archive: &Archive,
    id: StatementId,
    part: usize,
) -> Result<(u64, ResultSet)> {
    let columns = stream.columns().clone();
    let mut page =
        Page { format, style: Style { extra_float_digits: 3, ..stream.style() }, text: Vec::new(), bytes: 0 };
    if format == ResultFormat::Csv {
        page.push(columns.iter().map(|column| (column.name.as_str().into(), SqlType::VARCHAR_MAX)))?;
    }
    let (mut rows, mut pages) = (0, 0);
    while let Some(batch) = stream.try_next().await? {
        let vectors: Vec<_> = batch.columns().iter().map(|array| Vector::from_arrow(array)).collect::<Result<_>>()?;
        for row in 0..batch.num_rows() {
            if page.text.len() >= PAGE_BYTES {
                archive.put_page(id, part, pages, &page.take()?).await?;
                pages += 1;
            }
            page.push(vectors.iter().zip(columns.iter()).map(|(vector, column)| (vector.value(row), column.ty)))?;
        }
        rows += batch.num_rows() as u64;
    }
    archive.put_page(id, part, pages, &page.take()?).await?;
    let columns = columns.iter().map(crate::columns::of_result).collect();
    Ok((rows, ResultSet { columns, pages: pages + 1, bytes: page.bytes }))
}

struct Page {
    format: ResultFormat,
    style: Style,
    text: Vec<u8>,
    /// Of this page and those before it.
    bytes: usize,
}

impl Page {
    fn push(&mut self, row: impl Iterator<Item = (Value, SqlType)>) -> Result<()> {
        let start = self.text.len();
        let (open, close): (&[u8], &[u8]) = match self.format {
            ResultFormat::Json => (if start == 0 { b"[" } else { b",[" }, b"]"),
            ResultFormat::Csv => (b"", b"\r\n"),
        };
        self.text.extend(open);
        for (at, (value, ty)) in row.enumerate() {
            self.text.extend((at > 0).then_some(b','));
            let written = self.written(&value, ty);
            match self.format {
                ResultFormat::Json => write_field(&mut self.text, written, &value, ty)?,
                ResultFormat::Csv => {
                    written.iter().for_each(|field| text::write_csv_field(&mut self.text, field.as_bytes()))
                }
            }
        }
        self.text.extend(close);
        self.bytes += self.text.len() - start;
        if self.bytes > MAX_RESULT_BYTES {
            bail!(
                PROGRAM_LIMIT_EXCEEDED,
                "the result is larger than {} MB. UNLOAD has no such limit",
                MAX_RESULT_BYTES >> 20
            );
        }
        Ok(())
    }

    fn written(&self, value: &Value, ty: SqlType) -> Option<String> {
        match (value, ty) {
            (Value::Int(held), SqlType::Boolean) => Some((*held != 0).to_string()),
            // The fewest digits that read back as the same number.
            (Value::Float(float), SqlType::Real) if float.is_finite() => Some(format!("{:?}", *float as f32)),
            (Value::Float(float), _) if float.is_finite() => Some(format!("{float:?}")),
            _ => text::format(value, ty, &self.style),
        }
    }

    fn take(&mut self) -> Result<Vec<u8>> {
        let text = std::mem::take(&mut self.text);
        match self.format {
            ResultFormat::Json => Ok([b"[", &text[..], b"]"].concat()),
            ResultFormat::Csv => {
                serde_json::to_vec(&serde_json::json!([{ "CSVRecords": String::from_utf8_lossy(&text) }]))
                    .map_err(Error::internal)
            }
        }
    }
}

fn write_field(out: &mut Vec<u8>, written: Option<String>, value: &Value, ty: SqlType) -> Result<()> {
    let (member, is_string) = match value {
        Value::Null => ("isNull", false),
        // The protocol writes NaN and the infinities as strings.
        Value::Float(float) => ("doubleValue", !float.is_finite()),
        _ if ty == SqlType::Boolean => ("booleanValue", false),
        _ if ty.is_integer() => ("longValue", false),
        _ => ("stringValue", true),
    };
    [b"{\"", member.as_bytes(), b"\":"].iter().for_each(|piece| out.extend_from_slice(piece));
    match written.as_deref().unwrap_or("true") {
        text if is_string => serde_json::to_writer(&mut *out, text).map_err(Error::internal)?,
        text => out.extend_from_slice(text.as_bytes()),
    }
    out.push(b'}');
    Ok(())
}
