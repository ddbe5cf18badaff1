//! DoAction, apart from CloseSession.

use arrow::datatypes::{Field, Schema};
use arrow::ipc::writer::IpcWriteOptions;
use arrow_flight::sql::{self, Any, Command, EndTransaction, ProstMessageExt};
use arrow_flight::{
    Action, CancelFlightInfoRequest, CancelFlightInfoResult, CancelStatus, FlightInfo, IpcMessage, SchemaAsIpc,
};
use bytes::Bytes;
use prost::Message;
use slipher_error::{Error, Result, bail, err};

use crate::client::Client;
use crate::service::{command, malformed};
use crate::{options, results};

pub const NAMES: [&str; 9] = [
    "CreatePreparedStatement",
    "ClosePreparedStatement",
    "BeginTransaction",
    "EndTransaction",
    "CancelFlightInfo",
    "CancelQuery",
    "SetSessionOptions",
    "GetSessionOptions",
    "CloseSession",
];

/// Gives the body of the result, if the action has one. Flight SQL's own messages are wrapped in an `Any`.
pub async fn act(client: &Client, Action { r#type: name, body }: Action) -> Result<Option<Vec<u8>>> {
    Ok(Some(match name.as_str() {
        "CreatePreparedStatement" => prepare(client, unpack(body)?).await?.as_any().encode_to_vec(),
        "ClosePreparedStatement" => {
            let request: sql::ActionClosePreparedStatementRequest = unpack(body)?;
            client.close_statement(&request.prepared_statement_handle).await;
            return Ok(None);
        }
        "BeginTransaction" => {
            sql::ActionBeginTransactionResult { transaction_id: client.begin().await? }.as_any().encode_to_vec()
        }
        "EndTransaction" => {
            let request: sql::ActionEndTransactionRequest = unpack(body)?;
            let commit = match request.action() {
                EndTransaction::Unspecified => bail!(PROTOCOL_VIOLATION, "EndTransaction must commit or roll back"),
                action => action == EndTransaction::Commit,
            };
            return client.end(request.transaction_id, commit).await.map(|()| None);
        }
        "CancelFlightInfo" => {
            let info = decode::<CancelFlightInfoRequest>(body)?.info.ok_or_else(malformed)?;
            CancelFlightInfoResult::new(cancel(client, info)?).encode_to_vec()
        }
        "CancelQuery" => {
            let info = decode(unpack::<sql::ActionCancelQueryRequest>(body)?.info)?;
            // Its results are numbered as those of its successor.
            sql::ActionCancelQueryResult { result: cancel(client, info)?.into() }.as_any().encode_to_vec()
        }
        "SetSessionOptions" => options::set(client, decode(body)?).await?.encode_to_vec(),
        "GetSessionOptions" => client.with_session(async |session| options::get(session).await).await?.encode_to_vec(),
        other => return Err(Error::not_supported(format_args!("the action {other}"))),
    }))
}

async fn prepare(
    client: &Client,
    request: sql::ActionCreatePreparedStatementRequest,
) -> Result<sql::ActionCreatePreparedStatementResult> {
    let (prepared_statement_handle, prepared) = client.prepare(&request.query, request.transaction_id).await?;
    let parameter = |(ty, at): (_, u32)| Field::new(format!("${at}"), results::arrow_type(ty), true);
    let parameters: Vec<_> = prepared.parameters.iter().copied().zip(1..).map(parameter).collect();
    Ok(sql::ActionCreatePreparedStatementResult {
        prepared_statement_handle,
        dataset_schema: serialise(&results::schema(prepared.columns.as_deref().unwrap_or_default()))?,
        parameter_schema: serialise(&Schema::new(parameters))?,
    })
}

fn cancel(client: &Client, info: FlightInfo) -> Result<CancelStatus> {
    // A command has no endpoint, and has finished.
    let Some(ticket) = info.endpoint.into_iter().find_map(|endpoint| endpoint.ticket) else {
        return Ok(CancelStatus::NotCancellable);
    };
    match command(&ticket.ticket)? {
        Command::TicketStatementQuery(ticket) if client.tickets.cancel(&ticket.statement_handle) => {
            Ok(CancelStatus::Cancelled)
        }
        _ => Err(err!(INVALID_CURSOR_NAME, "the query is unknown, or has ended")),
    }
}

pub fn serialise(schema: &Schema) -> Result<Bytes> {
    Ok(IpcMessage::try_from(SchemaAsIpc::new(schema, &IpcWriteOptions::default()))?.0)
}

fn decode<T: Message + Default>(bytes: Bytes) -> Result<T> {
    T::decode(bytes).map_err(|_| malformed())
}

fn unpack<T: ProstMessageExt>(bytes: Bytes) -> Result<T> {
    decode::<Any>(bytes)?.unpack().ok().flatten().ok_or_else(malformed)
}
