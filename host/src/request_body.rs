//! Receiving the JSON body of an HTTP request, in bounded memory and time.

use std::io::SeekFrom;

use axum::body::Body;
use axum::http::StatusCode;
use docket_engine::base::failure::{At, Failure};
use docket_engine::base::home::Home;
use docket_engine::base::json_shape::JsonShape;
use docket_engine::base::limits;
use docket_engine::service::request_budget::Share;
use futures_util::StreamExt;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};

use crate::admission::{Denied, too_large};

/// A whole body whose turn has come. Its shape is for the caller to check, which knows how to word a refusal.
pub struct Received {
    pub json: Vec<u8>,
    pub shape: JsonShape,
    pub share: Share,
}

fn incomplete(status: StatusCode, cause: impl std::fmt::Display) -> Denied {
    let message = format!("The request's body did not arrive: {cause}.");
    Denied(status, Failure::new("incomplete_request", message, "Send the request again."))
}

/// A large body goes to a file with no name until it is whole and has its turn. So a slow sender holds none of the budget.
#[derive(Default)]
struct Buffer {
    memory: Vec<u8>,
    file: Option<File>,
}

impl Buffer {
    async fn append(&mut self, piece: &[u8], home: &Home) -> std::io::Result<()> {
        if self.file.is_none() && self.memory.len() + piece.len() > limits::SMALL_REQUEST_BYTES {
            let file = self.file.insert(tempfile::tempfile_in(home.path())?.into());
            file.write_all(&std::mem::take(&mut self.memory)).await?;
        }
        match &mut self.file {
            Some(file) => file.write_all(piece).await?,
            None => self.memory.extend_from_slice(piece),
        }
        Ok(())
    }

    async fn into_bytes(mut self, length: usize) -> std::io::Result<Vec<u8>> {
        if let Some(mut file) = self.file {
            file.flush().await?;
            file.seek(SeekFrom::Start(0)).await?;
            self.memory.reserve_exact(length);
            file.read_to_end(&mut self.memory).await?;
        }
        Ok(self.memory)
    }
}

pub async fn receive(body: Body, home: &Home) -> Result<Received, Denied> {
    let unavailable = |failure| Denied(StatusCode::SERVICE_UNAVAILABLE, failure);
    let (mut pieces, mut shape, mut buffer) = (body.into_data_stream(), JsonShape::default(), Buffer::default());
    let last_moment = Instant::now() + limits::BODY_WAIT;
    while let Some(piece) = timeout_at(last_moment.min(Instant::now() + limits::SENDER_WAIT), pieces.next())
        .await
        .map_err(|_| incomplete(StatusCode::REQUEST_TIMEOUT, "the sender was too slow"))?
    {
        let piece = piece.map_err(|error| incomplete(StatusCode::BAD_REQUEST, error))?;
        shape.read(&piece);
        if shape.bytes() > limits::REQUEST_BYTES {
            return Err(too_large());
        }
        buffer.append(&piece, home).await.at(home.path()).map_err(unavailable)?;
    }
    let share = Share::take(shape.weight()).await;
    let json = buffer.into_bytes(shape.bytes()).await.at(home.path()).map_err(unavailable)?;
    Ok(Received { json, shape, share })
}
