//! Finds where JSON rows start, without parsing them.
//!
//! Within a value, a comma always parts a closing bracket from an opening one. So where none does, a row starts, unless
//! both are in a string. A line feed between them rules that out, and so does a quote after them that cannot be closing.

use memchr::memchr2_iter;

/// Whether a row certainly starts with the bracket at `at`.
fn starts_row(text: &[u8], at: usize) -> bool {
    let before = text[..at].trim_ascii_end();
    let opens_string = || match text[at + 1..].trim_ascii_start() {
        [b'"', next, ..] => !b",:}]".contains(next) && !next.is_ascii_whitespace(),
        _ => false,
    };
    matches!(before.last(), Some(b'}' | b']')) && (text[before.len()..at].contains(&b'\n') || opens_string())
}

pub fn certain_row_start(text: &[u8]) -> Option<usize> {
    memchr2_iter(b'{', b'[', text).find(|&at| starts_row(text, at))
}

/// Where to go on after a malformed row that `text` starts with.
pub(super) fn next_likely_row(text: &[u8]) -> usize {
    let is_likely = |&at: &usize| text[..at].ends_with(b"\n") || starts_row(text, at);
    memchr2_iter(b'{', b'[', text).find(is_likely).unwrap_or(text.len())
}

/// The end of some whole rows of `text`, which starts a row, or else 0.
pub fn last_row_end(text: &[u8]) -> usize {
    memchr2_iter(b'{', b'[', text).rfind(|&at| starts_row(text, at)).unwrap_or_else(|| {
        let (mut nesting, mut end) = (Nesting::default(), 0);
        for (at, &byte) in text.iter().enumerate() {
            nesting.pass(byte);
            if nesting.is_outside() && matches!(byte, b'}' | b']' | b'\n' | b' ') {
                end = at + 1;
            }
        }
        end
    })
}

/// Follows brackets and strings.
#[derive(Default)]
pub struct Nesting {
    depth: usize,
    in_string: bool,
    in_escape: bool,
}

impl Nesting {
    pub fn is_outside(&self) -> bool {
        self.depth == 0 && !self.in_string
    }

    pub fn in_string(&self) -> bool {
        self.in_string
    }

    #[inline]
    pub fn pass(&mut self, byte: u8) {
        match (self.in_string, byte) {
            _ if self.in_escape => self.in_escape = false,
            (_, b'"') => self.in_string = !self.in_string,
            (true, b'\\') => self.in_escape = true,
            (false, b'{' | b'[') => self.depth += 1,
            (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}
