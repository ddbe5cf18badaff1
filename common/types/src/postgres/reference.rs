//! `regclass`, `regtype` and `regproc`: an OID that is written as its object's name.
//!
//! No catalog is at hand where a value is written, so it is held with its name: ten digits, which give the order of
//! the OIDs, and then the name.

const DIGITS: usize = 10;

/// An OID that names nothing is written as itself, or as `-` if it is 0.
pub fn hold(oid: u32, name: Option<&str>) -> String {
    match name {
        Some(name) => format!("{oid:0DIGITS$}{name}"),
        None if oid == 0 => hold(oid, Some("-")),
        None => format!("{oid:0DIGITS$}{oid}"),
    }
}

pub fn oid(held: &str) -> u32 {
    held.get(..DIGITS).and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

pub fn name(held: &[u8]) -> &[u8] {
    held.get(DIGITS..).unwrap_or_default()
}
