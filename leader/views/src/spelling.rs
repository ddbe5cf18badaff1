//! Keys that are equal, though they differ: `'a'` and `'a '`, `'a'` and `'A'` without regard to case, or `1` and `1.0` in a
//! SUPER. A group shows one of them, which must be that of a row that it still has.
//!
//! So a group keeps the sum of a hash of its rows' spellings. That tells whether they all have a given one.

use itertools::Itertools;
use slipher_plan::{Arithmetic, Comparison, Expr, Op};
use slipher_planner::toolkit::{bigint, coalesce};
use slipher_types::{CastMode, SqlType};

/// Small enough that the hashes of any number of keys add up to a BIGINT.
const HASH_RANGE: i64 = 1 << 48;

/// A hash of the keys' bytes, which is never NULL. `None` if equal keys of their types are always alike.
pub fn hash<'a>(keys: impl IntoIterator<Item = &'a Expr>) -> Option<Expr> {
    let varying = keys.into_iter().filter(|key| key.ty.is_keyed() || matches!(key.ty, SqlType::Varchar(_)));
    let term = |(at, key): (i64, &Expr)| {
        let call = Op::Call { kernel: "farmfingerprint64".into(), volatile: false };
        let hash = coalesce(Expr::new(call, [key.clone()], SqlType::BigInt), bigint(0));
        // Each key has a divisor of its own, or two could swap their spellings unseen.
        Expr::new(Op::Arithmetic(Arithmetic::Remainder), [hash, bigint(HASH_RANGE - at)], SqlType::BigInt)
    };
    (0..).zip(varying).map(term).tree_reduce(|a, b| Expr::new(Op::Arithmetic(Arithmetic::Add), [a, b], SqlType::BigInt))
}

/// Whether some of a group's rows, whose hashes add up to `sum`, have another hash than this.
pub fn varies(hash: Expr, sum: Expr, rows: Expr) -> Expr {
    let factors = [hash, rows].map(|factor| factor.cast(sum.ty, CastMode::Explicit));
    Expr::new(Op::Arithmetic(Arithmetic::Multiply), factors, sum.ty).compare(Comparison::NotEqual, sum)
}
