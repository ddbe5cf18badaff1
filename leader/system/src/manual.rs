//! The pages of the manual that are generated from the code.

use std::path::Path;

use crate::definition::Family;
use crate::views;

/// The text of `docs/system-views.md`.
pub fn system_views() -> String {
    let section = |family: &&Family| {
        let views: String = family.views.iter().map(|view| view.documentation()).collect();
        format!("\n## {}\n{views}", family.title)
    };
    let sections: String = views::FAMILIES.iter().map(section).collect();
    format!("# System views\n\nThey are in `pg_catalog`, so they need no schema. Times are in UTC.\n{sections}")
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
    }
}
