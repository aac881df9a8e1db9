//! Rewrites a schema of any draft as 2020-12, with only the keywords that assert something.
//!
//! Servers mix drafts freely, and a validator refuses what its draft's meta-schema does. The result
//! is also flat (each `$ref` names an entry of one `$defs`), so its cost can be known beforehand.

use std::collections::{BTreeSet, HashMap};
use std::ptr;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::graph::{self, Vertex};
use super::keywords::{Patterns, STEP};
use super::mistakes::{intended_enum, intended_pattern, intended_required};
use super::prices::{Prices, footprint};
use super::references::{self, References};
use crate::budget::Budget;
use crate::json::Document;
use crate::regexp::Regexp;
use moorline_text::quote;

const MAX_SUBSCHEMAS: usize = 50_000;
const MAX_VALUES: usize = 300_000;

/// The most memory that one copy of a schema may take. Compiling makes a few.
const MAX_FOOTPRINT: usize = 48 << 20;

/// What the validator takes for a subschema, beyond copies of its keywords.
const SUBSCHEMA_BYTES: usize = 1024;

const TOO_BIG: &str = "it is too big";

/// The validator compiles `patternProperties` itself, in time that can be quadratic.
const MAX_NAME_PATTERN_BYTES: usize = 2048;

/// Deeper subschemas move to `$defs`, which the validator compiles without recursion.
const MAX_INLINE: usize = 6;

/// So do those under a longer name, since the validator keeps the path of each subschema.
const MAX_INLINE_NAME_BYTES: usize = 64;

/// So does a larger one under `not`, since the validator copies it, also into each error.
const MAX_INLINE_NOT_BYTES: usize = 2048;

pub(super) struct Normalised {
    pub source: Value,
    pub names: BTreeSet<String>,
    pub prices: Prices,
    pub patterns: Patterns,
    /// About how many bytes the compiled schema will take.
    pub memory: usize,
}

pub(super) fn normalise(json: &str) -> Result<Normalised, String> {
    let document = Document::parse(json)?;
    if document.count() > MAX_VALUES {
        return Err(TOO_BIG.to_owned());
    }
    let root = &document.root().to_value();
    if footprint(root) > MAX_FOOTPRINT {
        return Err(TOO_BIG.to_owned());
    }
    let dialect = root.get("$schema").and_then(Value::as_str).unwrap_or_default();
    let is_draft =
        |numbers: &[u8]| numbers.iter().any(|number| dialect.contains(&format!("draft-0{number}")));
    let mut it = Normaliser {
        references: References::new(root, if is_draft(&[3, 4]) { "id" } else { "$id" })?,
        ref_stands_alone: is_draft(&[3, 4, 6, 7]),
        definitions: HashMap::new(),
        pending: Vec::new(),
        vertices: Vec::new(),
        budget: Budget::for_compiling(),
        bytes: 0,
        out: Normalised {
            source: Value::Null,
            names: BTreeSet::new(),
            prices: Prices::default(),
            patterns: Patterns::new(),
            memory: 0,
        },
    };
    let first = it.define(root)?;
    let mut definitions = Map::new();
    while let Some((vertex, schema)) = it.pending.pop() {
        let definition = it.schema(schema, vertex, 0)?;
        // A reference into a subschema copies it, so this can outgrow the original.
        it.bytes += footprint(&definition);
        if it.bytes > MAX_FOOTPRINT {
            return Err(TOO_BIG.to_owned());
        }
        definitions.insert(vertex.to_string(), definition);
    }
    it.out.source = json!({"$ref": format!("#/$defs/{first}")});
    if let Some(source) = it.out.source.as_object_mut() {
        source.insert("$defs".to_owned(), definitions.into());
    }
    let totals = graph::totals(&it.vertices)?;
    if totals.tracked_bytes > MAX_FOOTPRINT {
        return Err(TOO_BIG.to_owned());
    }
    it.out.prices.chain = totals.chain;
    it.out.memory += 3 * (it.bytes + totals.tracked_bytes) + it.vertices.len() * SUBSCHEMA_BYTES;
    Ok(it.out)
}

struct Normaliser<'a> {
    references: References<'a>,
    /// Before 2019-09, the siblings of a `$ref` are ignored.
    ref_stands_alone: bool,
    /// The vertex of each schema that has an entry in `$defs`, which is also the entry's name.
    definitions: HashMap<*const Value, usize>,
    pending: Vec<(usize, &'a Value)>,
    vertices: Vec<Vertex>,
    budget: Budget,
    /// The size of the entries of `$defs` so far.
    bytes: usize,
    out: Normalised,
}

/// Where a subschema stands.
#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// The vertex of the parent, if both apply to the same value.
    applied_by: Option<usize>,
}

impl Place {
    /// The same place, for a subschema that is to move to `$defs`.
    fn out_of_line(self) -> Self {
        Self { depth: MAX_INLINE + 1, ..self }
    }
}

impl<'a> Normaliser<'a> {
    fn vertex(&mut self) -> Result<usize, String> {
        if self.vertices.len() == MAX_SUBSCHEMAS {
            return Err(format!("it has more than {MAX_SUBSCHEMAS} subschemas"));
        }
        self.vertices.push(Vertex::default());
        Ok(self.vertices.len() - 1)
    }

    fn link(&mut self, from: Option<usize>, to: usize) {
        if let Some(from) = from.and_then(|from| self.vertices.get_mut(from)) {
            from.applies.push(to);
        }
    }

    fn define(&mut self, schema: &'a Value) -> Result<usize, String> {
        if let Some(vertex) = self.definitions.get(&ptr::from_ref(schema)) {
            return Ok(*vertex);
        }
        let vertex = self.vertex()?;
        self.definitions.insert(ptr::from_ref(schema), vertex);
        self.pending.push((vertex, schema));
        Ok(vertex)
    }

    fn refer(&mut self, from: usize, target: &'a Value) -> Result<Value, String> {
        let target = self.define(target)?;
        self.link(Some(from), target);
        Ok(format!("#/$defs/{target}").into())
    }

    fn child(&mut self, schema: &'a Value, place: Place) -> Result<Value, String> {
        let vertex = self.vertex()?;
        self.link(place.applied_by, vertex);
        let mut child = match schema {
            Value::Object(_) if place.depth > MAX_INLINE => {
                json!({"$ref": self.refer(vertex, schema)?})
            }
            _ => self.schema(schema, vertex, place.depth)?,
        };
        // The budget is paid when a value is looked at, which `true` or `{}` never does.
        if place.applied_by.is_some() {
            match &mut child {
                Value::Object(keywords) => drop(keywords.insert(STEP.to_owned(), true.into())),
                Value::Bool(true) => child = json!({STEP: true}),
                _ => child = json!({"not": {STEP: true}}),
            }
        }
        Ok(child)
    }

    fn list(&mut self, schemas: &'a Value, place: Place) -> Result<Value, String> {
        let Some(schemas) = schemas.as_array() else { return Err(malformed("a list of schemas")) };
        schemas.iter().map(|schema| self.child(schema, place)).collect()
    }

    fn table(&mut self, keyword: &str, schemas: &'a Value, place: Place) -> Result<Value, String> {
        let Some(schemas) = schemas.as_object() else {
            return Err(malformed("an object of schemas"));
        };
        let mut table = Map::new();
        for (name, schema) in schemas {
            if keyword == "patternProperties" {
                if name.len() > MAX_NAME_PATTERN_BYTES {
                    return Err(format!("the pattern {} is too long", quote(name)));
                }
                let regexp = self.pattern(name)?;
                self.out.prices.add_name_pattern(&regexp);
                // The validator compiles its own, in both directions.
                self.out.memory += 3 * regexp.memory;
            } else {
                self.declare(name);
            }
            if keyword != "properties" {
                self.out.prices.add_segment(name);
            }
            let place =
                if name.len() > MAX_INLINE_NAME_BYTES { place.out_of_line() } else { place };
            let is_names = keyword.starts_with("depend") && schema.is_array();
            table.insert(
                name.clone(),
                if is_names { self.names(schema) } else { self.child(schema, place)? },
            );
        }
        Ok(table.into())
    }

    fn declare(&mut self, name: &str) {
        self.out.prices.add_copy(2 * name.len());
        self.out.names.insert(name.to_owned());
    }

    /// A list of property names, without repeats.
    fn names(&mut self, names: &Value) -> Value {
        let mut seen = BTreeSet::new();
        let names = names.as_array().into_iter().flatten().filter_map(Value::as_str);
        names.filter(|name| seen.insert(*name)).inspect(|name| self.declare(name)).collect()
    }

    fn pattern(&mut self, source: &str) -> Result<Arc<Regexp>, String> {
        if let Some(regexp) = self.out.patterns.get(source) {
            return Ok(regexp.clone());
        }
        let regexp = Regexp::compile(source, &self.budget)
            .map_err(|why| format!("the pattern {}: {why}", quote(source)))?;
        self.out.memory += regexp.memory;
        Ok(self.out.patterns.entry(source.to_owned()).or_insert(Arc::new(regexp)).clone())
    }

    fn schema(&mut self, schema: &'a Value, vertex: usize, depth: usize) -> Result<Value, String> {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(_) => return Ok(schema.clone()),
            _ => return Err(malformed("a schema (an object or a boolean)")),
        };
        let inner = Place { depth: depth + 1, applied_by: None };
        let same = Place { applied_by: Some(vertex), ..inner };
        let is_set = |keyword: &str| keywords.get(keyword) == Some(&Value::Bool(true));
        let is_tuple = keywords.get("items").is_some_and(Value::is_array);
        let only_ref = self.ref_stands_alone && keywords.get("$ref").is_some_and(Value::is_string);
        let mut tracks = false;
        let mut out = Map::new();
        for (keyword, value) in
            keywords.iter().filter(|(keyword, _)| !only_ref || *keyword == "$ref")
        {
            let keyword = keyword.as_str();
            let (keyword, value) = match (keyword, value) {
                ("const", _) => (keyword, value.clone()),
                // What serialisers write for a keyword that was not set, and flags of drafts 3 and 4.
                (_, Value::Null)
                | ("required" | "exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_)) => {
                    continue;
                }
                ("items" | "prefixItems" | "allOf", Value::Array(none)) if none.is_empty() => {
                    continue;
                }
                (_, Value::String(reference)) if references::KEYWORDS.contains(&keyword) => (
                    "$ref",
                    self.refer(vertex, self.references.resolve(schema, keyword, reference)?)?,
                ),
                ("minimum", _) if is_set("exclusiveMinimum") => ("exclusiveMinimum", value.clone()),
                ("maximum", _) if is_set("exclusiveMaximum") => ("exclusiveMaximum", value.clone()),
                // OpenAPI's `nullable`, which Ajv honours.
                ("type", Value::String(kind)) if is_set("nullable") && kind != "null" => {
                    (keyword, json!([kind, "null"]))
                }
                ("type", Value::Array(kinds)) if kinds.len() > 7 => {
                    return Err(malformed("a list of types"));
                }
                ("required", Value::Array(names)) => {
                    (keyword, self.names(&intended_required(keywords, names)))
                }
                ("enum", Value::Array(values)) => match intended_enum(keywords, values) {
                    Some(values) => (keyword, values.into()),
                    None => continue,
                },
                ("pattern", Value::String(source)) => {
                    let source = intended_pattern(source);
                    self.pattern(&source)?;
                    (keyword, source.into())
                }
                ("items" | "prefixItems", Value::Array(_)) => {
                    ("prefixItems", self.list(value, inner)?)
                }
                ("additionalItems", _) if is_tuple => ("items", self.child(value, inner)?),
                ("items" | "contains" | "additionalProperties" | "propertyNames", _) => {
                    (keyword, self.child(value, inner)?)
                }
                ("unevaluatedItems" | "unevaluatedProperties", _) => {
                    tracks = true;
                    (keyword, self.child(value, inner)?)
                }
                ("not", _) => {
                    let is_small = footprint(value) <= MAX_INLINE_NOT_BYTES;
                    let child =
                        self.child(value, if is_small { same } else { same.out_of_line() })?;
                    self.out.prices.add_copy(footprint(&child));
                    (keyword, child)
                }
                ("if" | "then" | "else", _) => (keyword, self.child(value, same)?),
                ("allOf" | "anyOf" | "oneOf", _) => (keyword, self.list(value, same)?),
                ("properties" | "patternProperties", _) => {
                    (keyword, self.table(keyword, value, inner)?)
                }
                ("dependencies" | "dependentSchemas" | "dependentRequired", _) => {
                    (keyword, self.table(keyword, value, same)?)
                }
                _ if ASSERTIONS.split(' ').any(|it| it == keyword) => (keyword, value.clone()),
                _ => continue,
            };
            out.insert(keyword.to_owned(), value);
        }
        let out = Value::from(out);
        self.out.prices.tracks |= tracks;
        if let Some(vertex) = self.vertices.get_mut(vertex) {
            vertex.tracks = tracks;
            vertex.bytes = footprint(&out);
        }
        Ok(out)
    }
}

/// The keywords that hold no subschema. The validator checks their form.
const ASSERTIONS: &str = "type enum required pattern multipleOf minimum maximum exclusiveMinimum exclusiveMaximum \
    minLength maxLength minItems maxItems uniqueItems minContains maxContains minProperties maxProperties";

fn malformed(expected: &str) -> String {
    format!("it has something else where {expected} belongs")
}
