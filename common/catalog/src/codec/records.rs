use pb::record::{self, Kind};
use slipher_error::Result;
use slipher_proto::catalog as pb;

use super::alterations::{load_part, store_comment};
use super::{Stored, load_all, load_field, malformed, required, store_all, variant};
use crate::catalog::Header;
use crate::record::Record;
use crate::{
    BucketMap, BucketRange, ClusterId, CommitId, Floors, IdKind, Lease, Node, NodeId, ObjectId, Relation, Role,
    SchemaId, TableId,
};

impl From<IdKind> for pb::IdKind {
    fn from(kind: IdKind) -> Self {
        match kind {
            IdKind::Object => Self::Object,
            IdKind::Node => Self::Node,
            IdKind::Session => Self::Session,
            IdKind::Query => Self::Query,
        }
    }
}

impl Stored for IdKind {
    type Message = i32;

    fn store(&self) -> i32 {
        pb::IdKind::from(*self).into()
    }

    fn load(kind: i32) -> Result<Self> {
        Ok(match variant(kind)? {
            pb::IdKind::Object => Self::Object,
            pb::IdKind::Node => Self::Node,
            pb::IdKind::Session => Self::Session,
            pb::IdKind::Query => Self::Query,
        })
    }
}

impl Stored for Node {
    type Message = pb::Node;

    fn store(&self) -> pb::Node {
        let (role, scaling_group) = match self.role {
            Role::Leader => (pb::node::Role::Leader, 0),
            Role::Compute => (pb::node::Role::Compute, 0),
            Role::Scaling(group) => (pb::node::Role::Scaling, group),
            Role::Retired => (pb::node::Role::Retired, 0),
        };
        let (address, zone) = (self.address.clone(), self.zone.clone());
        pb::Node { id: self.id.0, role: role.into(), address, pid: self.pid, zone, scaling_group }
    }

    fn load(node: pb::Node) -> Result<Self> {
        let role = match node.role() {
            pb::node::Role::Leader => Role::Leader,
            pb::node::Role::Compute => Role::Compute,
            pb::node::Role::Scaling => Role::Scaling(node.scaling_group),
            pb::node::Role::Retired => Role::Retired,
            pb::node::Role::Unspecified => return Err(malformed("a node's role is unknown")),
        };
        Ok(Self { id: NodeId(node.id), role, address: node.address, pid: node.pid, zone: node.zone })
    }
}

impl Stored for (BucketRange, NodeId) {
    type Message = pb::bucket_map::Owner;

    fn store(&self) -> Self::Message {
        pb::bucket_map::Owner { buckets: Some(self.0.store()), node: self.1.0 }
    }

    fn load(owner: Self::Message) -> Result<Self> {
        Ok((load_field(owner.buckets)?, NodeId(owner.node)))
    }
}

impl Stored for BucketMap {
    type Message = pb::BucketMap;

    fn store(&self) -> pb::BucketMap {
        pb::BucketMap { owners: store_all(&self.owners) }
    }

    fn load(map: pb::BucketMap) -> Result<Self> {
        Ok(Self { owners: load_all(map.owners)? })
    }
}

impl Stored for Floors {
    type Message = pb::Floors;

    fn store(&self) -> pb::Floors {
        pb::Floors { version: self.version, write: self.write, commit: self.commit }
    }

    fn load(pb::Floors { version, write, commit }: pb::Floors) -> Result<Self> {
        Ok(Self { version, write, commit })
    }
}

impl Stored for Lease {
    type Message = pb::Lease;

    fn store(&self) -> pb::Lease {
        let Self { number, holder, token, renewals, floors } = *self;
        pb::Lease { number, holder: holder.0, token, renewals, floors: Some(floors.store()) }
    }

    fn load(pb::Lease { number, holder, token, renewals, floors }: pb::Lease) -> Result<Self> {
        Ok(Self { number, holder: NodeId(holder), token, renewals, floors: load_field(floors)? })
    }
}

impl Stored for CommitId {
    type Message = pb::CommitId;

    fn store(&self) -> pb::CommitId {
        pb::CommitId { lease: self.lease, sequence: self.sequence }
    }

    fn load(pb::CommitId { lease, sequence }: pb::CommitId) -> Result<Self> {
        Ok(Self { lease, sequence })
    }
}

impl Stored for Header {
    type Message = record::Header;

    fn store(&self) -> record::Header {
        let Self { version, cluster, leases_granted, segments_added } = *self;
        record::Header { version, cluster: cluster.map(|id| id.0.store()), leases_granted, segments_added }
    }

    fn load(record::Header { version, cluster, leases_granted, segments_added }: record::Header) -> Result<Self> {
        let cluster = cluster.map(u128::load).transpose()?.map(ClusterId);
        Ok(Self { version, cluster, leases_granted, segments_added })
    }
}

impl Stored for Record {
    type Message = pb::Record;

    fn store(&self) -> pb::Record {
        let kind = match self {
            Self::Header(header) => Kind::Header(header.store()),
            Self::NextId(kind, next) => Kind::NextId(record::NextId { kind: kind.store(), next: *next }),
            Self::User(user) => Kind::User(user.store()),
            Self::Team(team) => Kind::Team(team.store()),
            Self::Grant(grant) => Kind::Grant(grant.store()),
            Self::Database(database) => Kind::Database(database.store()),
            Self::Schema(schema) => Kind::Schema(schema.store()),
            Self::Relation(Relation::Table(table)) => Kind::Table(table.store()),
            Self::Relation(Relation::View(view)) => Kind::View(view.store()),
            Self::Segment { table, position, segment } => Kind::Segment(record::TableSegment {
                table: table.0,
                position: *position,
                segment: Some(segment.store()),
            }),
            Self::DataVersion(table, version) => {
                Kind::DataVersion(record::DataVersion { table: table.0, version: *version })
            }
            Self::RemovedFile(version, segment) => {
                Kind::RemovedFile(record::RemovedFile { version: *version, segment: Some(segment.store()) })
            }
            Self::Function(function) => Kind::Function(function.store()),
            Self::Comment(object, part, text) => Kind::Comment(store_comment(*object, part, Some(text))),
            Self::TemporarySchema(schema, lease) => {
                Kind::TemporarySchema(pb::TemporarySchema { schema: schema.0, lease: *lease })
            }
            Self::Procedure(procedure) => Kind::Procedure(procedure.store()),
            Self::Node(node) => Kind::Node(node.store()),
            Self::BucketMap(map) => Kind::BucketMap(map.store()),
            Self::Lease(lease) => Kind::Lease(lease.store()),
            Self::Outcome(commit, version) => {
                Kind::Outcome(record::Outcome { commit: Some(commit.store()), version: *version })
            }
            Self::Resource(key, value) => {
                Kind::Resource(record::Resource { key: Some(key.store()), value: value.clone() })
            }
        };
        pb::Record { kind: Some(kind) }
    }

    fn load(record: pb::Record) -> Result<Self> {
        Ok(match required(record.kind)? {
            Kind::Header(header) => Self::Header(Stored::load(header)?),
            Kind::NextId(id) => Self::NextId(IdKind::load(id.kind)?, id.next),
            Kind::User(user) => Self::User(Stored::load(user)?),
            Kind::Team(team) => Self::Team(Stored::load(team)?),
            Kind::Grant(grant) => Self::Grant(Stored::load(grant)?),
            Kind::Database(database) => Self::Database(Stored::load(database)?),
            Kind::Schema(schema) => Self::Schema(Stored::load(schema)?),
            Kind::Table(table) => Self::Relation(Relation::Table(Stored::load(table)?)),
            Kind::View(view) => Self::Relation(Relation::View(Stored::load(view)?)),
            Kind::Segment(record::TableSegment { table, position, segment }) => {
                Self::Segment { table: TableId(table), position, segment: load_field(segment)? }
            }
            Kind::DataVersion(data) => Self::DataVersion(TableId(data.table), data.version),
            Kind::RemovedFile(file) => Self::RemovedFile(file.version, load_field(file.segment)?),
            Kind::Function(function) => Self::Function(Stored::load(function)?),
            Kind::Comment(pb::Comment { object, part, text }) => {
                Self::Comment(ObjectId(object), load_part(part)?, required(text)?.into())
            }
            Kind::TemporarySchema(temporary) => Self::TemporarySchema(SchemaId(temporary.schema), temporary.lease),
            Kind::Procedure(procedure) => Self::Procedure(Stored::load(procedure)?),
            Kind::Node(node) => Self::Node(Stored::load(node)?),
            Kind::BucketMap(map) => Self::BucketMap(Stored::load(map)?),
            Kind::Lease(lease) => Self::Lease(Stored::load(lease)?),
            Kind::Outcome(outcome) => Self::Outcome(load_field(outcome.commit)?, outcome.version),
            Kind::Resource(resource) => Self::Resource(load_field(resource.key)?, resource.value),
        })
    }
}

impl Stored for crate::ResourceKey {
    type Message = pb::ResourceKey;

    fn store(&self) -> pb::ResourceKey {
        pb::ResourceKey { kind: self.kind.clone(), parent: self.parent.0.0, name: self.name.clone() }
    }

    fn load(key: pb::ResourceKey) -> Result<Self> {
        Ok(Self { kind: key.kind, parent: crate::Parent(crate::ObjectId(key.parent)), name: key.name })
    }
}
