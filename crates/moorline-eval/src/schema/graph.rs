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
}

#[derive(Clone, Copy)]
struct Extent {
    chain: usize,
    expanded: usize,
}

/// The longest chain of subschemas that apply to one value.
pub(super) fn longest_chain(vertices: &[Vertex]) -> Result<usize, String> {
    let mut known = vec![None; vertices.len()];
    let (mut longest, mut tracked) = (1, 0);
    for (index, vertex) in vertices.iter().enumerate() {
        let extent = measure(vertices, &mut known, index, 1)?;
        longest = longest.max(extent.chain);
        tracked += if vertex.tracks { extent.expanded } else { 0 };
    }
    if tracked > MAX_EXPANDED { Err(too_many()) } else { Ok(longest) }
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
    let mut extent = Extent { chain: 1, expanded: 1 };
    for &next in &vertex.applies {
        let inner = measure(vertices, known, next, depth + 1)?;
        extent.chain = extent.chain.max(inner.chain + 1);
        extent.expanded += inner.expanded * if vertex.tracks { 2 } else { 1 };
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
