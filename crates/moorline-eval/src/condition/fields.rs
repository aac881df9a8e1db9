//! The names that a condition reads and where it reads them, as far as its text shows.

use std::collections::{BTreeMap, BTreeSet};

use cel::Value;
use moorline_text::fold_case;

use super::error::{Failure, Outcome};
use super::node::{Loop, Node};
use super::spellings::{Spellings, fold};
use crate::budget::Budget;
use crate::json::{Json, Kind};
use crate::schema::Level;

/// An expression is followed to this many places. Reads at others are checked when they happen.
const MAX_PLACES: usize = 32;

/// Indexes into [`Fields::places`].
type Places = BTreeSet<usize>;

/// A place in the arguments, such as `args.a.b`. A list and its items are one place.
#[derive(Debug, Default)]
struct Place {
    named: BTreeMap<String, usize>,
    /// The names in `named`, by their folded form.
    folded: BTreeMap<String, String>,
    /// What a computed key or index reaches from here.
    computed: Option<usize>,
}

#[derive(Debug)]
pub(super) struct Fields {
    /// The first is `args`.
    places: Vec<Place>,
    /// Every name that the condition selects, indexes with or looks for with `in`.
    names: BTreeSet<String>,
    /// The same, by their folded form.
    folded: BTreeMap<String, String>,
    pub spellings: Spellings,
}

impl Fields {
    pub fn of(root: &Node) -> Self {
        let mut fields = Self {
            places: vec![Place::default()],
            names: BTreeSet::new(),
            folded: BTreeMap::new(),
            spellings: Spellings::default(),
        };
        fields.visit(root, &mut vec![Places::from([0])]);
        fields
    }

    /// Notes what `node` reads, and returns the places that its value may come from.
    fn visit(&mut self, node: &Node, variables: &mut Vec<Places>) -> Places {
        let places = match node {
            Node::Constant(value) => {
                self.spellings.add(value);
                Places::new()
            }
            Node::Variable(index) => variables.get(*index).cloned().unwrap_or_default(),
            Node::Tool(_) => Places::new(),
            Node::List(items) => self.visit_all(items, variables),
            Node::Map(entries) => {
                self.visit_all(entries.as_flattened(), variables);
                Places::new()
            }
            Node::Index(operands) | Node::Has(operands) => {
                let [container, key] = &**operands;
                let places = self.visit(container, variables);
                self.visit(key, variables);
                if container.is_call_of("url") {
                    return Places::new();
                }
                self.select(&places, key)
            }
            Node::Logic(_, sides) => self.visit_all(&**sides, variables),
            Node::Choice(parts) => {
                let [test, branches @ ..] = &**parts;
                self.visit(test, variables);
                self.visit_all(branches, variables)
            }
            Node::Loop(range, kind) => self.visit_loop(range, kind, variables),
            Node::Matches { text, .. } => self.visit(text, variables),
            Node::Call(function, operands) => self.visit_call(function.name(), operands, variables),
        };
        places.into_iter().take(MAX_PLACES).collect()
    }

    fn visit_all(&mut self, nodes: &[Node], variables: &mut Vec<Places>) -> Places {
        let mut places = Places::new();
        for node in nodes {
            places.extend(self.visit(node, variables));
        }
        places
    }

    fn visit_loop(&mut self, range: &Node, kind: &Loop, variables: &mut Vec<Places>) -> Places {
        let outer = variables.len();
        let items = self.visit(range, variables);
        let mut places = Places::new();
        match kind {
            Loop::Logic(_, test) | Loop::ExistsOne(test) => {
                variables.push(items);
                self.visit(test, variables);
            }
            Loop::Collect { keep, item } => {
                variables.push(items);
                self.visit_all(keep.as_slice(), variables);
                places = self.visit(item, variables);
            }
            Loop::Reduce { start, step } => {
                places = self.visit(start, variables);
                variables.extend([places.clone(), items]);
                places.extend(self.visit(step, variables));
            }
        }
        variables.truncate(outer);
        places
    }

    fn visit_call(&mut self, name: &str, operands: &[Node], variables: &mut Vec<Places>) -> Places {
        let (a, b) = match (name, operands) {
            ("==" | "!=" | "in", [a, b]) => (a, b),
            // celpy's other spelling of `in`.
            ("contains", [map @ Node::Variable(0), key]) => (key, map),
            // The fields of a URL are not names in the arguments.
            ("url", _) => {
                self.visit_all(operands, variables);
                return Places::new();
            }
            // The result of `+`, `reverse` and their like holds the items of the operands.
            _ => return self.visit_all(operands, variables),
        };
        let (a_places, b_places) = (self.visit(a, variables), self.visit(b, variables));
        if let ("in" | "contains", Node::Constant(Value::String(_))) = (name, a) {
            self.select(&b_places, a);
        }
        self.compare(&a_places, b);
        self.compare(&b_places, a);
        Places::new()
    }

    /// A comparison with a map that the condition spells reads that map's keys.
    fn compare(&mut self, places: &Places, other: &Node) {
        match other {
            Node::List(items) => items.iter().for_each(|item| self.compare(places, item)),
            Node::Map(entries) => {
                for [key, value] in entries {
                    let members = self.descend(places, key);
                    self.compare(&members, value);
                }
            }
            _ => {}
        }
    }

    fn select(&mut self, places: &Places, key: &Node) -> Places {
        if let Node::Constant(Value::String(name)) = key {
            self.names.insert(name.to_string());
            self.folded.entry(fold_case(name).into_owned()).or_insert_with(|| name.to_string());
        }
        self.descend(places, key)
    }

    /// The places that `key` leads to from `places`.
    fn descend(&mut self, places: &Places, key: &Node) -> Places {
        let mut reached = Places::new();
        for &index in places {
            let unused = self.places.len();
            let Some(place) = self.places.get_mut(index) else { continue };
            let next = match key {
                Node::Constant(Value::String(name)) => {
                    place.folded.insert(fold_case(name).into_owned(), name.to_string());
                    *place.named.entry(name.to_string()).or_insert(unused)
                }
                Node::Constant(_) => index,
                _ => *place.computed.get_or_insert(unused),
            };
            if next == unused {
                self.places.push(Place::default());
            }
            reached.insert(next);
        }
        reached
    }

    /// Whether the condition reads both names of one map, and so takes them for different.
    pub fn tells_apart(&self, a: &str, b: &str) -> bool {
        self.places.iter().any(|place| place.named.contains_key(a) && place.named.contains_key(b))
    }

    /// Fails if `arguments` have a look-alike of a name that the condition could read.
    pub fn check(&self, arguments: Json<'_>, budget: &Budget) -> Outcome<()> {
        self.check_value(arguments, self.places.first().as_slice(), true, budget)
    }

    /// `is_named` says that the condition spells each name on the way to `value`, in any order. There,
    /// a look-alike of any of its names counts.
    fn check_value(
        &self,
        value: Json<'_>,
        places: &[&Place],
        is_named: bool,
        budget: &Budget,
    ) -> Outcome<()> {
        budget.spend(1)?;
        match value.kind() {
            _ if places.is_empty() && !is_named => {}
            Kind::Array(array) => {
                budget.spend(places.len())?;
                let mut inner = places.to_vec();
                inner.extend(places.iter().filter_map(|place| self.places.get(place.computed?)));
                inner.sort_unstable_by_key(|place| std::ptr::from_ref(*place));
                inner.dedup_by(|a, b| std::ptr::eq(*a, *b));
                for item in array.iter() {
                    self.check_value(item, &inner, is_named, budget)?;
                }
            }
            Kind::Object(object) => {
                for (name, member) in object.iter() {
                    budget.spend(places.len())?;
                    let name = name.string();
                    if let Some(field) =
                        self.imitated(&name, &fold(&name, budget)?, places, is_named)
                    {
                        return Err(Failure::look_alike(Some(field)));
                    }
                    if !matches!(member.kind(), Kind::Array(_) | Kind::Object(_)) {
                        budget.spend(1)?;
                        continue;
                    }
                    let mut inner = Vec::new();
                    for place in places {
                        let next = place.named.get(&*name).into_iter().chain(&place.computed);
                        inner.extend(next.filter_map(|index| self.places.get(*index)));
                    }
                    self.check_value(
                        member,
                        &inner,
                        is_named && self.names.contains(&*name),
                        budget,
                    )?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The field that `name` is a look-alike of.
    fn imitated<'a>(
        &'a self,
        name: &str,
        folded: &str,
        places: &[&'a Place],
        is_named: bool,
    ) -> Option<&'a String> {
        for place in places {
            if let Some(field) = place.folded.get(folded)
                && !place.named.contains_key(name)
            {
                return Some(field);
            }
        }
        self.folded.get(folded).filter(|_| is_named && !self.names.contains(name))
    }

    /// The paths, such as `options.force`, that the condition reads and a schema has no place for.
    pub fn missing_from(&self, root: Level<'_>) -> BTreeSet<String> {
        let mut missing = BTreeSet::new();
        let mut pending = vec![(0, root, String::new())];
        while let Some((index, level, path)) = pending.pop() {
            let Some(place) = self.places.get(index) else { continue };
            for (name, &next) in &place.named {
                if level.lacks(name) {
                    missing.insert(format!("{path}{name}"));
                } else {
                    pending.push((next, level.member(name), format!("{path}{name}.")));
                }
            }
            if let Some(next) = place.computed {
                pending.push((next, level.any_member_or_item(), format!("{path}*.")));
            }
        }
        missing
    }
}
