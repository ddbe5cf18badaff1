//! Who may do what. A data catalog has no grants of its own: rights come from the external schemas that show it.

use slipher_catalog::{Catalog, ExternalSchema, ExternalSource, Object, Parent, Privilege, SchemaId, UserId};
use slipher_error::{Result, bail};
use slipher_lake::access_options;
use slipher_metastore::crawler::Crawler;

/// Whether the user could make an external schema for any database of the built-in catalog, and so has every right there.
pub fn has_whole_catalog(catalog: &Catalog, user: UserId) -> bool {
    catalog.allows(user, Privilege::AssumeRole, Object::iam_role("default"))
        && catalog.databases().any(|database| catalog.allows(user, Privilege::Create, Object::Database(database.id)))
}

/// A schema, real or not, through which the user has `privilege` on a database of the built-in catalog.
pub fn built_in_schema(
    catalog: &Catalog,
    user: UserId,
    privilege: Privilege,
    database: &str,
) -> Result<ExternalSchema> {
    if has_whole_catalog(catalog, user) {
        let (source, database) = (ExternalSource::BuiltIn, database.to_owned());
        return Ok(ExternalSchema { source, database, iam_role: None, region: None, reaches_local_files: true });
    }
    for held in catalog.all_resources::<ExternalSchema>() {
        let held = held?;
        let allows = |privilege| catalog.allows(user, privilege, Object::Schema(SchemaId(held.parent.0.0)));
        let shows_it = held.source == ExternalSource::BuiltIn && held.database == database;
        if shows_it && allows(Privilege::Usage) && allows(privilege) {
            return Ok(held.value);
        }
    }
    bail!(INSUFFICIENT_PRIVILEGE, "permission denied for external database \"{database}\"")
}

/// The location as readers spell it, if the user may name it in the schema.
pub fn location(catalog: &Catalog, user: UserId, schema: &ExternalSchema, written: &str) -> Result<String> {
    let url = slipher_spectrum::reachable(schema, written)?;
    slipher_aws::access::require_roles(catalog, user, &url, &access_options(schema).authorization)?;
    Ok(url)
}

/// What a crawler may use.
pub struct Reach {
    /// Where its tables go.
    pub schema: ExternalSchema,
    /// The same, with the crawler's own role.
    pub reader: ExternalSchema,
    /// One for each target.
    pub locations: Vec<String>,
}

/// Checked for the owner when a crawler is defined, and again by each run.
pub fn reach(catalog: &Catalog, parent: Parent, crawler: &Crawler) -> Result<Reach> {
    let owner = UserId(crawler.owner);
    let schema = if parent == Parent::CLUSTER {
        built_in_schema(catalog, owner, Privilege::Create, &crawler.database)?
    } else {
        let id = SchemaId(parent.0.0);
        catalog.require(owner, Privilege::Usage, Object::Schema(id))?;
        catalog.require(owner, Privilege::Create, Object::Schema(id))?;
        catalog.existing_external_schema(id)?
    };
    let iam_role = match &crawler.iam_role {
        None => schema.iam_role.clone(),
        // Glue takes a role's bare name, which means nothing here.
        Some(role) if role.eq_ignore_ascii_case("default") || parent == Parent::CLUSTER && !role.contains(':') => None,
        role => role.clone(),
    };
    let reader = ExternalSchema { iam_role, ..schema.clone() };
    let allowed =
        |url: &str| location(catalog, owner, &schema, url).and_then(|_| location(catalog, owner, &reader, url));
    let locations = crawler.targets.iter().map(|target| allowed(&target.location)).collect::<Result<_>>()?;
    Ok(Reach { schema, reader, locations })
}
