//! The jq query that gives a record's partition keys.

mod meter;
mod time;

use std::collections::HashMap;

use jaq_core::data::JustLut;
use jaq_core::load::parse::Def;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Native, Vars};
use jaq_json::Val;
use serde_json::Value;
use slipher_error::{Error, Result, bail, err};

const MAX_QUERY_BYTES: usize = 5120;
/// jaq recurses as deeply as a query nests. Only the part that is touched takes memory.
const STACK_BYTES: usize = 512 << 20;

type Data = JustLut<Val>;

/// The members of the query's result that are strings, numbers or Booleans.
pub type Keys = HashMap<String, String>;

/// To be compiled, run and dropped [`on_deep_stack`].
pub struct Query(jaq_core::compile::Filter<Native<Data>>);

pub async fn on_deep_stack<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().name("jq".into()).stack_size(STACK_BYTES).spawn(move || drop(done.send(work())))?;
    outcome.await.map_err(|_| Error::internal("sorting a delivery stream's records has panicked"))?
}

impl Query {
    pub fn compile(text: &str) -> Result<Self> {
        if text.len() > MAX_QUERY_BYTES {
            bail!(INVALID_PARAMETER_VALUE, "a jq query has at most {MAX_QUERY_BYTES} bytes");
        }
        let arena = Arena::default();
        let invalid = |why: &str| err!(INVALID_PARAMETER_VALUE, "the jq query {why}: {text}");
        let mut body = load::parse(text, |parser| parser.term()).ok_or_else(|| invalid("has a syntax error"))?;
        meter::instrument(&mut body)?;
        let mut definitions: Vec<Def<&str>> =
            jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(meter::definitions()).collect();
        definitions.push(Def { name: "_query", args: Vec::new(), body });
        let modules = Loader::new(definitions).load(&arena, File { code: "_query", path: () });

        let mut functions: Vec<_> = time::functions().into_iter().chain([meter::function()]).collect();
        let own: Vec<_> = functions.iter().map(|function| function.0).collect();
        let stock = jaq_core::funs::<Data>().chain(jaq_std::funs()).chain(jaq_json::funs());
        functions.extend(stock.filter(|function| !own.contains(&function.0)));
        let filter = Compiler::default().with_funs(functions).compile(modules.map_err(|_| invalid("is not valid"))?);
        filter.map(Self).map_err(|_| invalid("has an unknown variable, or a call with the wrong number of arguments"))
    }

    /// The error is the cause, for the error output.
    pub fn keys(&self, record: &[u8]) -> Result<Keys, String> {
        // Unlike jaq's reader, this one bounds the nesting.
        let input = value(serde_json::from_slice(record).map_err(|cause| format!("the record is not JSON: {cause}"))?);
        meter::start(&input);
        let first = self.0.id.run((Ctx::<Data>::new(&self.0.lut, Vars::new([])), input)).next();
        match first.map(|output| output.map_err(|exception| exception.get_err())) {
            Some(Ok(Val::Obj(members))) => {
                Ok(members.iter().filter_map(|(key, value)| Some((text(key)?, text(value)?))).collect())
            }
            Some(Ok(_)) | None => Err("the jq query gave no object".to_owned()),
            Some(Err(Ok(error))) => {
                let error = error.into_val();
                Err(format!("the jq query failed: {}", text(&error).unwrap_or_else(|| error.to_string())))
            }
            Some(Err(Err(_))) => Err("the jq query needs too much time or memory for this record".to_owned()),
        }
    }
}

fn value(json: Value) -> Val {
    match json {
        Value::Null => Val::Null,
        Value::Bool(truth) => Val::Bool(truth),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Val::from(whole as isize),
            None => Val::from(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => Val::from(text),
        Value::Array(items) => items.into_iter().map(value).collect(),
        Value::Object(members) => Val::obj(members.into_iter().map(|(key, it)| (Val::from(key), value(it))).collect()),
    }
}

fn text(value: &Val) -> Option<String> {
    match value {
        Val::TStr(bytes) | Val::BStr(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        Val::Num(_) | Val::Bool(_) => Some(meter::as_jq_number(value.clone()).to_string()),
        _ => None,
    }
}
