//! A process's query pool and column cache, which follow its compute node's share of the machine's memory.

use slipher_exchange::QueryMemory;
use tokio::sync::watch;

use crate::allocator;
use crate::budget::Budget;

pub struct Share {
    /// That of a leader in the same process, which uses the same pool.
    leader: Option<Budget>,
    compute: Budget,
    pub pool: QueryMemory,
    pub cache_bytes: watch::Sender<usize>,
}

impl Share {
    pub fn new(leader: Option<Budget>, compute: Budget) -> Self {
        let pool = QueryMemory::new(pool_bytes(leader, compute));
        Self { leader, compute, pool, cache_bytes: watch::Sender::new(compute.cache_bytes()) }
    }

    /// Gives the compute node this much from now on.
    pub fn set(&self, bytes: usize) {
        let compute = Budget { bytes, ..self.compute };
        allocator::set_limit(self.leader.map_or(0, |leader| leader.bytes) + bytes);
        self.pool.resize(pool_bytes(self.leader, compute));
        self.cache_bytes.send_replace(compute.cache_bytes());
    }
}

fn pool_bytes(leader: Option<Budget>, compute: Budget) -> usize {
    leader.map_or(0, Budget::leader_query_bytes) + compute.query_bytes()
}
