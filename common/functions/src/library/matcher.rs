//! A compiled regular expression. Only one that needs look-around or back references gets the engine that backtracks.

use std::ops::Range;

use itertools::Either;
use regex_automata::util::{captures::Captures, iter::Searcher, syntax};
use regex_automata::{Anchored, Input, Match, MatchKind, meta};
use slipher_error::{Error, Result, err};

/// For one search. Past it the search is an error.
const MAX_BACKTRACKS: usize = 1_000_000;

pub(super) enum Matcher {
    Linear(regex::Regex),
    /// The first finds where a match starts, and the second its farthest end.
    Longest(regex::Regex, meta::Regex),
    Backtracking(fancy_regex::Regex),
}

/// One match, with its groups.
pub(super) enum Groups<'t> {
    /// Without them.
    Whole(Range<usize>),
    Linear(regex::Captures<'t>),
    Longest(Captures),
    Backtracking(fancy_regex::Captures<'t, str>),
}

impl Groups<'_> {
    /// Group 0 is the whole match.
    pub fn get(&self, group: usize) -> Option<Range<usize>> {
        match self {
            Self::Whole(span) => (group == 0).then(|| span.clone()),
            Self::Longest(groups) => groups.get_group(group).map(|found| found.range()),
            Self::Linear(groups) => groups.get(group).map(|found| found.range()),
            Self::Backtracking(groups) => groups.get(group).map(|found| found.range()),
        }
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    err!(INVALID_REGULAR_EXPRESSION, "invalid regular expression: {cause}")
}

fn gave_up(_: fancy_regex::Error) -> Error {
    err!(PROGRAM_LIMIT_EXCEEDED, "the regular expression backtracks too much: the limit is {MAX_BACKTRACKS} steps")
}

impl Matcher {
    pub fn new(pattern: &str, ignores_case: bool, may_backtrack: bool) -> Result<Self> {
        let report =
            match regex::RegexBuilder::new(pattern).case_insensitive(ignores_case).dot_matches_new_line(true).build() {
                Ok(regex) => return Ok(Self::Linear(regex)),
                Err(error) => error.to_string(),
            };
        match report.lines().last().unwrap_or_default().trim_start_matches("error: ") {
            _ if may_backtrack => {
                let mut builder = fancy_regex::RegexBuilder::new(pattern);
                builder.case_insensitive(ignores_case).dot_matches_new_line(true).backtrack_limit(MAX_BACKTRACKS);
                builder.build().map(Self::Backtracking).map_err(invalid)
            }
            cause if cause.ends_with("not supported") => {
                Err(Error::not_supported("look-around or a back reference without the flag p"))
            }
            cause => Err(invalid(cause)),
        }
    }

    /// Makes the longest of the matches that start at one place win, as in POSIX.
    pub fn preferring_longest(self, ignores_case: bool) -> Result<Self> {
        let Self::Linear(first) = self else { return Ok(self) };
        let longest = meta::Regex::builder()
            .configure(meta::Config::new().match_kind(MatchKind::All))
            .syntax(syntax::Config::new().case_insensitive(ignores_case).dot_matches_new_line(true))
            .build(first.as_str());
        Ok(Self::Longest(first, longest.map_err(invalid)?))
    }

    pub fn has_groups(&self) -> bool {
        match self {
            Self::Linear(regex) | Self::Longest(regex, _) => regex.captures_len() > 1,
            Self::Backtracking(regex) => regex.captures_len() > 1,
        }
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self {
            Self::Linear(regex) | Self::Longest(regex, _) => Ok(regex.is_match(text)),
            Self::Backtracking(regex) => regex.is_match(text).map_err(gave_up),
        }
    }

    pub fn spans(&self, text: &str) -> impl Iterator<Item = Result<Range<usize>>> {
        match self {
            Self::Linear(regex) => Either::Left(Either::Left(regex.find_iter(text).map(|found| Ok(found.range())))),
            Self::Longest(first, longest) => Either::Left(Either::Right(longest_spans(first, longest, text).map(Ok))),
            Self::Backtracking(regex) => {
                Either::Right(regex.find_iter(text).map(|found| Ok(found.map_err(gave_up)?.range())))
            }
        }
    }

    pub fn groups<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Groups<'t>>> {
        match self {
            Self::Linear(regex) => {
                Either::Left(Either::Left(regex.captures_iter(text).map(|groups| Ok(Groups::Linear(groups)))))
            }
            Self::Longest(first, longest) => {
                Either::Left(Either::Right(longest_spans(first, longest, text).map(move |span| {
                    let mut groups = longest.create_captures();
                    longest.search_captures(&Input::new(text).span(span).anchored(Anchored::Yes), &mut groups);
                    Ok(Groups::Longest(groups))
                })))
            }
            Self::Backtracking(regex) => Either::Right(
                regex.captures_iter(text).map(|groups| Ok(Groups::Backtracking(groups.map_err(gave_up)?))),
            ),
        }
    }
}

fn longest_spans(first: &regex::Regex, longest: &meta::Regex, text: &str) -> impl Iterator<Item = Range<usize>> {
    let find = move |rest: &Input| {
        let start = (!rest.is_done()).then(|| first.find_at(text, rest.start()))??.start();
        let end = longest.search_half(&Input::new(text).range(start..).anchored(Anchored::Yes))?;
        Some(Match::must(0, start..end.offset()))
    };
    let mut searcher = Searcher::new(Input::new(text));
    std::iter::from_fn(move || searcher.advance(|rest| Ok(find(rest))).map(|found| found.range()))
}
