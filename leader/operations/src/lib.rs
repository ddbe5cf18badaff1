//! Hands each operation to the service that carries it out.

use async_trait::async_trait;
use slipher_binder::BoundOperation;
use slipher_error::Result;
use slipher_session::{Caller, Done, Operations};

pub struct Dispatcher;

#[async_trait]
impl Operations for Dispatcher {
    async fn run(&self, bound: &BoundOperation, caller: &Caller) -> Result<Done> {
        let _ = caller;
        match bound.operation {}
    }
}
