//! The compiled form of a condition.

use cel::Value;

use super::facts::ToolField;
use super::functions::Function;
use crate::regexp::Regexp;

/// An expression whose names are resolved.
#[derive(Debug)]
pub(super) enum Node {
    Constant(Value),
    /// `args` is 0, and the variables of the enclosing loops follow.
    Variable(usize),
    Tool(ToolField),
    List(Vec<Node>),
    Map(Vec<[Node; 2]>),
    Index(Box<[Node; 2]>),
    Has(Box<[Node; 2]>),
    /// `||` if the value that decides it is true, and `&&` if false.
    Logic(bool, Box<[Node; 2]>),
    Choice(Box<[Node; 3]>),
    Loop(Box<Node>, Box<Loop>),
    Matches {
        text: Box<Node>,
        pattern: String,
        regexp: Regexp,
    },
    Call(Function, Vec<Node>),
}

impl Node {
    pub fn is_call_of(&self, name: &str) -> bool {
        matches!(self, Self::Call(function, _) if function.name() == name)
    }
}

#[derive(Debug)]
pub(super) enum Loop {
    /// `exists` if the value that decides it is true, and `all` if false.
    Logic(bool, Node),
    ExistsOne(Node),
    /// `map` and `filter`.
    Collect {
        keep: Option<Node>,
        item: Node,
    },
    Reduce {
        start: Node,
        step: Node,
    },
}
