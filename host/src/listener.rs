//! TCP connections that close when a request's header is overdue.
//!
//! hyper's own header timeout also closes idle connections, and some clients fail on the next call after that.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use docket_engine::base::limits;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Instant, Sleep, sleep};

#[derive(Clone, Copy)]
enum Phase {
    HeaderDue(Instant),
    Answering,
    Idle,
}

impl Phase {
    fn header_due() -> Self {
        Self::HeaderDue(Instant::now() + limits::SENDER_WAIT)
    }
}

/// Where a connection is between one request and the next. The server tells it, and the stream reads it.
pub struct Progress {
    phase: Mutex<Phase>,
    may_idle: AtomicBool,
}

impl Progress {
    pub fn header_arrived(&self) {
        *self.phase.lock() = Phase::Answering;
    }

    /// Only a caller that has been let in may keep a connection that it is not using.
    pub fn allow_idling(&self) {
        self.may_idle.store(true, Ordering::Relaxed);
    }

    pub fn answered(&self) {
        *self.phase.lock() = if self.may_idle.load(Ordering::Relaxed) { Phase::Idle } else { Phase::header_due() };
    }

    fn bytes_arrived(&self) {
        let mut phase = self.phase.lock();
        if let Phase::Idle = *phase {
            *phase = Phase::header_due();
        }
    }

    /// A long answer may still be on its way after the server has finished with it.
    fn bytes_left(&self) {
        let mut phase = self.phase.lock();
        if let Phase::HeaderDue(_) = *phase {
            *phase = Phase::header_due();
        }
    }

    /// When to look again, or none if a header is overdue. No deadline that is set meanwhile can be earlier.
    fn next_check(&self) -> Option<Instant> {
        match *self.phase.lock() {
            Phase::HeaderDue(deadline) => Some(deadline).filter(|deadline| *deadline > Instant::now()),
            Phase::Answering | Phase::Idle => Some(Instant::now() + limits::SENDER_WAIT),
        }
    }
}

pub struct Listener(TcpListener);

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<(SocketAddr, Self)> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(cfg!(unix))?;
        // Connections inherit it, so an idle one ends when its machine has gone.
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        Ok((socket.local_addr()?, Self(socket.listen(4096)?)))
    }
}

impl axum::serve::Listener for Listener {
    type Io = Stream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Stream, SocketAddr) {
        let (tcp, remote) = axum::serve::Listener::accept(&mut self.0).await;
        let _ = tcp.set_nodelay(true);
        let progress = Arc::new(Progress { phase: Mutex::new(Phase::header_due()), may_idle: false.into() });
        (Stream { tcp, progress, check: Box::pin(sleep(limits::SENDER_WAIT)) }, remote)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

pub struct Stream {
    pub tcp: TcpStream,
    pub progress: Arc<Progress>,
    /// One timer for the connection's life, so that a request sets none.
    check: Pin<Box<Sleep>>,
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if let Poll::Ready(outcome) = Pin::new(&mut self.tcp).poll_read(context, buffer) {
            self.progress.bytes_arrived();
            return Poll::Ready(outcome);
        }
        while self.check.as_mut().poll(context).is_ready() {
            let Some(next) = self.progress.next_check() else {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            };
            self.check.as_mut().reset(next);
        }
        Poll::Pending
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.tcp).poll_write_vectored(context, slices));
        self.progress.bytes_left();
        Poll::Ready(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.tcp.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(context)
    }
}
