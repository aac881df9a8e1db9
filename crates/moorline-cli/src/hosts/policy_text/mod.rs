//! Changing the text of a policy, so that its comments and style stay.

pub mod entry_edit;
pub mod policy_file;
