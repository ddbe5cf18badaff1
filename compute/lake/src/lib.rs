//! Reads external tables' files, through COPY's readers, as blocks like those of a segment.
//!
//! A file is cut into [`Piece`]s and a piece into blocks, in the same way whichever columns are read. So columns that
//! were read at different times line up, and each can be cached by itself. A value that does not fit its column is an
//! error that names both, unless the table's properties say otherwise.

mod blocks;
mod file;
mod layout;
mod nested;

pub use file::{File, Files, Piece, compression_by_name};
pub use layout::{DETECT_LAYOUT, Layout, WIDEN_TYPES, access_options};
