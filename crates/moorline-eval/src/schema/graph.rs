//! Bounds how a schema applies subschemas to one value, where no depth of the value stops it.

const MAX_CHAINED: usize = 64;
const MAX_EXPANDED: usize = 100_000;

/// A subschema.
#[derive(Default)]
pub(super) struct Vertex {
    /// The subschemas that it applies to the same value, as `allOf` and `$ref` do.
    pub applies: Vec<usize>,
    /// It has an `unevaluated…` keyword, for which the validator compiles all of those again.
    pub tracks: bool,
    /// The size of its normalised form.
    pub bytes: usize,
}

#[derive(Clone, Copy)]
struct Extent {
    chain: usize,
    expanded: usize,
    bytes: usize,
}

/// What a whole schema amounts to.
pub(super) struct Totals {
    /// The longest chain of subschemas that apply to one value.
    pub chain: usize,
    /// The size of what the validator compiles again for `unevaluated…` keywords.
    pub tracked_bytes: usize,
}

pub(super) fn totals(vertices: &[Vertex]) -> Result<Totals, String> {
    let mut known = vec![None; vertices.len()];
    let mut totals = Totals { chain: 1, tracked_bytes: 0 };
    let mut tracked = 0;
    for (index, vertex) in vertices.iter().enumerate() {
        let extent = measure(vertices, &mut known, index, 1)?;
        totals.chain = totals.chain.max(extent.chain);
        if vertex.tracks {
            tracked += extent.expanded;
            totals.tracked_bytes = totals.tracked_bytes.saturating_add(extent.bytes);
        }
    }
    if tracked > MAX_EXPANDED { Err(too_many()) } else { Ok(totals) }
}

fn measure(
    vertices: &[Vertex],
    known: &mut [Option<Extent>],
    index: usize,
    depth: usize,
) -> Result<Extent, String> {
    let too_long = || {
        format!("it has a `$ref` cycle, or chains more than {MAX_CHAINED} subschemas on one value")
    };
    if let Some(Some(extent)) = known.get(index) {
        return Ok(*extent);
    }
    let vertex = vertices.get(index).filter(|_| depth <= MAX_CHAINED).ok_or_else(too_long)?;
    let mut extent = Extent { chain: 1, expanded: 1, bytes: vertex.bytes };
    let copies = if vertex.tracks { 2 } else { 1 };
    for &next in &vertex.applies {
        let inner = measure(vertices, known, next, depth + 1)?;
        extent.chain = extent.chain.max(inner.chain + 1);
        extent.expanded += inner.expanded * copies;
        extent.bytes = extent.bytes.saturating_add(inner.bytes.saturating_mul(copies));
        if extent.expanded > MAX_EXPANDED {
            return Err(too_many());
        }
    }
    if let Some(slot) = known.get_mut(index) {
        *slot = Some(extent);
    }
    if extent.chain > MAX_CHAINED { Err(too_long()) } else { Ok(extent) }
}

fn too_many() -> String {
    format!("it expands to more than {MAX_EXPANDED} subschemas for one value")
}
