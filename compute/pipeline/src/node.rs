//! The part of a plan that the pipelines run, with what each operator must hand on.

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use foldhash::HashSet;
use slipher_error::Result;
use slipher_plan::{Aggregate, Expr, Field, Flatten, GroupingSets, Op, Operator, Plan, Routing, Scan, Slot};

use crate::held::Held;
use crate::join::JoinSpec;
use crate::recursion::Recursion;
use crate::scan::Path;
use crate::shared::{SharedTable, SharedTables};
use crate::sort::SortSpec;
use crate::window::{WindowSpec, take_shortcuts};

pub struct Node {
    pub id: u32,
    pub estimated_rows: f64,
    pub kind: Kind,
    /// Those of its columns that are read above it.
    pub fields: Vec<Field>,
}

pub enum Kind {
    Scan(Scan, Vec<Path>),
    /// With the conditions of a filter just above it.
    SystemRows(slipher_plan::SystemRows, Vec<Expr>),
    /// A column of expressions for each field.
    Values {
        rows: usize,
        columns: Vec<Vec<Expr>>,
    },
    /// The output of another operator of DataFusion's, with all of its columns.
    Input {
        index: usize,
        fields: Vec<Field>,
        ordered: bool,
    },
    Filter(Arc<[Expr]>, Arc<Node>),
    /// Lists only the columns that it computes or renames.
    Project(Vec<(Slot, Expr)>, Arc<Node>),
    Flatten(Arc<Flatten>, Arc<Node>),
    Join(Arc<JoinSpec>, [Arc<Node>; 2]),
    Aggregate(Aggregate, Arc<Node>),
    Sort(SortSpec, Arc<Node>),
    Window(WindowSpec, Arc<Node>),
    GroupingSets(GroupingSets, Arc<Node>),
    Shared(Arc<SharedTable>, Vec<(Field, usize)>),
    Recursive(Recursion),
    /// With all of its columns.
    WorkTable(Vec<Field>),
    /// Rows that are already at hand.
    Held(Held),
    /// Each input already gives the union's slots.
    Union(Vec<Arc<Node>>),
}

/// Collects the operators of DataFusion's that a tree of nodes reads.
pub struct Inputs<'a> {
    pub lower: &'a mut dyn FnMut(&Plan) -> Result<Arc<dyn ExecutionPlan>>,
    pub shared: &'a SharedTables,
    pub operators: Vec<Arc<dyn ExecutionPlan>>,
}

impl Inputs<'_> {
    fn add(&mut self, plan: &Plan) -> Result<usize> {
        self.operators.push((self.lower)(plan)?);
        Ok(self.operators.len() - 1)
    }
}

impl Node {
    /// With all of the plan's columns.
    pub fn whole(plan: &Plan, inputs: &mut Inputs) -> Result<Arc<Self>> {
        Self::new(plan, &plan.fields().iter().map(|field| field.slot).collect(), inputs)
    }

    #[recursive::recursive]
    pub fn new(plan: &Plan, wanted: &HashSet<Slot>, inputs: &mut Inputs) -> Result<Arc<Self>> {
        let all_fields = plan.fields();
        let is_wanted = |position: &usize| wanted.contains(&all_fields[*position].slot);
        let positions: Vec<usize> = (0..all_fields.len()).filter(is_wanted).collect();
        let fields: Vec<Field> = positions.iter().map(|&position| all_fields[position]).collect();
        let read = || plan.operator.expressions().into_iter().flat_map(Expr::slots);
        let read_or_passed = || read().chain(fields.iter().map(|field| field.slot)).collect::<HashSet<_>>();
        let mut kind = match &plan.operator {
            Operator::Scan(scan) => {
                let columns = positions.iter().map(|&p| scan.columns[p]).collect();
                Kind::Scan(Scan { columns, ..scan.clone() }, Vec::new())
            }
            Operator::Values { rows, .. } => {
                let column = |&position: &usize| rows.iter().map(|row| row[position].clone()).collect();
                Kind::Values { rows: rows.len(), columns: positions.iter().map(column).collect() }
            }
            Operator::SystemRows(view) => Kind::SystemRows(view.clone(), Vec::new()),
            Operator::Filter(conditions) => {
                let mut input = Self::new(&plan.inputs[0], &read_or_passed(), inputs)?;
                if let Some(Self { kind: Kind::SystemRows(_, above), .. }) = Arc::get_mut(&mut input) {
                    above.clone_from(conditions);
                }
                // A scan that has taken over a projection's paths runs with the filter.
                if let Kind::Project(computed, below) = &input.kind
                    && computed.is_empty()
                    && matches!(below.kind, Kind::Scan(..))
                {
                    input = Arc::clone(below);
                }
                Kind::Filter(conditions[..].into(), input)
            }
            Operator::Project(columns) => {
                Self::project(positions.iter().map(|&p| columns[p].clone()).collect(), &plan.inputs[0], inputs)?
            }
            Operator::Flatten(flatten) => {
                Kind::Flatten(Arc::new(flatten.clone()), Self::new(&plan.inputs[0], &read_or_passed(), inputs)?)
            }
            Operator::Join(join) => {
                let wanted = read_or_passed();
                let [left, right] = [0, 1].map(|side| Self::new(&plan.inputs[side], &wanted, inputs));
                let (left, right) = (left?, right?);
                Kind::Join(Arc::new(JoinSpec::new(join, &left.fields, &right.fields, &fields)), [left, right])
            }
            Operator::Aggregate(aggregate) => {
                Kind::Aggregate(aggregate.clone(), Self::new(&plan.inputs[0], &read().collect(), inputs)?)
            }
            Operator::GroupingSets(spec) => {
                Kind::GroupingSets(spec.clone(), Self::new(&plan.inputs[0], &read().collect(), inputs)?)
            }
            Operator::Shared(shared) => {
                let columns = positions.iter().map(|&p| shared.columns[p]).collect();
                Kind::Shared(SharedTable::of(shared.id, plan, inputs)?, columns)
            }
            Operator::Recursive(spec) => Kind::Recursive(Recursion::new(spec, plan, inputs)?),
            Operator::WorkTable(_) => Kind::WorkTable(all_fields),
            Operator::Union(_) => {
                let renamed = |input: &Plan| {
                    let from = input.fields();
                    let columns = positions.iter().map(|&p| (all_fields[p].slot, from[p].expr())).collect();
                    let kind = Self::project(columns, input, inputs)?;
                    Ok(Arc::new(Self {
                        id: plan.id,
                        estimated_rows: input.estimated_rows,
                        kind,
                        fields: fields.clone(),
                    }))
                };
                Kind::Union(plan.inputs.iter().map(renamed).collect::<Result<_>>()?)
            }
            Operator::Window(window) => {
                let keys = window.partition_by.iter().chain(window.order_by.iter().map(|key| &key.field));
                let wanted = keys.map(|key| key.slot).chain(read_or_passed()).collect();
                let input = Self::new(&plan.inputs[0], &wanted, inputs)?;
                Kind::Window(WindowSpec::new(window, &input.fields, &fields), input)
            }
            _ if let Some((spec, input)) = SortSpec::of(plan) => {
                let wanted = spec.keys.iter().map(|key| key.field.slot).chain(read_or_passed()).collect();
                Kind::Sort(spec, Self::new(input, &wanted, inputs)?)
            }
            _ => Kind::Input { index: inputs.add(plan)?, fields: all_fields, ordered: is_ordered(plan) },
        };
        take_shortcuts(&mut kind);
        Ok(Arc::new(Self { id: plan.id, estimated_rows: plan.estimated_rows, kind, fields }))
    }

    fn project(mut columns: Vec<(Slot, Expr)>, input: &Plan, inputs: &mut Inputs) -> Result<Kind> {
        let (mut paths, mut path_fields) = (Vec::new(), Vec::new());
        if let Operator::Scan(scan @ Scan { external: None, .. }) = &input.operator {
            for (slot, expr) in &mut columns {
                if let Some(path) = Path::of(*slot, expr, scan)? {
                    paths.push(path);
                    path_fields.push(Field { slot: *slot, ty: expr.ty });
                    *expr = Expr::column(*slot, expr.ty);
                }
            }
        }
        let mut input = Self::new(input, &columns.iter().flat_map(|(_, expr)| expr.slots()).collect(), inputs)?;
        if let Some(Self { kind: Kind::Scan(_, read), fields, .. }) = Arc::get_mut(&mut input) {
            *read = paths;
            fields.extend(path_fields);
        }
        columns.retain(|(slot, expr)| expr.as_column() != Some(*slot));
        Ok(Kind::Project(columns, input))
    }

    pub fn slots(&self) -> Vec<Slot> {
        self.fields.iter().map(|field| field.slot).collect()
    }

    pub fn has(&self, slot: Slot) -> bool {
        self.fields.iter().any(|field| field.slot == slot)
    }
}

fn is_ordered(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Limit { .. } => true,
        Operator::Exchange(exchange) => match &exchange.routing {
            Routing::Gather { merge_by } => exchange.single_source || !merge_by.is_empty(),
            _ => false,
        },
        _ => false,
    }
}

/// The input column whose values `slot` has, given the columns that an operator computes. A slot that is not among
/// them passes through.
pub fn origin(columns: &[(Slot, Expr)], slot: Slot) -> Option<Slot> {
    columns.iter().find(|(other, _)| *other == slot).map_or(Some(slot), |(_, expr)| same_values(expr))
}

/// The column whose values an expression has, bit for bit.
pub fn same_values(expr: &Expr) -> Option<Slot> {
    let widens = |from: &Expr| from.ty.is_integer() && expr.ty.is_integer() && from.ty.range().1 <= expr.ty.range().1;
    match (&expr.op, &expr.args[..]) {
        (Op::Cast(_), [from]) if widens(from) => same_values(from),
        _ => expr.as_column(),
    }
}
