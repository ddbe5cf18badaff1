//! The pages of the manual that are generated from the code.

use std::path::Path;

use crate::definition::Family;
use crate::functions::FUNCTIONS;
use crate::{listings, views};

const VIEWS: &str = "# System views

They are in `pg_catalog`, so they need no schema, but for those in `information_schema`. Times are in UTC.
[Describing the database](describing.md) says what a user sees in them.
";

const LISTINGS: &str = "# SHOW statements and catalog functions

They show what [the system views](describing.md) would. In SHOW, a parameter may stand for any part of a name, for a
routine's type and for the pattern.
";

/// The text of `docs/system-views.md`.
pub fn system_views() -> String {
    let section = |family: &&Family| {
        let views: String = family.views.iter().map(|view| view.documentation()).collect();
        format!("\n## {}\n{views}", family.title)
    };
    views::FAMILIES.iter().map(section).fold(VIEWS.to_owned(), |page, section| page + &section)
}

/// The text of `docs/show.md`.
pub fn listings_and_functions() -> String {
    let listings: String = listings::ALL.iter().map(|listing| listing.documentation()).collect();
    let functions: String = FUNCTIONS.iter().map(|it| format!("| `{}` | {} |\n", it.usage, it.doc)).collect();
    format!(
        "{LISTINGS}\n## Listings\n{listings}\n## Functions\n\nEach gives NULL for an object that does not exist or that the \
         user does not see. `pretty` is a BOOLEAN, and there is only one\nlayout.\n\n| Function | Result |\n|---|---|\n{functions}"
    )
}

/// For tests: panics unless `docs/{file}` holds `page`. With `UPDATE_DOCS` set, it writes the file instead.
pub fn assert_current(file: &str, page: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(file);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, page).expect("docs/ is writable");
    }
    let current = std::fs::read_to_string(&path).is_ok_and(|text| text == page);
    assert!(current, "docs/{file} is out of date: run this test with UPDATE_DOCS=1");
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_is_up_to_date() {
        super::assert_current("system-views.md", &super::system_views());
        super::assert_current("show.md", &super::listings_and_functions());
    }
}
