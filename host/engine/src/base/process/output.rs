//! Starting a command, and keeping a bounded part of what it prints.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::process::{Child, Command};
use tokio::sync::oneshot;

use crate::base::limits;

const START_BYTES: usize = limits::JOB_LOG_BYTES / 4;
/// This leaves room for the line that says what was left out.
const END_BYTES: usize = limits::JOB_LOG_BYTES - START_BYTES - 100;
/// A daemon that an unconfined command started may never close the pipe.
const LAST_WORD: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: u64,
}

impl Kept {
    fn add(&mut self, bytes: &[u8]) {
        let (start, rest) = bytes.split_at(bytes.len().min(START_BYTES - self.start.len()));
        self.start.extend(start);
        self.end.extend(rest);
        let excess = self.end.len().saturating_sub(END_BYTES);
        self.end.drain(..excess);
        self.left_out += excess as u64;
    }

    fn into_log(mut self) -> Vec<u8> {
        if self.left_out > 0 {
            self.start.extend(format!("\n[{} bytes of output were not kept]\n", self.left_out).bytes());
        }
        self.start.extend(self.end);
        self.start
    }
}

pub struct Output {
    kept: Arc<Mutex<Kept>>,
    closed: oneshot::Receiver<()>,
    _keeps_thread: mpsc::Sender<()>,
}

impl Output {
    /// A confined command dies with the thread that started it, so that is the one that reads, and not one of a pool.
    pub async fn spawn(mut command: Command) -> io::Result<(Child, Self)> {
        let (mut reader, writer) = io::pipe()?;
        command.stderr(writer.try_clone()?).stdout(writer);
        let ((start, started), (close, closed)) = (oneshot::channel(), oneshot::channel());
        let (_keeps_thread, dropped) = mpsc::channel();
        let (kept, runtime) = (Arc::<Mutex<Kept>>::default(), tokio::runtime::Handle::current());
        let output = Self { kept: kept.clone(), closed, _keeps_thread };
        std::thread::Builder::new().name("job".into()).spawn(move || {
            let _in_runtime = runtime.enter();
            let _ = start.send(command.spawn());
            drop(command);
            let mut buffer = vec![0; 64 * 1024];
            loop {
                match reader.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(length @ 1..) => kept.lock().add(&buffer[..length]),
                    _ => break,
                }
            }
            let _ = close.send(());
            let _ = dropped.recv();
        })?;
        Ok((started.await.map_err(io::Error::other)??, output))
    }

    pub async fn finish(self) -> Vec<u8> {
        let _ = tokio::time::timeout(LAST_WORD, self.closed).await;
        std::mem::take(&mut *self.kept.lock()).into_log()
    }
}
