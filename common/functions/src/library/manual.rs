//! Generates `docs/functions.md`. Run the test with `UPDATE_DOCS=1` to rewrite it.

use std::collections::HashSet;
use std::{env, fs};

use super::*;

const INTRODUCTION: &str = "# Functions

<!-- Generated from common/functions/src/library. To update: UPDATE_DOCS=1 cargo test -p slipher-functions -->

A function gives NULL if an argument is NULL, unless it says otherwise. Positions in strings count characters, from 1.
Numbers, dates and times convert to strings where a string is wanted. Arguments in square brackets are optional.

A `part` is a bare word or a string: `microsecond`, `millisecond`, `second`, `minute`, `hour`, `day`, `week`, `month`,
`quarter`, `year`, `decade`, `century` or `millennium`, in the singular, the plural or Redshift's short form. The
functions that read a field also take `dow`, `doy` and `epoch`, and of a TIMESTAMPTZ `timezone`, `timezone_hour` and
`timezone_minute`.
";

const APPENDIX: &str = "
## Aggregate and window functions

| Function | Result |
|---|---|
| `count` | BIGINT. |
| `sum`, `avg` | BIGINT for integers, DECIMAL(38, s) for decimals, DOUBLE PRECISION for floats. `avg` cuts, and does not round. |
| `min`, `max`, `any_value` | The argument's type. |
| `bool_and`, `bool_or` | BOOLEAN. They take integers too. |
| `bit_and`, `bit_or` | The argument's type, which is an integer type. |
| `listagg([DISTINCT] x [, separator]) [WITHIN GROUP (ORDER BY …)]` | VARCHAR, without NULLs and empty strings. More than 65,535 bytes is an error. |
| `median(x)`, `percentile_cont(p) WITHIN GROUP (ORDER BY x)` | Interpolated: DECIMAL for exact numbers, cut at the greater of the scales of `x` and `p`; DOUBLE PRECISION for floats; else the type of the date, time or interval. |
| `percentile_disc(p) WITHIN GROUP (ORDER BY x)` | One of the values. As an aggregate it needs `APPROXIMATE` before it, and is still exact. |
| `stddev`, `stddev_samp`, `stddev_pop`, `variance`, `var_samp`, `var_pop` | DOUBLE PRECISION. |
| `hll_create_sketch(value)`, `hll_combine(sketch)` | HLLSKETCH: of the values, or the union of the sketches. |
| `hll(value)` | BIGINT: about how many distinct values there are, within 2%. `approximate count(distinct value)` is exact. |
| `row_number`, `ntile` | BIGINT. |
| `rank`, `dense_rank` | INTEGER. |
| `percent_rank`, `cume_dist` | DOUBLE PRECISION. |
| `ratio_to_report` | DOUBLE PRECISION. NULL if the partition's sum is zero. |
| `lag`, `lead`, `first_value`, `last_value`, `nth_value` | The argument's type. An offset may be any expression. |

## Patterns and templates

Regular expressions match in time linear in the text. Look-around and back references need the flag `p`, and a search
with them fails after a million steps of backtracking. Of several
alternatives that match at one place the longest wins, as in POSIX. With the flag `p` or a lazy quantifier the first does.

| Template for | Patterns |
|---|---|
| Writing and reading dates | `YYYY` `YYY` `YY` `Y` `Q` `MONTH` `MON` `MM` `DAY` `DY` `DDD` `DD` `D` `J` `HH24` `HH12` `HH` `MI` `SS` `SSSS` `MS` `US` `AM` `PM` `AD` `BC` `TZ` `OF`, the prefix `FM` and the suffix `TH` |
| Writing dates only | `Y,YYY` `IYYY` `IYY` `IY` `I` `CC` `RM` `IW` `WW` `W` `IDDD` `ID` |
| Numbers | `9` `0` `.` `D` `,` `G` `S` `MI` `PL` `SG` `PR` `L` `FM` |

The format of `text_to_int_alt` and `text_to_numeric_alt` is a constant phrase of these symbols.

| Symbol | Meaning |
|---|---|
| `9`, `Z` | A digit. `9(n)` is `n` of them, `9(I)` the type's whole digits and `9(F)` its scale. More whole digits than the phrase has is an error. |
| `.`, `D` | The decimal point. |
| `V` | A point that the string leaves out: `1234` by `99V99` is 12.34. |
| `S` | A last digit that carries the sign: `{` and `A` to `I` are 0 to 9, and `}` and `J` to `R` the same, negative. |
| `$` or `L`, `C`, `N` | The string may have `$`, `USD` or `US Dollars`, in that order, before or after the number. |
";

const TITLES: [&str; FAMILIES.len()] = [
    "Conditional",
    "Math",
    "Strings",
    "Regular expressions",
    "Dates and times",
    "Formatting",
    "Hashes",
    "Collation",
    "VARBYTE",
    "JSON",
    "SUPER arrays and objects",
    "SUPER type information",
    "HyperLogLog",
    "System information",
    "PostgreSQL's catalogs",
    "Deprecated",
];

fn manual() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (title, family) in TITLES.iter().zip(FAMILIES) {
        page += &format!("\n## {title}\n\n| Function | Result |\n|---|---|\n");
        for function in family.functions {
            let aliases: Vec<_> = function.aliases.iter().map(|alias| format!("`{alias}`")).collect();
            let also = if aliases.is_empty() { String::new() } else { format!(" Also {}.", aliases.join(", ")) };
            page += &format!("| `{}` | {}{also} |\n", function.usage, function.doc.replace('|', "\\|"));
        }
    }
    page + APPENDIX
}

#[test]
fn the_manual_lists_every_function() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, manual()).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == manual(),
        "docs/functions.md is stale: run this test with UPDATE_DOCS=1"
    );
}

#[test]
fn names_are_unique_and_usages_match_parameters() {
    let mut names: HashSet<&str> = UNBUILT.iter().copied().collect();
    let mut kernels = HashSet::new();
    assert!(FAMILIES.iter().flat_map(|family| family.kernels).all(|(name, _)| kernels.insert(*name)));
    for function in functions() {
        assert!(
            names.insert(function.name()) && function.aliases.iter().all(|alias| names.insert(alias)),
            "{}",
            function.usage
        );
        if let Binding::Direct(params, ..) = function.binding {
            assert!(function.takes(params.len()) && !function.takes(params.len() + 1), "{}", function.usage);
            assert!(kernels.insert(function.name()), "{}", function.usage);
        }
    }
}
