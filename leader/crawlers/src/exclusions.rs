//! Glue's globs: `*` and `?` within a name, `**` across folders, `[a-z]`, `[!a-z]` and `{one,other}`.

use regex::Regex;
use slipher_error::{Result, err};

pub fn compile(globs: &[String]) -> Result<Vec<Regex>> {
    let invalid = |glob| err!(INVALID_PARAMETER_VALUE, "the exclusion \"{glob}\" is not a valid pattern");
    globs.iter().map(|glob| Regex::new(&pattern(glob)).map_err(|_| invalid(glob))).collect()
}

fn pattern(glob: &str) -> String {
    let (mut pattern, mut characters) = (String::new(), glob.chars().peekable());
    let (mut in_class, mut in_choice) = (false, false);
    while let Some(character) = characters.next() {
        match character {
            '\\' => pattern.extend(characters.next().map(|next| regex::escape(&next.to_string()))),
            ']' | '-' if in_class => pattern.push(character),
            _ if in_class => pattern += &regex::escape(&character.to_string()),
            '*' => pattern += if characters.next_if_eq(&'*').is_some() { ".*" } else { "[^/]*" },
            '?' => pattern += "[^/]",
            '[' => pattern += if characters.next_if_eq(&'!').is_some() { "[^" } else { "[" },
            '{' => pattern += "(?:",
            ',' if in_choice => pattern.push('|'),
            '}' if in_choice => pattern.push(')'),
            _ => pattern += &regex::escape(&character.to_string()),
        }
        in_class = character == '[' || in_class && character != ']';
        in_choice = character == '{' || in_choice && character != '}';
    }
    format!("(?s)^{pattern}$")
}
