//! Access keys, without their secrets.

use std::sync::Arc;

use slipher_catalog::{AccessKey, Held, User};
use slipher_types::SqlType::{Integer, Timestamp};

use crate::definition::{Definition, column};
use crate::views::{NAME, int, text};

pub(super) static KEYS: Definition<(Arc<User>, Held<AccessKey>)> = Definition {
    name: "sys_access_keys",
    doc: "The keys that sign requests to the AWS-style APIs. Superusers see all, and others their own.",
    rows: |state| {
        let users = state.catalog.users().filter(|user| state.is_superuser() || user.id == state.user);
        users.flat_map(|user| state.catalog.resources(user.id, "").flatten().map(|key| (user.clone(), key))).collect()
    },
    columns: &[
        column("access_key_id", NAME, "The key's id.", |(_, key)| text(&key.name)),
        column("user_id", Integer, "The id of the user whom it stands for.", |(user, _)| int(user.id.0)),
        column("user_name", NAME, "That user's name.", |(user, _)| text(&user.name)),
        column("create_time", Timestamp, "When it was made, in UTC.", |(_, key)| int(key.created)),
    ],
};
