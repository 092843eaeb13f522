//! A stream that fails once it has stood still for too long.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep};

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// What a stream must not be kept waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    ReadsAndWrites,
    /// A client is rightly silent while its push is judged and sent on.
    Writes,
}

pub struct Timed {
    socket: Box<dyn Socket>,
    waiting: Waiting,
    limit: Duration,
    deadline: Pin<Box<Sleep>>,
}

impl Timed {
    pub fn new(socket: impl Socket + 'static, waiting: Waiting, limit: Duration) -> Self {
        Self {
            socket: Box::new(socket),
            waiting,
            limit,
            deadline: Box::pin(tokio::time::sleep(limit)),
        }
    }

    fn timed<T>(&mut self, task: &mut Context, step: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if step.is_ready() {
            self.deadline.as_mut().reset(Instant::now() + self.limit);
            return step;
        }
        ready!(self.deadline.as_mut().poll(task));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Timed {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let step = Pin::new(&mut self.socket).poll_read(task, buffer);
        if step.is_pending() && self.waiting == Waiting::Writes {
            return step;
        }
        self.timed(task, step)
    }
}

impl AsyncWrite for Timed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let step = Pin::new(&mut self.socket).poll_write(task, bytes);
        self.timed(task, step)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(task)
    }
}

impl Connection for Timed {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    const LIMIT: Duration = Duration::from_millis(5);

    #[tokio::test]
    async fn a_silent_peer_ends_a_read_only_where_reads_count() {
        let (ours, _peer) = tokio::io::duplex(1);
        let mut stream = Timed::new(ours, Waiting::ReadsAndWrites, LIMIT);
        let error = stream.read_u8().await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);

        let (ours, _peer) = tokio::io::duplex(1);
        let mut stream = Timed::new(ours, Waiting::Writes, LIMIT);
        let read = tokio::time::timeout(LIMIT * 4, stream.read_u8()).await;
        assert!(read.is_err());
        let error = stream.write_all(b"more than it takes").await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}
