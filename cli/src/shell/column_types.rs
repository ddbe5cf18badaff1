//! The types of a result's columns, which the client library does not give for a simple query. They are noted as the
//! server's messages pass by on their way to it.

const HEADER_BYTES: usize = 5;
const ROW_DESCRIPTION: u8 = b'T';

/// Follows the server's messages from the first one on.
#[derive(Default)]
pub struct ColumnTypes {
    /// The current message's header, and its body too if it describes rows.
    message: Vec<u8>,
    unread_body: usize,
    /// The OIDs in the latest description.
    pub latest: Vec<u32>,
}

impl ColumnTypes {
    pub fn observe(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let in_header = self.message.len() < HEADER_BYTES;
            let wanted = if in_header { HEADER_BYTES - self.message.len() } else { self.unread_body };
            let (taken, rest) = bytes.split_at(wanted.min(bytes.len()));
            bytes = rest;
            if in_header || self.message[0] == ROW_DESCRIPTION {
                self.message.extend_from_slice(taken);
            }
            match (in_header, &self.message[..]) {
                (true, &[_, a, b, c, d]) => {
                    self.unread_body = u32::from_be_bytes([a, b, c, d]).saturating_sub(4) as usize
                }
                (true, _) => continue,
                (false, _) => self.unread_body -= taken.len(),
            }
            if self.unread_body == 0 {
                if self.message[0] == ROW_DESCRIPTION {
                    self.latest = types(self.message.get(HEADER_BYTES + 2..).unwrap_or_default());
                }
                self.message.clear();
            }
        }
    }
}

/// Each field is a name that ends with a zero, and then 18 bytes, with the type's OID after the first 6.
fn types(mut fields: &[u8]) -> Vec<u32> {
    let next = || {
        let (facts, rest) = fields[fields.iter().position(|byte| *byte == 0)? + 1..].split_first_chunk::<18>()?;
        fields = rest;
        Some(u32::from_be_bytes([facts[6], facts[7], facts[8], facts[9]]))
    };
    std::iter::from_fn(next).collect()
}
