use crate::Setting;
use crate::definition::{Definition, column};
use crate::views::{NAME, TEXT, text};

pub(super) static SETTINGS: Definition<Setting> = Definition {
    name: "pg_settings",
    doc: "The session's [settings](settings.md).",
    rows: |state| (state.settings)(),
    columns: &[
        column("name", NAME, "The setting.", |it| text(it.name)),
        column("setting", TEXT, "Its value.", |it| text(&it.value)),
        column("short_desc", TEXT, "What it does.", |it| text(it.doc)),
    ],
};
