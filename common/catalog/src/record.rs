//! A catalog is a set of records, and changes only by the putting and deleting of them. So the edits that a command
//! reports are all that a stored copy needs to follow it.

use std::sync::Arc;

use bytes::Bytes;
use imbl::{OrdMap, OrdSet};

use crate::catalog::Header;
use crate::{
    BucketMap, Catalog, CommitId, Database, Function, Grant, IdKind, Lease, Node, ObjectId, Part, Relation,
    ResourceKey, Schema, SchemaId, Segment, SegmentId, TableId, Team, User,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Record {
    Header(Header),
    NextId(IdKind, u64),
    User(Arc<User>),
    Team(Arc<Team>),
    Grant(Grant),
    Database(Arc<Database>),
    Schema(Arc<Schema>),
    Relation(Relation),
    Function(Arc<Function>),
    Comment(ObjectId, Part, Arc<str>),
    TemporarySchema(SchemaId, u64),
    Segment { table: TableId, position: u64, segment: Arc<Segment> },
    DataVersion(TableId, u64),
    RemovedFile(u64, SegmentId),
    Procedure(Arc<crate::Procedure>),
    Node(Node),
    BucketMap(Arc<BucketMap>),
    Lease(Lease),
    Outcome(CommitId, Option<u64>),
    Resource(ResourceKey, Bytes),
}

impl Record {
    /// What the record is stored under. Part of the stored format.
    pub fn key(&self) -> String {
        match self {
            Self::Header(_) => "header".to_owned(),
            Self::NextId(kind, _) => format!("next/{}", slipher_proto::catalog::IdKind::from(*kind) as i32),
            Self::User(user) => format!("user/{}", user.id),
            Self::Team(team) => format!("team/{}", team.id),
            Self::Grant(grant) => format!("grant/{}", grant.key()),
            Self::Database(database) => format!("database/{}", database.id),
            Self::Schema(schema) => format!("schema/{}", schema.id),
            Self::Relation(relation) => format!("relation/{}", relation.id()),
            Self::Segment { table, segment, .. } => format!("segment/{table}/{}", segment.id),
            Self::Function(function) => format!("function/{}", function.id),
            Self::Comment(object, Part::Whole, _) => format!("comment/{object}"),
            Self::Comment(object, Part::Column(column), _) => format!("comment/{object}/column/{column}"),
            Self::Comment(object, Part::Constraint(name), _) => format!("comment/{object}/constraint/{name}"),
            Self::TemporarySchema(schema, _) => format!("temporary/{schema}"),
            Self::DataVersion(table, _) => format!("data/{table}"),
            Self::RemovedFile(version, segment) => format!("removed/{version}/{segment}"),
            Self::Procedure(procedure) => format!("procedure/{}", procedure.id),
            Self::Node(node) => format!("node/{}", node.id),
            Self::BucketMap(_) => "buckets".to_owned(),
            Self::Lease(lease) => format!("lease/{}", lease.number),
            Self::Outcome(commit, _) => format!("outcome/{}/{}", commit.lease, commit.sequence),
            Self::Resource(key, _) => format!("resource/{}/{}/{}", key.kind, key.parent.0, key.name),
        }
    }
}

/// The putting or deleting of one record.
#[derive(Clone, Debug)]
pub struct Edit {
    pub(crate) record: Record,
    pub(crate) present: bool,
}

impl Edit {
    pub fn key(&self) -> String {
        self.record.key()
    }

    /// The encoded record, or `None` to delete the key.
    pub fn value(&self) -> Option<Vec<u8>> {
        self.present.then(|| self.record.encode())
    }
}

impl Catalog {
    /// The edits that make this catalog from nothing.
    pub fn edits(&self) -> impl Iterator<Item = Edit> {
        self.records().map(|record| Edit { record, present: true })
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Record> {
        [Record::Header(self.header), Record::BucketMap(self.bucket_map.clone())]
            .into_iter()
            .chain(self.next_ids.iter().map(|(kind, next)| Record::NextId(*kind, *next)))
            .chain(self.users.all().cloned().map(Record::User))
            .chain(self.access.teams.all().cloned().map(Record::Team))
            .chain(self.grants().copied().map(Record::Grant))
            .chain(self.databases.all().cloned().map(Record::Database))
            .chain(self.schemas.all().cloned().map(Record::Schema))
            .chain(self.relations.all().cloned().map(Record::Relation))
            .chain(self.functions.values().cloned().map(Record::Function))
            .chain(
                self.comments.iter().map(|((object, part), text)| Record::Comment(*object, part.clone(), text.clone())),
            )
            .chain(self.temporary_schemas.iter().map(|(schema, lease)| Record::TemporarySchema(*schema, *lease)))
            .chain(self.rows.iter().flat_map(|(&table, rows)| {
                let segments = rows.segments.iter();
                segments.map(move |(&(position, _), segment)| Record::Segment {
                    table,
                    position,
                    segment: segment.clone(),
                })
            }))
            .chain(self.data_versions.iter().map(|(table, version)| Record::DataVersion(*table, *version)))
            .chain(self.removed_files.iter().map(|(version, segment)| Record::RemovedFile(*version, *segment)))
            .chain(self.procedures().cloned().map(Record::Procedure))
            .chain(self.nodes.values().cloned().map(Record::Node))
            .chain(self.leases.values().copied().map(Record::Lease))
            .chain(self.outcomes.iter().map(|(commit, version)| Record::Outcome(*commit, *version)))
            .chain(self.resources.iter().flat_map(|(kind, all)| {
                all.iter().map(|((parent, name), value)| {
                    Record::Resource(
                        ResourceKey { kind: kind.clone(), parent: *parent, name: name.clone() },
                        value.clone(),
                    )
                })
            }))
    }

    /// Puts a record or deletes it. A named object or a segment must be deleted before it is put again.
    pub(crate) fn set(&mut self, record: Record, present: bool) {
        match record {
            Record::Header(header) => self.header = header,
            Record::NextId(kind, next) => set_entry(&mut self.next_ids, kind, next, present),
            Record::User(user) => self.users.set((), &user.name, user.id, present.then(|| user.clone())),
            Record::Team(team) => self.access.teams.set(team.kind, &team.name, team.id, present.then(|| team.clone())),
            Record::Grant(grant) => self.access.set_grant(grant, present),
            Record::Database(database) => {
                self.databases.set((), &database.name, database.id, present.then(|| database.clone()));
            }
            Record::Schema(schema) => {
                self.schemas.set(schema.database, &schema.name, schema.id, present.then(|| schema.clone()));
            }
            Record::Relation(relation) => {
                for dependency in relation.dependencies() {
                    set_member(&mut self.dependents, (dependency, relation.id()), present);
                }
                self.relations.set(
                    relation.schema(),
                    relation.name(),
                    relation.id(),
                    present.then(|| relation.clone()),
                );
            }
            Record::Segment { table, position, segment } => self.set_segment(table, position, segment, present),
            Record::Function(function) => set_entry(&mut self.functions, function.id, function, present),
            Record::Comment(object, part, text) => set_entry(&mut self.comments, (object, part), text, present),
            Record::TemporarySchema(schema, lease) => set_entry(&mut self.temporary_schemas, schema, lease, present),
            Record::DataVersion(table, version) => set_entry(&mut self.data_versions, table, version, present),
            Record::RemovedFile(version, segment) => set_member(&mut self.removed_files, (version, segment), present),
            Record::Procedure(procedure) => set_entry(&mut self.procedures, procedure.id, procedure, present),
            Record::Node(node) => set_entry(&mut self.nodes, node.id, node, present),
            Record::BucketMap(map) => self.bucket_map = map,
            Record::Lease(lease) => set_entry(&mut self.leases, lease.number, lease, present),
            Record::Outcome(commit, version) => set_entry(&mut self.outcomes, commit, version, present),
            Record::Resource(ResourceKey { kind, parent, name }, value) => {
                let mut all = self.resources.remove(&kind).unwrap_or_default();
                set_entry(&mut all, (parent, name), value, present);
                self.resources.extend((!all.is_empty()).then_some((kind, all)));
            }
        }
    }

    fn set_segment(&mut self, table: TableId, position: u64, segment: Arc<Segment>, present: bool) {
        let rows = self.rows.entry(table).or_default();
        let count = u64::from(segment.live_rows());
        rows.count = if present { rows.count + count } else { rows.count - count };
        set_entry(&mut rows.positions, segment.id, position, present);
        set_entry(&mut rows.segments, (position, segment.id), segment, present);
        if rows.segments.is_empty() {
            self.rows.remove(&table);
        }
    }
}

fn set_entry<K: Ord + Clone, V: Clone>(map: &mut OrdMap<K, V>, key: K, value: V, present: bool) {
    if present {
        map.insert(key, value);
    } else {
        map.remove(&key);
    }
}

fn set_member<T: Ord + Clone>(set: &mut OrdSet<T>, member: T, present: bool) {
    if present {
        set.insert(member);
    } else {
        set.remove(&member);
    }
}
