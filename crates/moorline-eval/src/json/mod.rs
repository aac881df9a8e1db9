//! JSON that is read in place, through a compact index over its text.
//!
//! A `serde_json::Value` can take eighty times the size of its text, and its parser gives a meaning
//! to the key `$serde_json::private::RawValue`. The index takes four bytes for each value and name.

mod compare;
mod index;
mod string;
mod value;

pub(crate) use index::{Document, Slot};
pub(crate) use value::{Array, Json, Kind, Object};

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let text = "[ab\"\\\\\n\u{1}é😀]{0,3}";
        let leaves = prop_oneof![
            any::<Option<bool>>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        leaves.prop_recursive(4, 40, 6, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..6).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #[test]
        fn a_damaged_text_gets_an_index_only_if_it_is_still_json(
            value in values(),
            place in any::<prop::sample::Index>(),
            replacement in r#"[\[\]{},:"\\ .eE0-9tn+-]{0,2}"#,
        ) {
            let mut text: Vec<_> = value.to_string().chars().map(String::from).collect();
            *place.get_mut(&mut text) = replacement;
            let text = text.concat();
            let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
            match Document::parse(&*text) {
                Ok(_) => prop_assert!(is_json, "{text}"),
                Err(why) => prop_assert!(!is_json || why == "a key is repeated", "{text}: {why}"),
            }
        }

        #[test]
        fn the_index_reads_what_serde_json_wrote(value in values()) {
            let escaped = value.to_string().replace('é', r"\u00e9").replace('😀', r"\ud83d\ude00");
            for text in [escaped, format!("{value:#}")] {
                let document = Document::parse(text).unwrap();
                prop_assert_eq!(&document.root().to_value(), &value);
                for (name, member) in value.as_object().into_iter().flatten() {
                    prop_assert_eq!(&document.root().child(name).unwrap().to_value(), member);
                }
            }
        }
    }
}
