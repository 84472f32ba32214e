//! An editor has one list of modes, so planning stands beside the permission choices.

use agent_client_protocol::v1::schema::{SessionMode, SessionModeState};
use uncut_protocol::front_end::{Choice, Order, Status};

const PLAN: &str = "plan";

#[derive(Default)]
pub struct Modes(pub Vec<Choice>);

impl Modes {
    pub fn state(&self, status: &Status) -> SessionModeState {
        let permissions =
            self.0.iter().map(|it| SessionMode::new(it.id.clone(), &it.label).description(it.detail.clone()));
        let plan =
            SessionMode::new(PLAN, "Plan").description("Read, and propose a plan. Nothing is changed.".to_owned());
        SessionModeState::new(current(status), permissions.chain([plan]).collect())
    }

    pub fn orders(&mut self, mode: &str) -> Result<Vec<Order>, String> {
        if mode == PLAN {
            Ok(vec![Order::SetPlanning(true)])
        } else if self.0.iter().any(|choice| choice.id == mode && choice.current) {
            // The configuration may only be near this choice, and leaving `plan` should not change it.
            Ok(vec![Order::SetPlanning(false)])
        } else if self.0.iter().any(|choice| choice.id == mode) {
            for choice in &mut self.0 {
                choice.current = false;
            }
            Ok(vec![Order::SetPermissions(mode.to_owned()), Order::SetPlanning(false)])
        } else {
            let known: Vec<_> = self.0.iter().map(|choice| choice.id.as_str()).chain([PLAN]).collect();
            Err(format!("There is no mode {mode:?}. Choose one of: {}.", known.join(", ")))
        }
    }
}

pub fn current(status: &Status) -> String {
    if status.planning { PLAN.to_owned() } else { status.permissions.clone() }
}
