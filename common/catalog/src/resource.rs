//! Resources: the definitions and positions that services keep in the catalog, such as a copy job or how far it has got.
//!
//! The catalog knows a resource by its kind, its parent and its name, and holds its value as JSON. Every change names the
//! value that it replaces, and conflicts (40001) if that is no longer there. So rows that commit together with a
//! position are written exactly once.

use std::ops::Deref;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use slipher_error::{Result, err};

use crate::{Catalog, Change, DatabaseId, ObjectId, SchemaId, TableId, UserId};

/// The kind and the serde form are stored formats: a field that is added later needs `#[serde(default)]`.
pub trait Resource: Serialize + DeserializeOwned {
    /// In lower-case words, as messages show it: `copy job`.
    const KIND: &'static str;
}

/// What a resource is dropped with: the cluster, or a user, database, schema or relation (`id.into()`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Parent(pub ObjectId);

impl Parent {
    pub const CLUSTER: Self = Self(ObjectId(0));
}

macro_rules! parents {
    ($($id:ty),*) => {$(
        impl From<$id> for Parent {
            fn from(id: $id) -> Self {
                Self(ObjectId(id.0))
            }
        }
    )*};
}
parents!(UserId, DatabaseId, SchemaId, TableId);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceKey {
    pub kind: String,
    pub parent: Parent,
    pub name: String,
}

/// A resource, as one version of the catalog has it.
#[derive(Clone, Debug)]
pub struct Held<R> {
    pub parent: Parent,
    pub name: String,
    pub value: R,
    stored: Bytes,
}

impl<R> Deref for Held<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.value
    }
}

impl<R: Resource> Held<R> {
    fn decode(parent: Parent, name: &str, stored: &Bytes) -> Result<Self> {
        // serde's message may quote the value, which may be a secret.
        let unreadable = |_| err!(DATA_CORRUPTED, "the catalog's record of {} \"{name}\" cannot be read", R::KIND);
        let value = serde_json::from_slice(stored).map_err(unreadable)?;
        Ok(Self { parent, name: name.to_owned(), value, stored: stored.clone() })
    }

    pub fn replace(&self, value: &R) -> Change {
        change(self.parent, &self.name, Some(self.stored.clone()), Some(value))
    }

    pub fn remove(&self) -> Change {
        change::<R>(self.parent, &self.name, Some(self.stored.clone()), None)
    }
}

fn change<R: Resource>(parent: Parent, name: &str, from: Option<Bytes>, to: Option<&R>) -> Change {
    let to = to.map(|value| serde_json::to_vec(value).expect("a resource's maps have strings for keys").into());
    Change::SetResource { key: ResourceKey { kind: R::KIND.to_owned(), parent, name: name.to_owned() }, from, to }
}

impl Catalog {
    pub fn resource<R: Resource>(&self, parent: impl Into<Parent>, name: &str) -> Result<Option<Held<R>>> {
        let parent = parent.into();
        self.stored_resource(R::KIND, parent, name).map(|stored| Held::decode(parent, name, stored)).transpose()
    }

    /// Like [`resource`](Self::resource), with 42704 if there is none.
    pub fn existing_resource<R: Resource>(&self, parent: impl Into<Parent>, name: &str) -> Result<Held<R>> {
        self.resource(parent, name)?.ok_or_else(|| err!(UNDEFINED_OBJECT, "{} \"{name}\" does not exist", R::KIND))
    }

    /// Those of one parent whose names start with `prefix`, in order of name. Each is decoded as it is reached.
    pub fn resources<R: Resource>(
        &self,
        parent: impl Into<Parent>,
        prefix: &str,
    ) -> impl Iterator<Item = Result<Held<R>>> {
        let (parent, of_kind) = (parent.into(), self.resources.get(R::KIND));
        let from_prefix = of_kind.into_iter().flat_map(move |all| all.range((parent, prefix.to_owned())..));
        from_prefix
            .take_while(move |((of, name), _)| *of == parent && name.starts_with(prefix))
            .map(|((parent, name), stored)| Held::decode(*parent, name, stored))
    }

    /// Those of every parent.
    pub fn all_resources<R: Resource>(&self) -> impl Iterator<Item = Result<Held<R>>> {
        let all = self.resources.get(R::KIND).into_iter().flatten();
        all.map(|((parent, name), stored)| Held::decode(*parent, name, stored))
    }

    /// The change that makes a resource, or 42710 if this version has it already.
    pub fn create_resource<R: Resource>(&self, parent: impl Into<Parent>, name: &str, value: &R) -> Result<Change> {
        let parent = parent.into();
        match self.stored_resource(R::KIND, parent, name) {
            Some(_) => Err(err!(DUPLICATE_OBJECT, "{} \"{name}\" already exists", R::KIND)),
            None => Ok(change(parent, name, None, Some(value))),
        }
    }

    /// The change that makes a resource, or replaces what this version has of it.
    pub fn put_resource<R: Resource>(&self, parent: impl Into<Parent>, name: &str, value: &R) -> Change {
        let parent = parent.into();
        change(parent, name, self.stored_resource(R::KIND, parent, name).cloned(), Some(value))
    }

    pub(crate) fn stored_resource(&self, kind: &str, parent: Parent, name: &str) -> Option<&Bytes> {
        self.resources.get(kind)?.get(&(parent, name.to_owned()))
    }

    pub(crate) fn has_parent(&self, parent: Parent) -> bool {
        let Parent(ObjectId(id)) = parent;
        parent == Parent::CLUSTER
            || self.relation(TableId(id)).is_some()
            || self.schema(SchemaId(id)).is_some()
            || self.database(DatabaseId(id)).is_some()
            || self.user(UserId(id)).is_some()
    }
}
