//! Cuts a script into statements at the semicolons that are outside quotes and comments.

/// Takes a script a line at a time, and reads each byte once.
#[derive(Default)]
pub struct Splitter {
    statement: String,
    /// Whether `statement` holds more than blanks and comments.
    begun: bool,
    within: Within,
}

#[derive(Default, PartialEq)]
enum Within {
    #[default]
    Code,
    /// In which a backslash escapes the next character, as on Redshift.
    Literal,
    Identifier,
    /// With its delimiter, such as `$body$`.
    DollarQuote(String),
    /// With its depth, as block comments nest.
    Comment(usize),
}

impl Splitter {
    /// Gives the statements that this line completes. `line` has no line break.
    pub fn push_line(&mut self, line: &str) -> Vec<String> {
        let mut statements = Vec::new();
        let (mut start, mut at) = (0, 0);
        while at < line.len() {
            if self.within == Within::Code && line.as_bytes()[at] == b';' {
                self.statement.push_str(&line[start..at]);
                statements.extend(self.take());
                at += 1;
                start = at;
            } else {
                at += self.step(&line.as_bytes()[at..]);
            }
        }
        self.statement.extend([&line[start..], "\n"]);
        statements
    }

    /// What follows the backslash, if the next line is one of the shell's own commands.
    pub fn command_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.trim().strip_prefix('\\').filter(|_| self.within == Within::Code)
    }

    /// Whether no statement is under way.
    pub fn is_empty(&self) -> bool {
        !self.begun && self.within == Within::Code
    }

    /// Gives what is left, such as a last statement that has no semicolon.
    pub fn take(&mut self) -> Option<String> {
        let taken = std::mem::take(self);
        (!taken.is_empty()).then(|| taken.statement.trim().to_owned())
    }

    /// Passes one token at the start of `rest`, and gives its length.
    fn step(&mut self, rest: &[u8]) -> usize {
        let (within, length) = match (&self.within, rest) {
            (Within::Code, [b'-', b'-', ..]) => return rest.len(),
            (Within::Code, [b'/', b'*', ..]) => (Within::Comment(1), 2),
            (Within::Code, [blank, ..]) if blank.is_ascii_whitespace() => return 1,
            (Within::Code, _) => {
                self.begun = true;
                code(rest)
            }
            (Within::Literal, [b'\\', ..]) => return 2,
            (Within::Literal, [b'\'', ..]) | (Within::Identifier, [b'"', ..]) => (Within::Code, 1),
            (Within::DollarQuote(end), _) if rest.starts_with(end.as_bytes()) => (Within::Code, end.len()),
            (Within::Comment(1), [b'*', b'/', ..]) => (Within::Code, 2),
            (Within::Comment(depth), [b'*', b'/', ..]) => (Within::Comment(depth - 1), 2),
            (Within::Comment(depth), [b'/', b'*', ..]) => (Within::Comment(depth + 1), 2),
            _ => return 1,
        };
        self.within = within;
        length
    }
}

fn code(rest: &[u8]) -> (Within, usize) {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    match rest {
        [b'\'', ..] => (Within::Literal, 1),
        [b'"', ..] => (Within::Identifier, 1),
        [b'$', tag @ ..] => {
            let length = tag.iter().take_while(|&&byte| is_word(byte)).count();
            if tag.get(length) == Some(&b'$') && !tag[0].is_ascii_digit() {
                (Within::DollarQuote(String::from_utf8_lossy(&rest[..length + 2]).into_owned()), length + 2)
            } else {
                (Within::Code, 1)
            }
        }
        // A whole word, as a dollar sign within one opens no quote.
        _ => (Within::Code, rest.iter().take_while(|&&byte| is_word(byte) || byte == b'$').count().max(1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(script: &str) -> Vec<String> {
        let mut splitter = Splitter::default();
        let mut statements: Vec<_> = script.lines().flat_map(|line| splitter.push_line(line)).collect();
        statements.extend(splitter.take());
        statements
    }

    #[test]
    fn cuts_at_semicolons_and_drops_empty_statements() {
        assert_eq!(split("select 1;; select\n2; -- done\n/* ; */"), ["select 1", "select\n2"]);
        assert_eq!(split("select a$b$; select $1, $2"), ["select a$b$", "select $1, $2"]);
    }

    #[test]
    fn keeps_quotes_and_comments_whole() {
        for statement in [
            "select 'a;''b;', \"c;\"\"d\"",
            r"select 'é\';\é\\'",
            "select 'a\n;b'",
            "select $$;$$, $x$ $$; \n$x$",
            "select /* ; /* ; */ ; */ 1 -- ;\n + 1",
        ] {
            assert_eq!(split(&format!("{statement}; select 2")), [statement, "select 2"]);
        }
    }

    #[test]
    fn passes_on_what_is_unterminated() {
        assert_eq!(split("select 'a; b"), ["select 'a; b"]);
        assert_eq!(split("/* a; b"), ["/* a; b"]);
    }
}
