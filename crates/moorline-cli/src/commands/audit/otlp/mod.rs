//! `moorline audit --otlp`: the log, for an OpenTelemetry collector.
//!
//! Each step locks the collector's cursor, sends the records after it, and moves it once they are
//! acknowledged. Nothing else is kept between steps, so a restart, or a second exporter, simply takes
//! the next one.

mod cursor;
mod payload;
mod response;
mod settings;

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use moorline::internal::{Endpoint, notice};
use moorline::{Error, Result};
use tokio::time::{sleep, timeout};

use self::cursor::{Batch, CursorFile, Turn};
use self::response::Answer;
use self::settings::Settings;
use crate::host_io;
use crate::output::{Exit, Outcome, counted};

const MAX_BATCH: usize = 512;
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The pause after a failure doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// The longest `Retry-After` that is waited for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);
/// How many failures in a row end an export without `--follow`.
const MAX_FAILURES: u32 = 6;
/// How long a request that is under way gets, once the exporter has been told to stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn export(state_dir: &Path, url: &str, follow: bool) -> Outcome {
    let mut exporter = Exporter::new(state_dir, url)?;
    let finished = exporter.run(follow).await;
    let Exporter { sent, rejected, endpoint, .. } = exporter;
    if finished.is_ok() || sent > 0 {
        anstream::println!("Sent {} to {endpoint}.", counted(sent, "record"));
    }
    finished.map(|()| if rejected > 0 && !follow { Exit::Failed } else { Exit::Done })
}

struct Exporter {
    endpoint: Endpoint,
    /// Where to send if there is nothing at `endpoint`.
    fallback: Option<Endpoint>,
    cursor: CursorFile,
    /// The most records in the next request. It is halved at a refusal, until the record at fault is alone.
    batch_size: usize,
    /// How many steps in a row have found the collector unavailable.
    failures: u32,
    sent: usize,
    rejected: usize,
}

/// What follows a step.
enum Next {
    Continue,
    CaughtUp,
    Retry { why: String, after: Option<Duration> },
}

impl Exporter {
    fn new(state_dir: &Path, url: &str) -> Result<Self> {
        let Settings { url, exact_url, http } = Settings::read(url)?;
        let open = |url| Endpoint::new(url, &http, state_dir);
        Ok(Self {
            endpoint: open(&url)?,
            fallback: exact_url.as_ref().map(open).transpose()?,
            cursor: CursorFile::new(state_dir, &url),
            batch_size: MAX_BATCH,
            failures: 0,
            sent: 0,
            rejected: 0,
        })
    }

    async fn run(&mut self, follow: bool) -> Result<()> {
        let mut stop = pin!(host_io::told_to_stop());
        loop {
            let next = {
                let mut step = pin!(self.step());
                tokio::select! {
                    next = &mut step => next?,
                    () = &mut stop => {
                        // Without its acknowledgement, the batch would be sent again.
                        let _ = timeout(STOP_TIMEOUT, step).await;
                        break;
                    }
                }
            };
            let pause = match next {
                Next::Continue => Duration::ZERO,
                Next::CaughtUp if follow => POLL_INTERVAL,
                Next::CaughtUp => return Ok(()),
                Next::Retry { why, after } => self.pause_after_failure(&why, after, follow)?,
            };
            tokio::select! {
                () = sleep(pause) => {}
                () = &mut stop => break,
            }
        }
        if follow { Ok(()) } else { Err(unfinished("the export was interrupted.")) }
    }

    fn pause_after_failure(
        &mut self,
        why: &str,
        asked: Option<Duration>,
        follow: bool,
    ) -> Result<Duration> {
        self.failures = self.failures.saturating_add(1);
        if !follow && (self.failures >= MAX_FAILURES || asked > Some(MAX_PAUSE)) {
            return Err(unfinished(why));
        }
        if self.failures == 1 {
            notice(&format!("{why} Trying again."));
        }
        let pause = MAX_PAUSE.min(FIRST_PAUSE * 2u32.pow(self.failures.min(10) - 1));
        // The jitter keeps many machines from coming back at the same moment.
        let jitter = (RandomState::new().hash_one(()) % 250) as f64 / 1000.0;
        Ok(pause.mul_f64(1.0 - jitter).max(MAX_RETRY_AFTER.min(asked.unwrap_or_default())))
    }

    async fn step(&mut self) -> Result<Next> {
        let batch = match self.cursor.next_batch(self.batch_size).await? {
            Turn::Send(batch) => batch,
            Turn::NothingNew => return Ok(Next::CaughtUp),
            Turn::Taken => return Ok(Next::Continue),
        };
        let count = batch.records.len();
        if count == 0 {
            return self.accept(batch, 0);
        }
        match self.post(payload::request(&batch.records)).await? {
            Answer::Accepted { rejected, warning } => {
                let rejected = rejected.min(count);
                let of_all = format!("{rejected} of {}", counted(count, "record"));
                match (rejected, warning) {
                    (0, None) => {}
                    (0, Some(warning)) => notice(&format!("{} warns: {warning}", self.endpoint)),
                    (_, why) => notice(&format!(
                        "{} rejected {of_all}, which OTLP forbids to send again: {}",
                        self.endpoint,
                        why.as_deref().unwrap_or("it gave no reason.")
                    )),
                }
                self.accept(batch, rejected)
            }
            Answer::BadData(why) if self.batch_size == 1 => self.replace(batch, &why).await,
            Answer::BadData(_) => {
                self.batch_size = count.div_ceil(2);
                Ok(Next::Continue)
            }
            Answer::Unavailable { why, after } => Ok(Next::Retry { why, after }),
            Answer::NotFound(why) | Answer::Refused(why) => Err(unfinished(&why)),
        }
    }

    /// Sends a note in place of the one record of `batch`, which must not hold up the rest. A
    /// collector that refuses the note too would refuse anything, so then the record stays.
    async fn replace(&mut self, batch: Batch, why: &str) -> Result<Next> {
        let notes: Vec<_> =
            batch.records.iter().map(|record| payload::note_about(record)).collect();
        match self.post(payload::request(&notes)).await? {
            Answer::Accepted { .. } => {
                notice(&format!("{why} It got a note in place of that one record."));
                self.accept(batch, 1)
            }
            Answer::Unavailable { why, after } => Ok(Next::Retry { why, after }),
            Answer::BadData(why) | Answer::NotFound(why) | Answer::Refused(why) => {
                Err(unfinished(&why))
            }
        }
    }

    async fn post(&mut self, body: String) -> Result<Answer> {
        let body = Bytes::from(body);
        let answer = Answer::of(self.endpoint.post_json(body.clone()).await)?;
        if matches!(answer, Answer::NotFound(_))
            && let Some(fallback) = self.fallback.take()
        {
            self.endpoint = fallback;
            return Answer::of(self.endpoint.post_json(body).await);
        }
        Ok(answer)
    }

    fn accept(&mut self, batch: Batch, rejected: usize) -> Result<Next> {
        self.sent += batch.records.len() - rejected;
        self.rejected += rejected;
        self.cursor.advance(batch)?;
        self.batch_size = MAX_BATCH.min(self.batch_size * 2);
        if std::mem::take(&mut self.failures) > 0 {
            notice(&format!("{} takes records again.", self.endpoint));
        }
        Ok(Next::Continue)
    }
}

fn unfinished(why: &str) -> Error {
    Error::Connection(format!("{why} What has not been sent is kept for the next export."))
}
