//! Walks a compiled condition, paying for each step.

use std::collections::HashMap;
use std::sync::Arc;

use cel::Value;
use cel::objects::Map;

use super::functions::Library;
use super::values::{self, mismatch};
use super::{Failure, Loop, Node, Outcome};
use crate::budget::Budget;
use moorline_text::quote;

/// What it costs to word an error that `||` or `&&` may then drop.
const ERROR_STEPS: usize = 20;

pub(super) struct Evaluator<'a> {
    args: &'a Value,
    /// The variables of the enclosing loops.
    locals: Vec<Value>,
    budget: &'a Budget,
    library: Library<'a>,
}

impl<'a> Evaluator<'a> {
    pub fn new(args: &'a Value, budget: &'a Budget) -> Self {
        Self { args, locals: Vec::new(), budget, library: Library::new(budget) }
    }

    pub fn truth(&mut self, node: &Node) -> Outcome<bool> {
        boolean(self.value(node))
    }

    fn value(&mut self, node: &Node) -> Outcome {
        self.budget.spend(1)?;
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Variable(index) => Ok(index
                .checked_sub(1)
                .and_then(|it| self.locals.get(it))
                .unwrap_or(self.args)
                .clone()),
            Node::List(items) => self.values(items).map(Value::from),
            Node::Map(entries) => self.map(entries),
            Node::Index(operands) => self.index(operands),
            Node::Has(operands) => self.has(operands),
            Node::Logic(decisive, sides) => self.logic(*decisive, sides.iter(), Self::value),
            Node::Choice(parts) => {
                let [test, yes, no] = &**parts;
                let chosen = if self.truth(test)? { yes } else { no };
                self.value(chosen)
            }
            Node::Loop(range, kind) => self.repeat(range, kind),
            Node::Matches(text, regexp) => match self.value(text)? {
                Value::String(text) => Ok(regexp.is_match(&text, self.budget)?.into()),
                other => Err(mismatch("matches", &[other])),
            },
            Node::Call(function, operands) => {
                let operands = self.values(operands)?;
                self.library.call(function, &operands)
            }
        }
    }

    fn values(&mut self, nodes: &[Node]) -> Outcome<Vec<Value>> {
        let mut values = Vec::with_capacity(nodes.len().min(4));
        for node in nodes {
            values.push(self.value(node)?);
        }
        Ok(values)
    }

    fn map(&mut self, entries: &[[Node; 2]]) -> Outcome {
        let mut map = HashMap::new();
        for [key, value] in entries {
            self.budget.spend(8)?;
            let key = self.value(key)?;
            let key = values::key(&key, self.budget)?.ok_or_else(|| mismatch("{}", &[key]))?;
            if map.insert(key, self.value(value)?).is_some() {
                return Err(Failure::Error("a map repeats a key".to_owned()));
            }
        }
        Ok(Value::Map(Map { map: Arc::new(map) }))
    }

    fn index(&mut self, [container, index]: &[Node; 2]) -> Outcome {
        let (container, key) = (self.value(container)?, self.value(index)?);
        // Only a name that the condition spells may be shown: any other comes from the arguments.
        let name = || {
            if let Node::Constant(Value::String(name)) = index { Some(quote(name)) } else { None }
        };
        let message = match (&container, &key) {
            (Value::Map(map), _) => match values::member(map, &key, self.budget)? {
                Some(value) => return Ok(value.clone()),
                None => {
                    name().map_or("no such key".to_owned(), |name| format!("no such key: {name}"))
                }
            },
            (Value::List(items), Value::Int(at)) => {
                match usize::try_from(*at).ok().and_then(|at| items.get(at)) {
                    Some(item) => return Ok(item.clone()),
                    None => "an index is out of range".to_owned(),
                }
            }
            _ => match name() {
                Some(name) => {
                    format!("a value of type {} has no field {name}", values::type_of(&container))
                }
                None => return Err(mismatch("[]", &[container, key])),
            },
        };
        Err(Failure::Error(message))
    }

    fn has(&mut self, [container, field]: &[Node; 2]) -> Outcome {
        match self.value(container)? {
            Value::Map(map) => {
                Ok(values::member(&map, &self.value(field)?, self.budget)?.is_some().into())
            }
            other => Err(mismatch("has", &[other])),
        }
    }

    /// CEL's logic: a `decisive` value outweighs an error, whichever comes first.
    fn logic<T>(
        &mut self,
        decisive: bool,
        items: impl Iterator<Item = T>,
        mut test: impl FnMut(&mut Self, T) -> Outcome,
    ) -> Outcome {
        let mut error = None;
        for item in items {
            match boolean(test(self, item)) {
                Ok(value) if value == decisive => return Ok(decisive.into()),
                Ok(_) => {}
                Err(Failure::Spent) => return Err(Failure::Spent),
                Err(failure) => {
                    self.budget.spend(ERROR_STEPS)?;
                    error.get_or_insert(failure);
                }
            }
        }
        error.map_or(Ok((!decisive).into()), Err)
    }

    fn repeat(&mut self, range: &Node, kind: &Loop) -> Outcome {
        let items = values::items(self.value(range)?, self.budget)?;
        match kind {
            Loop::Logic(decisive, test) => {
                self.logic(*decisive, items.iter(), |it, item| it.with(item, test))
            }
            Loop::ExistsOne(test) => {
                let mut count = 0;
                for item in items.iter() {
                    count += usize::from(boolean(self.with(item, test))?);
                }
                Ok((count == 1).into())
            }
            Loop::Collect { keep, item: result } => {
                let mut results = Vec::new();
                for item in items.iter() {
                    if keep.as_ref().map_or(Ok(true), |keep| boolean(self.with(item, keep)))? {
                        self.budget.spend(values::COPY_STEPS)?;
                        results.push(self.with(item, result)?);
                    }
                }
                Ok(results.into())
            }
            Loop::Reduce { start, step } => self.reduce(&items, start, step),
        }
    }

    fn reduce(&mut self, items: &[Value], start: &Node, step: &Node) -> Outcome {
        let mut total = self.value(start)?;
        for item in items {
            // Each round could nest a list one level deeper, and weighing refuses a deep one.
            values::weigh(&total, self.budget)?;
            self.locals.push(total);
            let next = self.with(item, step);
            self.locals.pop();
            total = next?;
        }
        Ok(total)
    }

    /// Evaluates `node` with `item` as the innermost variable.
    fn with(&mut self, item: &Value, node: &Node) -> Outcome {
        self.locals.push(item.clone());
        let value = self.value(node);
        self.locals.pop();
        value
    }
}

fn boolean(value: Outcome) -> Outcome<bool> {
    match value? {
        Value::Bool(value) => Ok(value),
        other => Err(Failure::Error(format!(
            "expected a bool, found a value of type {}",
            values::type_of(&other)
        ))),
    }
}
