//! Rebuilding an [`Error`] from the JSON-RPC error that reports it.

use moorline_core::message::Object;

use crate::Error;

/// The error that the guard reports in `error`, the JSON text of a reply's `error` member. It is
/// `None` for a server's own error, from which the guard removes any `data.moorline`.
pub fn guard_error(error: &str) -> Option<Error> {
    let error = Object::parse(error).ok()?;
    let name = error.object("data").text("moorline")?;
    let message = error.text("message")?;
    let explanation = message.strip_prefix(&format!("{name}: ")).unwrap_or(&message);
    Error::named(&name, explanation.to_owned())
}

#[cfg(test)]
mod tests {
    use moorline_core::message::{Id, reply};

    use super::*;

    #[test]
    fn an_error_survives_the_reply_that_reports_it() {
        let error = Error::ServerIdentity("expected: \"a\", found: b".to_owned());
        let reply = reply::failure(&Id::text("1"), &error);
        assert_eq!(guard_error(Object::of_bytes(&reply).get("error").unwrap()), Some(error));
    }

    #[test]
    fn the_wording_of_a_message_decides_nothing() {
        assert_eq!(guard_error(r#"{"code":1,"message":"ServerIdentityError: no"}"#), None);
        assert_eq!(guard_error(r#"{"message":"Other: no","data":{"moorline":"Other"}}"#), None);
        assert_eq!(
            guard_error(
                r#"{"message":"ServerIdentityError: no","data":{"moorline":"ConfigurationError"}}"#
            ),
            Some(Error::Configuration("ServerIdentityError: no".to_owned()))
        );
    }
}
