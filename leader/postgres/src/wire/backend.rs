//! The messages that the server sends.

use bytes::BytesMut;
use pgwire::messages::Message;
use pgwire::messages::data::{FieldDescription, NoData, RowDescription};
use pgwire::messages::response::{self, CommandComplete, ErrorResponse, NoticeResponse, ReadyForQuery};
use pgwire::messages::startup::ParameterStatus;
use slipher_error::{Error, SqlState};
use slipher_session::{Notice, Ready, ResultColumn, Tag, TransactionStatus};

use crate::values::{Formats, oid};

const FULL_BYTES: usize = 64 << 10;

/// Whole messages that wait to be written.
#[derive(Default)]
pub struct Output {
    pub buffer: BytesMut,
}

impl Output {
    pub fn is_full(&self) -> bool {
        self.buffer.len() >= FULL_BYTES
    }

    pub fn send(&mut self, message: impl Message) {
        let start = self.buffer.len();
        if let Err(error) = message.encode(&mut self.buffer) {
            self.buffer.truncate(start);
            tracing::warn!(%error, "a message is too long to send");
        }
    }

    pub fn describe_rows(&mut self, columns: Option<&[ResultColumn]>, formats: &Formats) {
        let field = |(at, ResultColumn { name, ty, origin }): (usize, &ResultColumn)| {
            let (oid, size, modifier) = (oid::of(*ty), oid::size(*ty), oid::modifier(*ty));
            let (table, number) = origin.as_ref().map_or((0, 0), |it| (it.relation.0 as i32, it.number as i16));
            FieldDescription::new(without_nul(name), table, number, oid, size, modifier, formats.get(at) as i16)
        };
        match columns {
            Some(columns) => self.send(RowDescription::new(columns.iter().enumerate().map(field).collect())),
            None => self.send(NoData::new()),
        }
    }

    pub fn complete(&mut self, tag: Tag) {
        self.send(CommandComplete::new(tag.to_string()));
    }

    pub fn notice(&mut self, notice: &Notice) {
        self.send(NoticeResponse::new(report(notice.severity.as_str(), &Error::new(notice.state, &notice.message))));
    }

    pub fn error(&mut self, error: &Error) {
        if error.state() == SqlState::INTERNAL_ERROR {
            tracing::error!(%error, "a statement has met a bug");
        }
        self.send(ErrorResponse::new(report("ERROR", error)));
    }

    pub fn fatal(&mut self, error: &Error) {
        self.send(ErrorResponse::new(report("FATAL", error)));
    }

    pub fn ready(&mut self, ready: Ready) {
        ready.error.iter().for_each(|error| self.error(error));
        for (name, value) in ready.parameters {
            self.send(ParameterStatus::new(name.to_owned(), without_nul(&value)));
        }
        self.send(ReadyForQuery::new(match ready.status {
            TransactionStatus::Idle => response::TransactionStatus::Idle,
            TransactionStatus::InTransaction => response::TransactionStatus::Transaction,
            TransactionStatus::Failed => response::TransactionStatus::Error,
        }));
    }
}

fn report(severity: &str, error: &Error) -> Vec<(u8, String)> {
    let state = error.state();
    let always = [(b'S', severity), (b'V', severity), (b'C', state.code()), (b'M', error.message())];
    let optional = [error.detail().map(|text| (b'D', text)), error.hint().map(|text| (b'H', text))];
    always.into_iter().chain(optional.into_iter().flatten()).map(|(code, text)| (code, without_nul(text))).collect()
}

/// A NUL would end the field early, and make the rest of the text pass for other fields.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\\0")
}
