//! Conditions of tool rules: CEL over `args`.

use std::collections::BTreeSet;
use std::ops::Range;

use cel::common::ast::{Expr, IdedExpr, LiteralValue};

/// Why a condition does not load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConditionError {
    /// What is wrong.
    pub message: String,
    /// A likely fix.
    pub help: Option<String>,
    /// The bytes of the source that are at fault, if known.
    pub span: Option<Range<usize>>,
}

/// The arguments of one call, as conditions see them.
#[derive(Debug)]
pub struct Arguments(cel::Value);

impl Arguments {
    /// Converts the arguments, once for all the conditions of a call.
    pub fn new(arguments: &serde_json::Value) -> Self {
        Self(convert(arguments))
    }
}

fn convert(value: &serde_json::Value) -> cel::Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => cel::Value::Null,
        Json::Bool(it) => (*it).into(),
        Json::Number(it) => {
            it.as_i64().map_or_else(|| it.as_f64().unwrap_or(f64::NAN).into(), Into::into)
        }
        Json::String(it) => it.as_str().into(),
        Json::Array(it) => it.iter().map(convert).collect::<Vec<_>>().into(),
        Json::Object(it) => it
            .iter()
            .map(|(k, v)| (k.clone(), convert(v)))
            .collect::<std::collections::HashMap<_, _>>()
            .into(),
    }
}

/// A compiled condition.
#[derive(Debug)]
pub struct Condition {
    program: cel::Program,
    fields: BTreeSet<String>,
}

impl Condition {
    /// Compiles `source`.
    pub fn compile(source: &str) -> Result<Self, ConditionError> {
        let program = cel::Program::compile(source).map_err(|error| ConditionError {
            message: error.to_string(),
            help: None,
            span: None,
        })?;
        let mut fields = BTreeSet::new();
        collect(program.expression(), &mut fields);
        Ok(Self { program, fields })
    }

    /// Whether the condition holds. The error has no argument values.
    pub fn evaluate(&self, arguments: &Arguments) -> Result<bool, String> {
        let mut context = cel::Context::default();
        context.add_variable_from_value("args", arguments.0.clone());
        match self.program.execute(&context) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("the result is not true or false".to_owned()),
            Err(_) => Err("a field is missing or has another type".to_owned()),
        }
    }

    /// Every field name that the condition spells.
    pub fn fields(&self) -> &BTreeSet<String> {
        &self.fields
    }
}

fn collect(expr: &IdedExpr, fields: &mut BTreeSet<String>) {
    match &expr.expr {
        Expr::Select(select) => {
            fields.insert(select.field.clone());
            collect(&select.operand, fields);
        }
        Expr::Call(call) => {
            if let ("_[_]", [_, key]) | ("@in", [key, _]) =
                (call.func_name.as_str(), call.args.as_slice())
                && let Expr::Literal(LiteralValue::String(key)) = &key.expr
            {
                fields.insert(key.inner().to_owned());
            }
            call.target.as_deref().into_iter().chain(&call.args).for_each(|it| collect(it, fields));
        }
        Expr::Comprehension(it) => {
            [&it.iter_range, &it.loop_step].into_iter().for_each(|it| collect(it, fields))
        }
        _ => {}
    }
}
