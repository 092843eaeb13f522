//! The requests whose answer is a credential. An agent beside a shim has the token anyway, but one in a box must not be
//! handed another.

use super::ApiCall;
use crate::classify::api::Route;

impl ApiCall<'_> {
    pub(super) fn reveals_credential(&self) -> bool {
        let route = Route::parse(self.route);
        if route.is_graphql() {
            return self.query_mentions("tempCloneToken");
        }

        let path = route.segments.join("/").to_ascii_lowercase();
        let segments: Vec<&str> = path.split('/').collect();
        match &segments[..] {
            ["repos", _, _, rest @ ..] | ["orgs" | "enterprises", _, rest @ ..] => match rest {
                ["actions", "runners", last] => matches!(
                    *last,
                    "registration-token" | "remove-token" | "generate-jitconfig" | "downloads"
                ),
                ["secret-scanning", "alerts"] | ["secret-scanning", "alerts", _] => {
                    let is_plain_read = self.method == "GET" && self.body.is_none();
                    !is_plain_read || route.parameter("hide_secret") != Some("true")
                }
                _ => false,
            },
            // That is how gh asks for the keys to a codespace's tunnel.
            ["user", "codespaces", ..] => route.parameter("internal").is_some(),
            ["app", "installations", _, "access_tokens"]
            | ["installations", _, "access_tokens"]
            | ["applications", _, "token" | "tokens", ..]
            | ["admin", "users", _, "authorizations"]
            | ["app-manifests" | "authorizations" | "copilot_internal", ..] => true,
            _ => false,
        }
    }
}
