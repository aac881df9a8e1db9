//! `moorline diff`.

use anstream::println;
use moorline::Result;
use moorline::internal::HeldItem;

use crate::args::ReviewArgs;
use crate::output::{self, Exit, Outcome, counted};
use crate::review::show::{self, ItemReport};
use crate::review::{NOTHING, Review, find};

#[derive(clap::Args)]
pub struct DiffArgs {
    #[command(flatten)]
    files: ReviewArgs,
    /// The policy entry [default: all]
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn diff(args: &DiffArgs) -> Outcome {
    let name = args.name.as_deref();
    let reviews = find::all(args.files.policy(), args.files.lock(), name)?;
    if args.json {
        let mut reports = Vec::new();
        for review in &reviews {
            for item in review.awaiting(name)? {
                reports.push(ItemReport::new(&item, review)?);
            }
        }
        return output::json(&reports);
    }
    let mut holds_any = false;
    for review in &reviews {
        let items = review.awaiting(name)?;
        if !items.is_empty() {
            holds_any = true;
            show::print_heading(review, reviews.len());
            print_items(review, &items, name)?;
        }
    }
    if !holds_any {
        println!("{NOTHING}");
    }
    Ok(Exit::Done)
}

fn print_items(review: &Review, items: &[HeldItem], server: Option<&str>) -> Result<()> {
    for item in items {
        show::print_item(item, &review.lock)?;
    }
    println!(
        "{} held back. To accept, run `moorline approve NAME [TOOL]`.",
        counted(items.len(), "item")
    );
    let routine = items.iter().filter(|item| item.held.is_routine()).count();
    if routine > 1 {
        println!(
            "`{}` accepts the {routine} definitions that a rule admits and no screen flags.",
            review.commands.command("approve --all", server.as_slice())
        );
    }
    Ok(())
}
