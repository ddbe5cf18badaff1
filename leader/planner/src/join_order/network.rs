//! Foresees the rows that a join will send between nodes, so that the order favours joins whose inputs lie together.
//!
//! This is only a sketch, quick enough for the search. The exchanges are chosen afterwards, by `distribute`.

use slipher_plan::{Expr, Operator, Plan, Slot};

use crate::distribute::{dist_key, hashed_column, is_read_whole};

/// Where a set of relations has its rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Everywhere,
    /// By the hash of a column.
    Key(Slot),
    Anywhere,
}

impl Home {
    #[recursive::recursive]
    pub fn of(plan: &Plan) -> Self {
        match &plan.operator {
            Operator::Scan(scan) if is_read_whole(scan, plan.estimated_rows) => Self::Everywhere,
            Operator::Scan(scan) => dist_key(scan).map_or(Self::Anywhere, Self::Key),
            Operator::Values { .. } | Operator::SystemRows(_) => Self::Everywhere,
            Operator::Filter(_) => Self::of(&plan.inputs[0]),
            Operator::Project(columns) => Self::of(&plan.inputs[0]).through(columns),
            Operator::Aggregate(aggregate) => {
                match (Self::of(&plan.inputs[0]).through(&aggregate.groups), &aggregate.groups[..]) {
                    (Self::Anywhere, [(group, _)]) => Self::Key(*group),
                    (home, _) => home,
                }
            }
            _ => Self::Anywhere,
        }
    }

    fn through(self, columns: &[(Slot, Expr)]) -> Self {
        let Self::Key(key) = self else { return self };
        let kept = columns.iter().find(|(_, expr)| hashed_column(expr) == Some(key));
        kept.map_or(Self::Anywhere, |(slot, _)| Self::Key(*slot))
    }
}

#[derive(Clone, Copy)]
pub struct Input {
    pub rows: f64,
    pub home: Home,
    /// Which key of the join it is hashed by.
    pub key: Option<usize>,
}

/// The fewest rows that must move, and where the result then is. `may_repeat` is whether each node may hold all of `held`.
pub fn moves(streamed: Input, held: Input, may_repeat: bool, nodes: f64) -> (f64, Home) {
    match (streamed.home, held.home) {
        (home, Home::Everywhere) if may_repeat || home == Home::Everywhere => return (0.0, home),
        (Home::Everywhere, home) if !may_repeat => return (0.0, home),
        (home, _) if streamed.key.is_some() && streamed.key == held.key => return (0.0, home),
        _ => {}
    }
    let options = [
        streamed.key.map(|_| (held.rows, streamed.home)),
        (may_repeat && streamed.home != Home::Everywhere).then_some((held.rows * nodes, streamed.home)),
        held.key.map(|_| (streamed.rows, held.home)),
    ];
    let both = (streamed.rows + held.rows, Home::Anywhere);
    options.into_iter().flatten().fold(both, |best, option| if option.0 < best.0 { option } else { best })
}
