//! COPY to and from the client, and COPY of chosen files.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use slipher_error::Result;
use slipher_parser::{Kind, STDIN};
use slipher_plan::{SourceFile, TextFormat};
use slipher_sources::Feed;

use crate::Statement;

/// A statement may be cloned, and its feed serves one run.
#[derive(Clone, Default)]
pub(crate) struct FeedSlot(Option<Arc<Mutex<Option<Feed>>>>);

impl FeedSlot {
    pub fn take(&self) -> Option<Feed> {
        self.0.as_ref()?.lock().take()
    }
}

impl Statement {
    /// Whether it is a COPY FROM STDIN, which fails unless it is executed [`with_upload`](Self::with_upload).
    pub fn wants_upload(&self) -> bool {
        matches!(self.syntax().kind(), Kind::Copy(copy) if copy.url == STDIN)
    }

    /// Gives a COPY FROM STDIN its bytes, in any format that its options name. It then runs in the session's transaction
    /// like any other statement.
    ///
    /// `open` is called with the number of columns, once the statement has passed its checks. All that the stream yields
    /// before it ends is loaded, so one that is cut off must yield an error.
    pub fn with_upload(self, open: impl FnOnce(usize) -> BoxStream<'static, Result<Bytes>> + Send + 'static) -> Self {
        self.fed(Feed::Upload(Box::new(open)))
    }

    /// Makes a COPY load these of the files that its URL matches, and no others, for the copy job with this id.
    pub fn for_job(self, job: u64, files: Vec<SourceFile>) -> Self {
        self.fed(Feed::Job(job, files))
    }

    fn fed(mut self, feed: Feed) -> Self {
        self.feed = FeedSlot(Some(Arc::new(Mutex::new(Some(feed)))));
        self
    }

    /// How to spell the rows of a COPY TO STDOUT. To a session, that is a query like any other.
    pub fn download_format(&self) -> Result<Option<TextFormat>> {
        let Kind::CopyTo(copy) = self.syntax().kind() else { return Ok(None) };
        slipher_binder::download_format(copy).map(Some)
    }
}
