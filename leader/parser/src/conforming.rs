//! Text that was written with `standard_conforming_strings` on.

use crate::lexer::Lexer;

/// `sql` as it would be written with the setting off, which is how all text is parsed and stored: the backslashes of its
/// plain string literals are doubled. It stops at text that cannot be read, which parsing will report.
pub fn with_backslashes_escaped(sql: &str) -> String {
    let (mut text, mut rest) = (String::new(), sql);
    while let Some(start) = next_plain_literal(rest) {
        // A doubled quote reads as the end of one literal and the start of another.
        let end = rest[start..].find('\'').map_or(rest.len(), |quote| start + quote + 1);
        text.extend([&rest[..start], &rest[start..end].replace('\\', r"\\")]);
        rest = &rest[end..];
    }
    text + rest
}

/// The offset after its opening quote.
fn next_plain_literal(sql: &str) -> Option<usize> {
    let mut lexer = Lexer::new(sql);
    loop {
        if let Some(opening) = lexer.take_symbol(&["'", "N'", "n'"]).ok()? {
            return Some(opening.end);
        }
        lexer.token().ok()??;
    }
}
