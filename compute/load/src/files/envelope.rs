//! Objects that their writer encrypted, in the form that Redshift shares with the first S3 encryption clients.
//!
//! The content is AES-256 in CBC mode with PKCS #7 padding, under a key of its own. The object's metadata holds the
//! initialisation vector, and that key encrypted under the user's master key. Any block can be decrypted with the one
//! before it, so such a file is read by ranges like any other.

use std::ops::Range;

use aes::Aes256;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt};
use aes::cipher::{KeyInit, KeyIvInit};
use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::{Attribute, Attributes};
use slipher_error::{Error, Result, bail, err};
use slipher_plan::Secret;

const BLOCK: usize = 16;
const KEY: &str = "x-amz-key";
const VECTOR: &str = "x-amz-iv";
/// Marks the later form, with AES-GCM.
const NEWER_KEY: &str = "x-amz-key-v2";

#[derive(Clone)]
pub struct MasterKey(Aes256);

/// One object's key and initialisation vector.
pub(super) struct Envelope {
    key: [u8; 32],
    vector: [u8; BLOCK],
}

/// Encrypts one object as it is written.
pub struct Sealer {
    cipher: cbc::Encryptor<Aes256>,
    /// Less than a block.
    pending: Vec<u8>,
}

fn metadata(name: &'static str) -> Attribute {
    Attribute::Metadata(name.into())
}

pub(super) fn is_sealed(attributes: &Attributes) -> bool {
    [KEY, NEWER_KEY].into_iter().any(|name| attributes.get(&metadata(name)).is_some())
}

impl MasterKey {
    pub fn parse(base64: &Secret) -> Result<Self> {
        let key = BASE64_STANDARD.decode(base64.expose()).ok().and_then(|key| Aes256::new_from_slice(&key).ok());
        key.map(Self).ok_or_else(|| err!(INVALID_PARAMETER_VALUE, "MASTER_SYMMETRIC_KEY must be 256 bits, in base64"))
    }

    /// Makes a key for a new object, and the metadata to write with it.
    pub fn seal(&self) -> (Sealer, Attributes) {
        let Envelope { key, vector } = Envelope { key: rand::random(), vector: rand::random() };
        let mut wrapped = [&key[..], &[BLOCK as u8; BLOCK]].concat();
        self.0.encrypt_blocks(Array::slice_as_chunks_mut(&mut wrapped).0);
        let attributes = Attributes::from_iter([
            (metadata(KEY), BASE64_STANDARD.encode(wrapped)),
            (metadata(VECTOR), BASE64_STANDARD.encode(vector)),
            (metadata("x-amz-matdesc"), "{}".to_owned()),
        ]);
        (Sealer { cipher: cbc::Encryptor::new(&key.into(), &vector.into()), pending: Vec::new() }, attributes)
    }

    pub(super) fn open(&self, attributes: &Attributes) -> Result<Envelope> {
        if attributes.get(&metadata(NEWER_KEY)).is_some() {
            return Err(Error::not_supported("client-side encryption with x-amz-key-v2"));
        }
        let decoded = |name| BASE64_STANDARD.decode(attributes.get(&metadata(name))?.as_bytes()).ok();
        let (Some(mut wrapped), Some(Ok(vector))) = (decoded(KEY), decoded(VECTOR).map(TryInto::try_into)) else {
            bail!(BAD_COPY_FILE_FORMAT, "it is not encrypted with a master key: it lacks {KEY} or {VECTOR}");
        };
        self.0.decrypt_blocks(Array::slice_as_chunks_mut(&mut wrapped).0);
        match wrapped.split_first_chunk() {
            Some((key, padding)) if padding == [BLOCK as u8; BLOCK] => Ok(Envelope { key: *key, vector }),
            _ => bail!(INVALID_PARAMETER_VALUE, "it was encrypted with another MASTER_SYMMETRIC_KEY"),
        }
    }
}

impl Envelope {
    /// The bytes of the object that are needed to decrypt `plain`.
    pub fn stored_range(plain: &Range<u64>) -> Range<u64> {
        let block = BLOCK as u64;
        (plain.start / block).saturating_sub(1) * block..plain.end.next_multiple_of(block)
    }

    /// `stored` is the [`stored_range`](Self::stored_range) of `plain`.
    pub fn decrypt(&self, stored: &[u8], plain: &Range<u64>) -> Result<bytes::Bytes> {
        let range = Self::stored_range(plain);
        if stored.len() as u64 != range.end - range.start {
            return Err(damaged());
        }
        // Past the object's start, the first block comes out wrong, and only serves to chain the second.
        let mut text = stored.to_vec();
        self.decryptor(self.vector).decrypt_blocks(Array::slice_as_chunks_mut(&mut text).0);
        Ok(bytes::Bytes::from(text).slice((plain.start - range.start) as usize..(plain.end - range.start) as usize))
    }

    /// The bytes at the end of an object that tell [`plain_bytes`](Self::plain_bytes).
    pub fn tail(stored_bytes: u64) -> Range<u64> {
        stored_bytes.saturating_sub(2 * BLOCK as u64)..stored_bytes
    }

    pub fn plain_bytes(&self, tail: &[u8], stored_bytes: u64) -> Result<u64> {
        let whole = tail.split_last_chunk::<BLOCK>().filter(|_| stored_bytes.is_multiple_of(BLOCK as u64));
        let (before, mut last) = whole.map(|(before, last)| (before, *last)).ok_or_else(damaged)?;
        let decryptor = self.decryptor(before.try_into().unwrap_or(self.vector));
        let kept = decryptor.decrypt_padded::<Pkcs7>(&mut last).map_err(|_| damaged())?.len();
        Ok(stored_bytes - (BLOCK - kept) as u64)
    }

    fn decryptor(&self, vector: [u8; BLOCK]) -> cbc::Decryptor<Aes256> {
        cbc::Decryptor::new(&self.key.into(), &vector.into())
    }
}

fn damaged() -> Error {
    err!(BAD_COPY_FILE_FORMAT, "its encrypted content is damaged or cut short")
}

impl Sealer {
    /// The next whole blocks.
    pub fn update(&mut self, plain: &[u8]) -> Vec<u8> {
        let mut text = [&self.pending, plain].concat();
        self.pending = text.split_off(text.len() - text.len() % BLOCK);
        self.cipher.encrypt_blocks(Array::slice_as_chunks_mut(&mut text).0);
        text
    }

    /// The last block.
    pub fn finish(mut self) -> Vec<u8> {
        let padding = BLOCK - self.pending.len();
        self.update(&vec![padding as u8; padding])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_of_every_short_object_decrypts() {
        let master = MasterKey::parse(&BASE64_STANDARD.encode([7; 32]).into()).unwrap();
        for length in 0..50 {
            let plain: Vec<u8> = (0..length as u8).collect();
            let (mut sealer, attributes) = master.seal();
            let mut stored: Vec<u8> = plain.chunks(7).flat_map(|chunk| sealer.update(chunk)).collect();
            stored.extend(sealer.finish());
            let part = |range: Range<u64>| &stored[range.start as usize..range.end as usize];
            let (envelope, size) = (master.open(&attributes).unwrap(), stored.len() as u64);
            assert_eq!(envelope.plain_bytes(part(Envelope::tail(size)), size).unwrap(), length);
            for range in (0..length).flat_map(|start| (start + 1..=length).map(move |end| start..end)) {
                let text = envelope.decrypt(part(Envelope::stored_range(&range)), &range).unwrap();
                assert_eq!(text, plain[range.start as usize..range.end as usize]);
            }
        }
    }
}
