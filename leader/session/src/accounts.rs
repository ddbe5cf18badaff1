//! What a user's account says about logging in, and about acting as someone else.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use slipher_catalog::{Catalog, Object, Privilege, User, UserId};
use slipher_error::{Result, bail, err};

use crate::settings::Settings;

/// Counts each user's sessions on this leader.
#[derive(Default)]
pub(crate) struct Connections(Mutex<HashMap<UserId, Connection>>);

/// Counts for as long as it is held.
pub(crate) type Connection = Arc<()>;

impl Connections {
    /// For a user whose password was right. As on Redshift, superusers have no limit.
    pub fn admit(&self, user: &User) -> Result<Connection> {
        if user.valid_until.is_some_and(|expiry| expiry < slipher_history::now()) {
            bail!(INVALID_PASSWORD, "the password of user \"{}\" has expired", user.name);
        }
        let mut connections = self.0.lock();
        let connection = connections.entry(user.id).or_default();
        let open = Arc::strong_count(connection) - 1;
        if !user.superuser && user.connection_limit.is_some_and(|limit| open >= limit as usize) {
            bail!(TOO_MANY_CONNECTIONS, "too many connections for user \"{}\"", user.name);
        }
        Ok(connection.clone())
    }
}

/// The cluster's defaults, then the user's, and then what the startup packet asks for.
pub(crate) fn initial_settings(
    mut defaults: Vec<(String, String)>,
    user: &User,
    parameters: Vec<(String, String)>,
) -> Result<Settings> {
    defaults.extend(user.defaults.clone().into_iter().chain(parameters));
    Settings::at_startup(&defaults)
}

/// For SET SESSION AUTHORIZATION in a session that `login` opened. `None` is that user.
pub(crate) fn acting_as(
    latest: &Catalog,
    draft: Option<&Catalog>,
    login: UserId,
    name: &str,
) -> Result<Option<Arc<User>>> {
    let user = draft.unwrap_or(latest).user_named(name);
    if user.is_some_and(|user| user.id == login) {
        return Ok(None);
    }
    latest.require(login, Privilege::Own, Object::Cluster)?;
    user.cloned().map(Some).ok_or_else(|| err!(UNDEFINED_OBJECT, "user \"{name}\" does not exist"))
}
