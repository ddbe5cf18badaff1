use std::fmt::Write;

use slipher_error::SqlState;

use super::*;

fn after(name: &str, value: &str) -> Result<String> {
    let mut settings = Settings::default();
    settings.set(name, value)?;
    Ok(settings.show(name)?.1)
}

#[test]
fn values_are_shown_in_their_usual_form() {
    for (name, value, shown) in [
        ("timezone", "europe/paris", "Europe/Paris"),
        ("timezone", "est", "EST"),
        ("timezone", "2", "UTC-02:00"),
        ("statement_timeout", "2min", "120000"),
        ("statement_timeout", "15 ms", "15"),
        ("search_path", "\"$user\",Sales", "$user, sales"),
        ("datestyle", "iso", "ISO, MDY"),
        ("readonly", "1", "on"),
        ("app.tenant", "7", "7"),
    ] {
        assert_eq!(after(name, value).unwrap(), shown, "{name}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    for (name, value, state) in [
        ("no_such_setting", "1", SqlState::UNDEFINED_OBJECT),
        ("a.b.c", "1", SqlState::UNDEFINED_OBJECT),
        ("seed", "none", SqlState::INVALID_PARAMETER_VALUE),
        ("wlm_query_slot_count", "51", SqlState::INVALID_PARAMETER_VALUE),
        ("datestyle", "German", SqlState::FEATURE_NOT_SUPPORTED),
        ("client_encoding", "LATIN1", SqlState::FEATURE_NOT_SUPPORTED),
        ("statement_timeout", "-1", SqlState::INVALID_PARAMETER_VALUE),
        ("statement_timeout", "9999999d", SqlState::INVALID_PARAMETER_VALUE),
        ("timezone", "Atlantis", SqlState::INVALID_PARAMETER_VALUE),
        ("server_version", "9", SqlState::CANT_CHANGE_RUNTIME_PARAM),
    ] {
        assert_eq!(after(name, value).unwrap_err().state(), state, "{name} = {value}");
    }
}

#[test]
fn every_setting_can_be_reset() {
    let initial = Settings::default();
    for setting in SETTINGS.iter().filter(|setting| setting.set.is_some()) {
        let mut settings = initial.clone();
        settings.reset(setting.name, &initial).unwrap();
        assert_eq!(settings, initial, "{}", setting.name);
    }
}

#[test]
fn the_startup_packet_may_hold_options_and_driver_keys() {
    let packet = [("driver_version", "2"), ("options", r"-c query_group=a\ b --statement-timeout=5 -creadonly=on")];
    let settings = Settings::at_startup(&packet.map(|(name, value)| (name.into(), value.into()))).unwrap();
    assert_eq!(settings.query_group, "a b");
    assert_eq!(settings.statement_timeout, Some(Duration::from_millis(5)));
    assert!(settings.read_only);
}

#[test]
fn the_manual_is_up_to_date() {
    let mut page = String::from(
        "# Settings\n\n\
         `SET name TO value` changes a setting for the session, and `SET LOCAL` for the transaction. Both roll back with\n\
         their transaction. `RESET name` and `RESET ALL` return to the values that the connection opened with. `SHOW name`\n\
         and `SHOW ALL` show them. An unknown name, or a value that Slipher cannot honour, is an error.\n\n\
         A name with one dot, as in `SET app.tenant TO '7'`, is a context variable, which `current_setting('app.tenant')`\n\
         reads. A session may have 1,000.\n\n\
         | Name | Default | Meaning |\n|---|---|---|\n",
    );
    for setting in SETTINGS {
        let fixed = if setting.set.is_some() { "" } else { " Cannot be changed." };
        let default = (setting.get)(&Settings::default());
        writeln!(page, "| `{}` | `'{default}'` | {}{fixed} |", setting.name, setting.doc).unwrap();
    }
    slipher_system::manual::assert_current("settings.md", &page);
}
