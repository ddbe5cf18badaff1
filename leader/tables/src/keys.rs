//! From rows' places in a segment to their keys, which no rewrite changes, and back.

use roaring::RoaringTreemap;
use slipher_catalog::{ColumnId, ROW_KEY, RowId, Segment, Zone};
use slipher_error::Result;
use slipher_storage::{Bitmap, SegmentReader, Store};
use slipher_types::Value;

#[derive(Default)]
pub(crate) struct Keys(RoaringTreemap);

impl Keys {
    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// Adds the keys of some of a segment's rows.
    pub async fn add(&mut self, store: &Store, segment: &Segment, rows: &Bitmap) -> Result<()> {
        if segment.zone(ColumnId::ROW_KEY).is_none() {
            self.0.extend(rows.iter().map(|row| i64::from(RowId { segment: segment.number, row }) as u64));
            return Ok(());
        }
        let (reader, mut first) = (SegmentReader::open(store, segment).await?, 0);
        for (at, block) in reader.blocks().iter().enumerate() {
            let places = first..first + block.rows;
            if rows.range_cardinality(places.clone()) > 0 {
                let keys = reader.read(at, &ROW_KEY).await?;
                self.0.extend(rows.range(places).map(|row| keys.as_ints()[(row - first) as usize] as u64));
            }
            first += block.rows;
        }
        Ok(())
    }

    /// The places, deleted or not, to which a rewrite has brought any of these rows.
    pub async fn find(&self, store: &Store, segment: &Segment) -> Result<Bitmap> {
        let mut found = Bitmap::new();
        if !self.may_be_in(segment.zone(ColumnId::ROW_KEY)) {
            return Ok(found);
        }
        let (reader, mut first) = (SegmentReader::open(store, segment).await?, 0);
        for (at, block) in reader.blocks().iter().enumerate() {
            if self.may_be_in(block.zone(ColumnId::ROW_KEY)) {
                let keys = reader.read(at, &ROW_KEY).await?;
                let wanted = (first..).zip(keys.as_ints()).filter(|(_, key)| self.0.contains(**key as u64));
                found.extend(wanted.map(|(row, _)| row));
            }
            first += block.rows;
        }
        Ok(found)
    }

    /// Like [`find`](Self::find), but also in the segment that the rows were inserted in.
    pub async fn places(&self, store: &Store, segment: &Segment) -> Result<Bitmap> {
        if segment.zone(ColumnId::ROW_KEY).is_some() {
            return self.find(store, segment).await;
        }
        let (first, mut keys) = (i64::from(RowId { segment: segment.number, row: 0 }) as u64, RoaringTreemap::new());
        keys.insert_range(first..first + u64::from(segment.rows));
        Ok((keys & &self.0).iter().map(|key| (key - first) as u32).collect())
    }

    fn may_be_in(&self, zone: Option<&Zone>) -> bool {
        let Some((Value::Int(min), Value::Int(max))) = zone.and_then(|zone| zone.bounds.as_ref()) else { return false };
        self.0.range_cardinality(*min as u64..=*max as u64) > 0
    }
}

pub(crate) fn all_rows(segment: &Segment) -> Bitmap {
    let mut rows = Bitmap::new();
    rows.insert_range(0..segment.rows);
    rows
}
