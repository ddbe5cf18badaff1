//! Statements that manage a service, such as the cluster itself or a copy job, and run no plan of their own.
//!
//! Their grammar is in `grammar/operations`, the binder says what each needs, and `slipher-operations` carries them out.

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {}

impl Operation {
    /// The command's tag, such as `ALTER CLUSTER`.
    pub fn tag(&self) -> &'static str {
        match *self {}
    }

    /// Whether it does something that a rollback could not undo, and so is refused in a transaction block.
    pub fn must_run_alone(&self) -> bool {
        match *self {}
    }
}
