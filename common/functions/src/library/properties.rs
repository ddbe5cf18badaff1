//! Calls every function and operator with awkward arguments of every type, and checks what the engine relies on.

use rand::prelude::*;
use slipher_error::SqlState;
use slipher_expression::{can_fail, evaluate_constant};
use slipher_types::SqlType::*;
use slipher_types::text::fit_text;
use slipher_types::{CastMode, Repr, Value, Zone};

use super::*;
use crate::typing::{self, interval};

#[rustfmt::skip]
const TYPES: [SqlType; 24] = [
    Boolean, SmallInt, Integer, BigInt, Real, Double, Char(12), Varchar(60), Date, Time, Timestamp, TimestampTz,
    IntervalYearToMonth, IntervalDayToSecond, SqlType::decimal(38, 0), SqlType::decimal(38, 37), SqlType::decimal(19, 2),
    SqlType::decimal(18, 0), SqlType::decimal(4, 4), TimeTz, CaselessVarchar(60), Varbyte(60), Super, HllSketch,
];

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", " ", "é", "aİß%_\\", "7", "-1.5", "999999999", "999999999 999999999", "2024-02-29", "1 day", "us", "second", "week",
    "month", "mil", "epoch", "dow", "Asia/Tokyo", "(a)|[", "a*", "i", "YYYY MM DD", "J HH24", "SSSS US", "MI DDD",
    "Month Day RM IW Y,YYY TZ OF DDth", "FM9,990.09S", ".9", "PR", "\"x", "ci", "hex",
];

const DOCUMENTS: &[&str] =
    &["true", "0", "-2.50", "1e300", "99999999999999999999999999999999999999", r#""7""#, "[1,[null]]", r#"{"i":{}}"#];

fn operand(rng: &mut StdRng) -> Operand {
    let (ty, text) = (*TYPES.choose(rng).unwrap(), *TEXTS.choose(rng).unwrap());
    let (min, max) = ty.range();
    let value = match (rng.random_range(0..20), ty.repr()) {
        (0, _) => return Operand::Null,
        (1, _) => Value::Null,
        (2, _) => return interval("1 month 1 day", None, None).unwrap(),
        (3..10, _) => return Operand::Text(text.to_owned()),
        (_, Repr::Int) => Value::Int([min, max, 0, 1, -1, 3, 40].choose(rng).copied().unwrap().clamp(min, max)),
        (_, Repr::Float) => {
            Value::Float(*[0.0, -0.5, 3.0, f32::MAX.into(), f64::NAN, f64::NEG_INFINITY].choose(rng).unwrap())
        }
        _ if ty == Super => slipher_types::parse(DOCUMENTS.choose(rng).unwrap(), ty, Zone::UTC).unwrap(),
        _ if ty == HllSketch => "0001".into(),
        _ if ty.is_encoded() => Value::Text(bytes::encode(text.as_bytes())),
        (_, Repr::Text) => fit_text(text, ty, CastMode::Explicit).unwrap_or_default().into(),
    };
    Expr::literal(value, ty).into()
}

/// Returns whether the expression was well typed.
fn check(bound: Result<Expr>) -> bool {
    let Ok(expr) = bound.inspect_err(|error| assert_ne!(error.state(), SqlState::INTERNAL_ERROR, "{error}")) else {
        return false;
    };
    match evaluate_constant(&expr) {
        Ok(Value::Null) => {}
        Ok(Value::Int(held)) => assert!(expr.ty.repr() == Repr::Int && expr.ty.holds(held), "{held} from {expr:?}"),
        Ok(Value::Float(_)) => assert_eq!(expr.ty.repr(), Repr::Float, "{expr:?}"),
        Ok(Value::Text(text)) if expr.ty.is_encoded() => assert!(!text.ends_with(' '), "{text} from {expr:?}"),
        Ok(Value::Text(text)) => assert!(
            expr.ty.is_text() && fit_text(&text, expr.ty, CastMode::Explicit) == Ok(&text),
            "{text} from {expr:?}"
        ),
        Err(error) => assert!(can_fail(&expr) && error.state() != SqlState::INTERNAL_ERROR, "{error} from {expr:?}"),
    }
    true
}

fn environment(rng: &mut StdRng) -> Environment {
    let mut env = Environment::new(evaluate_constant);
    env.style.zone = Zone::parse(["UTC", "America/Denver", "JST"].choose(rng).unwrap()).unwrap();
    env.setting = std::sync::Arc::new(|name| Some(name.to_owned()));
    env
}

#[test]
fn results_fit_their_types_and_only_fallible_calls_fail() {
    let mut rng = StdRng::seed_from_u64(1);
    let run_by_the_session = [
        "set_config",
        "pg_cancel_backend",
        "pg_terminate_backend",
        "change_query_priority",
        "change_session_priority",
        "change_user_priority",
    ];
    for function in functions().filter(|function| !run_by_the_session.contains(&function.name())) {
        let counts: Vec<usize> = (0..7).filter(|&count| function.takes(count)).collect();
        let mut attempt = || {
            let args = (0..*counts.choose(&mut rng).unwrap()).map(|_| operand(&mut rng)).collect();
            check(call(function.name(), args, &environment(&mut rng)))
        };
        // The more arguments, the fewer calls are well typed.
        let attempts = 400 * counts[0].max(1).pow(2);
        assert!((0..attempts).filter(|_| attempt()).count() > 0, "no call of {} was well typed", function.usage);
    }
}

#[test]
fn so_do_operators_and_casts() {
    let mut rng = StdRng::seed_from_u64(2);
    let symbols = ["+", "-", "*", "/", "%", "=", "<", "||", "&", "<<", "~", "~~", "@"];
    for _ in 0..10_000 {
        let (env, symbol) = (environment(&mut rng), symbols.choose(&mut rng).unwrap());
        let [a, b, c] = [(); 3].map(|()| operand(&mut rng));
        let mode = *[CastMode::Explicit, CastMode::Assignment, CastMode::Try].choose(&mut rng).unwrap();
        check(typing::binary(symbol, a.clone(), b.clone(), &env));
        check(typing::unary(symbol, a.clone(), &env));
        check(typing::cast(a.clone(), *TYPES.choose(&mut rng).unwrap(), mode, &env));
        check(typing::in_list(a, vec![b, c], &env));
    }
}
