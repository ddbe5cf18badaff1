//! Logging in, and finding a session to cancel.

use std::sync::Arc;

use actix::{Actor, Arbiter, ArbiterHandle};
use futures::FutureExt;
use parking_lot::Mutex;
use slipher_catalog::{DEFAULT_DATABASE, Database, IdKind, User, Verifier};
use slipher_cluster::ClusterHandle;
use slipher_consensus::CatalogHandle;
use slipher_error::{Result, err};
use slipher_exchange::{CpuRuntime, Executor};
use slipher_history::History;
use slipher_load::FileAccess;
use slipher_storage::{StatisticsCache, Store};
use slipher_workload::{Authority, SessionRecord, Stop, WorkloadHandle};
use subtle::ConstantTimeEq;
use tokio_util::task::AbortOnDropHandle;

use crate::Session;
use crate::accounts::{Connections, initial_settings};
use crate::actor::SessionActor;
use crate::signal::Target;

const STATISTICS_BYTES: usize = 64 << 20;

/// What a leader's sessions work with.
pub struct Services {
    pub catalog: CatalogHandle,
    pub cluster: ClusterHandle,
    pub executor: Executor,
    pub store: Store,
    pub files: FileAccess,
    pub history: History,
    pub workload: WorkloadHandle,
    pub cpu: CpuRuntime,
}

impl Services {
    pub fn tables(&self) -> slipher_tables::Tables<'_> {
        slipher_tables::Tables { catalog: &self.catalog, cluster: &self.cluster, store: &self.store }
    }
}

/// All of one leader's sessions. Cheap to clone.
#[derive(Clone)]
pub struct Sessions(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub services: Services,
    pub operations: Box<dyn crate::Operations>,
    pub statistics: StatisticsCache,
    pub external_scans: slipher_spectrum::Scans,
    pub caches: crate::caches::Caches,
    connections: Connections,
    arbiter: ArbiterHandle,
}

pub struct Login {
    pub user: String,
    pub password: Password,
    /// `None` means `dev`.
    pub database: Option<String>,
    /// The rest of the startup packet, as it came (`options` and drivers' own keys included).
    pub parameters: Vec<(String, String)>,
}

pub enum Password {
    Clear(String),
    /// The client's answer (`md5` and 32 hex digits) to a challenge with this salt.
    Md5 {
        salt: [u8; 4],
        response: String,
    },
}

/// PostgreSQL's BackendKeyData.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CancelKey {
    pub session: i32,
    pub secret: i32,
}

/// Whose session it is, as of the login.
#[derive(Clone)]
pub(crate) struct Identity {
    pub recent: Arc<Mutex<slipher_binder::Recent>>,
    pub session: i32,
    pub target: Arc<Target>,
    pub user: Arc<User>,
    pub database: Arc<Database>,
}

impl Sessions {
    /// Call inside the actix System: the sessions' actors run on the current arbiter. The methods work on any thread.
    pub fn new(services: Services, operations: impl crate::Operations + 'static) -> Self {
        let statistics = StatisticsCache::new(services.store.clone(), STATISTICS_BYTES);
        Self(Arc::new(Shared {
            services,
            operations: Box::new(operations),
            statistics,
            external_scans: Default::default(),
            caches: Default::default(),
            connections: Connections::default(),
            arbiter: Arbiter::current(),
        }))
    }

    pub fn services(&self) -> &Services {
        &self.0.services
    }

    /// Checks the password and opens a session. An unknown user and a wrong password give the same 28P01.
    pub async fn login(&self, login: Login) -> Result<Session> {
        let Login { user: name, password, database, parameters } = login;
        let snapshot = self.0.services.catalog.snapshot().await?;
        let user = snapshot.catalog().user_named(&name);
        let accepted = password.matches(&name, user.and_then(|user| user.verifier.as_ref()));
        let user = user.filter(|_| accepted).cloned();
        let user = user.ok_or_else(|| err!(INVALID_PASSWORD, "password authentication failed for user \"{name}\""))?;

        let name = database.as_deref().unwrap_or(DEFAULT_DATABASE);
        let database = snapshot.catalog().database_named(name).cloned();
        let database = database.ok_or_else(|| err!(INVALID_CATALOG_NAME, "database \"{name}\" does not exist"))?;
        let connection = self.0.connections.admit(&user)?;
        self.open(user, database, parameters, connection).await
    }

    /// Opens a session with no password, and outside the user's connection limit: for a background job that runs as its
    /// owner, or a front end that has authenticated the user in another way. `parameters` are settings.
    pub async fn open_as(
        &self,
        user: slipher_catalog::UserId,
        database: slipher_catalog::DatabaseId,
        parameters: Vec<(String, String)>,
    ) -> Result<Session> {
        let snapshot = self.0.services.catalog.snapshot().await?;
        let no_user = || err!(INVALID_AUTHORIZATION_SPECIFICATION, "user {user} has been dropped");
        let no_database = || err!(INVALID_CATALOG_NAME, "database {database} has been dropped");
        let user = snapshot.catalog().user(user).cloned().ok_or_else(no_user)?;
        let database = snapshot.catalog().database(database).cloned().ok_or_else(no_database)?;
        self.open(user, database, parameters, Arc::default()).await
    }

    async fn open(
        &self,
        user: Arc<User>,
        database: Arc<Database>,
        parameters: Vec<(String, String)>,
        connection: crate::accounts::Connection,
    ) -> Result<Session> {
        let cluster_defaults = slipher_parameters::session_defaults(&self.0.services.catalog.current())?;
        let settings = initial_settings(cluster_defaults, &user, parameters)?;

        let session = self.0.services.catalog.next_id(IdKind::Session).await? as i32;
        let record = SessionRecord {
            id: session,
            user_id: user.id.0,
            user: user.name.clone(),
            database: database.name.clone(),
            start: slipher_history::now(),
            ..SessionRecord::default()
        };
        let target = Arc::new(Target::new());
        let registration = self.0.services.workload.register(record, target.clone());
        let actor = SessionActor::new(
            self.0.clone(),
            Identity { recent: Arc::default(), session, target: target.clone(), user, database },
            settings,
        );
        let address = SessionActor::start_in_arbiter(&self.0.arbiter, |_| actor);
        Ok(Session::open(self.0.clone(), address, connection, session, target, registration))
    }

    /// Cancels the statement that a session is running on any leader, if the key is right.
    pub fn cancel(&self, key: CancelKey) {
        let workload = self.0.services.workload.clone();
        let mut stop = Box::pin(async move {
            workload.stop(key.session, Authority::Secret(key.secret), Stop::Statement(None)).await.ok();
        });
        // For a session of this leader it is done at once, and so cannot hit a later statement.
        if stop.as_mut().now_or_never().is_none() {
            self.0.arbiter.spawn(stop);
        }
    }
}

impl Shared {
    /// A panic in `task` is an XX000 for its statement alone.
    pub async fn on_cpu<T: Send + 'static>(&self, task: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        AbortOnDropHandle::new(self.services.cpu.handle().spawn(task)).await?
    }
}

impl Password {
    /// Does the same work with a verifier and without one, so that timing tells no names.
    fn matches(&self, user: &str, verifier: Option<&Verifier>) -> bool {
        let stored = verifier.map_or("md500000000000000000000000000000000", |verifier| &verifier.0);
        let equal = match self {
            Self::Clear(password) => Verifier::new(user, password).0.as_bytes().ct_eq(stored.as_bytes()),
            Self::Md5 { salt, response } => {
                let salted = [stored.trim_start_matches("md5").as_bytes(), salt].concat();
                format!("md5{:x}", md5::compute(salted)).as_bytes().ct_eq(response.as_bytes())
            }
        };
        bool::from(equal) && verifier.is_some()
    }
}
