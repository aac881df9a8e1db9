//! `moorline dismiss`.

use anstream::{eprintln, println};
use moorline_core::text;

use crate::args::ReviewArgs;
use crate::output::{Exit, Outcome, counted};
use crate::review::{NOTHING, find, is_named, show};

#[derive(clap::Args)]
pub struct DismissArgs {
    #[command(flatten)]
    files: ReviewArgs,
    /// The policy entry
    name: String,
    /// One tool or other item, by the name that `diff` shows [default: all that awaits approval]
    tool: Option<String>,
}

pub fn dismiss(args: &DismissArgs) -> Outcome {
    let review = find::one(args.files.policy(), args.files.lock(), &args.name)?;
    let mut items = review.unresolved(Some(&args.name))?;
    items.retain(|item| !item.held.left_out);
    if let Some(tool) = &args.tool {
        items.retain(|item| is_named(&item.held, tool));
        if items.is_empty() {
            let tool = text::quote(tool);
            eprintln!("Nothing called {tool} awaits approval. `moorline diff` shows what does.");
            return Ok(Exit::Failed);
        }
    }
    if items.is_empty() {
        println!("{NOTHING}");
        return Ok(Exit::Done);
    }
    review.forget(&items)?;
    for item in &items {
        println!("  {}", show::summary(&item.held));
    }
    println!(
        "Dismissed {}. Nothing was accepted: what the server sends again is held back again.",
        counted(items.len(), "item")
    );
    Ok(Exit::Done)
}
