//! Who may have the server connect to a host that they name.

use slipher_catalog::{Catalog, UserId};
use slipher_error::{Result, err};
use wildmatch::WildMatch;

use crate::Parameter;

pub static ALLOWED_HOSTS: Parameter<Vec<WildMatch>> = Parameter {
    name: "allowed_hosts",
    default: "",
    doc: "The hosts that users other than superusers may name as sources: `host` or `host:port`, with `*`, between commas.",
    parse: |text| {
        Ok(text
            .split(',')
            .map(str::trim)
            .filter(|host| !host.is_empty())
            .map(WildMatch::new_case_insensitive)
            .collect())
    },
};

/// `address` is `host` or `host:port`. Superusers may name any.
pub fn require_host(catalog: &Catalog, user: UserId, address: &str) -> Result<()> {
    let without_port = address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let names = [address, without_port.map_or(address, |(host, _)| host)];
    // Otherwise a `*` could match what a URL takes for another host.
    let is_plain = address.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
    let is_listed = ALLOWED_HOSTS.get(catalog)?.iter().any(|allowed| names.iter().any(|name| allowed.matches(name)));
    if is_plain && is_listed || catalog.user(user).is_some_and(|user| user.superuser) {
        return Ok(());
    }
    Err(err!(INSUFFICIENT_PRIVILEGE, "permission denied to connect to \"{address}\"")
        .with_hint("A superuser can allow it with ALTER CLUSTER SET allowed_hosts."))
}
