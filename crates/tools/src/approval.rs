//! When a tool asks the user before it acts.

use serde::{Deserialize, Serialize};
use uncut_protocol::{ApprovalRequest, CallContext, Decision};

/// Ordered by how much is put to the user.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ApprovalPolicy {
    /// What would need a question is refused.
    Never,
    /// Asks before leaving the sandbox.
    #[default]
    #[serde(alias = "on-failure")]
    OnRequest,
    /// Also asks before anything that is not known to be read-only.
    Untrusted,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Approvals {
    pub policy: ApprovalPolicy,
    /// Whether anyone is there to answer.
    pub attended: bool,
}

pub enum Approved {
    Once,
    Session,
    Always,
}

impl Approvals {
    /// Why a question would be refused without being put, if it would.
    pub fn obstacle(self) -> Option<&'static str> {
        match self {
            Self { policy: ApprovalPolicy::Never, .. } => Some("the approval policy is `never`"),
            Self { attended: false, .. } => Some("this run is unattended, so nobody can approve it"),
            Self { .. } => None,
        }
    }

    /// The reason to ask about a change that the sandbox and the rules let through, if there is one.
    pub(crate) fn question_for_any_change(self) -> Option<String> {
        (self.policy == ApprovalPolicy::Untrusted).then(|| "the approval policy is `untrusted`".into())
    }

    /// The error is a sentence for the model and the user.
    pub async fn ask(self, context: &CallContext, request: ApprovalRequest) -> Result<Approved, String> {
        let reason = request.reason.clone();
        let decision = match self.obstacle() {
            Some(obstacle) => Decision::Refused(obstacle.into()),
            None => context.approver.ask(request).await,
        };
        match decision {
            Decision::Once => Ok(Approved::Once),
            Decision::Session => Ok(Approved::Session),
            Decision::Always => Ok(Approved::Always),
            Decision::Refused(why) | Decision::Answered(why) => {
                let why = Some(why.trim().trim_end_matches('.')).filter(|why| !why.is_empty());
                Err(format!(
                    "It needs approval ({reason}), which was refused: {}.",
                    why.unwrap_or("no reason was given")
                ))
            }
        }
    }
}

/// What the model should do about a refusal.
pub(crate) const AFTER_REFUSAL: &str =
    "Do not seek the same effect another way. Go on without it, or tell the user what to allow.";
