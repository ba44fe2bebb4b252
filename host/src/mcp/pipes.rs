//! Standard input and output as rmcp's transport, with each line measured before rmcp parses it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use docket_engine::base::json_shape::JsonShape;
use docket_engine::base::limits;
use docket_engine::service::request_budget::Share;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::refusal;

const READ_BYTES: usize = 64 * 1024;

/// Hands on one whole line at a time, and leaves out those that are refused.
struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    /// How much of `line` has been handed on, once it may be.
    handed_on: Option<usize>,
    /// A line that is too long goes on in pieces, since rmcp refuses it without keeping it.
    is_too_long: bool,
    last_weight: Arc<AtomicUsize>,
    refusals: mpsc::UnboundedSender<ServerJsonRpcMessage>,
    /// Ends every wait when the input ends, so that no process outlives its client.
    at_end: CancellationToken,
}

impl<R> Lines<R> {
    fn clear(&mut self) {
        self.handed_on = None;
        self.line.clear();
        self.line.shrink_to(READ_BYTES);
    }

    fn check_line(&mut self) {
        let shape = JsonShape::of(&self.line);
        let Err(failure) = shape.require_within_limits("The request") else {
            self.last_weight.store(shape.weight(), Ordering::Relaxed);
            self.handed_on = Some(0);
            return;
        };
        match refusal::request_id(&self.line) {
            Some(id) => drop(self.refusals.send(refusal::message(&failure, Some(id)))),
            None => tracing::warn!("a message with no id was dropped: {failure}"),
        }
        self.clear();
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Lines<R> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let this = &mut *self;
        loop {
            if let Some(start) = this.handed_on {
                let end = this.line.len().min(start + buffer.remaining());
                buffer.put_slice(&this.line[start..end]);
                this.handed_on = Some(end);
                if end == this.line.len() {
                    this.clear();
                }
                return Poll::Ready(Ok(()));
            }
            let available = match ready!(Pin::new(&mut this.reader).poll_fill_buf(context)) {
                Ok(available) if !available.is_empty() => available,
                end => {
                    this.at_end.cancel();
                    return Poll::Ready(end.map(drop));
                }
            };
            let newline = available.iter().position(|byte| *byte == b'\n');
            let taken = newline.map_or(available.len(), |at| at + 1);
            this.line.extend_from_slice(&available[..taken]);
            Pin::new(&mut this.reader).consume(taken);
            if this.is_too_long || this.line.len() > limits::REQUEST_BYTES {
                (this.is_too_long, this.handed_on) = (newline.is_none(), Some(0));
            } else if newline.is_some() {
                this.check_line();
            }
        }
    }
}

pub struct Pipes<R: AsyncRead + Unpin, W: AsyncWrite> {
    inner: AsyncRwTransport<RoleServer, Lines<R>, W>,
    last_weight: Arc<AtomicUsize>,
    refusals: mpsc::UnboundedReceiver<ServerJsonRpcMessage>,
    /// A message that waits for its turn. It is kept here because rmcp drops `receive` whenever it has a reply to send.
    next: Option<ClientJsonRpcMessage>,
}

impl<R: AsyncRead + Send + Unpin, W: AsyncWrite + Send + Unpin + 'static> Pipes<R, W> {
    pub fn new((reader, writer): (R, W), at_end: CancellationToken) -> Self {
        let (last_weight, (sender, refusals)) = (Arc::<AtomicUsize>::default(), mpsc::unbounded_channel());
        let lines = Lines {
            reader: BufReader::with_capacity(READ_BYTES, reader),
            line: vec![],
            handed_on: None,
            is_too_long: false,
            last_weight: last_weight.clone(),
            refusals: sender,
            at_end,
        };
        let inner = AsyncRwTransport::new_server(lines, writer).with_max_line_length(limits::REQUEST_BYTES);
        Self { inner, last_weight, refusals, next: None }
    }
}

impl<R: AsyncRead + Send + Unpin, W: AsyncWrite + Send + Unpin + 'static> Transport<RoleServer> for Pipes<R, W> {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.next.is_none() {
            tokio::select! {
                biased;
                Some(refusal) = self.refusals.recv() => drop(tokio::spawn(self.inner.send(refusal))),
                message = self.inner.receive() => self.next = Some(message?),
            }
        }
        if let Some(ClientJsonRpcMessage::Request(next)) = &mut self.next {
            let share = Share::take(self.last_weight.load(Ordering::Relaxed)).await;
            next.request.extensions_mut().insert(share);
        }
        self.next.take()
    }

    async fn close(&mut self) -> io::Result<()> {
        while let Ok(refusal) = self.refusals.try_recv() {
            self.inner.send(refusal).await?;
        }
        self.inner.close().await
    }
}
