//! The tool behind each task, so that a result that comes later can be checked against its schema.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::lock::sha256;
use crate::settings::MAX_PENDING;
use crate::tool::Tool;

/// The most bytes of definitions that tasks keep alive.
const MAX_BYTES: usize = 32 << 20;

/// Ids are kept as digests, since the server chooses their length. Beyond the limits, the oldest task
/// is forgotten.
#[derive(Default)]
pub(crate) struct Tasks {
    tools: HashMap<String, Arc<Tool>>,
    /// Oldest first.
    order: VecDeque<String>,
    bytes: usize,
}

impl Tasks {
    pub fn insert(&mut self, task_id: &str, tool: Arc<Tool>) {
        let digest = sha256(task_id.as_bytes());
        self.bytes += tool.size();
        match self.tools.insert(digest.clone(), tool) {
            Some(replaced) => self.bytes -= replaced.size(),
            None => self.order.push_back(digest),
        }
        while (self.order.len() > MAX_PENDING || self.bytes > MAX_BYTES)
            && let Some(oldest) = self.order.pop_front()
        {
            self.bytes -= self.tools.remove(&oldest).map_or(0, |tool| tool.size());
        }
    }

    pub fn tool(&self, task_id: &str) -> Option<Arc<Tool>> {
        self.tools.get(&sha256(task_id.as_bytes())).cloned()
    }
}
