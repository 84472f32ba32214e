//! A review's result: its text for people, its objects for programs, and whether it passes `--fail-on`.

use serde_json::json;
use uncut_protocol::{TurnEnd, Unread};
use uncut_runtime::review::Review;
use uncut_runtime::review::findings::Verdict;

use crate::print::report::Report;

/// Puts the findings in place of the model's answer. Returns why the review fails its gate, if it does.
pub fn conclude(
    review: &Review,
    coverage: &str,
    end: &mut TurnEnd,
    unread: &[Unread],
    fail_on: Option<u8>,
    report: &Report,
) -> Option<String> {
    let (TurnEnd::Answered(answer) | TurnEnd::LeftUnread(answer)) = end else { return None };
    let verdict = match Verdict::read(answer, review.root()) {
        Ok(verdict) => verdict,
        Err(problem) => {
            *end = TurnEnd::NotAccepted(format!("the answer {problem}"));
            return None;
        }
    };
    *answer = format!("{}\n\n{coverage}", verdict.render());
    let mut result = json!(verdict);
    result["not_shown"] = review.not_shown().map(|(path, reason)| json!({ "path": path, "reason": reason })).collect();
    result["coverage"] = coverage.into();
    report.add_to_last_event("review", result);

    let priority = fail_on?;
    match verdict.count_at(priority) {
        0 if verdict.rejects_without_findings() => {
            Some("--fail-on cannot pass a patch that is called incorrect with no finding".into())
        }
        0 => review.unread_bytes(unread).map(|_| "--fail-on cannot pass a diff that was read only in part".into()),
        count => Some(format!("--fail-on found {count} at P{priority} or worse")),
    }
}
