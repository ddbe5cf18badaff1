//! Bounds a query's time and memory.
//!
//! Every value that any part of the query yields is charged, by its size, to a budget for the record. That is enough
//! because the query can call only functions whose cost follows the size of their input. None of them sees a file, the
//! environment or the clock, so a record's keys, or its failure, are the same every time.

use std::cell::Cell;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Pattern, Term};
use jaq_core::native::{Fun, v};
use jaq_core::ops::Math;
use jaq_core::path::Part;
use jaq_core::{Exn, Native};
use jaq_json::Val;
use jaq_std::ValT;
use slipher_error::{Error, Result};

use super::Data;

const NODE_BYTES: usize = 32;
const BASE_BUDGET: usize = 1 << 20;
const BUDGET_PER_BYTE: usize = 256;
const MAX_BUDGET: usize = 256 << 20;
/// Doubles hold every whole number up to this.
const MAX_EXACT: f64 = (1u64 << 53) as f64;

const FUNCTIONS: &str = "@base64 @base64d @json @text @uri add all any arrays ascii_downcase ascii_upcase booleans ceil \
    contains empty endswith error false first floor fromdate fromdateiso8601 gmtime has index join keys last length \
    ltrimstr map max min mktime not null nulls numbers objects reverse round rtrimstr scalars select sort split sqrt \
    startswith strftime strings strptime to_entries from_entries with_entries todate todateiso8601 tojson fromjson \
    tonumber tostring true type unique utf8bytelength values";
const REGEX_FUNCTIONS: &str = "capture gsub match scan splits sub test";

/// Guards, and replacements for the stock functions that cost more than their input, or differ from jq's.
const DEFINITIONS: &str = r#"
    def _factor: if isnumber then . else error("only numbers can be multiplied") end;
    def _short: if isstring and utf8bytelength > 4096 then error("the text is longer than 4096 bytes") else . end;
    def _text: if isstring then . else error("only a string can be searched") end;
    def _contains($part): contains($part);
    def contains($part): _text | _contains($part);
    def _index($part): index($part);
    def index($part): _text | _short | _index($part);
    def _fromjson: fromjson;
    def fromjson: _short | _fromjson;
    def _tonumber: tonumber;
    def tonumber: _short | if isstring then sub("^\\s*(?<sign>-?)0+(?<digit>[0-9])"; .sign + .digit) else . end | _tonumber;
    def join($separator):
        reduce .[] as $item (null;
            (if . == null then "" else . + ($separator | _charge) end)
            + ($item | if . == null then "" else tostring end)) // "";
"#;

thread_local! {
    static BUDGET: Cell<usize> = const { Cell::new(0) };
}

pub fn definitions() -> Vec<Def<&'static str>> {
    jaq_core::load::parse(DEFINITIONS, |parser| parser.defs()).expect("the definitions are valid jq")
}

/// Sets this thread's budget, for a run on `record`.
pub fn start(record: &Val) {
    BUDGET.set((BASE_BUDGET + BUDGET_PER_BYTE * size(record)).min(MAX_BUDGET));
}

/// `_charge`, which passes its input on, or else halts, which no `try` catches.
pub fn function() -> Fun<Data> {
    let charge = Native::<Data>::new(|(_, value)| {
        let left = BUDGET.get().checked_sub(size(&value));
        BUDGET.set(left.unwrap_or(0));
        Box::new(std::iter::once(left.map(|_| as_jq_number(value)).ok_or_else(|| Exn::halt(1))))
    });
    ("_charge", v(0), charge)
}

fn size(value: &Val) -> usize {
    NODE_BYTES
        + match value {
            Val::TStr(bytes) | Val::BStr(bytes) => bytes.len(),
            Val::Arr(items) => items.iter().map(size).sum(),
            Val::Obj(members) => members.iter().map(|(key, value)| size(key) + size(value)).sum(),
            _ => 0,
        }
}

/// jq has no integers without bound, and spells a whole number with no fraction.
pub fn as_jq_number(value: Val) -> Val {
    match value.as_f64().filter(|_| value.as_isize().is_none()) {
        Some(number) if number.fract() == 0.0 && number.abs() <= MAX_EXACT => Val::from(number as isize),
        Some(number) => Val::from(number),
        None => value,
    }
}

/// Makes `term` and all its parts charge what they yield, and refuses what cannot be bounded that way.
pub fn instrument(term: &mut Term<&str>) -> Result<()> {
    match term {
        Term::Id | Term::Num(_) | Term::Var(_) => {}
        Term::Str(format, parts) => {
            format.iter().try_for_each(|name| require_listed(name))?;
            for part in parts {
                if let StrPart::Term(inner) = part {
                    instrument(inner)?;
                }
            }
        }
        Term::Arr(items) => items.iter_mut().try_for_each(|items| instrument(items))?,
        Term::Obj(members) => {
            for (key, value) in members {
                match (value, &*key) {
                    (Some(value), _) => [key, value].into_iter().try_for_each(instrument)?,
                    (None, Term::Var(_)) => {}
                    (None, _) => instrument(key)?,
                }
            }
        }
        Term::Neg(inner) => instrument(inner)?,
        Term::BinOp(left, operator, right) => instrument_operation(left, operator, right)?,
        Term::TryCatch(body, handler) => {
            instrument(body)?;
            handler.iter_mut().try_for_each(|handler| instrument(handler))?;
        }
        Term::IfThenElse(branches, otherwise) => {
            branches.iter_mut().flat_map(|(condition, then)| [condition, then]).try_for_each(instrument)?;
            otherwise.iter_mut().try_for_each(|otherwise| instrument(otherwise))?;
        }
        Term::Path(head, path) => {
            instrument(head)?;
            for (part, _) in &mut path.0 {
                match part {
                    Part::Index(index) => instrument(index)?,
                    Part::Range(from, to) => from.iter_mut().chain(to).try_for_each(instrument)?,
                }
            }
        }
        Term::Call(name, arguments) => {
            let is_regex = is_among(REGEX_FUNCTIONS, name) || (*name == "split" && arguments.len() == 2);
            if !is_regex {
                require_listed(name)?;
            }
            arguments.iter_mut().try_for_each(instrument)?;
            if is_regex {
                arguments.iter_mut().take(1).for_each(|pattern| pipe_into(pattern, "_short"));
                *term = pipe(call("_short"), std::mem::take(term));
            }
            *term = pipe(call("_charge"), std::mem::take(term));
        }
        Term::Recurse | Term::Label(..) | Term::Break(_) | Term::Fold(..) | Term::Def(..) => {
            return Err(Error::not_supported("def, reduce, foreach, label or .. in a partitioning query"));
        }
    }
    pipe_into(term, "_charge");
    Ok(())
}

fn instrument_operation<'a>(
    left: &mut Term<&'a str>,
    operator: &BinaryOp<&str>,
    right: &mut Term<&'a str>,
) -> Result<()> {
    instrument(left)?;
    instrument(right)?;
    match operator {
        BinaryOp::Math(Math::Mul) => [left, right].into_iter().for_each(|factor| pipe_into(factor, "_factor")),
        BinaryOp::Pipe(None | Some(Pattern::Var(_))) | BinaryOp::Math(_) | BinaryOp::Cmp(_) => {}
        BinaryOp::Comma | BinaryOp::Alt | BinaryOp::Or | BinaryOp::And => {}
        _ => return Err(Error::not_supported("assignment or destructuring in a partitioning query")),
    }
    Ok(())
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

fn require_listed(name: &str) -> Result<()> {
    let unlisted = || Error::not_supported(format_args!("the function \"{name}\" in a partitioning query"));
    is_among(FUNCTIONS, name).then_some(()).ok_or_else(unlisted)
}

fn call(function: &str) -> Term<&str> {
    Term::Call(function, Vec::new())
}

fn pipe<'a>(left: Term<&'a str>, right: Term<&'a str>) -> Term<&'a str> {
    Term::BinOp(Box::new(left), BinaryOp::Pipe(None), Box::new(right))
}

fn pipe_into<'a>(term: &mut Term<&'a str>, function: &'a str) {
    *term = pipe(std::mem::take(term), call(function));
}
