//! Walks a compiled condition, paying for each step.

use std::collections::HashMap;
use std::sync::Arc;

use cel::Value;
use cel::objects::Map;
use moorline_text::quote;

use super::error::{Failure, Outcome};
use super::facts::Facts;
use super::fields::Fields;
use super::functions::Library;
use super::node::{Loop, Node};
use super::reader::{Range, Reader};
use super::values::{self, ERROR_STEPS, View, mismatch, view};
use crate::budget::Budget;

pub(super) struct Evaluator<'a> {
    /// `None` to find out whether the result depends on them.
    args: Option<&'a Value>,
    facts: Facts<'a>,
    /// The variables of the enclosing loops.
    locals: Vec<Value>,
    budget: &'a Budget,
    library: Library<'a>,
    reader: Reader<'a>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        args: Option<&'a Value>,
        facts: Facts<'a>,
        fields: &'a Fields,
        budget: &'a Budget,
    ) -> Self {
        Self {
            args,
            facts,
            locals: Vec::new(),
            budget,
            library: Library::new(facts.paths, budget),
            reader: Reader::new(fields, budget),
        }
    }

    pub fn truth(&mut self, node: &Node) -> Outcome<bool> {
        boolean(self.value(node))
    }

    fn value(&mut self, node: &Node) -> Outcome {
        self.budget.spend(1)?;
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Variable(index) => {
                let local = index.checked_sub(1).and_then(|it| self.locals.get(it));
                local.or(self.args).cloned().ok_or_else(|| unknown("args"))
            }
            Node::Tool(field) => {
                let tool = self.facts.tool.ok_or_else(|| unknown("tool"))?;
                self.budget.scan(&tool.name)?;
                Ok(field.of(tool))
            }
            Node::List(items) => self.list(items),
            Node::Map(entries) => self.map(entries),
            Node::Index(operands) => self.index(operands),
            Node::Has(operands) => self.has(operands),
            Node::Logic(decisive, sides) => {
                self.logic(*decisive, |it, index| sides.get(index).map(|side| it.value(side)))
            }
            Node::Choice(parts) => {
                let [test, yes, no] = &**parts;
                let chosen = if self.truth(test)? { yes } else { no };
                self.value(chosen)
            }
            Node::Loop(range, kind) => self.repeat(range, kind),
            Node::Matches { text, regexp, .. } => match self.value(text)? {
                Value::String(text) => Ok(self.library.search(regexp, &text)?.into()),
                other => Err(mismatch("matches", &[other])),
            },
            Node::Call(function, operands) => {
                let operands = self.values(operands)?;
                self.library.call(function, &operands, &mut self.reader)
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

    fn list(&mut self, nodes: &[Node]) -> Outcome {
        let mut items = Vec::with_capacity(nodes.len());
        for node in nodes {
            let item = self.value(node)?;
            self.budget.spend(values::keeping_steps(&item))?;
            items.push(item);
        }
        Ok(items.into())
    }

    fn map(&mut self, entries: &[[Node; 2]]) -> Outcome {
        let mut map = HashMap::new();
        for [key, value] in entries {
            let (key, value) = (self.value(key)?, self.value(value)?);
            self.budget.spend(values::keeping_steps(&key) + values::keeping_steps(&value))?;
            let key = values::key(&key, self.budget)?.ok_or_else(|| mismatch("{}", &[key]))?;
            if map.insert(key, value).is_some() {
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
        let message = match (view(&container), &key) {
            (View::Map(table), _) => match self.reader.member(table, &key)? {
                Some(value) => return Ok(value),
                None => {
                    name().map_or("no such key".to_owned(), |name| format!("no such key: {name}"))
                }
            },
            (View::List(list), Value::Int(at)) => {
                match list.get(usize::try_from(*at).unwrap_or(usize::MAX), self.budget)? {
                    Some(item) => return Ok(item),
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
        let (container, field) = (self.value(container)?, self.value(field)?);
        match view(&container) {
            View::Map(table) => Ok(self.reader.member(table, &field)?.is_some().into()),
            _ => Err(mismatch("has", &[container])),
        }
    }

    /// CEL's logic: a `decisive` value outweighs an error, whichever comes first. `operand` evaluates
    /// the operand with a given index, and returns `None` after the last.
    fn logic(
        &mut self,
        decisive: bool,
        mut operand: impl FnMut(&mut Self, usize) -> Option<Outcome>,
    ) -> Outcome {
        let mut error = None;
        let mut index = 0;
        while let Some(outcome) = operand(self, index) {
            match boolean(outcome) {
                Ok(value) if value == decisive => return Ok(decisive.into()),
                Ok(_) => {}
                Err(failure @ Failure::Error(_)) => {
                    self.budget.spend(ERROR_STEPS)?;
                    error.get_or_insert(failure);
                }
                Err(failure) => return Err(failure),
            }
            index += 1;
        }
        error.map_or(Ok((!decisive).into()), Err)
    }

    fn repeat(&mut self, range: &Node, kind: &Loop) -> Outcome {
        let range = self.value(range)?;
        let range = self.reader.range(&range)?;
        match kind {
            Loop::Logic(decisive, test) => self.logic(*decisive, |it, index| {
                let item = it.reader.item(&range, index).transpose()?;
                Some(item.and_then(|item| it.with(&item, test)))
            }),
            Loop::ExistsOne(test) => self.exists_one(&range, test),
            Loop::Collect { keep, item } => self.collect(&range, keep.as_ref(), item),
            Loop::Reduce { start, step } => self.reduce(&range, start, step),
        }
    }

    fn exists_one(&mut self, range: &Range<'_>, test: &Node) -> Outcome {
        let (mut index, mut count) = (0, 0);
        while let Some(item) = self.reader.item(range, index)? {
            count += usize::from(boolean(self.with(&item, test))?);
            index += 1;
        }
        Ok((count == 1).into())
    }

    fn collect(&mut self, range: &Range<'_>, keep: Option<&Node>, result: &Node) -> Outcome {
        let mut results = Vec::new();
        let mut index = 0;
        while let Some(item) = self.reader.item(range, index)? {
            if keep.map_or(Ok(true), |keep| boolean(self.with(&item, keep)))? {
                let result = self.with(&item, result)?;
                self.budget.spend(values::keeping_steps(&result))?;
                results.push(result);
            }
            index += 1;
        }
        Ok(results.into())
    }

    fn reduce(&mut self, range: &Range<'_>, start: &Node, step: &Node) -> Outcome {
        let mut total = self.value(start)?;
        let mut index = 0;
        while let Some(item) = self.reader.item(range, index)? {
            // Each round could nest a list one level deeper, and weighing refuses a deep one.
            values::weigh(&total, self.budget)?;
            self.locals.push(total);
            let next = self.with(&item, step);
            self.locals.pop();
            total = next?;
            index += 1;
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

#[cold]
fn unknown(variable: &str) -> Failure {
    Failure::Error(format!("`{variable}` is not known here"))
}
