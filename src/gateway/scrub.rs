//! Keeps the token out of an answer, should GitHub or a proxy on the way repeat it.
//!
//! Each byte of it becomes a `*`, so lengths stay as they are and an answer can be passed on as it arrives.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::body::{Body, Bytes, Frame, Incoming};
use memchr::memmem;

/// In a repository's JSON, its value lets anyone clone that repository for a while.
const CLONE_TOKEN: &[u8] = b"\"temp_clone_token\"";
/// The key and its value together.
const CLONE_TOKEN_BYTES: usize = 300;

/// Overwrites some texts in a stream that comes in pieces.
#[derive(Default)]
pub struct Scrubber {
    texts: Vec<Vec<u8>>,
    pub is_json: bool,
    /// The end of the last piece, if a text could begin there.
    held: Vec<u8>,
}

impl Scrubber {
    pub fn new(mut texts: Vec<Vec<u8>>) -> Self {
        texts.retain(|text| !text.is_empty());
        Self {
            texts,
            ..Self::default()
        }
    }

    pub fn scrub(&self, bytes: &mut [u8]) {
        for text in &self.texts {
            let mut from = 0;
            while let Some(found) = memmem::find(&bytes[from..], text) {
                from += found + text.len();
                bytes[from - text.len()..from].fill(b'*');
            }
        }
    }

    /// What can be passed on, now that `piece` has come.
    pub fn feed(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut bytes = [&self.held, piece].concat();
        self.scrub(&mut bytes);
        if self.is_json {
            scrub_clone_tokens(&mut bytes);
        }

        let lengths = self.texts.iter().map(Vec::len);
        let longest = lengths.fold(CLONE_TOKEN_BYTES, usize::max);
        let mut starts = bytes.len().saturating_sub(longest)..bytes.len();
        let begun = starts.find(|at| self.may_begin_with(&bytes[*at..]));
        self.held = bytes.split_off(begun.unwrap_or(bytes.len()));
        bytes
    }

    fn may_begin_with(&self, end: &[u8]) -> bool {
        let is_clone_token = CLONE_TOKEN.starts_with(end) || end.starts_with(CLONE_TOKEN);
        (self.is_json && is_clone_token) || self.texts.iter().any(|text| text.starts_with(end))
    }

    /// What is left once the stream has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

fn scrub_clone_tokens(json: &mut [u8]) {
    let mut from = 0;
    while let Some(found) = memmem::find(&json[from..], CLONE_TOKEN) {
        from += found + CLONE_TOKEN.len();
        let mut after = json[from..]
            .iter_mut()
            .skip_while(|byte| b": ".contains(byte));
        if after.next().is_some_and(|byte| *byte == b'"') {
            after
                .take_while(|byte| **byte != b'"')
                .for_each(|byte| *byte = b'*');
        }
    }
}

/// The body of one of GitHub's answers, as a client may have it.
pub struct Scrubbed {
    /// `None` once it has ended.
    body: Option<Incoming>,
    scrubber: Scrubber,
}

impl Scrubbed {
    pub fn new(body: Incoming, scrubber: Scrubber) -> Self {
        Self {
            body: Some(body),
            scrubber,
        }
    }
}

impl Body for Scrubbed {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        while let Some(body) = &mut self.body {
            let bytes = match ready!(Pin::new(body).poll_frame(task)).transpose()? {
                // Trailers are left out.
                Some(frame) => self.scrubber.feed(&frame.into_data().unwrap_or_default()),
                None => {
                    self.body = None;
                    self.scrubber.finish()
                }
            };
            if !bytes.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(bytes.into()))));
            }
        }
        Poll::Ready(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_text_is_overwritten_wherever_the_stream_is_cut(text in r#"(aab|[abc]|"temp_clone_token": ("XY"|null),){0,30}"#, piece in 1..9usize) {
            let mut scrubber = Scrubber::new(vec![b"aab".to_vec()]);
            scrubber.is_json = true;

            let pieces = text.as_bytes().chunks(piece);
            let mut passed: Vec<u8> = pieces.flat_map(|it| scrubber.feed(it)).collect();
            passed.extend(scrubber.finish());

            assert_eq!(passed, text.replace("aab", "***").replace("XY", "**").as_bytes());
        }
    }
}
