//! Runs the guard's jobs on Tokio's blocking threads.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use moorline_core::guard::{Finished, Job};
use moorline_core::{Error, Result};
use tokio::runtime::Handle;

use crate::store::SessionFiles;

/// The most slow checks that run at once. Each may need a few times the memory of its message.
const MAX_CHECKS: usize = 2;

/// What became of a job. It must be given to [`Workers::on_report`].
pub(crate) struct Report {
    was_check: bool,
    /// `None` if the job has panicked.
    finished: Option<Finished>,
}

pub(crate) struct Workers {
    /// `None` once the session has stopped.
    files: Option<Arc<SessionFiles>>,
    runtime: Handle,
    report: Arc<dyn Fn(Report) + Send + Sync>,
    running_checks: usize,
    /// How many of the other jobs run. They read or write files.
    running_file_jobs: usize,
    queued_checks: VecDeque<Job>,
}

impl Workers {
    /// The thread that has run a job calls `report`.
    pub fn new(files: Arc<SessionFiles>, report: impl Fn(Report) + Send + Sync + 'static) -> Self {
        Self {
            files: Some(files),
            runtime: Handle::current(),
            report: Arc::new(report),
            running_checks: 0,
            running_file_jobs: 0,
            queued_checks: VecDeque::new(),
        }
    }

    /// Whether a job may be writing a file.
    pub fn is_writing(&self) -> bool {
        self.running_file_jobs > 0
    }

    #[cold]
    pub fn start(&mut self, job: Job) {
        let Some(files) = self.files.clone() else { return };
        let was_check = job.is_check();
        if was_check && self.running_checks == MAX_CHECKS {
            return self.queued_checks.push_back(job);
        }
        *self.running(was_check) += 1;
        let report = self.report.clone();
        self.runtime.spawn_blocking(move || {
            let finished = catch_unwind(AssertUnwindSafe(move || job.run(&*files))).ok();
            report(Report { was_check, finished });
        });
    }

    /// Starts the job that has waited for this one, and returns what the guard must hear.
    pub fn on_report(&mut self, Report { was_check, finished }: Report) -> Result<Finished> {
        *self.running(was_check) -= 1;
        if was_check && let Some(job) = self.queued_checks.pop_front() {
            self.start(job);
        }
        finished.ok_or_else(|| Error::Connection("a job of the guard has panicked.".to_owned()))
    }

    fn running(&mut self, is_check: bool) -> &mut usize {
        if is_check { &mut self.running_checks } else { &mut self.running_file_jobs }
    }

    /// Starts no more jobs. None that runs goes on waiting for another process, since a runtime that
    /// shuts down waits for its blocking threads.
    pub fn stop(&mut self) {
        if let Some(files) = self.files.take() {
            files.stop_waiting();
        }
        self.queued_checks.clear();
    }
}
