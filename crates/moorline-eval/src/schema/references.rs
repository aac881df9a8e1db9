//! Finds what a `$ref` names, within the one document.

use std::collections::{HashMap, HashSet};
use std::ptr;
use std::rc::Rc;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use moorline_text::quote;

/// Each identifier holds a copy of its base, so both their length and their number are bounded.
const MAX_URI_BYTES: usize = 1024;
const MAX_NAMED: usize = 20_000;

pub(super) struct References<'a> {
    /// `$id`, or `id` in draft 4.
    id_keyword: &'static str,
    /// Resources and anchors, by absolute URI.
    named: HashMap<Url, &'a Value>,
    /// The base URI of each object that has a reference.
    bases: HashMap<*const Value, Rc<Url>>,
    dynamic_anchors: HashSet<&'a Value>,
    /// A dynamic anchor stands twice, so what a dynamic reference names depends on the way to it.
    overridden: bool,
}

pub(super) const KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

impl<'a> References<'a> {
    pub fn new(root: &'a Value, id_keyword: &'static str) -> Result<Self, String> {
        let base = Url::parse("schema:///").map_err(|error| error.to_string())?;
        let mut it = Self {
            id_keyword,
            named: HashMap::from([(base.clone(), root)]),
            bases: HashMap::new(),
            dynamic_anchors: HashSet::new(),
            overridden: false,
        };
        it.index(root, Rc::new(base));
        Ok(it)
    }

    fn index(&mut self, value: &'a Value, mut base: Rc<Url>) {
        let text = |keyword| value.get(keyword).and_then(Value::as_str);
        let has_room = self.named.len() < MAX_NAMED;
        let join = |base: &Url, uri: &str| {
            base.join(uri).ok().filter(|it| has_room && it.as_str().len() <= MAX_URI_BYTES)
        };
        if let Some(mut uri) =
            text(self.id_keyword).and_then(|id| join(&base, id.trim_end_matches('#')))
        {
            self.named.entry(uri.clone()).or_insert(value);
            uri.set_fragment(None);
            self.named.entry(uri.clone()).or_insert(value);
            base = Rc::new(uri);
        }
        for anchor in ["$anchor", "$dynamicAnchor"].into_iter().filter_map(text) {
            self.named.extend(join(&base, &format!("#{anchor}")).map(|uri| (uri, value)));
        }
        for anchor in ["$dynamicAnchor", "$recursiveAnchor"]
            .into_iter()
            .filter_map(|keyword| value.get(keyword))
        {
            self.overridden |=
                (anchor.is_string() || anchor == true) && !self.dynamic_anchors.insert(anchor);
        }
        if KEYWORDS.into_iter().any(|keyword| text(keyword).is_some()) {
            self.bases.insert(ptr::from_ref(value), base.clone());
        }
        match value {
            Value::Object(members) => members.values().for_each(|it| self.index(it, base.clone())),
            Value::Array(items) => items.iter().for_each(|it| self.index(it, base.clone())),
            _ => {}
        }
    }

    /// The target of `reference`, which stands under `keyword` in the schema `from`.
    pub fn resolve(
        &self,
        from: &Value,
        keyword: &str,
        reference: &str,
    ) -> Result<&'a Value, String> {
        if self.overridden && keyword != "$ref" {
            return Err(format!(
                "a `{keyword}` that has several possible targets is not supported"
            ));
        }
        let find = || {
            let mut uri = self.bases.get(&ptr::from_ref(from))?.join(reference).ok()?;
            let fragment = percent_decode_str(uri.fragment().unwrap_or_default())
                .decode_utf8_lossy()
                .into_owned();
            if !fragment.is_empty() && !fragment.starts_with('/') {
                return self.named.get(&uri).copied();
            }
            uri.set_fragment(None);
            self.named.get(&uri)?.pointer(&fragment)
        };
        // A query may hold a secret.
        let shown = || quote(reference.split('?').next().unwrap_or_default());
        find().ok_or_else(|| {
            format!("the `$ref` {} is not in the schema, and nothing is fetched", shown())
        })
    }
}
