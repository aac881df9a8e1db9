//! Builds the index.

use std::borrow::Cow;

use moorline_text::json_cursor::{Cursor, SyntaxError};

use super::string;

const MAX_DEPTH: usize = 512;

/// A [`Slot`] has 30 bits for a position.
const MAX_BYTES: usize = 1 << 29;

/// A container with more slots than this keeps the vector that it was collected in.
const MAX_PACKED: usize = 1024;

/// Room for the arguments of most calls, so that their vectors need not grow.
const FEW_SLOTS: usize = 16;

/// The index may take three times the size of the text and this much more. Only megabytes of
/// nested brackets with next to nothing in them need more.
const SPARE_BYTES: usize = 16 << 20;

/// Says where one value or name is. No two in a document are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot(u32);

const PACKED: u32 = 1 << 30;
const SEPARATE: u32 = 1 << 31;

/// What a slot points to.
pub(super) enum Target<'a> {
    /// The text from the start of a scalar or an empty container to the end of the document.
    Text(&'a str),
    Array(&'a [Slot]),
    /// Names and values, in the order of the names.
    Object(&'a [[Slot; 2]]),
}

/// JSON text and its index.
///
/// Each container that is not empty has a record: a header, and then the slots of its children. The
/// header is the number of those slots times two, plus one for an object.
#[derive(Debug)]
pub(crate) struct Document<'a> {
    text: Cow<'a, str>,
    /// The records of small containers, one after another.
    packed: Vec<Slot>,
    /// The records of large containers.
    separate: Vec<Vec<Slot>>,
    pub(super) root: Slot,
    /// How many values and names there are.
    count: usize,
}

impl<'a> Document<'a> {
    /// Indexes `text`. The error quotes nothing from it.
    pub fn parse(text: impl Into<Cow<'a, str>>) -> Result<Self, String> {
        let text = text.into();
        if text.len() > MAX_BYTES {
            return Err(Fault::TooLarge.describe());
        }
        let mut builder = Builder::new(&text);
        let root = builder.read().map_err(Fault::describe)?;
        let Builder { mut packed, separate, count, .. } = builder;
        packed.shrink_to(MAX_PACKED);
        Ok(Self { text, packed, separate, root, count })
    }

    /// The length of the text.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// How many values and names there are.
    pub fn count(&self) -> usize {
        self.count
    }

    pub(super) fn text_at(&self, slot: Slot) -> &str {
        self.text.get(slot.position()..).unwrap_or_default()
    }

    pub(super) fn target(&self, slot: Slot) -> Target<'_> {
        let record = if slot.0 & PACKED != 0 {
            self.packed.get(slot.position()..)
        } else if slot.0 & SEPARATE != 0 {
            self.separate.get(slot.position()).map(Vec::as_slice)
        } else {
            return Target::Text(self.text_at(slot));
        };
        let Some([Slot(header), rest @ ..]) = record else { return Target::Array(&[]) };
        let children = rest.get(..*header as usize / 2).unwrap_or_default();
        if header % 2 == 1 {
            Target::Object(children.as_chunks().0)
        } else {
            Target::Array(children)
        }
    }
}

impl Slot {
    fn position(self) -> usize {
        (self.0 & !(PACKED | SEPARATE)) as usize
    }

    /// A number that no other value of the document has.
    pub fn id(self) -> usize {
        self.0 as usize
    }
}

/// Why a text gets no index.
#[derive(Clone, Copy)]
enum Fault {
    Syntax,
    TooLarge,
    TooDeep,
    TooManyBrackets,
    RepeatedKey,
}

impl Fault {
    #[cold]
    fn describe(self) -> String {
        match self {
            Self::Syntax => "it is not valid JSON".to_owned(),
            Self::TooLarge => format!("it is larger than {} MiB", MAX_BYTES >> 20),
            Self::TooDeep => format!("it is nested more than {MAX_DEPTH} levels deep"),
            Self::TooManyBrackets => "it has too many nested brackets for its size".to_owned(),
            Self::RepeatedKey => "a key is repeated".to_owned(),
        }
    }
}

impl From<SyntaxError> for Fault {
    fn from(_: SyntaxError) -> Self {
        Self::Syntax
    }
}

struct Builder<'a> {
    text: &'a str,
    cursor: Cursor<'a>,
    packed: Vec<Slot>,
    separate: Vec<Vec<Slot>>,
    /// Empty vectors that records were collected in, for the next containers.
    unused: Vec<Vec<Slot>>,
    count: usize,
    /// The slots in all finished records.
    stored: usize,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            cursor: Cursor::new(text),
            packed: Vec::with_capacity(FEW_SLOTS),
            separate: Vec::new(),
            unused: Vec::new(),
            count: 0,
            stored: 0,
        }
    }

    /// Goes through the whole text, and returns its root.
    fn read(&mut self) -> Result<Slot, Fault> {
        let root = self.value(0)?;
        self.cursor.expect_end()?;
        Ok(root)
    }

    /// The slot of the value or name that comes next, if that turns out to have no record.
    fn next_slot(&mut self) -> Slot {
        self.cursor.peek();
        self.count += 1;
        Slot(self.cursor.position() as u32)
    }

    fn value(&mut self, depth: usize) -> Result<Slot, Fault> {
        let here = self.next_slot();
        let (opening, closing) = match self.cursor.peek() {
            Some(b'[' | b'{') if depth == MAX_DEPTH => return Err(Fault::TooDeep),
            Some(b'[') => (b'[', b']'),
            Some(b'{') => (b'{', b'}'),
            _ => return Ok(self.cursor.scalar().map(|()| here)?),
        };
        self.cursor.expect(opening)?;
        if self.cursor.take(closing) {
            return Ok(here);
        }
        self.children(closing, depth + 1)
    }

    /// Reads the rest of a container that is not empty, and returns its slot.
    fn children(&mut self, closing: u8, depth: usize) -> Result<Slot, Fault> {
        let is_object = closing == b'}';
        let mut record = self.unused.pop().unwrap_or_else(|| Vec::with_capacity(FEW_SLOTS));
        // The place of the header.
        record.push(Slot(0));
        loop {
            if is_object {
                record.push(self.next_slot());
                self.cursor.string()?;
                self.cursor.expect(b':')?;
            }
            record.push(self.value(depth)?);
            if !self.cursor.take(b',') {
                break;
            }
        }
        self.cursor.expect(closing)?;
        let slot = self.finish(&mut record, is_object)?;
        // Nothing follows the outermost container.
        if depth > 1 {
            record.clear();
            self.unused.push(record);
        }
        Ok(slot)
    }

    fn rest(&self, slot: Slot) -> &str {
        self.text.get(slot.position()..).unwrap_or_default()
    }

    /// Stores the record of a container that has closed, and returns the container's slot.
    fn finish(&mut self, record: &mut Vec<Slot>, is_object: bool) -> Result<Slot, Fault> {
        let (header, children) = record.split_first_mut().ok_or(Fault::Syntax)?;
        *header = Slot(children.len() as u32 * 2 + u32::from(is_object));
        if is_object {
            self.sort(children.as_chunks_mut().0)?;
        }
        self.stored += record.len();
        if self.stored * size_of::<Slot>() > self.text.len() * 3 + SPARE_BYTES {
            return Err(Fault::TooManyBrackets);
        }
        if record.len() > MAX_PACKED {
            record.shrink_to_fit();
            self.separate.push(std::mem::take(record));
            return Ok(Slot(SEPARATE | (self.separate.len() - 1) as u32));
        }
        let slot = Slot(PACKED | self.packed.len() as u32);
        self.packed.extend_from_slice(record);
        Ok(slot)
    }

    fn sort(&self, members: &mut [[Slot; 2]]) -> Result<(), Fault> {
        let compare =
            |[a, _]: &[Slot; 2], [b, _]: &[Slot; 2]| string::compare(self.rest(*a), self.rest(*b));
        members.sort_unstable_by(compare);
        if members.array_windows().any(|[a, b]| compare(a, b).is_eq()) {
            return Err(Fault::RepeatedKey);
        }
        Ok(())
    }
}

/// The number, `true`, `false` or `null` that `text` starts with.
pub(super) fn word(text: &str) -> &str {
    let end = text.bytes().position(|byte| matches!(byte, b',' | b']' | b'}' | ..=b' '));
    text.get(..end.unwrap_or(text.len())).unwrap_or_default()
}
