//! A session's transaction and settings, as a state machine with no clock, socket or catalog in it.
//!
//! `W` is whatever the transaction has read and written. Dropping it is a rollback. Committing it takes time, and so
//! is left to the caller, between [`State::take_work`] and [`State::end`].

use std::sync::Arc;

use slipher_error::{Result, SqlState, bail};
use slipher_parser::Control;

use crate::settings::Settings;
use crate::{Notice, TransactionStatus};

pub(crate) struct State<W> {
    settings: Arc<Settings>,
    /// What RESET returns to.
    initial: Arc<Settings>,
    /// As the client last heard them.
    reported: Option<Arc<Settings>>,
    transaction: Option<Transaction<W>>,
    /// How many have been opened.
    transactions: u64,
}

struct Transaction<W> {
    /// Opened by BEGIN.
    explicit: bool,
    failed: bool,
    work: W,
    on_rollback: Arc<Settings>,
    /// Without what SET LOCAL did.
    on_commit: Arc<Settings>,
}

/// What is left to do for a control statement.
#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    Reply(&'static str),
    Commit,
    /// The result of `set_config`.
    NewValue(String),
    Show(Option<String>),
    /// Find the user, and then call [`State::act_as`].
    Authorize {
        user: Option<String>,
        local: bool,
    },
    /// Find the database, and then call [`State::use_database`].
    Use(Option<String>),
    Deallocate(Option<String>),
    Cancel {
        session: i32,
        message: Option<String>,
    },
}

impl<W: Default> State<W> {
    pub fn new(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        Self { initial: settings.clone(), settings, reported: None, transaction: None, transactions: 0 }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub fn status(&self) -> TransactionStatus {
        match &self.transaction {
            Some(Transaction { failed: true, .. }) => TransactionStatus::Failed,
            Some(Transaction { explicit: true, .. }) => TransactionStatus::InTransaction,
            _ => TransactionStatus::Idle,
        }
    }

    pub fn is_implicit(&self) -> bool {
        self.transaction.as_ref().is_some_and(|transaction| !transaction.explicit)
    }

    /// Tells the open transaction from earlier ones.
    pub fn transaction_number(&self) -> u64 {
        self.transactions
    }

    /// Every statement starts here. `control` is the statement, if it is a control statement.
    pub fn admit(&mut self, control: Option<&Control>) -> Result<()> {
        if self.transaction().failed && !matches!(control, Some(Control::Commit | Control::Rollback)) {
            bail!(
                IN_FAILED_SQL_TRANSACTION,
                "current transaction is aborted, commands ignored until end of transaction block"
            );
        }
        Ok(())
    }

    /// The open transaction, or else a new implicit one.
    fn transaction(&mut self) -> &mut Transaction<W> {
        self.transaction.get_or_insert_with(|| {
            self.transactions += 1;
            let (on_rollback, on_commit) = (self.settings.clone(), self.settings.clone());
            Transaction { explicit: false, failed: false, work: W::default(), on_rollback, on_commit }
        })
    }

    pub fn work(&mut self) -> &mut W {
        &mut self.transaction().work
    }

    pub fn take_work(&mut self) -> W {
        std::mem::take(self.work())
    }

    /// An implicit transaction ends at once. A block waits for its ROLLBACK, but holds nothing meanwhile.
    pub fn fail(&mut self) {
        match &mut self.transaction {
            Some(transaction) if transaction.explicit => (transaction.failed, transaction.work) = (true, W::default()),
            _ => self.end(false),
        }
    }

    pub fn end(&mut self, committed: bool) {
        let Some(transaction) = self.transaction.take() else { return };
        self.settings = if committed { transaction.on_commit } else { transaction.on_rollback };
        if self.settings.read_only != self.settings.default_read_only {
            Arc::make_mut(&mut self.settings).read_only = self.settings.default_read_only;
        }
    }

    /// The ParameterStatus values that the client has not heard.
    pub fn report(&mut self) -> Vec<(&'static str, String)> {
        match self.reported.replace(self.settings.clone()) {
            Some(known) if Arc::ptr_eq(&known, &self.settings) => Vec::new(),
            known => self.settings.reported_since(known.as_deref()),
        }
    }

    pub fn control(&mut self, control: &Control, notices: &mut Vec<Notice>) -> Result<Next> {
        self.admit(Some(control))?;
        let in_block = self.transaction().explicit;
        if !in_block && matches!(control, Control::Commit | Control::Rollback) {
            notices.push(Notice::warning(SqlState::NO_ACTIVE_SQL_TRANSACTION, "there is no transaction in progress"));
        }
        Ok(match control {
            Control::Begin { read_only } => {
                if std::mem::replace(&mut self.transaction().explicit, true) {
                    let message = "there is already a transaction in progress";
                    notices.push(Notice::warning(SqlState::ACTIVE_SQL_TRANSACTION, message));
                }
                self.set_read_only(*read_only, false)?;
                Next::Reply("BEGIN")
            }
            Control::Commit if !self.transaction().failed => Next::Commit,
            Control::Commit | Control::Rollback => {
                self.end(false);
                Next::Reply("ROLLBACK")
            }
            Control::SetTransaction { read_only, for_session } => {
                self.set_read_only(*read_only, *for_session)?;
                Next::Reply("SET")
            }
            Control::Set { name, values, local } => {
                self.change(*local, |settings, initial| match values.as_slice() {
                    [] => settings.reset(name, initial),
                    values => settings.set(name, &values.join(", ")),
                })?;
                Next::Reply("SET")
            }
            Control::Reset(name) => {
                self.change(false, |settings, initial| match name {
                    Some(name) => settings.reset(name, initial),
                    None => {
                        settings.reset_all(initial);
                        Ok(())
                    }
                })?;
                Next::Reply("RESET")
            }
            Control::SetAuthorization { user, local } => Next::Authorize { user: user.clone(), local: *local },
            Control::Use(database) => Next::Use(database.clone()),
            Control::SetConfig { name, value, local } => {
                self.change(*local, |settings, _| settings.set(name, value))?;
                Next::NewValue(self.settings.show(name)?.1)
            }
            Control::Cancel { session, message } => Next::Cancel { session: *session, message: message.clone() },
            Control::Show(name) => Next::Show(name.clone()),
            Control::Deallocate(name) => Next::Deallocate(name.clone()),
        })
    }

    pub fn use_database(&mut self, database: Option<Arc<slipher_catalog::Database>>) -> Result<()> {
        self.change(false, |settings, _| {
            settings.database = database.clone();
            Ok(())
        })
    }

    pub fn act_as(&mut self, user: Option<Arc<slipher_catalog::User>>, local: bool) -> Result<()> {
        self.change(local, |settings, _| {
            settings.acting_as = user.clone();
            Ok(())
        })
    }

    fn set_read_only(&mut self, read_only: Option<bool>, for_session: bool) -> Result<()> {
        let Some(read_only) = read_only else { return Ok(()) };
        let name = if for_session { "default_transaction_read_only" } else { "transaction_read_only" };
        self.change(false, |settings, _| settings.set(name, &read_only.to_string()))
    }

    fn change(&mut self, local: bool, edit: impl Fn(&mut Settings, &Settings) -> Result<()>) -> Result<()> {
        let initial = self.initial.clone();
        edit(Arc::make_mut(&mut self.settings), &initial)?;
        if local { Ok(()) } else { edit(Arc::make_mut(&mut self.transaction().on_commit), &initial) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TransactionStatus::{Failed, Idle, InTransaction};

    fn state() -> State<Vec<&'static str>> {
        State::new(Settings::default())
    }

    /// Runs control statements as one simple query. Gives the codes of its warnings and of its error.
    fn run(state: &mut State<Vec<&'static str>>, script: &str) -> Vec<String> {
        let mut notices = Vec::new();
        let ran: Result<()> = slipher_parser::parse(script).unwrap().iter().try_for_each(|statement| {
            if state.control(statement.control().unwrap(), &mut notices)? == Next::Commit {
                state.end(true);
            }
            Ok(())
        });
        match &ran {
            Err(_) => state.fail(),
            Ok(()) if state.is_implicit() => state.end(true),
            Ok(()) => {}
        }
        notices.iter().map(|notice| notice.state).chain(ran.err().map(|e| e.state())).map(|s| s.to_string()).collect()
    }

    #[test]
    fn a_nested_begin_and_a_stray_commit_only_warn() {
        let mut state = state();
        assert_eq!((run(&mut state, "begin; begin"), state.status()), (vec!["25001".into()], InTransaction));
        assert_eq!(run(&mut state, "commit; commit; rollback"), ["25P01", "25P01"]);
        assert_eq!(state.status(), Idle);
    }

    #[test]
    fn a_failed_block_drops_its_work_and_takes_only_its_end() {
        let mut state = state();
        run(&mut state, "begin");
        state.work().push("a write");
        assert_eq!((run(&mut state, "set nothing to 1"), state.status()), (vec!["42704".into()], Failed));
        assert!(state.take_work().is_empty());
        assert_eq!(run(&mut state, "show timezone"), ["25P02"]);
        assert_eq!(state.control(&Control::Commit, &mut Vec::new()).unwrap(), Next::Reply("ROLLBACK"));
        assert_eq!(state.status(), Idle);
    }

    #[test]
    fn begin_adopts_the_implicit_transaction() {
        let mut state = state();
        state.work().push("a write");
        run(&mut state, "begin");
        assert_eq!(state.take_work(), ["a write"]);
    }

    #[test]
    fn settings_follow_their_transaction() {
        for (script, group) in [
            ("set query_group to a", "a"),
            ("begin; set query_group to a; rollback", "default"),
            ("set query_group to a; set nothing to 1", "default"),
            ("begin; set query_group to a; set local query_group to b", "b"),
            ("begin; set query_group to a; set local query_group to b; commit", "a"),
            ("set query_group to a; reset all", "default"),
            ("set query_group to a; set query_group to default", "default"),
        ] {
            let mut state = state();
            run(&mut state, script);
            assert_eq!(state.settings().query_group, group, "{script}");
        }
    }

    #[test]
    fn read_only_lasts_for_a_transaction_or_for_the_session() {
        let mut state = state();
        for (script, read_only) in [
            ("begin read only", true),
            ("commit", false),
            ("set session characteristics as transaction read only", true),
            ("begin read write", false),
            ("rollback", true),
            ("set readonly = 0", false),
        ] {
            run(&mut state, script);
            assert_eq!(state.settings().read_only, read_only, "{script}");
        }
    }

    #[test]
    fn only_changes_are_reported() {
        let mut state = state();
        assert!(state.report().contains(&("server_version", "8.0.2".into())));
        run(&mut state, "begin; set timezone to 'Asia/Tokyo'; set query_group to a");
        assert_eq!(state.report(), [("TimeZone", "Asia/Tokyo".into())]);
        assert_eq!(state.report(), []);
        run(&mut state, "rollback");
        assert_eq!(state.report(), [("TimeZone", "UTC".into())]);
    }
}
