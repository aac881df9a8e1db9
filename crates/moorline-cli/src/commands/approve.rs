//! `moorline approve`: which of the held items a person accepts.

use anstream::{eprintln, println};
use moorline::Result;
use moorline::internal::HeldItem;
use moorline_core::lock::Subject;
use moorline_core::poison::Siblings;
use moorline_core::policy::{Check, Policy};
use moorline_core::text;

use crate::args::ReviewArgs;
use crate::hosts::entry_edit::EntryEdit;
use crate::output::{self, Exit, Outcome, counted};
use crate::review::{NOTHING, Review, find, is_named, show};

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    files: ReviewArgs,
    /// The policy entry
    #[arg(required_unless_present = "all")]
    name: Option<String>,
    /// One tool or other item, by the name that `diff` shows; a tool that has no rule gets one
    /// [default: all that awaits approval, but for such tools]
    tool: Option<String>,
    /// Take the changed and new definitions that a rule admits and no screen flags, of every server or of NAME
    #[arg(long, conflicts_with = "tool")]
    all: bool,
    /// Stop accepting the earlier variants of what is approved
    #[arg(long)]
    replace: bool,
    /// Accept without asking
    #[arg(long, short)]
    yes: bool,
}

/// The items that are accepted, and those that stay held.
#[derive(Default)]
struct Choice {
    taken: Vec<HeldItem>,
    left: Vec<HeldItem>,
    /// Whether the person was asked, and accepted nothing.
    is_declined: bool,
}

pub fn approve(args: &ApproveArgs) -> Outcome {
    let (policy, lock) = (args.files.policy(), args.files.lock());
    if let Some(server) = &args.name {
        return approve_in(&mut find::one(policy, lock, server)?, args);
    }
    let mut exit = Exit::Done;
    let mut reviews = find::all(policy, lock, None)?;
    let count = reviews.len();
    for review in &mut reviews {
        show::print_heading(review, count);
        if approve_in(review, args)? != Exit::Done {
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}

fn approve_in(review: &mut Review, args: &ApproveArgs) -> Outcome {
    let mut choice = if let (Some(server), Some(name)) = (&args.name, &args.tool) {
        let forms = forms_named(review, server, name)?;
        if forms.is_empty() {
            eprintln!("{}", why_not_approvable(&review.policy, server, name));
            return Ok(Exit::Failed);
        }
        choose_forms(review, forms, args.yes)?
    } else {
        choose_together(review, args)?
    };
    if choice.is_declined {
        eprintln!("Nothing was approved. In a script, pass --yes.");
        return Ok(Exit::Failed);
    }
    if !choice.taken.is_empty() {
        let edits = review.accept(&choice.taken, args.replace)?;
        print_accepted(review, &choice.taken, &edits);
        choice.left.retain(|item| !item.is_outdated_name(&choice.taken));
    } else if choice.left.is_empty() {
        println!("{NOTHING}");
    }
    if !choice.left.is_empty() {
        println!("Left {}, to be approved by name:", counted(choice.left.len(), "item"));
        for item in &choice.left {
            println!("  {}: {}", show::summary(&item.held), review.commands.approve(item));
        }
    }
    Ok(Exit::Done)
}

/// All that is held under one name, the most recent last.
fn forms_named(review: &Review, server: &str, name: &str) -> Result<Vec<HeldItem>> {
    let mut forms = review.unresolved(Some(server))?;
    forms.retain(|item| is_named(&item.held, name) && !item.held.is_defective());
    forms.sort_by_key(|item| (!item.held.left_out, item.time));
    // The guard does not run the model over a tool that the policy has always left out.
    for item in forms.iter_mut().filter(|item| item.held.left_out) {
        let tools = review.known_tools(server)?;
        item.held.find_cuts(&Siblings::new(tools.iter().map(String::as_str)));
    }
    Ok(forms)
}

fn why_not_approvable(policy: &Policy, server: &str, name: &str) -> String {
    let tool = text::quote(name);
    if let Some(entry) = policy.entries.get(server) {
        let verdict = entry.rules.at_best(name, policy.default_action);
        if let Check::ToolRule(rule) = &verdict.rule
            && !verdict.action.may_pass()
        {
            return format!(
                "The rule {} blocks {tool}, and an approval does not override a rule. Change the rule in {} first.",
                text::quote(rule),
                policy.path.display()
            );
        }
    }
    format!("Nothing called {tool} awaits approval. `moorline diff` shows what does.")
}

/// Shows an item, and the change to the policy that comes with it.
fn offer(review: &Review, item: &HeldItem) -> Result<()> {
    show::print_item(item, &review.lock)?;
    if let Some(edit) = review.policy_edit(item)? {
        println!("Approving this edits the policy: {edit}.\n");
    }
    Ok(())
}

/// One answer never covers two forms, since one may be honest and the other not.
fn choose_forms(review: &Review, mut forms: Vec<HeldItem>, yes: bool) -> Result<Choice> {
    let mut choice = Choice::default();
    let count = forms.len();
    while let Some(form) = forms.pop() {
        offer(review, &form)?;
        let number = count - forms.len();
        let is_taken = match (yes, count) {
            (true, _) => number == 1,
            (false, 1) => output::confirm("Approve 1 item?"),
            (false, _) => output::confirm(&format!("Approve this form ({number} of {count})?")),
        };
        // The most recent form is pinned last, so that `diff` compares the next change with it.
        if is_taken {
            choice.taken.insert(0, form);
        } else {
            choice.left.push(form);
        }
    }
    if yes && count > 1 {
        println!("Of these {count} forms, --yes takes only the first, which is the most recent.");
    }
    choice.is_declined = choice.taken.is_empty();
    Ok(choice)
}

/// `approve --all` and `approve NAME`, which ask once for all that they take.
fn choose_together(review: &Review, args: &ApproveArgs) -> Result<Choice> {
    let items = review.awaiting(args.name.as_deref())?;
    let mut choice = Choice::default();
    for item in &items {
        let is_taken =
            if args.all { item.held.is_routine() } else { comes_with_its_server(item, &items) };
        if is_taken {
            offer(review, item)?;
            choice.taken.push(item.clone());
        } else {
            choice.left.push(item.clone());
        }
    }
    if !choice.taken.is_empty() && !args.yes {
        let question = format!("Approve {}?", counted(choice.taken.len(), "item"));
        choice.is_declined = !output::confirm(&question);
    }
    Ok(choice)
}

/// Whether `approve NAME` takes `item`, one of the `items` of that server.
fn comes_with_its_server(item: &HeldItem, items: &[HeldItem]) -> bool {
    let held = &item.held;
    if held.subject == Subject::ServerName {
        return !item.is_outdated_name(items);
    }
    // A flagged form that the server has since replaced must not come in with its successor.
    let is_outdated =
        items.iter().any(|other| other.held.subject == held.subject && other.time > item.time);
    held.rule != Check::DefaultAction && (!is_outdated || held.findings().is_empty())
}

fn print_accepted(review: &Review, items: &[HeldItem], edits: &[EntryEdit]) {
    let pinned = items.iter().filter(|item| item.held.subject != Subject::ServerName).count();
    if pinned > 0 {
        let running =
            if edits.is_empty() { " Running sessions pick this up by themselves." } else { "" };
        let lock = review.lock.path().display();
        println!("Approved {} in {lock}.{running}", counted(pinned, "item"));
    }
    let is_of_handshake =
        |item: &HeldItem| matches!(item.held.subject, Subject::Instructions | Subject::Field(_));
    if items.iter().any(is_of_handshake) {
        println!("Approved instructions and fields of a handshake arrive with the next handshake.");
    }
    for edit in edits {
        println!("Edited {}: {edit}.", review.policy.path.display());
    }
    if !edits.is_empty() {
        println!(
            "A host's running session takes that in a moment. A library's has to be restarted."
        );
    }
}
