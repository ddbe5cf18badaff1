//! Carrying out a bound statement.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use slipher_binder::{Action, Bound, Modification};
use slipher_catalog::{Change, TableLayout};
use slipher_error::{Error, Result};
use slipher_exchange::Execution;
use slipher_history::RunningQuery;
use slipher_plan::{Operator, Placement, Plan, Slots};
use slipher_planner::Statistics;

use super::Scope;
use crate::rows::TextTable;
use crate::{Notice, Response, ResultColumn, RowStream, Severity, Tag};

pub(super) enum Ran {
    /// Started, and still running.
    Query {
        columns: Arc<[ResultColumn]>,
        batches: BoxStream<'static, Result<RecordBatch>>,
    },
    Done(Response),
}

/// A plan that is ready to run.
#[derive(Clone)]
pub(super) struct Planned {
    pub plan: Plan,
    pub placement: Arc<Placement>,
}

/// EXPLAIN's result.
pub(super) fn plan_table(lines: Vec<String>) -> TextTable {
    TextTable(vec![("QUERY PLAN".into(), lines)])
}

impl Scope {
    pub(super) async fn act(&mut self, bound: Bound, conditional: bool, record: &mut RunningQuery) -> Result<Ran> {
        let Bound { action, mut slots, temporary_schema, .. } = bound;
        if let Some(schema) = temporary_schema.filter(|_| !matches!(action, Action::Explain { analyze: false, .. })) {
            self.work.change(Change::CreateSchema(schema), false)?;
        }
        let (command, rows) = match action {
            Action::Query { plan, columns } => {
                return Ok(Ran::Query {
                    columns: columns.into(),
                    batches: self.query(plan, &mut slots, record).await?,
                });
            }
            Action::Explain { analyze, action, .. } => {
                let lines = self.explain(*action, analyze, &mut slots, record).await?;
                return Ok(Ran::Done(Response::Rows(RowStream::of_table(plan_table(lines), "EXPLAIN")?)));
            }
            Action::Insert { table, rows, generated } => {
                ("INSERT", Some(self.modify(Modification::insert(table, rows, generated), &mut slots, record).await?))
            }
            Action::Modify(change) => {
                let (tag, moves_rows) = (change.tag, change.empties.is_some_and(|table| table != change.table.id));
                (tag, Some(self.modify(*change, &mut slots, record).await?).filter(|_| !moves_rows))
            }
            Action::Upkeep(upkeep) => (self.upkeep(upkeep, record.id()).await?, None),
            Action::CreateTableAs { table, rows } => {
                let layout = table.layout.clone();
                self.work.change(Change::CreateTable(table), conditional)?;
                ("SELECT", Some(self.write(layout, rows, &mut slots, record).await?))
            }
            Action::Refill { tag, changes, table, rows } => {
                changes.into_iter().try_for_each(|change| self.work.change(change, false))?;
                self.write(table, rows, &mut slots, record).await?;
                (tag, None)
            }
            Action::AnalyzeCompression { tables, rows } => {
                let advice = self.analyze_compression(&tables, rows).await?;
                return Ok(Ran::Done(Response::Rows(RowStream::of_table(advice, "ANALYZE COMPRESSION")?)));
            }
            Action::Copy(copy) => {
                let recent = self.identity.recent.clone();
                recent.lock().copy = Some(record.id());
                recent.lock().copied_rows = 0;
                let source = self.shared.services.files.list(&copy.url, copy.options.clone()).await?;
                let hidden = source.hidden;
                let load = Modification::insert(copy.table.clone(), copy.rows(Arc::new(source)), copy.generated);
                let (rows, _, profile) = self.run_modification(load, &mut slots, record).await?;
                self.notices.extend(super::load_notices::of(hidden, &profile));
                recent.lock().copied_rows = rows;
                let table = &copy.table.name;
                let message = format!("Load into table '{table}' completed, {rows} record(s) loaded successfully.");
                self.notices.push(Notice::new(Severity::Info, message));
                ("COPY", Some(rows))
            }
            Action::Change { tag, changes } => {
                changes.into_iter().try_for_each(|change| self.work.change(change, conditional))?;
                (tag, None)
            }
            Action::Operate(bound) => return Ok(Ran::Done(self.operate(*bound, record.id()).await?)),
            Action::Call { .. } => return Err(Error::internal("a CALL got past its session")),
            Action::Control(_) => return Err(Error::internal("a control statement got past its session")),
        };
        Ok(Ran::Done(Response::Command(Tag { command, rows })))
    }

    async fn explain(
        &mut self,
        action: Action,
        analyze: bool,
        slots: &mut Slots,
        record: &mut RunningQuery,
    ) -> Result<Vec<String>> {
        let change = match action {
            Action::Query { plan, .. } => return self.explain_query(plan, analyze, slots, record).await,
            Action::Insert { table, rows, generated } => Modification::insert(table, rows, generated),
            Action::Modify(change) => *change,
            Action::CreateTableAs { table, rows } => {
                let layout = table.layout.clone();
                if analyze {
                    self.work.change(Change::CreateTable(table), false)?;
                }
                Modification::insert(layout, rows, Vec::new())
            }
            _ => return Err(Error::not_supported("EXPLAIN of this statement")),
        };
        self.explain_modification(change, analyze, slots, record).await
    }

    async fn explain_query(
        &self,
        plan: Plan,
        analyze: bool,
        slots: &mut Slots,
        record: &mut RunningQuery,
    ) -> Result<Vec<String>> {
        let planned = self.plan(plan, slots).await?;
        if !analyze {
            return Ok(slipher_planner::explain(&planned.plan, slots, None));
        }
        let mut execution = self.start(planned.clone(), record);
        let profile = execution.profile();
        while execution.try_next().await?.is_some() {}
        Ok(slipher_planner::explain(&planned.plan, slots, Some(&profile)))
    }

    /// Adds `rows` to the table within the transaction, and counts them.
    pub(super) async fn write(
        &mut self,
        table: Arc<TableLayout>,
        rows: Plan,
        slots: &mut Slots,
        record: &mut RunningQuery,
    ) -> Result<u64> {
        self.modify(Modification::insert(table, rows, Vec::new()), slots, record).await
    }

    pub(super) async fn plan(&self, bound: Plan, slots: &mut Slots) -> Result<Planned> {
        let mut statistics = Statistics::new();
        for node in bound.nodes() {
            if let Operator::Scan(scan) = &node.operator
                && !statistics.contains_key(&scan.table.id)
            {
                statistics.insert(scan.table.id, self.shared.statistics.get(&scan.table, &scan.segments).await?);
            }
        }
        let placement = self.shared.services.cluster.placement();
        Ok(Planned { plan: slipher_planner::plan(bound, slots, &statistics, placement.nodes.len().max(1))?, placement })
    }

    pub(super) fn start(&self, Planned { plan, placement }: Planned, record: &mut RunningQuery) -> Execution {
        record.planned();
        if matches!(plan.operator, Operator::Exchange(_)) {
            self.identity.recent.lock().query = Some(record.id());
        }
        self.shared.services.executor.run(plan, placement, record.id())
    }
}
