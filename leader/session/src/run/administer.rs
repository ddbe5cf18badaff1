//! The functions that stop sessions and change priorities, called for each row of their query.

use futures::TryStreamExt;
use slipher_binder::{Administration, Command};
use slipher_error::{Error, Result, SqlState, err};
use slipher_expression::evaluate_constant;
use slipher_history::RunningQuery;
use slipher_plan::{Priority, Slots};
use slipher_types::Value;
use slipher_workload::{Stop, no_session};

use super::Scope;
use crate::driver::row_values;
use crate::{Response, RowStream, signal};

impl Scope {
    pub(super) async fn administer(
        &self,
        Administration { command, plan, columns, position, priority, is_search }: Administration,
        slots: &mut Slots,
        record: &mut RunningQuery,
    ) -> Result<Response> {
        let priority = priority.as_ref().map(evaluate_constant).transpose()?.unwrap_or(Value::Null);
        let mut rows: Vec<_> = row_values(self.query(plan, slots, record).await?).try_collect().await?;
        // The caller's own session comes last, as stopping it stops this loop.
        let own = Value::Int(self.identity.session.into());
        let mut subjects: Vec<_> = rows.iter_mut().map(|row| &mut row[position]).collect();
        subjects.sort_by_key(|subject| **subject == own);
        for subject in subjects {
            *subject = match self.command(command, subject, &priority).await {
                Err(error) if is_search && error.state() == SqlState::UNDEFINED_OBJECT => match command {
                    Command::Cancel | Command::Terminate => Value::Int(0),
                    _ => error.message().into(),
                },
                outcome => outcome?,
            };
        }
        record.add_rows(rows.len() as u64);
        Ok(Response::Rows(RowStream::of_values(columns.into(), &rows, "SELECT", self.settings.style)?))
    }

    async fn command(&self, command: Command, subject: &Value, priority: &Value) -> Result<Value> {
        let workload = &self.shared.services.workload;
        let (kind, name, priority) = match (command, subject, priority) {
            (Command::Cancel | Command::Terminate, &Value::Int(session), _) => {
                let how = if command == Command::Cancel { Stop::Statement(None) } else { Stop::Session };
                let found = signal::send(&self.shared, self.identity.user.id, session as i32, how).await?;
                return if found { Ok(Value::Int(1)) } else { Err(no_session(session as i32)) };
            }
            (Command::QueryPriority, &Value::Int(query), Value::Text(priority)) => {
                workload.prioritise_query(query as u64, named(priority)?).await?;
                ("query", query.to_string(), priority)
            }
            (Command::SessionPriority, &Value::Int(session), Value::Text(priority)) => {
                let session = if session == -1 { self.identity.session } else { session as i32 };
                workload.prioritise_session(session, named(priority)?).await?;
                ("session", format!("pid:{session}"), priority)
            }
            (Command::UserPriority, Value::Text(name), Value::Text(priority)) => {
                let user = self.shared.services.catalog.current().user_named(name).map(|user| user.id);
                let user = user.ok_or_else(|| err!(UNDEFINED_OBJECT, "user \"{name}\" does not exist"))?;
                if priority.eq_ignore_ascii_case("reset") {
                    workload.prioritise_user(user, None).await?;
                    return Ok(Value::Text(format!("Succeeded to reset priority for user ({name}).")));
                }
                workload.prioritise_user(user, Some(named(priority)?)).await?;
                ("user", name.clone(), priority)
            }
            _ => return Ok(Value::Null),
        };
        let priority = priority.trim().to_lowercase();
        Ok(Value::Text(format!("Succeeded to change {kind} priority. Changed {kind} ({name}) priority to {priority}.")))
    }
}

fn named(name: &str) -> Result<Priority, Error> {
    Priority::named(name).ok_or_else(|| {
        err!(INVALID_PARAMETER_VALUE, "priority \"{name}\" is not critical, highest, high, normal, low or lowest")
    })
}
