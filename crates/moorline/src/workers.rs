//! Runs the guard's jobs on Tokio's blocking threads.

use std::collections::VecDeque;
use std::sync::Arc;

use moorline_core::guard::{Finished, Job};
use moorline_core::{Error, Result};
use tokio::task::JoinSet;

use crate::store::SessionFiles;

/// The most slow checks that run at once. Each may need a few times the memory of its message.
const MAX_CHECKS: usize = 2;

pub(crate) struct Workers {
    files: Arc<SessionFiles>,
    /// Each yields whether it was a check.
    running: JoinSet<(bool, Finished)>,
    running_checks: usize,
    queued_checks: VecDeque<Job>,
}

impl Workers {
    pub fn new(files: SessionFiles) -> Self {
        let files = Arc::new(files);
        Self { files, running: JoinSet::new(), running_checks: 0, queued_checks: VecDeque::new() }
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn start(&mut self, job: Job) {
        let is_check = job.is_check();
        if is_check && self.running_checks == MAX_CHECKS {
            return self.queued_checks.push_back(job);
        }
        self.running_checks += usize::from(is_check);
        let files = self.files.clone();
        self.running.spawn_blocking(move || (is_check, job.run(&*files)));
    }

    /// The next job to finish, unless none runs. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Result<Finished>> {
        let (was_check, finished) = match self.running.join_next().await? {
            Ok(done) => done,
            Err(error) => return Some(Err(Error::Connection(format!("a task failed: {error}")))),
        };
        if was_check {
            self.running_checks -= 1;
            if let Some(job) = self.queued_checks.pop_front() {
                self.start(job);
            }
        }
        Some(Ok(finished))
    }

    /// Lets the jobs that are writing a file finish. None goes on waiting for another process.
    pub async fn finish(mut self) {
        self.files.stop_waiting();
        self.queued_checks.clear();
        while self.running.len() > self.running_checks && self.next().await.is_some() {}
    }
}

/// A runtime that shuts down waits for its blocking threads.
impl Drop for Workers {
    fn drop(&mut self) {
        self.files.stop_waiting();
    }
}
