//! The Raft leader's side: the queues of one term, and a place at them for each query.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slipher_catalog::Role;
use slipher_error::{Error, Result, err};
use tokio::sync::mpsc;

use crate::Shared;
use crate::queues::{Answer, Capacity, Grant, Message, Queues, Ticket};

/// After an election, how long the other leaders have to say what they are running, before anything more is admitted.
const RESEATING: Duration = Duration::from_millis(400);

#[derive(Clone, Default)]
pub(crate) struct Keeper(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    tickets: Ticket,
    capacity: Capacity,
    term: Option<Term>,
}

struct Term {
    number: u64,
    opens: Instant,
    queues: Queues,
    listeners: HashMap<Ticket, mpsc::UnboundedSender<Option<Grant>>>,
}

/// Dropping it frees the query's slots.
pub(crate) struct Place {
    keeper: Keeper,
    ticket: Ticket,
    /// It ends with the term.
    pub answers: mpsc::UnboundedReceiver<Option<Grant>>,
}

pub(crate) fn moved() -> Error {
    err!(CANNOT_CONNECT_NOW, "the leader that keeps the query queues has changed")
}

impl Term {
    fn tell(&self, answers: Vec<Answer>) {
        for (ticket, answer) in answers {
            self.listeners.get(&ticket).map(|listener| listener.send(answer));
        }
    }
}

impl Kept {
    /// Brings the queues up to date with the term and the configuration. Fails unless this is the Raft leader.
    fn current(&mut self, shared: &Shared) -> Result<&mut Term> {
        let number = shared.catalog.leading_term();
        self.term.take_if(|term| Some(term.number) != number);
        let (number, configuration) = (number.ok_or_else(moved)?, shared.configuration()?);
        let term = self.term.get_or_insert_with(|| {
            let leaders = shared.catalog.current().nodes().filter(|node| node.role == Role::Leader).count();
            let opens = Instant::now() + if leaders > 1 { RESEATING } else { Duration::ZERO };
            let queues = Queues::new(Arc::clone(&configuration), self.capacity);
            Term { number, opens, queues, listeners: HashMap::new() }
        });
        let queues = &mut term.queues;
        (queues.configuration, queues.capacity) = (configuration, self.capacity);
        queues.is_open = Instant::now() >= term.opens;
        Ok(term)
    }
}

impl Keeper {
    pub fn place(&self, shared: &Shared) -> Result<Place> {
        let mut kept = self.0.lock();
        kept.tickets += 1;
        let (ticket, (listener, answers)) = (kept.tickets, mpsc::unbounded_channel());
        kept.current(shared)?.listeners.insert(ticket, listener);
        Ok(Place { keeper: self.clone(), ticket, answers })
    }

    pub fn set_capacity(&self, capacity: Capacity) {
        self.0.lock().capacity = capacity;
    }

    /// Applies `change` to the queues, and then grants what there is room for.
    pub fn review<T>(&self, shared: &Shared, change: impl FnOnce(&mut Queues) -> T) -> Result<T> {
        let mut kept = self.0.lock();
        let term = kept.current(shared)?;
        let outcome = change(&mut term.queues);
        let answers = term.queues.dispatch();
        term.tell(answers);
        Ok(outcome)
    }
}

impl Place {
    pub fn send(&self, message: Message) {
        if let Some(term) = self.keeper.0.lock().term.as_mut().filter(|term| term.listeners.contains_key(&self.ticket))
        {
            let answers = term.queues.receive(self.ticket, message);
            term.tell(answers);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(term) = &mut self.keeper.0.lock().term {
            term.listeners.remove(&self.ticket);
            let answers = term.queues.leave(self.ticket);
            term.tell(answers);
        }
    }
}
