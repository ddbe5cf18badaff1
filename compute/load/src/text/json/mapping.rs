//! Which parts of a JSON value go to which columns.

use std::collections::HashMap;

use serde::Deserialize;
use slipher_catalog::Column;
use slipher_error::{Result, bail, err};
use slipher_plan::FieldMapping;
use slipher_types::SqlType;

const MAX_STEPS: usize = 100;

#[derive(Debug)]
pub struct Json {
    pub(super) root: Node,
    pub(super) width: usize,
    /// Set where columns are matched by name. It has their names in lower case.
    pub(super) by_name: Option<HashMap<String, Node>>,
    pub(super) ignores_case: bool,
}

/// A place in a value.
#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    /// The columns that get what is here.
    pub targets: Vec<Target>,
    pub members: HashMap<Vec<u8>, Node>,
    pub elements: HashMap<usize, Node>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub column: usize,
    /// It takes JSON, so a string keeps its quotes.
    pub is_super: bool,
}

enum Step {
    Member(String),
    Element(usize),
}

impl Json {
    pub fn new(mapping: &FieldMapping, columns: &[Column], is_lenient: bool) -> Result<Self> {
        let paths: Vec<Vec<Step>> = match mapping {
            FieldMapping::Auto | FieldMapping::IgnoreCase => {
                columns.iter().map(|column| vec![Step::Member(column.name.clone())]).collect()
            }
            FieldMapping::NoShred if columns.len() == 1 => vec![Vec::new()],
            FieldMapping::NoShred => {
                let error = err!(INVALID_PARAMETER_VALUE, "'noshred' loads one column, not {}", columns.len());
                return Err(error.with_hint("Name a SUPER column after the table: COPY t (c) FROM ..."));
            }
            FieldMapping::Paths(paths) if paths.len() == columns.len() => {
                paths.iter().map(|path| steps(path)).collect::<Result<_>>()?
            }
            FieldMapping::Paths(paths) => {
                bail!(
                    INVALID_PARAMETER_VALUE,
                    "the JSONPaths file has {} paths for {} columns",
                    paths.len(),
                    columns.len()
                )
            }
            FieldMapping::PathsFile(_) => bail!(INTERNAL_ERROR, "a JSONPaths file was not read"),
        };
        let mut root = Node::default();
        for (position, (path, column)) in paths.into_iter().zip(columns).enumerate() {
            let node = path.into_iter().fold(&mut root, |node, step| match step {
                Step::Member(name) => node.members.entry(name.into()).or_default(),
                Step::Element(index) => node.elements.entry(index).or_default(),
            });
            node.targets.push(Target { column: position, is_super: column.ty == SqlType::Super });
        }
        let folded = |(name, node): (&Vec<u8>, &Node)| (String::from_utf8_lossy(name).to_lowercase(), node.clone());
        let by_name = matches!(mapping, FieldMapping::Auto | FieldMapping::IgnoreCase);
        Ok(Self {
            by_name: by_name.then(|| root.members.iter().map(folded).collect()),
            ignores_case: is_lenient || *mapping == FieldMapping::IgnoreCase,
            width: columns.len(),
            root,
        })
    }
}

/// The paths of a JSONPaths file.
pub fn parse_paths_file(text: &[u8]) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct File {
        jsonpaths: Vec<String>,
    }
    let file: File = serde_json::from_slice(text).map_err(|cause| {
        err!(BAD_COPY_FILE_FORMAT, "it is not a valid JSONPaths file: {cause}")
            .with_hint(r#"One looks like {"jsonpaths": ["$.id", "$['address']['city']", "$.tags[0]"]}."#)
    })?;
    Ok(file.jsonpaths)
}

fn steps(path: &str) -> Result<Vec<Step>> {
    let parse = || {
        let (mut steps, mut rest) = (Vec::new(), path.trim().strip_prefix('$')?);
        while !rest.is_empty() && steps.len() < MAX_STEPS {
            let (step, after) = step(rest)?;
            steps.push(step);
            rest = after;
        }
        rest.is_empty().then_some(steps)
    };
    parse().ok_or_else(|| {
        err!(INVALID_PARAMETER_VALUE, "the JSONPath \"{}\" is not valid", path.escape_debug())
            .with_hint("A path names one value, such as $.a.b[0] or $['a']['b'][0]. It has no wildcards or filters.")
    })
}

fn step(path: &str) -> Option<(Step, &str)> {
    if let Some(rest) = path.strip_prefix('.').filter(|rest| !rest.starts_with('[')) {
        let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        return (!name.is_empty() && name != "*").then(|| (Step::Member(name.into()), rest));
    }
    let inside = path.strip_prefix('.').unwrap_or(path).strip_prefix('[')?.trim_start();
    match inside.chars().next()? {
        quote @ ('\'' | '"') => {
            let (name, rest) = inside[1..].split_once(&format!("{quote}]"))?;
            Some((Step::Member(name.replace(&format!("\\{quote}"), &inside[..1])), rest))
        }
        _ => inside.split_once(']').and_then(|(index, rest)| Some((Step::Element(index.trim().parse().ok()?), rest))),
    }
}
